"""`tp.pad` on NumPy arrays: its meaning, dtypes, fills, memory order and `out`."""

import array as stdlib_array
import datetime
import enum
import itertools
import tracemalloc
from collections import deque

import ml_dtypes
import numpy as np
import pytest

import tensorpad as tp
from support.reference import assert_same, reference_pad
from support.strategies import MODES, counting

FIVE = [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("array", "widths", "keywords", "expected"),
    [
        ([1, 2, 3], (0, 3), {"mode": "reflect"}, [1, 2, 3, 2, 1, 2]),
        ([1, 2, 3], (7, 1), {"mode": "wrap"}, [3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1]),
        ([1, 2, 3], (2, 2), {"mode": "symmetric"}, [2, 1, 1, 2, 3, 3, 2]),
        ([1, 2, 4], 1, {"mode": "reflect", "reflect_type": "odd"}, [0, 1, 2, 4, 6]),
        (FIVE, (-2, 2), {}, [3, 4, 5, 0, 0]),
        (FIVE, (-3, 3), {"mode": "reflect"}, [4, 5, 4, 3, 2]),
        (FIVE, (-2, 2), {"mode": "wrap"}, [3, 4, 5, 1, 2]),
        (FIVE, (-2, 2), {"mode": "wrap", "crop_first": True}, [3, 4, 5, 3, 4]),
        (FIVE, (-6, 3), {"fill": 9, "crop_first": True}, [9, 9]),
        (FIVE, (-(2**60), 2**60 - 3), {"mode": "wrap"}, [2, 3]),
        (FIVE, (-7, 2), {"mode": "edge", "crop_first": True}, []),
        ([1, 2, 3], (3, -1), {"mode": "wrap", "crop_first": True}, [2, 1, 2, 1, 2]),
        ([1, 2, 3], (1, -1), {"interior": 1, "fill": 9}, [9, 1, 9, 2, 9]),
        ([1], (1, 0), {"fill": 2**63 - 1}, [2**63 - 1, 1]),
        ([True, False], (1, 1), {"mode": "edge"}, [True, True, False, False]),
        ([[[1, 2, 3]]], {1: (1, 0)}, {"fill": (10, 20, 30)}, [[[10, 20, 30], [1, 2, 3]]]),
        ([[1, 2]], ((1, 0), (1, 1)), {"mode": ("constant", "wrap")}, [[0] * 4, [2, 1, 2, 1]]),
        ([[1, 2]], (1, 2), {"axes": -1}, [[0, 1, 2, 0, 0]]),
        ([[1]], ((0, 1), (1, 0)), {"axes": (1, 0), "mode": ["edge", "constant"]}, [[0, 0], [1, 1]]),
        ([[1]], 1, {"constant_values": ((2, 3), (4, 5))}, [[4, 2, 5], [4, 1, 5], [4, 3, 5]]),
        ([1], 1, {"mode": "empty"}, [0, 1, 0]),
        (7, 3, {"mode": "reflect"}, 7),
    ],
)
@pytest.mark.parametrize("convert", [np.array, lambda x: x], ids=["array", "list"])
def test_known_answers(convert, array, widths, keywords, expected):
    assert tp.pad(convert(array), widths, **keywords).tolist() == expected


@pytest.mark.parametrize(
    "widths",
    [2, (2,), [2, 2], ((2,),), ((2, 2),), [[2], [2]], np.uint8(2), np.array(2), np.full((2, 2), 2)],
    ids=repr,
)
def test_every_spelling_of_widths(widths):
    assert_same(tp.pad(counting((2, 3)), widths, "edge"), np.pad(counting((2, 3)), 2, "edge"))


RECORD = np.dtype([("id", "u1"), ("position", ">f4", 2), ("name", "S3")])
DTYPES = [
    *("?", "i1", "u2", ">i4", "u8", "e", ">f8", "g", "c8", ">c16"),
    *("M8[s]", "m8[D]", "S5", "U3", "V7", "S300"),
    RECORD,
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e4m3fn,
]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_bit_of_every_dtype_survives(dtype, mode):
    size = np.dtype(dtype).itemsize
    raw = np.random.default_rng(0).integers(0, 256, (4, 5, size), "u1")
    result = tp.pad(raw.view(dtype)[..., 0], ((1, 6), (2, 0)), mode)
    assert result.dtype == dtype
    assert result.tobytes() == np.pad(raw, ((1, 6), (2, 0), (0, 0)), mode).tobytes()


