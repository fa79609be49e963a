"""The first pass over the JSON of a captured call: hides the values whose place shows them to be secrets."""

import re
from contextlib import suppress
from functools import lru_cache

from a2atap.model.fingerprints import BLANK_MARK, looks_generated
from a2atap.model.secret_values import looks_like_credential
from a2atap.model.traffic import Frame
from a2atap.redaction.bodies import BodyRedactor, ParsedBody, has_only_secrets, name_of, set_member
from a2atap.redaction.captured import names
from a2atap.redaction.captured.logprobs import LOGPROBS_KEYS
from a2atap.redaction.credentials import Credentials
from a2atap.redaction.rules import Certainty, RedactionRules, holds_credentials
from a2atap.redaction.secret_registry import SecretRegistry
from a2atap.util import jsontext
from a2atap.util.values import Json, Object, members, object_at

FILE_KEYS = frozenset(("data", "bytes", "blob", "raw", "file_data", "content", "images", "body"))
"""The keys under which a string may be a file in base64."""

_GRANT_KEYS = {"grant_type", "grantType", "device_code", "deviceCode"}
_SCHEMA_TYPES = ("string", "object", "array", "integer", "number", "boolean", "null")
_SCHEMA_KEYS = {
    *("type", "title", "description", "format", "pattern", "default", "examples", "enum", "const", "nullable"),
    *("properties", "required", "items", "additionalProperties", "anyOf", "oneOf", "allOf", "$ref"),
    *("minLength", "maxLength", "writeOnly"),
}
_SCHEMA_VALUES = ("default", "const", "examples")
# What a client needs from a set of credentials in order to use it.
_ABOUT_CREDENTIALS = re.compile(r"expir.*|.*(expiration|expiry|expiresat|expiresin)|(token)?type|scopes?|region")
_SHORTEST_SCANNED = 6
_MAX_CLEAN_STRINGS = 200_000
_MAX_NESTED_DOCUMENTS = 4


