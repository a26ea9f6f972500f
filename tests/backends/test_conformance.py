"""One suite for every back end: the same values as on NumPy, in an array of the same kind."""

from functools import partial

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tensorpad as tp
from support.computed_strategies import computed_modes, noise
from support.reference import assert_same, reference_pad
from support.strategies import MODES, counting, shapes, specs
from tensorpad import dialects


def for_examples(library):
    """Run a function of Hypothesis's `data` as often as the library's speed allows."""
    count = library.examples * settings().max_examples // 100
    return lambda check: settings(max_examples=count)(given(st.data())(check))()


def pad(library, array, *arguments, **keywords):
    return library.run(lambda x: tp.pad(x, *arguments, **keywords), np.asarray(array))


def test_any_spec_equals_the_reference(library):
    @for_examples(library)
    def _(data):
        array = counting(data.draw(shapes(max_rank=3, max_size=5)))
        spec = data.draw(specs(array.shape, (*MODES, "empty"), max_width=12)).replace(fill=-1)
        expected = reference_pad(array, spec.widths, spec.modes, -1, spec.interior, spec.crop_first)
        assert_same(pad(library, array, spec), expected)


def test_each_side_has_its_own_constant(library):
    @for_examples(library)
    def _(data):
        array = counting(data.draw(shapes(1, 3, max_size=4)), "int16")
        spec = data.draw(specs(array.shape, ("constant", "constant", "wrap")))
        modes = ["constant", *spec.modes[1:]]
        sides = [(-1 - 2 * axis, -2 - 2 * axis) for axis in range(array.ndim)]
        keywords = {"interior": spec.interior, "crop_first": spec.crop_first}
        result = pad(library, array, spec.widths, modes, constant_values=sides, **keywords)
        assert_same(result, reference_pad(array, spec.widths, modes, sides=sides, **keywords))


def test_computed_modes_equal_those_on_numpy(library):
    @for_examples(library)
    def _(data):
        dtype = data.draw(st.sampled_from(["float32", "int32", "uint8", "bool"]))
        array = noise(data.draw(shapes(1, 2, min_size=1, max_size=7)), dtype)
        spec = data.draw(specs(array.shape, ("edge",), max_width=8))
        mode, keywords = data.draw(computed_modes(array.ndim))
        if library.name == "tf-dynamic" and "reflect_type" in keywords:  # it must fit the axis
            assume(all(np.abs(spec.widths).sum(axis=1) < array.shape))
        call = partial(tp.pad, pad_width=spec.widths, mode=mode, crop_first=spec.crop_first)
        result, expected = library.run(partial(call, **keywords), array), call(array, **keywords)
        is_exact = "float64" not in library.lacks and not library.name.startswith(
            "tf-"
        )  # it drops `+ 0`
        rounds = mode == "mean" or (mode == "linear_ramp" and not is_exact)
        if dtype == "float32" and rounds:  # each library sums in its own order
            np.testing.assert_allclose(result, expected, atol=3e-5)
        else:
            assert_same(result, expected)


@pytest.mark.parametrize(("mode", "width"), [("linear_ramp", 49), ("linear_ramp", 10), ("mean", 1)])
def test_integer_results_round_as_on_numpy(library, mode, width):
    array = noise((300, 14), "int32") * 7 + 1000 + 2**24 * (mode == "mean")
    keywords = {"end_values": -300} if mode == "linear_ramp" else {}
    expected = np.pad(array, ((0, 0), (width, width)), mode, **keywords)
    assert_same(pad(library, array, width, mode, axes=1, **keywords), expected)


@pytest.mark.parametrize("mode", ["maximum", "minimum", "mean", "median"])
def test_a_statistic_of_nan_is_nan(library, mode):
    array = np.array([[1, np.nan, 3, 2], [4, 8, 2, 6]], "float32")
    np.testing.assert_array_equal(
        pad(library, array, 1, mode, axes=1), np.pad(array, ((0, 0), (1, 1)), mode)
    )


@pytest.mark.parametrize("mode", ["mean", "median"])
def test_a_statistic_of_half_floats_does_not_overflow(library, mode):
    if "float16" in library.lacks:
        pytest.skip("it lacks this dtype")
    assert pad(library, np.full(1000, 60000, "float16"), (1, 0), mode)[0] == 60000


def test_an_empty_result_of_mixed_modes(library):
    arguments = np.ones((0, 3, 2), "float32"), 1, ["constant", "mean"]
    assert pad(library, *arguments, axes=(1, 2), interior=[1, 0]).shape == (0, 7, 4)


