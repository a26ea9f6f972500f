"""`inspect`, `lower` and `targets` as a user runs them."""

import json
import os
from importlib.util import find_spec

import numpy as np
import pytest
from click.testing import CliRunner

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import onnx

from support.damage import survives_damage
from support.onnx_graphs import Net, assert_same_outputs, data, run, spatial
from tensorpad.cli import main

IMAGE = (1, 2, 5, 6)
AROUND = spatial((2, 1), (1, 2))


def tensorpad(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def one_line(*arguments):
    before = sorted(os.listdir())
    (line,) = tensorpad(*arguments, status=2).splitlines()
    assert sorted(os.listdir()) == before
    return line


def pads_of(*arguments, status=0):
    return json.loads(tensorpad("inspect", *arguments, "--json", status=status))["pads"]


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = Net(IMAGE)
    conv = net.add("Conv", net.pad("x", AROUND, "wrap"), data((2, 2, 3, 3)))
    return net.save(tmp_path / "m.onnx", conv)


def test_the_table():
    assert tensorpad("inspect", "m.onnx", "--target", "qnn-htp", status=1).splitlines() == [
        "NAME  MODE  WIDTHS           FILL  TYPE     INPUT      OUTPUT     READ BY",
        "pad0  wrap  0,0 0,0 2,1 1,2  -     float32  [1,2,5,6]  [1,2,8,9]  Conv",
        "problem: no wrap mode, only constant, reflect, edge",
        "    pad0",
        "lower:   rewritten as 4 Slice, 2 Concat",
        "    pad0",
        "1 Pad; qnn-htp refuses 1",
    ]


def test_json():
    (pad,) = pads_of("m.onnx")
    assert (pad["name"], pad["mode"], pad["problems"]) == ("pad0", "wrap", [])
    assert pad["widths"] == [[0, 0], [0, 0], [2, 1], [1, 2]]
    assert (pad["output_shape"], pad["readers"]) == ([1, 2, 8, 9], ["Conv"])


@pytest.mark.parametrize("opset", [2, 10, 11, 18, 23])
def test_every_opset(opset):
    net = Net((3, 4), opset=opset)
    net.save("m.onnx", net.pad("x", [(1, 0), (0, 2)], fill=np.float32(-np.inf)))
    (pad,) = pads_of("m.onnx")
    assert (pad["widths"], pad["fill"]) == ([[1, 0], [0, 2]], "-inf")


def test_run_time_widths_are_left_and_explained():
    net = Net(IMAGE)
    net.save("m.onnx", net.add("Pad", "x", net.input("widths", [8], "int64")))
    assert pads_of("m.onnx", "-t", "rknn", status=1)[0]["widths"] is None
    output = tensorpad("lower", "m.onnx", "-o", "out.onnx", "-t", "rknn", status=1)
    assert "left as it is: its widths are known only at run time" in output
    assert onnx.load("out.onnx") == onnx.load("m.onnx")


@pytest.mark.parametrize("helps", [True, False])
def test_fixed_shapes_are_suggested_only_where_they_may_help(helps):
    net = Net(["h", "w"])
    half = net.add("Shape", "x") if helps else net.add("CumSum", [1, 1], 0)
    net.save("m.onnx", net.add("Pad", "x", net.add("Concat", half, half, axis=0)))
    assert ("--shape" in pads_of("m.onnx", "-t", "nnapi", status=1)[-1]["plan"]) == helps


def test_the_plan_knows_of_folds():
    net = Net(IMAGE)
    net.save("m.onnx", net.add("Conv", net.pad("x", AROUND[2:], axes=[2, -1]), data((1, 2, 3, 3))))
    (pad,) = pads_of("m.onnx", "-t", "qnn-htp", status=1)
    assert pad["plan"] == "axes expanded, then folded into Conv"


def test_an_unknown_limit_is_neither_a_problem_nor_a_reason_to_rewrite():
    net = Net(IMAGE)
    net.save("m.onnx", net.pad("x", spatial((0, 0), (-1, 0))))
    (pad,) = pads_of("m.onnx", "-t", "hiai")
    assert not pad["problems"] and "unknown" in pad["unknowns"][0]
    assert "unchanged" in tensorpad("lower", "m.onnx", "-o", "out.onnx", "-t", "hiai")
    tensorpad("inspect", "m.onnx", "-t", "hiai", "--strict", status=1)
    tensorpad("lower", "m.onnx", "-o", "out.onnx", "-t", "hiai", "--strict", status=1)


@pytest.mark.parametrize(
    ("width", "mode", "fill", "warning"),
    [
        ((6, 0), "reflect", None, "wider than the axis"),
        ((-1, 1), "edge", None, "mixed signs"),
        ((1, 1), "constant", np.float32(-1), "outside the quantized input's range"),
        ((-4, -4), "constant", None, "widths are not valid"),
    ],
)
def test_warnings(width, mode, fill, warning):
    net = Net(IMAGE)
    net.save(
        "m.onnx", net.pad(net.requantize("x", 0.1, np.uint8(0)), spatial((0, 0), width), mode, fill)
    )
    assert warning in " ".join(pads_of("m.onnx")[0]["warnings"])
    tensorpad("inspect", "m.onnx", "--strict", status=1)


def test_as_another_systems_operator():
    net = Net((1, 5, 6, 3))
    net.save("m.onnx", net.pad("x", [(0, 0), (1, 2), (3, 4), (0, 0)], "edge"))
    code = pads_of("m.onnx", "--as", "migraphx", "--layout", "NHWC")[0]["code"]
    assert "pads=[0, 0, 1, 3, 0, 0, 2, 4]" in code
    assert "pads=[0, 1, 3, 0, 0, 2, 4, 0]" in tensorpad("inspect", "m.onnx", "--as", "migraphx")
    assert "edge" in pads_of("m.onnx", "--as", "hiai")[0]["no_code"]


def test_names_stay_text(model):
    proto = onnx.load(model)
    proto.graph.node[0].name = "[red]\x1b[2J\nname"
    onnx.save(proto, model)
    for arguments in (["inspect"], ["lower", "-o", "out.onnx", "-t", "rknn"]):
        assert r"[red]\x1b[2J\nname" in tensorpad(*arguments, model)
    assert pads_of(model)[0]["name"] == proto.graph.node[0].name


def test_every_target_is_checked_and_suited():
    both = ("-t", "qnn-htp", "-t", "tensorrt")
    net = Net(IMAGE)
    net.save("m.onnx", net.pad(net.pad("x", AROUND, "wrap"), spatial((0, 0), (-1, 0))))
    found = json.loads(tensorpad("inspect", "m.onnx", *both, "--json", status=1))
    assert [pad["refused_by"] for pad in found["pads"]] == [["qnn-htp"], ["tensorrt"]]
    assert found["pads"][1]["problems"][0].startswith("tensorrt: a negative width")
    assert (found["targets"], found["ok"]) == (["qnn-htp", "tensorrt"], False)
    output = tensorpad("lower", "m.onnx", "-o", "o.onnx", *both, "--strict")
    assert "qnn-htp refuses none; tensorrt refuses none" in output
    assert_same_outputs("m.onnx", "o.onnx", data(IMAGE))


def test_an_opset_that_the_target_cannot_read():
    net = Net(IMAGE, opset=20)
    net.save("m.onnx", net.pad("x", AROUND, "edge"))
    for arguments in (["inspect"], ["lower", "-o", "o.onnx"]):
        output = tensorpad(*arguments, "m.onnx", "-t", "rknn", "-t", "qnn-htp", status=1)
        assert "rknn refuses the model; qnn-htp refuses none" in output
        assert "problem: rknn reads opsets up to 19" in output


@pytest.mark.skipif(bool(find_spec("openvino")), reason="needs a compiler that is missing")
def test_a_missing_compiler_gives_its_install_hint():
    assert "[openvino]" in one_line(
        "lower", "m.onnx", "-o", "o.onnx", "-t", "openvino", "--compile"
    )


def test_the_growth_is_reported():
    found = json.loads(tensorpad("lower", "m.onnx", "-o", "o.onnx", "-t", "rknn", "--json"))
    assert found["nodes"] == [2, len(onnx.load("o.onnx").graph.node)]
    assert found["bytes"] == [os.path.getsize(name) for name in ("m.onnx", "o.onnx")]
    assert "2 to 7 nodes" in tensorpad("lower", "m.onnx", "-o", "o.onnx", "-t", "rknn")


def test_a_big_model_gets_each_message_once_and_short_names():
    net, x = Net(IMAGE), "x"
    for index in range(30):
        x = net.add("Neg", net.pad(x, spatial((0, 0), (1, 0)), "wrap"))
        net.graph.node[-2].name = f"/network/encoder/layers.{index}/{'attention/' * 9}Pad"
    net.save("m.onnx", x)
    lines = tensorpad("inspect", "m.onnx", "-t", "ethos-u55", status=1).splitlines()
    assert len(set(lines[1:31])) == 30 and len({line.index(" wrap") for line in lines[1:31]}) == 1
    assert len({line.split()[0] for line in lines[1:31]}) == 30 and max(map(len, lines)) < 120
    for message in ("no float32", "would still have the type", "quantize this model first"):
        assert sum(message in line for line in lines) == 1
    both = tensorpad("inspect", "m.onnx", "-t", "ethos-u55", "-t", "ethos-u85", status=1)
    assert both.count("quantize this model first") == 1


def test_a_shape_by_the_name_of_an_axis():
    net = Net(["n", 2, "frames"])
    padded = net.pad(net.add("Add", "x", net.input("z", ["frames"])), spatial((1, 1)), "edge")
    net.save("m.onnx", padded)
    (pad,) = pads_of("m.onnx", "--shape", "frames=7", "-t", "qnn-htp", status=1)
    assert pad["input_shape"] == [None, 2, 7] and "--shape can fix" in pad["problems"][0]
    assert pad["problems"][0].endswith("(n)")
    tensorpad("lower", "m.onnx", "-o", "o.onnx", "--shape", "frames=7", "--shape", "n=3")
    assert run("o.onnx", data((3, 2, 7)), z=data(7))[0].shape == (3, 2, 9)
    assert onnx.load("o.onnx").graph.input[1].type.tensor_type.shape.dim[0].dim_value == 7
    assert "named axes frames, n" in one_line("inspect", "m.onnx", "--shape", "frame=7")
    assert "one size" in one_line("inspect", "m.onnx", "--shape", "frames=7,8")
    assert "[7], not [8]" in one_line("inspect", "m.onnx", "--shape", "frames=7", "--shape", "z=8")


def test_shape_and_input():
    net = Net(["n", 2, "h", "w"])
    net.save("m.onnx", net.pad("x", AROUND, "wrap"))
    np.save("x.npy", np.zeros(IMAGE))
    np.savez("all.npz", x=data(IMAGE))
    for given in ("x.npy", "x=x.npy", "all.npz"):
        tensorpad("lower", "m.onnx", "-o", "o.onnx", "--shape", "x=1x2x5x6", "--input", given)
    dims = onnx.load("o.onnx").graph.output[0].type.tensor_type.shape.dim
    assert [dim.dim_value for dim in dims] == [1, 2, 8, 9]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-t", "npu"], "unknown target 'npu'"),
        (["-t", "missing.toml"], "cannot read the profile"),
        (["--shape", "x=1,2"], "has the shape [1, 2, 5, 6], not [1, 2]"),
        (["--shape", "y=1,2,5,6"], "no input 'y'; its inputs are x"),
        (["--compile"], "needs a target with a compiler"),
        (["--compile", "-t", "ethos-u55"], "needs a target with a compiler"),
        (["--shape", "x=big"], "is not a shape"),
        (["--input", "m.onnx"], "not an .npy or .npz file"),
        (["--input", "missing.npy"], "missing.npy"),
        (["-o", "m.onnx"], "would change the input"),
        (["-o", "no/folder.onnx"], "not a folder"),
        (["-o", "."], "folder"),
    ],
)
def test_bad_arguments(arguments, message):
    assert message in one_line("lower", "m.onnx", "-o", "out.onnx", *arguments)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:100], "truncated"),
        (lambda content: content[:2], "truncated"),
        (lambda content: b"", "empty"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1\noid", "Git LFS pointer"),
        (lambda content: b"PK\x03\x04" + content, "not an ONNX model"),
        (lambda content: b"\x1c\0\0\0TFL3" + content, "TFLite"),
    ],
)
def test_bad_files(model, damage, message):
    model.write_bytes(damage(model.read_bytes()))
    assert message in one_line("inspect", model)
    assert message in one_line("lower", model, "-o", "out.onnx")


