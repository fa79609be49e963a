"""What `record` says while it runs, and when it is done. All of it goes to stderr."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rich.style import Style

from a2atap.analysis.records import Call, Changes, Delegation, Transition
from a2atap.model.findings import Finding, Severity, count_matches
from a2atap.model.traffic import EndReason, Peer
from a2atap.protocol import operations as op
from a2atap.redaction.credentials import without_credentials
from a2atap.ui.terminal import style
from a2atap.ui.terminal.nonblocking_stderr import NonBlockingStderr
from a2atap.util.text import clock, escape_controls, one_line, pluralize

_ENDINGS = {
    EndReason.CLIENT_CLOSED: "was abandoned by the client",
    EndReason.PEER_CLOSED: "was cut off by the peer",
    EndReason.UNREACHABLE: "could not reach the peer",
    EndReason.INTERRUPTED: "was interrupted",
}
_MOST_ALARMS = 1000
_HURRIED_SECONDS = 2
_CERTIFICATE_CURE = "Trust its authority with --upstream-ca FILE, or skip the check with --insecure."
_MUTUAL_TLS_CURE = "If it wants a client certificate, give one with --client-cert FILE."


class LiveLog:
    """Lines are put together by hand: rich's layout would cost more than recording the call."""

    def __init__(
        self, db: Path, *, quiet: bool = False, replaying: Path | None = None, is_silent: bool = False
    ) -> None:
        """`quiet` leaves out the live lines, and `is_silent` all but warnings."""
        self._is_silent = is_silent
        self._doing = f"Replaying {replaying} as" if replaying else "Recording"
        self._db = db
        self._outlet = NonBlockingStderr()
        self._quiet = quiet
        terminal = style.console(stderr=True)
        self._has_colour = terminal.is_terminal and not terminal.no_color and not terminal.is_dumb_terminal
        self._peer_width = 0
        self._is_proxy = False
        self._calls = self._card_calls = self._answered_cards = self._delegations = self._failures = self._lost = 0
        self._states: Counter[str | None] = Counter()
        self._alarms: dict[tuple[str, ...], Severity] = {}

    def listening(self, run: int, routes: list[tuple[Peer, str]]) -> None:
        self._peer_width = max((len(peer.name) for peer, _ in routes), default=0)
        url_width = max((len(url) for _, url in routes), default=0)
        self.say(f"{self._doing} run {run} into {self._db}. Point your client at the tap:")
        for peer, url in () if self._is_silent else routes:
            name = self._paint(peer.name.ljust(self._peer_width), style.PEER)
            self._write(f"  {name}  {self._paint(url.ljust(url_width), style.ID)}  →  {escape_controls(peer.url)}")

    def proxying(self, run: int, url: str, authority: Path, *, is_wrapping: bool) -> None:
        self._is_proxy = True
        self.say(f"{self._doing} run {run} into {self._db}, as a proxy at {url}.")
        if not is_wrapping:
            flag = f" --proxy {url}" * (not url.endswith("127.0.0.1:8700"))
            self.say(f'In your agent\'s shell: eval "$(a2atap ca --env{flag})"\nIts certificate is {authority}.')

    def say(self, message: str) -> None:
        if not self._is_silent:
            self._write(escape_controls(message))

    def warn(self, message: str) -> None:
        self._write(f"{self._paint('a2atap:', style.WARNING)} {escape_controls(without_credentials(message))}")

    def saved(self, changes: Changes) -> None:
        self._count_matches(changes)
        alarms = [self._alarm(finding) for finding in changes.findings if self._is_new_alarm(finding)]
        if not self._quiet:
            lines = [text for _, text in sorted(self._lines(changes), key=lambda line: line[0])] + alarms
            if lines:
                self._write("\n".join(lines), may_drop=True)

    def summary(self, run: int, lost: int, *, is_hurried: bool = False) -> None:
        """`is_hurried` after a signal, whose sender may be waiting for our end without reading."""
        self._outlet.patience = _HURRIED_SECONDS if is_hurried else None
        states = ", ".join(f"{n:,} {one_line(state)}" for state, n in self._states.most_common() if state and n > 0)
        facts = [pluralize(self._calls, "call"), pluralize(self._delegations, "delegation")]
        facts += [f"tasks {states}"] if states else []
        facts += [f"{pluralize(self._failures, 'call')} failed or broke off"] if self._failures else []
        self.say(f"Run {run} is in {self._db}: {'; '.join(facts)}.")
        if self._alarms:
            where = "" if self._db == Path("a2atap.db") else f" --db {self._db}"
            self.say(f"It has {count_matches(self._alarms.values())}, which `a2atap lint{where}` explains.")
        if lost:
            self.warn(f"the run is incomplete: {pluralize(lost, 'call')} passed but could not be stored.")
            self.warn(f"a secret that only those calls showed to be one may still be in {self._db}.")
        self._lost = lost

    @property
    def has_calls(self) -> bool:
        return self._calls > self._card_calls

    def explain_silence(self, other_requests: int, *, keep_card: bool) -> None:
        if not (self.has_calls or self._lost):
            self.warn(self._why_nothing(other_requests, keep_card=keep_card))

    def _why_nothing(self, other_requests: int, *, keep_card: bool) -> str:
        if self._is_proxy and (self._answered_cards or not self._calls):
            seen = "only agent cards were fetched" if self._calls else "no A2A call was seen"
            others = f", though {pluralize(other_requests, 'other request')} passed" * bool(other_requests)
            return f"{seen}{others}. If the client made any, it ignores the proxy variables: use --forward NAME=URL."
        if self._answered_cards and keep_card:
            return (
                "only agent cards were fetched. With --keep-card they hold the peer's own URLs, "
                "so the calls probably went around the tap. Make your client call the tap's URL."
            )
        if self._answered_cards:
            return (
                "only agent cards were fetched. The client probably went on to an address of its own, "
                "or found no interface in the card that it speaks."
            )
        if self._calls:
            return "only agent cards were asked for, and none came. `a2atap query calls` has what the peer answered."
        if other_requests:
            return (
                f"no A2A call was seen, though {pluralize(other_requests, 'other request')} passed. "
                "Check that --forward names the agent, and that the client uses the agent's path."
            )
        return (
            "no A2A call was seen. The client probably still calls the peer directly: "
            "give it the tap's URL, which a wrapped command finds in $A2ATAP_URL_<NAME>."
        )

    def _count_matches(self, changes: Changes) -> None:
        self._delegations += sum(turn == 1 for _, turn in changes.turns)
        self._answered_cards += len(changes.cards)
        for transition in changes.transitions:
            self._states[transition.before] -= 1
            self._states[transition.after] += 1
        for call in changes.ended:
            self._calls += 1
            self._card_calls += call.a2a_request.method in op.CARDS
            self._failures += bool(call.error) or call.exchange.ended is not EndReason.OK

    def _lines(self, changes: Changes) -> Iterator[tuple[float, str]]:
        for call, turn in changes.turns:
            opening = "→" if turn == 1 else f"→ turn {turn}:"
            yield self._line(
                call.exchange.at, call, call.delegation, f"{opening} {style.quoted(call.a2a_request.text)}"
            )
        for transition in changes.transitions:
            yield self._line(transition.at, transition.call, transition.task.delegation, self._change(transition))
        for decoded_frame in changes.decoded_frames:
            if decoded_frame.event and decoded_frame.event.kind == "message":
                answer = f"← {style.quoted(decoded_frame.event.text)}"
                yield self._line(decoded_frame.frame.at, decoded_frame.call, decoded_frame.call.delegation, answer)
        for call in changes.ended:
            if call.exchange.rewritten and call.a2a_request.method != op.GET_TASK:
                what = self._paint(f"  c{call.id} was rewritten: {one_line(call.exchange.rewritten)}", style.WARNING)
                yield self._line(call.exchange.ended_at or call.exchange.at, call, call.delegation, what)
            if trouble := _trouble(call):
                what = self._paint(f"c{call.id} {one_line(call.a2a_request.method)} {trouble}", style.BAD)
                yield self._line(call.exchange.ended_at or call.exchange.at, call, call.delegation, what)

    def _is_new_alarm(self, finding: Finding) -> bool:
        if finding.severity is Severity.NOTE or finding.key in self._alarms or len(self._alarms) >= _MOST_ALARMS:
            return False
        self._alarms[finding.key] = finding.severity
        return True

    def _alarm(self, finding: Finding) -> str:
        handle = self._paint((f"c{finding.call}" if finding.call else "").ljust(4), style.ID)
        peer = self._paint(finding.peer.ljust(self._peer_width), style.PEER)
        what = self._paint(f"{finding.severity} {finding.rule}", style.SEVERITIES[finding.severity])
        now = self._paint(clock(time.time()), style.FAINT)
        return f"{now}  {handle} {peer}  {what}: {escape_controls(finding.message)}"

    def _change(self, transition: Transition) -> str:
        before = f"{one_line(transition.before)} → " if transition.before else ""
        after = self._paint(one_line(transition.after), style.state_style(transition.after))
        via = self._paint(f"({transition.via})", style.FAINT)
        remark = f" {style.quoted(transition.remark)}" if transition.remark else ""
        return f"  {self._paint(before, style.FAINT)}{after} {via}{remark}"

    def _line(self, at: float, call: Call, delegation: Delegation | None, what: str) -> tuple[float, str]:
        handle = self._paint((f"d{delegation.id}" if delegation else f"c{call.id}").ljust(4), style.ID)
        peer = self._paint(call.exchange.peer.ljust(self._peer_width), style.PEER)
        return at, f"{self._paint(clock(at), style.FAINT)}  {handle} {peer}  {what}"

    def _paint(self, text: str, look: str) -> str:
        return Style.parse(look).render(escape_controls(text)) if self._has_colour else escape_controls(text)

    def _write(self, text: str, *, may_drop: bool = False) -> None:
        self._outlet.write(text + "\n", may_drop=may_drop)


def _trouble(call: Call) -> str | None:
    exchange = call.exchange
    if exchange.ended is EndReason.OK:
        status = f" (HTTP {exchange.reply.status})" if exchange.reply and exchange.reply.status >= 400 else ""
        return call.error and f"failed: {one_line(call.error)}{status}"
    reason = exchange.reason or ""
    if exchange.request.is_push:
        return f"was not taken by the webhook: {one_line(reason or exchange.ended, 160).rstrip('.')}."
    if exchange.ended is EndReason.UNREACHABLE:
        cure = _CERTIFICATE_CURE if "certificate verify" in reason.lower() else ""
        return f"{_ENDINGS[exchange.ended]}: {one_line(reason, 160).rstrip('.')}. {cure}".rstrip()
    hung_up_on_tls = (
        exchange.ended is EndReason.PEER_CLOSED and not exchange.reply and exchange.request.url[:6] == "https:"
    )
    return _ENDINGS[exchange.ended] + (f". {_MUTUAL_TLS_CURE}" if hung_up_on_tls else "")
