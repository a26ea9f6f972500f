"""Rewrites between a DequantizeLinear and a QuantizeLinear.

NPU compilers take an operator as quantized only if it has such a pair around it, so every new
value gets one. The ranges are those of the Pad, so the final integers are the same.
"""

from collections.abc import Sequence

import numpy as np

from tensorpad.models.formats.onnx.evaluation import evaluate
from tensorpad.models.formats.onnx.facts import Fact, from_array
from tensorpad.models.formats.onnx.graph import Node, Value
from tensorpad.models.formats.onnx.reader import DEQUANTIZE, QUANTIZE, quantization_of
from tensorpad.models.formats.onnx.writer import Builder, fill_of, write_step
from tensorpad.models.pads import Pad
from tensorpad.models.steps import Concat, Fill, NativePad, Step, is_constant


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


def write_quantized(node: Node, pad: Pad, steps: Sequence[Step], before: Node, after: Node) -> None:
    builder, values, ranges = Builder(node), [node.source], [before]
    for index, step in enumerate(steps, 1):
        sources = step.sources if isinstance(step, Concat) else (step.source,)
        fills = isinstance(step, Fill) or (isinstance(step, NativePad) and step.spec.uses_fill)
        # The fill need not lie in the input's range.
        like = after if fills or any(ranges[source] is after for source in sources) else before
        if is_constant(step):
            value = _dequantize(builder, _quantized_fill(builder, pad, step, after), after)
        else:
            value = write_step(builder, pad, step, values)
            if index < len(steps):
                value = _dequantize(builder, _quantize(builder, value, like), like)
        values.append(value)
        ranges.append(like)
    builder.finish(values[-1])


def _parameters(builder: Builder, like: Node) -> list[Value]:
    """The Q's own may be defined after the Pad, unless they are initializers."""
    found = [value for value in like.inputs[1:3] if value]
    return [
        builder.constant(like.constant(index)) if value.producer else value
        for index, value in enumerate(found, 1)
    ]


def _quantize(builder: Builder, value: Value, like: Node) -> Value:
    scale, zero = _parameters(builder, like)
    fact = Fact(zero.fact.elem_type, value.fact.shape)
    return builder.add("QuantizeLinear", [value, scale, zero], fact, like.proto.domain or None)


def _dequantize(builder: Builder, value: Value, like: Node) -> Value:
    scale, zero = _parameters(builder, like)
    fact = Fact(scale.fact.elem_type, value.fact.shape)
    return builder.add("DequantizeLinear", [value, scale, zero], fact, like.proto.domain or None)


def _quantized_fill(builder: Builder, pad: Pad, step: Step, quantize: Node) -> Value:
    parameters = [value.fact for value in quantize.inputs[1:] if value]
    fill = evaluate(quantize.proto, [from_array(fill_of(pad)), *parameters])
    assert fill is not None and fill.data is not None
    return builder.constant(np.full([size or 0 for size in step.shape], fill.data))
