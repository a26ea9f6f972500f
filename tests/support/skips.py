"""A pytest plugin that ends a run with one line on what it skipped, and which command runs that.

It sorts skips by their reason, so tests skip in one of these ways:

    pytest.importorskip("torch")          a library is missing
    reason="run by .ci/full npu"          the test is heavy, or needs what that part sets up
    reason="needs a GPU"
    reason="needs TENSORPAD_SHARED"       it reads files that are not in the repository

Any other reason means that the test does not apply to this library or platform.

With TENSORPAD_REQUIRE_LIBRARIES=1, which `.ci/run` sets, a missing library fails the test, unless
the library is in `LEFT_TO_FULL`.
"""

import os
import re
from collections import defaultdict

import pytest

# The libraries that `.ci/run` does not install, and the parts of `.ci/full` that run their tests.
LEFT_TO_FULL = {
    "datasets": ["hub"],
    "paddle": ["formats", "frameworks"],
    "tensorflow": ["formats", "frameworks"],
}


def reason_of(report):
    return report.longrepr[2].removeprefix("Skipped: ")


def missing_library(report):
    found = re.match(r"could not import '(\w+)", reason_of(report))  # from `importorskip`
    return found and found[1]


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _require_library((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _require_library((yield))


def _require_library(report):
    is_skip = report.skipped and not hasattr(report, "wasxfail")
    if is_skip and os.environ.get("TENSORPAD_REQUIRE_LIBRARIES") == "1":
        library = missing_library(report)
        if library and library not in LEFT_TO_FULL:
            report.outcome = "failed"
            report.longrepr = (
                f"{report.nodeid}: {reason_of(report)}\n"
                f"Add {library} to .ci/requirements.txt. If a part of .ci/full runs this test, "
                "add it to LEFT_TO_FULL in tests/support/skips.py instead."
            )
    return report


def pytest_unconfigure(config):
    """Write the line. This is the only hook that runs after pytest's own last line."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    is_xdist_worker = hasattr(config, "workerinput")
    if terminal and not is_xdist_worker and terminal.stats.get("skipped"):
        terminal.write_line(summary(terminal.stats["skipped"]), yellow=True)


def summary(reports):
    groups, lacking, parts = defaultdict(list), defaultdict(set), defaultdict(set)
    for report in reports:
        reason, library = reason_of(report), missing_library(report)
        if library:
            group = "full" if library in LEFT_TO_FULL else "run"
            lacking[group].add(library)
            parts[group].update(LEFT_TO_FULL.get(library, ()))
        elif reason.startswith("run by .ci/full "):
            group = "heavy"
            parts[group].add(reason.split()[3])
        else:
            group = reason if reason in ("needs a GPU", "needs TENSORPAD_SHARED") else "other"
        groups[group].append(report)

    def joined(names, separator):
        return separator.join(sorted(names, key=str.lower))

    causes = {
        "run": f"for lack of {joined(lacking['run'], ', ')} (install that, or run `.ci/run`)",
        "full": f"for lack of {joined(lacking['full'], ', ')} "
        f"(run `.ci/full {joined(parts['full'], ' ')}`)",
        "heavy": f"as too heavy (run `.ci/full {joined(parts['heavy'], ' ')}`)",
        "needs a GPU": "for lack of a GPU with PyTorch or CuPy",
        "needs TENSORPAD_SHARED": "for lack of third-party files (TENSORPAD_SHARED)",
        "other": "as not applicable here",
    }
    clauses = [f"{_count(groups[key])} {cause}" for key, cause in causes.items() if groups[key]]
    return f"Skipped {'; '.join(clauses)}. `pytest -rs` lists them."


def _count(reports):
    """A module that is skipped at import never lists its tests, so it is counted separately."""
    modules = sum(report.when == "collect" for report in reports)
    counts = {"test": len(reports) - modules, "whole module": modules}
    return " and ".join(f"{n} {noun}{'s' * (n > 1)}" for noun, n in counts.items() if n)