def test_the_output_replaces_no_other_file_that_is_read(tmp_path):
    np.save("x.npy", data(IMAGE))
    (tmp_path / "mine.toml").write_text("[modes]")
    for option, file in (("--input", "x.npy"), ("--target", "mine.toml")):
        assert "would change the input" in one_line("lower", "m.onnx", option, file, "-o", file)


def test_weights_would_not_be_found_through_a_link_to_another_folder(model):
    onnx.save(onnx.load(model), model, save_as_external_data=True, size_threshold=0)
    os.mkdir("elsewhere")
    os.symlink("elsewhere/real.onnx", "link.onnx")
    if not os.path.islink("link.onnx"):
        pytest.skip("Wine makes no links")
    assert "give the real path" in one_line("lower", model, "-o", "link.onnx")
    assert not os.listdir("elsewhere")


def test_bad_weights(model):
    options = {"save_as_external_data": True, "location": "o.onnx.data", "size_threshold": 0}
    onnx.save(onnx.load(model), model, **options)
    assert "would change the input" in one_line("lower", model, "-o", "o.onnx")
    os.truncate("o.onnx.data", 70)
    assert "truncated" in one_line("lower", model, "-o", "out.onnx")
    os.remove("o.onnx.data")
    assert "o.onnx.data is missing" in one_line("inspect", model)
    model.write_bytes(model.read_bytes().replace(b"o.onnx.data", b"../weights1"))
    assert "outside the model's folder" in one_line("lower", model, "-o", "out.onnx")


