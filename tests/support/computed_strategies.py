"""Hypothesis strategies for calls that `numpy.pad` takes."""

import numpy as np
from hypothesis import strategies as st

COMPUTED = ("linear_ramp", "maximum", "minimum", "mean", "median")
DTYPES = ("f8", "f4", "f2", ">f4", "i8", "i4", "i1", "u1", "u8", "?", "c8", "c16")


def noise(shape, dtype, seed=0):
    """Values whose sums and quotients are inexact, so that the order of operations matters."""
    generator, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "biu":
        low, high = {"b": (0, 2), "i": (-120, 120), "u": (0, 250)}[dtype.kind]
        return generator.integers(low, high, shape).astype(dtype)
    real, imaginary = generator.normal(0, 30, (2, *shape))
    return np.array(real + 1j * imaginary if dtype.kind == "c" else real, dtype)


@st.composite
def arrays(draw, dtypes=DTYPES, min_size=1):
    """Arrays in any memory order, some with gaps, zeros or NaN."""
    sizes = st.integers(min_size, 6) | st.just(19)  # NumPy sums pairwise from 8 elements on
    shape = draw(st.lists(sizes, max_size=3))
    array = noise(shape, draw(st.sampled_from(dtypes)), draw(st.integers(0, 99)))
    if array.size and draw(st.booleans()):
        special = draw(st.sampled_from([0, np.nan, np.inf])) if array.dtype.kind == "f" else 0
        array.flat[draw(st.sampled_from([0, -1]))] = special
    array = array.transpose(draw(st.permutations(range(array.ndim))))
    steps = st.sampled_from([1, 1, 1, -1, 2])
    return array[(*(slice(None, None, draw(steps)) for _ in shape), ...)]


def per_side(values, rank):
    """One value, one pair or a pair per axis."""
    pair = st.tuples(values, values)
    return values | pair | st.tuples(*[pair] * rank) if rank else values | pair


def plain_widths(rank):
    return per_side(st.integers(0, 4) | st.integers(0, 23), rank)


def keywords_for(mode, rank):
    numbers = st.sampled_from([0, 1, 7, 100, 0.1, 33.3])
    choices = {
        "constant": {"constant_values": per_side(numbers, rank)},
        "linear_ramp": {"end_values": per_side(numbers, rank)},
        "reflect": {"reflect_type": st.sampled_from(["odd", "even"])},
        "symmetric": {"reflect_type": st.sampled_from(["odd", "even"])},
        **{name: {"stat_length": per_side(st.integers(1, 12), rank)} for name in COMPUTED[1:]},
    }
    return st.fixed_dictionaries({}, optional=choices.get(mode, {}))


@st.composite
def computed_modes(draw, rank):
    """A mode that computes its values, and its keywords."""
    mode = draw(st.sampled_from([*COMPUTED, "reflect", "symmetric"]))
    return mode, draw(keywords_for(mode, rank)) if mode in COMPUTED else {"reflect_type": "odd"}
