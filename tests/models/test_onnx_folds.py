"""Clean-up without a target. Verification is off wherever the test judges the result itself."""

import numpy as np
import pytest
from hypothesis import assume, event, given, settings
from hypothesis import strategies as st

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import onnx

from support.onnx_graphs import Net, assert_same_outputs, data, operators, run, spatial
from tensorpad.models import lower

ROW = np.array([[[[1, 2, 3, 4]]]], np.float32)
ONES = np.ones((1, 1, 1, 2), np.float32)
BOTH_SIDES = spatial((0, 0), (1, 1))


def lowered(net, folder, *outputs, **options):
    source, result = net.save(folder / "in.onnx", *outputs), folder / "out.onnx"
    lower(source, result, **options)
    onnx.checker.check_model(result, full_check=True)
    return result


def zero_is_not_minus_infinity(net):
    return net.add("MaxPool", net.pad(net.add("Neg", "x"), BOTH_SIDES), kernel_shape=[1, 2])


def minus_infinity_is(net):
    padded = net.pad(net.add("Neg", "x"), BOTH_SIDES, fill=np.float32(-np.inf))
    return net.add("MaxPool", padded, kernel_shape=[1, 2])


def zero_is_after_a_relu(net):
    return net.add("MaxPool", net.pad(net.add("Relu", "x"), BOTH_SIDES), kernel_shape=[1, 2])


def averages_count_the_border(net):
    return net.add("AveragePool", net.pad("x", BOTH_SIDES), kernel_shape=[1, 2])


def auto_pad(net):
    return net.add("Conv", net.pad("x", BOTH_SIDES), ONES, auto_pad="VALID")


def negative_widths(net):
    return net.add("Conv", net.pad("x", spatial((0, 0), (-1, 1))), ONES)


def conv_integer(net, fill):
    padded = net.pad(net.add("Cast", "x", to=onnx.TensorProto.UINT8), BOTH_SIDES, fill=fill)
    return net.add("ConvInteger", padded, ONES.astype(np.uint8), np.uint8(2))


def raw_zero_is_not_the_zero_point(net):
    return conv_integer(net, None)


def the_zero_point_is(net):
    return conv_integer(net, np.uint8(2))


def axes_in_another_order(net):
    return net.add("Conv", net.pad("x", spatial((1, 1), (0, 0)), axes=[0, 1, 3, 2]), ONES)


def reflections_do_not_add(net):
    return net.pad(net.pad("x", BOTH_SIDES, "reflect"), BOTH_SIDES, "reflect")


def edges_add(net):
    return net.pad(net.pad("x", BOTH_SIDES, "edge"), BOTH_SIDES, "edge")


def crop_then_pad(net):
    return net.pad(net.pad("x", spatial((0, 0), (-1, 0))), spatial((0, 0), (1, 0)))


def pad_then_crop(net):
    return net.pad(net.pad("x", spatial((0, 0), (1, 0))), spatial((0, 0), (-1, 0)))


@pytest.mark.parametrize(
    ("build", "expected", "pads_left"),
    [
        (zero_is_not_minus_infinity, [0, -1, -2, -3, 0], 1),
        (minus_infinity_is, [-1, -1, -2, -3, -4], 0),
        (zero_is_after_a_relu, [1, 2, 3, 4, 4], 0),
        (averages_count_the_border, [0.5, 1.5, 2.5, 3.5, 2], 0),
        (auto_pad, [1, 3, 5, 7, 4], 0),
        (negative_widths, [5, 7, 4], 1),
        (raw_zero_is_not_the_zero_point, [-3, -1, 1, 3, 0], 1),
        (the_zero_point_is, [-1, -1, 1, 3, 2], 0),
        (axes_in_another_order, [1, 3, 5, 7, 4], 0),
        (reflections_do_not_add, [1, 2, 1, 2, 3, 4, 3, 4], 2),
        (edges_add, [1, 1, 1, 2, 3, 4, 4, 4], 1),
        (crop_then_pad, [0, 2, 3, 4], 2),
        (pad_then_crop, [1, 2, 3, 4], 0),
    ],
)
def test_cases_that_other_tools_get_wrong(tmp_path, build, expected, pads_left):
    net = Net(ROW.shape)
    result = lowered(net, tmp_path, build(net))
    assert run(result, ROW)[0].tolist() == [[[expected]]]
    assert operators(result)["Pad"] == pads_left


