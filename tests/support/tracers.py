"""Every tracer behind one interface: trace a function of one matrix, and run it on others.

The matrix's first axis is dynamic, and the graph returns NumPy arrays.
"""

import io
import warnings

import numpy as np
import pytest

LEAST, MOST = 5, 40  # the range of the dynamic length, for tracers that take one


def module(function):
    torch = pytest.importorskip("torch")

    class Calling(torch.nn.Module):
        def forward(self, x):
            return function(x)

    return Calling().eval()


def _on_tensors(graph):
    torch = pytest.importorskip("torch")
    return lambda array: [result.numpy() for result in graph(torch.tensor(array))]


def _on_onnxruntime(model):
    session = pytest.importorskip("onnxruntime").InferenceSession(model)
    return lambda array: session.run(None, {"x": array})


def _dynamic_rows():
    return [{0: pytest.importorskip("torch").export.Dim("rows", min=LEAST, max=MOST)}]


def jit_trace(function, example):
    torch = pytest.importorskip("torch")
    with warnings.catch_warnings(action="error", category=torch.jit.TracerWarning):
        return _on_tensors(torch.jit.trace(module(function), torch.tensor(example)))


def onnx_by_trace(function, example):
    torch, file = pytest.importorskip("torch"), io.BytesIO()
    pytest.importorskip("onnx")
    options = {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": [0]}}
    torch.onnx.export(module(function), (torch.tensor(example),), file, **options)
    return _on_onnxruntime(file.getvalue())


def onnx_by_export(function, example):
    torch = pytest.importorskip("torch")
    pytest.importorskip("onnxscript")
    options = {"dynamic_shapes": _dynamic_rows(), "verbose": False}
    program = torch.onnx.export(module(function), (torch.tensor(example),), **options)
    return _on_onnxruntime(program.model_proto.SerializeToString())


def export(function, example, strict=False):
    torch = pytest.importorskip("torch")
    options = {"dynamic_shapes": _dynamic_rows(), "strict": strict}
    program = torch.export.export(module(function), (torch.tensor(example),), **options)
    return _on_tensors(program.module())


def strict_export(function, example):
    return export(function, example, strict=True)


def torch_compile(function, example):
    torch = pytest.importorskip("torch")
    torch._dynamo.reset()
    return _on_tensors(torch.compile(function, backend="eager", fullgraph=True, dynamic=True))


def fx(function, example):
    return _on_tensors(pytest.importorskip("torch").fx.symbolic_trace(module(function)))


def jax_export(function, example):
    jax = pytest.importorskip("jax")
    shape = jax.export.symbolic_shape(f"rows, {example.shape[1]}")
    exported = jax.export.export(jax.jit(function))(jax.ShapeDtypeStruct(shape, example.dtype))
    return lambda array: [np.asarray(result) for result in exported.call(array)]


def tensorflow_function(function, example):
    tf = pytest.importorskip("tensorflow")
    spec = tf.TensorSpec([None, example.shape[1]], example.dtype)
    graph = tf.function(function).get_concrete_function(spec)
    return lambda array: [result.numpy() for result in graph(tf.constant(array))]


TRACERS = [
    jit_trace,
    onnx_by_trace,
    onnx_by_export,
    export,
    strict_export,
    torch_compile,
    fx,
    jax_export,
    tensorflow_function,
]
