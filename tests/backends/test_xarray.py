"""Labelled arrays, against xarray's own `pad`."""

import numpy as np
import pytest

import tensorpad as tp
from support.strategies import MODES, counting

xr = pytest.importorskip("xarray")
from xarray.testing import assert_identical  # noqa: E402


@pytest.fixture
def rain():
    coords = {
        "time": np.array(["2020-01-01", "2020-01-03"], "M8[ns]"),
        "lat": ("lat", [10, 20, 30], {"units": "degrees"}),
        "lon": [0.0, 90, 180, 270],
        "zone": ("lon", list("abcd")),
        "area": (("lon", "lat"), counting((4, 3), "int16")),
        "height": 2,
    }
    return xr.DataArray(counting((2, 3, 4)), coords, ("time", "lat", "lon"), "rain", {"unit": "mm"})


@pytest.fixture
def weather(rain):
    wind = rain.isel(time=0, drop=True).T.astype("int32")
    variables = {"rain": rain, "wind": wind, "sun": ("time", [3, 4]), "version": 1}
    return xr.Dataset(variables, attrs={"source": "test"})


@pytest.mark.parametrize("mode", [*MODES, "mean", "maximum", "linear_ramp"])
@pytest.mark.parametrize("widths", [{"lon": 1}, {"lat": (2, 0), "time": 1, "lon": (0, 5)}])
def test_the_result_is_that_of_xarray(rain, weather, mode, widths):
    keywords = {"constant_values": 7} if mode == "constant" else {}
    for labelled in rain, weather, rain.variable:
        result = tp.pad(labelled, widths, mode, **keywords)
        expected = labelled.pad(widths, mode, **keywords)
        assert_identical(result, expected)
        for name in getattr(expected, "coords", ()):
            assert result[name].dtype == expected[name].dtype
        assert set(getattr(result, "xindexes", ())) == set(getattr(expected, "xindexes", ()))


def test_an_odd_reflection_continues_an_even_grid(rain):
    padded = tp.pad(rain.drop_vars("zone"), {"lon": 1}, "reflect", reflect_type="odd")
    assert padded.lon.values.tolist() == [-90, 0, 90, 180, 270, 360]


def test_the_default_fill_is_zero_in_the_same_dtype():
    padded = tp.pad(xr.DataArray([1, 2], dims="x"), 1)
    assert (padded.dtype, padded.values.tolist()) == (int, [0, 1, 2, 0])


def test_crops_and_interior_padding_move_the_labels(rain):
    assert_identical(tp.pad(rain, {"lat": (-1, 0)}), rain.isel(lat=slice(1, None)))
    spread = tp.pad(rain, 0, axes="lat", interior=1)
    np.testing.assert_array_equal(spread.lat, [10, np.nan, 20, np.nan, 30])


def test_names_go_wherever_axes_do(rain, weather):
    for labelled in rain, weather:
        wrapped = labelled.pad(lon=(0, 2), mode="wrap")
        assert_identical(tp.pad(labelled, (0, 2), "wrap", axes="lon"), wrapped)
        assert_identical(tp.pad_to(labelled, {"lon": 6}, "wrap", align={"lon": "start"}), wrapped)
        assert_identical(tp.pad_to_multiple(labelled, {"lon": 3}, "wrap"), wrapped)
        assert_identical(tp.pad_to_multiple(labelled, 3, "wrap", axes=["lon"]), wrapped)
        assert_identical(tp.unpad(wrapped, {"lon": (0, 2)}), labelled)
        assert_identical(
            tp.unpad(*tp.pad_to_multiple(labelled, 4, "edge", return_widths=True)), labelled
        )
        stale = wrapped.copy(deep=True)
        (stale if labelled is rain else stale.rain)[..., -1] = 0
        assert_identical(tp.fill_border(stale, (0, 2), "wrap", axes="lon"), wrapped)
    with pytest.raises(tp.PadError, match=r"'long', but the array has \('time', 'lat', 'lon'\)"):
        tp.pad(rain, {"long": 1})


def test_dask_stays_lazy(weather):
    dask = pytest.importorskip("dask")

    def refuse(*arguments, **keywords):
        raise AssertionError("something was computed")

    lazy = weather.drop_vars("zone").chunk(lon=2)
    with dask.config.set(scheduler=refuse):
        results = [
            tp.pad(x, {"lon": 1}, mode) for x in (lazy, lazy.rain) for mode in ("wrap", "mean")
        ]
        tp.pad_to_multiple(lazy, 8)
    assert all(result.chunks and result.area.chunks for result in results)
    assert_identical(results[0].compute(), lazy.compute().pad(lon=1, mode="wrap"))


