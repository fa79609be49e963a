"""Reading the files that people write, and writing those that other programs read."""

import codecs
import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from pathlib import Path

from a2atap.util.errors import BadInput, Unavailable
from a2atap.util.limits import TEXT_FILE_BYTES


def write_atomically(
    path: Path, content: Iterable[str] | bytes, mode: int = 0o666, *, make_folder: bool = False
) -> None:
    """Writes a file so that a reader sees either the old one or all of the new one.

    The path `-` is standard output. Raises Unavailable.
    """
    pieces = [content] if isinstance(content, bytes) else map(str.encode, content)
    target = path.resolve()
    temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        if str(path) == "-":
            sys.stdout.buffer.writelines(pieces)
            sys.stdout.buffer.flush()
            return
        if make_folder:
            target.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            with path.open("wb") as stream:
                stream.writelines(pieces)
            return
        try:
            with os.fdopen(os.open(temporary, os.O_WRONLY | os.O_CREAT, mode), "wb") as stream:
                stream.writelines(pieces)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise Unavailable(f"cannot write {path}: {error.strerror}.") from None


def read_text(path: Path, limit: int = TEXT_FILE_BYTES) -> str:
    """Returns the text of a UTF-8 file, or of a UTF-16 file with a BOM, with every line ending in LF.

    The path `-` is standard input. Raises BadInput if the file is unreadable, over `limit` bytes, or not such text.
    """
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as stream:
            size, data = path.stat().st_size if path.is_file() else 0, bytearray()
            while size <= limit and (piece := stream.read(2**20)):
                data += piece
                size = max(size, len(data))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}.") from None
    if size > limit:
        raise BadInput(f"{path} is larger than the limit of {limit // 2**20} MiB.")
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}:{line}: this is not UTF-8 text.\nSave the file as plain text in UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def is_sqlite(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():  # reading from a pipe would block, or consume its data
            with path.open("rb") as stream:
                return stream.read(16) == b"SQLite format 3\0"
    return False


def check_target(path: Path, *, unless: Path) -> None:
    """Checks an output path before the work is done.

    Raises BadInput if writing there would overwrite `unless` or a recording, and Unavailable if it is not writable.
    """
    if path.resolve() == unless.resolve() or is_sqlite(path):
        raise BadInput(f"{path} is a recording, and would be overwritten.\nChoose another name.")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if path.is_dir() or not (path.exists() or (folder.is_dir() and os.access(folder, os.W_OK))):
        raise Unavailable(f"cannot write {path}: it is a folder, or its folder can't be written to.")
