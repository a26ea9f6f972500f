import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import dialect_cases as cases
from support.reference import assert_same
from support.strategies import counting
from tensorpad import PadError, PadSpec, dialects
from tensorpad.dialects import NAMES, dialect, render, translate


def test_every_pair_gives_the_same_array_or_refuses():
    translated = set()

    @settings(max_examples=settings().max_examples * 2)
    @given(cases.pads(ranks=(3, 4, 2, 5, 1, 0)), st.booleans())
    def check(pad, shape_is_known):
        x, spec = pad
        wanted = cases.expected(x, spec)
        about = {"shape": x.shape if shape_is_known else [None] * x.ndim, "dtype": x.dtype}
        for source in NAMES:
            first = cases.attempt(dialect(source).emit, spec, x.shape, x.dtype)
            if first is None:
                continue
            assert_same(cases.attempt(first, x), wanted)
            for target in NAMES:
                second = cases.attempt(translate, source, target, **first, **about)
                result = None if second is None else cases.attempt(second, x)
                if result is not None:
                    assert_same(result, wanted)
                    translated.add((source, target))
                else:
                    assert second is None or not shape_is_known

    check()
    assert translated == set(itertools.product(NAMES, NAMES))


@pytest.mark.parametrize("source", [n for n in NAMES if hasattr(cases, n)])
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data())
def test_any_call_translates_to_the_same_array(source, data):
    """These start from the source's own arguments, so its rule for fills takes part."""
    x, function, arguments, _ = data.draw(getattr(cases, source)())
    wanted = cases.attempt(getattr(dialect(source), function), x, **arguments)
    for target in NAMES if wanted is not None else ():
        about = {"shape": x.shape, "dtype": x.dtype}
        call = cases.attempt(translate, source, target, **arguments, **about)
        if call is not None:
            assert_same(cases.attempt(call, x), wanted)


def test_the_code_2_means_three_things():
    said = {
        "megengine": translate("megengine", "numpy", [(1, 1)], 2, rank=1),
        "nd4j": translate("nd4j", "numpy", [(1, 1)], 2),
        "paddle_lite": translate("paddle_lite", "numpy", [1, 1, 1, 1], 2, rank=4),
    }
    modes = {name: call["mode"] for name, call in said.items()}
    assert modes == {"megengine": "constant", "nd4j": "symmetric", "paddle_lite": "edge"}


def test_a_call_is_arguments_code_and_a_function():
    call = translate("torch", "onnx", (1, 2, 3, 4), mode="reflect", rank=4)
    assert call == {"pads": [0, 0, 3, 1, 0, 0, 4, 2], "mode": "reflect"}
    assert str(call) == 'op.Pad(x, pads=[0, 0, 3, 1, 0, 0, 4, 2], mode="reflect")'
    assert "axis 2 to have length 5 or more" in call.notes[0]
    x = counting((1, 1, 5, 3))
    assert_same(call(x), np.pad(x, [(0, 0), (0, 0), (3, 4), (1, 2)], "reflect"))


def last_axis(widths, *mode, **keywords):
    return PadSpec(widths, *mode, axes=-1, rank=3, **keywords)


