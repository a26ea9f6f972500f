"""`Call`: what `emit` returns."""

import math
from collections.abc import Callable, Iterable
from typing import Any


class Call(dict[str, Any]):
    """A pad as one system's keyword arguments.

    `str(call)` is the code to paste, for an array named `x`, and `call(array)` runs the dialect.
    `notes` are the conditions that could not be checked, usually because no shape was given.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: dict[str, Any],
        code: str,
        notes: Iterable[str] = (),
    ) -> None:
        super().__init__(arguments)
        self.function, self.code, self.notes = function, code, tuple(notes)

    def __call__(self, array: Any) -> Any:
        return self.function(array, **self)

    def __str__(self) -> str:
        return self.code


class Code(str):
    """Source text that `code_of` leaves unquoted."""


def code_of(function: str, *arguments: Any, **keywords: Any) -> Code:
    """Return the Python source code of a call."""
    named = [f"{name}={literal(value)}" for name, value in keywords.items()]
    return Code(f"{function}({', '.join([*map(literal, arguments), *named])})")


X = Code("x")


def literal(value: Any) -> str:
    if isinstance(value, Code):
        return value
    if isinstance(value, str):
        return f'"{value}"' if value.isidentifier() else repr(value)
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, complex):
        return code_of("complex", value.real, value.imag)
    return repr(value)
