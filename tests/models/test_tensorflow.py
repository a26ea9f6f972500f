"""Models saved by TensorFlow, lowered, and run on TensorFlow again. Run `.ci/full formats`."""

import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytest.importorskip("tensorflow")

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from support.damage import survives_damage
from tensorpad import PadError
from tensorpad.models import inspect, lower

v1 = tf.compat.v1
AROUND = [[0, 0], [1, 2], [2, 1], [0, 0]]
IMAGE = np.random.default_rng(0).standard_normal((2, 4, 5, 3), np.float32)
# The operators that lowering may add. MIGraphX has a parser for each, in src/tf.
IMPORTED = {"Const", "Identity", "Pad", "StridedSlice", "ConcatV2", "Reshape", "AddV2", "Mul"}
CALLS = {
    "zero": lambda x: tf.pad(x, AROUND),
    "fill": lambda x: tf.pad(x, AROUND, constant_values=-1.5),
    "minus infinity": lambda x: tf.pad(x, AROUND, constant_values=-np.inf),
    "minus zero": lambda x: tf.raw_ops.PadV2(input=x, paddings=AROUND, constant_values=-0.0),
    "PadV2 of zero": lambda x: tf.raw_ops.PadV2(input=x, paddings=AROUND, constant_values=0.0),
    "reflect": lambda x: tf.pad(x, AROUND, "REFLECT"),
    "symmetric": lambda x: tf.pad(x, AROUND, "SYMMETRIC"),
    "int64": lambda x: tf.pad(x, tf.constant(AROUND, tf.int64)),
    "Identity": lambda x: tf.pad(x, tf.identity(tf.identity(AROUND)), "REFLECT"),
    "repeated": lambda x: tf.pad(x, tf.constant(1, shape=[4, 2]), "SYMMETRIC"),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_graph(call, shape=IMAGE.shape, dtype="float32", name="m.pb", text=False):
    with tf.Graph().as_default() as graph:
        tf.identity(call(v1.placeholder(dtype, shape, "x")), "y")
    tf.io.write_graph(graph, ".", name, as_text=text)
    return name


def zeros_only():
    Path("zeros.toml").write_text("nonzero_fill = false\n[modes.constant]")
    return "zeros.toml"


def read_graph(path):
    return v1.GraphDef.FromString(Path(path).read_bytes())


def run_graph(path, x=IMAGE):
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(read_graph(path), name="")
        return session.run("y:0", {"x:0": x})


def write_saved_model(call, shape=IMAGE.shape, name="m"):
    module = tf.Module()
    module.scale = tf.Variable([1.0, -2.0, 3.0])
    module.run = tf.function(lambda x: call(x * module.scale), [tf.TensorSpec(shape)])
    tf.saved_model.save(module, name)
    return name


def assert_same(actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.tobytes()) == (expected.shape, expected.tobytes())


def assert_importable(path):
    """Only operators that MIGraphX parses, in order, with `y` as the one node left unread."""
    nodes, unread = {}, set()
    for node in read_graph(path).node:
        assert node.op in IMPORTED | {"Placeholder"}
        assert set(node.input) <= set(nodes)
        if node.op == "Pad":
            assert nodes[node.input[1]].attr["value"].tensor.dtype == tf.int32
        nodes[node.name] = node
        unread = unread - set(node.input) | {node.name}
    assert unread == {"y"}


@pytest.mark.parametrize("shape", [IMAGE.shape, (None, 4, 5, 3), (None, None, None, 3), None])
@pytest.mark.parametrize("name", CALLS)
def test_graphs_keep_their_outputs(name, shape):
    result = lower(write_graph(CALLS[name], shape), "out.pb", "migraphx")
    assert not result.refused
    assert ("bit for bit" in result.verification) == (name != "zero")
    assert_same(run_graph("out.pb"), run_graph("m.pb"))
    assert_importable("out.pb")
    assert not lower("out.pb", "again.pb", "migraphx").changes


@pytest.mark.parametrize("name", CALLS)
def test_saved_models_keep_their_outputs(name):
    write_saved_model(CALLS[name], (None, 4, 5, 3))
    (pad,) = inspect("m").pads
    assert pad.scope.startswith("__inference") and pad.input_shape == (None, 4, 5, 3)
    assert not lower("m", "out", "migraphx").refused
    before, after = tf.saved_model.load("m"), tf.saved_model.load("out")
    assert_same(after.run(IMAGE), before.run(IMAGE))
    served = after.signatures["serving_default"](x=IMAGE)
    assert_same(served["output_0"], before.run(IMAGE))


@settings(max_examples=40)
@given(st.data())
def test_any_pad_keeps_its_output(data):
    shape = data.draw(st.lists(st.integers(1, 4), min_size=1, max_size=5))
    mode = data.draw(st.sampled_from(["CONSTANT", "REFLECT", "SYMMETRIC"]))
    dtype = data.draw(st.sampled_from(["float32", "float16", "float64", "int32", "int64", "int8"]))
    widths = [[data.draw(st.integers(0, n - (mode == "REFLECT"))) for _ in "ab"] for n in shape]
    declared = [data.draw(st.sampled_from([size, size, None])) for size in shape]
    x = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    write_graph(lambda x: tf.pad(x, widths, mode, 7), declared, dtype)
    result = lower("m.pb", "out.pb", "migraphx", verify=False)
    assert not result.refused or (len(shape) == 5 and declared.count(None) > 1)
    assert_same(run_graph("out.pb", x), tf.pad(x, widths, mode, 7))


@pytest.mark.parametrize(
    ("dtype", "mode", "fill"),
    [
        ("int64", "CONSTANT", 2**63 - 1),
        ("bfloat16", "CONSTANT", 1.5),
        ("complex64", "CONSTANT", 1 + 2j),
        ("string", "REFLECT", ""),
    ],
)
def test_other_types(dtype, mode, fill):
    write_graph(lambda x: tf.pad(x, AROUND, mode, fill), (None, 4, 5, 3), dtype)
    result = lower("m.pb", "out.pb", zeros_only())
    assert not result.refused and "bit for bit" in result.verification


@pytest.mark.parametrize("dtype", ["uint8", "bfloat16", "uint32", "uint64", "bool"])
def test_fills_that_migraphx_cannot_read_are_left(dtype):
    write_graph(lambda x: tf.pad(x, AROUND, constant_values=tf.ones((), dtype)), dtype=dtype)
    result = lower("m.pb", "out.pb", "migraphx")
    assert len(result.refused) == 1 and not result.changes


@pytest.mark.parametrize("shape", [IMAGE.shape, (None, 4, 5, 3)])
def test_a_fill_is_stored_as_a_vector(shape):
    """MIGraphX transposes constants of rank 4, and aborts on a float64 of rank 0."""
    lower(write_graph(CALLS["fill"], shape, "float64"), "out.pb", "migraphx")
    tensors = [node.attr["value"].tensor for node in read_graph("out.pb").node]
    assert {len(each.tensor_shape.dim) for each in tensors if each.dtype == tf.float64} == {1}


def test_what_inspect_reports():
    write_graph(lambda x: tf.nn.relu(CALLS["fill"](tf.tanh(x))), (None, 4, 5, 3))
    (pad,) = inspect("m.pb", "migraphx", dialect="migraphx", layout="NHWC").pads
    assert (pad.operator, pad.mode, pad.fill, pad.readers) == ("PadV2", "constant", -1.5, ("Relu",))
    assert (pad.input_shape, pad.output_shape) == ((None, 4, 5, 3), (None, 7, 8, 3))
    assert pad.problems and "pads=[0, 0, 1, 2, 0, 0, 2, 1]" in pad.code


@pytest.mark.parametrize("name", ["m.pbtxt", "m.pb"])
def test_text_stays_text(name):
    write_graph(CALLS["reflect"], name=name, text=True)
    Path(name).write_text(
        "# saved on Windows\n" + Path(name).read_text(), "utf-8-sig", None, "\r\n"
    )
    lower(name, f"out.{name}", "migraphx")
    assert 'op: "ConcatV2"' in Path(f"out.{name}").read_text()


def test_the_suffix_chooses_between_text_and_binary():
    lower(write_graph(CALLS["reflect"]), "out.pbtxt", "migraphx")
    lower("out.pbtxt", "out.pb")
    assert_same(run_graph("out.pb"), CALLS["reflect"](IMAGE))


def test_widths_that_stop_early_are_written_out():
    graph = read_graph(write_graph(CALLS["zero"]))
    tensor = graph.node[1].attr["value"].tensor
    tensor.tensor_content, tensor.int_val[:] = b"", [0, 0, 1]
    Path("m.pb").write_bytes(graph.SerializeToString())
    (pad,) = inspect("m.pb", "migraphx").pads
    assert (
        pad.widths == ((0, 0), (1, 1), (1, 1), (1, 1)) and "reads those as zeros" in pad.problems[0]
    )
    assert not lower("m.pb", "out.pb", "migraphx").refused


@pytest.mark.parametrize(("height", "wrong"), [([1, 1], False), ([0, 2], True)])
def test_rank_five_is_rewritten_only_if_reordering_changes_it(height, wrong):
    write_graph(lambda x: tf.pad(x, [[0, 0], [1, 1], height, [1, 1], [0, 0]]), (None, 2, 3, 4, 2))
    result = lower("m.pb", "out.pb", "migraphx")
    assert not result.refused and bool(result.changes) == wrong
    assert_importable("out.pb")


def test_widths_from_shapes_become_constant_once_the_shape_is_fixed():
    def to_multiple(x):
        return tf.pad(x, [[0, 0], [0, -tf.shape(x)[1] % 3], [0, 0], [0, 0]], "REFLECT")

    write_graph(to_multiple, (None, None, 5, 3))
    (left,) = lower("m.pb", "left.pb", "migraphx").refused
    assert left.widths is None and "run time" in left.plan
    assert not lower("m.pb", "out.pb", "migraphx", shapes={"x": IMAGE.shape}).refused
    assert_same(run_graph("out.pb"), to_multiple(IMAGE))
    assert_importable("out.pb")


def test_clean_up():
    def chain(x):
        mirrored = CALLS["reflect"](CALLS["reflect"](tf.pad(x, [[0, 0]] * 4)))
        return tf.pad(tf.pad(tf.pad(mirrored, AROUND), AROUND), AROUND)

    result = lower(write_graph(chain), "out.pb")
    assert [pad.widths[1] for pad in result.pads] == [(1, 2), (1, 2), (3, 6)]
    assert_same(run_graph("out.pb"), chain(IMAGE))


def test_a_pad_with_two_readers_is_not_merged():
    write_graph(lambda x: tf.reduce_sum(y := tf.pad(x, AROUND)) + tf.pad(y, AROUND))
    assert not lower("m.pb", "out.pb").changes


def test_a_fill_known_only_at_run_time_is_left():
    write_graph(lambda x: tf.pad(x, AROUND, constant_values=tf.reduce_max(x)))
    (left,) = lower("m.pb", "out.pb", "migraphx").refused
    assert "fill is known only at run time" in left.plan


def test_captured_widths_in_branches_and_loops():
    widths = tf.constant(AROUND)

    def call(x):
        def step(i, total):
            return i + 1, total + tf.pad(x, widths, "SYMMETRIC")

        y = tf.cond(
            x[0, 0, 0, 0] > 0, lambda: tf.pad(x, widths, "REFLECT"), lambda: CALLS["fill"](x)
        )
        return tf.while_loop(lambda i, _: i < 2, step, (0, y))[1]

    result = lower(write_saved_model(call), "out", "migraphx")
    assert result.pads_before == 3 and not result.pads
    before, after = tf.saved_model.load("m"), tf.saved_model.load("out")
    for x in (IMAGE, -IMAGE):
        assert_same(after.run(x), before.run(x))


def test_widths_that_a_loop_or_a_caller_changes_are_not_constant():
    inner = tf.function(lambda x, widths: tf.reduce_sum(tf.pad(x, widths, "SYMMETRIC")))

    def call(x):
        def step(total, widths):
            return total + tf.reduce_sum(tf.pad(x, widths, "SYMMETRIC")), widths // 2

        total = inner(x, tf.constant(AROUND)) + inner(x, tf.constant(AROUND) // 2)
        return tf.while_loop(lambda _, w: w[1, 1] > 0, step, (total, tf.constant(AROUND)))[0]

    assert [pad.widths for pad in inspect(write_saved_model(call)).pads] == [None, None]


def test_a_loop_of_tensorflow_1():
    def call(x):
        return v1.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, step(y)), (0, x))[1]

    def step(y):
        return CALLS["reflect"](y)[:, :4, :5]

    v1.disable_control_flow_v2()
    try:
        write_graph(call)
    finally:
        v1.enable_control_flow_v2()
    assert not lower("m.pb", "out.pb", "migraphx").pads
    assert_same(run_graph("out.pb"), step(step(IMAGE)))


