"""The basic array operations that the back ends are built from. The defaults use the array API.

Sizes may be symbols and values may be traced, so padding never reads the array's elements in
Python.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorpad.core import foreign
from tensorpad.core.arguments import Dims
from tensorpad.core.cache import cached
from tensorpad.core.conversion import check_extremes, exact_fill, misfit
from tensorpad.core.dtypes import always_fits, dtype_name, has_range_of, kind_of, number_dtype
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import ZERO, Fill, check_fill_shape, leaves
from tensorpad.core.foreign import Reader
from tensorpad.core.geometry import Geometry
from tensorpad.core.runs import AxisMap
from tensorpad.core.sizes import is_at_least, is_fixed, is_nonnegative, is_zero, present_value

_SCALARS = (int, float, complex, str, bytes, np.generic)
_NUMBER_TYPES = {"bool": bool, "integer": int, "float": float, "complex": complex}


def along(axis: int, start: int | None, stop: int | None) -> tuple[Any, ...]:
    """Return the index of `start:stop` on `axis`."""
    return (*(slice(None),) * axis, slice(start, stop), ...)


def resized(shape: tuple[int, ...], axis: int, *lengths: int) -> tuple[int, ...]:
    """Return `shape` with `lengths` in place of `axis`."""
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


class Namespace:
    """A library's module as an array API namespace, with the functions that differ replaced."""

    def __init__(self, module: Any, **replacements: Any) -> None:
        self._module = module
        vars(self).update(replacements)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


