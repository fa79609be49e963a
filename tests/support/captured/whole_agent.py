"""A run with calls of every kind, for the tests of the language, the views and the exports."""

from support.captured.steps import ALL, chat, download, mcp, play, tool_request, tool_result
from support.recordings import DB, recording
from support.traffic import encode, message, result, rpc, stream, task, update

TRACE = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}


def asks_for(name, arguments):
    return [{"id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}}]


def record_whole_agent(db=DB, said="Buy paper", **setup):
    """Records this tree, and two HTTP calls at its top level: h1 opens the MCP session, and h2 is a download.

    m1 asks for a tool;  d1 to shop, with m2, t1 and the failing t2 under it;  m3 is refused
    """
    order = stream([{"task": task("WORKING", id="job")}, update("COMPLETED", "job", says="Sold")], message("A ream"))
    order.headers |= TRACE
    rate = mcp(tool_request("rate", of="EUR", token="x"), [tool_result("1.10")])
    stock = mcp(tool_request("stock"), [tool_result(f"No stock for {said}", isError=True)])
    rate.headers = stock.headers = TRACE
    refused = chat("Sum it up")
    refused.request["messages"][:0] = [{"role": "system", "content": "Be brief"}]
    refused.status, refused.chunks = 429, [encode({"error": {"message": f"Too fast for {said}"}})]
    with recording("shop", db=db, capture=ALL, **setup) as session:
        play(session, "mcp", mcp(rpc("initialize", {}), [result({})]))
        play(session, "model", chat(said, None, tool_calls=asks_for("delegate", '{"to": "shop"}')))
        ordering = session.ask(order, "shop")
        ordering.data(order.chunks.pop(0))
        play(session, "model", chat("What does a ream cost?", "Five euros", (1200, 30), TRACE))
        play(session, "mcp", rate, stock)
        session.finish(ordering, order)
        play(session, "http", download(b"a receipt", "text/plain"))
        play(session, "model", refused)
