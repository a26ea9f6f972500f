"""Rewrites for targets, and all that must survive them."""

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import onnx
from onnx import helper

import tensorpad as tp
from support.onnx_graphs import Net, assert_same_outputs, data, operators, run, spatial, typed
from tensorpad.models import inspect, lower

TARGETS = [
    "qnn-htp",
    "rknn",
    "hiai",
    "nnapi",
    "coreml",
    "openvino",
    "tensorrt",
    "migraphx",
    "webnn",
]
SHARED = os.environ.get("TENSORPAD_SHARED")
IMAGE = (1, 2, 5, 6)
AROUND = spatial((2, 1), (1, 2))


def lowered(source, target=None, **options):
    """Lower, and check what must hold for every result."""
    result = source.with_name("out.onnx")
    report = lower(source, result, target, **options)
    onnx.checker.check_model(result, full_check=True)
    assert not lower(result, source.with_name("again.onnx"), target, verify=False).changes
    return result, report


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in.onnx"


@pytest.fixture(scope="module")
def no_pads(tmp_path_factory):
    path = tmp_path_factory.mktemp("profile") / "no-pads.toml"
    path.write_text("[modes]\n")
    return path


any_axis = st.tuples(
    st.integers(1, 5),
    st.just((0, 0)) | st.tuples(st.integers(-2, 4), st.integers(-2, 4)),
    st.booleans(),
)


@settings(max_examples=2 * settings().max_examples)
@given(
    st.lists(any_axis, min_size=1, max_size=5),
    st.sampled_from(["constant", "edge", "reflect", "wrap"]),
    st.sampled_from([None, 7]),
    st.sampled_from(["float32", "float16", "int32", "uint8"]),
    st.sampled_from([9, 11, 13, 19, 23]),
    st.sampled_from([*TARGETS, None]),
)
def test_any_pad_for_any_target(tmp_path_factory, no_pads, axes, mode, fill, dtype, opset, target):
    shape, widths, dynamic = zip(*axes, strict=True)
    opset, dtype = 19 if mode == "wrap" else opset, "float32" if opset < 11 else dtype
    net = Net([None if hide else n for n, hide in zip(shape, dynamic, strict=True)], dtype, opset)
    padded = net.pad("x", widths, mode, fill and np.array(fill, dtype))
    source, x = net.save(tmp_path_factory.getbasetemp() / "in.onnx", padded), data(shape, dtype)
    try:
        (expected,) = run(source, x)
        assume(expected.size and tp.pad(x, widths, mode, crop_first=True).size)
    except Exception:
        assume(False)

    result, report = lowered(source, target or no_pads, inputs={"x": x})

    np.testing.assert_array_equal(run(result, x)[0], expected, strict=True)
    assert len(inspect(result, target or no_pads).refused) == len(report.refused)
    for pad in report.refused:
        is_dynamic = all("sizes must be fixed" in problem for problem in pad.problems)
        is_bare = target == "qnn-htp" and dtype == "uint8"  # it needs its DQ and Q
        assert is_dynamic or is_bare or any(w in pad.plan for w in ("type", "Concat", "Slice"))


@pytest.mark.parametrize("target", ["qnn-htp", "rknn", "openvino", "tensorrt", "webnn", None])
def test_what_the_target_takes_is_left_alone(source, target):
    net = Net(IMAGE)
    result, report = lowered(net.save(source, net.pad("x", AROUND, "reflect")), target)
    assert result.read_bytes() == source.read_bytes()
    assert report.verification == "unchanged, so not run"


def test_one_rewrite_serves_every_size(source):
    net = Net(["n", 2, "h", "w"])
    result, report = lowered(net.save(source, net.pad("x", AROUND, "wrap")), "qnn-htp")
    assert set(operators(result)) == {"Slice", "Concat"}
    assert "2 sets" in report.verification
    assert not report.ok and "needs fixed sizes for the rewritten Pads" in report.problems[0]
    for shape in [(1, 2, 1, 1), (3, 2, 2, 1), (2, 2, 9, 4)]:
        np.testing.assert_array_equal(
            run(result, data(shape))[0], np.pad(data(shape), AROUND, "wrap")
        )


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        (50, {"Gather": 1}),
        (5000, {"Gather": 2, "Concat": 1}),
        (None, {"Gather": 2, "Slice": 1, "Concat": 1}),
    ],
)
def test_a_gather_for_a_wide_mirror(source, length, expected):
    net, widths = Net((1, length)), [(0, 0), (30, 20)]
    result, _ = lowered(net.save(source, net.pad("x", widths, "reflect")), "nnapi")
    x = data((1, length or 31))
    assert operators(result) == expected
    np.testing.assert_array_equal(run(result, x)[0], np.pad(x, widths, "reflect"))


def test_a_mirror_that_onnxruntime_refuses_is_checked_against_tensorpad(source):
    net = Net((2, 3))
    result, report = lowered(net.save(source, net.pad("x", [(0, 0), (5, 3)], "reflect")), "webnn")
    expected = np.pad(data((2, 3)), [(0, 0), (5, 3)], "reflect")
    np.testing.assert_array_equal(run(result, data((2, 3)))[0], expected)
    assert "tp.pad" in report.verification


