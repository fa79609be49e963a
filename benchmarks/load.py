"""A peer and clients that cost next to nothing, on loopback. `python load.py PORT` serves the peer."""

import asyncio
import json
import re
import sys
import uuid

TOKEN = "bench-4f9a1c22d07e55b3"


def send_request(text):
    message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}
    return {"jsonrpc": "2.0", "id": str(uuid.uuid4()), "method": "SendMessage", "params": {"message": message}}


def answer(request):
    """A new completed task, shaped as the official SDKs shape it."""
    task = {
        "id": str(uuid.uuid4()),
        "contextId": str(uuid.uuid4()),
        "status": {"state": "TASK_STATE_COMPLETED", "timestamp": "2026-01-05T10:00:00.000Z"},
        "artifacts": [{"artifactId": "answer", "parts": [{"text": "TP 1351 leaves at 09:40 and costs 142 euros."}]}],
        "history": [request["params"]["message"]],
    }
    return {"jsonrpc": "2.0", "id": request["id"], "result": {"task": task}}


async def _read(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    return json.loads(await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1])))


def _write(writer, head, document):
    body = json.dumps(document).encode()
    writer.write(b"%s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (head, len(body), body))


async def _serve(port):
    async def converse(reader, writer):
        try:
            while True:
                _write(writer, b"HTTP/1.1 200 OK", answer(await _read(reader)))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    await (await asyncio.start_server(converse, "127.0.0.1", port)).serve_forever()


def send_all(port, requests, clients):
    """Over `clients` connections, with a bearer token, so that redaction has work to do."""
    head = f"POST / HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nA2A-Version: 1.0\r\nAuthorization: Bearer {TOKEN}".encode()

    async def client(share):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in share:
            _write(writer, head, request)
            reply = await _read(reader)
            assert reply["result"]["task"]["artifacts"], reply
        writer.close()

    async def together():
        await asyncio.wait_for(asyncio.gather(*(client(requests[n::clients]) for n in range(clients))), 600)

    asyncio.run(together())


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
