"""PyTorch tensors, by one of three routes.

A tensor that needs no gradient goes straight to its device's kernel. Eager autograd and
`torch.func` reach the same kernels through `autograd.py`. Whatever records operators, such as
`torch.compile`, sees the standard ones of `operators.py`.
"""

from tensorpad.backends.torch.tensors import TorchBackend

BACKEND = TorchBackend()
