"""Layouts such as "NHWC": one letter per axis."""

from collections.abc import Sequence

from tensorpad.core.errors import PadError, PadTypeError


def permutation(source: str, target: str, rank: int) -> tuple[int, ...]:
    """Return, for each axis of `target`, its position in `source`."""
    if not isinstance(source, Sequence) or not isinstance(target, Sequence):
        raise PadTypeError(f"layouts are strings such as 'NHWC', not {source!r} and {target!r}")
    if len(source) != rank:
        raise PadError(f"layout {source!r} names {len(source)} axes, but the pad has {rank}")
    if not len(target) == len(set(source) & set(target)) == rank:
        raise PadError(f"layouts {source!r} and {target!r} must have the same letters, once each")
    return tuple(source.index(letter) for letter in target)
