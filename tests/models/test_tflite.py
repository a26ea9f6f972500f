"""TFLite models: listing, folds, paddings written by hand, and what must survive, on LiteRT."""

import io
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("ai_edge_litert")

from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import tensorpad as tp
from support.damage import survives_damage
from support.tflite_graphs import ZERO_POINTS, Net, around, data, kinds, load, packed, run
from tensorpad.models import inspect, list_targets, lower

IMAGE = (1, 5, 6, 2)
AROUND = around((2, 1), (1, 2))
ONE = around((1, 1), (1, 1))
CONVERTED = Path(os.environ.get("TENSORPAD_CONVERTED", Path(__file__).with_name("converted")))
TARGETS = [target.name for target in list_targets() if "tflite" in target.formats]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.tflite"


def lowered(path, target=None, *arrays, **options):
    """Lower, and require the same outputs and nothing left to do."""
    output = path.with_name("out.tflite")
    assert not lower(path, output, target, **options).refused
    for expected, actual in zip(run(path, *arrays), run(output, *arrays), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)
    assert not lower(output, path.with_name("again.tflite"), target).changes
    return output


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16", "int64"])
@pytest.mark.parametrize(
    ("mode", "fill", "operator"),
    [
        ("constant", None, "PAD"),
        ("constant", 7, "PADV2"),
        ("reflect", None, "MIRROR_PAD"),
        ("symmetric", None, "MIRROR_PAD"),
    ],
)
def test_every_mode_as_slices(path, dtype, mode, fill, operator):
    net = Net(IMAGE, dtype)
    net.save(path, net.pad(0, AROUND, mode, fill, net.ints(AROUND, "int64")))
    (pad,) = inspect(path).pads
    assert (pad.operator, pad.mode, pad.widths, pad.dtype) == (operator, mode, tuple(AROUND), dtype)
    assert pad.fill == (fill or ZERO_POINTS.get(dtype, 0) if mode == "constant" else None)
    profile = path.with_name("no_pad.toml")
    profile.write_text("[modes]")
    assert set(kinds(lowered(path, profile))) <= {"SLICE", "CONCATENATION"}


@pytest.mark.parametrize("shape", [(None, None, None, 2), (None, None), (2, 3, 1, None, 5)])
@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_dynamic_sizes_and_other_ranks(path, shape, mode):
    net = Net(shape, "int8")
    net.save(path, net.pad(0, [(0, 0)] * (len(shape) - 2) + [(2, 1), (1, 1)], mode))
    profile = path.with_name("rank_four.toml")
    profile.write_text("[modes]\nconstant = { ranks = [4, 4] }")
    for length in (3, 8):
        lowered(path, profile, data([size or length for size in shape], "int8"))


@pytest.mark.parametrize(
    ("mode", "form", "written"),
    [
        ("edge", "gather", {"SLICE", "CONCATENATION"}),
        ("wrap", "gather", {"SLICE", "CONCATENATION"}),
        *(
            (mode, form, {"MIRROR_PAD"})
            for mode in ("reflect", "symmetric")
            for form in ("gather", "negative_stride", "reverse")
        ),
    ],
)
def test_paddings_written_by_hand(path, mode, form, written):
    net = Net((None, *IMAGE[1:]), "int8")
    net.save(path, net.by_hand(0, AROUND, mode, form))
    pads = inspect(path, "ethos-u55").refused
    assert [pad.widths for pad in pads] == [
        tuple(around((2, 1), (0, 0))),
        tuple(around((0, 0), (1, 2))),
    ]
    assert all(pad.mode == mode and form in pad.traits for pad in pads)
    left = kinds(lowered(path, "ethos-u55", data((2, *IMAGE[1:]), "int8")))
    assert {kind.removeprefix("STRIDED_") for kind in left} == written
    assert written != {"MIRROR_PAD"} or len(left) == 1
    assert lowered(path).read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    "build",
    [
        lambda net: net.gather(0, 1, [4, 3, 2, 1, 0]),
        lambda net: net.gather(0, 1, [0, 1, 2, 3, 4]),
        lambda net: net.gather(0, 1, [2, 0, 1, 2, 3, 4, 4]),
        lambda net: net.gather(0, 1, [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]),
        lambda net: net.concat([net.cut(0, 1, 0, 1), 0], 1),
        lambda net: net.concat([net.cut(0, 1, 3, 1, -1), 0], 1),
        lambda net: net.concat([net.cut(0, 2, 5, None, -1), 0], 1),
        lambda net: net.concat([net.cut(net.cut(0, 2, 5, None, -1), 1, 2, 0, -1), 0], 1),
        lambda net: net.concat([net.cut(0, 1, 2, 0, -1), 0], 1, fusedActivationFunction=1),
    ],
)
def test_what_only_looks_like_a_padding(path, build):
    net = Net(IMAGE)
    assert not inspect(net.save(path, build(net))).pads


