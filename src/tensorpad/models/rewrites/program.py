"""A list of steps under construction."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from tensorpad.core.errors import PadError
from tensorpad.models.pads import Shape
from tensorpad.models.steps import Concat, Fill, NativePad, Step, is_constant

MAX_NODES = 4096
MAX_OPERANDS = 16384
MAX_FILL_ELEMENTS = 1 << 26


class NoRewriteError(PadError):
    """Says why a Pad cannot be rewritten."""


@dataclass(frozen=True)
class Program:
    """Steps on an input of `input_shape`."""

    input_shape: Shape
    steps: tuple[Step, ...] = ()

    @property
    def shape(self) -> Shape:
        return self.steps[-1].shape if self.steps else self.input_shape

    @property
    def cost(self) -> tuple[int, int, int]:
        """A sort key: fewest nodes, then fewest stored fill elements, then most native Pads."""
        constants = [step for step in self.steps if is_constant(step)]
        # A fill block of dynamic size takes three nodes: read the shape, adjust it, make the block.
        computed = sum(isinstance(step, Fill) for step in self.steps) - len(constants)
        stored = sum(math.prod(size or 0 for size in step.shape) for step in constants)
        native = sum(isinstance(step, NativePad) for step in self.steps)
        return len(self.steps) - len(constants) + 2 * computed, stored, -native

    def then(self, steps: Iterable[Step]) -> "Program":
        """Append `steps`, whose value 0 is this program's result."""
        offset = len(self.steps)
        shifted = [
            replace(step, sources=tuple(source + offset for source in step.sources))
            if isinstance(step, Concat)
            else replace(step, source=step.source + offset)
            for step in steps
        ]
        return Program(self.input_shape, (*self.steps, *shifted))


def resized(shape: Shape, axis: int, size: int | None) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])
