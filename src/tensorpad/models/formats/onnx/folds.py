"""A Pad folded into the convolutions and poolings that read it, also through Q and DQ nodes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx

from tensorpad.models.formats.base import Change
from tensorpad.models.formats.onnx.evaluation import evaluate
from tensorpad.models.formats.onnx.facts import Array, from_array
from tensorpad.models.formats.onnx.graph import Node, Value
from tensorpad.models.formats.onnx.parts import Part, any_shape
from tensorpad.models.formats.onnx.quantized import enclosing_pair
from tensorpad.models.formats.onnx.reader import DEQUANTIZE, QUANTIZE, quantization_of
from tensorpad.models.formats.onnx.windows import CONVOLUTIONS, POOLS, absorb, weights_shape
from tensorpad.models.formats.onnx.writer import Builder, fill_of
from tensorpad.models.pads import Pad

_MOST_CONVERSIONS = 64


@dataclass
class _Fold:
    readers: dict[Node, dict[str, Any]] = field(default_factory=dict)  # with their new attributes
    conversions: list[Node] = field(default_factory=list)  # the Q and DQ nodes on the way


def fold(pad: Pad, accepts: Callable[[Pad], bool]) -> Change | None:
    """Fold only if every reader allows it. A Pad that has to stay is no cheaper with one less."""
    node: Node = pad.handle
    if pad.spec is None or pad.mode != "constant" or "runtime_fill" in pad.traits:
        return None
    widths = pad.spec.widths
    if len(widths) < 3 or any(map(any, widths[:2])) or min(map(min, widths)) < 0:
        return None
    if pad.dtype == "object" or 0 in (pad.sizes or ()):
        return None
    start, lowest = _lower_bound(node.source, fill_of(pad).dtype)
    found = _Fold()
    if not _follow(pad, node.output, np.stack([fill_of(pad), lowest]), found):
        return None
    part = _part(pad, start, found)
    _apply(node, found)
    readers = ", ".join(f"{reader.op} {reader.name}" for reader in found.readers)
    # Even a maximum may differ in its bits, between 0.0 and -0.0.
    exact = all(reader.op in ("ConvInteger", "QLinearConv") for reader in found.readers)
    return Change(pad.label, f"folded into {readers}", exact, part.comparison())


def _follow(pad: Pad, value: Value, fill_and_lowest: Array, found: _Fold) -> bool:
    assert pad.spec is not None and pad.sizes is not None
    if value.is_output or not value.readers:
        return False
    for reader in value.readers:
        if value in reader.inputs[1:] or reader.has_references:
            return False
        if reader.op in ("ConvInteger", "QLinearConv") and fill_and_lowest.dtype.kind not in "iu":
            return False  # the input's type is not known
        if reader.op in CONVOLUTIONS or reader.op in POOLS:
            attributes = absorb(reader, pad.sizes[2:], pad.spec.widths[2:], *fill_and_lowest)
            if attributes is None:
                return False
            found.readers[reader] = attributes
        elif reader.op in QUANTIZE + DEQUANTIZE and len(found.conversions) < _MOST_CONVERSIONS:
            found.conversions.append(reader)
            converted = _through(reader, fill_and_lowest)
            if converted is None or not _follow(pad, reader.output, converted, found):
                return False
        else:
            return False
    return True


def _through(node: Node, values: Array) -> Array | None:
    """Return what an elementwise node that keeps the order of values makes of them."""
    if node.has_references or (node.op in QUANTIZE + DEQUANTIZE and not quantization_of(node)):
        return None
    if np.isnan(values).any():
        return None
    parameters = [value.fact if value else None for value in node.inputs[1:]]
    result = evaluate(node.proto, [from_array(values), *parameters])
    return result.constant if result else None


def _lower_bound(value: Value, dtype: np.dtype[Any]) -> tuple[Value, Array]:
    """Return the least that `value` can hold, and the value from which that follows."""
    if (node := value.made_by("Relu", "Clip", *DEQUANTIZE)) and node.source.fact.dtype:
        bound = _through(node, _lowest(np.dtype(node.source.fact.dtype)))
        if bound is not None and bound.dtype == dtype and not bound.ndim:
            return node.source, bound
    return value, _lowest(dtype)


def _lowest(dtype: np.dtype[Any]) -> Array:
    return np.array(np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf).astype(dtype)


def _part(pad: Pad, start: Value, found: _Fold) -> Part:
    assert pad.sizes is not None
    batch, channels, *spatial = pad.sizes
    free = {}
    for reader in found.readers:
        if reader.op in CONVOLUTIONS and (shape := weights_shape(reader)):
            channels = (shape[1] or 1) * reader.attribute("group", 1)
        for value in filter(None, reader.inputs[1:]):
            if reader.op == "Conv" or value.fact.constant is None:
                free[value] = any_shape(value)
    shape = (batch or 2, channels or 2, *spatial)
    return Part(pad, free | {start: shape}, [reader.output for reader in found.readers])


def _apply(node: Node, found: _Fold) -> None:
    for reader, attributes in found.readers.items():
        proto = onnx.NodeProto()  # a copy, because the part holds the old one
        proto.CopyFrom(reader.proto)
        del proto.attribute[:]
        replaced = ("auto_pad", *attributes)
        proto.attribute.extend(a for a in reader.proto.attribute if a.name not in replaced)
        proto.attribute.extend(onnx.helper.make_attribute(*item) for item in attributes.items())
        reader.proto, reader.scope.edited = proto, True
    for output in (each.output for each in (node, *found.conversions)):
        output.fact = output.fact._replace(shape=node.source.fact.shape)
        output.scope.removed.add(output.name)  # its declared shape
        output.scope.edited = True
    pair = enclosing_pair(node)
    Builder(node).finish(node.source)
    if pair and quantization_of(pair[0]) == quantization_of(pair[1]):
        Builder(pair[1]).finish(pair[0].source)
