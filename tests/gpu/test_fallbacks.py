"""What serves a GPU's arrays where the Triton kernels cannot."""

import subprocess
import sys

import numpy as np
import pytest

import tensorpad as tp
from support.reference import assert_same
from support.strategies import counting
from tensorpad.backends import cupy


def test_a_triton_that_cannot_be_imported_gives_a_warning(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "triton").mkdir()  # as a user's folder for NVIDIA's server of that name
    (tmp_path / "triton" / "__init__.py").touch()
    code = (
        "import torch; from tensorpad.backends.torch.routes import gpu_kernels; "
        "torch.cuda.get_device_capability = lambda device: (9, 0); print(gpu_kernels(0))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout == "None\n"
    assert "Triton cannot run" in done.stderr


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_cupys_operators_keep_the_memory_order(order):
    """NumPy stands in, with a result in C order as CuPy's concatenation gives it."""
    array = counting((2, 3, 4)).transpose(order)
    expected = tp.pad(array, 1, "wrap")
    result = cupy.CupyBackend(np, (np.ndarray,)).arranged(expected.copy("C"), array)
    assert_same(result, expected)
    assert result.strides == expected.strides