def test_a_keras_model_exported_and_frozen():
    keras = pytest.importorskip("keras")
    x = keras.Input(IMAGE.shape[1:])
    y = keras.layers.Conv2D(2, 3)(keras.ops.pad(x, AROUND, "reflect"))
    model = keras.Model(x, keras.layers.ZeroPadding2D(1)(keras.layers.BatchNormalization()(y)))
    model.export("m", verbose=False)
    assert {pad.operator for pad in lower("m", "out", "migraphx").pads} == {"Pad"}
    before, after = tf.saved_model.load("m"), tf.saved_model.load("out")
    assert_same(after.serve(IMAGE), before.serve(IMAGE))
    traced = tf.function(model).get_concrete_function(tf.TensorSpec([None, 4, 5, 3]))
    tf.io.write_graph(convert_variables_to_constants_v2(traced).graph, ".", "m.pb", as_text=False)
    assert "bit for bit" in lower("m.pb", "out.pb", "migraphx").verification


def test_random_nodes_do_not_fail_verification():
    write_graph(lambda x: tf.nn.dropout(CALLS["reflect"](x), 0.5))
    assert "bit for bit" in lower("m.pb", "out.pb", "migraphx").verification


def test_an_operator_from_a_plug_in_survives():
    graph = read_graph(write_graph(lambda x: CALLS["reflect"](tf.tanh(x))))
    graph.node[1].op = "FromAPlugIn"
    Path("m.pb").write_bytes(graph.SerializeToString())
    with pytest.raises(PadError, match="--no-verify"):
        lower("m.pb", "out.pb", "migraphx")
    assert not lower("m.pb", "out.pb", "migraphx", verify=False).pads
    assert graph.node[1] in read_graph("out.pb").node


