"""The Textual app: a list of rows above, and the selected row's details below. Both follow the recording live."""

import asyncio
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import ClassVar

from rich.console import RenderableType
from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Footer, Input, Log, Static, Tab, Tabs

from a2atap.query.language.syntax import QueryError
from a2atap.query.sources import DELEGATIONS, FINDINGS
from a2atap.store.read.recording import Recording
from a2atap.store.read.snapshot import RunChoice
from a2atap.ui.terminal import style
from a2atap.ui.tui import actions, colours
from a2atap.ui.tui.actions import RunningTap
from a2atap.ui.tui.dialogs import Help
from a2atap.ui.tui.panes import PANES, card_of
from a2atap.ui.tui.state import Opener, ViewState
from a2atap.ui.tui.virtual_list import VirtualList
from a2atap.util.errors import TapError
from a2atap.util.text import escape_controls
from a2atap.viewmodel.captured.tokens import total_tokens
from a2atap.viewmodel.overview.filters import conditions_of, matching_rows
from a2atap.viewmodel.overview.row_index import RowIndex, key_and_parent
from a2atap.viewmodel.related import RelatedRows
from a2atap.viewmodel.status.priorities import rows_by_priority

_TICK_SECONDS = 0.25
_PAUSE_FACTOR = 3
_OUTPUT_CHUNK = 2**16
_MOST_DELEGATIONS_FOR_TOKENS = 2000  # each one's events are searched for declared usage, at every change
_FILTER_HINT = 'A word, or a condition such as state == "failed". enter filters, esc clears'
_TABS = ("delegations", "calls", "tasks", "peers", "findings", "output")


