"""Reads a text as words of eight characters, each of them one 64-bit number. That is much quicker than slicing it."""

WORD = 8
COVERS_A_WORD = 2 * WORD - 1
"""Wherever this many characters lie in a text, they cover one of its words."""


def narrowed(text: str) -> bytes:
    """Returns one byte for each character. Characters beyond Latin-1 all get the same byte."""
    return text.encode("latin-1", "replace")


def words_of(data: bytes, offset: int = 0) -> memoryview:
    """Returns the words that follow each other from `offset` on."""
    rest = memoryview(data)[offset:]
    return rest[: len(rest) // WORD * WORD].cast("Q")


def at_every_offset(text: str) -> bytes:
    """Returns the word that starts at each character of a text, one after another."""
    data = narrowed(text)
    return b"".join([data[start : start + WORD] for start in range(len(data) - WORD + 1)])
