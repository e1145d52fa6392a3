"""The index of patterns finds what trying each pattern finds."""

from fnmatch import fnmatchcase

from hypothesis import given, settings
from hypothesis import strategies as st

from harness.runner.known.entry import Entry, EntryIndex
from harness.runner.matching import PatternIndex


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("ab*?[]!", max_size=5), max_size=12), st.text("ab[", max_size=4))
def test_any_patterns(patterns, name):
    assert PatternIndex(patterns).matching(name) == {each for each in patterns if fnmatchcase(name, each)}


def test_entries_come_once_and_in_their_order():
    lists = [("ADD-*", "*-nan"), ("SUB-*",), ("ADD-float32-nan",), ("ADD-*",)]
    index = EntryIndex([Entry("file", number, cases, "why") for number, cases in enumerate(lists)])
    assert [entry.number for entry in index.listing("ADD-float32-nan-seed_4")] == [0, 2, 3]
    assert not index.listing("MUL-float32-inf")
