"""Saves a run's cassette, without letting a bad run replace a good cassette."""

from pathlib import Path

from a2atap.cassette.writer import write_cassette
from a2atap.model.cassettes import Cassette
from a2atap.protocol import operations as op
from a2atap.protocol.decode.requests import decode_request


def save_cassette(cassette: Cassette, path: Path, *, failure: str | None = None) -> str | None:
    """Writes the cassette to `path`, unless an empty or failed run would replace one. Returns a warning or None.

    `failure` says what went wrong with the client, as in "the command exited with code 7".
    """
    has_old = path.is_file() and path.stat().st_size > 0
    has_only_cards = all(decode_request(exchange.request).method in op.CARDS for exchange in cassette.exchanges)
    is_empty = has_only_cards and not cassette.captured
    if has_old and is_empty:
        return f"{path} was left as it is, since this run has no call to replay."
    if has_old and failure:
        beside = path.with_name(f"{path.name.removesuffix('.jsonl')}.failed.jsonl")
        write_cassette(cassette, beside)
        return f"{failure}, so {path} was left as it is. This run's cassette is {beside}."
    write_cassette(cassette, path)
    if is_empty:
        return f"the cassette {path} is empty{', except for agent cards' if cassette.exchanges else ''}."
    return f"{failure}, so the new cassette {path} may lack calls." if failure else cassette.warning