def test_each_side_may_be_one_of_the_librarys_arrays(library):
    sides = library.from_numpy(np.float32([5, 6]))
    for call in tp.pad, dialects.numpy.pad:
        if call is tp.pad or library.name != "masked":
            padded = library.run(partial(call, pad_width=1, constant_values=sides), counting((1,)))
            assert padded.tolist() == [5, 1, 6]


def test_computed_and_copying_modes_mix(library):
    arguments = (counting((2, 3, 4), "int32"), (-1, 5), ["constant", "median", "wrap"])
    assert_same(pad(library, *arguments, fill=9), tp.pad(*arguments, fill=9))


@pytest.mark.parametrize(
    ("values", "widths", "mode", "keywords", "expected"),
    [
        ([1, 2, 3], (0, 3), "reflect", {}, [1, 2, 3, 2, 1, 2]),
        ([1, 2, 3], (7, 1), "wrap", {}, [3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1]),
        ([1, 2, 3], 2, "symmetric", {}, [2, 1, 1, 2, 3, 3, 2]),
        ([1, 2, 4], 1, "reflect", {"reflect_type": "odd"}, [0, 1, 2, 4, 6]),
        ([1, 2, 3, 4, 5], (-2, 2), "constant", {}, [3, 4, 5, 0, 0]),
        ([1, 2, 3, 4, 5], (-6, 3), "constant", {}, [0, 0]),
        ([1, 2, 3], (3, -1), "wrap", {"crop_first": True}, [2, 1, 2, 1, 2]),
        ([], 1, "constant", {}, [0, 0]),
        ([[1, 2]], [(1, 0), (1, 1)], ["constant", "wrap"], {}, [[0, 0, 0, 0], [2, 1, 2, 1]]),
        ([[[1, 2, 3]]], {1: (1, 0)}, "constant", {"fill": (7, 8, 9)}, [[[7, 8, 9], [1, 2, 3]]]),
    ],
)  # fmt: skip
def test_cases_that_other_tools_get_wrong(library, values, widths, mode, keywords, expected):
    assert pad(library, np.array(values, "int32"), widths, mode, **keywords).tolist() == expected


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "float16", "int64", "float64", "complex64"]
)
def test_any_dtype_in_any_mode(library, dtype):
    if dtype in library.lacks:
        pytest.skip("it lacks this dtype")
    array = noise((1, 2, 1, 2, 2), dtype)
    spec = tp.PadSpec([(1, 0), (0, 1), (1, 0), (0, 2), (3, 0)], MODES)
    assert_same(pad(library, array, spec), reference_pad(array, spec.widths, MODES))


def test_data_and_fills_keep_their_bits(library):
    odd_floats = np.array([0x7FC01234, 0x80000000, 1], "uint32").view("float32")
    assert_same(pad(library, odd_floats, 4, "reflect"), np.pad(odd_floats, 4, "reflect"))
    assert np.signbit(pad(library, odd_floats, 1, fill=-0.0)[0])
    for dtype in {"int32", "uint32", "int64", "uint64"}.difference(library.lacks):
        largest = int(np.iinfo(dtype).max)
        assert pad(library, np.ones(1, dtype), (1, 0), fill=largest).tolist() == [largest, 1]


@pytest.mark.parametrize("native", [False, True])
def test_a_fill_per_channel(library, native):
    array, fill = counting((2, 7, 2, 2)), -counting((7, 1, 1))
    given_fill = library.from_numpy(fill) if native else fill
    result = pad(library, array, 1, axes=(2, 3), fill=given_fill)
    assert_same(result, reference_pad(array, [(0, 0)] * 2 + [(1, 1)] * 2, "constant", fill))


@pytest.mark.parametrize(
    ("dtype", "widths", "keywords", "message"),
    [
        ("uint8", 1, {"fill": 300}, "does not fit"),
        ("int32", 1, {"fill": 1.7}, "does not fit"),
        ("int32", 1, {"fill": float("nan")}, "does not fit"),
        ("float32", 1, {"fill": "one"}, "does not fit"),
        ("float32", 1, {"fill": (1, 2, 3)}, "axis 1, which is padded"),
        ("float32", -2, {}, "negative length"),
        ("float32", (-2, 1), {"mode": "wrap", "crop_first": True}, "cropped to nothing"),
        ("float32", (-2, 1), {"mode": "mean", "crop_first": True}, "cropped to nothing"),
    ],
)
def test_bad_arguments(library, dtype, widths, keywords, message):
    expected = pytest.raises(tp.PadError, match=message)
    if library.name == "tf-dynamic" and "fill" not in keywords:  # it shows when the graph runs
        expected = pytest.raises(pytest.importorskip("tensorflow").errors.InvalidArgumentError)
    with expected:
        pad(library, counting((2, 3), dtype), widths, **keywords)