def test_the_rest_of_a_saved_model_survives():
    def files(folder):
        found = (path for path in Path(folder).rglob("*") if path.is_file())
        return {str(path.relative_to(folder)): path.read_bytes() for path in found}

    write_saved_model(CALLS["reflect"])
    Path("m/assets/words.txt").write_text("pad")
    before = files("m")
    os.mkdir("beside")
    lower("m/saved_model.pb", "beside/saved_model.pb", "migraphx")
    lower("m", "out", "migraphx")
    assert files("m") == before and files("beside").keys() == before.keys()
    changed = {name for name, content in files("out").items() if content != before[name]}
    assert changed == {"saved_model.pb", "fingerprint.pb"}
    old, new = (
        saved_model_pb2.SavedModel.FromString(files(n)["saved_model.pb"]) for n in ("m", "out")
    )
    for each in (old, new):
        each.meta_graphs[0].graph_def.ClearField("library")
    assert old == new


def test_a_model_without_signatures_is_run_through_its_functions():
    module = tf.Module()
    module.small, module.large = tf.function(CALLS["reflect"]), tf.function(CALLS["fill"])
    module.small(IMAGE), module.large(IMAGE)
    tf.saved_model.save(module, "m")
    assert "bit for bit" in lower("m", "out", "migraphx").verification
    assert_same(tf.saved_model.load("out").large(IMAGE), CALLS["fill"](IMAGE))


