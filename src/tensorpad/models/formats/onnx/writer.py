"""Neutral steps as ONNX nodes, in the opset that the model has."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tensorpad.core.spec import PadSpec
from tensorpad.models import steps as kinds
from tensorpad.models.formats.onnx.facts import Array, Fact, from_array
from tensorpad.models.formats.onnx.graph import Node, Scope, Value
from tensorpad.models.pads import Pad, Shape


class Builder:
    """Makes the nodes that take the place of `node`."""

    def __init__(self, node: Node) -> None:
        self.node, self.scope, self.graph = node, node.scope, node.scope.graph
        self.nodes: list[Node] = []
        self._constants: dict[object, Value] = {}

    def add(
        self,
        op: str,
        inputs: Sequence[Value | None],
        fact: Fact,
        domain: str | None = None,
        **attributes: Any,
    ) -> Value:
        name = self.graph.fresh_name(f"{self.node.name}/{op}")
        proto = helper.make_node(op, [], [], name, domain=domain, **attributes)
        made = Node(proto, f"{domain}.{op}" if domain else op, self.scope, [], [])
        made.origin = self.node.origin or self.node
        made.outputs = [Value(self.graph.fresh_name(f"{name}_output"), self.scope, made, fact=fact)]
        self.graph.link(made, inputs)
        self.nodes.append(made)
        return made.output

    def constant(self, data: Array) -> Value:
        fact = from_array(data)
        if fact.key() not in self._constants:
            self._constants[fact.key()] = self._store(data, fact)
        return self._constants[fact.key()]

    def integers(self, values: Sequence[int]) -> Value:
        return self.constant(np.array(values, np.int64))

    def _store(self, data: Array, fact: Fact) -> Value:
        if data.dtype == np.int64:  # RKNN crashes on widths in raw_data
            tensor = helper.make_tensor("", fact.elem_type, data.shape, data.reshape(-1).tolist())
        else:
            tensor = numpy_helper.from_array(data)
        body = self.scope.proto
        # Before IR version 4, every initializer must also be an input.
        if not isinstance(body, onnx.GraphProto) or self.graph.proto.ir_version < 4:
            return self.add("Constant", [], fact, value=tensor)
        tensor.name = self.graph.fresh_name(f"{self.node.name}/constant")
        body.initializer.append(tensor)
        return Value(tensor.name, self.scope, tensor=tensor, fact=fact)

    def finish(self, result: Value, last: Node | None = None) -> None:
        """Let `result` be the output of `last`, by default of the node that is replaced."""
        last = last or self.node
        output = last.output
        if not self.nodes or result.producer is not self.nodes[-1]:
            hidden = any(reader.scope.hides(result) for reader in output.readers)
            if not output.is_output and not hidden:
                self.graph.redirect(output, result)
                self.graph.replace(last, self.nodes)
                return
            self.add("Identity", [result], output.fact)
        final = self.nodes[-1]
        final.outputs, output.producer = [output], final
        # The node's name and metadata go to the Pad that remains, or else to the last node.
        heir = next((node for node in reversed(self.nodes) if node.op == self.node.op), final)
        heir.proto.name = self.node.proto.name or heir.proto.name
        heir.proto.metadata_props.extend(self.node.proto.metadata_props)
        if self.node.proto.doc_string:
            heir.proto.doc_string = self.node.proto.doc_string
        self.graph.replace(last, self.nodes)

    def pad(self, source: Value, spec: PadSpec, fill: Value | Array | None, fact: Fact) -> Value:
        befores, afters = ([pair[side] for pair in spec.widths] for side in (0, 1))
        mode = spec.mode if spec.extended_axes else "constant"
        if self.scope.opset < 11:
            attributes: dict[str, Any] = {
                "pads" if self.scope.opset > 1 else "paddings": befores + afters
            }
            if isinstance(fill, np.ndarray):
                attributes["value"] = float(fill)
            return self.add("Pad", [source], fact, mode=mode, **attributes)
        inputs = [source, self.integers(befores + afters)]
        if fill is not None:
            inputs.append(fill if isinstance(fill, Value) else self.constant(fill))
        return self.add("Pad", inputs, fact, mode=mode)


def fill_of(pad: Pad) -> Array:
    if pad.dtype == "object" and not isinstance(pad.fill, (str, bytes)):
        return np.array("", object)
    return np.array(pad.fill, pad.dtype or "float32")


def write_step(builder: Builder, pad: Pad, step: kinds.Step, values: Sequence[Value]) -> Value:
    fact, opset = Fact(values[0].fact.elem_type, step.shape), builder.scope.opset
    if isinstance(step, kinds.Concat):
        return builder.add("Concat", [values[i] for i in step.sources], fact, axis=step.axis)
    source = values[step.source]
    match step:
        case kinds.NativePad(spec=spec):
            stated = spec.uses_fill and spec.fill is not None
            return builder.pad(source, spec, fill_of(pad) if stated else None, fact)
        case kinds.Slice(bounds=bounds):
            axes, starts, stops = map(list, zip(*bounds, strict=True))
            ends = [sys.maxsize if stop is None else stop for stop in stops]
            if opset < 10:
                return builder.add("Slice", [source], fact, starts=starts, ends=ends, axes=axes)
            return builder.add(
                "Slice", [source, *map(builder.integers, (starts, ends, axes))], fact
            )
        case kinds.Reshape():
            return builder.add("Reshape", [source, builder.integers(_sizes(step.shape, -1))], fact)
        case kinds.Unsqueeze(count=count) | kinds.Squeeze(count=count):
            op = type(step).__name__
            if opset < 13:
                return builder.add(op, [source], fact, axes=list(range(count)))
            return builder.add(op, [source, builder.integers(range(count))], fact)
        case kinds.Fill():
            return _fill(builder, step, source, fill_of(pad), fact)


def _fill(builder: Builder, step: kinds.Fill, source: Value, fill: Array, fact: Fact) -> Value:
    if None not in step.shape:
        return builder.constant(np.full(_sizes(step.shape, 0), fill, fill.dtype))
    vector = Fact(onnx.TensorProto.INT64, (len(step.shape),))
    unknown = builder.constant(np.array([size is None for size in step.shape]))
    operands = [
        unknown,
        builder.add("Shape", [source], vector),
        builder.integers(_sizes(step.shape, 0)),
    ]
    return builder.add(
        "Expand", [builder.constant(fill), builder.add("Where", operands, vector)], fact
    )


def _sizes(shape: Shape, unknown: int) -> list[int]:
    return [unknown if size is None else size for size in shape]


def can_write(step: kinds.Step, pad: Pad) -> bool:
    scope: Scope = pad.handle.scope
    opset = scope.opset
    if isinstance(step, kinds.Fill):
        return pad.dtype is not None and (None not in step.shape or opset >= 9)
    if isinstance(step, kinds.Reshape):
        # Before opset 9 a Constant holds no integers.
        return opset >= 9 or (opset >= 5 and scope.graph.proto.ir_version >= 4)
    return True


def write_steps(node: Node, pad: Pad, steps: Sequence[kinds.Step]) -> None:
    builder, values = Builder(node), [node.source]
    for step in steps:
        values.append(write_step(builder, pad, step, values))
    builder.finish(values[-1])
