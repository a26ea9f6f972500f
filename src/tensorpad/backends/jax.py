"""JAX arrays and tracers. A pad is compiled as one program, so an eager call is one dispatch."""

import operator
from collections.abc import Callable, Hashable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import export, lax

from tensorpad.backends.base import Backend
from tensorpad.backends.gathering import gather_windows, starts_beside
from tensorpad.backends.line import Line
from tensorpad.core.cache import cached, key_of
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import ZERO, Fill
from tensorpad.core.geometry import Geometry
from tensorpad.core.memory import check_size
from tensorpad.core.modes import FILL_MODES
from tensorpad.core.request import End, Request, Settings
from tensorpad.core.runs import AxisMap
from tensorpad.core.sizes import is_nonnegative
from tensorpad.core.windows import Windows

Config = tuple[tuple[int, int, int], ...]


class JaxLine(Line):
    """Makes XLA round as NumPy does. Otherwise an integer result could be off by one."""

    def grow(self, mode: str, before: int, after: int, setting: tuple[Any, Any]) -> None:
        with jax.enable_x64(True) if self.kind in ("bool", "integer") else nullcontext():
            super().grow(mode, before, after, setting)

    def climb(self, steps: Any, rise: Any, width: int) -> Any:
        product = super().climb(steps, rise, width)
        # This `where` stops XLA from fusing the product into a multiply-add.
        return jnp.where(product == product, product, rise)

    def divide(self, values: Any, count: int) -> Any:
        # Hide that the divisor is constant, or XLA would multiply by its reciprocal instead.
        return values / jnp.where(values == values, self.library.constant(count, values), values)

    def count(self, width: int, like: Any) -> Any:
        return lax.optimization_barrier(super().count(width, like))


class JaxBackend(Backend):
    line_type = JaxLine
    is_mutable = False
    has_symbols = has_slow_calls = True

    def shape(self, array: Any) -> Any:
        return array.shape

    def dtype(self, array: Any) -> Any:
        return array.dtype

    def device(self, array: Any) -> None:
        return None  # `array.device` may be a sharding, which would not fit another shape

    def place(self, array: Any) -> Any:
        is_tied = not isinstance(array, jax.core.Tracer) and array.committed
        return array.devices() if is_tied else None

    def has_doubles(self, array: Any) -> bool:
        return bool(jax.dtypes.canonicalize_dtype("float64") == "float64")

    def entries(self, value: Any) -> Any:
        if isinstance(value, jax.core.Tracer) or not self.owns(value):
            return super().entries(value)
        # Through NumPy, since `jit` would trace the indexing of a JAX array.
        return list(np.asarray(value)) if value.ndim else value

    def as_size(self, value: Any, name: str) -> Any:
        if self.is_symbol(value):
            return value
        try:
            return operator.index(value)
        except jax.errors.TracerIntegerConversionError:
            raise PadTypeError(
                f"{name} is traced, but it sets the output's shape, which must be known when "
                "the function is compiled; pass Python integers, or use static_argnums"
            ) from None

    def is_symbol(self, value: Any) -> bool:
        return export.is_symbolic_dim(value)

    def proves_nonnegative(self, size: Any) -> bool:
        try:
            return bool(size >= 0)
        except jax.core.InconclusiveDimensionOperation:
            return False

    def require_nonnegative(self, size: Any, rule: str) -> Any:
        try:
            from jax._src.export.shape_poly import shape_assertion
        except ImportError:
            raise PadError(f"{rule}; give symbolic_shape the constraint {size} >= 0") from None
        shape_assertion(jnp.asarray(size) >= 0, error_message=rule)
        return size

    def larger(self, one: Any, other: Any) -> Any:
        return jax.core.max_dim(one, other)

    def apply(self, array: Any, request: Request, fill: Fill, out: Any) -> Any:
        geometry, settings = request.geometry, request.settings
        numbers = settings and key_of(
            [s[:] if isinstance(s, End) else s for pair in settings for s in pair]
        )
        is_traced = not all(type(width) is int for pair in geometry.widths for width in pair)
        if is_traced or request.function is not None or (settings and numbers is None):
            return super().apply(array, request, fill, out)
        if fill is not ZERO and not isinstance(array, jax.core.Tracer):
            kept = _on_device(array.dtype, *fill.values)
            if kept is not None and not any(v is not None and v.is_deleted() for v in kept.values):
                fill = kept
        return _program((geometry, settings, numbers))(array, *fill.values)

    def cut(self, array: Any, starts: Any, plan: Windows, fill: Fill, out: Any = None) -> Any:
        if not all(type(length) is int for length in plan.lengths):
            return super().cut(array, starts, plan, fill)
        return _gather(array, starts_beside(self, starts, array, plan), plan, fill.values[0])

    def items_of(self, arrays: Any) -> list[Any]:
        return list(arrays) if arrays.ndim else super().items_of(arrays)

    def pack_unread(self, batch: Any, mask: Any) -> Any:
        raise PadError("mask is traced, but it sets the number of values, which JAX must know")

    def unpad(self, array: Any, slices: tuple[slice, ...]) -> Any:
        for axis, cut in enumerate(slices):
            if cut.stop is not None:
                array = self.window(array, axis, cut.start, cut.stop - cut.start)
        return array[tuple(slice(None, None, cut.step) for cut in slices)]

    def has_own_pad(self, array: Any, axis_map: AxisMap, fill: Fill) -> bool:
        if axis_map.mode not in FILL_MODES or not is_nonnegative(axis_map.length):
            return False
        return fill.is_uniform and (fill.values[0] is None or fill.values[0].size == 1)

    def own_pad(self, array: Any, maps: Mapping[int, AxisMap], fill: Any) -> Any:
        untouched = AxisMap(0, 0, 0)
        per_axis = [maps.get(axis, untouched) for axis in range(array.ndim)]
        config = tuple((one.before, one.after, one.interior) for one in per_axis)
        if fill is None or maps[min(maps)].mode == "empty":
            return lax.pad(array, np.zeros((), array.dtype), config)
        return _pad_with_fill(array, jnp.reshape(fill, ()), config)

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, jax.errors.JaxRuntimeError) and "RESOURCE_EXHAUSTED" in str(error)