@pytest.mark.parametrize("mode", ["reflect", "maximum", "empty"])
def test_out(library, mode):
    array = counting((2, 3))
    native, out = library.from_numpy(array), library.from_numpy(np.full((4, 5), -1, "float32"))
    if not library.is_writable:
        with pytest.raises(tp.PadError, match="out= writes in place, which"):
            tp.pad(native, 1, mode, out=out)
        return
    assert tp.pad(native, 1, mode, out=out) is out
    expected = np.pad(array, 1, constant_values=-1) if mode == "empty" else np.pad(array, 1, mode)
    assert_same(library.to_numpy(out), expected)
    with pytest.raises(tp.PadError, match="shape"):
        tp.pad(native, 2, mode, out=out)


@pytest.mark.parametrize("mode", ["constant", "mean"])
@pytest.mark.parametrize("widths", [0, (-1, 0)])
def test_the_result_is_never_a_view(library, mode, widths):
    native = library.from_numpy(counting((3,)))
    result = tp.pad(native, widths, mode)
    if library.is_writable:
        result[-1] = result[-1] * 0
    assert library.to_numpy(native).tolist() == [1, 2, 3]


def test_a_function_as_mode(library):
    def copy_ends(vector, widths, axis, keywords):
        vector[: widths[0]] = vector[widths[0]] * keywords["scale"]

    array = counting((4, 5))
    if not library.is_writable and library.name != "dask":
        with pytest.raises(tp.PadError, match=r"writes in place, which (jax|tensorflow) does not"):
            pad(library, array, 2, copy_ends, scale=2)
    else:
        expected = np.pad(array, 2, copy_ends, scale=2)
        assert_same(pad(library, array, 2, copy_ends, scale=2), expected)


TABLE = [(0, 0), (0, 0), (1, 2), (2, 0)]
DIALECT_CALLS = [
    ("megengine", "pad", (TABLE, "reflect")),
    ("migraphx", "pad", ([0, 0, 1, 2, 0, 0, 2, 0], 0, 300.0)),
    ("mnn", "pad", (TABLE, "SYMMETRIC")),
    ("nd4j", "pad", (TABLE, 0, 7)),
    ("nd4j", "mirror_pad", (TABLE, 1)),
    ("numpy", "pad", (TABLE, "median")),
    ("numpy", "pad", ((2, 1), "wrap")),
    ("onnx", "pad", ([1, -1, 2, 2], None, [2, 3], "wrap")),
    ("paddle", "pad", ([2, 0, 1, 2], "circular")),
    ("paddle_lite", "pad2d", ([1, 2, 2, 0], "edge")),
    ("tensorflow", "pad", (TABLE, "CONSTANT", 7)),
    ("torch", "pad", ((2, -1, 1, 2), "reflect")),
    ("xla", "pad", (7, [(0, 0, 0), (1, 0, 0), (-1, 2, 1), (0, 0, 2)])),
]


@pytest.mark.parametrize(("name", "function", "arguments"), DIALECT_CALLS)
def test_dialects(library, name, function, arguments):
    if (name, library.name) == ("numpy", "masked"):
        pytest.skip("numpy.pad drops masks")
    call, array = getattr(dialects.dialect(name), function), counting((1, 2, 3, 4), "uint8")
    assert_same(library.run(lambda x: call(x, *arguments), array), call(array, *arguments))


def test_opencv_dialect(library):
    def call(image):
        return dialects.opencv.copy_make_border(image, 1, 2, 0, 1, 0, (300, 20.5, -1))

    image = counting((2, 4, 3), "uint8")
    if library.name == "tf-dynamic":
        with pytest.raises(tp.PadError, match="the number of channels comes from a traced size"):
            library.run(call, image)
        return
    assert_same(library.run(call, image), call(image))


@pytest.mark.parametrize("values", [300, 1.7, (-1, 2)])
def test_numpy_dialect_converts_fills_and_refuses_crops(library, values):
    if library.name in ("masked", "astropy", "pint"):
        pytest.skip("numpy.pad drops masks, and leaves quantities to their own rules")
    array = counting((2, 3), "uint8")
    result = library.run(partial(dialects.numpy.pad, pad_width=1, constant_values=values), array)
    assert_same(result, np.pad(array, 1, constant_values=values))
    with pytest.raises(ValueError, match="index can't contain negative values"):
        dialects.numpy.pad(library.from_numpy(array), -1)
