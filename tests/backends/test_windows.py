"""`tp.windows` on every back end, and what is particular to some."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorpad as tp
from support.reference import assert_same, reference_windows
from support.strategies import MODES, counting, shapes, window_calls

ROW = counting((5,))
WRAPPERS = ("astropy", "astropy-masked", "pint", "xarray")


def test_any_call_equals_the_reference(library):
    @settings(max_examples=library.examples * settings().max_examples // 100)
    @given(st.data(), shapes(1, 3, min_size=library.name == "tf-dynamic", max_size=5))
    def check(data, shape):
        array = counting(shape, data.draw(st.sampled_from(["float32", "int32", "uint8"])))
        farthest = 2**30 if library.name == "tf-dynamic" else 2**61
        arguments, keywords = data.draw(window_calls(shape, farthest, most=3))
        if library.name == "paddle" and arguments[0].ndim + len(shape) > 7:
            return
        result = library.run(lambda x: tp.windows(x, *arguments, **keywords), array)
        assert_same(result, reference_windows(array, *arguments, **keywords))

    check()


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint32", "int64"])
@pytest.mark.parametrize("mode", MODES)
def test_starts_of_the_same_library(library, mode, dtype):
    if (
        library.name in WRAPPERS
        or dtype in library.lacks
        or (library.name, dtype) == ("tf-dynamic", "int64")
    ):
        pytest.skip("it has no such starts")
    low, high = max(np.iinfo(dtype).min, -(2**61)), min(np.iinfo(dtype).max, 2**61)
    starts = np.array([[low], [3], [high]], dtype)
    native = library.from_numpy(starts)
    result = library.run(lambda x: tp.windows(x, native, 4, mode), ROW)
    assert_same(result, reference_windows(ROW, starts, [4], [mode], [0]))
    if not library.name.startswith(("array-api", "cupy")):
        assert_same(tp.windows(ROW, native, 4, mode), result)


def test_bad_starts_of_the_same_library(library):
    bad = [np.float32([[0]]), np.int32([[0, 0]])]
    if "int64" not in library.lacks and library.name not in (
        "cupy",
        "torch-cuda",
        "tf-function",
        "tf-dynamic",
    ):
        bad.append(np.int64([[2**62]]))
    for starts in map(library.from_numpy, bad):
        with pytest.raises(tp.PadError, match="starts"):
            library.run(lambda x, starts=starts: tp.windows(x, starts, 2), ROW)


def test_out(writable):
    if writable.name == "xarray":
        pytest.skip("its dimensions need names")
    array, out = writable.from_numpy(ROW), writable.from_numpy(np.zeros((2, 2), "f4"))
    assert tp.windows(array, [[-1], [4]], 2, fill=9, out=out) is out
    assert writable.to_numpy(out).tolist() == [[9, 1], [5, 9]]


def test_masks_are_cut_too():
    array = np.ma.array([1, 2, 3], mask=[0, 1, 0], fill_value=-7)
    result = tp.windows(array, [[-1], [2]], 3, fill=np.ma.masked)
    assert result.filled().tolist() == [[-7, 1, -7], [3, -7, -7]]


def test_a_fill_is_converted_to_the_unit():
    u = pytest.importorskip("astropy.units")
    assert str(tp.windows([1, 2] * u.m, [[1]], 2, fill=50 * u.cm)) == "[[2.  0.5]] m"
    with pytest.raises(tp.PadError, match="unit"):
        tp.windows([1, 2], [[1]] * u.m, 2)


def test_jax_traces_the_starts():
    jax = pytest.importorskip("jax")
    images, starts = counting((3, 4, 5)), np.array([[-2, 3], [1, 1], [7, -9]], "i4")
    expected = reference_windows(images, starts, (3, 3), ("reflect", "constant"), (1, 2), True)

    def cut(image, start):
        return tp.windows(image, [start[0], start[1]], 3, ("reflect", "constant"))

    assert_same(jax.jit(jax.vmap(cut))(images, starts), expected)
    total = jax.grad(lambda x, fill: tp.windows(x, [[-1], [1]], 3, fill=fill).sum(), (0, 1))
    assert [np.asarray(g).tolist() for g in total(jax.numpy.ones(3), 0.5)] == [[1, 2, 1], 2]


def test_dask_reads_nothing_until_asked_and_then_only_what_it_needs():
    da, read = pytest.importorskip("dask.array"), []

    def chunk(block_id=None):
        read.append(block_id)
        return np.full((10, 10), 100 * block_id[0] + block_id[1])

    array = da.map_blocks(chunk, chunks=((10,) * 50,) * 2, meta=np.empty((0, 0), int))
    result = tp.windows(array, [[-1, 3], [205, 205], [-1, 4]], (2, 1), "wrap")
    assert isinstance(result, da.Array) and not read
    assert result.compute(scheduler="synchronous")[..., 0].tolist() == [
        [4900, 0],
        [2020] * 2,
        [4900, 0],
    ]
    assert sorted(read) == [(0, 0), (20, 20), (49, 0)]


def test_dask_keeps_masks_and_takes_a_lazy_fill():
    da = pytest.importorskip("dask.array")
    masked = da.from_array(np.ma.array([1, 2, 3, 4], mask=[0, 0, 1, 0]), 2)
    result = tp.windows(masked, [[1], [9], [1]], 2, fill=np.ma.masked).compute()
    assert result.tolist() == [[2, None], [None, None], [2, None]]
    rows = da.from_array(counting((2, 3)), 1)
    result = tp.windows(rows, [[-1], [2]], 2, batched=True, fill=rows.mean(1, keepdims=True))
    assert result.compute().tolist() == [[2, 1], [6, 5]]


def test_xarray_labels_each_window():
    xr = pytest.importorskip("xarray")
    coords = {"day": [1, 2], "lon": [0, 120, 240]}
    rain = xr.DataArray(counting((2, 3)), coords, ("day", "lon"), "rain", {"units": "mm"})
    result = tp.windows(rain, [[-1], [1]], 2, "wrap", axes="lon")
    assert (result.dims, result.name, result.attrs) == (
        ("window", "day", "lon"),
        "rain",
        rain.attrs,
    )
    assert result.lon.values.tolist() == [[240, 0], [120, 240]]
    assert result.sel(day=2).values.tolist() == [[6, 4], [5, 6]]
    assert_same(tp.windows(rain, [2], 2, axes="lon").lon, [240, np.nan])

    starts = xr.DataArray([[0], [1]], {"town": ["A", "B"]}, ("town", "axis"))
    data = xr.Dataset({"rain": rain.chunk(), "height": rain.lon * 2, "total": rain.sum("lon")})
    cut = tp.windows(data, starts, 2, axes="lon", fill=-1)
    assert cut.rain.chunks and cut.total.dims == ("day",)
    assert cut.height.sel(town="B").values.tolist() == [240, 480]
    with pytest.raises(tp.PadError, match="already has the name 'window'"):
        tp.windows(result, [[0]], 1, axes="lon")

    each = tp.windows(rain, [[0], [1]], 2, batched=True)
    assert (each.dims, each.values.tolist()) == (("day", "lon"), [[1, 2], [5, 6]])
    assert each.lon.values.tolist() == [[0, 120], [120, 240]]
    out = xr.zeros_like(result).transpose()
    assert tp.windows(rain, [[-1], [1]], 2, "wrap", axes="lon", out=out) is out
    assert out.transpose(*result.dims).identical(result)


def test_labelled_starts_go_by_their_labels():
    xr = pytest.importorskip("xarray")
    grid = xr.DataArray(counting((3, 4)), {"y": [10, 20, 30]}, ("y", "x"))
    starts = xr.DataArray([[0], [1], [2]], {"y": [30, 20, 10]}, ("y", "k"))
    assert tp.windows(grid, starts, 1, batched=True).values.ravel().tolist() == [3, 6, 9]
    assert tp.windows(grid, xr.DataArray([3, 0], {"k": ["x", "y"]}), 1).item() == 4
    with pytest.raises(tp.PadError, match="labels of starts"):
        tp.windows(grid, starts.assign_coords(y=[1, 2, 3]), 1, batched=True)
    with pytest.raises(tp.PadError, match="already has the name 'window'"):
        tp.windows(grid.assign_coords(window=1), [[0, 0]], 1)


def test_a_list_of_unsigned_jax_starts_does_not_wrap_around():
    jnp = pytest.importorskip("jax.numpy")
    grid, far = jnp.arange(30).reshape(5, 6), jnp.uint32(2**31 + 5)
    assert tp.windows(grid, [far, 0], 1, "edge").item() == 24
    for other in (-1, jnp.int32(-1)):
        with pytest.raises(tp.PadError, match="starts"):
            tp.windows(grid, [far, other], 1, "edge")


def test_dask_keeps_the_byte_order():
    array = counting((5, 5), ">i4")
    lazy, starts = pytest.importorskip("dask.array").from_array(array, 2), [[1, 1], [3, 3], [1, 1]]
    assert_same(tp.windows(lazy, starts, 3).compute(), tp.windows(array, starts, 3))