def test_a_second_reader_still_gets_the_padded_tensor(tmp_path):
    net = Net(ROW.shape)
    padded = net.pad("x", BOTH_SIDES)
    result = lowered(net, tmp_path, net.add("Conv", padded, ONES), net.add("Relu", padded))
    outputs = [output.ravel().tolist() for output in run(result, ROW)]
    assert outputs == [[1, 3, 5, 7, 4], [0, 1, 2, 3, 4, 0]]


def test_a_pad_that_is_not_same_stays_explicit(tmp_path):
    net = Net(ROW.shape)
    conv = net.add("Conv", net.pad("x", BOTH_SIDES), np.ones((1, 1, 1, 3), "f"), strides=[1, 2])
    result = lowered(net, tmp_path, conv)
    (node,) = onnx.load(result).graph.node
    assert {a.name: a.ints for a in node.attribute} == {"strides": [1, 2], "pads": [0, 1, 0, 1]}
    assert run(result, ROW)[0].ravel().tolist() == [3, 9]


@pytest.mark.parametrize("opset", [11, 13])
def test_paddles_pad_of_one_axis(tmp_path, opset):
    net = Net(["n", 1, "length"], opset=opset)
    inputs, attributes = ([[3, 4]], {}) if opset >= 13 else ([], {"axes": [3, 4]})
    wide = net.add("Unsqueeze", "x", *inputs, **attributes)
    padded = net.pad(wide, spatial((2, 1), (0, 0), (0, 0)), "reflect")
    result = lowered(net, tmp_path, net.add("Squeeze", padded, *inputs, **attributes))
    assert operators(result) == {"Pad": 1}
    assert run(result, ROW[0])[0].tolist() == [[[3, 2, 1, 2, 3, 4, 3]]]


def test_a_fold_through_a_quantized_pair_leaves_one_pair(tmp_path):
    net = Net(ROW.shape)
    padded = net.pad(net.requantize("x", 0.5, np.uint8(7)), BOTH_SIDES)
    conv = net.add("Conv", net.requantize(padded, 0.5, np.uint8(7)), ONES)
    result = lowered(net, tmp_path, conv)
    assert operators(result) == {"QuantizeLinear": 1, "DequantizeLinear": 1, "Conv": 1}
    assert run(result, ROW)[0].ravel().tolist() == [1, 3, 5, 7, 4]


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_fold_through_a_cast_and_a_transposition(tmp_path, dynamic):
    net = Net([None] * 4 if dynamic else (1, 4, 5, 3), "float64")
    padded = net.pad("x", [(0, 0), (1, 2), (0, 1), (0, 0)])
    moved = net.add("Transpose", net.add("Cast", padded, to=1), perm=[0, 3, 1, 2])
    result = lowered(net, tmp_path, net.add("Conv", moved, data((2, 3, 3, 3))))
    assert operators(result) == {"Cast": 1, "Transpose": 1, "Conv": 1}
    assert_same_outputs(tmp_path / "in.onnx", result, data((1, 4, 5, 3), "float64"))


def channels_after_a_transposition(net):
    moved = net.add("Transpose", net.pad("x", spatial((1, 0), (0, 0))), perm=[0, 2, 1, 3])
    return net.add("Conv", moved, np.ones((1, 2, 1, 1), "f"))


