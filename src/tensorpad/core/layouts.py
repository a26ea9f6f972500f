"""Layouts such as "NHWC": one letter per axis."""

from tensorpad.core.errors import PadError


def permutation(source: str, target: str, rank: int) -> tuple[int, ...]:
    """Return, for each axis of `target`, its position in `source`."""
    if len(source) != rank:
        raise PadError(f"layout {source!r} names {len(source)} axes, but the pad has {rank}")
    if len(set(source)) != rank or sorted(source) != sorted(target):
        raise PadError(f"layouts {source!r} and {target!r} must have the same letters, once each")
    return tuple(source.index(letter) for letter in target)
