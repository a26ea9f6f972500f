"""Astropy's and Pint's quantities. The conformance suite has the values; this has the units."""

import numpy as np
import pytest

import tensorpad as tp
from tensorpad import dialects


@pytest.fixture(params=["astropy", "pint"])
def quantity(request):
    if request.param == "astropy":
        make = pytest.importorskip("astropy.units").Quantity
    else:
        make = pytest.importorskip("pint").get_application_registry().Quantity
    return lambda values, unit: make(np.array(values, float) if np.ndim(values) else values, unit)


def assert_is(result, expected):
    assert (type(result), str(result)) == (type(expected), str(expected))


def test_a_fill_is_converted(quantity):
    metres, half = quantity([1, 2], "m"), quantity(50, "cm")
    expected = quantity([0.5, 1, 2, 0.5], "m")
    assert_is(tp.pad(metres, 1, fill=half), expected)
    assert_is(tp.pad(metres, 1, fill=0.5), expected)
    assert_is(tp.pad(metres, 1, constant_values=(half, quantity(0.5, "m"))), expected)
    assert_is(tp.pad(metres, 1, constant_values=quantity([50, 50], "cm")), expected)
    assert_is(tp.pad(metres, 1, "linear_ramp", end_values=half), expected)
    assert_is(tp.pad_to(metres, 4, align="center", fill=half), expected)
    assert_is(tp.fill_border(quantity([9, 1, 2, 9], "m"), 1, fill=half), expected)
    assert_is(dialects.numpy.pad(metres, 1, constant_values=half), expected)
    assert_is(dialects.torch.pad(metres, (1, 1), value=half), expected)
    assert_is(dialects.onnx.pad(metres, (1, 1), half), expected)


@pytest.mark.parametrize(("unit", "values"), [("m", [0.5, 1, 2, 0.5]), ("cm", [50, 100, 200, 50])])
def test_out_keeps_its_own_unit(quantity, unit, values):
    for fill in quantity(50, "cm"), 0.5:
        out = quantity([9] * 4, unit)
        assert tp.pad(quantity([1, 2], "m"), 1, fill=fill, out=out) is out
        assert_is(out, quantity(values, unit))
    tp.pad(quantity([0, 0], "m"), 1, "empty", out=out)
    assert_is(out, quantity([values[0], 0, 0, values[0]], unit))


def test_a_batch_takes_the_unit_of_its_first_item(quantity):
    items = [quantity([1, 2], "m"), quantity([300], "cm")]
    batch = tp.pad_batch(items, fill=quantity(1, "km"))
    assert_is(batch, quantity([[1, 2], [3, 1000]], "m"))


def test_no_unit_is_dropped_or_confused(quantity):
    metres, plain = quantity([1, 2], "m"), np.ones(2)
    for call, message in [
        (lambda: tp.pad(metres, 1, fill=quantity(1, "s")), "units do not match"),
        (lambda: tp.pad(metres, 0, out=quantity([0, 0], "s")), "units do not match"),
        (lambda: tp.pad(plain, 0, out=metres), "out (must be|is) a"),
        (lambda: tp.pad(plain, 1, fill=metres[0]), "has a unit"),
        (lambda: tp.pad(plain, 1, "linear_ramp", end_values=metres[0]), "has a unit"),
        (lambda: dialects.torch.pad(plain, (1, 1), value=metres[0]), "has a unit"),
        (lambda: tp.PadSpec([(1, 1)], fill=metres[0]), "has a unit"),
        (lambda: tp.pad_batch([metres, quantity([1], "s")]), "item 1: the units do not match"),
        (lambda: tp.pad_batch([plain, metres]), "item 0: it is a ndarray, without a unit"),
        (lambda: tp.pad_batch([[1.0], metres]), "item 0: it is a list, without a unit"),
    ]:
        with pytest.raises(tp.PadError, match=message):
            call()
    assert_is(metres, quantity([1, 2], "m"))


def test_a_unit_that_is_lost_on_request_is_named(quantity):
    with pytest.warns(UserWarning, match="will not have a unit"):
        assert tp.pad(quantity([1], "m"), 1, out=np.ones(3)).tolist() == [0, 1, 0]
    assert tp.pad(np.ones(1), (1, 0), fill=quantity(2.0, "")).tolist() == [2, 1]
    torch = pytest.importorskip("torch")
    with pytest.warns(UserWarning, match="loses a unit as a tensor"):
        batch = tp.Collator()([quantity([1], "m"), quantity([200], "cm")])
    assert (type(batch), batch.tolist()) == (torch.Tensor, [[1], [2]])


def test_the_drop_in_leaves_a_bare_number_to_the_quantity(quantity):
    with pytest.raises((TypeError, ValueError), match=r"(?i)dimensionless"):
        dialects.numpy.pad(quantity([1], "m"), 1, constant_values=5)


def test_a_list_of_quantities_warns(quantity):
    with pytest.warns(UserWarning, match="each Quantity in the list loses a unit"):
        assert tp.pad([quantity([1], "m")], 0).tolist() == [[1]]


def test_astropys_subclasses_and_masks():
    units = pytest.importorskip("astropy.units")
    from astropy.coordinates import Longitude
    from astropy.utils.masked import Masked

    angles = tp.pad(Longitude([-10, 10], "deg", wrap_angle="180d"), 1, "wrap")
    assert (type(angles), angles.wrap_angle.degree) == (Longitude, 180)
    for unit in 1, units.m:
        readings = Masked(np.array([2.0, 8, 99]) * unit, [False, False, True])
        padded = tp.pad(readings, 1, "mean")
        assert type(padded) is type(readings)
        assert np.asarray(padded.unmasked).tolist() == [5, 2, 8, 99, 5]
        assert padded.mask.tolist() == [False, False, False, True, False]
        assert tp.fill_border(padded, 1, "edge").mask.tolist() == [False] * 3 + [True] * 2
        assert tp.pad(readings, (1, 0), fill=readings[2]).mask[0]
        with pytest.raises(tp.PadError, match="item"):
            tp.pad_batch([readings.unmasked, readings])


def test_a_column_that_is_dropped_is_named():
    column = pytest.importorskip("astropy.table").MaskedColumn([1, 2], mask=[0, 1], unit="m")
    with pytest.warns(UserWarning, match="MaskedColumn"):
        assert tp.pad(column, (0, 1), "edge").tolist() == [1, None, None]


def test_pint_keeps_what_it_wraps_and_converts_offsets():
    make = pytest.importorskip("pint").get_application_registry().Quantity
    da = pytest.importorskip("dask.array")
    masked = make(np.ma.array([1.0], mask=True), "m")
    assert tp.pad_batch([make(np.ones(1), "m"), masked]).magnitude.tolist() == [[1], [None]]
    padded = tp.pad(make(da.ones(2), "degC"), (1, 0), fill=make(273.15, "K"))
    assert isinstance(padded.magnitude, da.Array)
    assert padded.magnitude.compute().tolist() == [0, 1, 1]
