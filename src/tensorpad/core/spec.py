"""`PadSpec`: a pad as immutable data, apart from any array or framework."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from tensorpad.core.arguments import Widths, as_plain, is_sequence, parse_arguments
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import fill_key, freeze_fill
from tensorpad.core.modes import COPY_MODES
from tensorpad.core.runs import AxisMap
from tensorpad.core.shapes import checked_axis_map


@dataclass(frozen=True, init=False, eq=False, repr=False)
class PadSpec:
    """A pad of arrays of one rank. Apply it with `tp.pad(array, spec)`.

    `widths` is one (before, after) pair per axis. Given `rank`, it may be anything that `tp.pad`
    takes. The other arguments are those of `tp.pad`, in the modes that only move data.
    """

    widths: Widths
    modes: tuple[str, ...]
    fill: Any
    interior: tuple[int, ...]
    crop_first: bool

    def __init__(
        self,
        widths: Any,
        mode: str | Sequence[str] = "constant",
        *,
        fill: Any = None,
        interior: int | Sequence[int] = 0,
        crop_first: bool = False,
        axes: int | Sequence[int] | None = None,
        rank: int | None = None,
    ) -> None:
        if rank is None:
            widths = as_plain(widths)
            pairs = is_sequence(widths) and all(is_sequence(as_plain(pair)) for pair in widths)
            if not pairs or axes is not None:
                raise PadTypeError("PadSpec needs one (before, after) pair per axis, or rank=")
            rank = len(widths)
        parsed = parse_arguments(rank, widths, mode, axes, interior, COPY_MODES)
        object.__setattr__(self, "widths", parsed.widths)
        object.__setattr__(self, "modes", parsed.modes)
        object.__setattr__(self, "fill", freeze_fill(fill))
        object.__setattr__(self, "interior", parsed.interior)
        object.__setattr__(self, "crop_first", bool(crop_first))

    @property
    def rank(self) -> int:
        return len(self.widths)

    @property
    def padded_axes(self) -> tuple[int, ...]:
        """The axes that change: extended, cropped or spread out."""
        return tuple(a for a in range(self.rank) if self.widths[a] != (0, 0) or self.interior[a])

    @property
    def extended_axes(self) -> tuple[int, ...]:
        """The axes that gain elements. Only there does the mode matter."""
        return tuple(a for a in range(self.rank) if max(self.widths[a]) > 0 or self.interior[a])

    @property
    def mode(self) -> str | None:
        """The one mode that the pad needs, or `None` if its axes need several."""
        needed = {self.modes[axis] for axis in self.extended_axes}
        if not needed:
            return self.modes[0] if len(set(self.modes)) == 1 else "constant"
        return needed.pop() if len(needed) == 1 else None

    @property
    def uses_fill(self) -> bool:
        """Whether the fill can appear in the output."""
        return any(self.modes[axis] == "constant" for axis in self.extended_axes)

    @property
    def fills_with_zero(self) -> bool:
        """Whether the fill is the default or a positive zero."""
        return self.fill is None or fill_key(self.fill) == 0

    def axis_maps(self, shape: Sequence[int]) -> tuple[AxisMap, ...]:
        """Return each axis's index map for an input of `shape`, or raise if there is no result."""
        if len(shape) != self.rank:
            raise PadError(f"the pad is for rank {self.rank}, but the array has rank {len(shape)}")
        return tuple(self.axis_map(axis, size) for axis, size in enumerate(shape))

    def axis_map(self, axis: int, size: int) -> AxisMap:
        """Return the index map of `axis` where it has `size` elements."""
        before, after = self.widths[axis]
        axis_map = AxisMap(size, before, after, self.modes[axis], self.interior[axis])
        return checked_axis_map(axis, axis_map, self.crop_first)

    def output_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return tuple(axis_map.length for axis_map in self.axis_maps(shape))

    def replace(self, **changes: Any) -> "PadSpec":
        """Return a copy with other values for some of the constructor's arguments."""
        current = {
            "widths": self.widths,
            "mode": self.modes,
            "fill": self.fill,
            "interior": self.interior,
            "crop_first": self.crop_first,
        }
        return PadSpec(**(current | changes))

    def permute(self, source: str, target: str) -> "PadSpec":
        """Return the same pad for data in another layout, as from "NHWC" to "NCHW"."""
        from tensorpad.core.algebra import permute

        return permute(self, source, target)

    def lift(self, rank: int, axes: Sequence[int] | None = None) -> "PadSpec":
        """Return the same pad at a higher rank. Its axes become `axes`, by default the last."""
        from tensorpad.core.algebra import lift

        return lift(self, rank, axes)

    def merge(
        self, following: "PadSpec", shape: Sequence[int | None] | None = None
    ) -> "PadSpec | None":
        """Return one pad that equals this one and then `following`, or `None` if none does.

        Without `shape` the result holds for every input. With it, more pairs merge.
        """
        from tensorpad.core.algebra import merge

        return merge(self, following, shape)

    def _key(self) -> Hashable:
        """Leave out what cannot change the result, so that equal pads compare equal."""
        modes = tuple(self.modes[axis] for axis in self.extended_axes)
        mixed_signs = any(min(self.widths[axis]) < 0 for axis in self.extended_axes)
        fill = fill_key(self.fill) if self.uses_fill else None
        return self.widths, modes, self.interior, fill, self.crop_first and mixed_signs

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, PadSpec) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        parts = [repr(self.widths), repr(self.mode or self.modes)]
        if self.fill is not None:
            parts.append(f"fill={self.fill!r}")
        if any(self.interior):
            parts.append(f"interior={self.interior}")
        if self.crop_first:
            parts.append("crop_first=True")
        return f"PadSpec({', '.join(parts)})"
