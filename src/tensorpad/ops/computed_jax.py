"""The computed modes on JAX arrays."""

from contextlib import nullcontext
from typing import Any

import jax

from tensorpad.ops.computed_line import Line


class JaxLine(Line):
    """Keeps XLA from rounding otherwise than NumPy, which would move an integer result by one."""

    def grow(self, mode: str, before: int, after: int, setting: tuple[Any, Any]) -> None:
        whole = self.has_kind(self.data, ("bool", "integral"))
        with jax.enable_x64(True) if whole else nullcontext():
            super().grow(mode, before, after, setting)

    def climb(self, steps: Any, rise: Any, width: int) -> Any:
        product = super().climb(steps, rise, width)
        return self.xp.where(product == product, product, rise)  # not fused with the next sum

    def divide(self, values: Any, count: int) -> Any:
        # A divisor that is visibly constant would become a multiplication by its reciprocal.
        return values / self.xp.where(values == values, count, values)

    def count(self, width: int, like: Any) -> Any:
        return jax.lax.optimization_barrier(super().count(width, like))

    def lacks_doubles(self) -> bool:
        return jax.dtypes.canonicalize_dtype("float64") != "float64"