class Operators(Reader):
    """One library's arrays: how to describe them, make them, and give them a fill."""

    has_symbols = False  # whether its lengths can be a tracer's symbols
    mixes_with_numpy = False  # whether a batch may hold NumPy arrays beside its own

    def __init__(self, xp: Any, types: tuple[type, ...]) -> None:
        self.xp, self.types = xp, types

    @property
    def name(self) -> str:
        return self.types[0].__module__.partition(".")[0]

    def owns(self, value: Any) -> bool:
        return isinstance(value, self.types)

    # Describing an array

    def dims(self, array: Any) -> Dims:
        return len(array.shape)

    def shape(self, array: Any) -> tuple[int, ...]:
        """Return the lengths as numbers or symbols. A lazy library may not know them yet."""
        for axis, size in enumerate(array.shape):
            if size is None:
                raise PadError(f"the length of axis {axis} is unknown; compute it before padding")
        return tuple(array.shape)

    def is_empty(self, array: Any) -> bool:
        return any(is_zero(size) for size in self.shape(array))

    def dtype(self, array: Any) -> Any:
        """Return NumPy's dtype if the library uses those, and otherwise NumPy's name for it."""
        return array.dtype if isinstance(array.dtype, np.dtype) else dtype_name(array.dtype)

    def kind(self, array: Any) -> str:
        return kind_of(dtype_name(self.dtype(array)))

    def device(self, array: Any) -> Any:
        """Return the device for new arrays to use with `array`, or `None` for the default."""
        return getattr(array, "device", None)

    def place(self, array: Any) -> Any:
        """Return the device that `array` is committed to, or `None` if its library may move it."""
        return self.device(array)

    def has_doubles(self, array: Any) -> bool:
        return "float64" in self.xp.__array_namespace_info__().dtypes(device=self.device(array))

    def entries(self, value: Any) -> Any:
        if not len(getattr(value, "shape", ())):
            return value
        return [value[index, ...] for index in range(value.shape[0])]

    def as_size(self, value: Any, name: str) -> Any:
        if self.kind(value) != "integer" or len(value.shape):
            raise TypeError
        return self.to_list(value)

    def to_list(self, array: Any) -> Any:
        """Return the values as Python numbers. Raise `TypeError` if they are traced or lazy."""
        if hasattr(array, "tolist"):
            return array.tolist()
        if array.ndim:
            return [self.to_list(entry) for entry in self.entries(array)]
        return _NUMBER_TYPES[self.kind(array)](array)

    def at_hand(self, indices: Any) -> Any:
        """Return 64-bit indices as a NumPy array, so that their range can be checked.

        Return `None` if they cannot be read, or if their dtype is too small to need the check.
        """
        if (name := dtype_name(self.dtype(indices))) not in ("int64", "uint64"):
            return None
        try:
            return np.array(self.to_list(indices), name).reshape(tuple(indices.shape))
        except (TypeError, ValueError):  # they are traced
            return None

    def on_host(self, value: Any, name: str) -> Any:
        """Return lists or any library's array as a NumPy array, or `None` for our traced arrays."""
        try:
            return foreign.reader_for(value).to_numpy(value)
        except (TypeError, ValueError) as error:
            if self.has_symbols and self.owns(value):
                return None
            raise PadTypeError(f"{name} must be a plain array: {error}") from None
        except RuntimeError:  # the array API has no standard way to copy an array to the host
            library: Any = foreign.reader_for(value)
            return np.array(library.to_list(value), library.dtype(value)).reshape(value.shape)

    def uncompiled(self, function: Any) -> Any:
        """Return `function`, marked so that the library's compiler runs it without tracing it."""
        return function

    def asserts(self, condition: Any, rule: str) -> bool:
        """Add an assertion of `condition` to the graph. Return whether the library can do that."""
        return False

    # Making an array

    def sizes(self, values: Any, like: Any) -> Any:
        """Return integers, such as lengths or offsets, as an array to go with the result `like`."""
        if isinstance(values, np.ndarray):
            return self.xp.asarray(values, device=self.device(like))
        positions = self.positions(0, like)
        if all(is_fixed(size) for size in values):
            return self.constant(values, positions)
        return self.xp.stack([self.constant(size, positions) for size in values])

    def join(self, arrays: list[Any]) -> Any:
        return self.xp.concat(arrays, axis=0)

    def rows(self, array: Any, index: Any) -> Any:
        """Return the entries along the first axis at `index`, which may have any shape."""
        rows = self.take(array, self.xp.reshape(index, (-1,)), 0)
        return self.xp.reshape(rows, (*self.shape(index), *self.shape(array)[1:]))

    def constant(self, value: Any, like: Any, dtype: Any = None) -> Any:
        """Return a checked fill, or sizes, as an array on the device of `like`.

        `dtype` defaults to that of `like`.
        """
        if self.owns(value):
            return value
        dtype, device = like.dtype if dtype is None else dtype, self.device(like)
        if value is None:
            return self.xp.zeros((), dtype=dtype, device=device)
        return self.xp.asarray(value, dtype=dtype, device=device)

    def positions(self, length: int, like: Any) -> Any:
        """Return `arange(length)` on the device of `like`."""
        return self.xp.arange(length, device=self.device(like))

    def take(self, array: Any, indices: Any, axis: int) -> Any:
        return self.xp.take(array, indices, axis=axis)

    def gather(self, array: Any, indices: Sequence[Any]) -> Any:
        """Return the elements at `indices`, which has one array per axis. They broadcast."""
        return array[tuple(indices)]

    def window(self, array: Any, axis: int, start: int, length: int) -> Any:
        """Return `length` elements from `start`.

        Positions outside the axis get arbitrary values.
        """
        size = self.shape(array)[axis]
        if is_fixed(start) and is_fixed(length) and is_nonnegative(size - start - length):
            return array[along(axis, start, start + length)]
        # Gather, because slicing would make the tracer compare symbols.
        indices = self.positions(length, array)
        first, last = self.constant(start, indices), self.constant(size - 1, indices)
        return self.take(
            array, self.xp.maximum(self.xp.minimum(indices + first, last), 0 * last), axis
        )

    def fix_length(self, array: Any, axis: int) -> tuple[Any, int]:
        """Return `array`, and the length of `axis` as a number.

        A graph then refuses other lengths.
        """
        return array, present_value(self.shape(array)[axis], f"the length of axis {axis}")

    def cast(self, array: Any, like: Any) -> Any:
        """Return `array` in the dtype of `like`, rounded once."""
        xp, cast = self.xp, self.xp.astype(array, like.dtype, copy=False)
        names = dtype_name(self.dtype(array)), dtype_name(self.dtype(like))
        if names not in (("float64", "float16"), ("float64", "bfloat16")):
            return cast
        # Libraries convert through float32 here, which rounds twice and can give the farther of the
        # two neighbouring values. So compute the other neighbour too, and keep the nearer one.
        lost = array - xp.astype(cast, array.dtype)
        other = xp.astype(array + lost, like.dtype)
        return xp.where(abs(array - xp.astype(other, array.dtype)) < abs(lost), other, cast)

    def as_dtype(self, dtype: Any) -> str:
        """Return the name of a dtype that a user asks for."""
        return number_dtype(dtype)

    def named_dtype(self, name: str) -> Any:
        try:
            return getattr(self.xp, name)
        except AttributeError:
            raise PadTypeError(f"{self.name} has no dtype {name}") from None

    def converted(self, array: Any, dtype: str | None) -> Any:
        """Convert `array` to the named dtype.

        Floats are rounded, and any other loss is an error.
        """
        xp, source = self.xp, dtype_name(self.dtype(array))
        if dtype is None or source == dtype:
            return array
        kind, wanted = self.kind(array), kind_of(dtype)
        if not kind or (kind == "complex" and wanted != kind):
            raise PadTypeError(f"its values are {source}, which {dtype} cannot hold")
        result = self.cast(array, self.constant(None, array, self.named_dtype(dtype)))
        if kind == "complex" or has_range_of(source, dtype) or self.is_empty(array):
            return result
        extremes = self.extremes(array)
        if extremes is None and not always_fits(source, dtype):
            raise PadTypeError(
                f"its {source} values may not fit {dtype}, and are not known yet; cast them first"
            )
        check_extremes(extremes or [], dtype)
        if (
            kind == "float"
            and wanted in ("integer", "bool")
            and xp.any(xp.astype(result, array.dtype) != array)
        ):
            raise PadError(f"not all its values are whole numbers, so they do not fit {dtype}")
        return result

    def extremes(self, array: Any) -> list[Any] | None:
        """Return the least and the greatest value, or `None` if they are not known yet."""
        try:
            return [self.to_list(self.xp.min(array)), self.to_list(self.xp.max(array))]
        except (TypeError, RuntimeError):
            return None

    def copy(self, array: Any) -> Any:
        return self.xp.astype(array, array.dtype, copy=True)

    def arranged(self, result: Any, like: Any) -> Any:
        """Return `result` in the memory order of `like`, if the library exposes memory order."""
        return result

    def from_list(self, values: Any, like: Any) -> Any:
        """Return a user's lists as an array on the device of `like`, with an inferred dtype."""
        array = self.xp.asarray(values, device=self.device(like))
        if self.kind(array) == "float" and dtype_name(self.dtype(like)) == "float64":
            return self.constant(values, like)  # the inferred float32 would lose precision
        return array

    def to_device(self, array: Any, like: Any) -> Any:
        device = self.device(like)
        return array if device is None or self.device(array) == device else array.to_device(device)

    # Padding one axis

    def has_own_pad(self, array: Any, axis_map: AxisMap, fill: Fill) -> bool:
        """Whether the library's Pad operator gives this map exactly, on every run of a graph."""
        return False

    def own_pad(self, array: Any, maps: Mapping[int, AxisMap], fill: Any) -> Any:
        """Apply maps of one mode that `has_own_pad` accepts, in one operator."""
        raise NotImplementedError

    def can_slice(self, array: Any, axis_map: AxisMap, fills: Sequence[Any]) -> bool:
        """Whether one sequence of slices gives this map for every length that a graph may get."""
        size, before, after = axis_map.size, axis_map.before, axis_map.after
        if not (is_fixed(before) and is_fixed(after)):
            return False
        if is_fixed(size):
            return True
        needed = max(-before, 0) + max(-after, 0)
        if axis_map.period is not None:
            needed += max(before, after, 0)
        # On a shorter axis, a reflected run could end exactly where the output ends. The number of
        # slices would then depend on the length, and a graph cannot branch on that.
        return not axis_map.interior and is_at_least(size, needed + 3 if needed else 1)

    # Fills

    def checked_fill(self, fill: Fill, array: Any, geometry: Geometry) -> Fill:
        """Return the values of `fill` that the pad uses, converted for `array` and checked."""
        if fill is ZERO or not geometry.constant_axes:
            return ZERO
        if not fill.is_uniform and isinstance(dtype := self.dtype(array), np.dtype):
            known = _plain_sides((dtype, geometry.constant_axes), *fill.values)
            if known is not None:
                return known
        values = [None] * len(fill.values)
        for place, value in enumerate(fill.values):
            if value is None or not (fill.is_uniform or place // 2 in geometry.constant_axes):
                continue
            values[place] = value = self.as_fill(value, array)
            if not isinstance(value, float) and len(shape := getattr(value, "shape", ())):
                if not fill.is_uniform:
                    raise PadError(f"constant_values must hold scalars, not a shape {tuple(shape)}")
                shape = self.shape(value) if self.owns(value) else shape
                check_fill_shape(shape, self.shape(array), geometry.padded_axes)
        return Fill(tuple(values))

    def as_fill(self, fill: Any, like: Any) -> Any:
        """Return `fill` in the dtype of `like`: as a number, or as our or NumPy's array."""
        if self.owns(fill):
            return self.to_device(self._cast_fill(fill, like), like)
        if isinstance(fill, (tuple, list)) and any(self.owns(leaf) for leaf in leaves(fill)):
            return self.xp.stack([self.constant(self.as_fill(one, like), like) for one in fill])
        dtype = self.dtype(like)
        if self.is_symbol(fill):
            if always_fits("int32", dtype_name(dtype)):
                return self.constant(fill, like)
            fill = self.fix(fill, f"a fill of {dtype}")
        value = exact_fill(fill, dtype)
        if not isinstance(value, list):
            return value
        try:
            return self.constant(value, like)
        except (TypeError, ValueError) as error:  # the lists are ragged
            raise misfit(fill, dtype, error) from None

    def _cast_fill(self, fill: Any, like: Any) -> Any:
        """Cast an array fill and keep its gradient.

        Its values are read only if they may not fit.
        """
        if fill.dtype == like.dtype:
            return fill
        xp, source, target = self.xp, dtype_name(self.dtype(fill)), dtype_name(self.dtype(like))
        if not always_fits(source, target):
            try:
                values = self.to_list(fill)
            except (TypeError, RuntimeError) as error:
                raise PadTypeError(
                    f"a {source} fill may not fit {target}, and its values are not known yet; "
                    f"cast it to {target} first"
                ) from error
            exact_fill(values, self.dtype(like))
            fill = xp.real(fill) if kind_of(source) == "complex" else fill
        return self.cast(fill, like)


@cached
def _plain_sides(target: tuple[np.dtype[Any], tuple[int, ...]], *values: Any) -> Fill | None:
    """Convert a scalar fill for each side of each axis, or return `None` if one is not a scalar.

    `target` is the dtype, and the axes that use their fills.
    """
    if not all(value is None or _is_scalar(value) for value in values):
        return None
    dtype, axes = target
    used = [value if place // 2 in axes else None for place, value in enumerate(values)]
    return Fill(tuple(used)).map(lambda value: exact_fill(value, dtype))


def _is_scalar(value: Any) -> bool:
    """Whether `value` is a scalar. A 0-d array is safe to cache, because the parser copied it."""
    return isinstance(value, _SCALARS) or (type(value) is np.ndarray and not value.ndim)