@given(st.data())
def test_a_fold_happens_exactly_where_it_is_same(tmp_path_factory, source):
    def pair(most):
        return source.draw(st.tuples(*[st.integers(1, most)] * 2))

    sizes, kernel, stride, dilation = [n + 4 for n in pair(4)], pair(3), pair(3), pair(2)
    same = tp.same_padding(sizes, kernel, stride, dilation)
    widths = source.draw(
        st.sampled_from([same, same, (same[0][::-1], same[1]), (pair(2), same[1])])
    )
    dtype = source.draw(st.sampled_from(["float32", "int8", "uint8", "int16"]))
    fill = source.draw(st.sampled_from([None, None, 0, ZERO_POINTS.get(dtype, 0), 5]))
    net = Net((1, *sizes, 2), dtype)
    padded = net.pad(0, around(*widths), fill=fill)
    conv = net.conv(padded, kernel, stride, dilation, source.draw(st.booleans()))
    also_output = source.draw(st.sampled_from([[], [], [padded]]))
    path = net.save(tmp_path_factory.mktemp("fold") / "m.tflite", conv, *also_output)
    left = kinds(lowered(path, verify=False))
    if np.any(widths):
        folds = widths == same and fill in (None, ZERO_POINTS.get(dtype, 0)) and not also_output
        assert len(left) == 2 - folds


@pytest.mark.parametrize(("stride", "left"), [(1, 1), (2, 2)])
def test_a_fold_at_any_size_needs_stride_one(path, stride, left):
    net = Net((None, None, None, 2))
    net.save(path, net.conv(net.pad(0, ONE), stride=(stride, stride)))
    assert len(kinds(lowered(path, None, data((2, 6, 7, 2))))) == left


def test_a_fold_needs_every_reader(path):
    net = Net(IMAGE, "int8")
    padded = net.pad(0, ONE)
    both = net.conv(padded), net.conv(padded, depthwise=True)
    assert kinds(lowered(net.save(path, *both))) == ["CONV_2D", "DEPTHWISE_CONV_2D"]
    relu = net.add("RELU", [padded], net.shapes[padded])
    assert "PAD" in kinds(lowered(net.save(path, *both, relu)))


@pytest.mark.parametrize(("widths", "left"), [(ONE, "PAD"), ([(0, 0)] * 4, "SLICE")])
def test_a_pad_that_changes_the_zero_point_stays(path, widths, left):
    net = Net(IMAGE, "uint8")
    padded = net.pad(0, widths)
    net.graph.tensors[padded].quantization.zeroPoint = [9]
    assert kinds(lowered(net.save(path, net.conv(padded)))) == [left, "CONV_2D"]


def test_clean_up(path):
    net = Net(IMAGE)
    halves = [net.ints(around((1, 0), (0, 0))), net.ints(around((0, 1), (0, 0)))]
    computed = net.add("ADD", halves, [4, 2], "Add", "int32")
    first = net.pad(0, around((1, 1), (0, 0)), stored=computed)
    second = net.pad(net.pad(first, [(0, 0)] * 4, "reflect"), around((0, 0), (1, 1)))
    net.save(path, net.conv(second))
    assert inspect(path).pads[0].widths == tuple(around((1, 1), (0, 0)))
    output = lowered(path)
    assert kinds(output) == ["CONV_2D"] and len(load(output).subgraphs[0].tensors) == 4


def test_merges(path):
    net = Net(IMAGE, "int8")
    first = net.pad(0, AROUND)
    assert kinds(lowered(net.save(path, net.pad(first, ONE, fill=ZERO_POINTS["int8"])))) == ["PAD"]
    net = Net(IMAGE, "int8")
    assert len(kinds(lowered(net.save(path, net.pad(net.pad(0, AROUND), ONE, fill=0))))) == 2
    net = Net(IMAGE, "int8")  # Vela absorbs the second Pad, but not a merged one
    net.save(path, net.conv(net.pad(net.pad(0, AROUND), around((1, 0), (1, 0)))))
    assert kinds(lowered(path)) == ["PAD", "PAD", "CONV_2D"]


