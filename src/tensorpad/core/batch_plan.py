"""Where the items of a ragged batch go, apart from any array library."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorpad.core.arguments import Dims, Widths, parse_arguments, parse_axes, rank_of
from tensorpad.core.cache import cached
from tensorpad.core.errors import PadError
from tensorpad.core.placement import parse_align, parse_multiple, parse_shape, round_up, widths_to
from tensorpad.core.sizes import larger


class BatchPlan(NamedTuple):
    """The arguments of `pad_batch`, with one entry per axis of an item."""

    modes: tuple[str, ...]
    aligns: tuple[str, ...]
    lengths: tuple[int | None, ...]
    multiples: tuple[int, ...]
    crop: bool
    mask_axes: tuple[int, ...] | None  # ascending, or `None` for no mask

    def target(self, shapes: Sequence[Sequence[int]]) -> tuple[int, ...]:
        """Return the shape of a padded item."""
        target = []
        for axis, length in enumerate(self.lengths):
            if length is None:
                length = shapes[0][axis]
                for shape in shapes[1:]:
                    length = larger(length, shape[axis])
                length = round_up(length, self.multiples[axis])
            target.append(length)
        return tuple(target)

    def widths(self, shapes: Sequence[Sequence[int]], target: Sequence[int]) -> list[Widths]:
        """Return each item's widths."""
        # No item exceeds the longest, so a graph need not check that.
        may_cut = self.crop or all(length is None for length in self.lengths)
        found = []
        for index, shape in enumerate(shapes):
            try:
                found.append(widths_to(shape, target, self.aligns, may_cut))
            except PadError as error:
                raise about_item(index, error) from None
        return found


@cached
def parse_batch(
    dims: Dims,
    mode: Any,
    align: Any,
    shape: Any,
    multiple: Any,
    crop: bool,
    return_mask: bool,
    mask_axes: Any,
) -> BatchPlan:
    """Check the arguments of `pad_batch` for items with `dims`, and spell them out."""
    if mask_axes is not None and not return_mask:
        raise PadError("mask_axes needs return_mask=True")
    axes = range(rank_of(dims))
    return BatchPlan(
        parse_arguments(dims, 0, mode).modes,
        tuple(parse_align(align, axes, dims)),
        tuple(parse_shape(shape, dims)),
        tuple(parse_multiple(multiple, axes, dims)),
        bool(crop),
        tuple(sorted(parse_axes(mask_axes, dims, "mask_axes"))) if return_mask else None,
    )


def about_item(index: int, error: PadError) -> PadError:
    error.args = (f"item {index}: {error}",)
    return error
