"""Verification must catch faults, so these tests put some in."""

import numpy as np
import pytest

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import onnx

from support.onnx_graphs import Net, data, spatial
from tensorpad.models import VerificationError, lower
from tensorpad.models.formats.onnx import evaluation, windows
from tensorpad.models.rewrites import slices
from tensorpad.models.verification import difference

IMAGE = (1, 1, 4, 4)
AROUND = spatial((1, 1), (1, 1))


@pytest.fixture
def wrong_slices(monkeypatch):
    extend = slices.extend
    monkeypatch.setattr(slices, "extend", lambda *arguments: extend(*arguments[:-1], "edge"))


def hidden(net, x):
    """Build an output that depends only on the shape of `x`, not on its values."""
    return net.add("Relu", net.add("Sub", np.float32(-1), net.add("Abs", x)))


def fails(net, output, folder, match, target=None):
    source, result = net.save(folder / "in.onnx", output), folder / "out.onnx"
    result.write_text("older work")
    with pytest.raises(VerificationError, match=match):
        lower(source, result, target)
    assert result.read_text() == "older work"
    assert sorted(folder.iterdir()) == [source, result]


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_wrong_rewrite_names_the_output_the_pad_and_the_error(tmp_path, wrong_slices, dtype):
    net = Net(IMAGE, dtype)
    message = r"20 of 36 elements \(off by up to \d.*\) in the output 'pad0_0'.* rewrite of pad0"
    fails(net, net.pad("x", AROUND, "wrap"), tmp_path, message, "rknn")


def test_a_wrong_rewrite_behind_a_relu(tmp_path, wrong_slices):
    net = Net(IMAGE)
    fails(net, hidden(net, net.pad("x", AROUND, "wrap")), tmp_path, "rewrite of pad0", "rknn")


def test_a_wrong_rewrite_in_a_branch_not_taken(tmp_path, wrong_slices):
    net, never, always = Net(IMAGE), Net(prefix="never"), Net(prefix="always")
    branches = {
        "then_branch": never.body(never.pad("x", AROUND, "wrap")),
        "else_branch": always.body(always.pad("x", AROUND)),
    }
    fails(net, net.add("If", np.False_, **branches), tmp_path, "rewrite of if0.then_branch", "rknn")


def test_a_wrong_fold_behind_a_relu(tmp_path, monkeypatch):
    monkeypatch.setattr(windows, "_border_is", lambda *arguments: True)
    net = Net(IMAGE)
    pooled = net.add("MaxPool", net.pad("x", AROUND), kernel_shape=[2, 2])
    fails(net, hidden(net, pooled), tmp_path, "pad0, folded into MaxPool")


def test_wrong_width_arithmetic_that_keeps_the_shape(tmp_path, monkeypatch):
    monkeypatch.setitem(evaluation._ELEMENTWISE, "Abs", lambda node, x: np.roll(x, 4))
    net = Net(IMAGE)
    padded = net.add("Pad", "x", net.add("Abs", [0, 0, 1, 1, 0, 0, 0, 0]))
    fails(net, hidden(net, padded), tmp_path, "pad1, widths made constant")


def needs_thirty_five_elements():
    net = Net(["n"])
    return net, net.pad(net.add("Reshape", "x", [5, 7]), [(1, 1), (0, 0)], "wrap")


def test_rejected_inputs_ask_for_better_ones(tmp_path):
    fails(*needs_thirty_five_elements(), tmp_path, "--shape, or give .* --input", "rknn")
    report = lower(tmp_path / "in.onnx", tmp_path / "out.onnx", "rknn", inputs={"x": data(35)})
    assert report.verification == "outputs agree bit for bit on onnxruntime, for 1 set of inputs"


