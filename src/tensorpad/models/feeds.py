"""Seeded inputs on which two models are compared."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.core.errors import PadError
from tensorpad.models.formats.base import Feed
from tensorpad.models.pads import Input

MAX_ELEMENTS = 1 << 28
# (first axis, other axes), tried in turn. Those with equal sizes are for models whose batch is
# not always the first axis.
_SIZES = (
    *((1, 64), (2, 96), (1, 224), (2, 256), (1, 512), (2, 1024), (1, 16000), (2, 32000)),
    *((1, 1), (2, 2), (3, 3), (64, 64), (256, 256), (288, 288), (512, 512), (576, 576)),
)
_MOST_ELEMENTS_GUESSED = 1 << 22


def candidates(inputs: Sequence[Input], given: Mapping[str, NDArray[Any]]) -> Iterator[Feed]:
    """Yield feeds, at other sizes each time. The arrays that the user has `given` stay."""
    named = {
        size: actual
        for entry in inputs
        if entry.name in given and entry.shape
        for size, actual in zip(entry.shape, given[entry.name].shape, strict=False)
        if isinstance(size, str)
    }
    others = [entry for entry in inputs if entry.name not in given]
    seen: list[list[tuple[int, ...]]] = []
    for batch, length in _SIZES:
        sizes = {e.shape[0]: batch for e in others if e.shape and isinstance(e.shape[0], str)}
        shapes = [_concrete(entry, sizes | named, batch, length) for entry in others]
        elements = sum(map(math.prod, shapes))
        if shapes in seen or (len(seen) > 1 and elements > _MOST_ELEMENTS_GUESSED):
            continue
        seen.append(shapes)
        random = np.random.default_rng(len(seen))
        made = {e.name: sample(s, e.dtype, random) for e, s in zip(others, shapes, strict=True)}
        yield made | dict(given)


def _concrete(entry: Input, named: Mapping[str, int], batch: int, length: int) -> tuple[int, ...]:
    if entry.shape is None:
        return (batch, length)
    return tuple(
        size if isinstance(size, int) else named.get(size or "", length if axis else batch)
        for axis, size in enumerate(entry.shape)
    )


def sample(
    shape: tuple[int, ...], dtype: str, random: np.random.Generator, varied: bool = False
) -> NDArray[Any]:
    """Return floats of both signs. Integers may be indices, so they are 0 or 1 unless `varied`."""
    if math.prod(shape) > MAX_ELEMENTS:
        raise PadError(f"an input of shape {list(shape)} has over {MAX_ELEMENTS} elements")
    kind = as_dtype(dtype)
    if kind.kind in "OSU":
        return np.asarray(random.integers(100, size=shape)).astype(str).astype(object)
    if kind.kind in "iu" and varied:
        limits = np.iinfo(kind)
        low, high = max(limits.min, -1000), min(limits.max, 1000)
        return np.asarray(random.integers(low, high, shape, endpoint=True)).astype(kind)
    if kind.kind in "biu":
        return np.asarray(random.integers(2, size=shape, dtype=np.uint8)).astype(kind)
    return np.asarray(random.standard_normal(shape, np.float32)).astype(kind)


def as_dtype(name: str) -> np.dtype[Any]:
    with suppress(TypeError):
        return np.dtype(name)
    raise PadError(f"values of type {name} cannot be made up")
