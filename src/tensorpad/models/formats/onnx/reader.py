"""Read ONNX's Pad, of any opset, as a format-independent `Pad`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from tensorpad.core.errors import PadError
from tensorpad.core.spec import PadSpec
from tensorpad.models.formats.base import Site
from tensorpad.models.formats.onnx.graph import Node, Value
from tensorpad.models.formats.onnx.static_info import dtype_of
from tensorpad.models.pads import Pad, Quantization, Window

MODES = ("constant", "reflect", "edge", "wrap")
QUANTIZE = ("QuantizeLinear", "com.microsoft.QuantizeLinear")
DEQUANTIZE = ("DequantizeLinear", "com.microsoft.DequantizeLinear")
WIDTHS, FILL, AXES = 1, 2, 3  # the inputs, from opset 11
_ELEMENTWISE = ("Relu", "LeakyRelu", "Clip", *QUANTIZE, *DEQUANTIZE)
_VARIADIC = ("Sum", "Mean", "Max", "Min")  # with one input, these are an Identity
_MOST_READERS = 256


def read_pad(node: Node) -> Pad:
    modes = sorted(node.modes) or [node.attribute("mode", "constant")]
    if not set(modes).issubset(MODES):
        raise PadError(f"the Pad {node.name} has the unknown mode {modes[0]!r}")
    data, fill = node.source.fact, node.input(FILL)
    # If the input's dtype is unknown, take it from the weights of a Conv or the scale of a Q that
    # reads the Pad.
    alike = [r.input(1) for r in node.output.readers if r.op in ("Conv", *QUANTIZE)]
    types = [value.fact.dtype for value in (node.source, node.output, fill, *alike) if value]
    dequantize = node.source.made_by(*DEQUANTIZE)
    pad = Pad(
        node.name,
        modes[-1],
        None,
        data.shape,
        next(filter(None, types), None),
        node.op,
        node.traits.union(_traits(node, modes[-1])),
        quantization=quantization_of(dequantize) if dequantize else None,
        scope=node.scope.label,
        readers=(
            *(reader.op for reader in node.output.readers),
            *["output"] * node.output.is_output,
        ),
        handle=Site(node.scope, node, node.source),
        why_dynamic=(node.origin or node).why_dynamic,
    )
    if len(modes) > 1 or any(e.ref_attr_name and e.name != "mode" for e in node.proto.attribute):
        return replace(pad, obstacle="the callers of its function set its attributes")
    widths, axes = _widths(node), node.constant(AXES)
    if widths is None:
        return replace(pad, obstacle=node.why_not_constant)
    if node.input(AXES) and (axes is None or data.shape is None):
        return replace(pad, obstacle="the axes or the rank are known only at run time")
    count = len(widths) // 2
    rank = count if data.shape is None else len(data.shape)
    if len(widths) != 2 * (rank if axes is None else axes.size):
        misfit = f"has {len(widths)} widths for an input of rank {rank}"
        if node.scope.parent:  # a branch that is meant for inputs of another rank
            return replace(pad, obstacle=f"it {misfit}")
        raise PadError(f"the Pad {node.name} {misfit}")
    try:
        spec = PadSpec(
            list(zip(widths[:count], widths[count:], strict=True)),
            pad.mode,
            fill=_fill(node, pad.dtype) if pad.mode == "constant" else None,
            crop_first=True,
            axes=None if axes is None else axes.reshape(-1).tolist(),
            rank=rank,
        )
    except PadError as error:
        raise PadError(f"the Pad {node.name} is not valid: {error}") from error
    return replace(pad, spec=spec, windows=tuple(_windows(node) if spec.padded_axes else ()))


def _has_attributes(node: Node) -> bool:
    return node.scope.opset < 11 and node.op == "Pad"


def _widths(node: Node) -> list[int] | None:
    if _has_attributes(node):
        return list(node.attribute("pads") or node.attribute("paddings", ()))
    if node.input(WIDTHS) is None:
        raise PadError(f"the Pad {node.name} has no widths")
    widths = node.constant(WIDTHS)
    return None if widths is None else list(widths.reshape(-1).tolist())


def _fill(node: Node, dtype: str | None) -> Any:
    if _has_attributes(node):
        return np.array(node.attribute("value", 0.0)).astype(dtype or np.float32)
    fill = node.constant(FILL)
    if fill is not None and fill.size > 1:
        raise PadError("its fill is not a scalar")
    return None if fill is None or not fill.size else fill.reshape(-1)[0]


def _traits(node: Node, mode: str) -> Iterator[str]:
    widths, fill, axes = (node.input(index) for index in (WIDTHS, FILL, AXES))
    if _has_attributes(node):
        yield "attribute_widths"
    if widths and is_computed(widths):
        yield "computed_widths"
    elif widths and _is_raw(widths):
        yield "raw_widths"
    if fill and fill.fact.constant is None:
        yield "runtime_fill" if mode == "constant" else "unused_runtime_fill"
    elif fill and fill.fact.constant is not None and is_computed(fill):
        yield from [] if has_quantized_fill(node) else ["computed_fill"]
    if node.source.made_by(*DEQUANTIZE) and any(r.op in QUANTIZE for r in node.output.readers):
        yield "qdq_group"
    if node.op != "Pad":
        yield "nonstandard"
    if node.origin and "settled_shape" in node.origin.traits:
        yield "settled_shape"
    if len(node.inputs) > FILL:
        yield "fill_input"  # even one that is left blank
    if axes:
        yield "axes_input"
        if axes.fact.constant is None:
            yield "runtime_axes"
    elif len(node.inputs) > AXES:
        yield "blank_axes"
    if _is_under_control_flow(node):
        yield "in_subgraph"
    if node.scope.in_function:
        yield "in_function"
    if any(reader.op in ("Conv", "AveragePool") for reader in node.output.readers):
        yield "feeds_conv"
    if _beside_convolution(node):
        yield "channels_first"


def _is_under_control_flow(node: Node) -> bool:
    """Whether it is in a subgraph. Toolchains inline an If whose condition is constant."""
    owner = node.scope.owner
    if owner is None:
        return False
    return owner.op != "If" or owner.constant(0) is None or _is_under_control_flow(owner)


def _windows(pad: Node) -> Iterator[Window]:
    is_rectified, copies = pad.source.made_by("Relu") is not None, [pad.output]
    readers = (each for value in copies for each in value.readers if each.input(0) is value)
    for reader in islice(readers, _MOST_READERS):
        if reader.op in ("Identity", "Dropout") or (reader.op in _VARIADIC and not reader.input(1)):
            copies.append(reader.output)
        elif reader.op == "Conv" or reader.op.endswith(("MaxPool", "LpPool")):
            border = max(reader.attribute("pads") or [0])
            is_same = reader.attribute("auto_pad", "").startswith("SAME")
            dilation = max(reader.attribute("dilations") or [1])
            is_plain = dilation == 1 and not is_same and not reader.attribute("ceil_mode")
            room = min(reader.attribute("kernel_shape") or [0]) - 1 - border
            has_border = is_same or border > 0
            yield Window("Max" in reader.op, False, has_border, room * (is_rectified and is_plain))


def _beside_convolution(node: Node) -> bool:
    before, after = node.source.producer, next(iter(node.output.readers), None)
    for _ in range(3):
        if before and before.op in _ELEMENTWISE:
            before = before.source.producer
        if after and after.op in _ELEMENTWISE:
            after = next(iter(after.output.readers), None)
    return any(each and ("Conv" in each.op or each.op.endswith("Pool")) for each in (before, after))


def has_quantized_fill(node: Node) -> bool:
    """Whether both the input and the fill come from a DequantizeLinear."""
    return all(value and value.made_by(*DEQUANTIZE) for value in (node.source, node.input(FILL)))


def is_computed(value: Value) -> bool:
    """Whether it comes from other nodes or from a caller, rather than from the file."""
    if value.producer is None:
        return value.tensor is None and value.fact.constant is not None
    return value.producer.op != "Constant"


def _is_raw(value: Value) -> bool:
    tensor = value.producer.attribute("value") if value.producer else value.tensor
    return tensor is not None and not tensor.int64_data


def quantization_of(node: Node) -> Quantization | None:
    """Return the scale and zero point of a Q or DQ node, if they are constant and per-tensor."""
    scale, zero = node.constant(1), node.constant(2)
    stored = (node.output if node.op in QUANTIZE else node.source).fact.elem_type
    if scale is None or scale.size != 1 or not 0 < scale.item() < np.inf or not stored:
        return None
    if dtype_of(stored).kind not in "iu" or (node.input(2) and (zero is None or zero.size != 1)):
        return None
    return Quantization(scale.item(), 0 if zero is None else zero.item(), dtype_of(stored).name)
