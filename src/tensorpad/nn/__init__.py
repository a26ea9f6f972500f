"""Pads in PyTorch models."""

from tensorpad.core.errors import import_extra

import_extra("torch", "torch")

from tensorpad.nn.conversion import convert  # noqa: E402
from tensorpad.nn.pad import Pad  # noqa: E402

__all__ = ["Pad", "convert"]