@pytest.mark.parametrize(
    ("spec", "target", "about", "reason"),
    [
        (last_axis(1, "symmetric"), "torch", {}, "no symmetric mode"),
        (last_axis(1, "symmetric"), "onnx", {}, "no symmetric mode"),
        (last_axis(1, "wrap"), "tensorflow", {}, "no wrap mode"),
        (last_axis(1, interior=1), "onnx", {}, "no interior"),
        (last_axis((-1, 1)), "megengine", {}, "negative width"),
        (last_axis((-1, 2)), "mnn", {}, "negative widths"),
        (last_axis((-1, 2), "wrap"), "torch", {}, "crops axis 2 before padding"),
        (last_axis((-1, 2), "wrap", crop_first=True), "paddle", {}, "crops axis 2 after padding"),
        (last_axis((-3, 3), "reflect"), "onnx", {"shape": (1, 1, 5)}, "length 7 or more"),
        (last_axis((-1, 3), "reflect", crop_first=True), "migraphx", {}, "give the shape"),
        (last_axis(3, "reflect"), "nd4j", {"shape": (1, 1, 3)}, "length 4 or more"),
        (last_axis(1, "edge"), "torch", {"dtype": bool}, "no bool"),
        (last_axis(1), "megengine", {"dtype": "float64"}, "no float64"),
        (last_axis(1, fill=16777217), "megengine", {}, "would become 16777216"),
        (last_axis(1, fill=2**53 + 1), "torch", {}, "would become 9007199254740992"),
        (last_axis(1, fill=0.1), "migraphx", {}, "give the dtype"),
        (last_axis(1, fill=-np.inf), "migraphx", {"dtype": "float32"}, "would become -3.4"),
        (last_axis(1, fill=300), "onnx", {"dtype": "uint8"}, "does not fit uint8"),
        (last_axis(1, fill=1j), "torch", {}, "real number"),
        (last_axis(1), "opencv", {}, "cannot pad axis 2"),
        (PadSpec(1, axes=(0, 1), rank=3, fill=(1, 2, 3)), "onnx", {}, "takes one fill"),
        (PadSpec(1, axes=(0, 1), rank=3, fill=range(5)), "opencv", {}, "real number|four"),
        (PadSpec(1, ["edge", "wrap"], rank=2), "onnx", {}, "one mode"),
        (PadSpec(1, "reflect", rank=4), "torch", {}, "cannot pad axis 0"),
        (PadSpec(1, "reflect", rank=4), "paddle", {}, "neither the batch axis"),
        (PadSpec(1, "reflect", rank=4), "mnn", {}, "last three"),
        (PadSpec(1, rank=8), "megengine", {}, "rank 1 to 7"),
        (PadSpec(1, "wrap", axes=(2, 3), rank=4), "paddle_lite", {}, "pad2d.*no wrap"),
        (PadSpec({3: (-1, 1)}, rank=4), "paddle_lite", {}, "on Arm, a negative width"),
        (PadSpec({3: 2}, "edge", rank=4), "paddle_lite", {"shape": (1, 1, 4, 2)}, "on Arm, edge"),
        (last_axis(1), "migraphx", {"shape": (1, 0, 2)}, "may abort"),
        (last_axis((1, -1)), "migraphx", {}, "write outside"),
    ],
)
def test_a_refusal_names_the_reason(spec, target, about, reason):
    with pytest.raises(PadError, match=reason):
        dialect(target).emit(spec, **about)


def test_the_order_of_cropping_is_no_reason_where_it_changes_nothing():
    x, spec = counting((1, 1, 5)), last_axis((-1, 3), "reflect", crop_first=True)
    assert dialects.migraphx.emit(spec, x.shape)(x).ravel().tolist() == [2, 3, 4, 5, 4, 3, 2]


def test_a_fill_is_translated_as_the_source_converts_it():
    assert (
        translate("megengine", "onnx", [(1, 0)], 2, 300, rank=1, dtype="uint8")["constant_value"]
        == 44
    )
    assert translate("migraphx", "torch", [1, 0], 0, 300, dtype="uint8")["value"] == 255
    assert translate("torch", "opencv", (1, 0), value=1.7, rank=2, dtype="int32")["value"] == 1
    with pytest.raises(PadError, match="depends on the dtype"):
        translate("migraphx", "torch", [1, 0], 0, -np.inf)


def test_opencv_needs_a_number_for_each_channel():
    call = translate("tensorflow", "opencv", [[1, 2], [3, 4], [0, 0]], constant_values=9)
    assert str(call) == "cv2.copyMakeBorder(x, 1, 2, 3, 4, cv2.BORDER_CONSTANT, value=(9, 9, 9, 9))"
    with pytest.raises(PadError, match=r"takes one fill, not \(9, 0, 0\)"):
        translate("opencv", "tensorflow", 1, 2, 3, 4, 0, 9, shape=(None, None, 3))


def test_numpy_code_runs():
    x, spec = counting((2, 3)), PadSpec([(1, 0), (0, 2)], fill=-np.inf)
    assert_same(eval(render(spec, "numpy"), {"np": np, "x": x}), cases.expected(x, spec))


@pytest.mark.parametrize("fill", ['"); print("\\\n\x1b', "", complex(np.nan, -0.0), b"\xff"])
def test_a_fill_stays_data_in_the_code(fill):
    code = render(PadSpec([(1, 0)], fill=fill), "tensorflow")
    arguments = eval(code, {"tf": SimpleNamespace(pad=lambda *_, **named: named), "x": None})
    assert code.isprintable()
    assert repr(arguments["constant_values"]) == repr(fill)


def test_numpy_fills_text_with_a_digit():
    assert translate("numpy", "tensorflow", 1, rank=1, dtype="U1")["constant_values"] == "0"
    assert translate("tensorflow", "numpy", [[1, 1]], dtype="U1")["constant_values"] == ""


def test_unknown_names():
    with pytest.raises(PadError, match="choose from megengine"):
        translate("torch", "caffe", (1, 1), rank=1)
    with pytest.raises(PadError, match="no argument 'fill'"):
        translate("torch", "onnx", (1, 1), rank=1, fill=3)
    with pytest.raises(PadError, match="unknown dtype 'bfloat17'"):
        translate("torch", "onnx", (1, 1), rank=1, dtype="bfloat17")
