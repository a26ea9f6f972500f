"""The plugin that reports skips, and that turns a missing library into a failure in `.ci/run`."""

import re
from pathlib import Path

import pytest

from support.skips import LEFT_TO_FULL

pytest_plugins = ["pytester"]

TESTS = Path(__file__).parent
SUITE = {
    "conftest": "import sys; sys.modules['datasets'] = sys.modules['paddle'] = None",
    "test_module": "import pytest; pytest.importorskip('absent.inner')",
    "test_listed_module": "import pytest; pytest.importorskip('paddle')",
    "test_functions": """
        import pytest

        @pytest.fixture
        def library(): pytest.importorskip("Gone")
        def test_fixture(library): pass
        def test_body(): pytest.importorskip("absent")
        def test_listed(): pytest.importorskip("datasets")
        @pytest.mark.skipif(True, reason="run by .ci/full npu")
        def test_heavy(): pass
        def test_gpu(): pytest.importorskip("absent", reason="needs a GPU")
        def test_files(): pytest.skip("needs TENSORPAD_SHARED")
        def test_other(): pytest.skip("its arrays are immutable")
        @pytest.mark.xfail
        def test_expected_failure(): assert False
        def test_passes(): pass
    """,
}
ALLOWED = (
    "1 test and 1 whole module for lack of datasets, paddle "
    "(run `.ci/full formats frameworks hub`); 1 test as too heavy (run `.ci/full npu`); "
    "1 test for lack of a GPU with PyTorch or CuPy; "
    "1 test for lack of third-party files (TENSORPAD_SHARED); "
    "1 test as not applicable here. `pytest -rs` lists them."
)


@pytest.fixture(params=["alone", "xdist"])
def run(request, pytester, monkeypatch):
    options = ["-p", "support.skips", "--continue-on-collection-errors"]
    if request.param == "xdist":
        pytest.importorskip("xdist")
        options += ["-p", "xdist.plugin", "--numprocesses=2"]
    monkeypatch.setenv("PYTHONPATH", str(TESTS))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("TENSORPAD_REQUIRE_LIBRARIES", raising=False)
    pytester.makepyfile(**SUITE)
    return lambda *arguments: pytester.runpytest_subprocess(*options, *arguments)


def test_the_last_line_says_what_was_skipped(run):
    result = run()
    result.assert_outcomes(passed=1, skipped=9, xfailed=1)
    lacking = "2 tests and 1 whole module for lack of absent, Gone (install that, or run `.ci/run`)"
    assert result.outlines[-1] == f"Skipped {lacking}; {ALLOWED}"
    assert (result.ret, str(result.stdout).count("Skipped")) == (0, 1)


def test_a_required_library_fails_its_tests_and_modules(run, monkeypatch):
    monkeypatch.setenv("TENSORPAD_REQUIRE_LIBRARIES", "1")
    result = run()
    result.assert_outcomes(passed=1, failed=1, errors=2, skipped=6, xfailed=1)
    result.stdout.fnmatch_lines(["Add Gone to .ci/requirements.txt*"])
    assert (result.ret, result.outlines[-1]) == (1, f"Skipped {ALLOWED}")


def test_there_is_no_line_if_nothing_was_skipped(run):
    assert "1 passed" in run("test_functions.py::test_passes").outlines[-1]


def test_the_parts_that_skips_name_exist():
    text = "".join(path.read_text("utf-8") for path in TESTS.rglob("*.py"))
    named = set(re.findall(r'"run by \.ci/full (\w[\w-]*)', text)).union(*LEFT_TO_FULL.values())
    assert named <= {path.name for path in (TESTS.parent / ".ci" / "parts").iterdir()}
