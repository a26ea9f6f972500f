"""Paddle-Lite's `pad2d`, `pad3d` and `pad`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Unpack

from tensorpad.core.errors import PadError
from tensorpad.core.limits import Limits, ModeLimits, Problem, length_problems
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.call import Call, X, code_of
from tensorpad.dialects.common.casts import cast_from_float32
from tensorpad.dialects.common.data_format import around_spatial, spatial_widths
from tensorpad.dialects.common.operator import Context, Keywords, Operator, Sizes, rank_in
from tensorpad.dialects.common.problems import empty_axes
from tensorpad.dialects.common.runner import runner
from tensorpad.dialects.common.widths import as_flat, in_pairs, integers

_INT32_MAX = 2**31 - 1
_PLANES, _VOLUMES = range(4, 5), range(5, 6)


def _reflection_limit(spec: PadSpec, sizes: Sizes, dtype: str | None) -> Iterator[Problem]:
    """The host kernel allows a reflection of `2 * (n - 1)` before an axis, and `n - 1` after it.

    That is because it mirrors each index at the start first, and then at the end.
    """
    for axis in spec.extended_axes if spec.mode == "reflect" else ():
        before, after = spec.widths[axis]
        needed = max((before + 1) // 2, after) + 1
        yield from length_problems("reflect", (before, after), axis, sizes[axis], needed)


def _arm_defects(spec: PadSpec, sizes: Sizes, dtype: str | None) -> Iterator[Problem]:
    """Yield the defects that the Arm kernel of `pad2d` has, and the host kernel does not."""
    if any(min(pair) < 0 for pair in spec.widths):
        yield Problem("defect", "on Arm, a negative width makes it write outside its output")
    spatial = spatial_widths(spec) if spec.mode == "edge" and spec.rank == 4 else None
    # The kernel compares the widths with the lengths of axes 2 and 3, even for NHWC.
    for axis, pair in enumerate(spatial[0] if spatial else (), 2):
        if (widest := max(pair)) or sizes[axis] == 0:
            yield from length_problems("on Arm, edge", widest, axis, sizes[axis], widest + 1)


def _pad3d_defects(spec: PadSpec, sizes: Sizes, dtype: str | None) -> Iterator[Problem]:
    if spec.mode == "constant" and any(min(pair) < 0 for pair in spec.widths):
        yield Problem("defect", "a negative width crashes it in constant mode")
    if spec.mode != "constant" and set(empty_axes(sizes)) - {0}:
        yield Problem("defect", f"it aborts on an empty input in {spec.mode} mode")
    if spec.uses_fill and not spec.fills_with_zero:
        yield Problem("defect", "it gives wrong values for any fill but zero")


def _pad_defects(spec: PadSpec, sizes: Sizes, dtype: str | None) -> Iterator[Problem]:
    for axis in empty_axes(sizes):
        if axis not in spec.extended_axes:
            yield Problem("defect", "it aborts when the result is empty", axis)


PAD2D = Operator(
    "Paddle-Lite pad2d",
    "top, bottom, left, right",
    Keywords(("paddings",), "mode", "value"),
    {"constant": ("constant", 0), "reflect": ("reflect", 1), "edge": ("edge", 2)},
    Limits(
        {
            "constant": ModeLimits(_PLANES, negative=True),
            "reflect": ModeLimits(_PLANES, overhang=-1, negative=True),
            "edge": ModeLimits(_PLANES, negative=True),
        },
        max_width=_INT32_MAX,
        dtypes=frozenset({"float32"}),
    ),
    _arm_defects,
    convert_fill=cast_from_float32,
    fill_carrier="float32",
)
PAD3D = replace(
    PAD2D,
    name="Paddle-Lite pad3d",
    order="left, right, top, bottom, front, back",
    spellings={**PAD2D.spellings, "edge": ("replicate", 2), "wrap": ("circular", 3)},
    limits=replace(
        PAD2D.limits,
        modes={
            "constant": ModeLimits(_VOLUMES, negative=True),
            "reflect": ModeLimits(_VOLUMES, overhang=-1, negative=True),
            "edge": ModeLimits(_VOLUMES, negative=True),
            "wrap": ModeLimits(_VOLUMES, negative=True),
        },
    ),
    more_problems=_pad3d_defects,
)
LIMITS = Limits(
    {"constant": ModeLimits(range(1, 7))},
    max_width=_INT32_MAX,
    dtypes=frozenset({"float32", "int32", "int64"}),
)
OPERATOR = replace(
    PAD2D,
    name="Paddle-Lite pad",
    order="flat pairs from axis 0",
    spellings={"constant": ("constant", 0)},
    limits=LIMITS,
    more_problems=_pad_defects,
)
OTHER_OPERATORS = (PAD2D, PAD3D)
# `pad2d` follows the host kernel, which has fewer defects. `emit` uses `PAD2D`, which allows only
# what is also right on Arm.
_HOST_PAD2D = replace(
    PAD2D,
    limits=replace(
        PAD2D.limits, modes={**PAD2D.limits.modes, "reflect": ModeLimits(_PLANES, negative=True)}
    ),
    more_problems=_reflection_limit,
)


def pad2d(
    x: Any,
    paddings: Any = (0, 0, 0, 0),
    mode: str | int = "constant",
    pad_value: Any = 0.0,
    data_format: str = "NCHW",
    *,
    strict: bool = True,
) -> Any:
    """Pad an array of rank 4 by (top, bottom, left, right)."""
    return _run_pad2d(x, strict, paddings, mode, pad_value, data_format)


def pad3d(
    x: Any,
    paddings: Any = (0, 0, 0, 0, 0, 0),
    mode: str | int = "constant",
    value: Any = 0.0,
    data_format: str = "NCDHW",
    *,
    strict: bool = True,
) -> Any:
    """Pad an array of rank 5 by (left, right, top, bottom, front, back)."""
    return _run_pad3d(x, strict, paddings, mode, value, data_format)


def pad(x: Any, paddings: Any, pad_value: Any = 0.0, *, strict: bool = True) -> Any:
    """Pad with a constant, by flat pairs from axis 0."""
    return _run_pad(x, strict, paddings, pad_value)


def parse(
    paddings: Any,
    mode: str | int = "constant",
    value: Any = 0.0,
    data_format: str | None = None,
    pad_value: Any = None,
    **context: Unpack[Context],
) -> PadSpec:
    """Return the pad of the operator that takes this many widths. It needs `rank` or `shape`.

    The fill has two names, as in the operators: `value` and `pad_value`.
    """
    value = value if pad_value is None else pad_value
    count, rank = len(integers(paddings, "paddings")), rank_in(context)
    if (rank, count) == (4, 4):
        return _parse_pad2d(paddings, mode, value, data_format, **context)
    if (rank, count) == (5, 6):
        return _parse_pad3d(paddings, mode, value, data_format, **context)
    if rank is None or count != 2 * rank:
        raise PadError(
            "Paddle-Lite takes 4 widths at rank 4 (pad2d), 6 at rank 5 (pad3d) or two for each "
            f"axis (pad), not {count} at {'an unknown rank' if rank is None else f'rank {rank}'}"
        )
    return _parse_pad(paddings, mode, value, **context)


def _parse_pad2d(
    paddings: Any, mode: str | int, value: Any, data_format: str | None, **context: Unpack[Context]
) -> PadSpec:
    spatial = in_pairs(integers(paddings, "paddings", 4), "paddings")
    return _HOST_PAD2D.spec(around_spatial(spatial, data_format), mode, value, context)


def _parse_pad3d(
    paddings: Any, mode: str | int, value: Any, data_format: str | None, **context: Unpack[Context]
) -> PadSpec:
    spatial = in_pairs(integers(paddings, "paddings", 6), "paddings")[::-1]
    return PAD3D.spec(around_spatial(spatial, data_format), mode, value, context)


def _parse_pad(paddings: Any, mode: str | int, value: Any, **context: Unpack[Context]) -> PadSpec:
    return OPERATOR.spec(in_pairs(integers(paddings, "paddings"), "paddings"), mode, value, context)


def _parse_constant_pad(paddings: Any, value: Any, **context: Unpack[Context]) -> PadSpec:
    return _parse_pad(paddings, "constant", value, **context)


def emit(spec: PadSpec, shape: Sizes | None = None, dtype: Any = None) -> Call:
    """Return `spec` as a call of `pad2d`, `pad3d` or `pad`, or raise if none can express it."""
    refusals = []
    for emit_one in (_emit_pad, _emit_spatial):
        try:
            return emit_one(spec, shape, dtype)
        except PadError as error:
            refusals.append(str(error))
    raise PadError("; ".join(dict.fromkeys(refusals)))


def _emit_pad(spec: PadSpec, shape: Sizes | None, dtype: Any) -> Call:
    spec, _, fill, notes = OPERATOR.express(spec, shape, dtype)
    arguments = {"paddings": as_flat(spec.widths), "pad_value": 0.0 if fill is None else fill}
    return Call(pad, arguments, code_of("paddle_lite.pad", X, **arguments), notes)


def _emit_spatial(spec: PadSpec, shape: Sizes | None, dtype: Any) -> Call:
    planar = getattr(spec, "rank", 0) <= 4
    operator, function = (PAD2D, pad2d) if planar else (PAD3D, pad3d)
    spec, mode, fill, notes = operator.express(spec, shape, dtype)
    spatial = spatial_widths(spec)
    if spatial is None:
        raise operator.inability("it pads neither the batch axis nor the channels")
    widths, data_format = spatial
    arguments = {"paddings": as_flat(widths if planar else widths[::-1]), "mode": mode}
    arguments |= {} if fill is None else {"pad_value" if planar else "value": fill}
    arguments["data_format"] = data_format
    code = code_of(f"paddle_lite.{function.__name__}", X, **arguments)
    return Call(function, arguments, code, notes)


_run_pad2d = runner(pad2d, _parse_pad2d)
_run_pad3d = runner(pad3d, _parse_pad3d)
_run_pad = runner(pad, _parse_constant_pad)
