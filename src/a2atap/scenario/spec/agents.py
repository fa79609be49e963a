"""Parses the `agents` of a scenario file."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from a2atap.cassette.reader import read_cassette
from a2atap.client.a2a_client import parse_headers
from a2atap.client.discovery import AgentAddress
from a2atap.mock.cards import flaws_in
from a2atap.mock.replies import ScriptedReply, read_replies
from a2atap.model.cassettes import Cassette
from a2atap.model.fingerprints import MIN_SECRET_LENGTH
from a2atap.model.traffic import Headers
from a2atap.protocol.schema.validation import Fault
from a2atap.redaction.rules import is_credential_name
from a2atap.util.errors import BadInput
from a2atap.util.text import did_you_mean
from a2atap.util.userfiles.jsonfile import read_card
from a2atap.util.userfiles.yamlfile import YamlFile
from a2atap.util.values import Object

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_COMMON = ("id", "card", "runtime", "role", "description", "headers")
_KEYS = {
    "scripted": ("replies", "scripts"),
    "external": ("url",),
    "command": ("command", "env", "path"),
    "cassette": ("cassette", "peer"),
    "source": ("source", "scripts", "env"),
}
KEYS = {*_COMMON, *(key for keys in _KEYS.values() for key in keys)}
_LAUNCHERS = {
    "python_subproc": (sys.executable, "{source}/main.py"),
    "nodejs": ("node", "{source}/index.js"),
    "go": ("go", "run", "{source}"),
    "java": ("java", "-jar", "{source}"),
}
"""a2a-testbed's subprocess runtimes."""
_RUNTIMES = {
    **{kind: kind for kind in _KEYS if kind != "source"},
    "python_inproc": "scripted",
    **dict.fromkeys(_LAUNCHERS, "source"),
}


@dataclass(frozen=True)
class Scripted:
    replies: tuple[ScriptedReply, ...]


@dataclass(frozen=True)
class External:
    url: str


@dataclass(frozen=True)
class Program:
    command: str | tuple[str, ...]
    """A string is run by the shell, and a tuple is run directly."""
    folder: Path
    variables: dict[str, str]
    path: str = ""
    """The path of the agent's base URL."""
    scripts: dict[str, str] | None = None
    """Set only for a2a-testbed's runtimes, which read their scripts and their card from files."""
    secret_env: tuple[str, ...] = ()
    """The names of the environment variables that are passed to it as credentials, and must be redacted."""


@dataclass(frozen=True)
class Agent:
    id: str
    runtime: Scripted | External | Program | Cassette
    card: Object | None = None
    is_observer: bool = False
    headers: Headers = field(default=(), repr=False)
    """The headers to send with each call to this agent."""

    @property
    def delegates(self) -> list[str]:
        """The agents to which its scripted replies pass a message."""
        replies = self.runtime.replies if isinstance(self.runtime, Scripted) else ()
        return list(dict.fromkeys(reply.delegate for reply in replies if reply.delegate))


def read_agent(file: YamlFile, entry: Any, ids: list[str]) -> Agent:
    file.check_keys(entry, KEYS)
    name, runtime = file.text(entry, "id"), file.choice(entry, "runtime", _RUNTIMES)
    implied = next((kind for kind, keys in _KEYS.items() if kind != "source" and keys[0] in entry), "scripted")
    kind = _RUNTIMES.get(runtime, implied)
    for key in entry:
        if key not in (*_COMMON, *_KEYS[kind]) and entry[key] is not None:
            raise file.mistake(f"{key} does not go with the runtime {runtime or kind}.", entry, key)
    if kind != "scripted" and not entry.get(needed := _KEYS[kind][0]):
        raise file.mistake(f"the runtime {runtime or kind} needs a {needed}.", entry, needed)
    with file.at(entry, "headers"):
        headers = parse_headers(f"{key}: {value}" for key, value in _expanded(file, entry, "headers").items())
    parsed: Scripted | External | Program | Cassette
    if kind == "scripted":
        parsed = Scripted(read_replies(file, entry, ids))
    elif kind == "external":
        with file.at(entry, "url"):
            address = AgentAddress.parse(_with_variables(file.text(entry, "url")), headers)
        parsed, headers = External(address.url), address.headers
    else:
        parsed = _cassette(file, entry, name) if kind == "cassette" else _program(file, entry, runtime)
    is_observer = file.text(entry, "role").strip() == "observer"
    if is_observer and kind == "cassette":
        raise file.mistake("a cassette can't be an observer: it has no answer to what it would be sent.", entry, "role")
    card = _card(file, entry)
    if kind == "scripted" and (flaw := next((each for each in flaws_in(card or {}) if each.fault is Fault.TYPE), None)):
        raise file.mistake(f"the card of {name} is not valid: {flaw}.", entry, "card")
    return Agent(name, parsed, card, is_observer, headers)


