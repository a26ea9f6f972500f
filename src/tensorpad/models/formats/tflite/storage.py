"""The file: a FlatBuffer, then the weights of a model over 2 GB, then whatever was appended."""

import mmap
from collections.abc import Iterable, Sequence
from copy import copy
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tensorpad.core.errors import PadError
from tensorpad.models.formats.tflite import ordering, trailer
from tensorpad.models.formats.tflite.graph import Graph, Operator, numbers

_IDENTIFIER = b"TFL3"
_ALIGNMENT = 16  # of weights, which runtimes read in place
_OUTSIDE_ALIGNMENT = 64


class TfliteFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            self._content = np.frombuffer(
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8
            )
        if self._content[4:8].tobytes() != _IDENTIFIER:
            raise PadError(f"{path} is not a TFLite model: it lacks the identifier TFL3")
        try:
            self.model = schema.ModelT.InitFromPackedBuf(self._content.data, 0)
        except Exception as error:
            raise PadError(f"{path} is truncated or damaged: its tables cannot be read") from error
        if not self.model.subgraphs:
            raise PadError(f"{path} is damaged: it has no graph")
        self.model.buffers = self.model.buffers or [schema.BufferT()]
        for buffer in self.model.buffers:
            if buffer.offset > 1:
                buffer.data = self._content[buffer.offset : buffer.offset + buffer.size]
                if len(buffer.data) < buffer.size:
                    raise PadError(f"{path} is truncated: some of its weights are missing")

    def save(self, path: Path, graphs: Sequence[Graph]) -> None:
        model = self._edited(graphs)
        outside = _outside(model)
        for buffer in model.buffers:
            buffer.data = None if buffer.offset > 1 else buffer.data
        ends = (getattr(table, field) + size for table, field, size in _outside(self.model))
        end = max(ends, default=0) or trailer.flatbuffer_end(self._content)
        with path.open("wb") as file:
            file.write(_packed(model))
            for table, field, size in outside:
                file.write(bytes(-file.tell() % _OUTSIDE_ALIGNMENT))
                start = getattr(table, field)
                setattr(table, field, file.tell())
                file.write(self._content[start : start + size].data)
            trailer.copy_trailer(self._path, self._content, end, file)
            if outside:  # the offsets are known now, and take the same room as before
                file.seek(0)
                file.write(_packed(model))

    def _edited(self, graphs: Sequence[Graph]) -> Any:
        model = copy(self.model)
        model.metadata = [copy(entry) for entry in model.metadata or ()] or None
        model.signatureDefs = [copy(entry) for entry in model.signatureDefs or ()] or None
        parts = _Parts(self.model)
        model.subgraphs = []
        for index, graph in enumerate(graphs):
            signatures = [s for s in model.signatureDefs or () if s.subgraphIndex == index]
            ends = [end for s in signatures for end in (*(s.inputs or ()), *(s.outputs or ()))]
            subgraph, renumbered = parts.subgraph(
                graph, graph.operators(), graph.inputs, graph.outputs, [e.tensorIndex for e in ends]
            )
            model.subgraphs.append(subgraph)
            for signature in signatures:
                signature.inputs = _renumbered_ends(signature.inputs, renumbered)
                signature.outputs = _renumbered_ends(signature.outputs, renumbered)
        for entry in model.metadata or ():
            entry.buffer = parts.buffer(entry.buffer)
            if entry.name == b"OfflineMemoryAllocation":
                raise PadError(
                    f"{self._path} has a memory plan that a change would break; lower the model "
                    "before it is compiled"
                )
            if entry.name == ordering.METADATA:
                data = ordering.updated(parts.buffers[entry.buffer].data.tobytes(), graphs)
                parts.buffers[entry.buffer] = schema.BufferT(np.frombuffer(data, np.uint8))
        model.metadataBuffer = list(map(parts.buffer, numbers(model.metadataBuffer))) or None
        model.buffers, model.operatorCodes = parts.buffers, parts.codes
        return model


def _outside(model: Any) -> list[tuple[Any, str, int]]:
    """Return (table, name of its offset field, size) for each block after the FlatBuffer."""
    found = [(buffer, "offset", buffer.size) for buffer in model.buffers] + [
        (operator, "largeCustomOptionsOffset", operator.largeCustomOptionsSize)
        for subgraph in model.subgraphs
        for operator in subgraph.operators or ()
    ]
    return [(table, field, size) for table, field, size in found if getattr(table, field) > 1]


