"""A list of any length, which draws only the lines on screen."""

from collections.abc import Callable
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

type Draw = Callable[[int, int, int], list[Text]]
"""Takes the first row, the number of rows and the width. Returns a heading, and then a line for each row."""

_MARGIN = 2


class VirtualList(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", show=False),
        Binding("up,k", "move(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("home,g", "move(-1000000000)", show=False),
        Binding("end,G", "move(1000000000)", show=False),
    ]
    COMPONENT_CLASSES: ClassVar[set[str]] = {"virtual-list--cursor"}

    class Moved(Message):
        """Posted when the user moves the cursor."""

    def __init__(self, draw: Draw) -> None:
        super().__init__()
        self.cursor = self.length = 0
        self._draw = draw
        self._page: tuple[tuple[int, int, int], list[Text]] | None = None

    @property
    def _rows(self) -> int:
        return max(self.scrollable_content_region.height - 1, 1)

    def show(self, length: int, cursor: int | None = None) -> None:
        """Redraw with `length` rows. If no `cursor` is given, a cursor on the last row moves to the new last row."""
        follows = self.cursor >= self.length - 1
        self.length, self._page = length, None
        self.virtual_size = Size(0, length + 1)
        if cursor is not None:
            self._move_cursor(cursor)
        elif follows:
            self._move_cursor(length - 1)
        else:
            self._move_cursor(self.cursor, reveal=False)

    def action_move(self, rows: int) -> None:
        self._move_cursor(self.cursor + rows)
        self.post_message(self.Moved())

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self._rows)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y:
            self.action_move(self.scroll_offset.y + offset.y - 1 - self.cursor)

    def on_resize(self) -> None:
        self.call_after_refresh(self._move_cursor, self.cursor)

    def render_line(self, y: int) -> Strip:
        top, width = self.scroll_offset.y, self.scrollable_content_region.width
        if self._page is None or self._page[0] != (top, self._rows, width):
            self._page = (top, self._rows, width), self._draw(top, self._rows, width - _MARGIN)
        lines = self._page[1]
        if y >= len(lines):
            return Strip.blank(width, self.rich_style)
        is_cursor = y > 0 and top + y - 1 == self.cursor and self.length > 0
        if is_cursor:
            line_style = self.get_component_rich_style("virtual-list--cursor")
        else:
            line_style = self.rich_style + Style(bold=y == 0)
        line = Text.assemble("▶ " if is_cursor else "  ", lines[y])
        return Strip(line.render(self.app.console)).adjust_cell_length(width).apply_style(line_style)

    def _move_cursor(self, row: int, *, reveal: bool = True) -> None:
        self.cursor = max(min(row, self.length - 1), 0)
        if reveal:
            top = min(
                max(self.scroll_offset.y, self.cursor - self._rows + 1), self.cursor, max(self.length - self._rows, 0)
            )
            self.scroll_to(y=top, animate=False, force=True, immediate=True)
        self.refresh()
