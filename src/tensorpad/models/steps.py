"""The steps that replace a Pad. Each format writes them as its own nodes.

In a list of steps, value 0 is the Pad's input and step `i` makes value `i + 1`. The last value is
the result, so an empty list means that the input is the result. `shape` is a step's output shape.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from tensorpad.core.spec import PadSpec
from tensorpad.models.pads import Pad, Shape, padded_shape


@dataclass(frozen=True)
class NativePad:
    """The format's own Pad, in one mode, with constant widths for every axis."""

    source: int
    spec: PadSpec
    shape: Shape

    @classmethod
    def of(cls, pad: Pad, source: int = 0) -> "NativePad":
        assert pad.spec is not None and pad.sizes is not None
        return cls(source, pad.spec, padded_shape(pad.sizes, pad.spec))


@dataclass(frozen=True)
class Slice:
    """`source[start:stop]` for each (axis, start, stop), as in Python.

    Where the axis's length is known, both bounds are plain indices within it.
    """

    source: int
    bounds: tuple[tuple[int, int, int | None], ...]
    shape: Shape


@dataclass(frozen=True)
class Gather:
    """The elements at `indices`, none of them negative, along `axis`."""

    source: int
    axis: int
    indices: tuple[int, ...]
    shape: Shape


@dataclass(frozen=True)
class Concat:
    sources: tuple[int, ...]
    axis: int
    shape: Shape


@dataclass(frozen=True)
class Fill:
    """A block of the Pad's fill. It has the sizes of `source`, except along `axis`."""

    source: int
    axis: int
    shape: Shape


@dataclass(frozen=True)
class Reshape:
    """At most one size is unknown."""

    source: int
    shape: Shape


@dataclass(frozen=True)
class Unsqueeze:
    """Adds `count` leading axes of length 1. Used where too many sizes are unknown to reshape."""

    source: int
    count: int
    shape: Shape


@dataclass(frozen=True)
class Squeeze:
    """Undoes an `Unsqueeze`."""

    source: int
    count: int
    shape: Shape


Step: TypeAlias = NativePad | Slice | Gather | Concat | Fill | Reshape | Unsqueeze | Squeeze


def sources(step: Step) -> tuple[int, ...]:
    return step.sources if isinstance(step, Concat) else (step.source,)


def is_constant(step: Step) -> bool:
    """Whether the step is stored data rather than a node that runs."""
    return isinstance(step, Fill) and None not in step.shape


def describe(steps: Sequence[Step]) -> str:
    """Return a summary such as "4 Slice, 2 Concat"."""
    kinds = Counter(type(step).__name__ for step in steps if not is_constant(step))
    return ", ".join(f"{count} {kind.removeprefix('Native')}" for kind, count in kinds.items())
