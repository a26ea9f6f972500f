"""The back end for PyTorch tensors. A pad takes one of three routes.

- A tensor that needs no gradient goes straight to its device's kernel.
- Eager autograd and `torch.func` call the same kernels through `autograd.py`.
- Under anything that records operators, such as `torch.compile`, the pad is built from PyTorch's
  own operators in `operators.py`.
"""

from tensorpad.backends.torch.tensors import TorchBackend

BACKEND = TorchBackend()