@pytest.mark.parametrize("depth", [25, 60])
def test_the_limit_on_nesting(model, depth):
    proto = onnx.load(model)
    graph = proto.graph
    for _ in range(depth):
        graph = graph.node.add(op_type="If").attribute.add(type=onnx.AttributeProto.GRAPH).g
        graph.name = "inner"
    model.write_bytes(proto.SerializeToString())
    assert "more than 24 deep" in one_line("inspect", model)


def test_a_shape_of_absurd_length(model):
    net = Net(IMAGE)
    grown = net.add("Expand", "x", net.input("shape", [1 << 40], "int64"))
    proto = onnx.load(model)
    proto.graph.CopyFrom(net.body(net.pad(grown, AROUND)))
    onnx.save(proto, model)
    assert pads_of(model)[0]["input_shape"] is None


def test_damaged_files_give_a_result_or_one_line(model):
    net = Net(["n", 2, 5, 6])
    width = net.add("Div", net.add("Gather", net.add("Shape", "x"), [3]), [3])
    padded = net.add("Pad", "x", net.add("Concat", [0] * 7, width, axis=0))
    pooled = net.add("AveragePool", padded, kernel_shape=[1, 3], strides=[1, 2])
    conv = net.add("Conv", net.pad(pooled, AROUND, "wrap"), data((1, 2, 1, 1)), strides=[2, 1])
    net.save(model, net.pad(conv, [(1, 1)], "edge", axes=[2]))
    assert set(survives_damage(model, "--target", "coreml", count=150)) == {0, 1, 2}