@pytest.mark.parametrize("source", sorted(CONVERTED.glob("*.tflite")), ids=lambda path: path.stem)
def test_models_from_the_real_converter(path, source):
    path.write_bytes(source.read_bytes())
    assert {pad.mode for pad in inspect(path).pads} == {source.name.split(".")[0]}
    assert not {"MIRROR_PAD", "REVERSE_V2"} & set(kinds(lowered(path, "nnapi")))
    profile = path.with_name("no_pad.toml")
    profile.write_text("[modes]")
    (entry,) = Interpreter(str(path)).get_input_details()
    x = data((2, *entry["shape"][1:]), np.dtype(entry["dtype"]).name)
    output = lowered(path, profile, x, shapes={"": x.shape})
    assert set(kinds(output)) <= {"CONV_2D", "DEQUANTIZE", "SLICE", "CONCATENATION"}
    assert (
        Interpreter(str(output)).get_signature_list() == Interpreter(str(path)).get_signature_list()
    )


def test_widths_from_a_shape_that_is_fixed(path):
    net = Net((1, None, 6, 2), "int8")
    missing = net.add(
        "SUB",
        [net.ints([1, 8, 6, 2]), net.add("SHAPE", [0], [4], "Shape", "int32", outType=2)],
        [4],
        "Sub",
        "int32",
    )
    widths = net.add(
        "PACK", [net.ints([0] * 4), missing], [4, 2], "Pack", "int32", valuesCount=2, axis=1
    )
    net.save(path, net.pad(0, [(0, 0)] * 4, stored=widths))
    (pad,) = inspect(path, "ethos-u55").refused
    assert pad.widths is None and any("--shape" in problem for problem in pad.problems)
    output = lowered(path, "ethos-u55", data(IMAGE, "int8"), shapes={"x": IMAGE})
    assert kinds(output) == ["PAD"]
    assert inspect(output).pads[0].output_shape == (1, 8, 6, 2)


@pytest.mark.parametrize(
    ("widths", "mode"),
    [(around((-1, 2), (1, -2)), "constant"), (around((9, 6), (0, 0)), "reflect")],
)
def test_what_litert_refuses(path, widths, mode):
    net = Net(IMAGE)
    net.save(path, net.pad(0, widths, mode))
    assert "LiteRT takes no" in inspect(path).pads[0].problems[0]
    assert not lower(path, path.with_name("out.tflite")).refused
    (actual,) = run(path.with_name("out.tflite"), data(IMAGE))
    np.testing.assert_array_equal(actual, tp.pad(data(IMAGE), widths, mode))


def described(net, output):
    """Give a model a signature and metadata."""
    ends = [schema.TensorMapT(b"image", 0)], [schema.TensorMapT(b"result", output)]
    net.model.signatureDefs = [schema.SignatureDefT(*ends, b"serve", 0)]
    net.model.metadata = [schema.MetadataT(b"author", net.buffer(b"somebody"))]
    net.model.description = b"a test"


@pytest.mark.parametrize("outside", [False, True])
def test_everything_else_survives(path, outside):
    net = Net(IMAGE)
    result = net.conv(net.pad(net.pad(0, AROUND, "reflect"), ONE))
    described(net, result)
    order = [1, 1, 1, 0, 4]  # operator 0 runs before operator 2
    net.model.metadata.append(
        schema.MetadataT(b"model_control_dependencies", net.buffer(bytes(order)))
    )
    net.save(path, result)
    if outside:  # as in a model over 2 GB, the weights follow the FlatBuffer
        buffer = net.model.buffers[net.graph.tensors[net.graph.operators[-1].inputs[1]].buffer]
        weights, buffer.data, buffer.offset, buffer.size = buffer.data, None, 4096, len(buffer.data)
        path.write_bytes(packed(net.model).ljust(4096, b"\0") + weights.tobytes())
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    output = lowered(path, "nnapi")
    model, content = load(output), output.read_bytes()
    stored = {entry.name: model.buffers[entry.buffer].data.tobytes() for entry in model.metadata}
    last = len(kinds(output)) - 1
    assert stored[b"author"] == b"somebody" and model.description == b"a test"
    assert stored[b"model_control_dependencies"] == bytes([1, 1, 1, 2 * (last - 1), 2 * last])
    assert sum(buffer.offset > 1 for buffer in model.buffers) == outside
    assert content.index(data((2, 3, 3, 2), seed=1).tobytes()) % 16 == 0
    with zipfile.ZipFile(output) as archive:
        assert archive.read("labels.txt") == b"cat\ndog\n"
    served = Interpreter(str(output)).get_signature_runner("serve")(image=data(IMAGE))
    np.testing.assert_allclose(served["result"], run(path, data(IMAGE))[0], atol=1e-4)


