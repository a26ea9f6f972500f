"""Seeded inputs on which two models are compared."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorpad.core.errors import PadError
from tensorpad.models.formats.base import Feed
from tensorpad.models.pads import Input

MAX_ELEMENTS = 1 << 28
_MOST_ELEMENTS_GUESSED = 1 << 22


class _Guess(NamedTuple):
    batch: int
    length: int
    channels: int = 3

    def size(self, axis: int, rank: int) -> int:
        return self.batch if axis == 0 else self.channels if axis == 1 and rank > 3 else self.length


# Sizes to try for dynamic axes, in order. The last group uses one size for all axes, for models
# whose batch is not the first axis of every input.
_GUESSES = (
    *starmap(_Guess, [(1, 64), (2, 96), (1, 224), (2, 256), (1, 512), (2, 1024)]),
    *starmap(_Guess, [(1, 64, 1), (2, 96, 1), (1, 8), (2, 12), (1, 16000), (2, 32000)]),
    *(_Guess(size, size, size) for size in (1, 2, 3, 4, 8, 16, 64, 256, 288, 512, 576)),
)


def candidates(inputs: Sequence[Input], given: Mapping[str, NDArray[Any]]) -> Iterator[Feed]:
    """Yield sets of inputs, each with different dynamic sizes. Every set includes `given`."""
    named = {
        size: actual
        for entry in inputs
        if entry.name in given and entry.shape
        for size, actual in zip(entry.shape, given[entry.name].shape, strict=False)
        if isinstance(size, str)
    }
    others = [entry for entry in inputs if entry.name not in given]
    least = sum(map(math.prod, _shapes(others, named, _Guess(1, 1, 1))))
    seen: list[list[tuple[int, ...]]] = []
    for guess in _GUESSES:
        shapes = _shapes(others, named, guess)
        if shapes in seen or sum(map(math.prod, shapes)) > max(_MOST_ELEMENTS_GUESSED, 2 * least):
            continue
        seen.append(shapes)
        random = np.random.default_rng(len(seen))
        made = {
            entry.name: sample(shape, entry.dtype, random, varied=entry.quantized)
            for entry, shape in zip(others, shapes, strict=True)
        }
        yield made | dict(given)


def _shapes(
    inputs: Sequence[Input], named: Mapping[str, int], guess: _Guess
) -> list[tuple[int, ...]]:
    declared = [(None,) * 4 if entry.shape is None else entry.shape for entry in inputs]
    sizes = {shape[0]: guess.batch for shape in declared if shape and shape[0]} | dict(named)

    def concrete(size: int | str | None, axis: int, rank: int) -> int:
        if isinstance(size, int):
            return size
        # A name such as "?" does not mean that all axes with that name are equal.
        if size is None or not size.isidentifier():
            return guess.size(axis, rank)
        return sizes.setdefault(size, guess.size(axis, rank))

    return [
        tuple(concrete(size, axis, len(shape)) for axis, size in enumerate(shape))
        for shape in declared
    ]


def sample(
    shape: tuple[int, ...], dtype: str, random: np.random.Generator, varied: bool = False
) -> NDArray[Any]:
    """Return random data. Integers might be used as indices, so they are 0 or 1 unless `varied`."""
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
    raise PadError(f"cannot generate test inputs of type {name}")
