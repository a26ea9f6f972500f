"""Work out values and shapes that the file does not store."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from tensorpad.core.errors import PadError
from tensorpad.models.formats.tflite import runtime
from tensorpad.models.formats.tflite.graph import Graph, Operator
from tensorpad.models.formats.tflite.storage import excerpt
from tensorpad.models.worker import WorkerError, isolated

_MOST_OPERATORS = 256
_MEASURES = ("SHAPE", "RANK")
# The outputs of these operators, and sometimes their shapes, cannot be known ahead of time.
_UNPREDICTABLE = (
    *("CUSTOM", "IF", "WHILE", "STABLEHLO_COMPOSITE", "STABLEHLO_WHILE", "STABLEHLO_CASE"),
    *("VAR_HANDLE", "READ_VARIABLE", "HASHTABLE", "STABLEHLO_RNG_BIT_GENERATOR"),
    *("RANDOM_UNIFORM", "RANDOM_UNIFORM_INT", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"),
)
_SHAPED_BY_FIRST_INPUT = ("WHERE", "UNIQUE", "RANGE", "FILL", "TRANSPOSE_CONV", "CONV_3D_TRANSPOSE")
_ONLY_INDEXED = ("GATHER", "GATHER_ND", "EMBEDDING_LOOKUP")


class Recipe(NamedTuple):
    """The operators that compute a tensor, and the tensors of which they read only the shape."""

    operators: list[Operator]
    measured: list[int]


def recipe(graph: Graph, tensor: int) -> Recipe | None:
    """Return how `tensor` follows from constants and fixed shapes, if it does."""
    operators: dict[Operator, None] = {}
    measured: dict[int, None] = {}

    def follow(index: int, depth: int) -> bool:
        operator = graph.producers.get(index)
        if operator is None or operator in operators:
            return operator is not None or index < 0 or graph.is_stored(index)
        if graph.kind(operator) in _UNPREDICTABLE or depth + len(operators) > _MOST_OPERATORS:
            return False
        if graph.kind(operator) in _MEASURES and not graph.is_stored(operator.inputs[0]):
            shape = graph.shape(operator.inputs[0])
            if not shape or None in shape:
                return False
            measured[operator.inputs[0]] = None
        elif not all(follow(source, depth + 1) for source in operator.inputs):
            return False
        operators[operator] = None
        return True

    if not follow(tensor, 0):
        return None
    return Recipe(list(operators), [i for i in measured if graph.producers.get(i) not in operators])


def value(graph: Graph, index: int) -> NDArray[Any] | None:
    """Return a tensor's value if it is the same in every run. LiteRT does any arithmetic."""
    if index not in graph.producers:
        return graph.stored(index)
    if index not in graph.computed:
        graph.computed[index] = None
        if found := recipe(graph, index):
            with suppress(WorkerError):
                source = excerpt(graph, found.operators, found.measured, [index])
                graph.computed[index] = isolated(runtime.on_zeros, source)
    return graph.computed[index]


def fix_shapes(graph: Graph, path: Path, shapes: Mapping[int, tuple[int, ...]]) -> None:
    """Declare the shapes of these inputs, and every other shape that becomes fixed as a result."""
    try:
        found = isolated(runtime.shapes_for, path, shapes, model_bytes=path.stat().st_size)
    except WorkerError as error:
        raise PadError(f"LiteRT cannot run the model with these shapes: {error}") from error
    for index, shape in shapes.items():
        graph.declare_shape(index, shape)
    graph.changed = True
    varying_shapes = {index for index in graph.inputs if None in graph.shape(index)}
    varying_values = set(graph.inputs)
    for operator in graph.operators():
        kind = graph.kind(operator)
        reshaped = kind in _UNPREDICTABLE or not varying_shapes.isdisjoint(operator.inputs)
        if reshaped or not varying_values.isdisjoint(_shaping_inputs(graph, operator)):
            varying_shapes.update(operator.outputs)
        else:
            for index in found.keys() & operator.outputs:
                graph.declare_shape(index, found[index])
        if reshaped or (kind not in _MEASURES and not varying_values.isdisjoint(operator.inputs)):
            varying_values.update(operator.outputs)


def _shaping_inputs(graph: Graph, operator: Operator) -> list[int]:
    """The inputs whose values may set the output's shape."""
    kind = graph.kind(operator)
    others = [] if kind in _ONLY_INDEXED else [index for index in operator.inputs[1:] if index >= 0]
    counts = [index for index in others if graph.dtype(index) in ("int32", "int64")]
    return counts + (operator.inputs[:1] if kind in _SHAPED_BY_FIRST_INPUT else [])