def test_bad_saved_models_and_outputs():
    write_saved_model(CALLS["reflect"])
    for output, message in [("m/inner", "change the input"), ("out.pb", "written as a folder")]:
        with pytest.raises(PadError, match=message):
            lower("m", output, "migraphx")
    for name in ("variables.data-00000-of-00001", "variables.index"):
        os.remove(f"m/variables/{name}")
        with pytest.raises(PadError, match=f"weights of m are missing: .*{name}"):
            lower("m", "out", "migraphx", verify=False)
    assert os.listdir() == ["m"]


def test_made_up_weights_are_owned_up_to():
    write_saved_model(CALLS["reflect"])
    assert "made-up" not in lower("m", "out", "migraphx").verification
    os.rename("m/saved_model.pb", "graph.pb")
    assert "on made-up weights" in lower("graph.pb", "out.pb", "migraphx").verification


def test_a_model_without_variables_needs_no_checkpoint():
    module = tf.Module()
    module.run = tf.function(CALLS["reflect"], [tf.TensorSpec(IMAGE.shape)])
    tf.saved_model.save(module, "m")
    shutil.rmtree("m/variables")
    assert lower("m", "out", "migraphx").verification.endswith("for 1 set of inputs")


def test_an_empty_input():
    write_graph(CALLS["fill"], (2, 0, 5, 3))
    assert lower("m.pb", "out.pb", "migraphx").refused
    assert "bit for bit" in lower("m.pb", "out.pb", zeros_only()).verification
    assert_same(run_graph("out.pb", IMAGE[:, :0]), CALLS["fill"](IMAGE[:, :0]))


