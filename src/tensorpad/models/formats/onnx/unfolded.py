"""What is known here of a Pad, but not to onnxruntime when it hands nodes to an accelerator."""

from collections.abc import Iterator, Mapping

import onnx

from tensorpad.models.formats.onnx import reader
from tensorpad.models.formats.onnx.graph import Node, Value
from tensorpad.models.formats.onnx.static_info import Fact


def is_possible(pad: Node) -> bool:
    operands = [value for value in pad.inputs[1:] if value and value.fact.constant is not None]
    return pad.source.fact.is_static or any(map(reader.is_computed, operands))


def traits(pad: Node, theirs: Mapping[Value, Fact]) -> Iterator[str]:
    """`theirs` holds the facts that onnxruntime has."""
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
