"""A few nodes of a model as a model of their own, to be run before and after a change."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tensorpad.models.formats.base import Comparison
from tensorpad.models.formats.onnx.graph import PADS, Node, Value
from tensorpad.models.formats.onnx.static_info import Fact, to_type
from tensorpad.models.pads import Input, Pad, Shape

_MOST_TRACED = 200
_ANY_SIZE = 2  # for a size on which the change does not depend


class _Frozen(NamedTuple):
    proto: onnx.NodeProto
    inputs: tuple[Value | None, ...]
    outputs: tuple[Value | None, ...]


class Excerpt:
    """A snapshot of the nodes between the `free` values and `outputs`, before `pad` is changed.

    The `free` values become the excerpt's inputs. Constants become its initializers. With `traced`,
    the nodes that compute the constants are included instead, so that the runtime evaluates them.
    """

    def __init__(
        self,
        pad: Pad,
        free: Mapping[Value, Shape | None],
        outputs: Sequence[Value],
        traced: bool = False,
    ) -> None:
        self._pad, self._outputs, self._traced = pad, outputs, traced
        self._free = dict(free)
        self._before = self._freeze(outputs)

    def comparison(self, outputs: Sequence[Value] = ()) -> Callable[[], Comparison] | None:
        """Call this after the change. The two models are built only if they are run."""
        outputs = outputs or self._outputs
        after, pad = self._freeze(outputs), self._pad
        if any(entry.ref_attr_name for node in self._before for entry in node.proto.attribute):
            return None  # the nodes take attributes from the function's caller
        if pad.mode == "reflect" and "overwide" in pad.all_traits():
            return None  # onnxruntime refuses it before and after

        def build() -> Comparison:
            default = pad.dtype or "float32"
            inputs = tuple(
                Input(f"v{index}", shape, value.fact.dtype or default)
                for index, (value, shape) in enumerate(self._free.items())
            )
            return Comparison(
                self._model(inputs, self._before, self._outputs),
                self._model(inputs, after, outputs),
                inputs,
                least_size=_least_size(self._before),
            )

        return build

    def _freeze(self, outputs: Sequence[Value]) -> list[_Frozen]:
        found: dict[Node, _Frozen] = {}

        def visit(value: Value | None, depth: int) -> None:
            if value is None or value in self._free or value.producer in found:
                return
            node = value.producer
            if value.fact.data is not None and depth:
                too_far = depth + len(found) > _MOST_TRACED
                if node is None or node.op == "Constant" or too_far or not self._traced:
                    return
            elif node is None or (self._traced and depth and node.op not in PADS):
                self._free[value] = any_shape(value)
                return
            for source in node.inputs:
                visit(source, depth + 1)
            found[node] = _Frozen(node.proto, tuple(node.inputs), tuple(node.outputs))

        for output in outputs:
            visit(output, 0)
        return list(found.values())

    def _model(
        self, inputs: Sequence[Input], nodes: Sequence[_Frozen], outputs: Sequence[Value]
    ) -> bytes:
        """Values are numbered, not named, so equal excerpts give equal bytes and run only once."""
        graph, names = onnx.GraphProto(name="part"), {}
        for value, entry in zip(self._free, inputs, strict=True):
            elem_type = helper.np_dtype_to_tensor_dtype(np.dtype(entry.dtype))
            graph.input.add(name=entry.name, type=to_type(Fact(elem_type, self._free[value])))
            names[value] = entry.name
        for proto, sources, results in nodes:
            for value in filter(None, (*sources, *results)):
                if value not in names:
                    names[value] = f"v{len(names)}"
                    if value in sources and value.fact.data is not None:
                        tensor = numpy_helper.from_array(value.fact.data, names[value])
                        graph.initializer.append(tensor)
            node = graph.node.add(op_type=proto.op_type, domain=proto.domain)
            node.attribute.extend(proto.attribute)
            node.input.extend(names[value] if value else "" for value in sources)
            node.output.extend(names[value] if value else "" for value in results)
        for index, value in enumerate(outputs):
            graph.node.append(helper.make_node("Identity", [names[value]], [f"y{index}"]))
            graph.output.add(name=f"y{index}")
        return bytes(self._pad.handle.graph.model_of(graph).SerializeToString())


def _least_size(nodes: Sequence[_Frozen]) -> int:
    """Return a length that every Pad and window among `nodes` accepts."""
    size = 2
    for proto, inputs, _ in nodes:
        numbers = {entry.name: list(entry.ints) for entry in proto.attribute}
        second = inputs[1].fact if len(inputs) > 1 and inputs[1] else Fact()
        if proto.op_type == "Pad":
            widths = (
                numbers.get("pads", []) if second.data is None else second.data.ravel().tolist()
            )
            size += 2 * max(map(abs, widths), default=0)
        elif proto.op_type.endswith(("Conv", "ConvInteger", "Pool")):
            weights = inputs[3] if proto.op_type == "QLinearConv" else None
            shape = (weights.fact if weights else second).shape or ()
            kernel = numbers.get("kernel_shape") or [length or 1 for length in shape[2:]]
            size += max(kernel) * max(numbers.get("dilations") or [1])
    return size


def any_shape(value: Value) -> Shape:
    return tuple(_ANY_SIZE if size is None else size for size in value.fact.shape or ())


def data_shape(*pads: Pad) -> Shape:
    """Return the first Pad's input shape, with a made-up size on dynamic axes that are unpadded."""
    padded = {axis for pad in pads if pad.spec for axis in pad.spec.padded_axes}
    return tuple(
        _ANY_SIZE if size is None and axis not in padded else size
        for axis, size in enumerate(pads[0].sizes or ())
    )
