"""A Pad moved to rank 4, the one rank that every accelerator takes."""

from typing import NamedTuple

from tensorpad.core.spec import PadSpec
from tensorpad.models.pads import Shape, padded_shape
from tensorpad.models.steps import Reshape, Squeeze, Step, Unsqueeze

_RANK = 4


class Detour(NamedTuple):
    there: Step
    spec: PadSpec
    back: Step


def through_rank_four(spec: PadSpec, shape: Shape) -> Detour | None:
    """Return a reshape to rank 4, the pad at that rank and the reshape back, or else `None`."""
    result = padded_shape(shape, spec)
    if spec.rank == _RANK or 0 in shape or 0 in result:
        return None
    if spec.rank < _RANK:
        count = _RANK - spec.rank
        lifted = (1,) * count + shape
        if shape.count(None) > 1:
            return Detour(Unsqueeze(0, count, lifted), spec.lift(_RANK), Squeeze(0, count, result))
        return Detour(Reshape(0, lifted), spec.lift(_RANK), Reshape(0, result))
    if shape.count(None) > 1:
        return None
    sizes, widths = list(shape), list(spec.widths)
    while len(sizes) > _RANK:
        axis = _mergeable(sizes, widths, spec.mode)
        if axis is None:
            return None
        outer, inner = sizes[axis : axis + 2]
        before, after = widths[axis]
        merged = (before * (inner or 0), after * (inner or 0))
        widths[axis : axis + 2] = [merged if any(widths[axis]) else widths[axis + 1]]
        sizes[axis : axis + 2] = [outer and inner and outer * inner]
    inner_spec = PadSpec(
        widths, spec.mode or "constant", fill=spec.fill, crop_first=spec.crop_first
    )
    return Detour(Reshape(0, tuple(sizes)), inner_spec, Reshape(0, result))


def _mergeable(
    sizes: list[int | None], widths: list[tuple[int, int]], mode: str | None
) -> int | None:
    """Return an axis that can be merged with the next without changing the result."""
    padded = [any(pair) for pair in widths]
    pairs = range(len(sizes) - 1)
    for axis in pairs:
        if not padded[axis] and (sizes[axis] == 1 or not padded[axis + 1]):
            return axis
    for axis in pairs:
        # Constant and wrap mode keep the order within each row. So padding by n rows is the same as
        # padding the flattened rows by n times the row length.
        keeps_rows = mode in ("constant", "wrap") and sizes[axis + 1] is not None
        if not padded[axis + 1] and (sizes[axis + 1] == 1 or keeps_rows):
            return axis
    return None
