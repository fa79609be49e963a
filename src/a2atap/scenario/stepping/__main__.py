"""A scenario's process, as the page's server starts it."""

import os
import signal
import threading
import time

from pydantic import TypeAdapter

from a2atap.scenario.stepping.process import STOP_SECONDS
from a2atap.scenario.stepping.progress import Launch
from a2atap.scenario.stepping.stepper import Stepper
from a2atap.util.process.own_modules import ParentChannel
from a2atap.viewmodel.serialize import to_json

channel = ParentChannel()


def obey() -> None:
    for line in channel.lines:
        stepper.last_allowed = int(line)
    os.kill(os.getpid(), signal.SIGTERM)  # the runner ends its agents and closes the recording
    time.sleep(STOP_SECONDS)
    os._exit(1)  # a hook is stuck, and the server may not be there to kill this process


if first := channel.lines.readline():
    stepper = Stepper(TypeAdapter(Launch).validate_json(first), lambda progress: channel.send(to_json(progress)))
    threading.Thread(target=obey, daemon=True).start()
    stepper.run()
