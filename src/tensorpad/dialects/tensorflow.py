"""`tf.pad`: TensorFlow's `Pad`, `PadV2` and `MirrorPad`."""

from collections.abc import Iterator
from typing import Any, Unpack

from tensorpad.core.fills import fill_key
from tensorpad.core.limits import Limits, ModeLimits, Problem
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.call import Call, X, code_of
from tensorpad.dialects.common.casts import cast, wrap_integers
from tensorpad.dialects.common.operator import Context, Keywords, Operator, Sizes, rank_in
from tensorpad.dialects.common.problems import merged_rank, no_reflecting_empty
from tensorpad.dialects.common.runner import runner
from tensorpad.dialects.common.widths import as_table, table

LIMITS = Limits(
    {
        "constant": ModeLimits(range(9)),
        "reflect": ModeLimits(range(6), overhang=-1),
        "symmetric": ModeLimits(range(6), overhang=0),
    }
)


def _problems(spec: PadSpec, sizes: Sizes, dtype: str | None) -> Iterator[Problem]:
    yield from no_reflecting_empty(spec, sizes, dtype)
    if fill_key(spec.fill) == fill_key(-0.0) and spec.uses_fill:
        yield Problem("defect", "tf.pad writes 0.0 for the fill -0.0")
    if merged_rank(spec) > 6:
        yield Problem("rank", "at most 6 axes may remain once unpadded neighbours are merged")


OPERATOR = Operator(
    "TensorFlow",
    "`[rank, 2]`",
    Keywords(("paddings",), "mode", "constant_values", columns=2),
    {"constant": ("CONSTANT",), "reflect": ("REFLECT",), "symmetric": ("SYMMETRIC",)},
    LIMITS,
    _problems,
    ignores_case=True,
    convert_fill=wrap_integers,
    fill_rank=0,
    convert_numpy_fill=cast,
)


def pad(
    tensor: Any,
    paddings: Any,
    mode: str = "CONSTANT",
    constant_values: Any = 0,
    *,
    strict: bool = True,
) -> Any:
    """Pad as `tf.pad` does."""
    return _run(tensor, strict, paddings, mode, constant_values)


def parse(
    paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0, **context: Unpack[Context]
) -> PadSpec:
    """Return the pad that `pad` applies."""
    widths = table(paddings, "paddings", rank_in(context))
    return OPERATOR.spec(widths, mode, constant_values, context)


def emit(spec: PadSpec, shape: Sizes | None = None, dtype: Any = None) -> Call:
    """Return `spec` as a call of `pad`, or raise if TensorFlow cannot express it."""
    spec, mode, fill, notes = OPERATOR.express(spec, shape, dtype)
    paddings = as_table(spec.widths)
    keywords = {"mode": mode} | ({} if fill is None else {"constant_values": fill})
    code = code_of("tf.pad", X, paddings, **keywords)
    return Call(pad, {"paddings": paddings, **keywords}, code, notes)


_run = runner(pad, parse, OPERATOR, fill_at=2)