SIGNALLING_NAN = np.array(0x7FA00001, "u4").view("f4")[()]


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        ("u8", 2**64 - 1),
        (">i8", -(2**63)),
        ("i4", 3.0),
        ("?", True),
        ("f4", -0.0),
        ("f4", SIGNALLING_NAN),
        (">f2", -np.inf),
        ("c8", 1 - 2j),
        ("M8[s]", np.datetime64("NaT", "s")),
        ("U3", "né"),
        (RECORD, (7, (1.5, 2.5), b"abc")),
        (ml_dtypes.bfloat16, 1.5),
    ],
    ids=str,
)
def test_fills_are_exact(dtype, fill):
    result = tp.pad(np.zeros(1, dtype), (1, 0), fill=fill)
    assert result[:1].tobytes() == np.array(fill, dtype).tobytes()


def test_a_large_integer_fill_is_rounded_once():
    fill = 2**60 + 2**36 + 1  # a double holds it as a tie, which then rounds down
    assert tp.pad(np.zeros(0, "f4"), (1, 0), fill=fill)[0] == 2**60 + 2**37


def test_a_fill_per_channel():
    array, mean = counting((2, 3, 2, 2)), np.array([7, 8, 9])[:, None, None]
    widths = ((0, 0), (0, 0), (1, 1), (1, 1))
    assert_same(tp.pad(array, widths, fill=mean), reference_pad(array, widths, "constant", mean))


@pytest.mark.parametrize("dtype", [object, np.dtypes.StringDType()], ids=str)
def test_references_and_long_strings(dtype):
    array = np.array(["a", "b" * 100], dtype)
    assert tp.pad(array, (1, 2), "wrap").tolist() == ["b" * 100, "a"] * 2 + ["b" * 100]
    assert tp.pad(array, (1, -1), fill="z").tolist() == ["z", "a"]


@pytest.mark.parametrize("order", list(itertools.permutations(range(4))), ids=str)
@pytest.mark.parametrize("convert", [int, np.array])
def test_memory_order_is_kept(order, convert):
    array = counting((2, 3, 4, 4)).transpose(order)
    result = tp.pad(array, [[convert(1)] * 2] * 4, "wrap")
    assert result.transpose(np.argsort(order)).flags.c_contiguous
    assert_same(result, np.pad(array, 1, "wrap"))


def test_a_broadcast_input_gives_c_order():
    array = np.broadcast_to(counting((5,)), (3, 4, 5))
    result = tp.pad(array, 2, "reflect")
    assert result.flags.c_contiguous and result.flags.writeable
    assert_same(result, np.pad(array, 2, "reflect"))


def test_the_highest_rank():
    array = counting((2,) * 4 + (1,) * 60)
    widths = [(0, 0)] * 61 + [(1, 0)] * 3
    assert_same(tp.pad(array, widths, "edge"), np.tile(array, (2, 2, 2)))


def test_empty_axes():
    assert tp.pad(np.zeros((0, 2)), 1, fill=4).tolist() == [[4] * 4] * 2
    assert tp.pad(np.zeros((0, 2)), ((0, 0), (1, 1)), "wrap").shape == (0, 4)


def test_no_widths_still_give_a_new_array():
    array = counting((3,))
    result = tp.pad(array, 0)
    assert result.flags.owndata and not np.shares_memory(result, array)


def test_empty_mode_leaves_the_border_of_out():
    out = np.full(5, 9)
    assert tp.pad(np.array([1, 2]), (1, 2), "empty", out=out) is out
    assert out.tolist() == [9, 1, 2, 9, 9]


