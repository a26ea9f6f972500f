"""The dialects against the real PyTorch, onnxruntime, JAX and OpenCV."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings

import tensorpad as tp
from support import dialect_cases as cases
from support.reference import assert_same
from support.strategies import counting
from tensorpad.dialects import onnx as onnx_dialect
from tensorpad.dialects.common.call import X, code_of


def evaluate(code, errors, **names):
    try:
        return np.asarray(eval(code, names))
    except errors:
        return None


def torch_peer():
    torch = pytest.importorskip("torch")
    errors = (RuntimeError, NotImplementedError)
    return lambda code, x: evaluate(code, errors, torch=torch, x=torch.from_numpy(x))


def xla_peer():
    jax = pytest.importorskip("jax")
    return lambda code, x: evaluate(code, (TypeError, ValueError), jax=jax, x=x)


def opencv_peer():
    cv2 = pytest.importorskip("cv2")

    def peer(code, x):
        result = evaluate(code, cv2.error, cv2=cv2, x=x)
        dropped_channel = result is not None and result.ndim < x.ndim
        return result[..., None] if dropped_channel else result

    return peer


def model_of(node, opset, x):
    from onnx import helper, numpy_helper

    names = ["" if value is None else f"input{at}" for at, value in enumerate(node.inputs)]
    constants = [
        numpy_helper.from_array(v, n) for v, n in zip(node.inputs, names, strict=True) if n
    ]
    kind = helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = helper.make_graph(
        [helper.make_node("Pad", ["x", *names], ["y"], **node.attributes)],
        "pad",
        [helper.make_tensor_value_info("x", kind, [None] * x.ndim)],
        [helper.make_tensor_value_info("y", kind, [None] * x.ndim)],
        constants,
    )
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", opset)])


def run_node(node, opset, x):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    model = model_of(node, opset, x).SerializeToString()
    return onnxruntime.InferenceSession(model, options).run(None, {"x": x})[0]


def onnx_peer():
    pytest.importorskip("onnx")
    state = pytest.importorskip("onnxruntime.capi.onnxruntime_pybind11_state")
    errors = (state.Fail, state.InvalidArgument, state.RuntimeException, state.NotImplemented)

    def pad(x, pads, constant_value=None, axes=None, mode="constant"):
        values = zip((pads, constant_value, axes), ("int64", x.dtype, "int64"), strict=True)
        with np.errstate(over="ignore"):
            inputs = [None if value is None else np.array(value, kind) for value, kind in values]
        return run_node(onnx_dialect.Node({"mode": mode}, inputs), 19, x)

    return lambda code, x: evaluate(code, errors, op=SimpleNamespace(Pad=pad), x=x)


PEERS = {"torch": torch_peer, "onnx": onnx_peer, "xla": xla_peer, "opencv": opencv_peer}
# JAX narrows 64 bits to 32 on entry, and onnxruntime has no Pad kernel for int16.
DTYPES = {"xla": ("float32", "float16", "int32", "bool"), "onnx": ("float32", "float64", "int64")}


def examples(name):
    """JAX compiles every case."""
    return settings(max_examples=settings().max_examples * (1 if name == "xla" else 4))


@pytest.mark.parametrize("name", PEERS)
def test_calls_agree(name):
    comparison = cases.Comparison(name, PEERS[name]())
    examples(name)(given(getattr(cases, name)())(lambda case: comparison.check_call(case)))()
    print(name, dict(comparison.counts))
    assert comparison.counts["equal"] > comparison.counts.total() / 10


@pytest.mark.parametrize("name", PEERS)
def test_emitted_code_gives_the_pad(name):
    comparison = cases.Comparison(name, PEERS[name]())
    pads = cases.pads(dtypes=DTYPES.get(name, cases.DTYPES))
    comparison.check_emit(np.ones((2, 3), "f4"), tp.PadSpec([(1, 0), (2, 1)], fill=2.5))
    assert comparison.counts["emitted calls equal"] == 1
    examples(name)(given(pads)(lambda pad: comparison.check_emit(*pad)))()


@pytest.mark.parametrize("value", [-0.0, 2.0, (2.0,) * 4, (np.nan,) * 4])
def test_opencv_with_more_than_four_channels(value):
    arguments = {"top": 1, "bottom": 0, "left": 0, "right": 0, "value": value}
    code = code_of("cv2.copyMakeBorder", X, 1, 0, 0, 0, 0, value=value)
    case = cases.Case(counting((1, 1, 5)), "copy_make_border", arguments, code)
    cases.Comparison("opencv", opencv_peer()).check_call(case)


def test_the_pad_cases_shipped_in_onnx():
    pytest.importorskip("onnx")
    # Importing the one module registers its cases; collecting all operators takes a minute.
    from onnx import helper
    from onnx.backend.test.case import node as registry

    with warnings.catch_warnings(action="ignore"):
        import onnx.backend.test.case.node.pad  # noqa: F401

    shipped = [c for c in registry._NodeTestCases if c.model.graph.node[0].op_type == "Pad"]
    assert len(shipped) >= 6
    for case in shipped:
        node = case.model.graph.node[0]
        attributes = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
        for values, (wanted,) in case.data_sets:
            given_values = iter(values)
            x, *inputs = (next(given_values) if name else None for name in node.input)
            assert_same(onnx_dialect.pad(x, *inputs, **attributes), wanted)
            opset = case.model.opset_import[0].version
            spec = onnx_dialect.from_node((attributes, inputs), opset, shape=x.shape)
            assert_same(tp.pad(x, spec), wanted)


@pytest.mark.parametrize("opset", [1, 2, 7, 10, 11, 13, 18, 19, 21])
@pytest.mark.parametrize("mode", ["constant", "reflect", "edge"])
def test_onnx_nodes_of_every_opset(opset, mode):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    x, spec = counting((3, 4)), tp.PadSpec([(1, 2), (3, 0)], mode, fill=-1.5)
    node = onnx_dialect.to_node(spec, opset)
    onnx.checker.check_model(model_of(node, opset, x), full_check=True)
    assert onnx_dialect.from_node(node, opset) == spec
    if opset > 1:  # which onnxruntime does not run
        assert_same(run_node(node, opset, x), tp.pad(x, spec))


def test_onnx_code_runs_in_onnx_script():
    op = pytest.importorskip("onnxscript").opset19
    x, spec = counting((2, 3)), tp.PadSpec([(1, 0), (2, -1)], fill=1.5)
    result = eval(str(onnx_dialect.emit(spec)), {"op": op, "x": x})
    assert_same(getattr(result, "value", result), tp.pad(x, spec))
