"""Rewrites of a Pad that stands between a DequantizeLinear (DQ) and a QuantizeLinear (Q).

NPU compilers treat an operator as quantized only if it has such a pair around it, so every new node
gets one. The new pairs reuse the scales and zero points of the Pad's own pair, so the final
integers are the same.
"""

import numpy as np

from tensorpad.models.formats.base import Site
from tensorpad.models.formats.onnx.evaluation import evaluate
from tensorpad.models.formats.onnx.graph import Node, Value
from tensorpad.models.formats.onnx.reader import DEQUANTIZE, QUANTIZE, quantization_of
from tensorpad.models.formats.onnx.static_info import Fact, from_array
from tensorpad.models.formats.onnx.writer import Writer, fill_of
from tensorpad.models.pads import Pad
from tensorpad.models.steps import Fill, NativePad, Step, is_constant


def enclosing_pair(node: Node) -> tuple[Node, Node] | None:
    """Return the DQ that makes the node's input and the Q that alone reads its output."""
    before, after = node.source.made_by(*DEQUANTIZE), node.output.sole_reader
    if before is None or after is None or after.op not in QUANTIZE or after.scope is not node.scope:
        return None
    if any(map(node.scope.hides, filter(None, before.inputs))):
        return None
    plain = all(
        quantization_of(each) and each.input(2) and each.constant(1).dtype == np.float32
        for each in (before, after)
    )
    narrow = before.constant(2) is not None and before.constant(2).itemsize <= 2
    alike = before.proto.domain == after.proto.domain
    return (before, after) if plain and narrow and alike else None


class QuantizedWriter(Writer):
    def __init__(self, site: Site, pad: Pad, before: Node, after: Node) -> None:
        super().__init__(site, pad)
        self._before, self._after = before, after
        # Values that contain the fill. They use the output's scale, because the fill may lie
        # outside the input's range.
        self._filled: set[Value] = set()

    def write(self, step: Step, sources: list[Value], /) -> Value:
        fills = isinstance(step, Fill) or (isinstance(step, NativePad) and step.spec.uses_fill)
        like = self._after if fills or not self._filled.isdisjoint(sources) else self._before
        if is_constant(step):
            value = self._convert("DequantizeLinear", self._quantized_block(step), like)
        else:
            value = super().write(step, sources)
            if not self.is_last:
                quantized = self._convert("QuantizeLinear", value, like)
                value = self._convert("DequantizeLinear", quantized, like)
        if like is self._after:
            self._filled.add(value)
        return value

    def _convert(self, op: str, value: Value, like: Node) -> Value:
        # A scale or zero point that a node produces may come later in the graph than the Pad, so it
        # is copied. Initializers can be shared.
        scale, zero = (
            self.constant(like.constant(index)) if each.producer else each
            for index, each in enumerate(filter(None, like.inputs[1:3]), 1)
        )
        fact = Fact((zero if op == "QuantizeLinear" else scale).fact.elem_type, value.fact.shape)
        return self.add(op, [value, scale, zero], fact, like.proto.domain or None)

    def _quantized_block(self, step: Step) -> Value:
        parameters = [value.fact for value in self._after.inputs[1:] if value]
        fill = evaluate(self._after.proto, [from_array(fill_of(self.pad)), *parameters])
        assert fill is not None and fill.data is not None
        return self.constant(np.full([size or 0 for size in step.shape], fill.data))
