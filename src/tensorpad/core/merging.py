"""Two pads joined into one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from tensorpad.core.errors import PadError
from tensorpad.core.geometry import Geometry
from tensorpad.core.modes import FILL_MODES
from tensorpad.core.runs import AxisMap

# Up to this length, a merge can be proved by comparing the index maps element by element. Longer
# axes merge only by the rules that hold for every length.
_LONGEST_COMPARED = 1 << 20
# These modes repeat one value, so padding twice equals padding once by the summed widths.
_FLAT_MODES = (*FILL_MODES, "edge")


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
        return axis_map.checked(axis, self.crop_first)


def merge(first: Geometry, second: Geometry, sizes: Sequence[int | None]) -> Geometry | None:
    """Return one pad that equals `first` followed by `second`, or `None` if none is found.

    The two need to agree only on inputs for which `first` and `second` do not raise.
    """
    for crop_first in (False, True):
        axes = [
            _merge_axis(axis, size, _axis(first, axis), _axis(second, axis), crop_first)
            for axis, size in enumerate(sizes)
        ]
        merged = [axis for axis in axes if axis is not None]
        if len(merged) == len(sizes):
            return Geometry(
                tuple((axis.before, axis.after) for axis in merged),
                tuple(axis.mode for axis in merged),
                tuple(axis.interior for axis in merged),
                crop_first,
            )
    return None


def _axis(pad: Geometry, axis: int) -> _Axis:
    return _Axis(*pad.widths[axis], pad.modes[axis], pad.interior[axis], pad.crop_first)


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
        with suppress(PadError):  # the candidate may be invalid for this length
            if list(_sources(candidate.on(axis, size))) == wanted:
                return candidate
    return None


def _holds_for_any_length(first: _Axis, second: _Axis, merged: _Axis) -> bool:
    if first.before < 0 < second.before or first.after < 0 < second.after:
        return False  # adding the widths would bring back cropped elements
    if second.interior and (first.before or first.after):
        return False  # for an empty input, the merged pad would give a longer result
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
