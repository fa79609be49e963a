"""The indexes give the same answers as a plain search for each string."""

import random

import pytest

from a2atap.redaction.search.string_index import PrefixIndex, SubstringIndex


def histories(seed, alphabet):
    """Yields the indexes after each change, with their strings, and a text made from pieces of those."""
    chance = random.Random(seed)

    def noise(longest):
        return "".join(chance.choices(alphabet, k=chance.randint(0, longest)))

    strings, substrings, prefixes = [], SubstringIndex(), PrefixIndex()
    for _ in range(300):
        if (string := noise(chance.choice((14, 90)))) not in strings:
            strings.append(string)
            substrings.add(string)
            prefixes.add(string)
        whole, cut = chance.choices(strings, k=2)
        if len(strings) > 40:
            substrings.remove(oldest := strings.pop(0))
            prefixes.remove(oldest)
        text = noise(13) + whole + chance.choice(("", " ")) + cut[: chance.randint(0, len(cut))]
        yield substrings, prefixes, strings, text


@pytest.mark.parametrize("alphabet", ["ab", "0123456789abcdef", "aé\udc80\\\0"], ids=["two", "hex", "odd"])
def test_the_indexes_agree_with_a_plain_search(alphabet):
    for substrings, prefixes, strings, text in histories(1, alphabet):
        assert sorted(substrings.found_in(text)) == sorted(string for string in strings if string in text)
        beginnings = {string[:length] for string in strings for length in range(1, len(string))}
        assert prefixes.open_start(text) == next((at for at in range(len(text)) if text[at:] in beginnings), None)


def test_a_string_that_was_added_twice_is_found_until_it_is_removed_twice():
    index = SubstringIndex([f"the other string {number}" for number in range(30)] + ["a shared stem"] * 2)
    index.remove("a shared stem")
    assert index.found_in("here is a shared stem.") == ["a shared stem"]
    index.remove("a shared stem")
    assert index.found_in("here is a shared stem.") == []
