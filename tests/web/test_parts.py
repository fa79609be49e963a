"""The parts of a message as the page is given them."""

import base64

import pytest

from a2atap.viewmodel.content.markdown import parse_markdown
from a2atap.viewmodel.content.parts import safe_file_name, show_parts


def elements(nodes):
    for node in nodes:
        if not isinstance(node, str):
            yield node
            yield from elements(node.children)


@pytest.mark.parametrize("text", ["Hello.", "2 * 3 = 6\n\nsnake_case", "<script>alert(1)</script>", "a | b", ""])
def test_text_without_markup_has_no_tree(text):
    assert parse_markdown(text) is None


def test_markdown_becomes_elements():
    assert parse_markdown("3. **a** <b>\n\n| x |\n|--:|\n| `1` |") == [
        ("ol", [("li", [("strong", ["a"], ""), " <b>"], "")], "3"),
        (
            "table",
            [
                ("thead", [("tr", [("th", ["x"], "right")], "")], ""),
                ("tbody", [("tr", [("td", [("code", ["1"], "")], "right")], "")], ""),
            ],
            "",
        ),
    ]


@pytest.mark.parametrize(
    "target, is_link",
    [
        ("https://example.com/a?b", True),
        ("MAILTO:a@example.com", True),
        ("javascript:alert(1)", False),
        ("java&#x73;cript:alert(1)", False),
        ("data:image/png;base64,AAAA", False),
        ("file:///etc/passwd", False),
        ("//example.com", False),
        ("/api/status", False),
        ("#/chat?url=x", False),
    ],
)
def test_only_web_and_mail_addresses_are_links(target, is_link):
    tags = {each.tag for each in elements(parse_markdown(f"# [a]({target}) ![b]({target})"))}
    assert tags & {"a", "image", "img"} == ({"a", "image"} if is_link else set())
    assert show_parts([{"url": target}])[0].is_link is is_link


def test_an_entity_cannot_bring_in_a_control_character():
    assert parse_markdown("# a&#x202e;b") == [("h1", ["a\\u202eb"], "")]


def test_nesting_is_bounded():
    nodes = parse_markdown("*a **b " * 400 + "x" + " c** d*" * 400)
    assert 10 < len(list(elements(nodes))) <= 41


@pytest.mark.parametrize(
    "name, expected",
    [
        ("report 1.pdf", "report 1.pdf"),
        ("../../.bashrc", "bashrc"),
        ("C:\\Windows\\a.dll", "a.dll"),
        ("photo\u202egnp.exe", "photo_gnp.exe"),
        ("a\r\nb\0", "a__b_"),
        ("..", "file.pdf"),
        ("x" * 500 + ".pdf", "x" * 116 + ".pdf"),
    ],
)
def test_a_file_is_saved_under_a_harmless_name(name, expected):
    assert safe_file_name(name, "application/pdf") == expected


@pytest.mark.parametrize(
    "media_type, shown_as",
    [("IMAGE/PNG; a=b", "image"), ("image/svg+xml", "image"), ("text/html", "file"), ("image/png,<x>", "file")],
)
def test_only_known_types_are_images(media_type, shown_as):
    [part] = show_parts([{"raw": "-_8", "mediaType": media_type}])
    assert (part.type, base64.b64decode(part.base64)) == (shown_as, b"\xfb\xff")


def test_a_part_of_no_known_shape_is_shown_as_its_json():
    shown = show_parts([{"raw": "not base64!"}, 7, {"data": {"n": 2**70}}])
    assert [part.text for part in shown] == ['{"raw":"not base64!"}', "7", f'{{"n":{2**70}}}']
