"""Small ONNX models for tests, and onnxruntime as their judge."""

from collections import Counter

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Net:
    """Builds a graph. An input of a node is a value's name, or data that becomes an initializer."""

    def __init__(self, shape=None, dtype="float32", opset=19, prefix=""):
        self.graph, self.opset, self.prefix = onnx.GraphProto(name="net"), opset, prefix
        self.functions, self.domains = [], {}
        if shape is not None:
            self.input("x", shape, dtype)

    def input(self, name, shape, dtype="float32"):
        self.graph.input.append(typed(name, shape, dtype))
        return name

    def constant(self, data):
        name = f"{self.prefix}c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(data), name))
        return name

    def add(self, op, *inputs, outputs=1, **attributes):
        names = [entry if isinstance(entry, str) else self.constant(entry) for entry in inputs]
        name = f"{self.prefix}{op.lower()}{len(self.graph.node)}"
        results = [f"{name}_{index}" for index in range(outputs)]
        self.graph.node.append(helper.make_node(op, names, results, name, **attributes))
        if domain := attributes.get("domain"):
            self.domains[domain] = 1
        return results[0] if outputs == 1 else results

    def pad(self, x, widths, mode="constant", fill=None, axes=None):
        flat = [pair[side] for side in (0, 1) for pair in widths]
        if self.opset < 11:
            return self.add("Pad", x, pads=flat, mode=mode, value=fill and float(fill))
        inputs = [x, np.array(flat, np.int64), "" if fill is None else fill]
        inputs += [] if axes is None else [np.array(axes, np.int64)]
        return self.add("Pad", *inputs[: 2 if fill is None and axes is None else 4], mode=mode)

    def requantize(self, x, scale, zero_point):
        parameters = self.constant(np.float32(scale)), self.constant(zero_point)
        return self.add("DequantizeLinear", self.add("QuantizeLinear", x, *parameters), *parameters)

    def body(self, *outputs):
        self.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        return self.graph

    def model(self, *outputs):
        opsets = [helper.make_opsetid(*item) for item in ({"": self.opset} | self.domains).items()]
        model = helper.make_model(
            self.body(*outputs), opset_imports=opsets, ir_version=9, functions=self.functions
        )
        inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.output
        for output, found in zip(model.graph.output, inferred, strict=True):
            output.CopyFrom(found)
        return model

    def save(self, path, *outputs):
        onnx.save(self.model(*outputs), path)
        return path


def widths_from_length(net, x, divisor, dtype, quantized=False):
    """Widths that bring the last of four axes to a multiple, by way of floats as exporters do."""
    length, int64 = net.add("Gather", net.add("Shape", x), [3]), onnx.TensorProto.INT64
    real = net.add("Cast", length, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    real = net.requantize(real, 1, np.uint8(0)) if quantized else real
    count = net.add(
        "Cast", net.add("Ceil", net.add("Div", real, np.array([divisor], dtype))), to=int64
    )
    missing = net.add("Sub", net.add("Mul", count, [divisor]), length)
    return net.add("Concat", [0] * 7, missing, axis=0)


def typed(name, shape, dtype="float32"):
    elem_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, elem_type, shape)


def spatial(*pairs):
    return [(0, 0), (0, 0), *pairs]


def data(shape, dtype="float32", seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    low = 0 if np.dtype(dtype).kind == "u" else -9
    return np.random.default_rng(seed).integers(low, 10, shape).astype(dtype)


def run(path, x=None, **feed):
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    return session.run(None, feed if x is None else feed | {"x": x})


def assert_same_outputs(first, second, x=None, tolerance=0.0, **feed):
    for a, b in zip(run(first, x, **feed), run(second, x, **feed), strict=True):
        np.testing.assert_allclose(b, a, rtol=tolerance, atol=tolerance, strict=True)


def operators(path):
    """Count the nodes by type, in subgraphs and functions too."""

    def walk(nodes):
        for node in nodes:
            yield node.op_type
            for attribute in node.attribute:
                yield from walk(attribute.g.node)

    model = onnx.load(path, load_external_data=False)
    return Counter(op for body in (model.graph, *model.functions) for op in walk(body.node))
