"""Numbers JSON values, and compresses them in blocks. `static/export/blocks.js` reads them."""

import base64
import gzip
from collections.abc import Iterator

_BLOCK_CHARACTERS = 500_000


class Blocks:
    def __init__(self) -> None:
        self._elements: list[str] = []
        self._pending: list[str] = []
        self._count = self._pending_characters = 0

    def add(self, json_text: str) -> int:
        """Returns the value's number."""
        self._pending.append(json_text)
        self._pending_characters += len(json_text)
        self._count += 1
        if self._pending_characters >= _BLOCK_CHARACTERS:
            self.end_block()
        return self._count - 1

    def end_block(self) -> None:
        if self._pending:
            packed = gzip.compress(f"[{','.join(self._pending)}]".encode(), compresslevel=5, mtime=0)
            first, text = self._count - len(self._pending), base64.b64encode(packed).decode()
            self._elements.append(f'<script type="application/gzip" data-first="{first}">{text}</script>\n')
        self._pending, self._pending_characters = [], 0

    def elements(self) -> Iterator[str]:
        """Yields each block as HTML. Base64 has no character that could end an element."""
        self.end_block()
        yield from self._elements
