"""Constant folding of the operators with which exporters compute widths and shapes.

Single elements may be unknown ("holes"). That way the height can be read from a shape whose batch
size is dynamic.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from tensorpad.models.formats.onnx.graph import attribute
from tensorpad.models.formats.onnx.static_info import (
    HALVES,
    MAX_CONSTANT,
    Array,
    Fact,
    dtype_of,
    from_array,
)

Operator = Callable[..., Any]


def _given(node: onnx.NodeProto, name: str, value: Array | None) -> Any:
    """Return an operand that older opsets hold as an attribute."""
    return attribute(node, name) if value is None else value.reshape(-1).tolist()


def _axes(node: onnx.NodeProto, axes: Array | None) -> Any:
    found = _given(node, "axes", axes)
    return tuple(found) if found else None


def _slice(node: onnx.NodeProto, x: Array, *operands: Array | None) -> Array:
    names = ("starts", "ends", "axes", "steps")
    starts, ends, axes, steps = map(_given, [node] * 4, names, [*operands, *[None] * 4])
    index = [slice(None)] * x.ndim
    for i, axis in enumerate(axes or range(len(starts))):
        if steps and steps[i] < 0 and ends[i] >= x.shape[axis]:
            raise ValueError("runtimes disagree on where this ends")
        start = max(starts[i], -x.shape[axis])  # ONNX clamps it to 0, where Python selects nothing
        index[axis] = slice(start, ends[i], steps[i] if steps else 1)
    return x[tuple(index)]


def _reshape(node: onnx.NodeProto, x: Array, shape: Array | None = None) -> Array:
    sizes, copies = _given(node, "shape", shape), not attribute(node, "allowzero")
    return x.reshape([x.shape[i] if size == 0 and copies else size for i, size in enumerate(sizes)])


def _small(shape: Sequence[int]) -> tuple[int, ...]:
    if math.prod(max(size, 1) for size in shape) > MAX_CONSTANT:
        raise ValueError("too large to be shape arithmetic")
    return tuple(shape)


def _expand(node: onnx.NodeProto, x: Array, shape: Array) -> Array:
    return np.broadcast_to(x, _small(np.broadcast_shapes(x.shape, _small(shape.tolist()))))


def _gather(node: onnx.NodeProto, x: Array, indices: Array) -> Any:
    _small([indices.size, x.size // max(x.shape[attribute(node, "axis", 0)], 1)])
    return np.take(x, indices, attribute(node, "axis", 0))


def _constant_of_shape(node: onnx.NodeProto, shape: Array) -> Array:
    value = attribute(node, "value")
    fill = np.float32(0) if value is None else numpy_helper.to_array(value).reshape(())
    return np.full(_small(shape.tolist()), fill)


def _range(node: onnx.NodeProto, start: Array, limit: Array, delta: Array) -> Any:
    (count,) = _small([math.ceil((limit.item() - start.item()) / delta.item())])
    return np.arange(count, dtype=start.dtype) * delta + start


def _divide(node: onnx.NodeProto, a: Array, b: Array) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b  # toward zero


def _clip(node: onnx.NodeProto, x: Array, low: Any = None, high: Any = None) -> Array:
    for name, bound, limit in (("min", low, np.maximum), ("max", high, np.minimum)):
        bound = attribute(node, name) if bound is None else bound
        x = x if bound is None else limit(x, bound)
    return x


def _quantize(node: onnx.NodeProto, x: Array, scale: Array, zero: Array | None = None) -> Any:
    default = attribute(node, "output_dtype") or onnx.TensorProto.UINT8
    dtype = dtype_of(default) if zero is None else zero.dtype
    limits = np.iinfo(dtype)
    steps = np.rint(x / scale.reshape(())).astype(np.float64) + (0 if zero is None else zero.item())
    return np.clip(steps, limits.min, limits.max).astype(dtype)


def _dequantize(node: onnx.NodeProto, x: Array, scale: Array, zero: Array | None = None) -> Any:
    steps = x.astype(np.int64) - (0 if zero is None else zero.item())
    return steps.astype(scale.dtype) * scale.reshape(())


def _concat(node: onnx.NodeProto, *parts: Array) -> Any:
    return np.concatenate(parts, attribute(node, "axis"))


def _transpose(node: onnx.NodeProto, x: Array) -> Any:
    return np.transpose(x, attribute(node, "perm"))


def _squeeze(node: onnx.NodeProto, x: Array, axes: Array | None = None) -> Array:
    return np.squeeze(x, _axes(node, axes))


def _unsqueeze(node: onnx.NodeProto, x: Array, axes: Array | None = None) -> Array:
    return np.expand_dims(x, _axes(node, axes))


def _flatten(node: onnx.NodeProto, x: Array) -> Array:
    return x.reshape(math.prod(x.shape[: attribute(node, "axis", 1)]), -1)


def _tile(node: onnx.NodeProto, x: Array, repeats: Array) -> Array:
    _small([x.size, *repeats.tolist()])
    return np.tile(x, repeats)


def _plain(function: Operator) -> Operator:
    return lambda node, *operands: function(*operands)


def _reduction(function: Operator) -> Operator:
    def reduced(node: onnx.NodeProto, x: Array, axes: Array | None = None) -> Any:
        axis = _axes(node, axes)
        if axis is None and attribute(node, "noop_with_empty_axes"):
            return x
        return function(x, axis, keepdims=bool(attribute(node, "keepdims", 1))).astype(x.dtype)

    return reduced


# These only rearrange the elements of their first input (for Concat, of all inputs). Applying one
# to the mask of holes therefore gives the holes of its output.
_MOVES: dict[str, Operator] = {
    "Identity": lambda node, x: x,
    "Concat": _concat,
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "Reshape": _reshape,
    "Slice": _slice,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
_ELEMENTWISE: dict[str, Operator] = {
    "Abs": _plain(np.abs),
    "Add": _plain(np.add),
    "And": _plain(np.logical_and),
    "Cast": lambda node, x: x.astype(dtype_of(attribute(node, "to"))),
    "Ceil": _plain(np.ceil),
    "Clip": _clip,
    "Div": _divide,
    "Equal": _plain(np.equal),
    "Floor": _plain(np.floor),
    "Greater": _plain(np.greater),
    "GreaterOrEqual": _plain(np.greater_equal),
    "Less": _plain(np.less),
    "LessOrEqual": _plain(np.less_equal),
    "Max": lambda node, *operands: reduce(np.maximum, operands),
    "Min": lambda node, *operands: reduce(np.minimum, operands),
    "Mod": lambda node, a, b: np.fmod(a, b) if attribute(node, "fmod") else np.mod(a, b),
    "Mul": _plain(np.multiply),
    "Neg": _plain(np.negative),
    "Not": _plain(np.logical_not),
    "Or": _plain(np.logical_or),
    "Pow": lambda node, a, b: np.power(a, b).astype(a.dtype),
    "Reciprocal": _plain(np.reciprocal),
    "Relu": lambda node, x: np.maximum(x, 0),
    "Round": _plain(np.rint),
    "Sqrt": _plain(np.sqrt),
    "Sub": _plain(np.subtract),
    "Sum": lambda node, *operands: reduce(np.add, operands),
    "Where": _plain(np.where),
}
_OTHERS: dict[str, Operator] = {
    "ConstantOfShape": _constant_of_shape,
    "DequantizeLinear": _dequantize,
    "QuantizeLinear": _quantize,
    "Range": _range,
    "ReduceMax": _reduction(np.max),
    "ReduceMin": _reduction(np.min),
    "ReduceProd": _reduction(np.prod),
    "ReduceSum": _reduction(np.sum),
}
_READ_SHAPES = ("Shape", "Size")
_FOLDED_IN_HALVES = ("Cast", "CastLike", "Max", "Min", "Round")
OPERATORS = frozenset([*_MOVES, *_ELEMENTWISE, *_OTHERS, *_READ_SHAPES, "CastLike"])


def evaluate(node: onnx.NodeProto, inputs: Sequence[Fact | None]) -> Fact | None:
    """Return the output of a node in `OPERATORS`, if any of its elements can be known."""
    first = inputs[0] if inputs else None
    if first is None or (first.data is None and node.op_type not in (*_READ_SHAPES, "Concat")):
        return None
    try:
        with np.errstate(all="ignore"):
            result = _evaluate(node, first, inputs)
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError):
        return None  # too large, or a node that the runtime would refuse as well
    if result is None or result.data is None or result.data.size > MAX_CONSTANT:
        return None
    return result


def with_unrounded(node: onnx.NodeProto, inputs: Sequence[Fact | None], result: Fact) -> Fact:
    """Return `result`, with `unrounded` set if float32 arithmetic would give different values."""
    facts = filter(None, (*inputs, result))
    if not any(fact.unrounded is not None or fact.elem_type in HALVES for fact in facts):
        return result
    wide = [fact and _widened(fact) for fact in inputs]
    if node.op_type.startswith("Cast") and result.elem_type in HALVES:
        node = onnx.helper.make_node("Cast", [], [], to=onnx.TensorProto.FLOAT)
        wide = wide[:1]
    other = (evaluate(node, wide) or result).data
    assert other is not None and result.data is not None
    return result if np.array_equal(other, result.data) else result._replace(unrounded=other)


def _widened(fact: Fact) -> Fact:
    data = fact.data if fact.unrounded is None else fact.unrounded
    if data is None:
        return fact
    return from_array(data.astype(np.float32) if fact.elem_type in HALVES else data, fact.holes)


def onnxruntime_folds(op: str, inputs: Sequence[Fact | None], result: Fact) -> bool:
    """Whether onnxruntime also folds this node, before it hands the graph to an accelerator.

    It does not fold DequantizeLinear or most float16 arithmetic. It folds Shape and Size only if
    every size is fixed.
    """
    facts = list(filter(None, inputs))
    if op in _READ_SHAPES:
        return facts[0].is_static
    if op == "DequantizeLinear" or any(fact.holes is not None for fact in (*facts, result)):
        return False
    return op in _MOVES or op in _FOLDED_IN_HALVES or facts[0].elem_type not in HALVES


def _evaluate(node: onnx.NodeProto, first: Fact, inputs: Sequence[Fact | None]) -> Fact | None:
    op = node.op_type
    if op in _READ_SHAPES:
        return _shape(node, first)
    if op == "CastLike":
        if first.data is None or inputs[1] is None:
            return None
        return from_array(first.data.astype(dtype_of(inputs[1].elem_type)), first.holes)
    given = [_with_holes(fact) if fact and op == "Concat" else fact for fact in inputs]
    if any(fact is not None and fact.data is None for fact in given):
        return None
    arrays = [fact.data if fact else None for fact in given]
    holes = [fact.holes for fact in given if fact and fact.holes is not None]
    if op in _ELEMENTWISE:
        _small(np.broadcast_shapes(*(array.shape for array in arrays if array is not None)))
        if attribute(node, "axis") is not None:
            return None  # the broadcasting of opset 6
        unknown = reduce(np.logical_or, holes) if holes else None
        return from_array(_ELEMENTWISE[op](node, *arrays), unknown)
    if not holes:
        return from_array((_MOVES.get(op) or _OTHERS[op])(node, *arrays))
    moved = given if op == "Concat" else given[:1]
    if op not in _MOVES or any(fact and fact.holes is not None for fact in given[len(moved) :]):
        return None
    masks = [np.zeros_like(f.data, bool) if f.holes is None else f.holes for f in moved if f]
    move = _MOVES[op]
    return from_array(move(node, *arrays), move(node, *masks, *arrays[len(moved) :]))


def split(node: onnx.NodeProto, whole: Fact, parts: Sequence[Fact]) -> list[Fact]:
    """Fill in the elements of a Split's outputs. `parts` already have their shapes."""
    if whole.data is None or not all(part.is_static for part in parts):
        return list(parts)
    axis = attribute(node, "axis", 0)
    ends = np.cumsum([(part.shape or ())[axis] or 0 for part in parts[:-1]], dtype=int)
    holes = np.zeros_like(whole.data, bool) if whole.holes is None else whole.holes
    return list(map(from_array, np.split(whole.data, ends, axis), np.split(holes, ends, axis)))


def _with_holes(fact: Fact) -> Fact:
    """Turn a short, unknown int64 tensor into all holes, so that Concat keeps its known inputs."""
    if fact.data is not None or fact.elem_type != onnx.TensorProto.INT64 or not fact.is_static:
        return fact
    shape = _small([size or 0 for size in fact.shape or ()])
    return from_array(np.ones(shape, np.int64), np.ones(shape, bool))


def _shape(node: onnx.NodeProto, fact: Fact) -> Fact | None:
    if fact.shape is None:
        return None
    sizes = fact.shape[attribute(node, "start") : attribute(node, "end")]
    data = np.array([1 if size is None else size for size in sizes], np.int64)
    holes = np.array([size is None for size in sizes], bool)
    if node.op_type == "Size":
        return from_array(np.asarray(data.prod()), np.asarray(holes.any()))
    return from_array(data, holes)
