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

    ends_in_operator = False  # if the output can be neither the input nor stored data

    def __init__(self, site: Site, pad: Pad) -> None:
        self.site, self.pad = site, pad
        self.is_last = False  # these two are of the step that is being written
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
        """Write one step on the values of its sources, and return its own."""
