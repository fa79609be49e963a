import re
import threading
from unittest import mock

import pytest

from a2atap.util.user_regex import UserRegex

BACKTRACKS, BAD_TEXT = r"(a|aa)+$", "a" * 60 + "!"


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "pattern", [r"/u/{id}", r"ab{e}", r"[[:alpha:]]", r"[]{]\d{2}", r"(?i)AB{1,}", r"\N{DIGIT ONE}+", r"a{,2}b", r"\[a"]
)
def test_a_pattern_means_what_it_means_to_python(pattern):
    text = "/u/{id} ab{e} abb a] [a {11 x"
    assert UserRegex(pattern).spans(text) == [match.span() for match in re.finditer(pattern, text)] != []


@pytest.mark.parametrize(
    "pattern", ["(", r"\p{L}", "a{99999999999999}", "a{999999999}", "((a{99}b){99}|c){99}", "(?R)"]
)
def test_a_bad_pattern_is_refused(pattern):
    with pytest.raises(ValueError, match=r"\w"):
        UserRegex(pattern)


def test_a_thousand_bad_texts_time_out_and_a_good_one_is_still_searched():
    pattern = UserRegex(BACKTRACKS)
    for _ in range(1000):
        with pytest.raises(TimeoutError):
            pattern.search(BAD_TEXT)
    assert pattern.spans("baa") == [(1, 3)]


def test_other_threads_run_during_a_long_search():
    pattern, turns = UserRegex(BACKTRACKS), 0
    search = threading.Thread(target=pytest.raises, args=(TimeoutError, pattern.search, BAD_TEXT))
    search.start()
    while search.is_alive():
        search.join(0.001)
        turns += 1
    assert turns > 5


def test_the_time_of_other_threads_does_not_fail_a_search():
    pattern = UserRegex(BACKTRACKS)
    with pytest.raises(TimeoutError):
        pattern.search(BAD_TEXT)  # which uses up the reserve
    timeouts = [TimeoutError, TimeoutError, "a match"]
    with mock.patch.object(pattern, "_compiled", mock.Mock(search=mock.Mock(side_effect=timeouts))):
        assert pattern.search("a" * 30_000)


def test_time_without_a_processor_does_not_use_up_the_reserve():
    pattern = UserRegex("a")
    reserve = pattern._reserve
    with mock.patch("time.monotonic", side_effect=[pattern._refilled_at, pattern._refilled_at + 60]):
        assert pattern.search("a")
    assert pattern._reserve > reserve / 2
