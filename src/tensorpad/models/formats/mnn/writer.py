"""Write steps as MNN operators, in forms that its HiAI back end translates correctly."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.models.formats.base import Site
from tensorpad.models.formats.mnn import schema
from tensorpad.models.formats.mnn.graph import Op
from tensorpad.models.formats.mnn.reader import fact_of
from tensorpad.models.formats.mnn.tables import Draft
from tensorpad.models.formats.step_writer import StepWriter
from tensorpad.models.pads import Pad, Shape
from tensorpad.models.steps import Concat, Fill, Gather, NativePad, Reshape, Slice, Step, Unsqueeze

_TO_THE_END = 2**31 - 1
_FROM_ONNX = 1  # the form of StridedSlice that takes axes, and no masks


def can_write(step: Step, pad: Pad) -> bool:
    order = fact_of(pad.handle).order
    # The block needs the data's axis order, because a Concat takes that from its first input.
    if isinstance(step, Fill):
        return None not in step.shape and pad.dtype in schema.DTYPES and order is not None
    plain = order in (schema.NCHW, schema.NHWC) and not isinstance(step, Gather)
    return isinstance(step, (Slice, Concat)) or plain


def write_steps(site: Site, pad: Pad, steps: Sequence[Step]) -> list[Op]:
    """Return operators that compute the site's output from its source. The graph gains tensors."""
    writer = _Writer(site, pad)
    writer.write_all(steps)
    return writer.ops


class _Writer(StepWriter[int]):
    ends_in_operator = True

    def __init__(self, site: Site, pad: Pad) -> None:
        super().__init__(site, pad)
        self._order = fact_of(site).order or schema.NCHW
        self._plain_order = schema.NHWC if self._order == schema.NHWC else schema.NCHW
        self.ops: list[Op] = []

    def write(self, step: Step, sources: list[int], /) -> int:
        if isinstance(step, Fill):
            return self._fill(step.shape)
        graph, output = self.site.graph, self.site.output
        kind, operands, parameters = self._form(step)
        name = self.site.node.name
        if not self.is_last:
            output = graph.add_tensor(f"{graph.names[output]}/{kind}", quantized_like=output)
            name = graph.names[output]
        known = self.pad.shape is not None
        graph.facts[output] = fact_of(self.site)._replace(shape=step.shape if known else None)
        inputs = [*sources, *operands]
        self.ops.append(Op(kind, name, inputs, [output], new_parameters=parameters))
        return int(output)

    def _form(self, step: Step) -> tuple[str, list[int], Draft | None]:
        """Return the operator, its constant inputs and its parameters."""
        if isinstance(step, Concat):
            return "Concat", [], Draft(schema.AXIS, {"axis": step.axis})
        if isinstance(step, NativePad):
            operands = [self._integers(step.spec.widths)]
            if step.spec.uses_fill and not self.pad.fills_with_zero:
                operands.append(self._constant(np.array([self.pad.fill], self.pad.dtype), [1]))
            mode = schema.MODES.index(step.spec.mode or "constant")
            return "Padding", operands, Draft(schema.PAD, {"mode": mode})
        if isinstance(step, Slice):
            return self._slice(step)
        if isinstance(step, Reshape):
            sizes = [-1 if size is None else size for size in step.shape]
            parameters = Draft(schema.RESHAPE, {"dimType": self._plain_order})
            return "Reshape", [self._integers(sizes)], parameters
        assert not isinstance(step, (Fill, Gather))
        axes = Draft(schema.SQUEEZE, {"squeezeDims": np.arange(step.count, dtype=np.int32)})
        return "Unsqueeze" if isinstance(step, Unsqueeze) else "Squeeze", [], axes

    def _slice(self, step: Slice) -> tuple[str, list[int], Draft | None]:
        rank = len(step.shape)
        starts, stops = [0] * rank, [_TO_THE_END] * rank
        for axis, start, stop in step.bounds:
            starts[axis], stops[axis] = start, _TO_THE_END if stop is None else stop
        if None not in (*step.shape, *(self.pad.sizes or ())):
            return "SliceTf", [self._integers(starts), self._integers(step.shape)], None
        operands = [self._integers(each) for each in (starts, stops, range(rank), [1] * rank)]
        int32, dtype = (schema.DTYPES[name][0] for name in ("int32", self.pad.dtype or "float32"))
        fields = {"Index": int32, "T": dtype, "fromType": _FROM_ONNX}
        return "StridedSlice", operands, Draft(schema.STRIDED_SLICE, fields)

    def _fill(self, shape: Shape) -> int:
        sizes = [size or 0 for size in shape]
        stored = list(sizes)
        if self._order == schema.NC4HW4 and len(sizes) > 1:
            stored[1] += -stored[1] % 4
        block = np.full(math.prod(stored), self.pad.fill, self.pad.dtype)
        return self._constant(block, sizes, self._order)

    def _integers(self, values: Any) -> int:
        array = np.array(values, np.int32)
        return self._constant(array, array.shape)

    def _constant(self, data: NDArray[Any], shape: Sequence[int], order: int | None = None) -> int:
        graph = self.site.graph
        code, field = schema.DTYPES[data.dtype.name]
        fields = {"dims": np.array(shape, np.int32), "dataType": code, field: data.reshape(-1)}
        blob = Draft(schema.BLOB, fields | {"dataFormat": order or self._plain_order})
        index: int = graph.add_tensor(f"{graph.names[self.site.output]}/Const")
        self.ops.append(Op("Const", graph.names[index], [], [index], new_parameters=blob))
        return index