class DocumentRedactor(BodyRedactor):
    """Walks JSON that has no known shape. Unlike in A2A, any key may be the user's."""

    def __init__(self, rules: RedactionRules, registry: SecretRegistry, credentials: Credentials) -> None:
        super().__init__(rules, registry, credentials)
        self._clean: set[int] = set()
        """The hashes of strings in which the first pass found nothing. A model request repeats its whole history."""
        self._known_names = 0
        self._nesting = 0

    def hide_in_document(self, body: ParsedBody) -> None:
        """Edits a parsed body in place. It leaves out the body's `deltas`, which are scanned once they are joined."""
        if self._known_names != len(self._rules.names):  # a card has named another credential
            self._known_names, self._clean = len(self._rules.names), set()
        if self._rules.paths:
            self._hide_selected(body, object_at(body.document, "params") or object_at(body.document, "result"))
        root = [body.document]  # which may itself be a string
        self._walk(body, root, "")
        [body.document] = root

    def hide_in_json(self, text: str) -> str:
        """Applies the first pass to a text if it is a JSON object or list, as a tool's arguments and results are."""
        if self._nesting >= _MAX_NESTED_DOCUMENTS or not text.lstrip().startswith(("{", "[")):
            return text
        try:
            body = ParsedBody(Frame(0, b""), text, jsontext.parse(text, depth=32), is_json=True)
        except ValueError:
            return text
        self._nesting += 1
        try:
            self.hide_in_document(body)
        finally:
            self._nesting -= 1
        return jsontext.splice(text, body.document) if body.edited else text

    def _hide_inside(self, value: str) -> str:
        if len(value) < _SHORTEST_SCANNED or hash(value) in self._clean:
            return value
        # The scanner runs over JSON too: it is all that a streamed copy gets, and this copy must not hide less.
        hidden = self._credentials.in_text(self.hide_in_json(value))
        if hidden == value and not value.startswith("data:"):  # a file is looked into each time
            if len(self._clean) >= _MAX_CLEAN_STRINGS:
                self._clean.clear()
            self._clean.add(hash(value))
        return hidden

    def _mask_string(self, value: str) -> str:
        """Also looks behind the escapes of JSON that is inside the string."""
        if "\\" in value and '"' in value:
            value = jsontext.map_strings(value, self._mask_string)
        return self._registry.mask(value)

    def _walk(self, body: ParsedBody, node: Json, outer: str) -> None:
        """`outer` is the key that holds `node`."""
        if type(node) is list:
            for index, item in enumerate(node):
                if type(item) is str:
                    set_member(body, node, index, self._hide_field(body, node, index, outer))
                elif type(item) in (dict, list):
                    self._walk(body, item, outer)
            return
        if not node.keys().isdisjoint(_GRANT_KEYS):
            self._hide_grant(body, node)
        # This loop runs for each field of each streamed event, so the usual cases come first and call nothing.
        is_ordinary = _are_ordinary(outer, *node)
        for key, value in node.items():
            if type(value) is str:
                is_clean = is_ordinary and key not in FILE_KEYS and hash(value) in self._clean
                if is_clean or (id(node), key) in body.deltas:
                    continue
                name = key if is_ordinary else name_of(node, key, outer)
                set_member(body, node, key, self._hide_field(body, node, key, name))
            elif type(value) is dict or type(value) is list:
                if not is_ordinary:
                    self._walk_member(body, node, key, outer)
                elif key not in LOGPROBS_KEYS:
                    self._walk(body, value, key)
            elif not is_ordinary and value is not None and names.certainty_of(key) is Certainty.SURE:
                self._hide_all(body, node, key, search=looks_generated)
        if not is_ordinary and any("@" in key or "=" in key for key in node):
            self._hide_in_keys(body, node)

    def _walk_member(self, body: ParsedBody, holder: Object, key: str, outer: str) -> None:
        value, certainty = holder[key], names.certainty_of(key)
        if key in LOGPROBS_KEYS:
            return
        if not (certainty or has_only_secrets(key, value)):
            self._walk(body, value, key)
        elif _is_schema(value, outer):
            self._walk(body, value, "")
            for container, name, example in members({each: value.get(each) for each in _SCHEMA_VALUES}):
                if isinstance(example, str) and looks_like_credential(example):
                    holder_of_example = value if isinstance(name, str) and name in _SCHEMA_VALUES else container
                    set_member(body, holder_of_example, name, self._credentials.in_value(example))
        elif has_only_secrets(key, value) or (certainty is Certainty.SURE and type(value) is list):
            self._hide_credentials(body, holder, key)
        else:
            self._walk(body, value, key)

    def _hide_field(self, body: ParsedBody, holder: Json, key: str | int, name: str) -> str:
        value: str = holder[key]
        certainty = names.certainty_of(name)
        if certainty is Certainty.SURE:
            return value if names.is_verdict(value) else self._hide_secret(value)
        return self._hide_string(name, value, is_address=False) if certainty else self._hide_inside(value)

    def _hide_secret(self, value: str) -> str:
        """Hides a value. One that is a JSON object, as a secrets manager returns, keeps its keys for the client."""
        if value.startswith("{"):
            with suppress(ValueError):
                body = ParsedBody(Frame(0, b""), value, {"credentials": jsontext.parse(value, depth=32)})
                self._hide_credentials(body, body.document, "credentials")
                return jsontext.splice(value, body.document["credentials"])
        self._credentials.spans(value)  # learns the password in a DSN
        return self._credentials.in_value(value, search=looks_generated(value))

    def _hide_credentials(self, body: ParsedBody, holder: Object, key: str) -> None:
        """Hides all that is under a key, except for what describes the credentials, such as their expiry time."""
        kept = [
            (container, name, container[name])
            for container, name, value in members(holder[key])
            if isinstance(name, str)
            and _ABOUT_CREDENTIALS.fullmatch(names.plain_name(name))
            and not isinstance(value, dict | list)
            and not looks_like_credential(str(value))
        ]
        self._hide_all(body, holder, key, search=looks_like_credential)
        for container, name, value in kept:
            container[name] = value

    def _hide_grant(self, body: ParsedBody, grant: Object) -> None:
        for key, value in grant.items():
            if not isinstance(value, str):
                continue
            if (plain := names.plain_name(key)) in names.CLIENT_OF_A_GRANT:
                set_member(body, grant, key, BLANK_MARK)
            elif plain in names.SECRETS_OF_A_GRANT or plain == "usercode":
                set_member(body, grant, key, self._credentials.in_value(value))


@lru_cache(maxsize=1024)
def _are_ordinary(*keys: str) -> bool:
    """Whether none of these keys says anything about a secret."""
    return not any(
        names.certainty_of(key) or holds_credentials(key) or key == "value" or "@" in key or "=" in key for key in keys
    )


def _is_schema(value: Json, outer: str) -> bool:
    """Whether a value is the JSON schema of a property, which describes a secret and is not one."""
    if not isinstance(value, dict):
        return False
    has_type = str(value.get("type")).lower() in _SCHEMA_TYPES or "anyOf" in value or "$ref" in value
    is_property = outer in ("properties", "$defs", "definitions")
    has_only_schema_keys = value.keys() <= _SCHEMA_KEYS
    return is_property + has_type + has_only_schema_keys >= 2
