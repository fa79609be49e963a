"""Files that other programs read while we write them."""

import os
from collections.abc import Iterable
from pathlib import Path

from a2atap.model.errors import Unavailable


def write_atomically(path: Path, pieces: Iterable[str], mode: int = 0o666) -> None:
    """A reader sees the old file or the whole of the new one."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            with path.open("w", encoding="utf-8", newline="\n") as stream:
                stream.writelines(pieces)
            return
        try:
            with os.fdopen(
                os.open(draft, os.O_WRONLY | os.O_CREAT, mode), "w", encoding="utf-8", newline="\n"
            ) as stream:
                stream.writelines(pieces)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Unavailable(f"cannot write {path}: {error.strerror}.") from None