def a_cast_that_wraps_around(net):
    padded = net.pad(net.add("Relu", "x"), BOTH_SIDES)
    narrow = net.add("Cast", padded, to=onnx.TensorProto.INT8)
    return net.add("MaxPool", narrow, kernel_shape=[1, 2])


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (zero_is_not_minus_infinity, "may be larger than the data"),
        (negative_widths, "negative width"),
        (raw_zero_is_not_the_zero_point, "not the value with which ConvInteger pads"),
        (channels_after_a_transposition, "batch or the channels"),
        (a_cast_that_wraps_around, "Cast reads it"),
        (lambda net: net.add("Conv", net.pad("x", BOTH_SIDES, "edge"), ONES), "only constant"),
        (
            lambda net: net.add(
                "MaxPool", net.pad(net.add("Relu", "x"), BOTH_SIDES), kernel_shape=[1, 1]
            ),
            "with no data",
        ),
    ],
)
def test_a_fold_that_is_not_made_gives_its_reason(tmp_path, build, reason):
    net = Net(ROW.shape)
    (pad,) = lower(net.save(tmp_path / "in.onnx", build(net)), tmp_path / "out.onnx").pads
    assert reason in pad.not_folded


def same_padding_of_the_width(net):
    width = net.add("Gather", net.add("Shape", "x"), [3])
    missing = net.add("Mod", net.add("Neg", width), [4])
    return net.add("Pad", "x", net.add("Concat", [0] * 7, missing, axis=0))


@pytest.mark.parametrize(
    ("shape", "options", "computed"),
    [
        (["n", 1, 2, 5], {}, False),
        (["n", 1, 2, "w"], {}, True),
        (["n", 1, 2, "w"], {"shapes": {"x": (2, 1, 2, 5)}}, False),
    ],
)
def test_shape_arithmetic_needs_only_the_sizes_that_it_reads(tmp_path, shape, options, computed):
    net = Net(shape)
    result = lowered(net, tmp_path, same_padding_of_the_width(net), **options)
    assert (operators(result) != {"Pad": 1}) == computed
    assert run(result, data((2, 1, 2, 5)))[0].shape == (2, 1, 2, 8)


def test_a_fixed_size_holds_for_all_inputs_that_name_it(tmp_path):
    net = Net(["n", 1, 2, "w"])
    summed = net.add("Add", same_padding_of_the_width(net), net.input("other", ["n", 1, 1, 1]))
    result = onnx.load(lowered(net, tmp_path, summed, shapes={"x": (5, 1, 2, 5)}))
    assert result.graph.input[1].type.tensor_type.shape.dim[0].dim_value == 5


INT64 = onnx.TensorProto.INT64


@pytest.mark.parametrize(
    "compute",
    [
        lambda n, s: n.add("Div", n.add("Neg", n.add("Slice", s, [2], [4])), [2]),
        lambda n, s: n.add("Mod", n.add("Neg", n.add("Gather", s, [-1, 2])), [3], fmod=1),
        lambda n, s: n.add("Slice", s, [-1], [1], [0], [-1]),
        lambda n, s: n.add("Split", s, outputs=2, num_outputs=2)[1],
        lambda n, s: n.add("Tile", n.add("ReduceProd", n.add("Shape", "x", start=2)), [2]),
        lambda n, s: n.add("Range", np.int64(3), np.int64(0), np.int64(-2)),
        lambda n, s: n.add("Where", n.add("Less", n.add("Shape", "x", start=-2), [6]), [1], [2]),
        lambda n, s: n.add("Expand", n.add("Pow", n.add("Gather", s, np.int64(1)), [2]), [2]),
        lambda n, s: n.add("Cast", n.add("Round", np.float32([2.5, 3.5])), to=INT64),
        lambda n, s: n.add("Squeeze", n.add("Flatten", n.add("Shape", "x", start=2), axis=0)),
    ],
)
def test_width_arithmetic_agrees_with_the_runtime(tmp_path, compute):
    net = Net(["n", 2, 5, 7])
    widths = net.add("Concat", [0] * 6, compute(net, net.add("Shape", "x")), axis=0)
    result = lowered(net, tmp_path, net.add("Pad", "x", widths), verify=False)
    assert set(operators(result)) <= {"Pad", "Shape"}  # a Shape that was unused before stays
    assert_same_outputs(tmp_path / "in.onnx", result, data((3, 2, 5, 7)))


def test_widths_that_are_also_an_input_stay_one(tmp_path):
    net = Net(ROW.shape)
    conv = net.add("Conv", net.pad("x", BOTH_SIDES), ONES)
    net.input("c0", [8], "int64")
    assert run(lowered(net, tmp_path, conv), ROW, c0=np.zeros(8, np.int64))[0].size == 3