def test_an_axis_that_takes_one_length_is_cured_by_its_name(tmp_path):
    net, output = needs_thirty_five_elements()
    source = net.save(tmp_path / "in.onnx", output)
    assert lower(source, tmp_path / "out.onnx", "rknn", shapes={"n": 35}).ok


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(("mode", "ends_in"), [("wrap", ""), ("constant", ""), ("wrap", "Sign")])
def test_16_bit_floats(tmp_path, dtype, mode, ends_in):
    shape, random = (1, 8, 32, 32), np.random.default_rng(0)
    net, x = Net(shape, dtype, opset=22), "x"
    for _ in range(3):
        weights = random.normal(0, 0.1, (8, 8, 3, 3)).astype(dtype)
        x = net.add("Conv", net.pad(x, AROUND, mode), weights)
    x = net.add("Cast", x, to=onnx.TensorProto.FLOAT)
    source = net.save(tmp_path / "in.onnx", net.add(ends_in, x) if ends_in else x)
    report = lower(
        source, tmp_path / "out.onnx", "qnn-htp", inputs={"x": random.normal(size=shape)}
    )
    assert not report.pads and report.verification.startswith("outputs agree")
    stored = {tensor.data_type for tensor in onnx.load(tmp_path / "out.onnx").graph.initializer}
    assert onnx.TensorProto.FLOAT not in stored


def test_an_absurd_width_is_not_run(tmp_path):
    net = Net(IMAGE)
    fails(net, net.pad("x", [(0, 1 << 30)], axes=[3]), tmp_path, "too many to verify")


def with_a_custom_operator():
    net = Net(IMAGE)
    return net, net.add("Odd", net.pad("x", AROUND, "wrap"), domain="custom")


def test_a_custom_operator_cannot_be_run(tmp_path):
    fails(
        *with_a_custom_operator(),
        tmp_path,
        "cannot load.*when run by itself.*--no-verify.*Odd",
        "rknn",
    )


def test_a_wrong_rewrite_beside_a_custom_operator(tmp_path, wrong_slices):
    fails(*with_a_custom_operator(), tmp_path, "rewrite of pad0 gives different values", "rknn")


def test_integer_inputs_are_valid_indices(tmp_path):
    net = Net((3, 9), "int64")
    padded = net.pad(net.add("Gather", data((2, 4)), "x"), spatial((1, 1)), "wrap")
    report = lower(net.save(tmp_path / "in.onnx", padded), tmp_path / "out.onnx", "rknn")
    assert "bit for bit" in report.verification


@pytest.mark.parametrize("channels", [1, 3])
def test_channels_that_are_declared_dynamic(tmp_path, channels):
    net = Net(["batch", "channels", "height", "width"])
    conv = net.add("Conv", net.pad("x", AROUND), data((2, channels, 3, 3)))
    assert "2 sets" in lower(net.save(tmp_path / "in.onnx", conv), tmp_path / "o.onnx").verification


def test_a_fold_behind_an_operator_that_only_the_runtime_knows(tmp_path):
    net = Net(IMAGE, "float16")
    padded = net.pad(net.add("Gelu", "x", domain="com.microsoft"), AROUND)
    source = net.save(tmp_path / "in.onnx", net.add("Conv", padded, data((1, 1, 3, 3), "float16")))
    report = lower(source, tmp_path / "out.onnx")
    assert not report.pads and "agree" in report.verification


def test_a_model_with_noise(tmp_path):
    net = Net(IMAGE)
    padded = net.pad("x", AROUND, "wrap")
    noisy = net.add("Add", padded, net.add("RandomNormalLike", padded))
    thinned = net.add("Dropout", noisy, np.float32(0.5), np.True_)
    model = net.model(net.add("Mul", thinned, data(6)))
    onnx.save(model, tmp_path / "in.onnx", save_as_external_data=True, size_threshold=0)
    assert "bit for bit" in lower(tmp_path / "in.onnx", tmp_path / "out.onnx", "rknn").verification


@pytest.mark.parametrize(
    ("expected", "actual", "exact", "same"),
    [
        ([0.0], [-0.0], True, False),
        ([np.nan, np.inf], [np.nan, np.inf], True, True),
        ([100, 1], [100, 1.005], True, False),
        ([100, 1], [100, 1.005], False, True),
        ([100, 1], [100, 1.02], False, False),
        ([np.inf, 1], [np.inf, 2], False, False),
        ([1, 1], [1, np.nan], False, False),
        ([1, 1], [1], False, False),
    ],
)
def test_the_bound(expected, actual, exact, same):
    assert (difference(np.float32(expected), np.float32(actual), exact) is None) == same
