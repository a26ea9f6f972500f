"""CPU tensors."""

from tensorpad.backends.torch.graph import gradient, pad, pad_into

__all__ = ["gradient", "pad", "pad_into"]
