"""The loop that writes steps, for every format."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

from tensorpad.models.formats.base import Site
from tensorpad.models.pads import Pad, Shape
from tensorpad.models.steps import Concat, Fill, Step, sources

Value = TypeVar("Value")


class StepWriter(ABC, Generic[Value]):
    """Writes the steps that replace `pad` at `site`. A format says how to write one."""

    # Set this if the format needs an operator to produce the output, so that the output cannot
    # simply be the input or a constant.
    ends_in_operator = False

    def __init__(self, site: Site, pad: Pad) -> None:
        self.site, self.pad = site, pad
        # This and `input_shape` describe the step that is being written.
        self.is_last = False
        self.input_shape: Shape = ()

    def write_all(self, steps: Sequence[Step]) -> Value:
        """Return the value that holds the result."""
        if self.ends_in_operator and (not steps or isinstance(steps[-1], Fill)):
            steps = [*steps, Concat((len(steps),), 0, self.pad.output_shape or ())]
        values: list[Value] = [self.site.source]
        shapes = [self.pad.sizes or (), *(step.shape for step in steps)]
        for step in steps:
            self.is_last, self.input_shape = len(values) == len(steps), shapes[sources(step)[0]]
            values.append(self.write(step, [values[index] for index in sources(step)]))
        return values[-1]

    @abstractmethod
    def write(self, step: Step, operands: list[Value], /) -> Value:
        """Write one step that reads `operands`, and return its output."""
