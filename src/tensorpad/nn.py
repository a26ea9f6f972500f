"""The pad as a PyTorch module."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tensorpad.core.arguments import is_sequence
from tensorpad.core.errors import PadTypeError, import_extra
from tensorpad.core.modes import check_mode
from tensorpad.ops.pad import pad

if TYPE_CHECKING:
    import torch
else:
    torch = import_extra("torch", "torch")

__all__ = ["Pad"]

torch.fx.wrap("pad")  # `symbolic_trace` knows no ranks, so it keeps the call whole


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
        mode: str | Sequence[str] = "constant",
        *,
        axes: int | Sequence[int] | None = None,
        fill: Any = None,
        interior: int | Sequence[int] = 0,
        crop_first: bool = False,
        **numpy_keywords: Any,
    ) -> None:
        super().__init__()
        for name in [mode] if isinstance(mode, str) else mode if is_sequence(mode) else []:
            check_mode(name)  # the rest cannot be checked before the rank is known
        if "out" in numpy_keywords:
            raise PadTypeError("a module returns a new tensor on each call, and takes no out=")
        for name, value in numpy_keywords.items():
            if _holds_parameter(value):
                raise PadTypeError(f"a Parameter in {name} would not be learned; only fill is")
        self.pad_width = _constant(pad_width)
        self.mode = mode
        self.axes = _constant(axes)
        self.interior = _constant(interior)
        self.crop_first = crop_first
        self.numpy_keywords = numpy_keywords
        if isinstance(fill, torch.Tensor) and not isinstance(fill, torch.nn.Parameter):
            self.register_buffer("fill", fill)
        else:
            self.fill = fill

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
    """Return an array as Python numbers, which a graph takes as constants."""
    return value.tolist() if hasattr(value, "tolist") else value


def _holds_parameter(value: Any) -> bool:
    if is_sequence(value):
        return any(map(_holds_parameter, value))
    return isinstance(value, torch.nn.Parameter)
