"""Find the widths, fills and shapes that we can compute, but onnxruntime cannot.

An accelerator that gets its nodes from onnxruntime sees those as dynamic.
"""

from collections.abc import Iterator, Mapping, Sequence

import onnx

from tensorpad.models.formats.onnx import reader
from tensorpad.models.formats.onnx.graph import Node, Value
from tensorpad.models.formats.onnx.static_info import HALVES, Fact


def are_possible(pads: Sequence[Node]) -> bool:
    """Whether any Pad could have such a trait. If not, a second inference is skipped."""
    if any(pad.source.producer and pad.source.fact.is_static for pad in pads):
        return True
    pending = [value for pad in pads for value in pad.inputs[1:] if value]
    pending, seen = [value for value in pending if value.fact.constant is not None], set()
    while pending:
        value = pending.pop()
        if value.producer and value not in seen:
            if value.made_by("Shape", "Size", *reader.DEQUANTIZE) or value.fact.elem_type in HALVES:
                return True
            seen.add(value)
            pending += filter(None, value.producer.inputs)
    return False


def traits(pad: Node, theirs: Mapping[Value, Fact]) -> Iterator[str]:
    """Yield the Pad's "unfolded_" traits. `theirs` holds the facts that onnxruntime would know."""
    for trait, value in zip(("unfolded_widths", "unfolded_fill"), pad.inputs[1:], strict=False):
        if value and value.fact.constant is not None and theirs[value].constant is None:
            yield from [] if value is pad.input(2) and reader.has_quantized_fill(pad) else [trait]
    in_graph = isinstance(pad.source.scope.proto, onnx.GraphProto)
    if in_graph and pad.source.fact.is_static and not theirs[pad.source].is_static:
        yield "unfolded_shape"


def declare(value: Value) -> None:
    """Store the shape of a value, and of the integers that it is dequantized from."""
    dequantize = value.made_by(*reader.DEQUANTIZE)
    for each in (value, dequantize.source if dequantize else value):
        if each.producer and each.fact.elem_type:
            each.scope.stated[each.name], each.scope.edited = each.fact, True
