"""A padded convolution that keeps only its unpadded input for the backward pass."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import Function

from tensorpad.backends.torch.autograd import gradient, pad
from tensorpad.backends.torch.memory import dense_of
from tensorpad.backends.torch.private import (
    is_forward_mode,
    is_jit_tracing,
    is_recording,
    is_transformed,
)
from tensorpad.backends.torch.routes import PLAIN_TYPES
from tensorpad.core.arguments import Widths
from tensorpad.core.cache import cached
from tensorpad.core.fills import ZERO
from tensorpad.core.geometry import Geometry
from tensorpad.nn.strips import LEADING, Line, Strip, find_strips

CONVOLUTIONS: dict[int, Callable[..., Tensor]] = {1: torch.conv1d, 2: torch.conv2d, 3: torch.conv3d}

# Strips (see `strips.py`) avoid the padded copy but add small convolutions, so they help only on
# large inputs with thin borders. These limits come from `benchmarks/convolutions.py --routes`. The
# input needs `LEAST_ELEMENTS` in all, and `LEAST_ELEMENTS_PER_WEIGHT` for each element of the
# weight. The strips may do at most `MOST_SHARE` of the main convolution's multiplications.
LEAST_ELEMENTS, LEAST_ELEMENTS_PER_WEIGHT, MOST_SHARE = 1_500_000, 4, 0.25


class Settings(NamedTuple):
    """A convolution's settings. The tuples have one entry per spatial axis."""

    widths: Widths
    modes: tuple[str, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int


class Origin(NamedTuple):
    """The tensor that an input was padded from, and how."""

    tensor: Tensor
    geometry: Geometry


class Route(NamedTuple):
    """How to convolve: pad by `geometry` first, or use zero `padding` and then add `strips`."""

    geometry: Geometry | None
    padding: tuple[int, ...]
    strips: tuple[Strip, ...] = ()


def is_eager(*tensors: Tensor | None) -> bool:
    """Whether these are plain float tensors, outside tracers, `torch.func` and forward mode."""
    if torch.compiler.is_compiling() or is_jit_tracing() or is_transformed() or is_forward_mode():
        return False
    if torch.is_grad_enabled() and any(
        t is not None and type(t) is Tensor and t.is_inference() for t in tensors
    ):
        return False  # autograd cannot save an inference tensor, but can save its padded copy
    return all(
        type(tensor) in PLAIN_TYPES and tensor.is_floating_point() and not tensor.is_nested
        for tensor in tensors
        if tensor is not None
    )


def convolve(
    input: Tensor, weight: Tensor, bias: Tensor | None, settings: Settings, origin: Origin | None
) -> Tensor:
    """Pad and convolve a batch. `is_eager` must be true for the tensors.

    If `input` came from a converted pad, pass its `origin`, which is then saved instead of `input`.
    """
    input, weight, bias = (_autocast(tensor) for tensor in (input, weight, bias))
    # No strips in half precision, where adding two rounded results loses accuracy. None on a GPU,
    # where each costs several launches. And none under a dispatch mode, since selective
    # checkpointing forbids in-place changes to a result that it has saved.
    allows_strips = input.is_cpu and input.itemsize >= 4 and not is_recording()
    route = _route(settings, tuple(input.shape), tuple(weight.shape), allows_strips)
    kept, restoring = (_autocast(origin.tensor), origin.geometry) if origin else (input, None)
    result: Tensor = _Convolve.apply(input, weight, bias, kept, (settings, route, restoring))
    return result


def _autocast(tensor: Any) -> Any:
    """Apply autocast's cast now, so that the backward pass uses the same dtypes as the forward."""
    if tensor is None or tensor.dtype == torch.float64:
        return tensor
    device = tensor.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        return tensor.to(torch.get_autocast_dtype(device))
    return tensor


@cached
def _route(
    settings: Settings, shape: tuple[int, ...], kernel: tuple[int, ...], allows_strips: bool
) -> Route:
    widths, modes, stride, dilation, _ = settings
    if all(before == after for before, after in widths):
        padding = tuple(before for before, _ in widths)
        per_axis = shape[LEADING:], padding, modes, kernel[LEADING:], stride, dilation
        lines = [Line(*entries) for entries in zip(*per_axis, strict=True)]
        if all(line.mode == "constant" or not line.width for line in lines):
            return Route(None, padding)
        if allows_strips and all(line.size and line.outputs > 0 for line in lines):
            strips = tuple(find_strips(lines))
            if _strips_pay(strips, lines, math.prod(shape), math.prod(kernel)):
                return Route(None, padding, strips)
    geometry = Geometry(((0, 0),) * LEADING + widths, ("constant",) * LEADING + modes)
    geometry.output_shape(shape)  # called only to raise if an empty axis would be extended
    return Route(geometry, (0,) * len(widths))


def _strips_pay(strips: tuple[Strip, ...], lines: list[Line], elements: int, weights: int) -> bool:
    share = 0.0
    for strip in strips:
        line = lines[strip.axis - LEADING]
        outputs, taps = (part.stop - part.start for part in (strip.outputs, strip.taps))
        share += outputs / line.outputs * taps / line.taps
    least = max(LEAST_ELEMENTS, LEAST_ELEMENTS_PER_WEIGHT * weights)
    return elements >= least and share <= MOST_SHARE


class _Convolve(Function):
    """The convolution. Its backward pass is differentiable, so higher derivatives work."""

    @staticmethod
    def forward(
        ctx: Any, input: Tensor, weight: Tensor, bias: Tensor | None, kept: Tensor, how: Any
    ) -> Tensor:
        ctx.save_for_backward(kept, weight)
        ctx.how = (settings, route, _) = how
        conv, groups = CONVOLUTIONS[len(settings.modes)], settings.groups
        padded = _padded(input, route.geometry)
        result = conv(
            padded, weight, bias, settings.stride, route.padding, settings.dilation, groups
        )
        for strip in route.strips:
            border = _padded(_padded(_part(input, strip, strip.inputs), strip.border), strip.frame)
            taps = _part(weight, strip, strip.taps)
            term = conv(border, taps, None, strip.stride, strip.padding, strip.dilation, groups)
            _part(result, strip, strip.outputs).add_(term)
        return result

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (settings, route, restoring), (kept, weight) = ctx.how, ctx.saved_tensors
        input, wanted, groups = _padded(kept, restoring), ctx.needs_input_grad[:3], settings.groups
        steps = settings.stride, route.padding, settings.dilation, groups
        for_input, for_weight, for_bias = _gradients(
            upstream, input, [route.geometry], weight, steps, wanted
        )
        for strip in route.strips if any(wanted[:2]) else ():
            for_inputs, for_taps, _ = _gradients(
                _part(upstream, strip, strip.outputs),
                _part(input, strip, strip.inputs),
                [strip.border, strip.frame],
                _part(weight, strip, strip.taps),
                (strip.stride, strip.padding, strip.dilation, groups),
                (*wanted[:2], False),
            )
            if wanted[0]:
                _part(for_input, strip, strip.inputs).add_(for_inputs)
            if wanted[1]:
                _part(for_weight, strip, strip.taps).add_(for_taps)
        return for_input, for_weight, for_bias, None, None


def _gradients(
    upstream: Tensor,
    input: Tensor,
    pads: list[Geometry | None],
    weight: Tensor,
    steps: tuple[Any, ...],
    wanted: tuple[bool, ...],
) -> tuple[Any, Any, Any]:
    """Return the `wanted` gradients of the input, weight and bias of a convolution after `pads`."""
    done = []
    for geometry in filter(None, pads):
        done.append((geometry, dense_of(input)))
        input = pad(input, geometry, ZERO)
    *steps_before, groups = steps
    no_output_padding, bias_shape = [0] * (weight.ndim - LEADING), [len(weight)]
    found = torch.ops.aten.convolution_backward.default(
        upstream, input, weight, bias_shape, *steps_before, False, no_output_padding, groups, wanted
    )
    del input  # free the padded copy before the input's gradient is allocated
    for_input, for_weight, for_bias = (g if w else None for g, w in zip(found, wanted, strict=True))
    for geometry, source in reversed(done):
        for_input = None if for_input is None else gradient(for_input, geometry, source)
    return for_input, for_weight, for_bias


def _padded(tensor: Tensor, geometry: Geometry | None) -> Tensor:
    return tensor if geometry is None else pad(tensor, geometry, ZERO)


def _part(tensor: Tensor, strip: Strip, part: slice) -> Tensor:
    return tensor.narrow(strip.axis, part.start, part.stop - part.start).movedim(
        strip.axis, LEADING
    )
