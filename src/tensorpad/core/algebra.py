"""Pads moved to other axes, and two pads joined into one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tensorpad.core.arguments import as_int, parse_axes, spread
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import fill_key
from tensorpad.core.inference import known_sizes
from tensorpad.core.layouts import permutation
from tensorpad.core.modes import FILL_MODES
from tensorpad.core.runs import AxisMap
from tensorpad.core.shapes import checked_axis_map
from tensorpad.core.spec import PadSpec

# Longer axes merge only by the rules that hold for every length.
_LONGEST_COMPARED = 1 << 20
# These repeat one value, so the extension of an extension is the same extension.
_FLAT_MODES = (*FILL_MODES, "edge")


def permute(spec: PadSpec, source: str, target: str) -> PadSpec:
    """Return `spec`, written for the layout `source`, for the layout `target`."""
    order = permutation(source, target, spec.rank)
    return lift(spec, spec.rank, [order.index(axis) for axis in range(spec.rank)])


def lift(spec: PadSpec, rank: int, axes: Sequence[int] | None = None) -> PadSpec:
    """Return `spec` with its axes at `axes` among `rank`. The other axes are left alone."""
    rank = as_int(rank, "rank")
    if rank < spec.rank:
        raise PadError(f"a pad of rank {spec.rank} cannot be lifted to the lower rank {rank}")
    places = parse_axes(range(rank - spec.rank, rank) if axes is None else axes, rank)
    if len(places) != spec.rank:
        raise PadError(f"axes has {len(places)} entries for a pad of rank {spec.rank}")
    return PadSpec(
        spread(spec.widths, places, rank, (0, 0)),
        spread(spec.modes, places, rank, spec.mode or "constant"),
        fill=_moved_fill(spec, places, rank),
        interior=spread(spec.interior, places, rank, 0),
        crop_first=spec.crop_first,
    )


def _fill_axes(spec: PadSpec) -> list[int]:
    """The axes along which the fill varies."""
    shape = np.array(spec.fill, object).shape if isinstance(spec.fill, tuple) else ()
    axes = [axis for axis, length in enumerate(shape, spec.rank - len(shape)) if length != 1]
    # A tuple that does not broadcast is one value of a structured dtype.
    return axes if len(shape) <= spec.rank and set(axes).isdisjoint(spec.padded_axes) else []


def _moved_fill(spec: PadSpec, places: Sequence[int], rank: int) -> Any:
    varying = _fill_axes(spec)
    if not varying:
        return spec.fill
    values = np.array(spec.fill, object, ndmin=rank)
    values = np.moveaxis(values, range(rank - spec.rank, rank), places)
    return values.reshape(values.shape[min(places[axis] for axis in varying) :])


class _Axis(NamedTuple):
    """The pad of one axis of any length."""

    before: int
    after: int
    mode: str
    interior: int
    crop_first: bool

    @property
    def extends(self) -> bool:
        return self.before > 0 or self.after > 0 or self.interior > 0

    @property
    def depends_on_order(self) -> bool:
        """Whether cropping first can give other values than padding first."""
        return self.mode not in _FLAT_MODES and self.before * self.after < 0

    def on(self, axis: int, size: int) -> AxisMap:
        axis_map = AxisMap(size, self.before, self.after, self.mode, self.interior)
        return checked_axis_map(axis, axis_map, self.crop_first)


def merge(
    first: PadSpec, second: PadSpec, shape: Sequence[int | None] | None = None
) -> PadSpec | None:
    """Return one pad that equals `first` and then `second` wherever they have a result."""
    if not isinstance(second, PadSpec):
        raise PadTypeError(f"a PadSpec merges with a PadSpec, not with {type(second).__name__}")
    sizes = known_sizes([None] * first.rank if shape is None else shape) or []
    if second.rank != first.rank or len(sizes) != first.rank:
        other = second.rank if second.rank != first.rank else len(sizes)
        raise PadError(f"the first pad is for rank {first.rank}, not {other}")
    if not _fills_agree(first, second):
        return None
    fill = first.fill if first.uses_fill else second.fill
    for crop_first in (False, True):
        axes = [
            _merge_axis(axis, size, _axis(first, axis), _axis(second, axis), crop_first)
            for axis, size in enumerate(sizes)
        ]
        merged = [axis for axis in axes if axis is not None]
        if len(merged) == first.rank:
            return PadSpec(
                [(axis.before, axis.after) for axis in merged],
                [axis.mode for axis in merged],
                fill=fill,
                interior=[axis.interior for axis in merged],
                crop_first=crop_first,
            )
    return None


def _axis(spec: PadSpec, axis: int) -> _Axis:
    return _Axis(*spec.widths[axis], spec.modes[axis], spec.interior[axis], spec.crop_first)


def _fills_agree(first: PadSpec, second: PadSpec) -> bool:
    for spec, other in ((first, second), (second, first)):
        if spec.uses_fill and not set(_fill_axes(spec)).isdisjoint(other.padded_axes):
            return False
    mine, theirs = _fills_written(first), _fills_written(second)
    return not mine or not theirs or len(mine | theirs) == 1


def _fills_written(spec: PadSpec) -> set[object]:
    modes = {spec.modes[axis] for axis in spec.extended_axes}.intersection(FILL_MODES)
    key = 0 if spec.fills_with_zero else fill_key(spec.fill)
    return {(mode, key if mode == "constant" else None) for mode in modes}


def _merge_axis(
    axis: int, size: int | None, first: _Axis, second: _Axis, crop_first: bool
) -> _Axis | None:
    stride = second.interior + 1
    merged = _Axis(
        first.before * stride + second.before,
        first.after * stride + second.after,
        first.mode if first.extends or not second.extends else second.mode,
        (first.interior + 1) * stride - 1,
        crop_first,
    )
    if _holds_for_any_length(first, second, merged):
        return merged
    if size is None:
        return None
    inner = first.on(axis, size)
    outer = second.on(axis, inner.length)
    if max(inner.length, outer.length) > _LONGEST_COMPARED:
        return None
    middle = list(_sources(inner))
    wanted = [None if index is None else middle[index] for index in _sources(outer)]
    for mode in ["constant"] if merged.interior else [merged.mode, second.mode]:
        candidate = merged._replace(mode=mode)
        with suppress(PadError):  # the candidate may have no result
            if list(_sources(candidate.on(axis, size))) == wanted:
                return candidate
    return None


def _holds_for_any_length(first: _Axis, second: _Axis, merged: _Axis) -> bool:
    if first.before < 0 < second.before or first.after < 0 < second.after:
        return False  # the sum would bring back what was cropped
    if second.interior and (first.before or first.after):
        return False  # an empty axis would come out too long
    continues = first.mode == second.mode and first.mode in _FLAT_MODES
    if first.extends and second.extends and not continues:
        return False
    if merged.mode in FILL_MODES:
        return True
    if merged.mode == "edge":
        # Cropping first gives the same values, but fails where nothing is left.
        same_crop = any(p.crop_first and p[:2] == merged[:2] for p in (first, second))
        return not merged.crop_first or merged.before * merged.after >= 0 or same_crop
    return not merged.extends or _source_crop(merged) == _crop_before_extending(first, second)


def _source_crop(pad: _Axis) -> tuple[int, int]:
    """What is cut from each end of the data before it is mirrored or wrapped."""
    cuts = pad.crop_first and pad.depends_on_order
    return (min(pad.before, 0), min(pad.after, 0)) if cuts else (0, 0)


def _crop_before_extending(first: _Axis, second: _Axis) -> tuple[int, int]:
    if first.extends:
        return _source_crop(first)
    front, back = _source_crop(second)
    return first.before + front, first.after + back


def _sources(axis_map: AxisMap) -> Iterator[int | None]:
    for length, start, step in axis_map.runs():
        if start is None or not step:
            yield from [start] * length
        else:
            yield from range(start, start + length * step, step)