def _card(file: YamlFile, entry: Any) -> Object | None:
    if entry.get("card") is None:
        return None
    with file.at(entry, "card"):
        given = entry["card"]
        return file.as_json(given) if isinstance(given, dict) else read_card(file.find(file.text(entry, "card")))


def _program(file: YamlFile, entry: Any, runtime: str) -> Program:
    variables, folder = _expanded(file, entry, "env"), file.path.parent
    secrets = tuple(_credentials(file, file.mapping(entry, "env")))
    if runtime not in _LAUNCHERS:
        command = (
            tuple(file.texts(entry, "command")) if isinstance(entry["command"], list) else file.text(entry, "command")
        )
        return Program(command, folder, variables, file.text(entry, "path").strip("/"), secret_env=secrets)
    with file.at(entry, "source"):
        source = file.find(file.text(entry, "source")).resolve()
    scripts = file.mapping(entry, "scripts")
    return Program(
        tuple(word.replace("{source}", str(source)) for word in _LAUNCHERS[runtime]),
        source if source.is_dir() else folder,
        variables,
        scripts={str(key): file.text(scripts, key) for key in scripts},
        secret_env=secrets,
    )


def _credentials(file: YamlFile, env: Any) -> Iterator[str]:
    """Yields the variables in an agent's `env` that hold credentials, but not those that hold a file's path."""
    for key in env:
        for match in _VARIABLE.finditer(written := file.text(env, key)):
            names = (match[1], str(key)) if match.end() == len(written) else (match[1],)
            value = "" if _is_set_by_tap(match[1]) else os.environ[match[1]].strip()
            has_credential_name = any(is_credential_name(name.lower()) for name in names)
            if has_credential_name and len(value) >= MIN_SECRET_LENGTH and not os.path.exists(value):  # noqa: PTH110
                yield match[1]


def _cassette(file: YamlFile, entry: Any, name: str) -> Cassette:
    with file.at(entry, "cassette"):
        cassette = read_cassette(file.find(file.text(entry, "cassette")))
    peers = [peer.name for peer in cassette.setup.peers]
    peer = file.text(entry, "peer") or (peers[0] if len(peers) == 1 else name)
    if peer not in peers:
        hint = f"Choose the peer to replay with `peer`. {did_you_mean(peer, peers)}"
        raise file.mistake(
            f"{cassette.name} has no peer {peer}. {hint}", entry, "peer" if "peer" in entry else "cassette"
        )
    return cassette.of_peer(peer, name)


def _expanded(file: YamlFile, entry: Any, key: str) -> dict[str, str]:
    values = file.mapping(entry, key)
    with file.at(entry, key):
        return {str(name): _with_variables(file.text(values, name)) for name in values}


def _with_variables(text: str) -> str:
    """Expands ${NAME} from the environment, so that secrets can stay out of the file.

    PORT and the A2ATAP_URL_ variables are left as they are, and expanded when the agent starts.
    """

    def value(match: re.Match[str]) -> str:
        if _is_set_by_tap(match[1]):
            return match[0]
        if match[1] not in os.environ:
            raise BadInput(f"the variable {match[1]} is not set.")
        return os.environ[match[1]]

    return _VARIABLE.sub(value, text)


def _is_set_by_tap(variable: str) -> bool:
    return variable == "PORT" or variable.startswith("A2ATAP_URL_")
