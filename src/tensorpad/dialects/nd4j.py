"""`pad` and `mirror_pad` of libnd4j, the native library under Deeplearning4j."""

from dataclasses import replace
from typing import Any, Unpack

from tensorpad.backends import backend_for
from tensorpad.backends.deferring import deferrable
from tensorpad.core.arguments import as_int
from tensorpad.core.limits import Limits, ModeLimits
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.call import Call, X, code_of
from tensorpad.dialects.common.casts import cast_halves_via_float32
from tensorpad.dialects.common.operator import Context, Keywords, Operator, Sizes, rank_in
from tensorpad.dialects.common.problems import no_reflecting_empty
from tensorpad.dialects.common.runner import runner
from tensorpad.dialects.common.widths import as_table, flattened, table

_RANKS = range(33)
_MIRRORS = {"reflect": ModeLimits(_RANKS, overhang=-1), "symmetric": ModeLimits(_RANKS, overhang=0)}

LIMITS = Limits({"constant": ModeLimits(_RANKS), **_MIRRORS})
OPERATOR = Operator(
    "libnd4j pad",
    "`[rank, 2]`",
    Keywords(("paddings",), "mode", "value", columns=2),
    {"constant": (0, "CONSTANT"), "reflect": (1, "REFLECT"), "symmetric": (2, "SYMMETRIC")},
    LIMITS,
    no_reflecting_empty,
    ignores_case=True,
    convert_fill=cast_halves_via_float32,
    fill_carrier="float64",
    fill_rank=_RANKS[-1],
    reads_first_of_fill=True,
)
MIRROR_PAD = replace(
    OPERATOR,
    name="libnd4j mirror_pad",
    spellings={"reflect": (0, "REFLECT"), "symmetric": (1, "SYMMETRIC")},
    limits=Limits(_MIRRORS, dtypes=frozenset({"float16", "bfloat16", "float32", "float64"})),
)
OTHER_OPERATORS = (MIRROR_PAD,)


def pad(x: Any, paddings: Any, mode: int | str = 0, value: Any = 0, *, strict: bool = True) -> Any:
    """Pad as libnd4j's `pad` does.

    `value` is a number, or a tensor of the dtype of `x`, of which only the first element counts.
    """
    return _run(x, strict, paddings, mode, value)


@deferrable
def mirror_pad(x: Any, paddings: Any, mode: int | str = 0, *, strict: bool = True) -> Any:
    """Pad as libnd4j's `mirror_pad` does: 0 is reflect, and any other code symmetric."""
    backend = backend_for(x)
    x = backend.as_array(x)
    x = x if backend.dims(x) else x[None]  # a scalar counts as a vector of one
    return _run_mirror_pad(x, strict, paddings, mode)


def parse(
    paddings: Any, mode: int | str = 0, value: Any = 0, **context: Unpack[Context]
) -> PadSpec:
    """Return the pad that `pad` applies."""
    return OPERATOR.spec(table(paddings, "paddings", rank_in(context)), mode, value, context)


def parse_mirror_pad(paddings: Any, mode: int | str = 0, **context: Unpack[Context]) -> PadSpec:
    """Return the pad that `mirror_pad` applies."""
    rank = rank_in(context)
    if rank == 1:
        paddings = [flattened(paddings, "paddings")]  # the two widths may come in any shape
    if not isinstance(mode, str):
        mode = int(bool(mode if isinstance(mode, bool) else as_int(mode, "mode")))
    return MIRROR_PAD.spec(table(paddings, "paddings", rank), mode, None, context)


def emit(spec: PadSpec, shape: Sizes | None = None, dtype: Any = None) -> Call:
    """Return `spec` as a call of `pad`, or raise if libnd4j cannot express it."""
    spec, mode, fill, notes = OPERATOR.express(spec, shape, dtype)
    arguments = {"paddings": as_table(spec.widths), "mode": mode}
    arguments |= {} if fill is None else {"value": fill}
    return Call(pad, arguments, code_of("nd4j.pad", X, **arguments), notes)


_run = runner(pad, parse, OPERATOR, fill_at=2)
_run_mirror_pad = runner(mirror_pad, parse_mirror_pad)