def test_out_may_interleave_with_the_input_and_hold_the_fill():
    both = np.arange(12)
    tp.pad(both[0:8:2], 1, fill=both[5, ...], out=both[1::2])
    assert both[1::2].tolist() == [5, 0, 2, 4, 6, 5]


BUFFER = np.zeros(10, "u1")
READ_ONLY = np.frombuffer(bytes(12), "u1").reshape(4, 3)


@pytest.mark.parametrize(
    ("widths", "keywords", "message"),
    [
        ((1, 2, 3), {}, r"pad_width must be .* 2 axes, not \(1, 2, 3\)"),
        (((1, 2), 3), {}, "pad_width"),
        (1.0, {}, "pad_width must hold integers, not 1.0"),
        (True, {}, "pad_width must hold integers"),
        (None, {}, "pad_width must hold integers"),
        (1, {"mode": "replicate"}, "did you mean 'edge'"),
        (1, {"mode": ["edge"]}, "mode has 1 entry for 2 axes"),
        (1, {"axes": 2}, "axis 2, but the array has rank 2"),
        (1, {"axes": (1, -1)}, "axis 1 twice"),
        (1, {"interior": -1}, "interior must not be negative"),
        (1, {"interior": 1, "mode": "wrap"}, "interior needs constant mode"),
        ((-2, -1), {}, r"\(-2, -1\) on axis 0 of length 2 gives the negative length -1"),
        (2**63, {}, "axis 0 .* overflows"),
        ((-(2**70), 2**70), {}, "axis 0 .* overflows"),
        (2**40, {}, "overflows"),
        (0, {"interior": 2**62}, "axis 0 .* overflows"),
        (0, {"interior": 2**61, "axes": 1}, "axis 1 .* overflows"),
        ((-2, 1), {"mode": "edge", "crop_first": True}, "axis 0 has length 2 and is cropped"),
        (1, {"fill": 300}, "fill 300 does not fit uint8"),
        (1, {"fill": -1}, "fill -1 does not fit uint8"),
        (1, {"fill": np.ma.masked}, "only the fill of a masked array may be"),
        (1, {"fill": 1.7}, "fill 1.7 does not fit uint8"),
        (1, {"fill": np.nan}, "fill nan does not fit uint8"),
        (1, {"constant_values": (1, 256)}, "256 does not fit uint8"),
        (1, {"fill": (1, 2)}, "fill has length 2 on axis 1"),
        (1, {"fill": 1, "constant_values": 1}, "not both"),
        (1, {"value": 1}, "unknown keyword 'value'"),
        (1, {"out": np.zeros((4, 4), "u1")}, r"out has shape \(4, 4\), .* \(4, 3\)"),
        (1, {"out": np.zeros((4, 3), "i1")}, "out has dtype int8"),
        (1, {"out": [0] * 12}, "out must be a NumPy array"),
        (1, {"out": READ_ONLY}, "out is read-only"),
        (0, {"out": BUFFER[1:3, None]}, "out overlaps"),
    ],
)
def test_bad_input_names_its_cause(widths, keywords, message):
    with pytest.raises(tp.PadError, match=message) as raised:
        tp.pad(BUFFER[:2].reshape(2, 1), widths, **keywords)
    assert isinstance(raised.value, ValueError)
    assert not BUFFER.any()


def test_a_wrong_type_is_a_type_error_too():
    with pytest.raises(TypeError):
        tp.pad([1], 1.5)


def test_an_empty_axis_cannot_be_extended():
    with pytest.raises(tp.PadError, match="axis 1 is empty"):
        tp.pad(np.zeros((2, 0)), 1, "reflect")


@pytest.mark.parametrize("array", [np.zeros(1), [0.0]], ids=["array", "list"])
def test_an_impossible_allocation_is_a_memory_error(array):
    with pytest.raises(MemoryError):
        tp.pad(array, 2**57)


def test_a_result_of_objects_can_overflow_too():
    with pytest.raises(tp.PadError, match="overflows"):
        tp.pad(np.zeros(1, object), 2**60)


