"""What is known of an ONNX value before the model runs."""

from collections.abc import Container
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray

from tensorpad.models.pads import Shape

Array: TypeAlias = NDArray[Any]
# Widths, shapes and quantization parameters are small. Weights are never decoded.
MAX_CONSTANT = 4096
HALVES = (onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16)


class Fact(NamedTuple):
    """A value's type, shape and elements, as far as they are known.

    `holes` marks the elements of `data` that are unknown. `unrounded` is what `data` would be on a
    runtime that does float16 arithmetic in float32. It is set only if that differs.
    """

    elem_type: int = onnx.TensorProto.UNDEFINED
    shape: Shape | None = None
    data: Array | None = None
    holes: Array | None = None
    unrounded: Array | None = None

    @property
    def constant(self) -> Array | None:
        return self.data if self.holes is None else None

    @property
    def is_static(self) -> bool:
        return self.shape is not None and None not in self.shape

    @property
    def dtype(self) -> str | None:
        return dtype_of(self.elem_type).name if self.elem_type else None

    @property
    def agreed(self) -> "Fact":
        """This fact, but without its data if those are integers that depend on float16 rounding."""
        if self.unrounded is None or self.unrounded.dtype.kind == "f":
            return self
        return Fact(self.elem_type, self.shape)

    def key(self) -> tuple[object, ...]:
        arrays = (None if array is None else array.tobytes() for array in (self.data, self.holes))
        return self.elem_type, self.shape, *arrays

    def join(self, other: "Fact") -> "Fact":
        """Return only what the two facts have in common."""
        if self.key() == other.key():
            return self
        shape = None
        if self.shape is not None and other.shape is not None:
            pairs = zip(self.shape, other.shape, strict=False)
            same_rank = len(self.shape) == len(other.shape)
            shape = tuple(a if a == b else None for a, b in pairs) if same_rank else None
        return Fact(self.elem_type if self.elem_type == other.elem_type else 0, shape)

    def contradicts(self, other: "Fact") -> bool:
        """Whether the two give an axis different sizes."""
        pairs = zip(self.shape or (), other.shape or (), strict=False)
        return any(a != b and None not in (a, b) for a, b in pairs)

    def without_sizes(self, axes: Container[int] | None = None) -> "Fact":
        """Return the type and shape, with the sizes of `axes` (by default all) made unknown."""
        sizes = enumerate(self.shape or ())
        shape = tuple(None if axes is None or axis in axes else size for axis, size in sizes)
        return Fact(self.elem_type, self.shape and shape)

    def completed_by(self, other: "Fact") -> "Fact":
        """Return this fact with its gaps filled from `other`."""
        shape, known = self.shape, other.shape
        if shape is None or shape == known:
            shape = known
        elif known is not None and len(shape) == len(known):
            shape = tuple(b if a is None else a for a, b in zip(shape, known, strict=True))
        return Fact(self.elem_type or other.elem_type, shape, *self[2:])


UNKNOWN = Fact()


def dtype_of(elem_type: int) -> np.dtype[Any]:
    return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(elem_type))


def from_array(data: Array, holes: Array | None = None) -> Fact:
    data = np.asarray(data)
    elem_type = onnx.helper.np_dtype_to_tensor_dtype(data.dtype)
    if holes is not None and holes.any():
        return Fact(elem_type, data.shape, data, np.broadcast_to(holes, data.shape))
    return Fact(elem_type, data.shape, data)


def from_type(proto: onnx.TypeProto) -> Fact:
    tensor = proto.tensor_type
    if not tensor.HasField("shape"):
        return Fact(tensor.elem_type)
    # Some exporters write -1 for a size that is not fixed.
    sizes = [dim.dim_value if dim.HasField("dim_value") else -1 for dim in tensor.shape.dim]
    return Fact(tensor.elem_type, tuple([size if size >= 0 else None for size in sizes]))


def to_type(fact: Fact) -> onnx.TypeProto:
    if not fact.elem_type:
        return onnx.TypeProto()
    return onnx.helper.make_tensor_type_proto(fact.elem_type, fact.shape)
