"""MIGraphX's profile, tested without MIGraphX. test_migraphx_runs.py confirms the verdicts."""

from pathlib import Path

import numpy as np
import pytest

from support.migraphx_models import Case, Reader
from tensorpad.models import inspect, lower

IMAGE, PLANE = (2, 3, 4, 5), [(0, 0), (0, 0), (1, 2), (2, 1)]
FLOAT32 = np.finfo("float32")


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"reader": Reader("conv")}, None),
        ({"reader": Reader("conv", same=True)}, "into the convolution"),
        ({"reader": Reader("conv", same=True), "before_identity": True}, "into the convolution"),
        ({"reader": Reader("conv", same=True), "mode": "reflect"}, None),
        ({"reader": Reader("conv"), "fill": np.float32(2)}, "into the convolution"),
        ({"reader": Reader("conv"), "widths": [(1, 0), *PLANE[1:]]}, "into the convolution"),
        ({"reader": Reader("average")}, None),
        ({"reader": Reader("max")}, "into max pooling"),
        ({"reader": Reader("max"), "dynamic": (0, 2)}, "into max pooling"),
        ({"reader": Reader("global max")}, "into max pooling"),
        ({"reader": Reader("max"), "after_relu": True}, None),
        ({"reader": Reader("max", 2), "after_relu": True}, "into max pooling"),
        ({"reader": Reader("max", same=True), "after_relu": True}, "into max pooling"),
        ({"reader": Reader("max"), "after_relu": True, "fill": np.float32(1)}, "into max pooling"),
        ({"widths": [*PLANE[:3], (1, -1)]}, "negative width"),
        ({"fill": np.float32(-np.inf)}, "infinite fill"),
        ({"fill": np.float32(0.1)}, None),
        ({"fill": FLOAT32.min}, None),
        ({"fill": np.float32(1 / 3)}, "six digits"),
        ({"fill": np.int32(1234567), "dtype": "int32"}, "six digits"),
        ({"fill": np.float64(FLOAT32.min), "dtype": "float64"}, "six digits"),
        ({"fill": np.float16(1 / 3), "dtype": "float16"}, None),
        ({"mode": "edge", "fill": np.float32(0)}, "mistakes the fill input"),
        ({"mode": "reflect", "other_storage": True}, "mistakes the fill input"),
        ({"mode": "reflect", "shape": (2, 3, 1, 5)}, "length 1"),
    ],
)
def test_onnx(changes, problem, tmp_path):
    pytest.importorskip("onnxruntime")
    from support.onnx_graphs import run

    case = Case("onnx", IMAGE, PLANE)._replace(**changes)
    source, result = case.save(tmp_path), tmp_path / "lowered.onnx"
    (pad,) = inspect(source, "migraphx").pads
    assert [problem in each for each in pad.problems] == [True] * bool(problem)
    assert not lower(source, result, "migraphx", verify=False).refused
    assert not inspect(result, "migraphx").refused
    np.testing.assert_allclose(run(result, case.input())[0], case.output(), 1e-6)


@pytest.mark.parametrize("between", ["Sum", "Max", "Dropout"])
def test_a_node_that_vanishes_does_not_keep_a_pad_from_its_pooling(between, tmp_path):
    pytest.importorskip("onnxruntime")
    from support.onnx_graphs import Net

    net = Net(IMAGE)
    pooled = net.add("MaxPool", net.add(between, net.pad("x", PLANE)), kernel_shape=[3, 3])
    (pad,) = inspect(net.save(tmp_path / "model.onnx", pooled), "migraphx").pads
    assert "into max pooling" in pad.problems[0]


def test_a_pad_in_an_onnx_function_is_refused(tmp_path):
    onnx = pytest.importorskip("onnx")
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 19, "own": 1]>
        net (float[4] x) => (float[6] y) <int64[2] p = {1, 1}> { y = own.Border(x, p) }
        <domain: "own", opset_import: ["": 19]>
        Border (x, p) => (y) { y = Pad(x, p) }""")
    onnx.save(model, tmp_path / "model.onnx")
    assert "no functions" in inspect(tmp_path / "model.onnx", "migraphx").pads[0].problems[0]


@pytest.mark.parametrize(("channels", "is_wrong"), [((0, 0), False), ((0, 1), True)])
def test_the_rules_about_folds_hold_for_tflite(channels, is_wrong, tmp_path):
    pytest.importorskip("ai_edge_litert")
    from support.tflite_graphs import Net

    net = Net((1, 5, 5, 2))
    net.conv(net.pad(0, [(0, 0), (2, 0), (0, 2), channels]))
    source = net.save(tmp_path / "model.tflite")
    assert bool(inspect(source, "migraphx").refused) == is_wrong
    result = lower(source, tmp_path / "lowered.tflite", "migraphx")
    assert not result.refused and bool(result.changes) == is_wrong


def test_the_rules_about_folds_hold_for_mnn(tmp_path):
    pytest.importorskip("MNN")
    from support.mnn_graphs import Net

    net = Net((1, 2, 5, 5), "NC4HW4")
    net.conv(net.pad(0, [(0, 0), (0, 1), (1, 1), (1, 1)]), 3, "y")
    (pad,) = inspect(net.save(tmp_path / "model.mnn"), "migraphx").pads
    assert "into the convolution" in pad.problems[0]


def test_the_rules_about_folds_hold_for_paddle(tmp_path):
    saved = Path(__file__).parent / "paddle_tools" / "saved" / "weighted.json"
    source = tmp_path / "model.json"
    source.write_text(saved.read_text().replace('"reflect"', '"constant"'))
    (pad,) = inspect(source, "migraphx").pads
    assert "into the convolution" in pad.problems[0]
