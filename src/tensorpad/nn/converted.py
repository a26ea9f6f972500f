"""The classes that `convert` gives to modules: their own, with another `forward`."""

import functools
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.utils import parametrize
from torch.utils.checkpoint import checkpoint
from torch.utils.weak import WeakTensorKeyDictionary

from tensorpad.backends.torch.private import (
    base_of,
    border_widths,
    is_transformed,
    per_axis,
    saving_hook,
    version_of,
)
from tensorpad.core.arguments import Widths
from tensorpad.core.request import parse_without_fill
from tensorpad.nn.convolution import CONVOLUTIONS, Origin, Settings, convolve, is_eager
from tensorpad.nn.strips import LEADING
from tensorpad.ops.pad import pad

OUR_NAMES = {"zeros": "constant", "replicate": "edge", "reflect": "reflect", "circular": "wrap"}
CIRCULAR_PADS = (torch.nn.CircularPad1d, torch.nn.CircularPad2d, torch.nn.CircularPad3d)

# What converted pads have returned, with its origin and the state of both at that time.
_origins = WeakTensorKeyDictionary()


def modes_of(padding_mode: str | tuple[str, ...], count: int) -> Any:
    """Return our mode for each axis. A module holds those, or one of PyTorch's names."""
    return (OUR_NAMES[padding_mode],) * count if isinstance(padding_mode, str) else padding_mode


def _pairs(from_last: Any) -> Widths:
    """Return the widths of `torch.nn.functional.pad` as one pair per axis, from the first."""
    return tuple([(from_last[at], from_last[at + 1]) for at in range(len(from_last) - 2, -1, -2)])


def _pad_last_axes(input: Tensor, widths: Widths, modes: Any, crop_first: bool = False) -> Tensor:
    def padded(tensor: Tensor) -> Any:
        axes = tuple(range(-len(widths), 0))
        return pad(tensor, widths, modes, axes=axes, crop_first=crop_first)

    # A checkpoint tells the compiler to pad again in the backward pass, and not to keep the result.
    is_compiled = torch.compiler.is_dynamo_compiling() and not torch.compiler.is_exporting()
    repeats = is_compiled and torch.is_grad_enabled() and not is_transformed()
    result: Tensor = checkpoint(padded, input, use_reentrant=False) if repeats else padded(input)
    return result


class Converted:
    original: ClassVar[type]
    padding_mode: Any

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        # A class that is made at run time has no name that pickle could look up.
        return new_module, (self.original,), self.__getstate__()


class ConvertedConv(Converted):
    def forward(self: Any, input: Tensor) -> Tensor:
        weight = self.weight
        result = _convolve(self, input, weight, self.bias)
        # PyTorch's circular pad forgets channels-last, and a later `view` may count on that.
        is_forgotten = self.padding_mode == "circular" and isinstance(weight, Tensor)
        return result.contiguous() if is_forgotten and weight.stride(1) != 1 else result


def _convolve(module: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    widths = _pairs(border_widths(module))
    count = len(widths)
    modes = modes_of(module.padding_mode, count)
    if not is_eager(input, weight, bias) or input.ndim - count not in (1, LEADING):
        zeros = module.padding
        if module.padding_mode != "zeros":
            input, zeros = _pad_last_axes(input, widths, modes), 0
        conv = CONVOLUTIONS[count]
        return conv(input, weight, bias, module.stride, zeros, module.dilation, module.groups)
    stride, dilation = (per_axis(steps, count) for steps in (module.stride, module.dilation))
    settings, origin = Settings(widths, modes, stride, dilation, module.groups), _origin(input)
    if input.ndim - count == LEADING:
        return convolve(input, weight, bias, settings, origin)
    if origin is not None:
        origin = Origin(origin.tensor[None], origin.geometry.select([None, *range(input.ndim)]))
    return convolve(input[None], weight, bias, settings, origin).squeeze(0)


class ConvertedPad(Converted):
    """It still returns the padded tensor, which hooks and other layers may want to see."""

    def forward(self: Any, input: Tensor) -> Tensor:
        widths = _pairs(self.padding)
        modes, axes = modes_of(self.padding_mode, len(widths)), tuple(range(-len(widths), 0))
        crop_first = isinstance(self, CIRCULAR_PADS)
        padded = _pad_last_axes(input, widths, modes, crop_first)
        padded = padded.contiguous() if crop_first else padded  # as PyTorch's circular pad is
        if is_eager(input) and torch.is_grad_enabled() and not input.is_inference():
            request, _ = parse_without_fill(input.ndim, widths, modes, axes, 0, crop_first)
            _origins[padded] = Origin(input, request.geometry), _state(input, padded)
        return padded


def _state(input: Tensor, padded: Tensor) -> tuple[Any, ...]:
    # A checkpoint that holds only the convolution repeats it without the pad, and must then save
    # the same tensor again. Such a checkpoint shows as another hook.
    layout = padded.shape, padded.stride(), padded.storage_offset(), padded.dtype
    return version_of(input), version_of(padded), layout, saving_hook()


def _origin(padded: Tensor) -> Origin | None:
    """Return what a converted pad has made `padded` from, unless either has changed since."""
    key = padded if padded in _origins else base_of(padded)  # a backward hook passes on a view
    origin, state = _origins.pop(key, (None, None))
    return origin if origin is not None and state == _state(origin.tensor, padded) else None


@functools.cache
def converted_class(original: type) -> type:
    is_conv = issubclass(original, (torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.Conv3d))
    members = {"original": original, "__module__": __name__, "__doc__": original.__doc__}
    if becomes := getattr(original, "cls_to_become", None):  # a lazy module, after its first call
        members["cls_to_become"] = converted_class(becomes)
    return type(original.__name__, (ConvertedConv if is_conv else ConvertedPad, original), members)


def new_module(original: type) -> Any:
    """Pickles name this function."""
    return object.__new__(converted_class(original))


def change_class(module: torch.nn.Module) -> None:
    kind: Any = type(module)
    if isinstance(module, Converted):
        return
    if parametrize.is_parametrized(module):  # PyTorch expects its own class on top of the others
        module.__class__ = type(
            kind.__name__, (converted_class(kind.__bases__[0]),), {**vars(kind)}
        )
    else:
        module.__class__ = converted_class(kind)
