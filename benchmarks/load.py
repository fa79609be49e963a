"""A peer and clients that cost next to nothing, on loopback. `python load.py PORT` serves the peer."""

import asyncio
import base64
import json
import random
import re
import socket
import sys
import time
import uuid
from collections import defaultdict

TOKEN = "bench-4f9a1c22d07e55b3"
CHUNK_TEXT = "and then the flight lands, "
MODEL_PATH = "/v1/chat/completions"
CHUNKED = "Answer at length, and in chunks"
_CHUNKED_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n"
_LAST_CHUNK = b"0\r\n\r\n"
_STREAM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def send_request(text, method="SendMessage"):
    message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}
    return {"jsonrpc": "2.0", "id": str(uuid.uuid4()), "method": method, "params": {"message": message}}


def file_request(size):
    request = send_request("File this")
    content = base64.b64encode(random.Random(0).randbytes(size)).decode()
    request["params"]["message"]["parts"].append({"raw": content, "mediaType": "application/pdf"})
    return request


def a2a_stream(group):
    return send_request(group, "SendStreamingMessage")


def model_stream(group):
    return {"model": "tiny", "stream": True, "messages": [{"role": "user", "content": group}]}


def completion(key):
    """A whole reply of OpenAI's Chat Completions if `key` is "message", and one event of a stream if it is "delta"."""
    choice = {"index": 0, key: {"role": "assistant", "content": CHUNK_TEXT}, "finish_reason": None}
    return {"id": "chatcmpl-1", "created": 1767607200, "model": "tiny", "choices": [choice]}


def answer(request, state="COMPLETED"):
    """A new task, shaped as the official SDKs shape it. Its history leaves out any file."""
    message = request["params"]["message"]
    task = {
        "id": str(uuid.uuid4()),
        "contextId": str(uuid.uuid4()),
        "status": {"state": f"TASK_STATE_{state}", "timestamp": "2026-01-05T10:00:00.000Z"},
        "artifacts": [{"artifactId": "answer", "parts": [{"text": "TP 1351 leaves at 09:40 and costs 142 euros."}]}],
        "history": [message | {"parts": message["parts"][:1]}],
    }
    return {"jsonrpc": "2.0", "id": request["id"], "result": {"task": task}}


def _text_of(request):
    return request["params"]["message"]["parts"][0]["text"]


async def _read(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    if length := re.search(rb"(?i)content-length: (\d+)", head):
        return json.loads(await reader.readexactly(int(length[1])))
    chunks = (await reader.readuntil(b"\r\n" + _LAST_CHUNK)).split(b"\r\n")
    return json.loads(b"".join(chunks[1::2]))


def _framed(head, document):
    body = json.dumps(document).encode()
    return b"%s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (head, len(body), body)


def _posted(port, document, token=TOKEN):
    """With a bearer token, so that redaction has work to do."""
    path, version = (MODEL_PATH, "") if "model" in document else ("/", "A2A-Version: 1.0\r\n")
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n{version}Authorization: Bearer {token}"
    return _framed(head.encode(), document)


def _chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def _event(document):
    return _chunk(b"data: %s\n\n" % json.dumps(document).encode())


def _chunked_answer(request):
    """About 1 KB, with no Content-Length."""
    reply = answer(request)
    reply["result"]["task"]["artifacts"][0]["parts"][0]["text"] += CHUNK_TEXT * 18
    return _CHUNKED_HEAD + _chunk(json.dumps(reply).encode()) + _LAST_CHUNK


class _Peer:
    """A stream joins the group that its text names, and gets chunks when `emit` is asked of that group."""

    def __init__(self):
        self._groups = defaultdict(list)

    async def converse(self, reader, writer):
        try:
            while request := await _read(reader):
                if "model" in request:
                    self._complete(request, writer)
                elif request["method"] == "SendStreamingMessage":
                    self._open(request, writer)
                elif request["method"] == "SendMessage" and _text_of(request).startswith(CHUNKED):
                    writer.write(_chunked_answer(request))
                else:
                    reply = await self._emit(**request["params"]) if request["method"] == "emit" else answer(request)
                    writer.write(_framed(b"HTTP/1.1 200 OK", reply))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    def _complete(self, request, writer):
        if request.get("stream"):
            writer.write(_STREAM_HEAD + (chunk := _event(completion("delta"))))
            self._groups[request["messages"][0]["content"]].append((writer, chunk))
        else:
            writer.write(_framed(b"HTTP/1.1 200 OK", completion("message")))

    def _open(self, request, writer):
        first = answer(request, "WORKING")
        writer.write(_STREAM_HEAD)
        writer.write(_event(first))
        task, artifact = first["result"]["task"], {"artifactId": "answer", "parts": [{"text": CHUNK_TEXT}]}
        update = {"taskId": task["id"], "contextId": task["contextId"], "artifact": artifact, "append": True}
        chunk = _event(first | {"result": {"artifactUpdate": update}})
        self._groups[_text_of(request)].append((writer, chunk))

    async def _emit(self, group, chunks, pause):
        for _ in range(chunks):
            for writer, chunk in self._groups[group]:
                writer.write(chunk)
                await writer.drain()
                await asyncio.sleep(pause)
        return {}


async def _serve(port):
    await (await asyncio.start_server(_Peer().converse, "127.0.0.1", port, backlog=2048)).serve_forever()


def send_all(port, requests, clients, pause=0, token=lambda: TOKEN):
    """Over `clients` connections, with `pause` seconds after each call. Returns the seconds that each call took."""
    took = []

    async def client(share):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in share:
            sent, began = _posted(port, request, token()), time.perf_counter()
            writer.write(sent)
            reply = await _read(reader)
            took.append(time.perf_counter() - began)
            assert reply["result"]["task"]["artifacts"], reply
            if pause:
                await asyncio.sleep(pause)
        writer.close()

    async def together():
        await asyncio.wait_for(asyncio.gather(*(client(requests[n::clients]) for n in range(clients))), 900)

    asyncio.run(together())
    return took


def flights(calls, wish="Find flight"):
    return [send_request(f"{wish} {n} to Lisbon") for n in range(calls)]


class Streams:
    """Held open through the tap at `port`."""

    def __init__(self, port, peer_port, count, opening=a2a_stream):
        self._group, self._peer_port, self._sockets = str(uuid.uuid4()), peer_port, []
        for _ in range(count):
            self._sockets.append(stream := socket.create_connection(("127.0.0.1", port), timeout=60))
            stream.sendall(_posted(port, opening(self._group)))
            _await_events(stream, 1)

    def flow(self, chunks, pause):
        """Returns when each stream has had so many more. The peer pauses after each chunk."""
        order = {"method": "emit", "params": {"group": self._group, "chunks": chunks, "pause": pause}}
        with socket.create_connection(("127.0.0.1", self._peer_port)) as peer:
            peer.sendall(_posted(self._peer_port, order))
            for stream in self._sockets:
                _await_events(stream, chunks)
            peer.recv(1000)

    def close(self):
        for stream in self._sockets:
            stream.close()


def _await_events(stream, events):
    last = b""
    while events > 0:
        received = stream.recv(1 << 16)
        assert received, "the stream broke off"
        events -= (last + received).count(b"\n\n")
        last = received[-1:]


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
