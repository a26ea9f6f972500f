"""Hypothesis strategies for pads and arrays."""

import math

import numpy as np
from hypothesis import strategies as st

from tensorpad import PadSpec

MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


def shapes(min_rank=0, max_rank=4, min_size=0, max_size=6):
    return st.lists(st.integers(min_size, max_size), min_size=min_rank, max_size=max_rank).map(
        tuple
    )


@st.composite
def specs(draw, shape, modes=MODES, max_width=9, negative=True, interior=True, mixed=True):
    """A pad that is valid for `shape`."""
    crop_first = negative and draw(st.booleans())
    shared_mode = None if mixed and draw(st.booleans()) else draw(st.sampled_from(modes))
    widths, names, gaps = [], [], []
    for size in shape:
        mode = shared_mode or draw(st.sampled_from(modes))
        fills = mode in ("constant", "empty")
        gap = draw(st.sampled_from([0, 0, 0, 1, 2])) if interior and mode == "constant" else 0
        span = size + max(size - 1, 0) * gap
        before = after = 0
        if (size or fills) and draw(st.integers(0, 3)):
            crops = negative and draw(st.integers(0, 2)) == 0
            deepest = (size - 1 if crop_first and not fills else span + 2) if crops else 0
            before = draw(st.integers(-deepest, max_width))
            lowest = max(-deepest, -span - before)
            if crop_first and not fills:
                lowest = -(deepest + min(before, 0))
            after = draw(st.integers(lowest, max(lowest, max_width)))
        widths.append((before, after))
        names.append(mode)
        gaps.append(gap)
    return PadSpec(widths, names, interior=gaps, crop_first=crop_first)


@st.composite
def window_calls(draw, shape, farthest=2**61, most=4, longest=9):
    """The arguments of `tp.windows` after the array, which has a `shape` of rank 1 or more."""
    batched = len(shape) > 1 and draw(st.booleans())
    axes = draw(st.lists(st.integers(int(batched), len(shape) - 1), min_size=1, unique=True))
    modes = [draw(st.sampled_from(MODES if shape[axis] else MODES[:1])) for axis in axes]
    lengths = [draw(st.sampled_from([*range(1, longest + 1), 0])) for _ in axes]
    counts = (*shape[:batched], *draw(st.lists(st.sampled_from([*range(1, most), 0]), max_size=2)))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    reach = draw(st.sampled_from([1, 1, longest + 2, 60, farthest]))
    highest = [min(shape[axis] + reach, farthest) for axis in axes]
    starts = random.integers(-reach, highest, (*counts, len(axes)))
    fill = draw(st.sampled_from([None, 99, "varies"]))
    if fill == "varies":
        sizes = [1 if a in axes or draw(st.booleans()) else n for a, n in enumerate(shape)]
        fill = 100 + counting(sizes, "int8") % 20
    keywords = {"axes": axes, "batched": batched, "fill": fill}
    return (starts, lengths, modes), keywords


def counting(shape, dtype="float32"):
    """1, 2, 3, ... in the given shape."""
    return np.arange(1, math.prod(shape) + 1).astype(dtype).reshape(shape)
