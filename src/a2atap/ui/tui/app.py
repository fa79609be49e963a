"""The screen: a list above, the selected row in detail below, and both kept up with the recording."""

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
from a2atap.query.sources import FINDINGS
from a2atap.store.read.recording import Recording, RunChoice
from a2atap.ui.terminal import style
from a2atap.ui.tui import actions, colours
from a2atap.ui.tui.actions import RunningTap
from a2atap.ui.tui.dialogs import Help
from a2atap.ui.tui.panes import PANES, card_of, finding_in
from a2atap.ui.tui.state import Opener, ViewState, condition_of, findings_for
from a2atap.ui.tui.virtual_list import VirtualList
from a2atap.util.errors import TapError
from a2atap.util.text import escape_controls
from a2atap.viewmodel.order import Order

_TICK_SECONDS = 0.25
_REST_FACTOR = 3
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
        Binding("r", "errand('switch_run')", "Run"),
        Binding("c", "errand('copy_curl')", "curl"),
        Binding("a", "errand('copy_assertion')", "Assert"),
        Binding("s", "errand('save_cassette')", show=False),
        Binding("w", "errand('switch_rewrites')", show=False),
        Binding("z", "zoom", show=False),
        Binding("t", "theme", show=False),
        Binding("question_mark", "help", "Help"),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False),
    ]

    def __init__(self, opener: Opener, run: RunChoice = "latest", tap: RunningTap | None = None) -> None:
        super().__init__()
        self.opener, self.tap = opener, tap
        self.board = ViewState(opener(run), ({"HTTP(S)_PROXY": tap.proxy} if tap.proxy else tap.urls) if tap else {})
        self.listing = VirtualList(lambda *page: self.board.draw(*page))
        self.theme, self.ansi_theme_dark, self.ansi_theme_light = colours.first_theme(), colours.DARK, colours.LIGHT
        self._is_paused = False
        self._output_read = 0
        self._stale = {"list": asyncio.Event(), "detail": asyncio.Event()}
        self._touched = asyncio.Event()

    def compose(self) -> ComposeResult:
        names = _TABS if self.tap else _TABS[:-1]
        with Horizontal(id="top"):
            yield _unfocusable(
                Tabs(*(Tab(f"{n} {name.title()}", id=name) for n, name in enumerate(names, 1)), id="views")
            )
            yield Static(id="status")
        yield Input(placeholder=_FILTER_HINT, id="filter", compact=True)
        yield Static(id="mistake")
        yield self.listing
        with Vertical(id="detail"):
            yield _unfocusable(Tabs(*(Tab(name, id=name) for name in PANES), id="panes"))
            with VerticalScroll(id="pane"):
                yield Static(id="content")
        yield Log(id="output", max_lines=5000)
        yield Footer()

    def on_mount(self) -> None:
        self._main = self.screen
        if not self.is_headless and sys.platform != "win32":  # or the terminal would stay as the TUI had set it
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)
        self.set_interval(_TICK_SECONDS, self._tick)
        self.run_worker(self._keep_up("list", self._refill))
        self.run_worker(self._keep_up("detail", self._redetail))

    def on_unmount(self) -> None:
        self.board.recording.close()

    def start_over(self, run: RunChoice | None = None) -> None:
        if run is not None:
            chosen = self.opener(run)  # first, since it may have been deleted
            self.board.recording.close()
            self.board.recording = chosen
        self.board.order, self.board.findings = Order(), None
        self.listing.show(0)
        self._touched.set()
        self._redraw()
        if not self.board.recording.runs[0].is_live:  # there is nothing to follow
            self._show(0)

    @on(Tabs.TabActivated, "#views")
    def _view_chosen(self, event: Tabs.TabActivated) -> None:
        self._main.set_class(event.tab.id == "output", "output")
        if event.tab.id == "output":
            self._main.query_one(Log).focus()
        else:
            self.board.name = event.tab.id or ""
            self._main.query_one("#panes").display = self.board.view is not None
            self.action_unfilter()

    @on(Tabs.TabActivated, "#panes")
    @on(VirtualList.Moved)
    def _detail_chosen(self) -> None:
        self._main.query_one("#pane").scroll_home(animate=False)
        self._touched.set()
        self._stale["detail"].set()

    @on(Input.Submitted, "#filter")
    def _filter_given(self, event: Input.Submitted) -> None:
        if not (self.board.view and event.value.strip()):
            self.action_unfilter()
            return
        try:
            condition_of(self.board.recording, self.board.view, event.value)
        except TapError as error:
            caret = f"{' ' * error.position}^ " if isinstance(error, QueryError) else ""
            self._complain(f"{caret}{error}")
            return
        self._complain("")
        self.board.filter = event.value
        self.listing.focus()
        self.start_over()

    def action_view(self, name: str) -> None:
        if self.tap or name != "output":
            self._main.query_one("#views", Tabs).active = name

    def action_pane(self, step: int) -> None:
        tabs = self._main.query_one("#panes", Tabs)
        tabs.action_next_tab() if step > 0 else tabs.action_previous_tab()

    def action_filter(self) -> None:
        self._main.add_class("filtering")
        self._main.query_one("#filter").focus()

    def action_unfilter(self) -> None:
        self.board.filter = self._main.query_one("#filter", Input).value = ""
        self._main.remove_class("filtering", "mistaken", "zoomed")
        self.listing.focus()
        self.start_over()

    def action_pause(self) -> None:
        self._is_paused = not self._is_paused
        self._redraw()

    def action_zoom(self) -> None:
        self._main.toggle_class("zoomed")
        (self._main.query_one("#pane") if self._main.has_class("zoomed") else self.listing).focus()

    def action_theme(self) -> None:
        self.theme = "textual-light" if self.current_theme.dark else "textual-dark"

    def action_help(self) -> None:
        self.push_screen(Help())

    def action_errand(self, name: str) -> None:
        self.run_worker(actions.run(self, name))

    def _complain(self, problem: str) -> None:
        self._main.query_one("#mistake", Static).update(style.plain(problem))
        self._main.set_class(bool(problem), "mistaken")

    def _tick(self) -> None:
        if self.tap:
            with self.tap.log.open("rb") as log:
                log.seek(self._output_read)
                said = log.read(2**16)
            if said := said[: said.rfind(b"\n") + 1 or (len(said) if len(said) == 2**16 else 0)]:
                self._output_read += len(said)
                self._main.query_one(Log).write(escape_controls(said.decode("utf-8", "replace").replace("\r\n", "\n")))
        try:
            if not self._is_paused and self.board.recording.refresh():
                self._redraw()
            elif not self._is_paused and self.board.recording.runs[0].is_live:
                self.listing.show(self.board.length)  # bars grow with the clock
        except TapError as error:
            self._complain(str(error))

    def _redraw(self) -> None:
        before = self.board.order.numbers[self.listing.cursor : self.listing.cursor + 1]
        follows = self.listing.cursor >= self.listing.length - 1
        self.board.catch_up()
        # A new child may have gone in above the cursor.
        has_moved = before and not follows and self.board.order.numbers[self.listing.cursor] != before[0]
        self._show(self.board.order.numbers.index(before[0]) if has_moved else None)
        self._stale["list"].set()

    def _show(self, cursor: int | None = None) -> None:
        self.listing.show(self.board.length, cursor)
        room = self.size.width - sum(len(tab.label_text) + 2 for tab in self._main.query("#views Tab").results(Tab)) - 2
        self._main.query_one("#status", Static).update(self.board.status(room, is_paused=self._is_paused))
        self._stale["detail"].set()

    async def _keep_up(self, part: str, update: Callable[[], Awaitable[None]]) -> None:
        """Rests in proportion to the work, so that a busy recording leaves time for the keys. A key ends the rest."""
        while await self._stale[part].wait():
            self._stale[part].clear()
            self._touched.clear()
            began = time.monotonic()
            try:
                await update()
            except TapError as error:
                self._complain(str(error))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._touched.wait(), (time.monotonic() - began) * _REST_FACTOR)

    async def read[T](self, question: Callable[[Recording], T]) -> T:
        """On a thread, with a connection of its own."""

        def ask(run: int) -> T:
            with self.opener(run) as recording:
                return question(recording)

        return await asyncio.to_thread(ask, self.board.run)

    async def _refill(self) -> None:
        board = self.board
        asked = view, text, _ = board.view, board.filter, board.run
        if view is None:
            board.peers = await self.read(Recording.peer_facts)
        elif board.shows_findings:
            rows = await self.read(lambda each: findings_for(each, text))
            board.findings = rows if asked == (board.view, board.filter, board.run) else board.findings
        elif text:
            found = await self.read(lambda each: each.numbers(view.source, condition_of(each, view, text)))
            board.order = Order(found) if asked == (board.view, board.filter, board.run) else board.order
        if view is None or text or board.shows_findings:
            self._show()

    async def _redetail(self) -> None:
        row, peer = self.board.row(self.listing.cursor), self.board.peer(self.listing.cursor)
        pane = PANES[self._main.query_one("#panes", Tabs).active or "Overview"]
        content: RenderableType = ""
        if row and row.source is FINDINGS:
            content = await self.read(lambda each: finding_in(pane, each, row))
        elif row:
            content = await self.read(lambda each: pane(each, each.numbered(row.source, [row.number])[0]))
        elif peer:
            content = await self.read(lambda each: card_of(each, peer))
        self._main.query_one("#content", Static).update(content)


def _unfocusable(tabs: Tabs) -> Tabs:
    tabs.can_focus = False
    return tabs
