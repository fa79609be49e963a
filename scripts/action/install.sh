#!/usr/bin/env bash
# Installs a2atap for the GitHub Action in a folder of its own. It changes nothing in the job's environment, so the
# replayed command finds the project's own Python and packages.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
home=$(mktemp -d "$RUNNER_TEMP/a2atap-install.XXXXXX")
cd "$home" # away from the project's settings for uv

if ! uv=$(command -v uv); then
    python3 "$checkout/scripts/get_uv.py" "$home"
    uv=$home/bin/uv
fi
"$uv" venv --quiet --no-project --python="$INPUT_PYTHON_VERSION" venv
"$uv" pip install --quiet --compile-bytecode --python=venv/bin/python -- "${INPUT_PACKAGE:-${checkout}[sdk]}"
echo "python=$home/venv/bin/python" >>"$GITHUB_OUTPUT"
