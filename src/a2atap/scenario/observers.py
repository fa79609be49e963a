"""Sends observer agents a copy of each delegation's outcome. Copies come from the recording, so they are redacted."""

from collections import Counter
from pathlib import Path

from a2atap.model.checks import Check, Status
from a2atap.model.states import BAD_STATES
from a2atap.protocol import operations as op
from a2atap.protocol.encode.requests import user_message
from a2atap.protocol.errors import POLICY_DENIED
from a2atap.query.rows import Row
from a2atap.query.sources import DELEGATIONS
from a2atap.scenario.agents.network import Network
from a2atap.server.handle import ProxyHandle
from a2atap.store.read.recording import Recording
from a2atap.util.errors import TapError
from a2atap.util.text import pluralize
from a2atap.util.values import Object

_COPIED = ("id", "caller", "peer", "parent", "text", "reply", "task_id", "state", "error", "turns", "duration")


class Observers:
    def __init__(self, network: Network, proxy: ProxyHandle, db: Path) -> None:
        self._network, self._proxy, self._db = network, proxy, db
        self._names = [agent.id for agent in network.agents.values() if agent.is_observer]
        self._sent_versions: dict[str, tuple[object, ...]] = {}
        self._failures: dict[str, str] = {}
        self.sent: Counter[str] = Counter()

    async def send_new(self, *, is_last: bool = False) -> None:
        """Sends a copy of each delegation that has stopped since the last call. With `is_last`, also of open ones."""
        if not self._names:
            return
        await self._proxy.settle()
        with Recording.open(self._db, self._proxy.run) as recording:
            rows = [row for row in recording.rows(DELEGATIONS) if is_last or row.ended is not None]
            changed = [row for row in rows if self._sent_versions.get(row["id"]) != _version(row)]
            self._sent_versions |= {row["id"]: _version(row) for row in changed}
            copies = [_copy(row) for row in changed]
        for copy in copies:
            for name in self._names:
                await self._send(name, copy)

    def checks(self) -> list[Check]:
        return [
            Check(f"observer {name}", Status.FAILED, self._failures[name])
            if name in self._failures
            else Check(f"observer {name}", Status.PASSED, f"it was sent {pluralize(self.sent[name], 'outcome')}")
            for name in self._names
        ]

    async def _send(self, name: str, copy: Object) -> None:
        """Sends a copy directly, bypassing the tap, so that assertions don't count it and rewrites don't break it."""
        if name in self._failures:
            return
        outcome = copy["error"] or copy["state"] or ("answered" if copy["reply"] else "no answer")
        text = f"{copy['caller'] or 'someone'} → {copy['peer']}: {outcome}\n{copy['text'] or ''}\n{copy['reply'] or ''}"
        try:
            answer = await self._network.call(
                name, None, op.SEND, {"message": user_message([{"text": text.rstrip()}, {"data": copy}])}
            )
            trouble = answer.trouble or (
                answer.state in BAD_STATES and f"the state {answer.state}: {answer.answer.reply}"
            )
        except TapError as error:
            trouble = str(error)
        if trouble:
            self._failures[name] = f"the copy of {copy['id']} got {trouble}"
        else:
            self.sent[name] += 1


def _copy(row: Row) -> Object:
    """Returns the fields to send. The text of a call that the policy blocked is left out, so that it can't leak."""
    was_stopped = row["error"] in (str(POLICY_DENIED.code), POLICY_DENIED.reason)
    return {name: row[name] for name in _COPIED} | ({"text": None} if was_stopped else {})


def _version(row: Row) -> tuple[object, ...]:
    return row["turns"], row["state"], row["error"]