@pytest.mark.parametrize("thing", [None, {"ids": [1]}, {1, 2}, iter([1, 2])], ids=type)
def test_what_numpy_would_wrap_as_one_object_is_refused(thing):
    with pytest.raises(tp.PadError, match=f"not a {type(thing).__name__}"):
        tp.pad(thing, 1)


@pytest.mark.parametrize("mode", ["edge", "mean"])
def test_the_stale_mask_of_out_cannot_hide_a_result(mode):
    with pytest.raises(tp.PadError, match="out is a masked array"):
        tp.pad(np.ones(2), 1, mode, out=np.ma.masked_all(4))


@pytest.mark.parametrize("name", [*MODES, "mean"])
@pytest.mark.parametrize("kind", [np.str_, lambda name: enum.StrEnum("Mode", [name])(name)])
def test_a_mode_may_be_any_kind_of_string(name, kind):
    expected = tp.pad(FIVE, 2, name)
    assert_same(tp.pad(FIVE, 2, kind(name)), expected)
    assert_same(tp.pad(FIVE, 2, [kind(name)]), expected)
    assert_same(tp.fill_border(expected.copy(), 2, kind(name)), expected)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_widths_in_unusual_containers():
    grid, pairs = counting((2, 3)), [[1, 2], [3, 4]]
    for widths in deque([1, 2]), stdlib_array.array("i", [1, 2]), np.matrix(pairs):
        assert_same(tp.pad(grid, widths), np.pad(grid, widths))


def test_a_data_frame_of_widths_is_read_by_its_values():
    widths = pytest.importorskip("pandas").DataFrame([[1, 2], [3, 4]])
    assert tp.pad(np.ones((1, 1)), widths).shape == (4, 8)


def mark_ends(vector, widths, axis, keywords):
    vector[-1] = axis + 7


@pytest.mark.parametrize("widths", [{1: (1, 2), 0: 3}, {-1: (1, 2)}])
@pytest.mark.parametrize(
    ("mode", "keywords"),
    [
        ("constant", {"constant_values": [(1, 2), (3, 4)]}),
        ("linear_ramp", {"end_values": [(10, 20), (30, 40)]}),
        ("maximum", {"stat_length": [(1, 1), (3, 2)]}),
        (mark_ends, {}),
    ],
)
def test_numpy_keywords_go_by_array_axis_beside_a_dict(widths, mode, keywords):
    grid, pairs = counting((2, 3)), [(widths.get(0, 0),) * 2, (1, 2)]
    assert_same(tp.pad(grid, widths, mode, **keywords), np.pad(grid, pairs, mode, **keywords))


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        ("M8[ns]", np.datetime64("3020-01-01")),
        ("M8[ns]", "3020-01-01"),
        ("M8[D]", "2020-01-01T12"),
        ("m8[s]", np.timedelta64(1500, "ms")),
        ("i1,f4", np.int64(300)),
        ("i1,f4", np.array((300, 1), "i8,f4")),
        ("V3", b"four"),
        (ml_dtypes.float8_e4m3fn, -np.inf),
    ],
)
def test_no_fill_is_silently_changed(dtype, fill):
    with pytest.raises(tp.PadError, match="does not fit"):
        tp.pad(np.zeros(1, dtype), 1, fill=fill)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("dtype", "fill", "stored"),
    [
        ("M8[ns]", "2020-01", np.datetime64("2020-01-01")),
        ("M8[D]", datetime.datetime(2020, 1, 1), np.datetime64("2020-01-01")),
        ("M8[D]", np.datetime64("NaT", "s"), "NaT"),
        ("M8[D]", "NaT", "NaT"),
        ("m8[s]", np.timedelta64(2000, "ms"), 2),
        ("m8[s]", datetime.timedelta(minutes=1), 60),
        ("m8[s]", "5", 5),
        ("m8[s]", 5, 5),
        ("i1,f4", np.int64(3), (3, 3)),
        ("i1,f4", np.array((3, 1), "i8,f8"), (3, 1)),
        ("i4", np.complex64(3), 3),
        (ml_dtypes.float8_e4m3fn, np.nan, np.nan),
    ],
)
def test_a_fill_of_another_type_that_fits(dtype, fill, stored):
    padded = tp.pad(np.zeros(0, dtype), (1, 0), fill=fill)
    assert padded.tobytes() == np.array(stored, dtype).tobytes()


