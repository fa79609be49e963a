"""The differences between two JSON values, as text and as JSON."""

from a2atap.util.differences import differences


def test_a_side_that_is_absent_is_left_out():
    found = list(differences({"a": 1, "b": None}, {"a": 2}))
    assert [each.as_json() for each in found] == [{"path": "$.a", "old": 1, "new": 2}, {"path": "$.b", "old": None}]
    assert [each.lines() for each in found] == [["$.a", "  - 1", "  + 2"], ["$.b", "  - null"]]
