"""The ANSI palettes for the dark and light themes. Textual's own colours are too pale on a light background."""

import os

from rich.terminal_theme import TerminalTheme


def _palette(background: str, foreground: str, *red_to_cyan: str) -> TerminalTheme:
    def rgb(code: str) -> tuple[int, int, int]:
        red, green, blue = bytes.fromhex(code)
        return red, green, blue

    return TerminalTheme(rgb(background), rgb(foreground), [*map(rgb, (background, *red_to_cyan, foreground))])


DARK = _palette("121212", "e0e0e0", "ff6b6b", "6fcf7f", "f0b44c", "6aa8ff", "d48cf0", "5ccfe0")
LIGHT = _palette("e0e0e0", "1a1a1a", "b3141e", "146c2e", "855400", "1450b4", "7d2aa6", "00636e")


def first_theme() -> str:
    """Return the theme to start with. Some terminals report a white background in $COLORFGBG."""
    is_light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return os.environ.get("TEXTUAL_THEME") or ("textual-light" if is_light else "textual-dark")
