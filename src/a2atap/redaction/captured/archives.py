"""Unpacks a compressed file, so that it can be searched for secrets."""

import bz2
import io
import lzma
import re
import zipfile
import zlib

from a2atap.http.content_encoding import Unreadable
from a2atap.http.framing import plain_body
from a2atap.util.limits import BODY_BYTES

_ENCODINGS = {b"\x1f\x8b\x08": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"x\x9c": "deflate"}
_ZIP, _XZ = b"PK\x03\x04", b"\xfd7zXZ\0"
_BZIP2 = re.compile(rb"BZh\d1AY&SY")
_COMPRESSED_GRPC = re.compile(rb"\x01.{4}\x1f\x8b\x08", re.DOTALL)


def is_archive(data: bytes) -> bool:
    return data.startswith((*_ENCODINGS, _ZIP, _XZ)) or bool(_BZIP2.match(data) or _COMPRESSED_GRPC.match(data))


def unpacked(data: bytes) -> list[bytes]:
    """Returns the files in an archive. Raises Unreadable if it is damaged, encrypted or too large."""
    if _COMPRESSED_GRPC.match(data):
        raise Unreadable
    for opening, encoding in _ENCODINGS.items():
        if data.startswith(opening):
            content, is_truncated = plain_body((("content-encoding", encoding),), data)
            if is_truncated:
                raise Unreadable
            return [content]
    try:
        files = _in_zip(data) if data.startswith(_ZIP) else [_in_stream(data)]
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, lzma.LZMAError, zlib.error) as error:
        raise Unreadable from error
    if sum(map(len, files)) > BODY_BYTES:
        raise Unreadable
    return files


def _in_zip(data: bytes) -> list[bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(file.file_size for file in archive.infolist()) > BODY_BYTES:
            raise Unreadable
        return [archive.open(file).read(file.file_size) for file in archive.infolist()]


def _in_stream(data: bytes) -> bytes:
    with (lzma.LZMAFile if data.startswith(_XZ) else bz2.BZ2File)(io.BytesIO(data)) as file:
        return file.read(BODY_BYTES + 1)
