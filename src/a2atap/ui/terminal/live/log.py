"""The status lines and summary that `record` and `replay` print. All of them go to stderr."""

import shlex
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from operator import itemgetter
from pathlib import Path

from rich.style import Style

from a2atap.analysis.records import Call, Changes, Delegation, Transition
from a2atap.model.findings import Finding
from a2atap.model.traffic import MOCK_URL, EndReason, Peer
from a2atap.protocol import operations as op
from a2atap.redaction.credentials import without_credentials
from a2atap.ui.terminal import style
from a2atap.ui.terminal.live.captured import CapturedTotals, captured_lines
from a2atap.ui.terminal.live.findings import LiveFindings
from a2atap.ui.terminal.nonblocking_stderr import NonBlockingStderr
from a2atap.util.text import clock, escape_controls, one_line, pluralize
from a2atap.viewmodel.content.passages import message_gist, request_gist
from a2atap.viewmodel.labels import quoted
from a2atap.viewmodel.peer_labels import PeerLabels

_ENDINGS = {
    EndReason.CLIENT_CLOSED: "was abandoned by the client",
    EndReason.PEER_CLOSED: "was cut off by the peer",
    EndReason.UNREACHABLE: "could not reach the peer",
    EndReason.INTERRUPTED: "was interrupted",
}
_HURRIED_SECONDS = 2
_CERTIFICATE_FIX = "Trust its authority with --upstream-ca FILE, or skip the check with --insecure."
_MUTUAL_TLS_FIX = "If it wants a client certificate, give one with --client-cert FILE."


