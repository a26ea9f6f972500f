"""MNN's `Padding` operator, and its lowering to Huawei's HiAI."""

from collections.abc import Iterator
from typing import Any, Unpack

from tensorpad.core.errors import PadError
from tensorpad.core.limits import Limits, ModeLimits, Problem
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.call import Call, Code, X, code_of
from tensorpad.dialects.common.operator import Context, Keywords, Operator, Sizes, rank_in
from tensorpad.dialects.common.problems import merged_rank, unwritten_if_empty
from tensorpad.dialects.common.runner import runner
from tensorpad.dialects.common.widths import as_flat, as_table, flattened, in_pairs
from tensorpad.dialects.hiai import to_hiai

__all__ = ["LIMITS", "OPERATOR", "emit", "pad", "parse", "to_hiai"]

_RANKS = range(1, 10)

LIMITS = Limits(
    {
        "constant": ModeLimits(_RANKS, negative=True),
        "reflect": ModeLimits(_RANKS, overhang=-1, negative=True),
        "symmetric": ModeLimits(_RANKS, overhang=0, negative=True),
        "edge": ModeLimits(_RANKS, negative=True),
    },
    max_width=2**31 - 1,
    dtypes=frozenset({"float32", "int32", "uint8"}),
)


def _defects(spec: PadSpec, sizes: Sizes, dtype: str | None) -> Iterator[Problem]:
    if any(min(pair) < 0 for pair in spec.widths):
        yield Problem("defect", "its results for negative widths are often wrong")
    # MNN merges adjacent unpadded axes, and then pads only the last three axes correctly.
    outer = merged_rank(spec) - (0 not in spec.padded_axes) > 3
    if outer and not (spec.mode == "constant" and spec.fills_with_zero):
        yield Problem(
            "defect",
            "it pads only the last three axes correctly, counting adjacent unpadded axes as one",
        )
    yield from unwritten_if_empty(spec, sizes, dtype)


OPERATOR = Operator(
    "MNN",
    "pairs from axis 0, flat or `[rank, 2]`",
    Keywords(("paddings",), "mode", "constant_value"),
    {
        "constant": ("CONSTANT", 0),
        "reflect": ("REFLECT", 1),
        "symmetric": ("SYMMETRIC", 2),
        "edge": ("EDGE", 3),
    },
    LIMITS,
    _defects,
    ignores_case=True,
    fill_rank=1,
)


def pad(
    x: Any,
    paddings: Any,
    mode: str | int = "CONSTANT",
    constant_value: Any = None,
    *,
    strict: bool = True,
) -> Any:
    """Pad as MNN's `Padding` does. `constant_value` is the operator's third input."""
    return _run(x, strict, paddings, mode, constant_value)


def parse(
    paddings: Any,
    mode: str | int = "CONSTANT",
    constant_value: Any = None,
    **context: Unpack[Context],
) -> PadSpec:
    """Return the pad that `pad` applies. Like MNN, it ignores numbers beyond the rank."""
    if paddings is None:
        raise PadError("paddings is None; widths that are known only at run time are not supported")
    if hasattr(paddings, "read_as_tuple"):  # MNN's own `Var`, which NumPy cannot read
        paddings = paddings.read_as_tuple()
    numbers, rank = flattened(paddings, "paddings"), rank_in(context)
    widths = in_pairs(numbers if rank is None else numbers[: 2 * rank], "paddings")
    return OPERATOR.spec(widths, mode, constant_value, context)


def emit(spec: PadSpec, shape: Sizes | None = None, dtype: Any = None) -> Call:
    """Return `spec` as a call of `pad`, or raise if MNN cannot express it."""
    spec, mode, fill, notes = OPERATOR.express(spec, shape, dtype)
    arguments: dict[str, Any] = {"paddings": as_table(spec.widths), "mode": mode}
    if fill is not None:
        arguments["constant_value"] = fill
    if fill is None and mode != "EDGE":
        kinds = Code("MNN.expr.NCHW"), Code("MNN.expr.int")
        paddings = code_of("MNN.expr.const", as_flat(spec.widths), [spec.rank, 2], *kinds)
        code = code_of("MNN.expr.pad", X, paddings, Code(f"MNN.expr.{mode}"))
    else:
        code = code_of("mnn.pad", X, **arguments)
        notes.append(
            "MNN.expr.pad has no fill and no EDGE mode; use a Padding operator in a model file"
        )
    return Call(pad, arguments, code, notes)


_run = runner(pad, parse, OPERATOR, fill_at=2)
