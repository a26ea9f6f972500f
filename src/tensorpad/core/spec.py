"""`PadSpec`: an immutable description of a pad, independent of any array or framework."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorpad.core.arguments import (
    Widths,
    as_int,
    as_plain,
    is_sequence,
    known_lengths,
    parse_arguments,
    parse_axes,
    spread,
)
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import fill_key, freeze_fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.layouts import permutation
from tensorpad.core.merging import merge
from tensorpad.core.modes import COPY_MODES, FILL_MODES
from tensorpad.core.runs import AxisMap


@dataclass(frozen=True, init=False, eq=False, repr=False)
class PadSpec:
    """A pad for arrays of one rank. Apply it with `tp.pad(array, spec)`.

    `widths` is one (before, after) pair per axis. If you give `rank`, it may have any form that
    `tp.pad` takes. The other arguments are those of `tp.pad`. Modes that compute values, such as
    "mean", are not allowed.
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
    def geometry(self) -> Geometry:
        return Geometry(self.widths, self.modes, self.interior, self.crop_first)

    @property
    def padded_axes(self) -> tuple[int, ...]:
        """The axes that are extended, cropped or given interior padding."""
        return self.geometry.padded_axes

    @property
    def extended_axes(self) -> tuple[int, ...]:
        """The axes that gain elements. Only there does the mode matter."""
        return self.geometry.extended_axes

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
        return bool(self.geometry.constant_axes)

    @property
    def fills_with_zero(self) -> bool:
        """Whether the fill is the default or a positive zero."""
        return self.fill is None or fill_key(self.fill) == 0

    def axis_maps(self, shape: Sequence[int]) -> tuple[AxisMap, ...]:
        """Return each axis's index map for an input of `shape`, or raise if there is no result."""
        self._check_rank(len(shape))
        return self.geometry.axis_maps(shape)

    def axis_map(self, axis: int, size: int) -> AxisMap:
        """Return the index map of `axis` for the length `size`."""
        return self.geometry.axis_map(axis, size)

    def output_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return tuple(axis_map.length for axis_map in self.axis_maps(shape))

    def as_arguments(
        self,
        rank: int,
        mode: Any = "constant",
        axes: Any = None,
        fill: Any = None,
        interior: Any = 0,
        crop_first: Any = False,
        keywords: Any = None,
    ) -> tuple[Widths, tuple[Any, ...], Any, tuple[int, ...], bool]:
        """Return `pad_width`, `mode`, `fill`, `interior` and `crop_first` for `tp.pad`.

        `rank` is the array's. The other parameters are what the user passed along with the spec,
        and it is an error unless they have their default values.
        """
        plain = isinstance(mode, str) and isinstance(interior, int) and mode == "constant"
        if not plain or interior or crop_first or keywords or axes is not None or fill is not None:
            raise PadError("a PadSpec holds the whole pad; only out= can be given with it")
        self._check_rank(rank)
        return self.widths, self.modes, self.fill, self.interior, self.crop_first

    def _check_rank(self, rank: int) -> None:
        if rank != len(self.widths):
            raise PadError(f"the pad is for rank {self.rank}, but the array has rank {rank}")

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
        order = permutation(source, target, self.rank)
        return self.lift(self.rank, [order.index(axis) for axis in range(self.rank)])

    def lift(self, rank: int, axes: Sequence[int] | None = None) -> "PadSpec":
        """Return the same pad for a higher rank, in which the added axes are not padded.

        `axes` says where the existing axes go. By default they become the last ones.
        """
        rank = as_int(rank, "rank")
        if rank < self.rank:
            raise PadError(f"a pad of rank {self.rank} cannot be lifted to the lower rank {rank}")
        places = parse_axes(range(rank - self.rank, rank) if axes is None else axes, rank)
        if len(places) != self.rank:
            raise PadError(f"axes has {len(places)} entries for a pad of rank {self.rank}")
        fill = self.fill
        if varying := self._fill_axes():
            fill = np.array(fill, object, ndmin=rank)
            fill = np.moveaxis(fill, range(rank - self.rank, rank), places)
            fill = fill.reshape(fill.shape[min(places[axis] for axis in varying) :])
        return self.replace(
            widths=spread(self.widths, places, rank, (0, 0)),
            mode=spread(self.modes, places, rank, self.mode or "constant"),
            fill=fill,
            interior=spread(self.interior, places, rank, 0),
        )

    def merge(
        self, following: "PadSpec", shape: Sequence[int | None] | None = None
    ) -> "PadSpec | None":
        """Return one pad that equals this one followed by `following`, or `None` if none does.

        Without `shape`, the result is valid for every input. With the input's `shape`, more pairs
        of pads can be merged, and the result is valid for that shape.
        """
        if not isinstance(following, PadSpec):
            kind = type(following).__name__
            raise PadTypeError(f"a PadSpec merges with a PadSpec, not with {kind}")
        sizes = known_lengths(shape)
        sizes = [None] * self.rank if sizes is None else sizes
        for rank in (following.rank, len(sizes)):
            if rank != self.rank:
                raise PadError(f"the first pad is for rank {self.rank}, not {rank}")
        if not self._fills_agree(following):
            return None
        merged = merge(self.geometry, following.geometry, sizes)
        if merged is None:
            return None
        return (self if self.uses_fill else following).replace(
            widths=merged.widths,
            mode=merged.modes,
            interior=merged.interior,
            crop_first=merged.crop_first,
        )

    def _fill_axes(self) -> list[int]:
        """The axes along which the fill varies."""
        shape = np.array(self.fill, object).shape if isinstance(self.fill, tuple) else ()
        axes = [axis for axis, length in enumerate(shape, self.rank - len(shape)) if length != 1]
        # A tuple that does not broadcast is one value of a structured dtype.
        return axes if len(shape) <= self.rank and set(axes).isdisjoint(self.padded_axes) else []

    def _fills_agree(self, other: "PadSpec") -> bool:
        for first, second in ((self, other), (other, self)):
            if first.uses_fill and not set(first._fill_axes()).isdisjoint(second.padded_axes):
                return False
        mine, theirs = self._fills_written(), other._fills_written()
        return not mine or not theirs or len(mine | theirs) == 1

    def _fills_written(self) -> set[object]:
        modes = {self.modes[axis] for axis in self.extended_axes}.intersection(FILL_MODES)
        key = 0 if self.fills_with_zero else fill_key(self.fill)
        return {(mode, key if mode == "constant" else None) for mode in modes}

    def _key(self) -> Hashable:
        """The key for comparing and hashing.

        It leaves out settings that cannot affect the result.
        """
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
