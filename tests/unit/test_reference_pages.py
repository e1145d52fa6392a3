"""The generated pages of docs/reference are current."""

from scripts.reference_pages import all_pages, written_pages


def test_the_committed_pages_are_what_the_script_writes():
    assert written_pages() == all_pages(), "run scripts/write_reference.py"
