"""Where the items of a ragged batch go, apart from any array library."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorpad.core.arguments import Widths, parse_arguments, parse_axes
from tensorpad.core.errors import PadError
from tensorpad.core.placement import parse_align, parse_multiple, parse_shape, round_up, widths_to


class BatchLayout(NamedTuple):
    """The arguments of `pad_batch`, with one entry per axis of an item."""

    modes: tuple[str, ...]
    aligns: tuple[str, ...]
    lengths: tuple[int | None, ...]
    multiples: tuple[int, ...]
    crop: bool
    mask_axes: tuple[int, ...] | None  # ascending, or `None` for no mask

    def target(self, shapes: Sequence[Sequence[int]]) -> tuple[int, ...]:
        """Return the shape of a padded item."""
        return tuple(
            round_up(max([shape[axis] for shape in shapes]), multiple) if fixed is None else fixed
            for axis, (fixed, multiple) in enumerate(zip(self.lengths, self.multiples, strict=True))
        )

    def widths(self, shapes: Sequence[Sequence[int]], target: Sequence[int]) -> list[Widths]:
        """Return each item's widths."""
        found = []
        for index, shape in enumerate(shapes):
            try:
                found.append(widths_to(shape, target, self.aligns, self.crop))
            except PadError as error:
                raise about_item(index, error) from None
        return found


def parse_layout(
    rank: int,
    mode: Any,
    align: Any,
    shape: Any,
    multiple: Any,
    crop: bool,
    return_mask: bool,
    mask_axes: Any,
) -> BatchLayout:
    """Check the arguments of `pad_batch` for items of `rank` axes, and spell them out."""
    if mask_axes is not None and not return_mask:
        raise PadError("mask_axes needs return_mask=True")
    return BatchLayout(
        parse_arguments(rank, 0, mode).modes,
        tuple(parse_align(align, range(rank), rank)),
        tuple(parse_shape(shape, rank)),
        tuple(parse_multiple(multiple, range(rank), rank)),
        bool(crop),
        tuple(sorted(parse_axes(mask_axes, rank, "mask_axes"))) if return_mask else None,
    )


def about_item(index: int, error: PadError) -> PadError:
    return type(error)(f"item {index}: {error}")