def test_a_labelled_fill_goes_by_its_labels(rain, weather):
    fill = xr.DataArray([3.0, 2, 1], {"lat": [30, 20, 10]})
    assert tp.pad(rain, {"lon": (1, 0)}, fill=fill)[0, :, 0].values.tolist() == [1, 2, 3]
    fills = xr.Dataset({"rain": 0.5, "wind": -1})
    padded = tp.pad(weather, {"lon": (1, 0)}, fill=fills).isel(lon=0, lat=0, time=0)
    assert (padded.rain.item(), padded.wind.item()) == (0.5, -1)
    with pytest.raises(tp.PadError, match=r"variable 'wind': fill 0\.5 does not fit int32"):
        tp.pad(weather, {"lon": 1}, fill=0.5)
    with pytest.raises(tp.PadError, match="lacks some of the array's labels"):
        tp.pad(rain, {"lon": 1}, fill=fill.assign_coords(lat=[1, 2, 3]))


def test_out_takes_the_labels_too(rain):
    expected = tp.pad(rain, {"lon": 1}, "wrap")
    out = xr.zeros_like(expected).assign_coords(lon=range(6)).T
    assert tp.pad(rain, {"lon": 1}, "wrap", out=out) is out
    assert_identical(out.T, expected.transpose(*rain.dims))


def test_a_batch_keeps_each_items_labels(rain):
    items = [rain.isel(time=0, lat=0), rain.isel(time=1, lat=0, lon=[3, 2])]
    batch, mask = tp.pad_batch(items, fill=-1, return_mask=True, mask_axes="lon")
    assert batch.dims == mask.dims == ("batch", "lon")
    assert batch.values.tolist() == [[1, 2, 3, 4], [16, 15, -1, -1]]
    assert mask.values.tolist() == [[True] * 4, [True, True, False, False]]
    np.testing.assert_array_equal(batch.lon, [[0, 90, 180, 270], [270, 180, np.nan, np.nan]])
    assert (batch.name, batch.attrs, batch.time.dims) == ("rain", rain.attrs, ("batch",))
    assert tp.pad_batch([rain, rain.T]).values.tolist() == [rain.values.tolist()] * 2


def test_a_batch_claims_nothing_that_holds_for_one_item_only(rain):
    with pytest.warns(UserWarning, match=r"differ in the attributes \['unit'\]"):
        assert tp.pad_batch([rain, rain.assign_attrs(unit="cm")]).attrs == {}
    with pytest.raises(tp.PadError, match=r"0 and 1 do not both have the variables \{'height'\}"):
        tp.pad_batch([rain, rain.drop_vars("height")])
    for other in rain.values, rain.rename(lon="x"):
        with pytest.warns(UserWarning, match="the batch has no labels"):
            assert type(tp.pad_batch([other, rain])) is np.ndarray


def test_units_inside_are_kept():
    make = pytest.importorskip("pint").get_application_registry().Quantity
    padded = tp.pad(
        xr.DataArray(make(np.ones(1), "m"), dims="x"), {"x": (1, 0)}, fill=make(50, "cm")
    )
    assert str(padded.data) == str(make(np.array([0.5, 1]), "m"))


def test_the_indexes_of_pandas():
    pd = pytest.importorskip("pandas")
    array = xr.DataArray(counting((2, 2, 3)), {"a": [1, 2], "b": ["x", "y"]}, ("a", "b", "time"))
    array = array.stack(pair=("a", "b")).assign_coords(
        time=pd.date_range("2020", periods=3, tz="UTC")
    )
    assert_identical(tp.pad(array, {"time": 1}, "edge").pair, array.pair)
    assert (
        tp.pad(array, {"time": 1}, "edge")
        .indexes["time"]
        .equals(array.indexes["time"][[0, 0, 1, 2, 2]])
    )
    assert tp.pad(array, {"time": 1}).indexes["time"].isna().tolist() == [
        True,
        False,
        False,
        False,
        True,
    ]
    assert tp.pad(array, {"pair": (0, 1)}, "wrap").b.values.tolist() == list("xyxyx")
    pairs = array.isel(time=0, drop=True)
    assert tp.pad_batch([pairs, pairs[:3]], "edge").b.values.tolist() == [
        list("xyxy"),
        list("xyxx"),
    ]
    binned = xr.DataArray([1.0, 2], {"x": [10, 20]}).groupby_bins("x", [0, 15, 40]).mean()
    assert tp.pad(binned, 1).x_bins.values[1] == pd.Interval(0, 15)