def test_out_may_not_overlap_itself():
    windows = np.lib.stride_tricks.sliding_window_view(np.zeros(5), 3, writeable=True)
    with pytest.raises(tp.PadError, match="overlap each other"):
        tp.pad(np.ones((1, 1)), 1, out=windows)


def test_a_plane_as_the_fill_is_not_copied():
    plane = counting((1000, 1000), "i4")
    tracemalloc.start()
    padded = tp.pad(plane[None], {0: 1}, fill=plane)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < padded.nbytes + 2**20
    assert_same(padded, np.stack([plane] * 3))


@pytest.mark.parametrize(("dtype", "value"), [("u8", -1), ("i8", 2**63), ("i1", 128), ("?", 2)])
def test_an_integer_array_as_the_fill_must_fit(dtype, value):
    array = np.zeros((1, 2), dtype)
    assert tp.pad(array, {0: (1, 0)}, fill=np.int16([0, 1]))[0].tolist() == [0, 1]
    with pytest.raises(tp.PadError, match="out of range"):
        tp.pad(array, {0: 1}, fill=np.array([value, value]))


@pytest.mark.parametrize("dtype", ["float32", object])
@pytest.mark.parametrize("mode", ["edge", "maximum"])
def test_no_array_that_overlaps_itself_is_written(dtype, mode):
    memory = np.zeros(6, dtype)
    windows = np.lib.stride_tricks.sliding_window_view(memory, 3, writeable=True)
    for array, target in (
        (np.ones((2, 1), dtype), windows),
        (np.ma.ones((2, 1), dtype), np.ma.array(windows)),
    ):
        with pytest.raises(tp.PadError, match="overlap each other"):
            tp.pad(array, 1, mode, out=target)
        with pytest.raises(tp.PadError, match="overlap each other"):
            tp.fill_border(target, 1, mode)
    assert not memory.any()


def test_interleaved_axes_do_not_overlap():
    out = np.lib.stride_tricks.as_strided(np.zeros(8, "u1"), (2, 3), (3, 2))
    assert tp.pad(np.uint8([[1], [2]]), {1: 1}, out=out).tolist() == [[0, 1, 0], [0, 2, 0]]


@pytest.mark.parametrize(
    ("keywords", "hint"),
    [
        ({"value": 1}, "did you mean 'fill'"),
        ({"dim": 0}, "did you mean 'axes'"),
        ({"axis": 0}, "did you mean 'axes'"),
        ({"mode": "antisymmetric"}, "'symmetric' with reflect_type=\"odd\""),
    ],
)
@pytest.mark.parametrize("function", [tp.pad, tp.fill_border])
def test_another_librarys_word_gets_a_hint(function, keywords, hint):
    with pytest.raises(tp.PadError, match=hint):
        function(np.ones(4), 1, **keywords)


class Duck:
    def __array__(self, dtype=None, copy=None):
        return np.array([1, 2])

    def __array_function__(self, *arguments):
        return NotImplemented


class Subclass(np.ndarray):
    pass


@pytest.mark.parametrize("array", [Duck(), np.array([1, 2]).view(Subclass)], ids=type)
def test_an_unknown_wrapper_is_named_when_it_is_dropped(array):
    for call in tp.pad, tp.pad_to_multiple, lambda x, _: tp.pad_batch([x], shape=3):
        with pytest.warns(UserWarning, match=type(array).__name__) as caught:
            assert type(call(array, 3)) is np.ndarray
        assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error")
def test_plain_containers_give_numpy_arrays_without_a_warning(tmp_path):
    pandas, image = pytest.importorskip("pandas"), pytest.importorskip("PIL.Image")
    mapped = np.memmap(tmp_path / "file", "u1", "w+", shape=2)
    for array in [[1]], pandas.Series([1]), pandas.DataFrame([[1]]), image.new("L", (1, 1)), mapped:
        assert type(tp.pad(array, 1)) is np.ndarray
