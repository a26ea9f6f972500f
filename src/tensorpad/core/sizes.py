"""Comparisons of lengths and widths, which may be a tracer's symbols.

Python's own comparisons would fix a symbol at its current value. These functions ask its tracer
instead, and return `False` if it cannot tell. So for a symbol, `is_negative` and `is_nonnegative`
can both be false.
"""

from typing import Any

from tensorpad.core import foreign
from tensorpad.core.errors import PadError


def tracer_of(size: Any) -> foreign.Reader | None:
    """Return the tracer that `size` is a symbol of, or `None` for a plain number."""
    reader = foreign.active_compiler() if type(size) is int else foreign.reader_for(size)
    return reader if reader is not None and reader.is_symbol(size) else None


def is_fixed(size: Any) -> bool:
    return tracer_of(size) is None


def is_nonnegative(size: Any) -> bool:
    tracer = tracer_of(size)
    return bool(size >= 0) if tracer is None else tracer.proves_nonnegative(size)


def is_zero(size: Any) -> bool:
    if is_fixed(size):
        return bool(size == 0)
    return is_nonnegative(size) and is_nonnegative(-size)


def is_at_least(size: Any, least: Any) -> bool:
    """Whether `size >= least`. Unlike `is_nonnegative`, a compiler may specialise on the answer."""
    room = size - least
    tracer = tracer_of(room)
    return bool(room >= 0) if tracer is None else tracer.assumes_nonnegative(room)


def is_negative(size: Any) -> bool:
    return is_at_least(-1, size)


def differ(one: Any, other: Any) -> bool:
    return is_negative(one - other) or is_negative(other - one)


def larger(one: Any, other: Any) -> Any:
    tracer = tracer_of(one) or tracer_of(other)
    if tracer is None:
        return max(one, other)
    if is_nonnegative(one - other):
        return one
    return other if is_nonnegative(other - one) else tracer.larger(one, other)


def smaller(one: Any, other: Any) -> Any:
    return -larger(-one, -other)


def present_value(size: Any, name: str) -> int:
    """Return `size` as a number. For a symbol, the graph must then refuse any other value."""
    tracer = tracer_of(size)
    number: int = size if tracer is None else tracer.fix(size, name)
    return number


def require_nonnegative(size: Any, rule: str) -> Any:
    """Return `size`. If it turns out negative when a graph runs, the graph fails.

    `rule` is the message, such as "axis 0 must not be longer than its target".
    """
    if is_negative(size):
        raise PadError(rule)
    tracer = tracer_of(size)
    if tracer is None or tracer.assumes_nonnegative(size):
        return size
    return tracer.require_nonnegative(size, rule)