pairs = st.tuples(st.integers(0, 2), st.integers(0, 2))
rarely = st.sampled_from([False] * 7 + [True])


def draw_reader(draw, net, x, channels, rank, zero_point):
    quantized = zero_point is not None
    op = draw(
        st.sampled_from(
            ["ConvInteger", "QLinearConv", "MaxPool"]
            if quantized
            else ["Conv", "MaxPool", "AveragePool"]
        )
    )
    per_axis = lambda *values: [draw(st.sampled_from(values)) for _ in range(rank)]  # noqa: E731
    kernel = per_axis(3, 2, 4, 1)
    attributes = {"strides": per_axis(1, 2, 3), "dilations": per_axis(1, 1, 1, 2)}
    auto = draw(st.sampled_from([None, None, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]))
    if auto in (None, "NOTSET"):
        attributes["pads"] = per_axis(0, 0, 1) + per_axis(0, 0, 1)
    attributes["auto_pad"] = auto
    if op.endswith("Pool"):
        attributes |= {"kernel_shape": kernel, "ceil_mode": draw(st.integers(0, 1))}
        if op == "AveragePool":
            attributes["count_include_pad"] = draw(st.integers(0, 1))
        indices = op == "MaxPool" and draw(rarely)
        return (
            net.add(op, x, outputs=2, **attributes) if indices else [net.add(op, x, **attributes)]
        )
    weights = data((2, channels, *kernel), "uint8" if quantized else "float32", seed=1)
    if op == "Conv":
        return [net.add(op, x, weights, **attributes)]
    own = draw(st.sampled_from([zero_point, zero_point, np.uint8(1)]))
    if op == "ConvInteger":
        return [net.add(op, x, weights, *[own][: draw(st.integers(0, 1))], **attributes)]
    one, middle = np.float32(1), np.uint8(128)
    return [net.add(op, x, one, own, weights, one, np.uint8(4), one * 2, middle, **attributes)]


@st.composite
def pad_and_readers(draw):
    rank, zero_point = draw(st.integers(1, 2)), draw(st.sampled_from([np.uint8(0), np.uint8(3)]))
    shape = (2, 2, *(draw(st.integers(1, 8)) for _ in range(rank)))
    net = Net(
        [
            None if size == 7 or (not axis and draw(rarely)) else size
            for axis, size in enumerate(shape)
        ]
    )
    style = draw(
        st.sampled_from(["float", "float", "relu", "qdq", "integer", "q after", "dq after"])
    )
    x, scale, fills = "x", np.float32(0.5), np.array([0, 0, -np.inf, -np.inf, 2, 0.1], "f")
    if style == "relu":
        x = net.add("Relu", x)
    elif style == "qdq":
        x = net.requantize(x, scale, zero_point)
    elif style in ("integer", "dq after"):
        x, fills = net.add("QuantizeLinear", x, scale, zero_point), np.array([0, 3], np.uint8)
    fill = net.constant(draw(st.sampled_from(list(fills))))  # one constant for all Pads
    outputs = []
    for _ in range(draw(st.sampled_from([1, 1, 1, 2]))):
        widths = [draw(pairs) if draw(rarely) else (0, 0), (0, 0)]
        widths += [(-1, 1) if draw(rarely) else draw(pairs) for _ in range(rank)]
        mode = draw(st.sampled_from(["edge", "reflect", "wrap"])) if draw(rarely) else "constant"
        x = net.pad(x, widths, mode, fill)
        outputs += [x] * draw(rarely)
    if style == "qdq":
        x = net.requantize(x, draw(st.sampled_from([0.5, 0.25])), zero_point)
    elif style in ("q after", "dq after"):
        x = net.add(
            "QuantizeLinear" if style == "q after" else "DequantizeLinear", x, scale, zero_point
        )
    for _ in range(1 + draw(rarely)):
        integers = style in ("integer", "q after")
        outputs += draw_reader(draw, net, x, 2, rank, zero_point if integers else None)
    return net, outputs, shape


