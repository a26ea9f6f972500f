"""Valid models that mislead a rewrite. Verification is off, so that it hides nothing."""

import numpy as np
import pytest

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import onnx

from support.onnx_graphs import assert_same_outputs, data, operators
from tensorpad.models import inspect, lower

HEADER = '<ir_version: 9, opset_import: ["": 19, "com.microsoft": 1]>'


@pytest.fixture
def lowered(tmp_path):
    """Lower a graph in ONNX's text syntax, compare the outputs, and count the operators."""

    def check(text, shape, target=None, infer=False, **options):
        source, result = tmp_path / "in.onnx", tmp_path / "out.onnx"
        model = onnx.parser.parse_model(HEADER + text)
        onnx.save(onnx.shape_inference.infer_shapes(model) if infer else model, source)
        assert not lower(source, result, target, verify=False, **options).refused
        onnx.checker.check_model(result, full_check=True)
        assert_same_outputs(source, result, data(shape) + np.float32(10))
        return operators(result)

    return check


def wrapped(node, shape="1,1,10", declared=""):
    return f"""g (float[{shape}] x) => (float[?,?,?] y) <
        int64[6] p = {{0,0,1,0,0,1}}, float[3] scales = {{1,1,0.7}}, float[1,1,3] w = {{1,2,3}},
        int64[1] last = {{-1}}, int64[1] huge = {{2147483647}} {declared}
    > {{ a = {node}  b = Neg(a)  y = Pad <mode = "wrap"> (b, p) }}"""


@pytest.mark.parametrize("infer", [False, True])
@pytest.mark.parametrize(
    "node",
    [
        "MaxPool <kernel_shape = [2], strides = [2], pads = [0,1], ceil_mode = 1> (x)",
        "AveragePool <kernel_shape = [1], strides = [5], ceil_mode = 1> (x)",
        'MaxPool <kernel_shape = [3], dilations = [2], auto_pad = "SAME_UPPER"> (x)',
        'ConvTranspose <auto_pad = "SAME_UPPER", strides = [2], output_padding = [1]> (x, w)',
        'Resize(x, "", scales)',
    ],
)
def test_sizes_that_inference_gets_wrong(lowered, node, infer):
    lowered(wrapped(node), (1, 1, 10), "rknn", infer)


def test_a_backward_slice_to_the_largest_integer(lowered):
    lowered(wrapped("Slice(x, last, huge, last, last)"), (1, 1, 10), "rknn")


def test_an_undisputed_size_stays_known(tmp_path):
    text = wrapped("MaxPool <kernel_shape = [3], strides = [2], ceil_mode = 1> (x)")
    onnx.save(onnx.parser.parse_model(HEADER + text), tmp_path / "in.onnx")
    assert inspect(tmp_path / "in.onnx").pads[0].input_shape == (1, 1, 5)


@pytest.mark.parametrize("shapes", [None, {"x": (1, 1, 7)}])
@pytest.mark.parametrize("node", ["Abs(x)", "com.microsoft.Gelu(x)"])
def test_a_length_made_dynamic_by_hand(lowered, node, shapes):
    text = wrapped(node, "N,1,W", ", float[N,1,4] a, float[N,1,4] b")
    lowered(text, (1, 1, 7), "rknn", shapes=shapes)


def test_a_loop_that_declares_the_size_of_its_first_turn(lowered):
    text = """g (float[4] x) => (float[?] y) <int64[2] p = {1,1}, int64 n = {3}> {
        y = Loop (n, "", x) <body = b (int64 i, bool c, float[4] v) => (bool d, float[?] w) {
            d = Identity(c)  w = Pad <mode = "wrap"> (v, p) }> }"""
    lowered(text, 4, "rknn")


@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        ("a = Pad(x, none)", "b = Identity(a)"),
        ("a = Pad(x, p)", "b = Conv(a, w)"),
        ("a = Unsqueeze(x, first)", "c = Pad(a, lifted)  b = Squeeze(c, first)"),
    ],
)
def test_a_subgraph_that_reuses_an_outer_name(lowered, outer, inner):
    text = f"""g (float[1,1,4] x) => (float[1,1,4] y, float[?,1,1,?] all) <
        int64[6] none = {{0,0,0,0,0,0}}, int64[6] p = {{0,0,1,0,0,1}}, int64[1] first = {{0}},
        int64[8] lifted = {{0,0,0,1,0,0,0,1}}, float[1,1,2] w = {{1,1}}, int64 n = {{2}}
    > {{ {outer}  z = Neg(x)
        y, all = Loop (n, "", z) <body = body (int64 i, bool go, float[1,1,4] x)
            => (bool on, float[1,1,4] next, float[1,1,?] b) {{
            on = Identity(go)  next = Identity(x)  {inner} }}> }}"""
    lowered(text, (1, 1, 4))


@pytest.mark.parametrize(
    "node", ["ReduceSum <noop_with_empty_axes = 1> (p)", "Slice(p, last, huge, last, last)"]
)
def test_widths_from_unusual_arithmetic(lowered, node):
    text = f"""g (float[4] x) => (float[?] y) <
        int64[2] p = {{1,2}}, int64[1] last = {{-1}}, int64[1] huge = {{2147483647}}
    > {{ a = {node}  most = ReduceMax(a)  b = Add(p, most)  y = Pad(x, b) }}"""
    lowered(text, 4)
