"""MegEngine's `functional.nn.pad`, and the parameters of its `Padding` operator."""

from collections.abc import Mapping
from typing import Any, Unpack

from tensorpad.core.errors import PadError
from tensorpad.core.fills import leaves
from tensorpad.core.limits import Limits, ModeLimits
from tensorpad.core.sizes import is_zero
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.call import Call, X, code_of
from tensorpad.dialects.common.casts import cast_from_float32
from tensorpad.dialects.common.operator import Context, Keywords, Operator, Sizes, needed_rank
from tensorpad.dialects.common.problems import unwritten_if_empty
from tensorpad.dialects.common.runner import runner
from tensorpad.dialects.common.widths import table

_RANKS = range(1, 8)
_OFFSETS = [(f"front_offset_dim{axis}", f"back_offset_dim{axis}") for axis in range(_RANKS[-1])]

LIMITS = Limits(
    {
        "constant": ModeLimits(_RANKS),
        "reflect": ModeLimits(_RANKS, overhang=-1),
        "edge": ModeLimits(_RANKS),
    },
    max_width=2**32 - 1,
    dtypes=frozenset({"float32", "float16", "bfloat16", "int32", "int16", "int8", "uint8"}),
)
OPERATOR = Operator(
    "MegEngine",
    "pairs from axis 0; may stop early",
    Keywords(("pad_width",), "mode", "constant_value", columns=2),
    {"constant": ("constant", 2), "reflect": ("reflect", 1), "edge": ("replicate", "edge", 0)},
    LIMITS,
    unwritten_if_empty,
    ignores_case=True,
    convert_fill=cast_from_float32,
    fill_carrier="float32",
)


def pad(
    src: Any,
    pad_width: Any,
    mode: str | int = "constant",
    constant_value: Any = 0.0,
    *,
    strict: bool = True,
) -> Any:
    """Pad as `megengine.functional.nn.pad` does. `mode` may also be the operator's code."""
    return _run(src, strict, pad_width, mode, constant_value)


def parse(
    pad_width: Any,
    mode: str | int = "constant",
    constant_value: Any = 0.0,
    **context: Unpack[Context],
) -> PadSpec:
    """Return the pad that `pad` applies. It needs `rank` or `shape`."""
    pairs, rank = table(pad_width, "pad_width"), needed_rank(context)
    if context.get("strict", True) and not all(map(is_zero, leaves(pairs[rank:]))):
        # MegEngine silently ignores the extra pairs, which would hide the caller's mistake.
        raise PadError(f"pad_width pads {len(pairs)} axes, but the array has rank {rank}")
    widths = pairs[:rank] + [(0, 0)] * (rank - len(pairs))
    return OPERATOR.spec(widths, mode, constant_value, context)


def emit(spec: PadSpec, shape: Sizes | None = None, dtype: Any = None) -> Call:
    """Return `spec` as a call of `pad`, or raise if MegEngine cannot express it."""
    spec, mode, fill, notes = OPERATOR.express(spec, shape, dtype)
    keywords = {"mode": mode} | ({} if fill is None else {"constant_value": fill})
    code = code_of("megengine.functional.nn.pad", X, spec.widths, **keywords)
    return Call(pad, {"pad_width": spec.widths, **keywords}, code, notes)


def from_params(params: Mapping[str, Any], **context: Unpack[Context]) -> PadSpec:
    """Read the operator's parameters. Those left out have MegEngine's defaults."""
    known = {"padding_val", "padding_mode"}.union(*_OFFSETS)
    if unknown := sorted(set(params) - known):
        raise PadError(f"MegEngine's Padding has no parameter {unknown[0]!r}")
    pairs = [(params.get(front, 0), params.get(back, 0)) for front, back in _OFFSETS]
    while pairs and pairs[-1] == (0, 0):
        pairs.pop()
    return parse(pairs, params.get("padding_mode", 2), params.get("padding_val", 0.0), **context)


def to_params(spec: PadSpec, shape: Sizes | None = None, dtype: Any = None) -> dict[str, Any]:
    """Return the operator's seven front and seven back offsets, its fill and its mode's code."""
    spec, mode, fill, _ = OPERATOR.express(spec, shape, dtype)
    widths = [*spec.widths, *[(0, 0)] * (len(_OFFSETS) - spec.rank)]
    pairs = list(zip(_OFFSETS, widths, strict=True))
    return {names[side]: pair[side] for side in (0, 1) for names, pair in pairs} | {
        "padding_val": 0.0 if fill is None else float(fill),
        "padding_mode": OPERATOR.spellings[OPERATOR.mode_of(mode)][-1],
    }


_run = runner(pad, parse)