class LiveLog:
    """Prints a running tap's status. Lines are plain strings, since rich's layout costs more than recording a call."""

    def __init__(
        self,
        db: Path,
        *,
        quiet: bool = False,
        replaying: Path | None = None,
        is_silent: bool = False,
        explains_setup: bool = True,
    ) -> None:
        """`quiet` leaves out the lines about traffic. `is_silent` leaves out status messages, but not warnings."""
        self._is_silent, self._explains_setup = is_silent, explains_setup
        self._activity = f"Replaying {replaying} as" if replaying else "Recording"
        self._db = db
        self._stderr = NonBlockingStderr()
        self._quiet = quiet
        terminal = style.console(stderr=True)
        self._has_colour = terminal.is_terminal and not terminal.no_color and not terminal.is_dumb_terminal
        self._peer_width = 0
        self._is_proxy = False
        self._peers: set[str] = set()
        self._agents: dict[str, str] = {}
        self._labels = PeerLabels({})
        self._calls = self._card_calls = self._answered_cards = self._delegations = self._failures = self._lost = 0
        self._captured = CapturedTotals()
        self._states: Counter[str | None] = Counter()
        self._findings = LiveFindings(self._show_finding, self.warn)

    def listening(self, run: int, routes: list[tuple[Peer, str]], variables: Mapping[str, str]) -> None:
        self._peer_width = max((len(peer.name) for peer, _ in routes), default=0)
        url_width = max((len(url) for _, url in routes), default=0)
        self.say(f"{self._activity} run {run} into {self._db}. Point your client at the tap:")
        if self._is_silent:
            return
        for peer, url in routes:
            name = self._styled(peer.name.ljust(self._peer_width), style.PEER)
            target = "a mock agent" if peer.url == MOCK_URL else escape_controls(peer.url)
            variable = self._styled(f"  (in ${variables[peer.name]})", style.FAINT) if peer.name in variables else ""
            self._write(f"  {name}  {self._styled(url.ljust(url_width), style.ID)}  →  {target}{variable}")

    def proxying(self, run: int, url: str, authority: Path, *, is_wrapping: bool) -> None:
        self._is_proxy = True
        self.say(f"{self._activity} run {run} into {self._db}, as a forward proxy at {url}.")
        if self._explains_setup and not is_wrapping:
            flag = "" if url.endswith("127.0.0.1:8700") else f" --proxy {url}"
            self.say(f'In your agent\'s shell: eval "$(a2atap ca --env{flag})"\nIts certificate is {authority}.')

    def say(self, message: str) -> None:
        if not self._is_silent:
            self._write(escape_controls(message))

    def warn(self, message: str) -> None:
        self._write(f"{self._styled('a2atap:', style.WARNING)} {escape_controls(without_credentials(message))}")

    def saved(self, changes: Changes) -> None:
        self._update_totals(changes)
        introductions = self._learn_names(changes)
        if not self._quiet and (lines := sorted([*introductions, *self._lines(changes)], key=itemgetter(0))):
            self._write("\n".join(text for _, text in lines), may_drop=True)
        if not self._is_silent:
            self._lint(changes)

    def idle(self) -> None:
        self._findings.catch_up()

    def summary(self, run: int, lost: int, *, is_hurried: bool = False) -> None:
        """Print the run's totals. Set `is_hurried` after a signal, whose sender may not be reading stderr."""
        self._stderr.timeout = _HURRIED_SECONDS if is_hurried else None
        if not self._is_silent:
            self._findings.finish()
        tasks = {state: count for state, count in self._states.most_common() if state and count > 0}
        calls = pluralize(self._calls, "A2A call" if self._captured.counts else "call")
        totals = [calls, pluralize(self._delegations, "delegation")]
        totals += self._captured.phrases()
        if tasks:
            totals.append(", ".join(f"{pluralize(count, 'task')} {one_line(state)}" for state, count in tasks.items()))
        if failures := self._failures + self._captured.failures:
            totals.append(f"{pluralize(failures, 'call')} failed or broke off")
        self.say(f"Run {run} is in {self._db}: {'; '.join(totals)}.")
        lint = self._command("lint")
        also = ", along with what failed" if self._failures else ""
        if self._findings.has_given_up:
            self.say(f"Only its start was linted. {lint} checks all of it{also}.")
        elif self._findings.counts:
            self.say(f"It has {self._findings.counts}, which {lint} explains{also}.")
        elif self._failures:
            self.say(f"{lint} explains what failed.")
        if lost:
            self.warn(f"the run is incomplete: {pluralize(lost, 'call')} passed but could not be stored.")
            self.warn(f"a secret that only those calls showed to be one may still be in {self._db}.")
        self._lost = lost

    def _command(self, words: str) -> str:
        """Return a command to suggest, which reads this run's recording."""
        db = "" if self._db == Path("a2atap.db") else f" --db {shlex.quote(str(self._db))}"
        return f"`a2atap {words}{db}`"

    @property
    def has_calls(self) -> bool:
        return self._calls > self._card_calls or bool(self._captured.counts)

    def explain_silence(self, other_requests: int, *, keep_card: bool, command_failure: str | None = None) -> None:
        """If the run has no calls other than card fetches, warn of that and give the likely cause."""
        if not (self.has_calls or self._lost):
            if command_failure and not self._calls:
                self.warn(f"{command_failure}. It may have failed before it made a call.")
            self.warn(self._why_no_calls(other_requests, keep_card=keep_card))

    def _why_no_calls(self, other_requests: int, *, keep_card: bool) -> str:
        if self._is_proxy and (self._answered_cards or not self._calls):
            seen = "only agent cards were fetched" if self._calls else "no A2A call was seen"
            others = f", though {pluralize(other_requests, 'other request')} passed" if other_requests else ""
            return (
                f"{seen}{others}. If the client sent messages, it ignores the proxy variables: "
                "use a reverse proxy, with --reverse NAME=URL (also spelled --forward NAME=URL)."
            )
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
            query = self._command("query calls")
            return f"only agent cards were asked for, and none came. {query} has what the peer answered."
        if other_requests:
            return (
                f"no A2A call was seen, though {pluralize(other_requests, 'other request')} passed. "
                "Check that --reverse (or --forward) names the agent, and that the client uses the agent's path."
            )
        return (
            "no A2A call was seen. The client probably still calls the peer directly: "
            "give it the tap's URL, which a wrapped command finds in $A2ATAP_URL_<NAME>."
        )

    def _update_totals(self, changes: Changes) -> None:
        self._delegations += sum(turn == 1 for _, turn in changes.turns)
        for captured in changes.captured:
            self._captured.add(captured)
        self._answered_cards += len(changes.cards)
        for transition in changes.transitions:
            self._states[transition.before] -= 1
            self._states[transition.after] += 1
        for call in changes.ended:
            self._calls += 1
            self._card_calls += call.a2a_request.method in op.CARDS
            self._failures += call.failure is not None

    def _learn_names(self, changes: Changes) -> list[tuple[float, str]]:
        """Learn what to call each peer. Returns a line with the address of each that now goes by its card's name."""
        known = self._agents.copy() if changes.cards else self._agents
        peers = {call.exchange.peer for call in changes.calls} - self._peers
        self._peers |= peers
        self._agents |= {card.call.exchange.peer: card.name for card in changes.cards if card.name}
        if peers or changes.cards:
            self._labels = PeerLabels(self._agents, self._peers)
        new = {
            card.call.exchange.peer: card.call
            for card in changes.cards
            if card.name != known.get(card.call.exchange.peer)
        }
        return [
            self._line(call.exchange.at, call, None, self._styled(f"is at {peer}", style.FAINT))
            for peer, call in new.items()
            if self._labels.short(peer) != peer
        ]

    def _lines(self, changes: Changes) -> Iterator[tuple[float, str]]:
        for call, turn in changes.turns:
            opening = "→" if turn == 1 else f"→ turn {turn}:"
            asked = quoted(request_gist(call.a2a_request.params))
            yield self._line(call.exchange.at, call, call.delegation, f"{opening} {asked}")
        for transition in changes.transitions:
            yield self._line(
                transition.at, transition.call, transition.task.delegation, self._describe_transition(transition)
            )
        for decoded in changes.decoded_frames:
            if decoded.event and decoded.event.kind == "message":
                answer = f"← {quoted(message_gist(decoded.event.agent_message))}"
                yield self._line(decoded.frame.at, decoded.call, decoded.call.delegation, answer)
        for call in changes.ended:
            if call.exchange.rewritten and call.a2a_request.method != op.GET_TASK:
                text = self._styled(f"  c{call.id} was rewritten: {one_line(call.exchange.rewritten)}", style.WARNING)
                yield self._line(call.exchange.ended_at or call.exchange.at, call, call.delegation, text)
            if failure := _describe_failure(call):
                text = self._styled(f"c{call.id} {one_line(call.a2a_request.method)} {failure}", style.BAD)
                yield self._line(call.exchange.ended_at or call.exchange.at, call, call.delegation, text)
        for captured in changes.captured:
            for at, handle, callee, labels in captured_lines(captured):
                styled = "".join(self._styled(label.text, style.tone_style(label.tone)) for label in labels)
                yield self._laid_out(at, handle, callee, styled)

    def _lint(self, changes: Changes) -> None:
        was_linting = not self._findings.has_given_up
        self._findings.add(changes)
        if was_linting and self._findings.has_given_up and not self._quiet:
            self.say("The traffic is too fast to lint as it passes, so no more findings are shown. Recording goes on.")

    def _show_finding(self, finding: Finding) -> None:
        handle = self._styled((f"c{finding.call}" if finding.call else "").ljust(4), style.ID)
        peer = self._styled(self._labels.short(finding.peer).ljust(self._peer_width), style.PEER)
        text = self._styled(f"{finding.severity} {finding.rule}", style.SEVERITIES[finding.severity])
        now = self._styled(clock(time.time()), style.FAINT)
        if not self._quiet:
            self._write(f"{now}  {handle} {peer}  {text}: {escape_controls(finding.message)}", may_drop=True)

    def _describe_transition(self, transition: Transition) -> str:
        before = f"{one_line(transition.before)} → " if transition.before else ""
        after = self._styled(one_line(transition.after), style.state_style(transition.after))
        via = self._styled(f"({transition.via})", style.FAINT)
        remark = f" {quoted(transition.remark)}" if transition.remark else ""
        return f"  {self._styled(before, style.FAINT)}{after} {via}{remark}"

    def _line(self, at: float, call: Call, delegation: Delegation | None, text: str) -> tuple[float, str]:
        handle = f"d{delegation.id}" if delegation else f"c{call.id}"
        return self._laid_out(at, handle, self._labels.short(call.exchange.peer), text)

    def _laid_out(self, at: float, handle: str, peer: str, text: str) -> tuple[float, str]:
        handle, peer = self._styled(handle.ljust(4), style.ID), self._styled(peer.ljust(self._peer_width), style.PEER)
        return at, f"{self._styled(clock(at), style.FAINT)}  {handle} {peer}  {text}"

    def _styled(self, text: str, text_style: str) -> str:
        return Style.parse(text_style).render(escape_controls(text)) if self._has_colour else escape_controls(text)

    def _write(self, text: str, *, may_drop: bool = False) -> None:
        self._stderr.write(text + "\n", may_drop=may_drop)


def _describe_failure(call: Call) -> str | None:
    """Describe how a call failed, with a fix where one is known. Returns None if it succeeded."""
    exchange = call.exchange
    if exchange.ended is EndReason.OK:
        status = f" (HTTP {exchange.reply.status})" if exchange.reply and exchange.reply.status >= 400 else ""
        return call.error and f"failed: {one_line(call.error)}{status}"
    reason = exchange.reason or ""
    if exchange.request.is_push:
        return f"was not taken by the webhook: {one_line(reason or exchange.ended, 160).rstrip('.')}."
    if exchange.ended is EndReason.UNREACHABLE:
        fix = _CERTIFICATE_FIX if "certificate verify" in reason.lower() else ""
        return f"{_ENDINGS[exchange.ended]}: {one_line(reason, 160).rstrip('.')}. {fix}".rstrip()
    hung_up_on_tls = (
        exchange.ended is EndReason.PEER_CLOSED and not exchange.reply and exchange.request.url.startswith("https:")
    )
    return _ENDINGS[exchange.ended] + (f". {_MUTUAL_TLS_FIX}" if hung_up_on_tls else "")
