"""What type checkers make of a user's script. The lines that end in `# wrong` must be reported."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tensorpad as tp

SCRIPT = """
from typing import Any, assert_type

import dask.array as da
import jax
import numpy as np
import torch
import xarray as xr
from numpy.typing import NDArray

import tensorpad as tp

Image = NDArray[np.uint8]


def use(image: Image, tensor: torch.Tensor, traced: jax.Array, lazy: da.Array) -> None:
    assert_type(tp.pad(image, 1, "reflect", reflect_type="odd"), Image)
    assert_type(tp.pad(tensor, 1, ("edge", "wrap"), axes=(2, 3)), torch.Tensor)
    assert_type(tp.pad(traced, 1, lambda *arguments: None, scale=2), jax.Array)
    assert_type(tp.pad(lazy, 1), da.Array)
    assert_type(tp.pad([1, 2], 1), NDArray[Any])
    assert_type(tp.pad_to(tensor, (4, None), align="center"), torch.Tensor)
    assert_type(tp.pad_to_multiple(image, 8, return_widths=True)[0], Image)
    assert_type(tp.unpad(tensor, 1), torch.Tensor)
    assert_type(tp.fill_border(image, 1, constant_values=(1, 2)), Image)
    assert_type(tp.pad_batch([tensor, tensor]), torch.Tensor)
    assert_type(tp.pad_batch([[1], [2, 3]], return_mask=True)[0], NDArray[Any])
    assert_type(tp.same_padding(5, 3), tuple[int, int])
    tp.pad(image, 1, "reflct")  # wrong
    tp.pad(tensor, 1, ("edge", "circular"))  # wrong
    tp.pad(image, 1, axis=0)  # wrong
    tp.pad([1, 2], 1, value=0)  # wrong
    tp.pad_to(image, 4, "reflct")  # wrong
    tp.pad_to(image, 4, align="left")  # wrong
    tp.pad_to_multiple(tensor, 8, axis=0)  # wrong
    tp.fill_border(image, 1, axis=0)  # wrong
    tp.pad_batch([image], "reflct")  # wrong
    tp.nn.Pad(1, "reflct")  # wrong


def use_labels(array: xr.DataArray, dataset: xr.Dataset) -> None:
    assert_type(tp.pad(array, {"lon": 1}, "wrap"), xr.DataArray)
    assert_type(tp.pad_to_multiple(dataset, 4, axes="lon"), xr.Dataset)
"""
CHECKERS = {
    "mypy": ["mypy", "--python-executable", sys.executable],
    "pyright": ["pyright", "--pythonpath", sys.executable],
}


@pytest.mark.parametrize("checker", CHECKERS)
def test_a_checker_reports_the_mistakes_and_nothing_else(checker, tmp_path):
    for module in (checker, "dask", "jax", "torch", "xarray"):
        pytest.importorskip(module)
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-m", *CHECKERS[checker], "script.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    reported = {int(line) for line in re.findall(r"script\.py:(\d+)\S*[ -]+error", report)}
    wrong = {number for number, line in enumerate(SCRIPT.splitlines(), 1) if "# wrong" in line}
    assert reported == wrong, report


def test_the_stub_has_every_argument():
    stub = ast.parse(Path(tp.__file__).with_suffix(".pyi").read_text("utf-8"))
    options, declared = {"TypedDict": set()}, {}
    for node in stub.body:
        if isinstance(node, ast.ClassDef):
            options[node.name] = options[node.bases[0].id] | {one.target.id for one in node.body}
        elif isinstance(node, ast.FunctionDef) and node.name not in declared:
            declared[node.name] = {one.arg for one in node.args.args + node.args.kwonlyargs}
            if node.args.kwarg:
                declared[node.name] |= options[node.args.kwarg.annotation.slice.id]
        elif isinstance(node, ast.Assign):
            assert ast.literal_eval(node.value) == tp.__all__
    for name, names in declared.items():
        real = set(inspect.signature(getattr(tp, name)).parameters)
        if "numpy_keywords" in real:
            real ^= {
                "numpy_keywords",
                "constant_values",
                "end_values",
                "stat_length",
                "reflect_type",
            }
        assert names == real, name