@pytest.mark.parametrize(
    "fill", [np.int64(2**63 - 1), np.float32(-0.0), np.float32(np.nan), np.True_]
)
@pytest.mark.parametrize("batch", [2, None])
def test_fills_keep_their_bits(source, no_pads, fill, batch):
    net = Net((batch, 3), fill.dtype)
    result, _ = lowered(net.save(source, net.pad("x", [(0, 0), (1, 0)], fill=fill)), no_pads)
    assert not operators(result)["Pad"]
    assert run(result, data((2, 3), fill.dtype))[0][1, 0].tobytes() == fill.tobytes()


@pytest.mark.parametrize(("mode", "fill"), [("wrap", None), ("constant", np.float32(20))])
def test_a_quantized_pad_stays_quantized(source, mode, fill):
    net = Net(IMAGE)
    padded = net.pad(net.requantize("x", 0.1, np.uint8(100)), AROUND, mode, fill)
    result, report = lowered(net.save(source, net.requantize(padded, 0.3, np.uint8(90))), "qnn-htp")
    nodes = onnx.load(result).graph.node
    makers = {node.output[0]: node.op_type for node in nodes}
    for node in nodes:
        if node.op_type in ("Slice", "Concat"):
            sources = node.input if node.op_type == "Concat" else node.input[:1]
            assert {makers[name] for name in sources} == {"DequantizeLinear"}
    assert not report.pads
    assert_same_outputs(source, result, data(IMAGE))


def branch(prefix, mode):
    net = Net(prefix=prefix)
    return net.body(net.pad("x", AROUND, mode))


def test_subgraphs(source):
    net = Net(IMAGE)
    choice = net.input("choice", (), "bool")
    chosen = net.add("If", choice, then_branch=branch("a", "wrap"), else_branch=branch("b", "edge"))
    body = Net(prefix="loop")
    body.graph.input.extend(
        [typed("i", (), "int64"), typed("go", (), "bool"), typed("v", [None] * 4)]
    )
    grown = body.body(body.add("Identity", "go"), body.pad("v", AROUND, "wrap"))
    looped = net.add("Loop", np.int64(2), "", chosen, body=grown)
    model = net.model(looped)
    model.graph.output[0].CopyFrom(typed(looped, [None] * 4))
    onnx.save(model, source)

    found = inspect(source).pads
    result, _ = lowered(source, "nnapi")

    assert [(pad.scope, pad.mode) for pad in found] == [
        ("if0.else_branch", "edge"),
        ("if0.then_branch", "wrap"),
        ("loop1.body", "wrap"),
    ]
    assert not operators(result)["Pad"]
    for value in (True, False):
        assert_same_outputs(source, result, data(IMAGE), choice=np.array(value))


def with_function(source, *calls):
    """Each call gives the function its widths and its mode."""
    node = helper.make_node("Pad", ["data", "widths"], ["padded"], "pad")
    node.attribute.add(name="mode", ref_attr_name="mode", type=onnx.AttributeProto.STRING)
    net, x = Net(IMAGE), "x"
    opsets = [helper.make_opsetid("", 19)]
    net.functions = [
        helper.make_function("local", "Grow", node.input, node.output, [node], opsets, ["mode"])
    ]
    for width, mode in calls:
        x = net.add("Grow", x, [0, 0, width, width] * 2, domain="local", mode=mode)
    return net.save(source, x)


def test_a_function_whose_callers_agree(source):
    (pad,) = inspect(with_function(source, (2, "wrap"), (2, "wrap"))).pads
    result, _ = lowered(source, "qnn-htp")
    assert (pad.scope, pad.mode, pad.widths[3]) == ("local.Grow", "wrap", (2, 2))
    assert pad.input_shape == (1, 2, None, None)
    assert operators(result)["Grow"] == 2 and not operators(result)["Pad"]
    assert_same_outputs(source, result, data(IMAGE))


@pytest.mark.parametrize("second", [(1, "wrap"), (2, "edge")])
def test_a_function_whose_callers_differ_is_left_and_explained(source, second):
    _, report = lowered(with_function(source, (2, "wrap"), second), "qnn-htp")
    assert "callers of its function" in report.refused[0].plan


def test_everything_else_survives(source):
    net = Net(IMAGE)
    padded = net.pad(net.add("Odd", "x", domain="custom", knob=3), AROUND, "wrap")
    net.graph.value_info.append(typed("odd0_0", IMAGE))
    unread = net.add("Neg", net.constant(np.float32(3)))
    net.constant([1, 2, 3])
    net.input("unused", ["k"])
    model = net.model(padded, unread)
    model.doc_string, model.producer_name, model.model_version = "notes", "maker", 7
    helper.set_model_props(model, {"labels": "a,b"})
    model.graph.node[1].doc_string = "the pad"
    onnx.save(model, source)

    result = onnx.load(lowered(source, "qnn-htp", verify=False)[0])

    kept = [node for node in result.graph.node if node.op_type not in ("Slice", "Concat")]
    assert kept == [model.graph.node[0], model.graph.node[2]]
    assert (result.graph.node[-2].name, result.graph.node[-2].doc_string) == ("pad1", "the pad")
    assert result.graph.initializer[:2] == model.graph.initializer[1:]
    for each in (model, result):
        del each.graph.node[:], each.graph.initializer[:]
    assert result == model


