"""`ok` means that the target takes every Pad as the file stands. `test_htp.py` confirms these."""

import numpy as np
import pytest
from click.testing import CliRunner

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import onnx

from support import toolchain_cases as cases
from support.onnx_graphs import Net, assert_same_outputs, data, operators, run, widths_from_length
from support.toolchain_cases import SHAPE, TWO
from tensorpad.cli import main
from tensorpad.models import inspect, lower


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in.onnx"


@pytest.fixture
def result(tmp_path):
    return tmp_path / "out.onnx"


@pytest.mark.parametrize("name", cases.CASES)
def test_a_pad_is_judged_as_the_toolchain_sees_it(source, result, name):
    build, is_taken = cases.CASES[name]
    assert inspect(cases.write(build, source), "qnn-htp").ok == is_taken
    assert lower(source, result, "qnn-htp", strict=True).ok
    assert inspect(result, "qnn-htp", strict=True).ok
    assert_same_outputs(source, result, data(SHAPE), tolerance=1e-5)


def test_uint8_without_q_and_dq_is_reported_and_left(source, result):
    found = lower(cases.write(cases.of_type("uint8"), source), result, "qnn-htp")
    assert not found.ok and not found.changes and "QuantizeLinear" in found.refused[0].problems[0]


@pytest.mark.parametrize("target", ["qnn-htp", "nnapi", "coreml"])
def test_a_pad_in_a_branch_is_in_doubt(source, target):
    cases.write(lambda net, x: cases.in_branches(net, x, net.input("c", (), "bool")), source)
    first, _ = inspect(source, target).pads
    assert any("If, Loop or Scan" in doubt for doubt in first.unknowns + first.warnings)


def test_other_toolchains_may_fold_more(source):
    cases.write(cases.computed("float16"), source)
    assert inspect(source, "rknn").ok and not inspect(source, "rknn", strict=True).ok
    assert inspect(source, "tensorrt", strict=True).ok


def test_widths_from_a_partly_dynamic_shape(source, result):
    net = Net(["n", *SHAPE[1:]])
    net.save(source, cases.computed("float32")(net, "x"))
    assert "does not work out the widths" in inspect(source, "webnn").pads[0].problems[0]
    assert lower(source, result, "webnn").ok and operators(result) == {"Pad": 1}


def test_a_size_that_only_the_runtimes_dispute_is_not_dynamic(source):
    (pad,) = inspect(cases.write(cases.disputed_size, source), "qnn-htp").pads
    # Older versions of ONNX infer 7, as the runtimes do. Newer ones infer 6.
    assert pad.input_shape in [(1, 4, 8, None), (1, 4, 8, 7)] and not pad.problems


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (
            lambda n: n.add("Cast", n.add("NonZero", "x"), to=1),
            "NonZero nonzero0 depends on the data",
        ),
        (
            lambda n: n.add("Reshape", "x", n.input("to", [2], "int64")),
            "Reshape reshape0 depends on",
        ),
        (lambda n: n.add("Odd", "x", domain="custom"), "custom.Odd odd0; declare it"),
    ],
)
def test_the_node_that_makes_a_size_dynamic_is_named(source, build, cause):
    net = Net(["n", 5])
    net.save(source, net.pad(net.add("Neg", build(net)), [(0, 0), (1, 1)]))
    found = inspect(source, "qnn-htp", shapes={"n": 3})
    (problem,) = found.pads[0].problems
    assert not found.ok and cause in problem and "--shape cannot fix" in problem
    assert inspect(source, "tensorrt").ok


def test_widths_that_are_also_an_input_get_their_remedy(source):
    net = Net(SHAPE)
    padded = net.pad("x", TWO, "edge")
    net.input("c0", [8], "int64")
    (pad,) = inspect(net.save(source, padded), "qnn-htp").refused
    assert "c0 is an initializer and also an input; remove it" in pad.plan


