"""TensorFlow's tensors and variables, eager or in a `tf.function`, on its own operators."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tensorpad.backends.base import Backend
from tensorpad.backends.operators import Namespace
from tensorpad.core.conversion import misfit
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import Fill, leaves
from tensorpad.core.modes import MIRRORS, reach
from tensorpad.core.runs import AxisMap
from tensorpad.core.sizes import is_nonnegative

_CHECKED = "checked_nonnegative"
_HIGHEST_RANK = 8  # at higher ranks, TensorFlow's gradients hold uninitialised memory
_HIGHEST_PADDED_RANK = 5  # the limit of MirrorPad and BroadcastTo


def _broadcast_to(tensor: Any, shape: tuple[Any, ...]) -> Any:
    if len(shape) <= _HIGHEST_PADDED_RANK:
        return tf.broadcast_to(tensor, shape)
    tensor = tensor[(None,) * (len(shape) - len(tensor.shape))]
    for axis, length in enumerate(shape):
        if tensor.shape[axis] == 1:
            tensor = _take(tensor, tf.zeros([length], tf.int32), axis)
    return tensor


def _take(tensor: Any, indices: Any, axis: int) -> Any:
    # Along axis 0 the gradient would be `IndexedSlices`, not a tensor.
    return tf.squeeze(tf.gather(tf.expand_dims(tensor, 0), indices, axis=axis + 1), 0)


def _asarray(value: Any, dtype: Any = None, device: None = None) -> Any:
    if dtype is None:
        return tf.convert_to_tensor(value)
    return tf.constant(np.asarray(value, dtype.as_numpy_dtype), dtype)


def _result_type(one: Any, other: Any) -> Any:
    return tf.as_dtype(np.result_type(one.as_numpy_dtype, other.as_numpy_dtype))


_XP = Namespace(
    tf,
    all=tf.reduce_all,
    any=tf.reduce_any,
    arange=lambda length, device: tf.range(length),
    asarray=_asarray,
    astype=lambda tensor, dtype, copy=False: tf.identity(tf.cast(tensor, dtype)),
    broadcast_to=_broadcast_to,
    flip=lambda tensor, axis: tf.reverse(tensor, [axis]),
    isnan=tf.math.is_nan,
    max=tf.reduce_max,
    mean=tf.reduce_mean,
    min=tf.reduce_min,
    permute_dims=tf.transpose,
    real=tf.math.real,
    result_type=_result_type,
    sum=tf.reduce_sum,
    take=_take,
    zeros=lambda shape, dtype, device: tf.zeros(shape, dtype),
)


class TensorflowBackend(Backend):
    """The back end for TensorFlow. An unknown length is a scalar int32 tensor from `tf.shape`."""

    is_mutable = False
    has_symbols = mixes_with_numpy = True
    dtype_errors = (
        *Backend.dtype_errors,
        tf.errors.NotFoundError,
        tf.errors.InvalidArgumentError,
        tf.errors.UnimplementedError,
    )

    def as_array(self, array: Any) -> Any:
        if isinstance(array, tf.TensorShape):
            raise PadTypeError("expected an array or a sequence, not a TensorShape")
        if array.shape.rank is None:
            raise PadError("the tensor's rank is unknown; state it with tf.ensure_shape")
        if array.shape.rank > _HIGHEST_RANK:
            raise PadError(
                f"TensorFlow slices at most {_HIGHEST_RANK} axes, not {array.shape.rank}"
            )
        return tf.convert_to_tensor(array)

    def shape(self, array: Any) -> tuple[Any, ...]:
        known = array.shape.as_list()
        if None not in known:
            return tuple(known)
        found = tf.shape(array)
        return tuple(found[axis] if size is None else size for axis, size in enumerate(known))

    def dtype(self, array: Any) -> Any:
        return np.dtype(array.dtype.as_numpy_dtype)

    def device(self, array: Any) -> None:
        return None

    def has_doubles(self, array: Any) -> bool:
        return True

    def lengths(self, shape: Any) -> Any:
        if not isinstance(shape, tf.TensorShape):
            return self.entries(shape)
        return None if shape.rank is None else shape.as_list()

    def entries(self, value: Any) -> Any:
        if isinstance(value, tf.TensorShape):
            if not value.is_fully_defined():
                raise PadError(f"the shape {value} has unknown lengths; use tf.shape instead")
            return value.as_list()
        if self.is_symbol(value) and value.op.type == "Pack" and not value.op.get_attr("axis"):
            return list(value.op.inputs)  # unlike `tf.unstack`, constant entries stay constant
        return tf.unstack(value) if value.shape.rank else value

    def to_numpy(self, value: Any) -> Any:
        known = tf.get_static_value(tf.convert_to_tensor(value))
        if known is None:
            raise TypeError("its values are not known until the graph runs")
        return np.asarray(known)

    def to_list(self, array: Any) -> Any:
        return self.to_numpy(array)

    def extremes(self, array: Any) -> list[Any] | None:
        found = super().extremes(array)
        return found and [value.item() for value in found]

    def as_size(self, value: Any, name: str) -> Any:
        if isinstance(value, tf.TensorShape) or not value.dtype.is_integer or value.shape.rank:
            raise TypeError
        known = tf.get_static_value(tf.convert_to_tensor(value))
        return tf.cast(value, tf.int32) if known is None else int(known)

    def is_symbol(self, value: Any) -> bool:
        return bool(tf.is_symbolic_tensor(value))

    def proves_nonnegative(self, size: Any) -> bool:
        """Prove `size >= 0` from the operation that made it. TensorFlow's Pad needs that."""
        if (known := tf.get_static_value(size)) is not None:
            return bool(known >= 0)
        kind, inputs = size.op.type, list(size.op.inputs)
        if kind == "StridedSlice":
            return bool(inputs[0].op.type == "Shape")
        if kind == "Maximum":
            return any(map(self.proves_nonnegative, inputs))
        if kind == "FloorMod":
            return self.proves_nonnegative(inputs[1])
        if kind == "Identity" and size.op.name.rpartition("/")[2].startswith(_CHECKED):
            return True
        return kind in ("AddV2", "FloorDiv") and all(map(self.proves_nonnegative, inputs))

    def require_nonnegative(self, size: Any, rule: str) -> Any:
        with tf.control_dependencies([tf.debugging.assert_non_negative(size, rule)]):
            return tf.identity(size, _CHECKED)

    def larger(self, one: Any, other: Any) -> Any:
        return tf.maximum(one, other)

    def constant(self, value: Any, like: Any, dtype: Any = None) -> Any:
        constant = super().constant(value, like, dtype)
        return tf.cast(constant, like.dtype if dtype is None else dtype)  # a size is int32

    def as_fill(self, fill: Any, like: Any) -> Any:
        is_text = all(
            isinstance(leaf, (str, bytes)) or hasattr(leaf, "dtype") for leaf in leaves(fill)
        )
        if like.dtype == tf.string and not is_text:
            raise misfit(fill, "string", TypeError("it is not text"))
        return super().as_fill(tf.convert_to_tensor(fill) if self.owns(fill) else fill, like)

    def gather(self, array: Any, indices: Sequence[Any]) -> Any:
        """Gather by flat indices. `gather_nd` would need each axis's index at the result's size."""
        flat = tf.zeros((), tf.int64)
        for size, index in zip(self.shape(array), indices, strict=True):
            flat = flat * tf.cast(size, tf.int64) + tf.cast(index, tf.int64)
        return _take(tf.reshape(array, [-1]), flat, 0)

    def has_own_pad(self, array: Any, axis_map: AxisMap, fill: Fill) -> bool:
        size, before, after, mode, interior, _ = axis_map
        if interior or len(array.shape) > _HIGHEST_PADDED_RANK or not array.dtype.is_numeric:
            return False
        if not (is_nonnegative(before) and is_nonnegative(after)):
            return False
        if mode in MIRRORS:
            most = reach(mode, size)
            is_valid = 0 not in array.shape.as_list() or mode == "symmetric"
            return is_valid and is_nonnegative(most - before) and is_nonnegative(most - after)
        # PadV2 passes no gradient to its fill.
        is_plain = fill.is_uniform and not self.owns(fill.values[0]) and not np.ndim(fill.values[0])
        return mode == "constant" and is_plain

    def own_pad(self, array: Any, maps: Mapping[int, AxisMap], fill: Any) -> Any:
        widths = [maps[a][1:3] if a in maps else (0, 0) for a in range(len(array.shape))]
        if (mode := maps[min(maps)].mode) in MIRRORS:
            padded = tf.pad(array, widths, mode)
        else:  # not `tf.pad`, which writes 0.0 for the fill -0.0
            value = self.constant(fill, array)
            padded = tf.raw_ops.PadV2(input=array, paddings=widths, constant_values=value)
        # If any width is traced, these operators lose the static lengths of all axes.
        known = [maps[a].length if a in maps else n for a, n in enumerate(array.shape.as_list())]
        return self.with_lengths(padded, known)

    def with_lengths(self, array: Any, lengths: Sequence[Any]) -> Any:
        return tf.ensure_shape(array, [n if type(n) is int else None for n in lengths])

    def for_arithmetic(self, array: Any) -> Any:
        if array.dtype.is_floating and array.dtype.size < 4:  # a sum would overflow
            return tf.cast(array, tf.float32)
        return array

    def items_of(self, arrays: Any) -> list[Any]:
        if arrays.shape.rank and arrays.shape[0] is None:
            raise PadError("the number of items is unknown; give pad_batch a list of tensors")
        return super().items_of(arrays)

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, tf.errors.ResourceExhaustedError)


BACKEND = TensorflowBackend(_XP, (tf.Tensor, tf.Variable))
