"""A scripted stand-in for OpenAI's Chat Completions. It calls `book_room` once, and then quotes the result."""

import json
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def next_message(last):
    if last["role"] == "tool":
        return {"role": "assistant", "content": f'The hotel agent said: "{last["content"]}"'}
    function = {"name": "book_room", "arguments": json.dumps({"request": f"Book a room: {last['content']}"})}
    call = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        prompt = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = next_message(prompt["messages"][-1])
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        reply = {"id": f"chatcmpl-{uuid.uuid4().hex}", "object": "chat.completion", "created": int(time.time())}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply | {"model": prompt["model"], "choices": [choice]}).encode())

    def log_message(self, *_):
        """Keep the terminal quiet."""


server = ThreadingHTTPServer(("127.0.0.1", 9000), Model)
print("The scripted model is at http://127.0.0.1:9000/v1", flush=True)
server.serve_forever()
