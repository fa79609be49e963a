name: a2atap
description: Replay, assert on and lint an A2A agent's calls, or probe a running agent and check its card.
branding:
  icon: activity
  color: blue

inputs:
  cassette:
    description: A cassette to replay. Without `command`, the cassette itself is asserted on and linted.
  command:
    description: The shell command to run while the cassette answers its calls.
  replay-args:
    description: More flags for `a2atap replay`, such as `--strict`.
  recording:
    description: A recording from an earlier step, to assert on and lint in place of a cassette.
  assertions:
    description: Assertions about the run, one to a line.
  assertions-file:
    description: Files of assertions, one to a line.
  lint:
    description: Whether to lint the run, if there is one.
    default: "true"
  url:
    description: The URL of a running agent to probe.
  only:
    description: The probe's checks to run, one to a line.
  skip:
    description: The probe's checks to leave out, one to a line, such as `push delivery`.
  headers:
    description: HTTP headers for the probe, one to a line.
  push-url:
    description: Where the agent should push to, if it can't reach the runner's loopback address.
  push-listen:
    description: The address on the runner that `push-url` leads to.
  probe-args:
    description: More flags for `a2atap probe`, such as `--quick`.
  card:
    description: A card to check, as a file or a URL.
  card-args:
    description: More flags for `a2atap card`, such as `--jwks keys.json`.
  protocol:
    description: The version of A2A to probe, which the card must offer. It is 1.0 or 0.3.
  timeout:
    description: Seconds for each call to the agent.
  retries:
    description: How often to repeat a check that got no answer.
    default: "1"
  baseline:
    description: Accepted findings. Only the default file may be missing, and `none` passes no file.
    default: "a2atap-baseline.yaml"
  fail-on:
    description: Set it to `warning` to fail on warnings too.
  fail-on-no-answer:
    description: With `false`, a probe check that got no answer only warns. An agent that is down still fails.
    default: "true"
  summary:
    description: Whether to write the job summary.
    default: "true"
  upload-sarif:
    description: Whether to upload to code scanning, which needs the permission to write `security-events`.
    default: "true"
  sarif-location:
    description: The repository's file for findings that have none. Otherwise it is the card, the cassette or `agent-card.json`.
  sarif-category:
    description: The prefix of the code scanning categories. Give each use in a workflow its own.
    default: "a2atap"
  working-directory:
    description: The folder in which everything runs.
    default: "."
  package:
    description: A pip requirement to install a2atap from, in place of the action's own checkout.
  python-version:
    description: The Python for a2atap itself. The command keeps the job's own.
    default: "3.12"

outputs:
  exit-code:
    description: The first exit code that was not 0, or else 0.
    value: ${{ steps.run.outputs.exit-code }}
  report-dir:
    description: A new folder with the reports of this use.
    value: ${{ steps.run.outputs.report-dir }}

# Inputs reach the steps only as variables. In the text of a `run`, they would be read as shell code.
runs:
  using: composite
  steps:
    - name: Install a2atap
      id: install
      shell: bash
      env:
        INPUT_PACKAGE: ${{ inputs.package }}
        INPUT_PYTHON_VERSION: ${{ inputs.python-version }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action/install.sh"

    - name: Run a2atap
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_PYTHON: ${{ steps.install.outputs.python }}
        INPUT_CASSETTE: ${{ inputs.cassette }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_REPLAY_ARGS: ${{ inputs.replay-args }}
        INPUT_RECORDING: ${{ inputs.recording }}
        INPUT_ASSERTIONS: ${{ inputs.assertions }}
        INPUT_ASSERTIONS_FILE: ${{ inputs.assertions-file }}
        INPUT_LINT: ${{ inputs.lint }}
        INPUT_URL: ${{ inputs.url }}
        INPUT_ONLY: ${{ inputs.only }}
        INPUT_SKIP: ${{ inputs.skip }}
        INPUT_HEADERS: ${{ inputs.headers }}
        INPUT_PUSH_URL: ${{ inputs.push-url }}
        INPUT_PUSH_LISTEN: ${{ inputs.push-listen }}
        INPUT_PROBE_ARGS: ${{ inputs.probe-args }}
        INPUT_CARD: ${{ inputs.card }}
        INPUT_CARD_ARGS: ${{ inputs.card-args }}
        INPUT_PROTOCOL: ${{ inputs.protocol }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_RETRIES: ${{ inputs.retries }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_FAIL_ON_NO_ANSWER: ${{ inputs.fail-on-no-answer }}
        INPUT_SUMMARY: ${{ inputs.summary }}
        INPUT_UPLOAD_SARIF: ${{ inputs.upload-sarif }}
        INPUT_SARIF_LOCATION: ${{ inputs.sarif-location }}
        INPUT_SARIF_CATEGORY: ${{ inputs.sarif-category }}
      run: '"$ACTION_PYTHON" -I "$GITHUB_ACTION_PATH/scripts/action/run.py"'

    - name: Upload the findings to code scanning
      if: steps.run.outputs.sarif != ''
      continue-on-error: true
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.run.outputs.sarif }}

    - name: Fail if a command failed
      shell: bash
      env:
        EXIT_CODE: ${{ steps.run.outputs.exit-code }}
      run: exit "${EXIT_CODE:?}"