@cached
def _on_device(dtype: np.dtype[Any], *values: Any) -> Fill | None:
    """Cache a NumPy fill on the device, since a transfer takes longer than a small pad."""
    if any(isinstance(value, jax.Array) for value in values):
        return None
    with jax.ensure_compile_time_eval():
        return Fill(values).map(jnp.array)


@cached
def _program(pad: tuple[Geometry, Settings | None, Hashable]) -> Callable[..., Any]:
    """Return the compiled function for a geometry and its settings.

    `pad[2]` only extends the cache key. It separates settings that compare equal, like 0.0 and
    -0.0.
    """
    request = Request(pad[0], settings=pad[1])

    def tensorpad(array: Any, *fills: Any) -> Any:
        # Without this check, XLA would abort the process on an oversized result.
        check_size(request.geometry.output_shape(array.shape), array.dtype.itemsize)
        return Backend.apply(BACKEND, array, request, Fill(fills), None)

    return jax.jit(tensorpad)


@partial(jax.jit, static_argnums=2)
def _gather(array: Any, starts: Any, plan: Windows, fill: Any) -> Any:
    return gather_windows(BACKEND, array, starts, plan, fill)


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def _pad_with_fill(array: jax.Array, fill: jax.Array, config: Config) -> jax.Array:
    """`lax.pad` with a custom derivative: its own fails when only the fill is differentiated."""
    return lax.pad(array, fill, config)


@_pad_with_fill.defjvp
def _tangent(config: Config, values: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    array, fill = tangents
    inside = lax.pad(jnp.ones(array.shape, bool), False, config)
    tangent = jnp.where(inside, lax.pad(array, np.zeros((), array.dtype), config), fill)
    return _pad_with_fill(*values, config), tangent


BACKEND = JaxBackend(jnp, (jax.Array,))