def test_nodes_out_of_order(source):
    net = Net(IMAGE)
    model = net.model(net.pad(net.add("Neg", net.add("Abs", "x")), AROUND, "wrap"))
    model.graph.node.reverse()
    onnx.save(model, source)
    assert inspect(source).pads[0].input_shape == IMAGE


def test_shapes_left_stale_by_a_batch_made_dynamic_are_not_believed(source, no_pads):
    net = Net(["n", 3])
    padded = net.pad(net.add("Neg", "x"), [(1, 1), (0, 0)], "edge")
    net.graph.value_info.append(typed("neg0_0", (1, 3)))
    result = source.with_name("out.onnx")
    lower(net.save(source, padded), result, no_pads, verify=False)
    np.testing.assert_array_equal(run(result, data((4, 3)))[0], -data((4, 3))[[0, 0, 1, 2, 3, 3]])


@pytest.mark.parametrize("one_file", [True, False])
def test_external_weights_move_with_the_model(tmp_path, one_file):
    (tmp_path / "from").mkdir()
    source, result = tmp_path / "from" / "in.onnx", tmp_path / "out.onnx"
    net = Net(IMAGE)
    conv = net.add("Conv", net.pad("x", AROUND, "wrap"), data((64, 2, 3, 3)))
    options = {"all_tensors_to_one_file": one_file, "size_threshold": 0, "location": "weights"}
    onnx.save(net.model(conv), source, save_as_external_data=True, **options)
    before = {path: path.read_bytes() for path in source.parent.iterdir()}
    expected = np.pad(data(IMAGE), AROUND, "wrap")

    lower(source, result, "qnn-htp")

    assert before == {path: path.read_bytes() for path in source.parent.iterdir()}
    source.parent.rename(tmp_path / "gone")
    assert result.stat().st_size < 4000 < result.with_name("out.onnx.data").stat().st_size
    windows = np.lib.stride_tricks.sliding_window_view(expected, (3, 3), (2, 3))
    expected = np.einsum("nchwij,ocij->nohw", windows, data((64, 2, 3, 3)))
    np.testing.assert_array_equal(run(result, data(IMAGE))[0], expected)


def test_large_weights_in_the_model_file_are_read_only_to_be_written(source):
    net = Net((1, 300, 2, 2))
    x = net.pad("x", AROUND, "wrap")
    for seed in range(4):
        x = net.add("Conv", x, data((300, 300, 1, 1), seed=seed) / 64, data(300, seed=seed))
        net.graph.initializer[-2].doc_string = "a field after raw_data"
    result, _ = lowered(net.save(source, x), "rknn")
    assert onnx.load(result).graph.initializer[:8] == net.graph.initializer[1:]
    os.truncate(source, 1_200_000)
    with pytest.raises(tp.PadError, match="truncated"):
        inspect(source)


@pytest.mark.skipif("TENSORPAD_HUGE" not in os.environ, reason="run by .ci/full npu")
def test_weights_of_over_2_gb(source):
    net, length, row = Net((1, 4)), 550_000_000, np.float32([1, 2, 3, 4])
    table = net.graph.initializer.add(name="table", dims=[length], data_type=onnx.TensorProto.FLOAT)
    table.data_location = table.EXTERNAL
    table.external_data.add(key="location", value="weights")
    with source.with_name("weights").open("wb") as file:
        file.seek(4 * length - row.nbytes)
        file.write(row.tobytes())
    summed = net.add("Add", "x", net.add("Gather", "table", [-4, -3, -2, -1]))
    result, report = lowered(net.save(source, net.pad(summed, [(0, 0), (1, 1)], "wrap")), "rknn")
    assert "bit for bit" in report.verification
    assert run(result, np.zeros((1, 4), "f"))[0].tolist() == [[4, 1, 2, 3, 4, 1]]
    for file in source.parent.iterdir():
        file.unlink()


NO_MODEL = pytest.param(Path("none"), marks=pytest.mark.skip(reason="needs TENSORPAD_SHARED"))
SHARED_MODELS = sorted(Path(SHARED, "models").glob("*.onnx")) if SHARED else [NO_MODEL]
LEFT_BY_ONNXSLIM = {"swin_micro.dynamo": 4, "tf_efficientnet_lite0_w25.script": 0}


@pytest.mark.parametrize("target", [None, *TARGETS])
@pytest.mark.parametrize("path", SHARED_MODELS, ids=lambda path: path.stem)
def test_real_models(source, path, target):
    source.write_bytes(path.read_bytes())
    _, report = lowered(source, target)
    assert all(pad.widths is None or None in (pad.input_shape or [None]) for pad in report.refused)
    assert len(report.pads) <= LEFT_BY_ONNXSLIM.get(path.stem, report.pads_before)
