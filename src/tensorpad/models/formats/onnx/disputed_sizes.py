"""Sizes on which ONNX's shape inference and the runtimes disagree.

A rewrite that relied on either answer would be wrong under the other, so they count as unknown.
"""

from collections.abc import Sequence

import numpy as np
import onnx

from tensorpad.models.formats.onnx.graph import attribute
from tensorpad.models.formats.onnx.static_info import Fact
from tensorpad.models.pads import Shape


def disputed_axes(node: onnx.NodeProto, inputs: Sequence[Fact | None], result: Shape) -> list[int]:
    """Return the axes on which a runtime may not give the inferred shape `result`."""
    disagree = DISPUTED.get(node.op_type)
    source = inputs[0].shape if inputs and inputs[0] else None
    if disagree is None or source is None or len(source) != len(result):
        return []
    return [
        axis
        for axis, (size, inferred) in enumerate(zip(source, result, strict=True))
        if size is not None and inferred is not None
        if disagree(node, inputs, axis - len(source), size, inferred)
    ]


# Below, `axis` counts from the end, so that it also indexes attributes of the spatial axes.


def _pooling(
    node: onnx.NodeProto, inputs: Sequence[Fact | None], axis: int, size: int, inferred: int
) -> bool:
    count = len(attribute(node, "kernel_shape", ()))
    if axis < -count:
        return False
    ceil_mode = attribute(node, "ceil_mode", 0)
    if attribute(node, "auto_pad", "").startswith("SAME"):
        return bool(ceil_mode or _entry(node, "dilations", axis, 1) > 1)
    # Until opset 22, inference counts a last window that starts in the border.
    start = (inferred - 1) * _entry(node, "strides", axis, 1)
    return bool(ceil_mode and start >= _entry(node, "pads", axis - count, 0) + size)


def _transposed_convolution(
    node: onnx.NodeProto, inputs: Sequence[Fact | None], axis: int, size: int, inferred: int
) -> bool:
    strides = attribute(node, "strides", ())
    if not attribute(node, "auto_pad", "").startswith("SAME") or axis < -len(strides):
        return False
    return bool(inferred != size * strides[axis] or _entry(node, "output_padding", axis, 0))


def _resize(
    node: onnx.NodeProto, inputs: Sequence[Fact | None], axis: int, size: int, inferred: int
) -> bool:
    """Runtimes multiply in float32, where 10 * 0.7 is 7. ONNX's inference gets 6.99, and so 6."""
    scales = inputs[min(len(inputs) - 1, 2)]
    if scales is None or scales.constant is None or not scales.constant.size:
        return False
    factors = scales.constant.reshape(-1)
    if axes := attribute(node, "axes"):
        rank = len(inputs[0].shape or ()) if inputs[0] else 0
        factor = dict(zip((a % rank - rank for a in axes), factors, strict=False)).get(axis, 1)
    else:
        factor = factors[axis]
    return int(np.float32(size) * np.float32(factor)) != inferred


def _slice(
    node: onnx.NodeProto, inputs: Sequence[Fact | None], axis: int, size: int, inferred: int
) -> bool:
    """With a negative step and `end` at INT_MAX, onnxruntime takes everything; ONNX infers 0."""
    steps = inputs[4].constant if len(inputs) > 4 and inputs[4] else None
    return inferred == 0 and steps is not None and bool((steps < 0).any())


def _entry(node: onnx.NodeProto, name: str, index: int, default: int) -> int:
    values = attribute(node, name)
    return values[index] if values else default


DISPUTED = {
    "AveragePool": _pooling,
    "LpPool": _pooling,
    "MaxPool": _pooling,
    "ConvTranspose": _transposed_convolution,
    "Resize": _resize,
    "Upsample": _resize,
    "Slice": _slice,
}
