"""Command lines are shown without their secrets, and still run."""

import shlex
import subprocess

import pytest

from a2atap.redaction.command_lines import CommandRedactor
from a2atap.server.wrapped_command import check_command
from a2atap.util.errors import BadInput

PLACES = [
    "curl -H 'Authorization: Bearer SECRET'",
    "curl '-HX-Api-Key: SECRET'",
    "curl '--header=Cookie: a=SECRET'",
    "curl -u ann:SECRET",
    "curl -uann:SECRET",
    "curl --user=ann:SECRET",
    "curl -u SECRET:",
    "curl https://ann:SECRET@host/",
    "curl '--url=https://host/?a=1&key=SECRET'",
    """curl -d '{"password": "SECRET", "n": 1}'""",
    "agent --api-key SECRET --verbose",
    "agent --token=SECRET",
    "agent -password SECRET",
    "agent --db-pass SECRET",
    "agent --db postgres://ann:SECRET@db/x",
    "env OPENAI_API_KEY=SECRET agent",
    "env KEY=SECRET agent",
    "docker run --env=GITHUB_TOKEN=SECRET image",
    "java -Dapp.secret=SECRET Agent",
    """python -c 'run(api_key="SECRET")'""",
]


def meaning(line):
    """The words, with those of a script for a shell."""
    words = shlex.split(line)
    return [*words[:2], meaning(words[2].replace(";", " ; "))] if words[0] == "sh" else words


@pytest.mark.parametrize("secret", ["pw", "Zq7kW2mNx9Lp4Rt8"])
@pytest.mark.parametrize("place", PLACES)
def test_a_secret_is_hidden_and_nothing_else_changes(place, secret):
    for line in (place, shlex.join(["sh", "-c", f"cd /tmp;{place} >out"]), shlex.join(["sh", "-c", place])):
        shown = CommandRedactor().line(shlex.split(line.replace("SECRET", secret)))
        assert secret not in shown and meaning(shown) == meaning(line.replace("SECRET", "[redacted]"))


@pytest.mark.parametrize(
    "line",
    [
        "python -u agent.py --max-tokens 5 --no-auth run --token-file t.txt --auth --verbose ''",
        "pytest -p no:cacheprovider tests/a.py::test_key -k 'not slow'",
        """sh -c 'curl -H "Authorization: Bearer $TOKEN" -u "ann:${PASS}" --api-key "$KEY" "$A2ATAP_URL_A" | jq .'""",
        "agent http://localhost:9000/a?page=2 'Book a flight: Lisbon'",
    ],
)
def test_a_line_without_secrets_is_unchanged(line):
    assert CommandRedactor().line(shlex.split(line)) == shlex.join(shlex.split(line))


def test_a_variables_value_is_shown_as_the_variable_and_the_line_runs_as_before(monkeypatch):
    monkeypatch.setenv("MINE", "open-sesame")
    monkeypatch.setenv("ACME_API_KEY", "Zq7kW2mNx9Lp4Rt8")
    words = ["sh", "-c", 'echo "$@" --token open-sesame', "-", "Authorization: Bearer open-sesame", "Zq7kW2mNx9Lp4Rt8"]
    shown = CommandRedactor(secret_env=["MINE"]).line(words)
    assert "sesame" not in shown and shown.endswith("""'Authorization: Bearer '"$MINE" "$ACME_API_KEY\"""")
    assert subprocess.check_output(shown, shell=True) == subprocess.check_output(words)


def test_rules_apply_and_a_secret_is_hidden_wherever_it_repeats():
    redactor = CommandRedactor([r"acct-\d+", "header:X-Badge"])
    words = ["agent", "Zq7kW2mNx9Lp4Rt8", "acct-12", "-H", "X-Badge: 7", "--key", "Zq7kW2mNx9Lp4Rt8"]
    assert redactor.line(words) == "agent '[redacted]' '[redacted]' -H 'X-Badge: [redacted]' --key '[redacted]'"
    assert redactor.text("+ agent Zq7kW2mNx9Lp4Rt8") == "+ agent [redacted]"


def test_a_key_in_a_well_known_format_needs_no_name():
    assert CommandRedactor().line(["agent", "ghp_" + "aB3" * 12]) == "agent '[redacted]'"


def test_an_assignment_that_is_taken_for_the_program_is_not_repeated():
    with pytest.raises(BadInput, match=r"cannot run 'API_KEY=\[redacted\]'"):
        check_command(["API_KEY=hunter2", "agent"])


def test_a_password_joined_to_its_option_is_hidden_and_a_sort_key_is_not():
    words = ["mysql", "-pZq7vK2mXp9LtR4wB", "--pw", "hunter2", "--sort-key", "name", "-pno:cacheprovider"]
    assert CommandRedactor().line(words) == "mysql '-p[redacted]' --pw '[redacted]' --sort-key name -pno:cacheprovider"
