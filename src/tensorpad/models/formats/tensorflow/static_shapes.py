"""What TensorFlow works out about shapes and computed widths. `infer` runs in the worker."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorpad.models.formats.tensorflow.graph import PADS, attribute
from tensorpad.models.formats.tensorflow.library import import_tensorflow
from tensorpad.models.formats.tensorflow.storage import Stored
from tensorpad.models.pads import Shape


class Facts(NamedTuple):
    """What TensorFlow works out about one graph or function."""

    shapes: dict[str, Shape | None]  # of each Pad's input
    values: dict[str, NDArray[Any]]  # of the Pads' other operands, by reference


def infer(path: Path, shapes: Mapping[str, tuple[int, ...]]) -> list[dict[str, Facts]]:
    """Return the facts of each graph, by function. Those that fail to import are left out."""
    tf = import_tensorflow()
    from tensorflow.python.framework.function_def_to_graph import function_def_to_graph

    found: list[dict[str, Facts]] = []
    for stored in Stored(path).graphs:
        declare_shapes(stored, shapes)
        proto, graph = tf.compat.v1.GraphDef.FromString(stored.SerializeToString()), tf.Graph()
        found.append(facts := {})
        with graph.as_default(), suppress(Exception):  # as for an operator from a plug-in
            tf.import_graph_def(proto, name="")
            facts[""] = _facts(graph, proto.node)
            for function in proto.library.function:
                if any(node.op in PADS for node in function.node_def):
                    with suppress(Exception):
                        inner = function_def_to_graph(function)
                        facts[function.signature.name] = _facts(inner, function.node_def)
    return found


def _facts(graph: Any, nodes: Any) -> Facts:
    from tensorflow.python.framework.tensor_util import try_evaluate_constant

    facts = Facts({}, {})
    for node in nodes:
        if node.op in PADS:
            x, *operands = graph.get_operation_by_name(node.name).inputs
            facts.shapes[node.name] = None if x.shape.rank is None else tuple(x.shape.as_list())
            for reference, operand in zip(node.input[1:], operands, strict=False):
                if operand.op.type != "Const" and (operand.shape.num_elements() or 0) <= 512:
                    value = try_evaluate_constant(operand)
                    facts.values.update({} if value is None else {reference: np.asarray(value)})
    return facts


def declare_shapes(graph: Any, shapes: Mapping[str, tuple[int, ...]]) -> None:
    for node in graph.node:
        if node.name in shapes:
            recorded = attribute(node, "_output_shapes").list.shape
            for shape in (node.attr["shape"].shape, *recorded):
                shape.CopyFrom(type(shape)(dim=[{"size": size} for size in shapes[node.name]]))
