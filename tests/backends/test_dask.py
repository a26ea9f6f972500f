"""What is particular to Dask: laziness, chunks, the size of the graph and a real cluster."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorpad as tp
from support.computed_strategies import COMPUTED, DTYPES
from support.reference import assert_same, reference_pad
from support.strategies import MODES, counting, shapes, specs

da = pytest.importorskip("dask.array")
dask = pytest.importorskip("dask")
EVERY_MODE = [
    *((mode, {}) for mode in (*MODES, "empty", *COMPUTED)),
    ("reflect", {"reflect_type": "odd"}),
    ("symmetric", {"reflect_type": "odd"}),
]


@pytest.fixture(autouse=True, scope="module")
def _synchronous():
    with dask.config.set(scheduler="synchronous"):
        yield


@st.composite
def chunkings(draw, shape):
    """Uneven chunks, some of them empty."""
    cuts = [sorted(draw(st.lists(st.integers(0, size), max_size=3))) for size in shape]
    return tuple(tuple(np.diff([0, *c, n]).tolist()) for c, n in zip(cuts, shape, strict=True))


def chunks_read(result, source, index):
    """The chunks of `source` that the chunk of `result` at `index` depends on."""
    graph, _ = dask.optimization.cull(dict(result.dask), [(result.name, *index)])
    return {key[1:] for key in graph if key[0] == source.name}


def refuse_to_compute(*arguments, **keywords):
    raise AssertionError("something was computed")


@given(st.data(), shapes(1, 2, max_size=7))
def test_any_chunking_gives_the_reference(data, shape):
    array, spec = counting(shape), data.draw(specs(shape, (*MODES, "empty"))).replace(fill=-1)
    source = da.from_array(array, data.draw(chunkings(shape)))
    result = tp.pad(source, spec)
    expected = reference_pad(array, spec.widths, spec.modes, -1, spec.interior, spec.crop_first)
    assert_same(result.compute(), expected)
    for size, mine, theirs in zip(shape, result.chunks, source.chunks, strict=True):
        assert max(mine) <= max(theirs) or not size or sum(mine) > 16 * max(theirs)
    indices = list(np.ndindex(result.numblocks))
    blocks = dask.get(dict(result.dask), [(result.name, *index) for index in indices])
    for index, block in zip(indices, blocks, strict=True):
        assert block.shape == tuple(c[i] for c, i in zip(result.chunks, index, strict=True))


@pytest.mark.parametrize(("mode", "keywords"), EVERY_MODE)
def test_a_border_of_few_chunks_makes_no_long_one(mode, keywords):
    array = counting((4,))
    with dask.config.set(scheduler=refuse_to_compute):
        result = tp.pad(da.from_array(array, 2), (0, 9), mode, **keywords)
    assert max(result.chunks[0]) == 2
    assert_same(result.compute(), tp.pad(array, (0, 9), mode, **keywords))


@pytest.mark.parametrize(("mode", "keywords"), EVERY_MODE)
@pytest.mark.parametrize("chunks", [10, 3])
def test_a_very_wide_border_gets_longer_chunks(mode, keywords, chunks):
    array = counting((10,))
    with dask.config.set(scheduler=refuse_to_compute):
        result = tp.pad(da.from_array(array, chunks), (2, 10**5), mode, **keywords)
    assert result.npartitions <= (250 if keywords else 22)  # odd borders double, again and again
    assert_same(result.compute(), tp.pad(array, (2, 10**5), mode, **keywords))


def test_wide_interior_padding_gets_longer_chunks():
    array = counting((10,))
    result = tp.pad(da.from_array(array, 5), 0, interior=10**4)
    assert result.npartitions <= 32
    assert_same(result.compute(), tp.pad(array, 0, interior=10**4))


@pytest.mark.parametrize("mode", [*MODES, "mean"])
@pytest.mark.parametrize("crop_first", [False, True])
def test_longer_chunks_stay_within_the_configured_size(mode, crop_first):
    array, widths = counting((5, 6)).astype("f8"), ((-1, 150), (400, -2))
    with dask.config.set({"array.chunk-size": "1KiB"}):
        result = tp.pad(da.from_array(array, 2), widths, mode, crop_first=crop_first)
    assert 4 < np.prod(result.chunksize) <= 128
    assert_same(result.compute(), tp.pad(array, widths, mode, crop_first=crop_first))


@pytest.mark.parametrize(("mode", "keywords"), EVERY_MODE)
def test_untouched_chunks_pass_through(mode, keywords):
    source = da.from_array(counting((8, 9)), (4, 3)).persist()
    result = tp.pad(source, 1, mode, **keywords)
    assert result.chunks == ((1, 4, 4, 1), (1, 3, 3, 3, 1))
    assert dask.get(dict(result.dask), (result.name, 2, 2)) is source.dask[source.name, 1, 1]


@pytest.mark.parametrize(
    ("mode", "keywords", "corner"),
    [
        ("constant", {}, set()),
        ("edge", {}, {(0, 0)}),
        ("reflect", {}, {(0, 0)}),
        ("reflect", {"reflect_type": "odd"}, {(0, 0)}),
        ("wrap", {}, {(2, 2)}),
        ("mean", {"stat_length": 5}, {(0, 0), (0, 1), (1, 0), (1, 1)}),
    ],
)
def test_a_chunk_reads_only_what_it_needs(mode, keywords, corner):
    source = da.from_array(counting((12, 12)), 4)
    result = tp.pad(source, 2, mode, **keywords)
    assert chunks_read(result, source, (0, 0)) == corner
    assert chunks_read(result, source, (2, 3)) == {(1, 2)}


@pytest.mark.parametrize(("mode", "keywords"), EVERY_MODE)
def test_the_graph_grows_linearly(mode, keywords):
    def edges_per_chunk(count):
        graph = tp.pad(da.ones((4 * count, 8), chunks=4), 3, mode, **keywords).dask
        return sum(1 + len(needs) for needs in graph.get_all_dependencies().values()) / count

    assert edges_per_chunk(200) <= edges_per_chunk(20)


def test_chunks_of_pure_fill_take_no_memory():
    result = tp.pad(da.ones((100, 100), chunks=100), (0, 100), fill=3)
    assert dask.get(dict(result.dask), (result.name, 1, 0)).strides == (0, 0)
    assert tp.pad(da.ones(1), (-1, 1)).compute().flags.writeable


def test_names_are_deterministic_and_tell_pads_apart():
    source = da.ones(4, chunks=2)
    calls = [{}, {"fill": 1}, {"fill": -0.0}, {"mode": "wrap"}, {"interior": 1}]
    calls += [{"constant_values": (1, 2)}, {"constant_values": (2, 1)}]
    names = [tp.pad(source, 1, **call).name for call in calls * 2]
    assert len(set(names)) == len(calls)


def test_a_lazy_fill_stays_lazy():
    array = counting((5, 4))
    source = da.from_array(array, 2)
    with dask.config.set(scheduler=refuse_to_compute):
        per_row = tp.pad(source, 1, axes=1, fill=source.max(axis=1, keepdims=True).rechunk(3))
        per_side = tp.pad(source, 1, constant_values=(source.min(), source.max()))
        ramp = tp.pad(source, 2, "linear_ramp", end_values=source.max())
        with pytest.raises(tp.PadError, match="cast it to int32 first"):
            tp.pad(source.astype("int32"), 1, fill=source.mean())
    assert_same(per_row.compute(), np.pad(array, ((0, 0), (1, 1)), "maximum"))
    assert_same(per_side.compute(), np.pad(array, 1, constant_values=(1, 20)))
    assert_same(ramp.compute(), np.pad(array, 2, "linear_ramp", end_values=20))


def test_a_fill_is_taken_when_the_pad_is_called():
    fill = np.array([[1.0], [2.0]])
    result = tp.pad(da.zeros((2, 1)), (1, 0), axes=1, fill=fill)
    fill[:] = 9
    assert result.compute().tolist() == [[1, 0], [2, 0]]


@pytest.mark.parametrize("dtype", ["U2", "M8[s]", "O", "i2,f4"])
def test_other_dtypes(dtype):
    array = counting((3, 3), "int64").astype(dtype)
    modes = ["constant", "symmetric"]
    assert_same(tp.pad(da.from_array(array, 2), 4, modes).compute(), tp.pad(array, 4, modes))


@pytest.mark.parametrize(
    ("mode", "keywords"),
    [("constant", {"fill": np.ma.masked}), *EVERY_MODE],
)
def test_masked_chunks_keep_their_masks(mode, keywords):
    array = np.ma.masked_where(counting((3, 4)) % 4 == 0, counting((3, 4)))
    array[0, 1] = np.ma.masked
    result = tp.pad(da.from_array(array, 2, asarray=False), 2, mode, **keywords).compute()
    assert result.tolist() == tp.pad(array, 2, mode, **keywords).tolist()


def test_a_long_float16_mean_does_not_overflow():
    source = da.full(10_000, 100, dtype="float16", chunks=5_000)
    assert tp.pad(source, 1, "mean")[0].compute() == 100


@pytest.mark.parametrize("mode", ["constant", "wrap", "mean"])
def test_a_graph_beyond_any_memory_is_refused_at_once(mode):
    with pytest.raises(tp.PadError, match="rechunk the array first"):
        tp.pad(da.ones(4, chunks=2), 10**16, mode)


def test_unknown_chunk_sizes():
    source = da.arange(6, chunks=2)
    with pytest.raises(tp.PadError, match="length of axis 0 is unknown"):
        tp.pad(source[source > 2], 1)


def test_on_two_worker_processes():
    distributed = pytest.importorskip("distributed")
    array = counting((40, 30), "int32")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        source = client.persist(da.from_array(array, (9, 7)))
        for mode, keywords in [*EVERY_MODE, ("constant", {"constant_values": (1, 2)})]:
            result = client.compute(tp.pad(source, (11, -2), mode, **keywords)).result()
            assert_same(result, tp.pad(array, (11, -2), mode, **keywords))
        result = client.compute(tp.pad(source, 1, interior=1, fill=source.max())).result()
        assert_same(result, tp.pad(array, 1, interior=1, fill=array.max()))


def test_the_zarr_example(tmp_path, monkeypatch):
    zarr = pytest.importorskip("zarr")
    array, source, target = counting((20, 30)), tmp_path / "in.zarr", tmp_path / "out.zarr"
    zarr.create_array(source, data=array, chunks=(8, 8))
    example = Path(__file__).parents[2] / "examples" / "pad_zarr.py"
    monkeypatch.setattr(sys, "argv", [example.name, str(source), str(target), "--width", "5"])
    runpy.run_path(str(example), run_name="__main__")
    assert zarr.open_array(target).chunks == (8, 8)
    assert_same(zarr.open_array(target)[...], np.pad(array, 5, "reflect"))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("dtype", [*DTYPES, ">i2", "m8[s]", "object"])
def test_a_computed_mode_keeps_the_dtype_of_every_chunk(dtype, masked):
    array = counting((3, 4), dtype)
    source = da.from_array(np.ma.array(array, mask=False) if masked else array, 2)
    modes = [(mode, {}) for mode in COMPUTED] + [("reflect", {"reflect_type": "odd"})]
    for mode, keywords in modes[array.dtype.kind in "mO" :]:
        padded = tp.pad(source, (1, 4), mode, **keywords)
        chunks = dask.compute(*padded.to_delayed().flat, scheduler="synchronous")
        assert {padded.dtype, *(chunk.dtype for chunk in chunks)} == {array.dtype}, mode
        values = np.asarray(padded.compute(scheduler="synchronous"))
        np.testing.assert_array_equal(values, tp.pad(array, (1, 4), mode, **keywords))
