"""`torch.nn.functional.pad`."""

from collections.abc import Iterator
from typing import Any, Unpack

from tensorpad.core.limits import Limits, ModeLimits, Problem
from tensorpad.core.sizes import is_at_least
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.call import Call, X, code_of
from tensorpad.dialects.common.casts import checked_cast
from tensorpad.dialects.common.operator import (
    Context,
    Keywords,
    Operator,
    Sizes,
    needed_rank,
    sizes_in,
)
from tensorpad.dialects.common.problems import cropped, empty_axes
from tensorpad.dialects.common.runner import runner
from tensorpad.dialects.common.widths import as_flat, from_last_axis, has_entries, integers

# For each rank, the numbers of axes that `pad` may cover in modes other than constant.
_COVERED = {2: (1,), 3: (1, 2), 4: (2, 3), 5: (3,)}
_RANKS = range(2, 6)

LIMITS = Limits(
    {
        "constant": ModeLimits(negative=True),
        "reflect": ModeLimits(_RANKS, overhang=-1, negative=True),
        "edge": ModeLimits(_RANKS, negative=True),
        "wrap": ModeLimits(_RANKS, overhang=0, negative=True),
    }
)


def _problems(spec: PadSpec, sizes: Sizes, dtype: str | None) -> Iterator[Problem]:
    lacking = ("bool", "uint16", "uint32", "uint64", "float8")
    if spec.mode in ("reflect", "edge") and dtype is not None and dtype.startswith(lacking):
        yield Problem("dtype", f"no {dtype} in {spec.mode} mode")
    for axis in spec.padded_axes if spec.mode == "constant" else ():
        cut, size = cropped(spec, axis), sizes[axis]
        if size is not None and cut > size:
            yield Problem("crop", f"it cannot crop {cut} from axis {axis} of length {size}", axis)


OPERATOR = Operator(
    "PyTorch",
    "flat pairs from the last axis; may stop early",
    Keywords(("pad",), "mode", "value"),
    {
        "constant": ("constant",),
        "reflect": ("reflect",),
        "edge": ("replicate",),
        "wrap": ("circular",),
    },
    LIMITS,
    _problems,
    crops_first=("wrap",),
    convert_fill=checked_cast,
    fill_carrier="float64",
)


def pad(
    input: Any, pad: Any, mode: str = "constant", value: Any = None, *, strict: bool = True
) -> Any:
    """Pad as `torch.nn.functional.pad` does."""
    return _run(input, strict, pad, mode, value)


def parse(
    pad: Any, mode: str = "constant", value: Any = None, **context: Unpack[Context]
) -> PadSpec:
    """Return the pad that `pad` applies. It needs `rank` or `shape`."""
    numbers, rank = integers(pad, "pad"), needed_rank(context)
    spec = OPERATOR.spec(from_last_axis(numbers, "pad", rank), mode, value, context)
    if mode != "constant" and value is not None and (has_entries(value) or value != 0):
        raise OPERATOR.refusal(f"mode {mode!r} takes no value")
    if mode != "constant" and context.get("strict", True):
        reason = _reason_to_refuse(spec, len(numbers) // 2, sizes_in(context))
        if reason:
            raise OPERATOR.refusal(reason)
    return spec


def emit(spec: PadSpec, shape: Sizes | None = None, dtype: Any = None) -> Call:
    """Return `spec` as a call of `pad`, or raise if PyTorch cannot express it."""
    spec, mode, fill, notes = OPERATOR.express(spec, shape, dtype)
    covered = spec.rank - min(spec.padded_axes, default=spec.rank)
    if mode != "constant":
        allowed = _COVERED[spec.rank]
        if covered > allowed[-1]:
            axis = spec.rank - covered
            raise OPERATOR.inability(f"{mode} mode cannot pad axis {axis} at rank {spec.rank}")
        covered = max(covered, allowed[0])
        if reason := _reason_to_refuse(spec, covered, shape):
            raise OPERATOR.inability(reason)
    widths = tuple(as_flat(spec.widths[::-1][:covered]))
    keywords = {"mode": mode} | ({} if fill is None else {"value": fill})
    code = code_of("torch.nn.functional.pad", X, widths, **keywords)
    return Call(pad, {"pad": widths, **keywords}, code, notes)


def _reason_to_refuse(spec: PadSpec, covered: int, shape: Sizes | None) -> str | None:
    """Return why PyTorch refuses a non-constant pad with widths for `covered` axes, or `None`."""
    rank = spec.rank
    if rank > _RANKS[-1]:
        return None  # the dialect does not imitate PyTorch's limit on the rank
    if covered not in _COVERED.get(rank, ()):
        counts = " or ".join(str(2 * count) for count in _COVERED.get(rank, ()))
        takes = f"takes {counts} widths at rank {rank}, not {2 * covered}"
        return f"{spec.mode} mode {takes if counts else 'needs rank 2 or more'}"
    if shape is None or spec.mode == "wrap":
        return None
    for axis in empty_axes(shape):
        if axis > 0 or rank == covered + 1:
            return f"only a batch axis may be empty in {spec.mode} mode, but axis {axis} is"
    ends = list(zip(shape, spec.widths, strict=True))[rank - covered :]
    if all(
        size is not None and is_at_least(0, size + before + after) for size, (before, after) in ends
    ):
        return f"{spec.mode} mode cannot crop every padded axis to nothing"
    return None


_run = runner(pad, parse)
