"""Redacts a command line so that it can be shown, and still be pasted into a shell."""

import os
import re
import secrets
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress

from a2atap.model.fingerprints import BLANK_MARK, MARK, is_distinctive
from a2atap.model.secret_values import KEY_FORMATS, is_ordinary, looks_random
from a2atap.model.traffic import Request
from a2atap.redaction.redactor import Redactor
from a2atap.redaction.rules import Certainty, RedactionRules, field_certainty, secrets_in_environment

_SHELL_WORD = re.compile(r"""(?:[^\s"'\\;&|<>()]|\\.|"(?:[^"\\]|\\.)*+"|'[^']*+')++""", re.DOTALL)
_SHELL_VARIABLE = re.compile(r"(\w+ )?\$(\{\w+\}|[A-Z_][A-Z0-9_]*)?")
_OPTION = re.compile(r"--?[A-Za-z][\w.-]*")
_ASSIGNMENT = re.compile(r"([\w.:/@-]+)=(.+)", re.DOTALL)
_HEADER = re.compile(r"(-H)?([\w-]+)(:\s*)(?!//)(.+)", re.DOTALL)
_QUOTED_PAIR = re.compile(r"""([\w-]{1,64})(["']?\s*[:=]\s*)(["'])(.+?)\3""")
_LOGIN_OPTIONS = ("-u", "-U", "--user", "--proxy-user")
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_MAX_NESTING = 4


class CommandRedactor:
    """Redacts command lines. A secret is shown as the environment variable that holds it, or else as a placeholder."""

    def __init__(self, redact: Iterable[str] = (), secret_env: Sequence[str] = (), known: Iterable[str] = ()) -> None:
        """`known` are further secrets, such as the credentials that the command was seen to send."""
        variables = _credentials_in_environment() | dict(
            zip(secret_env, secrets_in_environment(secret_env), strict=True)
        )
        self._redactor = Redactor(RedactionRules.parse(redact), secrets.token_bytes(16), [*known, *variables.values()])
        self._variables = {
            self._redactor.secret_registry.hide(value): name
            for name, value in variables.items()
            if _VARIABLE_NAME.fullmatch(name)
        }

    def line(self, words: Sequence[str]) -> str:
        # All words are read before any is searched, since one may repeat the secret of a later one.
        return " ".join(self._quoted(self._redactor.text(word)) for word in self._words(words, 0))

    def text(self, text: str) -> str:
        """Redacts a command's output, hiding the secrets of every line that was passed to `line`."""
        return MARK.sub(BLANK_MARK, self._redactor.text(text))

    def _words(self, words: Sequence[str], depth: int) -> list[str]:
        return [self._word(word, before, depth) for before, word in zip(["", *words], words, strict=False)]

    def _word(self, word: str, before: str, depth: int) -> str:
        if _OPTION.fullmatch(before) and not word.startswith("--") and (value := self._value(before, word)) != word:
            return value
        if word.startswith(("-u", "-U")) and (login := self._login(word[2:])) != word[2:]:
            return word[:2] + login
        if word.startswith("-p") and word[2:].isalnum() and looks_random(word[2:]):  # as mysql takes a password
            return "-p" + self._redactor.secret_registry.hide(word[2:])
        if depth >= _MAX_NESTING:
            return word
        is_script = re.fullmatch(r"-[a-z]*c", before) is not None
        if (pair := _ASSIGNMENT.fullmatch(word)) and not is_script:
            value = self._value(pair[1], pair[2])
            return f"{pair[1]}={self._word(value, '', depth + 1) if value == pair[2] else value}"
        if (found := _HEADER.fullmatch(word)) and not _SHELL_VARIABLE.fullmatch(found[4]):
            value = self._redactor.credentials.in_header(found[2], found[4])
            if value != found[4]:
                return word[: found.start(4)] + value
        word = _QUOTED_PAIR.sub(self._quoted_pair, word)
        for key_format in KEY_FORMATS.values():
            word = key_format.sub(lambda key: self._redactor.secret_registry.hide(key[0]), word)
        if word.startswith("{"):
            body = word.encode("utf-8", "surrogateescape")
            word = self._redactor.request(Request("POST", "/", body=body)).body.decode("utf-8", "surrogateescape")
        elif is_script or " " in word:
            return self._script(word, depth + 1)
        return self._redactor.credentials.in_url(word) if "://" in word else word

    def _quoted_pair(self, pair: re.Match[str]) -> str:
        """Redacts a `name: "value"` or `name="value"` pair, as in JSON or a script in another language."""
        name, separator, quote, value = pair.groups()
        return f"{name}{separator}{quote}{self._value(name, value)}{quote}"

    def _script(self, script: str, depth: int) -> str:
        """Redacts a script for `sh -c`. Words without a secret keep their original quoting."""
        before = ""

        def redacted(written: re.Match[str]) -> str:
            nonlocal before
            word = written[0]
            with suppress(ValueError):
                word = " ".join(shlex.split(word))
            shown, before = self._word(word, before, depth), word
            return written[0] if shown == word else shlex.quote(shown)

        return _SHELL_WORD.sub(redacted, script)

    def _value(self, name: str, value: str) -> str:
        """Redacts the value of an option or a variable, if `name` is a credential's."""
        if _SHELL_VARIABLE.fullmatch(value):
            return value
        if name in _LOGIN_OPTIONS:
            return self._login(value)
        name = name.lstrip("-").removesuffix("-id")
        rules = self._redactor.rules
        names_a_secret = rules.names_credential(name) or _is_secret_name(name)
        if not rules.parameter_certainty(name) and name.lower().endswith("key") and not looks_random(value):
            return value  # such as --sort-key name
        return self._redactor.credentials.in_value(value) if names_a_secret and not name.startswith("no-") else value

    def _login(self, login: str) -> str:
        user, colon, password = login.partition(":")
        if not colon or password.startswith("//") or _SHELL_VARIABLE.fullmatch(password or user):
            return login
        hide = self._redactor.secret_registry.hide
        return f"{user}:{hide(password)}" if password else f"{hide(user)}:"  # some services take the key as the name

    def _quoted(self, word: str) -> str:
        pieces, position = [], 0
        for placeholder in MARK.finditer(word):
            if name := self._variables.get(placeholder[0]):
                pieces += [_literal(word[position : placeholder.start()]), f'"${name}"']
                position = placeholder.end()
        return "".join([*pieces, _literal(word[position:])]) or "''"


def _literal(text: str) -> str:
    return shlex.quote(MARK.sub(BLANK_MARK, text)) if text else ""


def _is_secret_name(name: str) -> bool:
    last_word = re.split(r"[-_.]", name.lower())[-1]
    return field_certainty(name) >= Certainty.LIKELY or last_word in ("pass", "pw", "pat", "passphrase")


def _credentials_in_environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if _is_secret_name(name) and is_distinctive(value) and not is_ordinary(value)
    }
