"""XLA's `Pad`, as `jax.lax.pad` spells it: a constant, with interior and negative widths."""

from typing import Any, Unpack

from tensorpad.core.limits import Limits, ModeLimits
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.call import Call, X, code_of
from tensorpad.dialects.common.casts import exact
from tensorpad.dialects.common.operator import Context, Keywords, Operator, Sizes, rank_in
from tensorpad.dialects.common.runner import runner
from tensorpad.dialects.common.widths import table

LIMITS = Limits({"constant": ModeLimits(negative=True)}, interior=True)
OPERATOR = Operator(
    "XLA",
    "(low, high, interior) for each axis",
    Keywords(("padding_config",), None, "padding_value", columns=3),
    {"constant": ("constant",)},
    LIMITS,
    fill_rank=0,
    convert_numpy_fill=exact,
)


def pad(operand: Any, padding_value: Any, padding_config: Any, *, strict: bool = True) -> Any:
    """Pad as `jax.lax.pad` does. A Python or NumPy number takes the operand's dtype."""
    return _run(operand, strict, padding_value, padding_config)


def parse(padding_value: Any, padding_config: Any, **context: Unpack[Context]) -> PadSpec:
    """Return the pad that `pad` applies."""
    rows = table(padding_config, "padding_config", rank_in(context), columns=3)
    widths, interior = [row[:2] for row in rows], [row[2] for row in rows]
    return OPERATOR.spec(widths, "constant", padding_value, context, interior)


def emit(spec: PadSpec, shape: Sizes | None = None, dtype: Any = None) -> Call:
    """Return `spec` as a call of `pad`, or raise if XLA cannot express it."""
    spec, _, fill, notes = OPERATOR.express(spec, shape, dtype)
    config = [(*pair, gap) for pair, gap in zip(spec.widths, spec.interior, strict=True)]
    fill = 0 if fill is None else fill
    code = code_of("jax.lax.pad", X, code_of("x.dtype.type", fill), config)
    return Call(pad, {"padding_value": fill, "padding_config": config}, code, notes)


_run = runner(pad, parse, OPERATOR, fill_at=0)
