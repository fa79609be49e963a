"""The control channel to the tap that started this server. `server/web_process.py` is its other end.

The tap sends the configuration, and gets the page's link. It sends an empty result once it is listening. From then on
it answers commands, until it sends {"end": null}. It closes the channel when the server is to stop.
"""

import json
import queue
import threading
from collections.abc import Callable

from pydantic import TypeAdapter

from a2atap.server.config import WebConfig
from a2atap.server.subprocess_tap import result_of
from a2atap.util.errors import Unavailable
from a2atap.util.process.own_modules import ParentChannel
from a2atap.util.values import Json


class ParentTap:
    def __init__(self) -> None:
        self._channel = ParentChannel()
        self.config = TypeAdapter(WebConfig).validate_json(self._channel.lines.readline())
        self._answers: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._lock = threading.Lock()

    def refuse(self, reason: str) -> None:
        self._send({"error": reason})

    def connect(self, link: str, on_close: Callable[[], None]) -> None:
        """Gives the tap the page's link, and waits until the tap is listening or has given up."""
        self._send({"result": link})
        self._channel.lines.readline()
        threading.Thread(target=self._read_answers, args=[on_close], daemon=True).start()

    def order(self, **command: Json) -> Json:
        """Runs one control command. Raises BadInput if the tap refuses it, and Unavailable if the tap has ended."""
        with self._lock:
            if self._answers.empty():
                self._send(command)
            if (line := self._answers.get()) is None:
                self._answers.put(None)
                raise Unavailable("the tap has ended.")
            return result_of(line)

    def _read_answers(self, on_close: Callable[[], None]) -> None:
        for line in self._channel.lines:
            self._answers.put(None if line.startswith(b'{"end":') else line)
        self._answers.put(None)
        on_close()

    def _send(self, value: Json) -> None:
        self._channel.send(json.dumps(value))
