"""A subgraph, held as objects of LiteRT's schema. Tensors are referred to by index."""

import math
from collections import Counter
from copy import copy
from typing import Any, TypeAlias

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from tensorpad.models.formats.graph_index import NumberedGraph
from tensorpad.models.pads import Quantization, Shape

Operator: TypeAlias = Any  # a schema.OperatorT


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if name.isupper()}


_KINDS = _names(schema.BuiltinOperator)
_DTYPES = {code: name.lower() for code, name in _names(schema.TensorType).items()}
_DTYPES[schema.TensorType.STRING] = "str"


def numbers(vector: Any) -> list[int]:
    return [] if vector is None else [int(number) for number in vector]


def text(name: bytes | None) -> str:
    return (name or b"").decode(errors="replace")


class Graph(NumberedGraph[Operator]):
    def __init__(self, model: Any, index: int) -> None:
        self.model, self.proto = model, model.subgraphs[index]
        self.scope = f"{text(self.proto.name) or 'subgraph'}:{index}" if index else ""
        self.tensors = self.proto.tensors or []
        self.as_read: list[Operator] = self.proto.operators or []
        for operator in self.as_read:
            operator.inputs, operator.outputs = numbers(operator.inputs), numbers(operator.outputs)
        super().__init__(self.as_read, len(self.tensors))
        self.inputs, self.outputs = numbers(self.proto.inputs), numbers(self.proto.outputs)
        self.computed: dict[int, NDArray[Any] | None] = {}
        self._name_counts = Counter(tensor.name for tensor in self.tensors)

    def blank(self, like: int, *shapes: Shape) -> "Graph":
        """Return a new one-graph model's graph, with a tensor like `like` for each of `shapes`."""
        subgraph = schema.SubGraphT([])
        graph = Graph(
            schema.ModelT(self.model.version, [], [subgraph], None, [schema.BufferT()]), 0
        )
        for shape in shapes:
            graph.add_tensor(self.tensors[like], "tensor", shape)
        return graph

    def add_tensor(self, like: Any, name: str, shape: Shape) -> int:
        """Add a tensor with the type and quantization of the table `like`."""
        tensor, index = copy(like), len(self.tensors)
        tensor.name, tensor.buffer = f"{name}{index}".encode(), 0
        self.tensors.append(tensor)
        self.declare_shape(index, shape)
        return index

    def is_pad(self, operator: Operator) -> bool:
        return self.kind(operator) in ("PAD", "PADV2", "MIRROR_PAD")

    def kind(self, operator: Operator) -> str:
        code = self.model.operatorCodes[operator.opcodeIndex]
        number = max(code.builtinCode, code.deprecatedBuiltinCode)
        return _KINDS.get(number, f"operator {number}")

    def made_by(self, index: int) -> str | None:
        return self.kind(self.producers[index]) if index in self.producers else None

    def name(self, index: int) -> str:
        """The tensor's name, with its index added if the name is empty or not unique."""
        name = self.tensors[index].name
        return text(name) if name and self._name_counts[name] < 2 else f"{text(name)}#{index}"

    def dtype(self, index: int) -> str:
        return _DTYPES.get(self.tensors[index].type, "unknown")

    def shape(self, index: int) -> Shape:
        """A scalar and a tensor of unknown rank both have the shape ()."""
        tensor = self.tensors[index]
        sizes = numbers(tensor.shapeSignature) or numbers(tensor.shape)
        return tuple(None if size < 0 else size for size in sizes)

    def declare_shape(self, index: int, shape: Shape) -> None:
        tensor = self.tensors[index]
        tensor.shape, tensor.hasRank = [1 if size is None else size for size in shape], True
        signature = [-1 if size is None else size for size in shape]
        tensor.shapeSignature = signature if None in shape else None

    def quantization(self, index: int) -> Quantization | None:
        scales, zero_points = self._scaling(index)
        if len(scales) != 1 or "int" not in self.dtype(index):
            return None
        return Quantization(scales[0], zero_points[0] if zero_points else 0, self.dtype(index))

    def same_numbers(self, first: int, second: int) -> bool:
        """Whether both have the same dtype, and the same per-tensor quantization or none."""
        scaling = self._scaling(first)
        alike = self.dtype(first) == self.dtype(second) and scaling == self._scaling(second)
        return alike and len(scaling[0]) <= 1

    def _scaling(self, index: int) -> tuple[list[float], list[int]]:
        parameters = self.tensors[index].quantization
        if parameters is None or parameters.scale is None:
            return [], []
        return np.asarray(parameters.scale).tolist(), numbers(parameters.zeroPoint)

    def is_stored(self, index: int) -> bool:
        tensor = self.tensors[index]
        data = self.model.buffers[tensor.buffer].data
        fed = index in self.producers or index in self.inputs or tensor.isVariable
        return data is not None and len(data) > 0 and not fed

    def stored(self, index: int) -> NDArray[Any] | None:
        """Return the value of a tensor that the file holds as a plain array."""
        if index < 0 or not self.is_stored(index) or self.tensors[index].sparsity:
            return None
        if self.dtype(index) not in np.sctypeDict or self.dtype(index) == "str":
            return None
        tensor = self.tensors[index]
        shape, data = numbers(tensor.shape), self.model.buffers[tensor.buffer].data
        return np.frombuffer(data, self.dtype(index), math.prod(shape)).reshape(shape)
