"""Converts HTTP trailers to and from a frame, which has one `name: value` line for each."""

from a2atap.model.traffic import Frame, FrameKind, Headers


def as_frame(trailers: Headers, at: float) -> Frame:
    lines = "".join(f"{name}: {value}\r\n" for name, value in trailers)
    return Frame(at, lines.encode("utf-8", "surrogateescape"), FrameKind.TRAILERS)


def read(frame: Frame) -> Headers:
    pairs = (line.decode("utf-8", "surrogateescape").partition(":") for line in frame.data.splitlines())
    return tuple((name, value.strip()) for name, colon, value in pairs if name and colon)


def is_trailers(part: object) -> bool:
    return isinstance(part, Frame) and part.form is FrameKind.TRAILERS
