"""The parsed options of `pad_batch`, and the shape and widths that follow from them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorpad.core.arguments import Dims, Widths, as_flag, parse_arguments, parse_axes, rank_of
from tensorpad.core.cache import by_content, cached
from tensorpad.core.errors import PadError
from tensorpad.core.placement import (
    parse_align,
    parse_keep,
    parse_multiple,
    parse_shape,
    round_up,
    widths_to,
)
from tensorpad.core.sizes import larger


class BatchPlan(NamedTuple):
    """The arguments of `pad_batch`, with one entry per axis of an item."""

    modes: tuple[str, ...]
    aligns: tuple[str, ...]
    keeps: tuple[str, ...]
    lengths: tuple[int | None, ...]
    multiples: tuple[int, ...]
    crop: bool
    mask_axes: tuple[int, ...]  # ascending
    has_mask: bool
    has_lengths: bool
    has_widths: bool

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
        # Without `shape`, the target is at least as long as every item. Allowing a cut then changes
        # nothing, and keeps a needless length check out of traced graphs.
        may_cut = self.crop or all(length is None for length in self.lengths)
        found = []
        for index, shape in enumerate(shapes):
            try:
                found.append(widths_to(shape, target, self.aligns, may_cut, self.keeps))
            except PadError as error:
                raise about_item(index, error) from None
        return found


class BatchRequest(NamedTuple):
    """The unparsed arguments of `pad_batch`. Parsing them needs the rank of the items."""

    fill: Any = None
    dtype: str | None = None  # already checked, and given as NumPy's name for the dtype
    out: Any = None
    is_collated: bool = False  # whether the result goes to a `DataLoader`, as a tensor
    mode: Any = "constant"
    align: Any = "start"
    keep: Any = None
    shape: Any = None
    multiple: Any = 1
    crop: Any = False
    mask_axes: Any = None
    return_mask: Any = False
    return_lengths: Any = False
    return_widths: Any = False

    def plan(self, dims: Dims) -> BatchPlan:
        options = self[5:] if dict not in map(type, self[5:9]) else map(by_content, self[5:])
        return _parse(dims, "empty" if callable(self.mode) else self.mode, *options)


@cached
def _parse(
    dims: Dims,
    mode: Any,
    align: Any,
    keep: Any,
    shape: Any,
    multiple: Any,
    crop: Any,
    mask_axes: Any,
    return_mask: Any,
    return_lengths: Any,
    return_widths: Any,
) -> BatchPlan:
    if mask_axes is not None and not (return_mask or return_lengths):
        raise PadError("mask_axes needs return_mask=True or return_lengths=True")
    axes = range(rank_of(dims))
    aligns = parse_align(align, axes, dims)
    return BatchPlan(
        parse_arguments(dims, 0, mode).modes,
        tuple(aligns),
        tuple(parse_keep(keep, aligns, axes, dims)),
        tuple(parse_shape(shape, dims)),
        tuple(parse_multiple(multiple, axes, dims)),
        as_flag(crop, "crop"),
        tuple(sorted(parse_axes(mask_axes, dims, "mask_axes"))),
        bool(return_mask),
        as_flag(return_lengths, "return_lengths"),
        as_flag(return_widths, "return_widths"),
    )


def about_item(index: int, error: PadError) -> PadError:
    error.args = (f"item {index}: {error}",)
    return error
