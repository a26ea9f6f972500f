"""Arrays on disk, of which only the part that is asked for may be read."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorpad as tp
from support.reference import assert_same, reference_windows, source_indices
from support.strategies import MODES, counting, shapes, specs, window_calls
from tensorpad.core.ranges import narrowed

SIDE = 10**6  # of 4 TB of float32
NAMES = itertools.count()


@pytest.fixture(scope="module", params=["h5py", "h5py-contiguous", "zarr", "xarray"])
def store(request, tmp_path_factory):
    """A function that stores an array, and returns it unread."""
    folder = tmp_path_factory.mktemp("stored")

    def in_hdf5(array):
        file = pytest.importorskip("h5py").File(folder / f"{next(NAMES)}.h5", "w")
        is_chunked = request.param == "h5py" and array.size
        chunks = tuple(min(2, size) for size in array.shape) if is_chunked else None
        return file.create_dataset("a", data=array, chunks=chunks)

    def in_zarr(array):
        stored = pytest.importorskip("zarr").create_array(
            {}, shape=array.shape, dtype=array.dtype, chunks=(3,) * array.ndim
        )
        stored[...] = array
        return stored

    def in_netcdf(array):
        xr, path = pytest.importorskip("xarray"), folder / f"{next(NAMES)}.nc"
        pytest.importorskip("h5netcdf")
        xr.DataArray(array).to_netcdf(path, engine="h5netcdf")
        return xr.open_dataarray(path, engine="h5netcdf")

    return {"zarr": in_zarr, "xarray": in_netcdf}.get(request.param, in_hdf5)


@settings(max_examples=1000)
@given(st.data(), st.integers(0, 9))
def test_the_ranges_are_just_what_the_map_reads(data, size):
    spec = data.draw(specs((size,), max_width=25))
    axis_map = spec.geometry.axis_map(0, size)
    wanted = source_indices(size, *spec.widths[0], spec.modes[0], spec.interior[0], spec.crop_first)
    ranges, part = narrowed(axis_map)
    read = [index for one in ranges for index in range(size)[one]]
    found = source_indices(*part[:5])
    assert [None if index is None else read[index] for index in found] == wanted
    assert len(set(read) - set(wanted)) <= bool(spec.interior[0])


@settings(max_examples=40)
@given(st.data(), shapes(1, 3))
def test_pads_equal_those_in_memory(store, data, shape):
    array = counting(shape)
    spec = data.draw(specs(shape, (*MODES, "empty")))
    keywords = {"interior": spec.interior, "crop_first": spec.crop_first}
    if "constant" in spec.modes:
        keywords["constant_values"] = (-1, -2)
    stored = store(array)
    result = tp.pad(stored, spec.widths, spec.modes, **keywords)
    assert_same(result, tp.pad(array, spec.widths, spec.modes, **keywords))


@pytest.mark.parametrize("crop_first", [False, True])
@pytest.mark.parametrize("modes", ["mean", ("edge", "median"), ("linear_ramp", "maximum")])
@pytest.mark.parametrize("widths", [(-2, -1), ((1, 0), (-2, 0)), ((-3, 0), (0, 0)), (-2, 1)])
def test_a_computed_mode_that_cuts(store, widths, modes, crop_first):
    array = counting((4, 5))
    found, wanted = (tp.pad(x, widths, modes, crop_first=crop_first) for x in (store(array), array))
    assert_same(found, wanted)


def test_a_converting_view_of_a_dataset_stays_on_disk(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        huge = file.create_dataset("a", (SIDE, SIDE), "f4", chunks=(10, 10), fillvalue=1)
        assert_same(tp.windows(huge.astype("f8"), [-1, -1], 2, "wrap"), np.ones((2, 2)))


@settings(max_examples=40)
@given(st.data(), shapes(1, 3))
def test_windows_equal_those_in_memory(store, data, shape):
    array = counting(shape)
    arguments, keywords = data.draw(window_calls(shape))
    result = tp.windows(store(array), *arguments, **keywords)
    assert_same(result, reference_windows(array, *arguments, **keywords))


def test_other_jobs(store):
    array = counting((4, 5))
    for job in (
        lambda x: tp.pad(x, (-1, 2), "mean"),
        lambda x: tp.pad(x, (-1, 2), "median", crop_first=True),
        lambda x: tp.pad(x, (-1, 0), "maximum"),
        lambda x: tp.pad(x, (1, -2), lambda vector, *_: vector.__imul__(2)),
        lambda x: tp.pad_to(x, (2, 7), crop=True),
        lambda x: tp.unpad(x, 1),
        lambda x: tp.pad_batch([x, x]),
        lambda x: tp.dialects.numpy.pad(x, 1, "wrap"),
        lambda x: tp.dialects.torch.pad(x, (-1, 1), "circular"),
        lambda x: tp.dialects.nd4j.mirror_pad(x, [(1, 1), (1, 1)]),
    ):
        assert_same(job(store(array)), job(array))


@pytest.fixture(params=["h5py", "zarr", "xarray", "memmap"])
def huge(request, tmp_path):
    """4 TB that take no room. Its corners hold 1 to 4."""
    shape, chunks = (SIDE, SIDE), (100, 100)
    if request.param == "memmap":
        try:
            array = np.memmap(tmp_path / "a", "f4", "w+", shape=shape)
        except OSError:
            pytest.skip("this file system has no sparse files of that size")
    elif request.param == "h5py":
        file = pytest.importorskip("h5py").File(tmp_path / "a", "w")
        array = file.create_dataset("a", shape, "f4", chunks=chunks)
    else:
        group = pytest.importorskip("zarr").open_group(tmp_path / "a")
        array = group.create_array(
            "a", shape=shape, dtype="f4", chunks=chunks, dimension_names="yx"
        )
    array[0, 0], array[0, -1], array[-1, 0], array[-1, -1] = 1, 2, 3, 4
    if request.param != "xarray":
        return array
    xr = pytest.importorskip("xarray")
    opened = xr.open_zarr(tmp_path / "a", chunks=None, consolidated=False)
    return opened.a.assign_coords(area=opened.a.variable)  # a coordinate that is as large


def test_the_corner_of_a_huge_array(huge):
    corner = [[4, 3], [2, 1]]
    assert np.asarray(tp.pad(huge, (1, 1 - SIDE), "wrap")).tolist() == corner
    assert np.asarray(tp.windows(huge, [[-1, -1]], 2, "wrap")).tolist() == [corner]
    far_apart = tp.windows(huge, [[-1, 0], [SIDE - 1, SIDE - 1]], (2, 1), fill=9)
    assert np.asarray(far_apart)[..., 0].tolist() == [[9, 1], [4, 9]]
    assert np.asarray(tp.pad_to(huge, (1, 2), align="end", crop=True)).tolist() == [[0, 4]]


def test_windows_in_one_chunk_read_it_once():
    zarr, reads = pytest.importorskip("zarr"), []

    class Counting(zarr.storage.MemoryStore):
        async def get(self, key, *arguments, **keywords):
            reads.append(key)
            return await super().get(key, *arguments, **keywords)

    stored = zarr.create_array(Counting(), data=counting((100, 100)), chunks=(50, 50))
    starts = np.random.default_rng(0).integers(50, 95, (200, 2))
    reads.clear()
    out = np.empty((200, 5, 5), "f4")
    assert tp.windows(stored, starts, 5, out=out) is out
    assert reads == ["c/1/1"]
    assert_same(out, tp.windows(counting((100, 100)), starts, 5))
