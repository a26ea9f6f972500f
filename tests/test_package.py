"""What `import tensorpad` loads, and which way its packages import each other."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tensorpad as tp

SOURCE = Path(tp.__file__).parent
LAYERS = ["core", "backends", "ops", "dialects", "files", "models", "nn", "bench", "cli"]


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


def module_name(path):
    return ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")


TREES = {module_name(path): ast.parse(path.read_text("utf-8")) for path in SOURCE.rglob("*.py")}


def imports_of(tree):
    """Every import of a file, also those inside functions."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in TREES else node.module for name in names)


IMPORTS = {name: set(imports_of(tree)) for name, tree in TREES.items()}


def layer(module):
    package = [*module.split("."), ""][1]
    return LAYERS.index(package) if package in LAYERS else None


def test_imports_point_one_way():
    for module, imported in IMPORTS.items():
        for other in imported & TREES.keys() if layer(module) is not None else ():
            assert (layer(other) or 0) <= layer(module), (module, other)


def test_no_files_import_each_other_in_a_circle():
    graphlib.TopologicalSorter({name: IMPORTS[name] & TREES.keys() for name in TREES}).prepare()


LIBRARIES = [
    "astropy",
    "cupy",
    "dask",
    "jax",
    "mlx",
    "paddle",
    "pint",
    "tensorflow",
    "torch",
    "xarray",
    "array_api_compat",
]


@pytest.mark.parametrize("package", ["core", "ops"])
def test_only_the_back_ends_know_the_array_libraries(package):
    for module, tree in TREES.items():
        if module.startswith(f"tensorpad.{package}"):
            names = {part for name in IMPORTS[module] for part in name.split(".")}
            for node in ast.walk(tree):  # a look-up by name would hide an import
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    names.add(node.value.partition(".")[0])
            assert names.isdisjoint(LIBRARIES), module


def test_one_module_has_the_private_names_of_pytorch():
    for path in SOURCE.rglob("*.py"):
        private = re.findall(
            r"\b(?:torch|forward_ad|tensor)(?:\.\w+)*\._[A-Za-z]\w*", path.read_text("utf-8")
        )
        assert path.name == "private.py" or not private, path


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