@pytest.mark.parametrize(("dtype", "length"), [("float16", 4801), ("bfloat16", 961)])
def test_widths_that_depend_on_rounding_are_left(source, result, dtype, length):
    net = Net((1, 1, 1, length))
    net.save(source, net.add("Pad", "x", widths_from_length(net, "x", 320, dtype)))
    (pad,) = lower(source, result, verify=False).pads
    assert pad.widths is None and "16-bit floats" in pad.warnings[0]
    assert onnx.load(result) == onnx.load(source)
    assert "keep that computation in float32" in inspect(source, "qnn-htp").refused[0].plan


def test_rounding_that_changes_no_width_is_harmless(source):
    net = Net((1, 1, 1, 4903))
    net.save(source, net.add("Pad", "x", widths_from_length(net, "x", 320, "float16")))
    (pad,) = inspect(source).pads
    assert pad.widths[3] == (0, 217) and not pad.warnings


def test_shapes_of_onnxruntimes_own_operators(source, result):
    build = cases.after("FusedConv", data((4, 4, 3, 4)), activation="Relu")
    assert inspect(cases.write(build, source)).pads[0].input_shape == (1, 4, 6, 7)
    assert lower(source, result, "nnapi").ok and not operators(result)["Shape"]
    assert_same_outputs(source, result, data(SHAPE))


@pytest.mark.parametrize("opset", [9, 13])
@pytest.mark.parametrize("shape", [(8,), (1, 8)])
def test_onnxruntimes_own_pad(source, result, opset, shape):
    net = Net(SHAPE, opset=opset)
    widths, fill = cases.FLAT.reshape(shape), np.float32([7])
    net.save(source, net.add("Pad", "x", widths, fill, domain="com.microsoft"))
    (pad,) = inspect(source).pads
    assert (pad.operator, pad.widths, pad.fill) == ("com.microsoft.Pad", tuple(TWO), 7)
    assert lower(source, result, "qnn-htp").ok
    assert [(node.domain, node.op_type) for node in onnx.load(result).graph.node] == [("", "Pad")]
    expected = np.pad(data(SHAPE), TWO, constant_values=7)
    np.testing.assert_array_equal(run(result, data(SHAPE))[0], expected)


def test_nnapi_misreads_axes_and_takes_no_quantized_pad(source, result):
    net = Net(SHAPE)
    net.save(source, net.pad("x", TWO[2:], axes=[2, 3]))
    assert "silently wrong" in inspect(source, "nnapi").pads[0].problems[0]
    assert lower(source, result, "nnapi").ok
    net = Net(SHAPE)
    padded = net.pad(net.requantize("x", 0.1, np.uint8(9)), TWO)
    net.save(source, net.requantize(padded, 0.1, np.uint8(9)))
    assert "QuantizeLinear" in lower(source, result, "nnapi").refused[0].problems[0]


def test_an_empty_output_is_refused(source):
    net = Net((1, 4, 2, 8))
    net.save(source, net.pad("x", [(0, 0), (0, 0), (-2, 0), (0, 0)]))
    assert "empty output" in inspect(source, "qnn-htp").pads[0].problems[0]


@pytest.mark.parametrize(("dtype", "is_sure"), [("float32", True), ("float64", False)])
def test_a_rewrite_hands_on_what_is_unknown_of_the_type(source, result, dtype, is_sure):
    net = Net(SHAPE, dtype)
    net.save(source, net.pad("x", TWO, "wrap"))
    lowered = lower(source, result, "qnn-htp", strict=True)
    assert not lowered.pads and lowered.ok == is_sure
    assert any("also applies to the rewritten Pads" in note for note in lowered.notes) != is_sure


def test_two_lengths_for_one_name_are_refused(source):
    done = CliRunner().invoke(main, ["inspect", str(source), "--shape", "n=1", "--shape", "n=2"])
    assert done.exit_code == 2 and "contradicts" in done.output
