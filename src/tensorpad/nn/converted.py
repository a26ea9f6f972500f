"""The classes of converted modules: subclasses of the originals with another `forward`."""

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

# Maps each output of a converted pad to its `Origin` and its `_state`. The next convolution looks
# its input up here, so that it can save the unpadded tensor instead.
_origins = WeakTensorKeyDictionary()


def modes_of(padding_mode: str | tuple[str, ...], count: int) -> Any:
    """Return our mode for each axis. `padding_mode` is one PyTorch name, or a tuple of ours."""
    return (OUR_NAMES[padding_mode],) * count if isinstance(padding_mode, str) else padding_mode


def _pairs(from_last: Any) -> Widths:
    """Convert `F.pad`'s widths to one (before, after) pair per axis, first axis first."""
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
        # PyTorch's circular pad drops channels-last order, so its result is contiguous unless the
        # weight is channels-last. Match that, since a later `view` may rely on it.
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
    """A converted pad. It still returns the padded tensor, for hooks and other layers to use."""

    def forward(self: Any, input: Tensor) -> Tensor:
        widths = _pairs(self.padding)
        modes, axes = modes_of(self.padding_mode, len(widths)), tuple(range(-len(widths), 0))
        crop_first = isinstance(self, CIRCULAR_PADS)
        padded = _pad_last_axes(input, widths, modes, crop_first)
        # PyTorch's circular pad always returns a contiguous tensor.
        padded = padded.contiguous() if crop_first else padded
        if is_eager(input) and torch.is_grad_enabled() and not input.is_inference():
            request, _ = parse_without_fill(input.ndim, widths, modes, axes, 0, crop_first)
            _origins[padded] = Origin(input, request.geometry), _state(input, padded)
        return padded


def _state(input: Tensor, padded: Tensor) -> tuple[Any, ...]:
    # The hook is part of the state because of activation checkpoints. If a checkpoint contains the
    # convolution but not the pad, it reruns the convolution alone, and both runs must save the same
    # tensor. Such a checkpoint changes the hook between the two, so the origin is not used.
    layout = padded.shape, padded.stride(), padded.storage_offset(), padded.dtype
    return version_of(input), version_of(padded), layout, saving_hook()


def _origin(padded: Tensor) -> Origin | None:
    """Return the input from which a converted pad made `padded`, if neither has changed since."""
    # A module with a backward hook hands the next layer a view of its output.
    key = padded if padded in _origins else base_of(padded)
    origin, state = _origins.pop(key, (None, None))
    return origin if origin is not None and state == _state(origin.tensor, padded) else None


@functools.cache
def converted_class(original: type) -> type:
    is_conv = issubclass(original, (torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.Conv3d))
    members = {"original": original, "__module__": __name__, "__doc__": original.__doc__}
    # The class that a lazy module takes on at its first call.
    if becomes := getattr(original, "cls_to_become", None):
        members["cls_to_become"] = converted_class(becomes)
    return type(original.__name__, (ConvertedConv if is_conv else ConvertedPad, original), members)


def new_module(original: type) -> Any:
    """Recreate a converted module. Pickles refer to this function, so it must not move."""
    return object.__new__(converted_class(original))


def change_class(module: torch.nn.Module) -> None:
    kind: Any = type(module)
    if isinstance(module, Converted):
        return
    # `parametrize` made a subclass, and needs that to stay the most derived class.
    if parametrize.is_parametrized(module):
        module.__class__ = type(
            kind.__name__, (converted_class(kind.__bases__[0]),), {**vars(kind)}
        )
    else:
        module.__class__ = converted_class(kind)