def zipped(**files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return stream.getvalue()


@pytest.mark.parametrize("custom_code", [None, b"", b"text at the very end"])
@pytest.mark.parametrize(
    "trailer", [b"", b"!", b"signed by us" * 99, bytes(100), zipped(labels="cat")[:-9]], ids=len
)
def test_any_trailing_data_survives(path, custom_code, trailer):
    net = Net(IMAGE)
    result = net.pad(0, AROUND, "reflect")
    # FlatBuffers are built backwards, so this string ends up at the end of the file.
    net.model.operatorCodes[0].customCode = custom_code
    model = net.save(path, result).read_bytes()
    expected = lowered(path, "nnapi").read_bytes()
    assert b"very end" not in expected
    path.write_bytes(model + trailer)
    assert lowered(path, "nnapi").read_bytes() == expected + trailer


def test_data_around_the_appended_files_survives(path):
    net = Net(IMAGE)
    model = net.save(path, net.pad(0, AROUND, "reflect")).read_bytes()
    expected = lowered(path, "nnapi").read_bytes()
    path.write_bytes(model + b"before" + zipped(labels="cat") + b"after")
    output = lowered(path, "nnapi")
    assert output.read_bytes().startswith(expected + b"beforePK")
    assert output.read_bytes().endswith(b"\0\0after")
    with zipfile.ZipFile(output) as archive:
        assert archive.read("labels") == b"cat"


def test_a_zip_inside_the_model_is_not_taken_for_appended_files(path):
    net = Net(IMAGE)
    net.model.metadata = [schema.MetadataT(b"files", net.buffer(zipped(labels="a cat")))]
    net.save(path, net.pad(0, AROUND, "reflect"))
    assert lowered(path, "nnapi").read_bytes().count(b"a cat") == 1


@pytest.mark.parametrize("from_the_padded", [False, True])
def test_borders_that_are_added_one_at_a_time(path, from_the_padded):
    net = Net(IMAGE, "int8")
    half = net.concat([net.cut(0, 1, 2, 0, -1), 0], 1)
    back = net.cut(half, 1, 5, 3, -1) if from_the_padded else net.cut(0, 1, 3, 1, -1)
    net.save(path, net.concat([half, back], 1))
    widths = [pad.widths[1] for pad in inspect(path).pads]
    assert widths == ([(2, 0), (0, 2)] if from_the_padded else [(2, 2)])
    assert set(kinds(lowered(path, "ethos-u55"))) == {"MIRROR_PAD"}


def test_a_merge_names_both_pads(path):
    net = Net(IMAGE)
    net.save(path, net.pad(net.pad(0, ONE), ONE))
    changes = lower(path, path.with_name("out.tflite")).changes
    assert dict(changes) == dict.fromkeys(["t2", "t4"], "t2 and t4 merged")


def test_a_second_signature_is_lowered_and_verified(path):
    net, other = Net(IMAGE), Net((4, 3))
    other.model = net.model
    net.model.subgraphs.append(other.graph)
    other.graph.outputs = [other.pad(0, [(1, 2), (0, 1)], "symmetric")]
    result = net.conv(0)
    described(net, result)
    ends = [schema.TensorMapT(b"table", 0)], [schema.TensorMapT(b"y", other.graph.outputs[0])]
    net.model.signatureDefs.append(schema.SignatureDefT(*ends, b"other", 1))
    net.save(path, result)
    assert [pad.scope for pad in inspect(path).pads] == ["subgraph:1"]
    output = lowered(path, "nnapi", inputs={"other/table": data((4, 3))})
    assert "MIRROR_PAD" not in kinds(output, 1)
    served = Interpreter(str(output)).get_signature_runner("other")(table=data((4, 3)))
    np.testing.assert_array_equal(served["y"], np.pad(data((4, 3)), [(1, 2), (0, 1)], "symmetric"))


def test_a_memory_plan_is_not_broken(path):
    net = Net(IMAGE)
    net.model.metadata = [schema.MetadataT(b"OfflineMemoryAllocation", net.buffer(bytes(12)))]
    net.save(path, net.conv(net.pad(0, ONE)))
    with pytest.raises(tp.PadError, match="memory plan"):
        lower(path, path.with_name("out.tflite"))


def test_damaged_files(path):
    net = Net(IMAGE, "int8")
    edged = net.by_hand(0, around((2, 1), (0, 0)), "edge", "gather")
    mirrored = net.by_hand(edged, around((0, 0), (0, 2)), "reflect", "reverse")
    result = net.conv(net.pad(net.pad(mirrored, ONE, fill=4), ONE))
    described(net, result)
    net.save(path, result)
    assert survives_damage(path, "-t", "ethos-u55-vela4").keys() >= {1, 2}
    for content, cause in ((path.read_bytes()[:-99], "truncated"), (b"text" * 9, "not a TFLite")):
        path.write_bytes(content)
        with pytest.raises(tp.PadError, match=cause):
            inspect(path)


@pytest.mark.skipif("TENSORPAD_SHARED" not in os.environ, reason="needs TENSORPAD_SHARED")
@pytest.mark.parametrize("target", [None, *TARGETS])
@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("basic_pitch", 24),
        ("mediapipe_face_detection_full_range_sparse", 43),
        ("mediapipe_face_detection_short_range", 11),
    ],
)
def test_published_models(path, name, count, target):
    source = Path(os.environ["TENSORPAD_SHARED"], "models", f"{name}.tflite")
    result = lower(source, path, target)
    assert result.pads_before == count
    assert bool(result.refused) == (target or "").startswith("ethos")  # they are float
    for expected, actual in zip(run(source), run(path), strict=True):
        np.testing.assert_array_equal(actual, expected)
    assert zipfile.is_zipfile(path) == zipfile.is_zipfile(source)
    sparse = [sum(bool(t.sparsity) for t in load(p).subgraphs[0].tensors) for p in (source, path)]
    assert sparse[0] == sparse[1]


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize(("length", "count"), [(50, 1), (5000, 3)])
def test_a_gather_for_a_wide_mirror(tmp_path, dtype, length, count):
    net, output = Net((1, length), dtype), tmp_path / "o.tflite"
    path = net.save(tmp_path / "m.tflite", net.pad(0, [(0, 0), (30, 20)], "reflect"))
    assert not lower(path, output, "nnapi").refused
    assert "GATHER" in kinds(output) and len(kinds(output)) == count
    np.testing.assert_array_equal(run(output)[0], run(path)[0])
    assert not lower(output, tmp_path / "again.tflite", "nnapi").changes


