"""MNN models: what its HiAI and CPU back ends get wrong, and the rewrites, on the real MNN."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("MNN")
pytest.importorskip("flatbuffers")

import MNN

import tensorpad as tp
from support.damage import survives_damage
from support.mnn_graphs import Net, as_json, convert, data, kinds, run, run_session
from tensorpad.cli import main
from tensorpad.models import inspect, lower

IMAGE = (1, 3, 5, 6)
AROUND = [(0, 0), (0, 0), (2, 1), (1, 2)]
MODES = ("constant", "reflect", "symmetric", "edge")


def one_pad(folder, shape, widths, mode="constant", fill=None, order="NCHW", dtype="float32"):
    net = Net(shape, order, dtype)
    net.pad(0, widths, mode, fill, name="y")
    return net.save(folder / "m.mnn")


def lowered(path, target="mnn-hiai", **options):
    output = path.with_name("out.mnn")
    assert not lower(path, output, target, **options).refused
    assert not inspect(output, target).refused
    return output


@pytest.mark.parametrize("order", ["NCHW", "NHWC", "NC4HW4"])
@pytest.mark.parametrize(("mode", "fill"), [*((mode, None) for mode in MODES), ("constant", 2.5)])
def test_every_mode_for_hiai(tmp_path, order, mode, fill):
    widths = [(0, 0), (2, 1), (2, 1), (1, 2)]
    path = one_pad(tmp_path, IMAGE, widths, mode, fill, order)
    (pad,) = inspect(path, "mnn-hiai").pads
    assert (pad.name, pad.mode, pad.input_shape) == ("y", mode, IMAGE)
    assert pad.widths == tuple(widths)
    right = mode == "constant" and fill is None
    assert [problem.split(":")[0] for problem in pad.problems] == ["silently wrong"] * (not right)
    output, x = lowered(path), data(IMAGE)
    assert ("Padding" in kinds(output)) == right
    np.testing.assert_array_equal(run(output, x, order), tp.pad(x, widths, mode, fill=fill))
    if right:
        assert output.read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("shape", "order", "flat", "wrong"),
    [
        ((3, 4, 5), "NCHW", False, True),
        ((3, 4, 5), "NHWC", False, False),
        ((3, 4, 5), "NHWC", True, True),
        ((4, 5), "NCHW", False, True),
        ((4, 5), "NCHW", True, True),
        ((5,), "NCHW", False, True),
        ((2, 3, 4, 5), "NCHW", True, False),
        ((2, 1, 3, 4, 5), "NCHW", False, True),
        ((None, 4, None), "NCHW", False, True),
        ((None, 4), "NHWC", False, True),
    ],
)
def test_ranks_for_hiai(tmp_path, shape, order, flat, wrong):
    widths = [(0, 0), (0, 0), (0, 0), (1, 2), (3, 0)][-len(shape) :]
    path = one_pad(tmp_path, shape, np.ravel(widths) if flat else widths, order=order)
    assert bool(inspect(path, "mnn-hiai").refused) == wrong
    x = data([size or 7 for size in shape])
    np.testing.assert_array_equal(run(lowered(path), x, order), np.pad(x, widths))


@pytest.mark.parametrize("mode", MODES[1:])
def test_a_model_of_any_size_around_convolutions(tmp_path, mode):
    net = Net((None, 3, None, None), "NC4HW4")
    net.conv(net.pad(net.conv(0, 3), AROUND, mode), 3, name="y")
    path = net.save(tmp_path / "m.mnn")
    (pad,) = inspect(path).pads
    assert (pad.input_shape, pad.readers) == ((None, 3, None, None), ("Convolution",))
    output = lowered(path)
    for shape in ((1, 3, 5, 6), (2, 3, 9, 7)):
        x = data(shape)
        np.testing.assert_array_equal(run(output, x, "NC4HW4"), run(path, x, "NC4HW4"))


def test_an_input_of_unknown_rank(tmp_path):
    path = one_pad(tmp_path, (), AROUND, "edge")
    (pad,) = inspect(path).pads
    assert (pad.input_shape, pad.widths) == (None, tuple(AROUND))
    np.testing.assert_array_equal(
        run(lowered(path), data(IMAGE)), np.pad(data(IMAGE), AROUND, "edge")
    )


def test_a_fill_needs_fixed_sizes(tmp_path):
    path = one_pad(tmp_path, (None, 3, 5, 6), AROUND, fill=2**24 + 1, dtype="int32")
    (left,) = lower(path, tmp_path / "out.mnn", "mnn-hiai").refused
    assert "fill block with dynamic sizes" in left.plan
    x = data((2, 3, 5, 6), "int32")
    output = lowered(path, shapes={"x": x.shape})
    np.testing.assert_array_equal(run(output, x), tp.pad(x, AROUND, fill=2**24 + 1))


@pytest.mark.parametrize(
    ("shape", "widths", "mode", "fill", "cause"),
    [
        ((3, 3, 3, 3), 1, "reflect", None, "last three axes"),
        ((3, 3, 3, 3), 1, "constant", 7, "last three axes"),
        ((3, 3, 3, 3), {0: 2, 2: 1}, "edge", None, "last three axes"),
        ((2, 3), {1: (5, 4)}, "reflect", None, "wider than the axis"),
        ((5,), (-1, -1), "constant", None, "negative"),
        ((5,), (-1, 1), "constant", None, "negative"),
    ],
)
def test_what_the_cpu_gets_wrong(tmp_path, shape, widths, mode, fill, cause):
    spec = tp.PadSpec(widths, mode, fill=fill, rank=len(shape))
    path, x = one_pad(tmp_path, shape, spec.widths, mode, fill), data(shape)
    ((problem,),) = [pad.problems for pad in inspect(path).pads]
    assert "silently wrong" in problem and cause in problem
    assert "tp.pad" in lower(path, tmp_path / "out.mnn").verification
    np.testing.assert_array_equal(run(tmp_path / "out.mnn", x), tp.pad(x, spec))


@settings(max_examples=max(settings().max_examples // 2, 60))
@given(st.data())
def test_any_pad_ends_up_right(tmp_path_factory, source):
    """Verification is off, so a wrong Pad that is not flagged would show too."""
    order = source.draw(st.sampled_from(["NCHW", "NHWC", "NC4HW4"]))
    shape = source.draw(
        st.lists(st.integers(1, 4), min_size=1 + 2 * (order == "NC4HW4"), max_size=5)
    )
    width = st.sampled_from([0, 0, 0, 0, 1, 1, 2, 5, -1])
    pairs = [st.tuples(width, width).filter(lambda w, n=n: n + sum(w) > 0) for n in shape]
    mode, widths = source.draw(st.sampled_from(MODES)), source.draw(st.tuples(*pairs))
    fill = source.draw(st.sampled_from([None, 0.0, -1.5])) if mode == "constant" else None
    path = one_pad(tmp_path_factory.mktemp("any"), shape, widths, mode, fill, order)
    x, target = data(shape), source.draw(st.sampled_from([None, "mnn-hiai"]))
    output = lowered(path, target, verify=False)
    np.testing.assert_array_equal(run(output, x, order), tp.pad(x, widths, mode, fill=fill))


@pytest.mark.parametrize("mode", ["CONSTANT", "REFLECT", "SYMMETRIC"])
def test_a_model_saved_by_the_python_api(tmp_path, mode):
    expr = MNN.expr
    x = expr.placeholder(list(IMAGE), expr.NCHW)
    widths = expr.const(np.ravel(AROUND).tolist(), [4, 2], expr.NCHW, expr.int)
    y = expr.relu(expr.pad(x, widths, getattr(expr, mode)))
    x.name, y.name = "x", "y"
    expr.save([y], str(tmp_path / "m.mnn"))
    expected = np.pad(data(IMAGE), AROUND, mode.lower()).clip(0)
    np.testing.assert_array_equal(run(lowered(tmp_path / "m.mnn"), data(IMAGE)), expected)


@pytest.mark.parametrize("name", ["zero", "fill"])
def test_a_model_converted_from_tflite(tmp_path, name):
    source = Path(__file__).with_name("converted") / f"constant.{name}.float32.tflite"
    path, x = tmp_path / "m.mnn", data((1, 10, 9, 3))
    convert("-f", "TFLITE", "--modelFile", source, "--MNNModel", path)
    assert bool(inspect(path, "mnn-hiai").refused) == (name == "fill")
    output = lowered(path)
    assert "Padding" not in kinds(output) or name == "zero"
    np.testing.assert_array_equal(run_session(output, x), run_session(path, x))


def test_clean_up(tmp_path):
    net = Net(IMAGE)
    reordered = net.add("GatherV2", [net.const(AROUND), net.const([0, 1, 3, 2]), net.const(0)])
    nothing = net.pad(net.pad(0, reordered, "edge"), [(0, 0)] * 4)
    net.pad(nothing, AROUND, "edge", name="y")
    path = net.save(tmp_path / "m.mnn")
    assert inspect(path).pads[0].widths == ((0, 0), (0, 0), (1, 2), (2, 1))
    output = lowered(path, None)
    assert kinds(output) == ["Padding"]
    np.testing.assert_array_equal(run(output, data(IMAGE)), run(path, data(IMAGE)))


def test_widths_from_an_input(tmp_path):
    net = Net(IMAGE)
    net.pad(0, net.add("Input", [], "Input", dims=[4, 2], dtype="DT_INT32", dformat="NCHW"))
    (pad,) = lower(net.save(tmp_path / "m.mnn"), tmp_path / "out.mnn", "mnn-hiai").refused
    assert pad.widths is None and "run time" in pad.plan


def test_everything_else_survives(tmp_path):
    net = Net(IMAGE, "NC4HW4")
    padded = net.pad(0, AROUND, "reflect")
    net.conv(padded, 3, name="y")
    branch = Net(IMAGE)
    branch.pad(0, AROUND, "edge", name="inner")
    subgraph = {"name": "then", "inputs": [0], "outputs": [2], "tensors": branch.names}
    extras = {"bizCode": "shop", "mnn_uuid": "1-2-3", "sourceType": "ONNX", "outputName": ["y"]}
    scaling = {"scale": 0.8, "zero": 3.0, "type": "DT_INT8"}
    path = net.save(
        tmp_path / "m.mnn",
        subgraphs=[subgraph | {"nodes": branch.ops}],
        extraTensorDescribe=[{"index": padded, "quantInfo": scaling}],
        **extras,
    )
    assert [(pad.scope, pad.mode) for pad in inspect(path).pads] == [
        ("", "reflect"),
        ("then", "edge"),
    ]
    output = lowered(path)
    before, after = as_json(path), as_json(output)
    assert extras.items() <= after.items()
    assert after["oplists"][-1] == before["oplists"][-1]
    assert "Padding" not in [op["type"] for op in after["subgraphs"][0]["nodes"]]
    described = {entry["index"]: entry["quantInfo"] for entry in after["extraTensorDescribe"]}
    moved = [
        op["outputIndexes"][0] for op in after["oplists"] if op["type"] in ("SliceTf", "Concat")
    ]
    assert all(described[index] == described[padded] for index in moved)


@pytest.mark.parametrize("mode", ["reflect", "edge"])
def test_a_model_converted_from_onnx_with_a_weights_file(tmp_path, mode):
    pytest.importorskip("onnx")
    from support import onnx_graphs

    net = onnx_graphs.Net((1, 16, 8, 8))
    weights = onnx_graphs.data((16, 16, 3, 3))
    first = net.add("Conv", "x", weights)
    last = net.add("Conv", net.pad(first, AROUND, mode), weights)
    source, path = net.save(tmp_path / "m.onnx", last), tmp_path / "m.mnn"
    convert("-f", "ONNX", "--modelFile", source, "--MNNModel", path, "--saveExternalData")
    output, x = lowered(path), data((1, 16, 8, 8))
    assert (tmp_path / "out.mnn.weight").read_bytes() == (tmp_path / "m.mnn.weight").read_bytes()
    assert "Padding" in kinds(path) and "Padding" not in kinds(output)
    np.testing.assert_array_equal(run(output, x, output=last), run(path, x, output=last))
    (tmp_path / "m.mnn.weight").unlink()
    with pytest.raises(tp.PadError, match=r"m\.mnn\.weight is missing"):
        lower(path, tmp_path / "other.mnn", "mnn-hiai")


def test_as_hiai(tmp_path):
    path = one_pad(
        tmp_path, (1, 5, 6, 3), [(0, 0), (2, 1), (1, 2), (0, 0)], "reflect", order="NHWC"
    )
    arguments = ["inspect", str(path), "--as", "hiai", "--layout", "NHWC", "--json"]
    (pad,) = json.loads(CliRunner().invoke(main, arguments).output)["pads"]
    assert pad["code"] == 'MirrorPad(x, paddings=[[0, 0], [0, 0], [2, 1], [1, 2]], mode="REFLECT")'


@pytest.mark.parametrize(
    ("order", "layout", "paddings"),
    [
        ("NHWC", (), "[[0, 0], [0, 3], [1, 0], [0, 2]]"),
        ("NHWC", "NHWC", "[[0, 0], [0, 3], [1, 0], [0, 2]]"),
        ("NCHW", (), "[[0, 0], [1, 0], [0, 2], [0, 3]]"),
        ("NCHW", "HWC", "[[0, 0], [0, 3], [1, 0], [0, 2]]"),
        ("NHWC", "NLC", "[[1, 0], [0, 3], [0, 0], [0, 2]]"),
    ],
)
def test_as_hiai_at_rank_three(tmp_path, order, layout, paddings):
    path = one_pad(tmp_path, (4, 5, 6), [(1, 0), (0, 2), (0, 3)], order=order)
    (pad,) = inspect(path, dialect="hiai", layout=layout).pads
    assert pad.code == f"Pad(x, paddings={paddings})"


def test_damaged_files(tmp_path):
    net = Net(IMAGE, "NC4HW4")
    net.pad(net.conv(net.pad(0, AROUND, "reflect"), 3), AROUND, fill=1.5, name="y")
    path = net.save(tmp_path / "m.mnn")
    assert survives_damage(path, "-t", "mnn-hiai", count=60).keys() >= {1, 2}
    for content in (path.read_bytes()[:-40], b"not a model at all"):
        path.write_bytes(content)
        with pytest.raises(tp.PadError, match="truncated, damaged or not an MNN model"):
            inspect(path)
