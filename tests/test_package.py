"""What `import tensorpad` loads, and which way its packages import each other."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import tensorpad as tp

SOURCE = Path(tp.__file__).parent
LAYERS = ["core", "backends", "ops", "dialects", "models", "nn", "bench", "cli"]


def test_importing_loads_only_numpy():
    script = (
        "import sys, numpy; a = set(sys.modules); import tensorpad; print(*set(sys.modules) - a)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {name.split(".")[0] for name in loaded} - sys.stdlib_module_names <= {
        "tensorpad",
        "numpy",
    }


def test_subpackages_load_on_first_use():
    script = "import tensorpad as tp; print(tp.dialects.numpy.pad([1], 1), hasattr(tp, 'other'))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"[0 1 0] False"


def test_imports_point_one_way():
    def layer(name):
        return LAYERS.index(name) if name in LAYERS else -1

    for path in SOURCE.glob("*/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("tensorpad."):
                own = path.relative_to(SOURCE).parts[0]
                assert layer(node.module.split(".")[1]) <= layer(own), (path, node.module)


def test_nothing_among_the_tests_passes_for_an_optional_library():
    """This folder is on the path, so `importorskip` would find a folder or module of that name."""
    tests = Path(__file__).parent
    text = "".join(path.read_text("utf-8") for path in tests.rglob("*.py"))
    text += "".join(path.read_text("utf-8") for path in SOURCE.rglob("*.py"))
    optional = set(re.findall(r'(?:importorskip|import_extra)\(\s*"(\w+)', text))
    assert {"torch", "MNN", "tensorflow"} <= optional
    names = {path.stem.lower() for path in tests.iterdir()}
    assert not names & {name.lower() for name in optional | sys.stdlib_module_names}


def test_the_api_page_names_everything_public():
    page = (Path(__file__).parent.parent / "docs" / "api.md").read_text("utf-8")
    assert [name for name in tp.__all__ if name not in page] == []
    assert (SOURCE / "py.typed").exists()