class Inspector(App[None]):
    TITLE = "a2atap"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "VirtualList, OptionList, .dialog Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(str(number), f"view('{name}')", show=False) for number, name in enumerate(_TABS, start=1)),
        Binding("right,l", "pane(1)", "Detail", key_display="←→"),
        Binding("left,h", "pane(-1)", show=False),
        Binding("slash", "filter", "Filter"),
        Binding("escape", "unfilter", show=False),
        Binding("space,p", "pause", "Pause"),
        Binding("r", "perform('switch_run')", "Run"),
        Binding("c", "perform('copy_curl')", "curl"),
        Binding("a", "perform('copy_assertion')", "Assert"),
        Binding("s", "perform('save_cassette')", show=False),
        Binding("w", "perform('switch_rewrites')", show=False),
        Binding("b", "perform('act_on_held')", show=False),
        Binding("B", "perform('switch_breakpoints')", show=False),
        Binding("z", "zoom", show=False),
        Binding("t", "theme", show=False),
        Binding("question_mark", "help", "Help"),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False),
    ]

    def __init__(self, opener: Opener, run: RunChoice = "latest", tap: RunningTap | None = None) -> None:
        super().__init__()
        self.opener, self.tap = opener, tap
        self.state = ViewState(opener(run), _urls_of(tap))
        self.row_list = VirtualList(lambda *page: self.state.draw(*page))
        self.theme, self.ansi_theme_dark, self.ansi_theme_light = colours.first_theme(), colours.DARK, colours.LIGHT
        self._is_paused = False
        self._output_read = 0
        self._stale = {part: asyncio.Event() for part in ("list", "detail", "tokens")}
        self._user_input = asyncio.Event()

    def compose(self) -> ComposeResult:
        names = _TABS if self.tap else _TABS[:-1]
        with Horizontal(id="top"):
            yield _unfocusable(
                Tabs(*(Tab(f"{n} {name.title()}", id=name) for n, name in enumerate(names, 1)), id="views")
            )
            yield Static(id="status")
        yield Static(id="held")
        yield Input(placeholder=_FILTER_HINT, id="filter", compact=True)
        yield Static(id="error")
        yield self.row_list
        with Vertical(id="detail"):
            yield _unfocusable(Tabs(*(Tab(name, id=name) for name in PANES), id="panes"))
            with VerticalScroll(id="pane"):
                yield Static(id="content")
        yield Log(id="output", max_lines=5000)
        yield Footer()

    def on_mount(self) -> None:
        self._main = self.screen
        if not self.is_headless and sys.platform != "win32":  # exit cleanly, to restore the terminal
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)
        self.set_interval(_TICK_SECONDS, self._tick)
        self.run_worker(self._update_loop("list", self._update_list))
        self.run_worker(self._update_loop("detail", self._update_detail))
        self.run_worker(self._update_loop("tokens", self._update_tokens))
        if self.tap:
            self.run_worker(self._count_held(self.tap))

    def on_unmount(self) -> None:
        self.state.recording.close()

    def start_over(self, run: RunChoice | None = None) -> None:
        if run is not None:
            chosen = self.opener(run)  # before closing the old one, since this run may have been deleted
            self.state.recording.close()
            self.state.recording, self.state.tokens = chosen, ""
        self.state.clear()
        self.row_list.show(0)
        self._user_input.set()
        self._redraw()
        if not self.state.recording.runs[0].is_live:  # there is nothing to follow
            self._show(0)

    @on(Tabs.TabActivated, "#views")
    def _view_chosen(self, event: Tabs.TabActivated) -> None:
        self._main.set_class(event.tab.id == "output", "output")
        if event.tab.id == "output":
            self._main.query_one(Log).focus()
        else:
            self.state.name = event.tab.id or ""
            self._main.query_one("#panes").display = self.state.view is not None
            self.action_unfilter()

    @on(Tabs.TabActivated, "#panes")
    @on(VirtualList.Moved)
    def _detail_chosen(self) -> None:
        self._main.query_one("#pane").scroll_home(animate=False)
        self._user_input.set()
        self._stale["detail"].set()

    @on(Input.Submitted, "#filter")
    def _filter_given(self, event: Input.Submitted) -> None:
        if not (self.state.view and event.value.strip()):
            self.action_unfilter()
            return
        try:
            conditions_of(self.state.recording, self.state.view.sources, event.value)
        except TapError as error:
            caret = f"{' ' * error.position}^ " if isinstance(error, QueryError) else ""
            self._show_error(f"{caret}{error}")
            return
        self._show_error("")
        self.state.filter = event.value
        self.row_list.focus()
        self.start_over()

    def action_view(self, name: str) -> None:
        if self.tap or name != "output":
            self._main.query_one("#views", Tabs).active = name

    def action_pane(self, step: int) -> None:
        tabs = self._main.query_one("#panes", Tabs)
        if step > 0:
            tabs.action_next_tab()
        else:
            tabs.action_previous_tab()

    def action_filter(self) -> None:
        self._main.add_class("filtering")
        self._main.query_one("#filter").focus()

    def action_unfilter(self) -> None:
        self.state.filter = self._main.query_one("#filter", Input).value = ""
        self._main.remove_class("filtering", "has-error", "zoomed")
        self.row_list.focus()
        self.start_over()

    def action_pause(self) -> None:
        self._is_paused = not self._is_paused
        self._redraw()

    def action_zoom(self) -> None:
        self._main.toggle_class("zoomed")
        (self._main.query_one("#pane") if self._main.has_class("zoomed") else self.row_list).focus()

    def action_theme(self) -> None:
        self.theme = "textual-light" if self.current_theme.dark else "textual-dark"

    def action_help(self) -> None:
        self.push_screen(Help())

    def action_perform(self, name: str) -> None:
        self.run_worker(actions.run(self, name))

    def _show_error(self, problem: str) -> None:
        self._main.query_one("#error", Static).update(style.plain(problem))
        self._main.set_class(bool(problem), "has-error")

    def _read_output(self, tap: RunningTap) -> None:
        """Add the tap's new output to its pane. An unfinished line waits, unless it fills a whole chunk."""
        with tap.log.open("rb") as log:
            log.seek(self._output_read)
            chunk = log.read(_OUTPUT_CHUNK)
        if b"\n" in chunk or len(chunk) < _OUTPUT_CHUNK:
            chunk = chunk[: chunk.rfind(b"\n") + 1]
        if chunk:
            self._output_read += len(chunk)
            self._main.query_one(Log).write(escape_controls(chunk.decode("utf-8", "replace").replace("\r\n", "\n")))

    async def _count_held(self, tap: RunningTap) -> None:
        banner = self._main.query_one("#held", Static)
        with suppress(TapError):  # the tap has ended
            while True:
                if count := len(await asyncio.to_thread(tap.order, held=None)):
                    banner.update(f"{count} held at a breakpoint. Press b to edit, let go or inject a fault.")
                banner.display = bool(count)
                await asyncio.sleep(_TICK_SECONDS)
        banner.display = False

    def _tick(self) -> None:
        if self.tap:
            self._read_output(self.tap)
        try:
            if not self._is_paused and self.state.recording.refresh():
                self._redraw()
            elif not self._is_paused and self.state.recording.runs[0].is_live:
                self.row_list.show(self.state.length)  # bars grow with the clock
        except TapError as error:
            self._show_error(str(error))

    def _redraw(self) -> None:
        before = self.state.order.keys[self.row_list.cursor : self.row_list.cursor + 1]
        follows = self.row_list.cursor >= self.row_list.length - 1
        self.state.catch_up()
        # A new child may have gone in above the cursor.
        has_moved = before and not follows and self.state.order.keys[self.row_list.cursor] != before[0]
        self._show(self.state.order.keys.index(before[0]) if has_moved else None)
        self._stale["list"].set()
        self._stale["tokens"].set()

    def _show(self, cursor: int | None = None) -> None:
        self.row_list.show(self.state.length, cursor)
        width = (
            self.size.width - sum(len(tab.label_text) + 2 for tab in self._main.query("#views Tab").results(Tab)) - 2
        )
        self._main.query_one("#status", Static).update(self.state.status(width, is_paused=self._is_paused))
        self._stale["detail"].set()

    async def _update_loop(self, part: str, update: Callable[[], Awaitable[None]]) -> None:
        """Call `update` whenever `part` is stale.

        Each update is followed by a pause in proportion to its cost, so that a busy recording leaves time to handle
        keys. User input ends the pause.
        """
        while await self._stale[part].wait():
            self._stale[part].clear()
            self._user_input.clear()
            began = time.monotonic()
            try:
                await update()
            except TapError as error:
                self._show_error(str(error))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._user_input.wait(), (time.monotonic() - began) * _PAUSE_FACTOR)

    async def read[T](self, reader: Callable[[Recording], T]) -> T:
        """Run `reader` on a worker thread, with its own connection to the recording."""

        def open_and_read(run: int) -> T:
            with self.opener(run) as recording:
                return reader(recording)

        return await asyncio.to_thread(open_and_read, self.state.run)

    async def _update_list(self) -> None:
        state = self.state
        asked = view, text, _ = state.view, state.filter, state.run
        cursor = None
        if view is None:
            state.peers = await self.read(Recording.peer_facts)
        elif state.shows_findings:
            rows = await self.read(lambda each: rows_by_priority(each, matching_rows(each, view.sources, text)))
            if asked == (state.view, state.filter, state.run):  # the user may have moved on meanwhile
                # The list is not in time order, so the cursor starts at the top and does not follow new rows.
                cursor = 0 if state.findings is None else self.row_list.cursor
                state.findings = rows
        elif text:
            order = await self.read(lambda each: RowIndex(map(key_and_parent, matching_rows(each, view.sources, text))))
            if asked == (state.view, state.filter, state.run):
                state.order = order
        if view is None or text or state.shows_findings:
            self._show(cursor)

    async def _update_tokens(self) -> None:
        def summarise(recording: Recording) -> str:
            is_too_slow = recording.count(DELEGATIONS) > _MOST_DELEGATIONS_FOR_TOKENS
            return "" if is_too_slow else total_tokens(recording.token_totals())

        run, tokens = self.state.run, await self.read(summarise)
        if run == self.state.run and tokens != self.state.tokens:
            self.state.tokens = tokens
            self._show()

    async def _update_detail(self) -> None:
        row, peer = self.state.row(self.row_list.cursor), self.state.peer(self.row_list.cursor)
        pane = PANES[self._main.query_one("#panes", Tabs).active or "Overview"]
        content: RenderableType = ""
        if row and row.source is FINDINGS:
            content = await self.read(lambda each: pane(RelatedRows(each), row))
        elif row:
            content = await self.read(lambda each: pane(RelatedRows(each), each.numbered(row.source, [row.number])[0]))
        elif peer:
            content = await self.read(lambda each: card_of(each, peer))
        self._main.query_one("#content", Static).update(content)


def _urls_of(tap: RunningTap | None) -> dict[str, str]:
    if tap is None:
        return {}
    return {"HTTP(S)_PROXY": tap.proxy} if tap.proxy else tap.urls


def _unfocusable(tabs: Tabs) -> Tabs:
    tabs.can_focus = False
    return tabs
