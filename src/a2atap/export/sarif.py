"""Writes reports as SARIF 2.1.0, with the properties that GitHub's code scanning requires."""

import re
from collections.abc import Sequence
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from a2atap.lint.catalogue import RULES
from a2atap.model.checks import Check
from a2atap.util import jsontext
from a2atap.util.text import escape_controls
from a2atap.util.values import Object

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LONGEST_DESCRIPTION = 1000
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
# GitHub needs a file for each result, and rejects the whole upload if one is an http URL.
_FILE_FOR_A_URL = "agent-card.json"


def as_sarif(command: str, subject: str, checks: Sequence[Check], results: Sequence[Check]) -> str:
    """Return a SARIF log with a rule for each of `checks`, and a result for each of `results`."""
    rules = {_rule_id(command, subject, check): _rule(command, subject, check) for check in checks}
    run = {
        "tool": {"driver": {"name": "a2atap", "version": version("a2atap"), "rules": list(rules.values())}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(command, subject, check) for check in results],
    }
    return jsontext.dump({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _digest(text: str) -> str:
    return sha256(escape_controls(text).encode()).hexdigest()


def _identity(subject: str, check: Check) -> str:
    """Leaves out the URL that was checked, so that a new preview address does not reopen each alert."""
    return _digest(check.name.removeprefix(subject) if _URL.match(subject) else check.name)


def _rule_id(command: str, subject: str, check: Check) -> str:
    return check.rule or f"{command}/{_identity(subject, check)[:8]}"


def _message(text: str) -> Object:
    # SARIF reads brackets as links, and braces as placeholders.
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", escape_controls(text)).replace("{", "{{").replace("}", "}}")}


def _description(text: str) -> Object:
    while len((message := _message(text))["text"]) > _LONGEST_DESCRIPTION:
        text = text[: len(text) // 2] + "…"
    return message


def _rule(command: str, subject: str, check: Check) -> Object:
    lint_rule = RULES.get(check.rule or "")
    return {
        "id": _rule_id(command, subject, check),
        "shortDescription": _description(check.rule or check.name),
        "fullDescription": _description(lint_rule.summary if lint_rule else check.name),
        "help": _message(lint_rule.cure if lint_rule else f"Run `a2atap {command}` to see this check's evidence."),
    }


def _result(command: str, subject: str, check: Check) -> Object:
    source = check.file or subject
    line, column = check.line or 1, (check.file and check.column) or 1
    region = {"startLine": line, "startColumn": column, "endLine": line, "endColumn": column + 1}
    location: Object = {"physicalLocation": {"artifactLocation": {"uri": _uri(source)}, "region": region}}
    if _URL.match(source):
        location["message"] = _message(source)
    suppressions = [{"kind": "external", "justification": escape_controls(check.baseline)}] if check.baseline else []
    return {
        "ruleId": _rule_id(command, subject, check),
        "level": check.severity or ("warning" if check.passed else "error"),
        "message": _message(f"{check.name}\n{check.explanation}"),
        "locations": [location],
        # Without this, GitHub tells results apart by their lines, and most of ours are on line 1.
        "partialFingerprints": {"primaryLocationLineHash": _identity(subject, check)[:16]},
        "suppressions": suppressions,
    }


def _uri(source: str) -> str:
    if _URL.match(source):
        return _FILE_FOR_A_URL
    path = Path(source)
    return path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
