"""JAX arrays and tracers: the generic path, compiled as one program."""

from functools import partial
from typing import Any

import jax
from jax import lax

from tensorpad.backends.generic import apply_maps, as_array
from tensorpad.backends.generic_fill import fill_like, side_fills
from tensorpad.backends.namespace import check_out
from tensorpad.core.fills import SideValues
from tensorpad.core.modes import FILL_MODES
from tensorpad.core.spec import PadSpec

__all__ = ["as_array", "pad"]


def pad(array: jax.Array, spec: PadSpec, fill: Any, out: Any) -> Any:
    shape = spec.output_shape(array.shape)
    if out is not None:
        check_out(out, array, shape)
    sides = side_fills(array, spec, fill)
    return _pad(array, sides, spec, one_fill=not isinstance(fill, SideValues))


@partial(jax.jit, static_argnames=("spec", "one_fill"))
def _pad(array: jax.Array, sides: list[tuple[Any, Any]], spec: PadSpec, one_fill: bool) -> Any:
    if spec.extended_axes and spec.mode in FILL_MODES and one_fill:
        fill = sides[spec.extended_axes[0]][0]
        if fill is None or fill.size == 1:  # XLA's own Pad, which it can fold into a convolution
            value = fill_like(None, array) if fill is None else fill.reshape(())
            config = [(*pair, gap) for pair, gap in zip(spec.widths, spec.interior, strict=True)]
            return lax.pad(array, value, config)
    return apply_maps(array, spec, spec.axis_maps(array.shape), sides)
