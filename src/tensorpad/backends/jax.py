"""JAX arrays and tracers: XLA's Pad or the generic path, compiled as one program."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorpad.backends.generic import apply_maps, as_array
from tensorpad.backends.generic_fill import side_fills
from tensorpad.backends.namespace import check_out, check_size
from tensorpad.core.fills import SideValues
from tensorpad.core.modes import FILL_MODES
from tensorpad.core.spec import PadSpec

__all__ = ["as_array", "pad"]

Config = tuple[tuple[int, int, int], ...]


def pad(array: jax.Array, spec: PadSpec, fill: Any, out: Any) -> Any:
    shape = spec.output_shape(array.shape)
    check_size(shape, array.dtype.itemsize)  # XLA would abort the process
    if out is not None:
        check_out(out, array, shape)
    sides = side_fills(array, spec, fill)
    if spec.extended_axes and spec.mode in FILL_MODES and not isinstance(fill, SideValues):
        value = sides[spec.extended_axes[0]][0]
        if value is None or value.size == 1:
            config = tuple((*w, gap) for w, gap in zip(spec.widths, spec.interior, strict=True))
            value = np.zeros((), array.dtype) if value is None else value.reshape(())
            traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(fill))
            return (_pad_with_traced_fill if traced else lax.pad)(array, value, config)
    return _concatenate(array, sides, spec)


@partial(jax.jit, static_argnames="spec")
def _concatenate(array: jax.Array, sides: list[tuple[Any, Any]], spec: PadSpec) -> Any:
    return apply_maps(array, spec, spec.axis_maps(array.shape), sides)


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def _pad_with_traced_fill(array: jax.Array, fill: jax.Array, config: Config) -> jax.Array:
    """`lax.pad`, whose own gradient fails when only the fill is differentiated."""
    return lax.pad(array, fill, config)


@_pad_with_traced_fill.defjvp
def _tangent(config: Config, values: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    array, fill = tangents
    inside = lax.pad(jnp.ones(array.shape, bool), False, config)
    tangent = jnp.where(inside, lax.pad(array, np.zeros((), array.dtype), config), fill)
    return _pad_with_traced_fill(*values, config), tangent
