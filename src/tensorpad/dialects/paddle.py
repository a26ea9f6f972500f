"""`paddle.nn.functional.pad`, whose meaning depends on the number of its widths."""

from dataclasses import replace
from typing import Any, Unpack

from tensorpad.core.errors import PadError
from tensorpad.core.limits import Limits, ModeLimits
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.call import Call, X, code_of
from tensorpad.dialects.common.casts import cast
from tensorpad.dialects.common.data_format import around_spatial, spatial_widths
from tensorpad.dialects.common.operator import Context, Keywords, Operator, Sizes, needed_rank
from tensorpad.dialects.common.runner import runner
from tensorpad.dialects.common.widths import as_flat, from_last_axis, in_pairs, integers

_RANKS = range(3, 6)
_DTYPES = frozenset({"float32", "float64", "int32", "int64", "complex64", "complex128"})

LIMITS = Limits(
    {
        "constant": ModeLimits(_RANKS, negative=True),
        "reflect": ModeLimits(_RANKS, overhang=-1, negative=True),
        "edge": ModeLimits(_RANKS, negative=True),
        "wrap": ModeLimits(_RANKS, negative=True),
    },
    max_width=2**31 - 1,
    dtypes=_DTYPES,
)
OPERATOR = Operator(
    "Paddle",
    "spatial axes, last first",
    Keywords(("pad",), "mode", "value"),
    {
        "constant": ("constant",),
        "reflect": ("reflect",),
        "edge": ("replicate",),
        "wrap": ("circular",),
    },
    LIMITS,
    convert_fill=cast,
    fill_carrier="float64",
)
ALL_AXES = replace(
    OPERATOR,
    name="Paddle (all axes)",
    order="flat pairs from axis 0; from the last axis if short",
    spellings={"constant": ("constant",)},
    limits=replace(
        LIMITS, modes={"constant": ModeLimits(range(1, 7))}, dtypes=_DTYPES | {"int16", "bfloat16"}
    ),
)
OTHER_OPERATORS = (ALL_AXES,)


def pad(
    x: Any,
    pad: Any,
    mode: str = "constant",
    value: Any = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    *,
    strict: bool = True,
) -> Any:
    """Pad as `paddle.nn.functional.pad` does. An array as `pad` is read as a Paddle tensor."""
    return _run(x, strict, pad, mode, value, data_format, pad_from_left_axis)


def parse(
    pad: Any,
    mode: str = "constant",
    value: Any = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    **context: Unpack[Context],
) -> PadSpec:
    """Return the pad that `pad` applies. It needs `rank` or `shape`."""
    numbers, rank = integers(pad, "pad"), needed_rank(context)
    is_tensor, is_constant = hasattr(pad, "shape"), OPERATOR.mode_of(mode) == "constant"
    if is_tensor and not numbers:
        return PadSpec(0, rank=rank)
    if is_constant and not is_tensor and len(numbers) != 2 * (rank - 2):
        if pad_from_left_axis and len(numbers) == 2 * rank:
            return ALL_AXES.spec(in_pairs(numbers, "pad"), mode, value, context)
        return ALL_AXES.spec(from_last_axis(numbers, "pad", rank), mode, value, context)
    if rank < 3 or len(numbers) != 2 * (rank - 2):
        raise PadError(
            "pad needs two numbers for each spatial axis (all axes but the batch and channels), "
            f"but has {len(numbers)} at rank {rank}"
        )
    data_format = data_format.upper() if isinstance(data_format, str) else data_format
    widths = around_spatial(in_pairs(numbers, "pad")[::-1], data_format)
    return OPERATOR.spec(widths, mode, value, context)


def emit(spec: PadSpec, shape: Sizes | None = None, dtype: Any = None) -> Call:
    """Return `spec` as a call of `pad`, or raise if Paddle cannot express it."""
    on_all_axes = isinstance(spec, PadSpec) and (
        spec.mode in ("constant", "empty") or not spec.padded_axes
    )
    if on_all_axes and (spatial_widths(spec) is None or min(as_flat(spec.widths)) >= 0):
        spec, mode, fill, notes = ALL_AXES.express(spec, shape, dtype)
        widths, keywords = as_flat(spec.widths), {"mode": mode}
    else:
        spec, mode, fill, notes = OPERATOR.express(spec, shape, dtype)
        spatial = spatial_widths(spec)
        if spatial is None:
            raise OPERATOR.inability(f"{mode} mode pads neither the batch axis nor the channels")
        widths, keywords = as_flat(spatial[0][::-1]), {"mode": mode, "data_format": spatial[1]}
    keywords |= {} if fill is None else {"value": fill}
    code = code_of("paddle.nn.functional.pad", X, widths, **keywords)
    return Call(pad, {"pad": widths, **keywords}, code, notes)


_run = runner(pad, parse)
