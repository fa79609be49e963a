"""The rows that a captured call has in `model_calls`, `tool_calls` or `http_calls`."""

from collections.abc import Iterator
from typing import NamedTuple

from a2atap.analysis.records import CapturedCall
from a2atap.store.exchanges import ColumnValues


class CapturedRow(NamedTuple):
    table: str
    key: ColumnValues
    """The columns that identify the row."""
    fixed: ColumnValues
    """The columns that are written only when the row is inserted."""
    changing: ColumnValues


def rows_of(call: CapturedCall) -> Iterator[CapturedRow]:
    exchange = call.exchange
    key: ColumnValues = {"call": call.id}
    fixed: ColumnValues = {
        "peer": exchange.peer,
        "caller": call.caller,
        "parent": call.parent.id if call.parent else None,
        "link": call.link,
        "at": exchange.at,
    }
    changing: ColumnValues = {
        "status": exchange.reply.status if exchange.reply else None,
        "error": call.error,
        "ended": exchange.ended.value,
        "first_event_at": call.first_event_at,
        "ended_at": exchange.ended_at,
        "replayed": exchange.replayed,
    }
    if call.is_model_call:
        names: ColumnValues = {"provider": call.provider, "model": call.model}
        yield CapturedRow("model_calls", key, fixed | names, changing | call.tokens._asdict())
    elif not call.tool_calls:
        yield CapturedRow("http_calls", key, fixed | {"method": exchange.request.verb}, changing)
    for position, tool_call in enumerate(call.tool_calls):
        outcome: ColumnValues = {
            "error": tool_call.error,
            "ended_at": tool_call.request.ended_at,
            "answer": tool_call.answer.id if tool_call.answer else None,
        }
        named = fixed | {"tool": tool_call.request.tool}
        yield CapturedRow("tool_calls", key | {"position": position}, named, changing | outcome)