def excerpt(
    graph: Graph, operators: Sequence[Operator], inputs: Sequence[int], outputs: Sequence[int]
) -> bytes:
    """Return a model of only these operators. Its inputs are named x, x1, x2 and so on."""
    parts = _Parts(graph.model)
    subgraph, renumbered = parts.subgraph(graph, operators, inputs, outputs)
    for tensor in subgraph.tensors:
        tensor.name = None
    for position, index in enumerate(inputs):
        tensor = subgraph.tensors[renumbered[index]]
        tensor.name, tensor.buffer = input_name(position), 0
    buffers = [schema.BufferT(buffer.data) for buffer in parts.buffers]
    return bytes(
        _packed(schema.ModelT(graph.model.version, parts.codes, [subgraph], None, buffers))
    )


def input_name(position: int) -> str:
    return f"x{position or ''}"


class _Parts:
    """Renumbered copies of the buffers and operator codes in use. Unused ones are dropped."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.buffers = [schema.BufferT()]  # TFLite reserves buffer 0, which is empty
        self.codes: list[Any] = []
        self._buffer_numbers = {0: 0}
        self._code_numbers: dict[int, int] = {}

    def buffer(self, index: int) -> int:
        if index not in self._buffer_numbers:
            self._buffer_numbers[index] = len(self.buffers)
            self.buffers.append(copy(self._model.buffers[index]))
        return self._buffer_numbers[index]

    def _code(self, index: int) -> int:
        if index not in self._code_numbers:
            self._code_numbers[index] = len(self.codes)
            self.codes.append(self._model.operatorCodes[index])
        return self._code_numbers[index]

    def subgraph(
        self,
        graph: Graph,
        operators: Sequence[Operator],
        inputs: Sequence[int],
        outputs: Sequence[int],
        kept: Iterable[int] = (),
    ) -> tuple[Any, dict[int, int]]:
        used = {*inputs, *outputs, *kept}
        for operator in operators:
            used.update(operator.inputs, operator.outputs, numbers(operator.intermediates))
        for index in used - {-1}:
            if details := _scale_tensors(graph.tensors[index]):
                used.update((details.scales, details.zeroPoints))
        order = sorted(used - {-1})
        renumbered = {old: new for new, old in enumerate(order)} | {-1: -1}
        subgraph = copy(graph.proto)
        subgraph.inputs = [renumbered[index] for index in inputs]
        subgraph.outputs = [renumbered[index] for index in outputs]
        subgraph.tensors = [self._tensor(graph.tensors[index], renumbered) for index in order]
        subgraph.operators = [self._operator(each, graph, renumbered) for each in operators]
        return subgraph, renumbered

    def _tensor(self, original: Any, renumbered: dict[int, int]) -> Any:
        tensor = copy(original)
        tensor.buffer = self.buffer(tensor.buffer)
        if details := copy(_scale_tensors(tensor)):
            details.scales = renumbered[details.scales]
            details.zeroPoints = renumbered[details.zeroPoints]
            tensor.quantization = copy(tensor.quantization)
            tensor.quantization.details = details
        return tensor

    def _operator(self, original: Operator, graph: Graph, renumbered: dict[int, int]) -> Operator:
        operator = copy(original)
        unread = operator.builtinOptionsType > _LAST_OPTIONS
        if unread or operator.builtinOptions2Type > _LAST_OPTIONS2:
            raise PadError(
                f"the options of {graph.kind(operator)} are unknown to this ai-edge-litert, and "
                "would be lost; upgrade it"
            )
        operator.opcodeIndex = self._code(operator.opcodeIndex)
        for field in ("inputs", "outputs", "intermediates"):
            if (indices := getattr(operator, field)) is not None:
                setattr(operator, field, [renumbered[index] for index in numbers(indices)])
        return operator


def _last_of(union: type) -> int:
    return max(value for value in vars(union).values() if isinstance(value, int))


_LAST_OPTIONS, _LAST_OPTIONS2 = _last_of(schema.BuiltinOptions), _last_of(schema.BuiltinOptions2)


def _scale_tensors(tensor: Any) -> Any:
    """Return the details of a quantization whose scales and zero points are other tensors."""
    details = tensor.quantization and tensor.quantization.details
    return details if hasattr(details, "scales") else None


def _renumbered_ends(ends: Sequence[Any] | None, renumbered: dict[int, int]) -> list[Any]:
    return [schema.TensorMapT(end.name, renumbered[end.tensorIndex]) for end in ends or ()]


class _AligningBuilder(flatbuffers.Builder):  # type: ignore[misc]
    """The generated code ignores the alignment that the schema asks for."""

    def CreateNumpyVector(self, array: Any) -> Any:
        if array.dtype == np.uint8:
            self.Prep(_ALIGNMENT, array.nbytes)
        return super().CreateNumpyVector(array)


def _packed(model: Any) -> memoryview:
    weights = sum(len(buffer.data) for buffer in model.buffers if buffer.data is not None)
    builder = _AligningBuilder(min(weights + (1 << 12), flatbuffers.Builder.MAX_BUFFER_SIZE))
    builder.Finish(model.Pack(builder), _IDENTIFIER)
    return memoryview(builder.Bytes)[builder.Head() :]
