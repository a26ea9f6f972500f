"""Steps as TFLite operators."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from tensorpad.core.spec import PadSpec
from tensorpad.models.formats.base import Site
from tensorpad.models.formats.step_writer import StepWriter
from tensorpad.models.formats.tflite.graph import Graph, Operator
from tensorpad.models.formats.tflite.reader import MIRRORS
from tensorpad.models.pads import Pad, Shape
from tensorpad.models.steps import Concat, Fill, Gather, NativePad, Reshape, Slice, Step, Unsqueeze

MAX_RANK = 5  # of LiteRT's PAD and slices
# The operator version that each dtype needs. "5-D" is the version that rank 5 needs.
_PAD_VERSIONS = {"int8": 2, "int16": 3, "5-D": 4, "bool": 5}
_VERSIONS = {
    "PAD": _PAD_VERSIONS,
    "PADV2": _PAD_VERSIONS,
    "MIRROR_PAD": {"int8": 2, "int16": 3},
    "SLICE": {"int8": 2, "str": 3, "int16": 4, "5-D": 5, "uint32": 6},
    "STRIDED_SLICE": {"int8": 2, "bool": 3, "5-D": 4, "str": 5, "uint32": 7},
    "GATHER": {"int8": 2, "bool": 3, "int16": 4},
    "CONCATENATION": {"int8": 2, "int16": 3, "uint32": 4},
}


def native_operator(pad: Pad) -> str:
    if pad.mode in MIRRORS:
        return "MIRROR_PAD"
    return "PAD" if pad.fills_with_zero else "PADV2"


def write_steps(site: Site, pad: Pad, steps: Sequence[Step]) -> list[Operator]:
    """Return operators that compute the site's output from its source. The graph gains tensors."""
    writer = _Writer(site, pad)
    writer.write_all(steps)
    writer.operators[-1].outputs = [site.output]
    return writer.operators


class _Writer(StepWriter[int]):
    ends_in_operator = True

    def __init__(self, site: Site, pad: Pad) -> None:
        super().__init__(site, pad)
        self._graph: Graph = site.graph
        self._lists: dict[bytes, int] = {}
        self.operators: list[Operator] = []

    def write(self, step: Step, sources: list[int], /) -> int:
        if isinstance(step, Concat):
            options = schema.ConcatenationOptionsT(step.axis)
            return self._add("CONCATENATION", sources, step.shape, options)
        (source,) = sources
        if isinstance(step, Gather):
            inputs = [source, self._integers(step.indices)]
            return self._add("GATHER", inputs, step.shape, schema.GatherOptionsT(step.axis))
        if isinstance(step, NativePad):
            return self._native(source, step.spec, step.shape)
        if isinstance(step, Slice):
            return self._slice(source, step)
        if isinstance(step, Fill):
            return self._fill(step.shape)
        if isinstance(step, Reshape):
            sizes = [-1 if size is None else size for size in step.shape]
            options = schema.ReshapeOptionsT(sizes)
            return self._add("RESHAPE", [source, self._integers(sizes)], step.shape, options)
        if isinstance(step, Unsqueeze):
            for left in reversed(range(step.count)):
                inputs, options = [source, self._integers([0])], schema.ExpandDimsOptionsT()
                source = self._add("EXPAND_DIMS", inputs, step.shape[left:], options)
            return source
        options = schema.SqueezeOptionsT(list(range(step.count)))
        return self._add("SQUEEZE", [source], step.shape, options)

    def _native(self, source: int, spec: PadSpec, shape: Shape) -> int:
        inputs = [source, self._integers(spec.widths)]
        if spec.mode in MIRRORS:
            options = schema.MirrorPadOptionsT(MIRRORS.index(spec.mode))
            return self._add("MIRROR_PAD", inputs, shape, options)
        if self.pad.fills_with_zero:
            return self._add("PAD", inputs, shape, schema.PadOptionsT())
        return self._add("PADV2", [*inputs, self._fill(())], shape, schema.PadV2OptionsT())

    def _slice(self, source: int, step: Slice) -> int:
        rank = len(step.shape)
        starts: list[int] = [0] * rank
        stops: list[int | None] = [None] * rank
        for axis, start, stop in step.bounds:
            starts[axis], stops[axis] = start, stop
        inputs = [source, self._integers(starts)]
        if None not in step.shape and None not in self._graph.shape(source):
            inputs.append(self._integers(step.shape))
            return self._add("SLICE", inputs, step.shape, schema.SliceOptionsT())
        to_the_end = sum(1 << axis for axis, stop in enumerate(stops) if stop is None)
        inputs += [self._integers([stop or 0 for stop in stops]), self._integers([1] * rank)]
        options = schema.StridedSliceOptionsT(endMask=to_the_end)
        return self._add("STRIDED_SLICE", inputs, step.shape, options)

    def _fill(self, shape: Shape) -> int:
        block = np.full([size or 0 for size in shape], self.pad.fill, self.pad.dtype)
        return self._store(self._tensor("fill", shape), block)

    def _integers(self, values: Sequence[Any]) -> int:
        array = np.array(values, np.int32)
        key = bytes([array.ndim]) + array.tobytes()
        if key not in self._lists:
            index = self._lists[key] = self._store(self._tensor("const", array.shape), array)
            tensor = self._graph.tensors[index]
            tensor.type = schema.TensorType.INT32
            tensor.quantization = schema.QuantizationParametersT()  # Vela needs the empty table
        return self._lists[key]

    def _store(self, index: int, array: NDArray[Any]) -> int:
        buffers = self._graph.model.buffers
        self._graph.tensors[index].buffer = len(buffers)
        buffers.append(schema.BufferT(np.frombuffer(array.tobytes(), np.uint8)))
        return index

    def _tensor(self, role: str, shape: Shape) -> int:
        """Add a tensor with the output's type and quantization."""
        graph, output = self._graph, self.site.output
        return graph.add_tensor(graph.tensors[output], f"{graph.name(output)}/{role}", shape)

    def _add(self, kind: str, inputs: list[int], shape: Shape, options: Any) -> int:
        output = self._tensor(kind.lower(), shape)
        options_type = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        code = self._code(kind, len(shape))
        self.operators.append(schema.OperatorT(code, inputs, [output], options_type, options))
        return output

    def _code(self, kind: str, rank: int) -> int:
        versions, number = _VERSIONS.get(kind, {}), getattr(schema.BuiltinOperator, kind)
        needs = (self.pad.dtype or "", "5-D" if rank > 4 else "")
        version = max(versions.get(need, 1) for need in needs)
        codes = self._graph.model.operatorCodes
        for index, code in enumerate(codes):
            if (max(code.builtinCode, code.deprecatedBuiltinCode), code.version) == (
                number,
                version,
            ):
                return index
        codes.append(schema.OperatorCodeT(number, None, version, number))
        return len(codes) - 1
