"""Parses Markdown from traffic into a tree of harmless elements, so that no front end has to parse markup."""

import re
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from a2atap.util.text import escape_controls

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_MARKUP = re.compile(r"[*`|]|~~|\b_|\]\(|<[a-z]+:|^ {0,3}(?:[#>]|[-+] |[0-9]+[.)] |[-=]{3})", re.MULTILINE)
_LINK = re.compile(r"(?:https?://|mailto:)[^\s\\]+", re.IGNORECASE)
_DEEPEST = 40


class Element(NamedTuple):
    tag: str
    """The name of an HTML element, or "image" for a link to an image."""
    children: "list[Element | str]"
    value: str = ""
    """A link's target, the number of a list's first item, or a cell's alignment."""


def is_link(url: str) -> bool:
    """Return whether a URL may be offered as a link. Any other is shown as text."""
    return bool(_LINK.fullmatch(url)) and url.isprintable()


def parse_markdown(text: str) -> list[Element | str] | None:
    """Return the text's elements, or None if it has no markup."""
    if not _MARKUP.search(text):
        return None
    nodes = _nodes(_PARSER.parse(text))
    is_plain = all(
        isinstance(node, Element) and node.tag == "p" and all(isinstance(child, str) for child in node.children)
        for node in nodes
    )
    return None if is_plain else nodes


def _nodes(tokens: list[Token]) -> list[Element | str]:
    levels: list[list[Element | str]] = [[]]
    for token in tokens:
        siblings = levels[-1]
        if token.nesting < 0:
            levels.pop()
        elif token.nesting == 0:
            siblings += _leaves(token)
        elif token.hidden or len(levels) > _DEEPEST:
            levels.append(siblings)
        else:
            levels.append([])
            siblings.append(_container(token, levels[-1]))
    return levels[0]


def _container(token: Token, children: list[Element | str]) -> Element:
    if token.tag == "a":
        return _link("a", children, str(token.attrs["href"]))
    value = token.attrs.get("start", token.attrs.get("style", ""))
    return Element(token.tag, children, str(value).removeprefix("text-align:"))


def _link(tag: str, children: list[Element | str], url: str) -> Element:
    return Element(tag if is_link(url) else "span", children, escape_controls(url))


def _leaves(token: Token) -> list[Element | str]:
    text = escape_controls(token.content)
    match token.type:
        case "inline":
            return _nodes(token.children or [])
        case "image":
            return [_link("image", [text], str(token.attrs["src"]))]
        case "fence" | "code_block":
            return [Element("pre", [text.removesuffix("\n")])]
        case "code_inline":
            return [Element("code", [text])]
        case "hr":
            return [Element("hr", [])]
        case "softbreak" | "hardbreak":
            return ["\n"]
    return [text] if text else []
