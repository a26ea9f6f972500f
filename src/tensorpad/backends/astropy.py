"""Astropy's quantities."""

from typing import Any

from astropy.units import Quantity, UnitsError, dimensionless_unscaled

from tensorpad.backends.wrapper import Wrapper
from tensorpad.core.errors import PadError


class QuantityBackend(Wrapper):
    carries = "a unit"

    def unwrap(self, array: Any) -> Any:
        return array.value if array.ndim else array[None].value[0, ...]  # an array, not a number

    def wrap(self, data: Any, like: Any) -> Any:
        return like._new_view(data)  # this keeps a subclass, such as `Angle`, and its attributes

    def is_bare(self, value: Any) -> bool:
        return bool(value.unit == dimensionless_unscaled)

    def convert(self, value: Any, like: Any) -> Any:
        try:
            return value if value.unit == like.unit else value.to(like.unit)
        except UnitsError as error:
            raise PadError(f"the units do not match: {error}") from None


BACKEND = QuantityBackend(Quantity)