@pytest.mark.parametrize(
    ("dtype", "fill", "kind"),
    [("float32", 0, "PAD"), ("float32", -0.0, "PADV2"), ("int8", -3, "PAD"), ("int8", 0, "PADV2")],
)
def test_a_fill_of_zero_needs_no_padv2(tmp_path, dtype, fill, kind):
    net, output = Net((1, 4, 4, 2), dtype), tmp_path / "o.tflite"
    path = net.save(tmp_path / "m.tflite", net.pad(0, around((1, 2), (0, 1)), fill=fill))
    lower(path, output)
    assert kinds(output) == [kind]
    assert run(output)[0].tobytes() == run(path)[0].tobytes()


@pytest.mark.parametrize(
    ("dtype", "relu", "fill", "width", "reason"),
    [
        ("float32", True, -3e38, (1, 1), None),
        ("float32", True, None, (1, 1), None),
        ("float32", False, -np.inf, (1, 1), None),
        ("int8", False, -128, (1, 1), None),
        ("int8", True, None, (1, 1), None),
        ("float32", False, -3e38, (1, 1), "may be larger than the data"),
        ("int8", False, None, (1, 1), "may be larger than the data"),
        ("float32", True, 1, (1, 1), "may be larger than the data"),
        ("float32", True, -3e38, (2, 0), "not those that SAME"),
    ],
)
def test_a_fold_into_max_pooling(tmp_path, dtype, relu, fill, width, reason):
    shape, output = (1, 5, 5, 2), tmp_path / "o.tflite"
    net = Net(shape, dtype)
    padded = net.pad(net.add("RELU", [0], shape) if relu else 0, around(width, width), fill=fill)
    window = {"padding": 1, "strideH": 1, "strideW": 1, "filterHeight": 3, "filterWidth": 3}
    pooled = net.add("MAX_POOL_2D", [padded], shape, "Pool2D", **window)
    path = net.save(tmp_path / "m.tflite", pooled)
    left = [pad.not_folded for pad in lower(path, output).pads]
    assert reason in left[0] if reason else not left
    for x in (data(shape, dtype), -abs(data(shape, dtype))):
        np.testing.assert_array_equal(run(output, x)[0], run(path, x)[0])
