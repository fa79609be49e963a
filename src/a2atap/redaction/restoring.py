"""Puts the secrets back into a redacted body that the user has edited.

It keeps no secrets of the run. It learns what each placeholder stands for by comparing a body with its redacted form.
"""

from a2atap.model.fingerprints import BLANK_MARK, MARK
from a2atap.redaction.blanking import blank_bytes
from a2atap.util import jsontext
from a2atap.util.errors import BadInput
from a2atap.util.json_merge import is_same, merge
from a2atap.util.text import encodable
from a2atap.util.values import Json


class SecretRestorer:
    def __init__(self, real: str, redacted: str) -> None:
        self._real = real
        self._secrets: dict[str, str] = {}
        """The text behind each placeholder."""
        self._values: dict[str, Json] = {}
        """The value behind each redacted string. It may be a number, an object, or a file with a secret inside."""
        self._documents: tuple[Json, Json] | None = None
        self.text = redacted
        """What the user is given to edit."""
        try:
            self._documents = jsontext.parse(real), jsontext.parse(redacted)
        except ValueError:
            self._align(real, redacted)
        else:
            self.text = jsontext.dump(self._documents[1], indent=2)
            self.learn(*self._documents)

    def learn(self, real: Json, redacted: Json) -> None:
        """Learns the placeholders in a redacted value."""
        if isinstance(redacted, str) and real != redacted:
            if len(redacted) >= len(BLANK_MARK):  # a shorter one is what was left of a secret split over a stream
                self._values.setdefault(redacted, real)
            self._align(real if isinstance(real, str) else jsontext.dump(real), redacted)
        elif isinstance(real, dict) and isinstance(redacted, dict):
            self.learn([list(pair) for pair in real.items()], [list(pair) for pair in redacted.items()])
        elif isinstance(real, list) and isinstance(redacted, list) and len(real) == len(redacted):
            for pair in zip(real, redacted, strict=True):
                self.learn(*pair)

    def restore(self, edited: str) -> bytes | None:
        """Returns the body to send, or None if the edit changes nothing. Valid JSON is made compact.

        Raises BadInput if a placeholder would go out.
        """
        if edited.strip() == self.text.strip():
            return None
        try:
            document = jsontext.parse(edited)
        except ValueError:
            pass
        else:
            if self._documents and is_same(document, self._documents[1]):
                return None
            edited = jsontext.dump(merge(*self._documents, document) if self._documents else document)
        if self._documents:
            edited = jsontext.map_strings(edited, lambda text: self._values.get(text, self._filled(text)))
        body = encodable(self._filled(edited)).encode()
        self._check(body)
        return body

    def _align(self, real: str, redacted: str) -> None:
        """Finds each placeholder's secret by the text around it."""
        marks, position, end_of_mark = list(MARK.finditer(redacted)), 0, 0
        for mark, following in zip(marks, [*marks[1:], None], strict=False):
            start, end_of_mark = position + mark.start() - end_of_mark, mark.end()
            after = redacted[end_of_mark : following.start() if following else None]
            position = real.find(after, start + 1) if following else len(real) - len(after)
            if position <= start or not real.startswith(after, position):
                return
            self._secrets.setdefault(mark[0], real[start:position])

    def _filled(self, text: str) -> str:
        return MARK.sub(lambda mark: self._secrets.get(mark[0], mark[0]), text)

    def _check(self, body: bytes) -> None:
        real = self._real.encode()
        for mark in MARK.finditer(body.decode()):
            if mark[1] and mark[0] not in self._real:
                raise BadInput(f"{mark[0]} stands for no secret of this message. Remove it, or type the real value.")
        if blank_bytes(body) != body and blank_bytes(real) == real:
            raise BadInput("an edited file has a placeholder inside its base64. Leave it as it was, or replace it all.")
