"""Limits that several systems have and that `Limits` has no field for."""

from collections.abc import Iterator

from tensorpad.core.limits import Problem
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.operator import Sizes


def empty_axes(sizes: Sizes) -> list[int]:
    return [axis for axis, size in enumerate(sizes) if size is not None and size == 0]


def cropped(spec: PadSpec, axis: int) -> int:
    """The number of elements that negative widths cut from `axis`."""
    return -sum(min(width, 0) for width in spec.widths[axis])


def merged_rank(spec: PadSpec) -> int:
    """The number of axes that remain once unpadded neighbours are merged."""
    padded = spec.padded_axes
    return sum(axis == 0 or axis in padded or axis - 1 in padded for axis in range(spec.rank))


def no_reflecting_empty(spec: PadSpec, sizes: Sizes, dtype: str | None) -> Iterator[Problem]:
    """Refuse reflect on an empty input: these systems need width < length, even for width 0."""
    if spec.mode == "reflect":
        for axis in empty_axes(sizes):
            yield Problem("empty", f"reflect takes no empty input, but axis {axis} is empty", axis)


def unwritten_if_empty(spec: PadSpec, sizes: Sizes, dtype: str | None) -> Iterator[Problem]:
    empty = empty_axes(sizes)
    if empty and set(empty) <= set(spec.extended_axes):
        yield Problem("defect", "it does not write the fill when the input is empty", empty[0])
