"""The pad as a PyTorch module."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from tensorpad.backends import backend_for
from tensorpad.core.errors import PadTypeError
from tensorpad.core.fills import leaves, map_leaves
from tensorpad.core.modes import check_mode
from tensorpad.core.request import check_keywords
from tensorpad.ops.pad import pad
from tensorpad.ops.signatures import Axes, Mode


class Pad(torch.nn.Module):
    """`tp.pad` with its arguments bound. See there for what they mean.

    A `fill` that is a `Parameter` is learned. Any other tensor is kept as a buffer, so it follows
    the module to other devices and is saved with it.

    Example:
        >>> Pad(1, "reflect", axes=(-2, -1))(torch.ones(8, 3, 4, 4)).shape
        torch.Size([8, 3, 6, 6])
    """

    fill: Any

    def __init__(
        self,
        pad_width: Any,
        mode: Mode = "constant",
        *,
        axes: Axes = None,
        fill: Any = None,
        interior: int | Sequence[int] = 0,
        crop_first: bool = False,
        **numpy_keywords: Any,
    ) -> None:
        super().__init__()
        if "out" in numpy_keywords:
            raise PadTypeError("nn.Pad takes no out=, since it returns a new tensor on each call")
        self.mode = _constant(mode)
        if not callable(mode):  # the other arguments can be checked only once the rank is known
            check_keywords(numpy_keywords, [check_mode(name) for name in leaves(self.mode)])
        for name, value in numpy_keywords.items():
            if any(isinstance(leaf, torch.nn.Parameter) for leaf in leaves(value)):
                raise PadTypeError(f"a Parameter in {name} would not be learned; pass it as fill")
        self.pad_width = _constant(pad_width)
        self.axes = _constant(axes)
        self.interior = _constant(interior)
        self.crop_first = crop_first
        self.numpy_keywords = _own(numpy_keywords)
        if isinstance(fill, torch.Tensor) and not isinstance(fill, torch.nn.Parameter):
            self.register_buffer("fill", fill)
        else:
            self.fill = _own(fill)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        padded: torch.Tensor = pad(
            input,
            self.pad_width,
            self.mode,
            axes=self.axes,
            fill=self.fill,
            interior=self.interior,
            crop_first=self.crop_first,
            **self.numpy_keywords,
        )
        return padded

    def extra_repr(self) -> str:
        parts = [repr(self.pad_width)]
        if self.mode != "constant":
            parts.append(repr(self.mode))
        if self.axes is not None:
            parts.append(f"axes={self.axes!r}")
        if isinstance(self.fill, torch.Tensor):
            parts.append(f"fill=<{type(self.fill).__name__} of shape {tuple(self.fill.shape)}>")
        elif self.fill is not None:
            parts.append(f"fill={self.fill!r}")
        if self.interior:
            parts.append(f"interior={self.interior!r}")
        if self.crop_first:
            parts.append("crop_first=True")
        parts += [f"{name}={value!r}" for name, value in self.numpy_keywords.items()]
        return ", ".join(parts)


def _constant(value: Any) -> Any:
    """Return a copy made of Python numbers, which tracers treat as constants."""
    if isinstance(value, Mapping):
        return {key: _constant(entry) for key, entry in value.items()}

    def plain(leaf: Any) -> Any:
        if isinstance(leaf, (int, str)) or backend_for(leaf).is_symbol(leaf):
            return leaf
        return leaf.tolist() if hasattr(leaf, "tolist") else _own(leaf)

    return map_leaves(plain, value)


def _own(value: Any) -> Any:
    """Return a copy that the caller cannot change later. Tensors stay shared, as in any module."""
    if isinstance(value, Mapping):
        return {key: _own(entry) for key, entry in value.items()}

    def copied(leaf: Any) -> Any:
        return leaf if isinstance(leaf, torch.Tensor) or callable(leaf) else copy.copy(leaf)

    return map_leaves(copied, value)
