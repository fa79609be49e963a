"""A scenario's process, as the page's server starts it."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress

from pydantic import TypeAdapter

from a2atap.scenario.stepping.process import STOP_SECONDS
from a2atap.scenario.stepping.progress import Launch, Progress
from a2atap.scenario.stepping.stepper import Stepper
from a2atap.viewmodel.serialize import to_json

# The channel moves off the standard streams, which a user's hook or rewrite may use.
commands, reports = os.fdopen(os.dup(sys.stdin.fileno()), "rb"), os.dup(sys.stdout.fileno())
os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


def publish(progress: Progress) -> None:
    with suppress(BrokenPipeError), open(reports, "w", closefd=False) as pipe:
        print(to_json(progress), file=pipe)


def obey() -> None:
    for line in commands:
        stepper.last_allowed = int(line)
    os.kill(os.getpid(), signal.SIGTERM)  # the runner ends its agents and closes the recording
    time.sleep(STOP_SECONDS)
    os._exit(1)  # a hook is stuck, and the server may not be there to kill this process


if first := commands.readline():
    stepper = Stepper(TypeAdapter(Launch).validate_json(first), publish)
    threading.Thread(target=obey, daemon=True).start()
    stepper.run()
