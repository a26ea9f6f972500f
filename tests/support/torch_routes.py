"""Each of PyTorch's routes by itself, for tests that compare them."""

from tensorpad.backends.torch.operators import OPERATORS
from tensorpad.core.fills import Fill
from tensorpad.core.request import Request


def pad_with_operators(tensor, spec, fill=None):
    return OPERATORS.pad(tensor, Request(spec.geometry, Fill((fill,))))


def pad_with(kernels, tensor, spec, fill=None):
    """`kernels` is the module `cpu`, `gpu` or `gpu_builtin`."""
    checked = OPERATORS.checked_fill(Fill((fill,)), tensor, spec.geometry)
    return kernels.pad(tensor, spec.geometry, checked)