@st.composite
def pad_and_window(draw):
    """The fill always suits the reader here, so that only the geometry decides."""
    op = draw(st.sampled_from(["Conv", "MaxPool", "AveragePool"]))
    kernel, length = draw(st.integers(2, 5)), draw(st.integers(1, 9))
    borders = st.tuples(st.integers(0, kernel - 1), st.integers(0, kernel - 1))
    attributes = {
        "strides": [draw(st.integers(1, 4))],
        "dilations": [draw(st.sampled_from([1, 1, 2, 3]))],
    }
    if draw(st.booleans()):
        attributes["auto_pad"] = draw(st.sampled_from(["SAME_UPPER", "SAME_LOWER", "VALID"]))
    elif draw(st.booleans()):
        attributes["pads"] = list(draw(borders))
    if op != "Conv":
        attributes |= {"kernel_shape": [kernel], "ceil_mode": draw(st.integers(0, 1))}
    if op == "AveragePool":
        attributes["count_include_pad"] = draw(st.integers(0, 1))
    # A window wider than the data is invalid, and `lower` can tell only if the length is fixed.
    fits = length > (kernel - 1) * attributes["dilations"][0]
    net = Net((1, 1, None if fits and draw(st.booleans()) else length))
    fill = np.float32(-np.inf if op == "MaxPool" else 0)
    padded = net.pad("x", spatial(draw(borders.filter(any))), fill=fill)
    weights = [data((1, 1, kernel), seed=1)] if op == "Conv" else []
    return net, [net.add(op, padded, *weights, **attributes)], (1, 1, length)


@settings(max_examples=5 * settings().max_examples)
@given(pad_and_window() | pad_and_readers())
def test_no_fold_changes_an_output(tmp_path_factory, case):
    net, outputs, shape = case
    folder = tmp_path_factory.getbasetemp()
    source, result = net.save(folder / "in.onnx", *outputs), folder / "out.onnx"
    try:
        assume(all(output.size for output in run(source, data(shape))))
    except Exception:  # the window is wider than the data, or the like
        assume(False)

    report = lower(source, result, verify=False)

    event(f"Pads left: {len(report.pads)}")
    for x in (data(shape), -1 - abs(data(shape))):
        assert_same_outputs(source, result, x, tolerance=1e-5)
    assert not lower(result, folder / "again.onnx", verify=False).changes


@settings(max_examples=settings().max_examples // 2)
@given(pad_and_window() | pad_and_readers())
def test_verification_accepts_every_fold(tmp_path_factory, case):
    net, outputs, shape = case
    folder = tmp_path_factory.getbasetemp()
    source = net.save(folder / "in.onnx", *outputs)
    try:
        run(source, data(shape))
    except Exception:
        assume(False)
    report = lower(source, folder / "out.onnx", inputs={"x": data(shape)})
    assert report.verification.startswith("outputs agree" if report.changes else "unchanged")


@pytest.mark.parametrize("fill", [False, True])
def test_a_bool_fill_folds_into_a_maximum_only_if_it_is_false(tmp_path, fill):
    net, shape = Net((1, 1, 3, 3), "bool"), (1, 1, 3, 3)
    padded = net.add("Cast", net.pad("x", spatial((1, 1), (1, 1)), fill=np.bool_(fill)), to=1)
    source = net.save(tmp_path / "in.onnx", net.add("MaxPool", padded, kernel_shape=[2, 2]))
    assert len(lower(source, tmp_path / "out.onnx", verify=False).pads) == fill
    assert_same_outputs(source, tmp_path / "out.onnx", np.zeros(shape, bool))


def test_dequantized_int4_can_be_negative(tmp_path):
    net, shape = Net((1, 1, 3, 3), opset=21), (1, 1, 3, 3)
    stored = net.add("QuantizeLinear", "x", np.float32(1), output_dtype=onnx.TensorProto.INT4)
    padded = net.pad(net.add("DequantizeLinear", stored, np.float32(1)), spatial((1, 1), (1, 1)))
    source = net.save(tmp_path / "in.onnx", net.add("MaxPool", padded, kernel_shape=[2, 2]))
    assert lower(source, tmp_path / "out.onnx", verify=False).pads
    assert_same_outputs(source, tmp_path / "out.onnx", np.full(shape, -3, "f"))
