"""`Geometry`: the widths and modes of a pad, without its fill values."""

from collections.abc import Sequence

from tensorpad.core.arguments import Widths
from tensorpad.core.modes import COPY_MODES
from tensorpad.core.runs import AxisMap
from tensorpad.core.sizes import is_nonnegative


class Geometry:
    """Checked widths, modes and interior padding, with one entry per axis. It is never changed.

    A width may be a tracer's symbol. Its axis is then in `padded_axes`. It is also in
    `extended_axes`, unless neither width can be positive.
    """

    def __init__(
        self,
        widths: Widths,
        modes: tuple[str, ...],
        interior: tuple[int, ...] | None = None,
        crop_first: bool = False,
    ) -> None:
        self.widths, self.modes, self.crop_first = widths, modes, crop_first
        self.interior = (0,) * len(widths) if interior is None else interior
        padded, extended = [], []
        self.crops = False  # whether a width may be negative
        for axis, (before, after) in enumerate(widths):
            extends = not (is_nonnegative(-before) and is_nonnegative(-after))
            crops = not (is_nonnegative(before) and is_nonnegative(after))
            self.crops |= crops
            if extends or self.interior[axis]:
                extended.append(axis)
            if extends or crops or self.interior[axis]:
                padded.append(axis)
        self.padded_axes = tuple(padded)  # the axes that change in any way
        self.extended_axes = tuple(extended)  # the axes that gain elements, so the mode matters
        self.constant_axes = tuple([axis for axis in extended if modes[axis] == "constant"])
        self.empty_axes = tuple([axis for axis in extended if modes[axis] == "empty"])
        self.computed_axes = tuple([axis for axis in padded if modes[axis] not in COPY_MODES])

    def axis_map(self, axis: int, size: int) -> AxisMap:
        """Return the index map of `axis` for the length `size`, or raise if there is no result."""
        before, after = self.widths[axis]
        axis_map = AxisMap(size, before, after, self.modes[axis], self.interior[axis])
        return axis_map.checked(axis, self.crop_first) if axis in self.padded_axes else axis_map

    def axis_maps(self, shape: Sequence[int]) -> tuple[AxisMap, ...]:
        return tuple([self.axis_map(axis, size) for axis, size in enumerate(shape)])

    def output_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return tuple([axis_map.length for axis_map in self.axis_maps(shape)])

    def select(self, axes: Sequence[int | None]) -> "Geometry":
        """Return the geometry for only `axes`, in that order. `None` adds an unpadded axis."""
        return Geometry(
            tuple([(0, 0) if axis is None else self.widths[axis] for axis in axes]),
            tuple(["constant" if axis is None else self.modes[axis] for axis in axes]),
            tuple([0 if axis is None else self.interior[axis] for axis in axes]),
            self.crop_first,
        )

    def only(self, axes: Sequence[int]) -> "Geometry":
        """Return the pad that leaves all axes but `axes` alone."""
        return self.select([axis if axis in axes else None for axis in range(len(self.widths))])

    def with_widths(self, widths: Widths) -> "Geometry":
        return Geometry(widths, self.modes, self.interior, self.crop_first)

    def with_modes(self, modes: Sequence[str]) -> "Geometry":
        return Geometry(self.widths, tuple(modes), self.interior, self.crop_first)

    def as_room(self) -> "Geometry":
        """Return a geometry with the same output shape, but with "empty" borders to fill later."""
        return self.with_modes(["constant" if gap else "empty" for gap in self.interior])

    def _key(self) -> tuple[object, ...]:
        return self.widths, self.modes, self.interior, self.crop_first

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Geometry) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash((self.widths, self.modes))

    def __repr__(self) -> str:
        return f"Geometry{self._key()}"
