"""The kernel against numpy.pad and an index-by-index reference, on every instruction set."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorpad as tp
from support.reference import assert_same, reference_pad
from support.strategies import MODES, shapes, specs

pytestmark = pytest.mark.usefixtures("isa")

DTYPES = ["u1", "i2", ">u4", "f4", "i8", "c16", "S3", "S5", "V12", "S40"]
seeds = st.integers(0, 2**32 - 1)


def noise(rng, shape, dtype):
    dtype = np.dtype(dtype)
    data = rng.integers(1, 256, math.prod(shape) * dtype.itemsize + 1, np.uint8)
    return data[1:].view(dtype).reshape(shape)  # unaligned


def scattered(rng, shape, dtype):
    """Noise with its axes in any order, some of them reversed, strided or cut from longer ones."""
    order = rng.permutation(len(shape)) if rng.random() < 0.5 else np.arange(len(shape))
    steps = rng.choice([1, 1, 1, 1, 1, 1, -1, 2], len(shape))
    spare = rng.choice([0, 0, 0, 0, 0, 3], len(shape))
    stored = noise(rng, [shape[a] * abs(steps[a]) + spare[a] for a in order], dtype)
    view = stored.transpose(np.argsort(order))[(*(slice(None, None, s) for s in steps), ...)]
    return view[(*(slice(n) for n in shape), ...)]


@st.composite
def large_shapes(draw):
    """Small tiles, repeated often enough for shuffle tables and threads."""
    shape = list(draw(shapes(1, 3, 1, 9)))
    if draw(st.booleans()):
        shape[-1] = draw(st.integers(1, 150))
    repeats = draw(st.sampled_from([3_000, 20_000, 90_000])) // math.prod(shape) + 1
    shape.insert(draw(st.sampled_from([0, 0, 0, 1])), repeats)
    return tuple(shape)


def check_against_reference(data, shape, dtype, seed, max_width):
    rng = np.random.default_rng(seed)
    spec = data.draw(specs(shape, (*MODES, "empty"), max_width))
    array = scattered(rng, shape, dtype)
    varies = [
        n if a not in spec.padded_axes and rng.random() < 0.3 else 1 for a, n in enumerate(shape)
    ]
    fill = noise(rng, varies, dtype)
    arguments = {"fill": fill, "interior": spec.interior, "crop_first": spec.crop_first}
    expected = reference_pad(array, spec.widths, spec.modes, **arguments)
    assert_same(tp.pad(array, spec.widths, spec.modes, **arguments), expected)

    out = scattered(rng, expected.shape, dtype)
    out[...] = np.zeros((), dtype)  # what empty mode leaves
    assert tp.pad(array, spec.widths, spec.modes, **arguments, out=out) is out
    assert_same(out, expected)


@settings(max_examples=max(300, settings().max_examples))
@given(st.data(), shapes(), st.sampled_from(DTYPES), seeds)
def test_small_arrays_match_the_reference(data, shape, dtype, seed):
    check_against_reference(data, shape, dtype, seed, max_width=20)


@pytest.mark.usefixtures("threads")
@given(st.data(), large_shapes(), st.sampled_from(DTYPES[:7]), seeds)
def test_large_arrays_match_the_reference(data, shape, dtype, seed):
    check_against_reference(data, shape, dtype, seed, max_width=4)


@pytest.mark.usefixtures("threads")
@given(st.data(), shapes(1, 4, 1) | large_shapes(), st.sampled_from(MODES), seeds)
def test_matches_numpy(data, shape, mode, seed):
    rng = np.random.default_rng(seed)
    array = scattered(rng, shape, rng.choice(["u1", "i2", "u4", ">i8"]))
    widths = data.draw(specs(shape, [mode], 7, negative=False, interior=False)).widths
    keywords = {}
    if mode == "constant":
        keywords["constant_values"] = rng.integers(
            0, 100, data.draw(st.sampled_from([(), 2, (len(shape), 2)]))
        ).tolist()
    assert_same(tp.pad(array, widths, mode, **keywords), np.pad(array, widths, mode, **keywords))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("element", [1, 2, 3, 4, 6, 8, 16])
def test_every_row_length_around_the_vector_sizes(mode, element):
    rng = np.random.default_rng(element)
    for length in [*range(1, 70), 127, 128, 129, 383, 384, 385, 700]:
        array = noise(rng, (3, length, element), "u1")
        widths = ((0, 0), (length - 1, length // 2 + 1), (0, 0))
        assert_same(tp.pad(array, widths, mode), np.pad(array, widths, mode))


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("shape", "widths"),
    [
        ((5,), ((300_001, 200_003),)),
        ((3, 2), ((100_001, 7), (1, 2))),
        ((2, 3, 3), ((401, 0), (0, 500), (0, 0))),
        ((2, 300_000), ((1, 2), (0, 0))),
        ((2,) * 10, ((1, 0),) * 10),
    ],
)
def test_very_wide_pads_and_many_axes(shape, widths, mode):
    array = noise(np.random.default_rng(0), shape, "u2")
    assert_same(tp.pad(array, widths, mode), np.pad(array, widths, mode))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("element", [1, 2, 3, 4, 7, 8, 12, 16, 24])
def test_narrow_borders_on_more_rows_than_the_cache_holds(mode, element):
    rng = np.random.default_rng(element)
    length = int(rng.integers(300, 900)) // element
    array = noise(rng, (2**20 // (length * element) + 9, length), f"S{element}")
    sources = np.concatenate([array, noise(rng, (1, 2), array.dtype).repeat(len(array), 0)], 1)
    values = {"constant_values": sources[0, -2:]} if mode == "constant" else {}
    marks = {"constant_values": (-2, -1)} if mode == "constant" else {}
    for widths in (1, 0), (0, 1), (2, 3), rng.integers(0, 48 // element + 1, 2).tolist():
        expected = sources[:, np.pad(np.arange(length), widths, mode, **marks)]
        assert_same(tp.pad(array, ((0, 0), widths), mode, **values), expected)


def test_a_table_for_rows_that_are_cropped_first():
    array = noise(np.random.default_rng(0), (2000, 5), "u1")
    result = tp.pad(array, (-2, 7), "reflect", axes=1, crop_first=True)
    assert_same(result, np.pad(array[:, 2:], ((0, 0), (0, 7)), "reflect"))


def test_a_kept_table_serves_only_the_same_pad():
    whole = np.arange(4000 * 8 * 8, dtype="i2").reshape(4000, 8, 8)
    first = {"array": whole[:, :4, :4], "pad_width": ((0, 0), (1, 2), (2, 1))}
    changes = [
        {"constant_values": 7},
        {"constant_values": (7, 0)},
        {"mode": "wrap"},
        {"pad_width": ((0, 0), (2, 1), (1, 2))},
        {"array": whole[:, ::2, :4]},
        {"array": whole[:, :4, 3::-1]},
        {"array": whole[:, :4, :4].transpose(0, 2, 1)},
        {"array": whole.view("u1")[:, :4, :8:2]},
    ]
    for call in (first | change for other in changes for change in ({}, {}, other)):
        np.testing.assert_array_equal(tp.pad(**call), np.pad(**call))