def convolve(x, padding):
    return tf.nn.conv2d(x, tf.ones([3, 3, x.shape[3], 2]), 1, padding)


@pytest.mark.parametrize("shape", [IMAGE.shape, (None, None, None, 3)])
@pytest.mark.parametrize(
    ("call", "misfolds"),
    [
        (lambda x: convolve(tf.pad(x, AROUND), "VALID"), False),
        (lambda x: convolve(tf.pad(x, AROUND), "SAME"), True),
        (lambda x: convolve(tf.identity(tf.pad(x, AROUND)), "SAME"), True),
        (lambda x: convolve(tf.pad(x, [*AROUND[:3], [0, 1]]), "VALID"), True),
        (lambda x: convolve(tf.pad(x, [[1, 0], *AROUND[1:]]), "VALID"), True),
        (lambda x: tf.nn.max_pool2d(tf.pad(x, AROUND), 3, 2, "VALID"), True),
        (lambda x: tf.nn.max_pool2d(tf.pad(tf.nn.relu(x), AROUND), 3, 2, "VALID"), False),
        (lambda x: tf.nn.max_pool2d(tf.pad(tf.nn.relu(x), AROUND), 2, 2, "VALID"), True),
        (lambda x: tf.nn.avg_pool2d(tf.pad(x, AROUND), 3, 2, "VALID"), False),
    ],
)
def test_pads_that_migraphx_would_fold_wrongly_are_rewritten(call, misfolds, shape):
    (pad,) = inspect(write_graph(call, shape), "migraphx").pads
    assert any("folds the Pad" in problem for problem in pad.problems) == misfolds
    result = lower("m.pb", "out.pb", "migraphx")
    assert not result.refused and ("bit for bit" in result.verification) == misfolds


@pytest.mark.skipif("TENSORPAD_SHARED" not in os.environ, reason="needs TENSORPAD_SHARED")
def test_basic_pitch():
    path = Path(os.environ["TENSORPAD_SHARED"], "models", "basic_pitch.saved_model.pb")
    pads = inspect(path).pads
    assert Counter(pad.operator for pad in pads) == {"MirrorPad": 45, "Pad": 110}
    assert all(pad.scope and pad.widths and pad.input_shape for pad in pads)
    result = lower(path, "out.pb", "migraphx")
    assert not result.refused and "bit for bit" in result.verification


@pytest.mark.parametrize("kind", ["binary", "text", "SavedModel"])
def test_damaged_files(kind):
    def call(x):
        return CALLS["int64"](CALLS["fill"](CALLS["Identity"](x)))

    if kind == "SavedModel":
        model = write_saved_model(call)
        statuses = survives_damage("m/saved_model.pb", "--target", "migraphx", model=model)
    else:
        path = write_graph(call, text=kind == "text", name="m.pbtxt" if kind == "text" else "m.pb")
        statuses = survives_damage(path, "--target", "migraphx")
    assert statuses[2] and statuses[1]


@pytest.mark.parametrize(("declared", "length"), [(50, 50), (5000, 5000), (None, 31)])
def test_a_gather_for_a_wide_mirror(declared, length):
    Path("mine.toml").write_text("gather = true\n[modes.constant]")
    widths, x = [[0, 0], [30, 20]], np.arange(length, dtype="f")[None]
    lower(write_graph(lambda x: tf.pad(x, widths, "REFLECT"), (1, declared)), "o.pb", "mine.toml")
    counts = Counter(node.op for node in read_graph("o.pb").node)
    assert 1 <= counts["GatherV2"] <= 2 and counts["StridedSlice"] <= 1
    assert_same(run_graph("o.pb", x), np.pad(x, widths, "reflect"))
