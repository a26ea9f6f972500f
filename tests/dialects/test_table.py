from pathlib import Path

from tensorpad.dialects.__main__ import table


def test_the_docs_hold_the_current_table():
    page = Path(__file__).parents[2] / "docs" / "dialects.md"
    assert table() in page.read_text("utf-8"), "paste in `python -m tensorpad.dialects`"
