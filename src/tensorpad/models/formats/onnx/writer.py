"""Write format-independent steps as ONNX nodes, in the model's own opset."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tensorpad.core.spec import PadSpec
from tensorpad.models import steps as kinds
from tensorpad.models.formats.base import Site
from tensorpad.models.formats.onnx.graph import Node, Scope, Value
from tensorpad.models.formats.onnx.reader import FILL, has_quantized_fill
from tensorpad.models.formats.onnx.static_info import Array, Fact, from_array
from tensorpad.models.formats.step_writer import StepWriter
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
        """Replace `last` with the new nodes, so that its readers get `result`.

        `last` is by default the node that the builder was made for.
        """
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
        heir = next((node for node in reversed(self.nodes) if node.op == "Pad"), final)
        heir.proto.name = self.node.proto.name or heir.proto.name
        heir.proto.metadata_props.extend(self.node.proto.metadata_props)
        if self.node.proto.doc_string:
            heir.proto.doc_string = self.node.proto.doc_string
        self.graph.replace(last, self.nodes)


def fill_of(pad: Pad) -> Array:
    if pad.dtype == "object" and not isinstance(pad.fill, (str, bytes)):
        return np.array("", object)
    return np.array(pad.fill, pad.dtype or "float32")


class Writer(StepWriter[Value], Builder):
    def __init__(self, site: Site, pad: Pad) -> None:
        super().__init__(site, pad)
        Builder.__init__(self, site.node)

    def write(self, step: kinds.Step, sources: list[Value], /) -> Value:
        fact, opset = Fact(self.site.source.fact.elem_type, step.shape), self.scope.opset
        match step:
            case kinds.Concat():
                return self.add("Concat", sources, fact, axis=step.axis)
            case kinds.Gather():
                indices = self.integers(step.indices)
                return self.add("Gather", [*sources, indices], fact, axis=step.axis)
            case kinds.NativePad():
                return self._native(sources, step.spec, fact)
            case kinds.Slice(bounds=bounds):
                axes, starts, stops = map(list, zip(*bounds, strict=True))
                ends = [sys.maxsize if stop is None else stop for stop in stops]
                if opset < 10:
                    return self.add("Slice", sources, fact, starts=starts, ends=ends, axes=axes)
                operands = map(self.integers, (starts, ends, axes))
                return self.add("Slice", [*sources, *operands], fact)
            case kinds.Reshape():
                return self.add("Reshape", [*sources, self.integers(_sizes(step.shape, -1))], fact)
            case kinds.Unsqueeze(count=count) | kinds.Squeeze(count=count):
                op = type(step).__name__
                if opset < 13:
                    return self.add(op, sources, fact, axes=list(range(count)))
                return self.add(op, [*sources, self.integers(range(count))], fact)
            case kinds.Fill():
                return self._block(sources, step.shape, fact)

    def _native(self, sources: list[Value], spec: PadSpec, fact: Fact) -> Value:
        widths = [pair[side] for side in (0, 1) for pair in spec.widths]
        mode = spec.mode if spec.extended_axes else "constant"
        is_stated = spec.uses_fill and spec.fill is not None
        if self.scope.opset < 11:
            attributes: dict[str, Any] = {"pads" if self.scope.opset > 1 else "paddings": widths}
            attributes |= {"value": float(fill_of(self.pad))} if is_stated else {}
            return self.add("Pad", sources, fact, mode=mode, **attributes)
        inputs, own = [*sources, self.integers(widths)], self.node.input(FILL)
        if own and spec.uses_fill and self._keeps(own):
            inputs.append(own)
        elif is_stated:
            inputs.append(self.constant(fill_of(self.pad)))
        return self.add("Pad", inputs, fact, mode=mode)

    def _keeps(self, fill: Value) -> bool:
        """Whether to reuse the old fill input. That is needed for a run-time or quantized fill."""
        if fill.fact.constant is None:
            return "runtime_fill" in self.pad.traits
        is_same = fill.fact.constant.tobytes() == fill_of(self.pad).tobytes()
        return is_same and has_quantized_fill(self.node)

    def _block(self, sources: list[Value], shape: Shape, fact: Fact) -> Value:
        fill = fill_of(self.pad)
        if None not in shape:
            return self.constant(np.full(_sizes(shape, 0), fill, fill.dtype))
        vector = Fact(onnx.TensorProto.INT64, (len(shape),))
        unknown = self.constant(np.array([size is None for size in shape]))
        operands = [unknown, self.add("Shape", sources, vector), self.integers(_sizes(shape, 0))]
        return self.add("Expand", [self.constant(fill), self.add("Where", operands, vector)], fact)


def _sizes(shape: Shape, unknown: int) -> list[int]:
    return [unknown if size is None else size for size in shape]


def can_write(step: kinds.Step, pad: Pad) -> bool:
    scope: Scope = pad.handle.graph
    opset = scope.opset
    if isinstance(step, kinds.Fill):
        return pad.dtype is not None and (None not in step.shape or opset >= 9)
    if isinstance(step, (kinds.Reshape, kinds.Gather)):
        # Before opset 9 a Constant holds no integers.
        return opset >= 9 or (opset >= 5 and scope.graph.proto.ir_version >= 4)
    return True
