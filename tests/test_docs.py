"""The examples in the README and the docs run, and print what they show."""

import doctest
import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_python(block, names, page):
    test = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=FLAGS)  # or it reads -v in sys.argv
    runner.run(test, out=report.append, clear_globs=False)
    assert not report, "".join(report)
    names.update(test.globs)


def run_commands(block):
    for command, shown in re.findall(r"^\$ tensorpad (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
        printed = subprocess.run(
            [sys.executable, "-m", "tensorpad", *shlex.split(command, comments=True)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        ).stdout
        assert doctest.OutputChecker().check_output(shown, printed, FLAGS), f"{command}\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    text = page.read_text("utf-8")
    for module in " ".join(re.findall(r"^<!-- needs: (.*?) -->", text, re.M)).split():
        pytest.importorskip(module)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, block in re.findall(r"^```(pycon|console)\n(.*?)^```", text, re.M | re.S):
        if language == "pycon":
            run_python(block, names, page)
        else:
            run_commands(block)


def without_code_blocks(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors_of(page):
    """The anchors that GitHub gives the headings. A repeated heading gets -1, -2 and so on."""
    seen = Counter()
    for heading in re.findall(r"^#+ (.*)", without_code_blocks(page), re.M):
        words = re.sub(r"\]\(.*?\)", "", heading).strip().lower()
        anchor = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def test_anchors_are_those_of_github(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# `pad_to`, or `--to`\n```sh\n# a comment\n```\n## [Uses](a.md)\n### Uses\n")
    assert list(anchors_of(page)) == ["pad_to-or---to", "uses", "uses-1"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`.*?`", "", without_code_blocks(page), flags=re.S)
    for link in re.findall(r"\]\((?!https?:)([^)]+)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in set(anchors_of(target)), link
