"""Pint's quantities, around an array of any library."""

from typing import Any

from pint import PintError
from pint.facets.plain import PlainQuantity

from tensorpad.backends.wrapper import Wrapper
from tensorpad.core.errors import PadError


class PintBackend(Wrapper):
    carries = "a unit"

    def dims(self, array: Any) -> Any:
        return len(self.shape(array))

    def unwrap(self, array: Any) -> Any:
        return array.magnitude

    def wrap(self, data: Any, like: Any) -> Any:
        return type(like)(data, like.units)

    def is_bare(self, value: Any) -> bool:
        return not value.unit_items()

    def convert(self, value: Any, like: Any) -> Any:
        try:
            return value if value.units == like.units else value.to(like.units)
        except (PintError, ValueError) as error:
            raise PadError(f"the units do not match: {error}") from None


BACKEND = PintBackend(PlainQuantity)
