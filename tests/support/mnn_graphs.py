"""Small MNN models, written by MNN's converter from JSON and run by MNN."""

import json

import _tools  # the converter itself; the package MNN.tools around it reports usage to a server
import MNN
import numpy as np

_TYPES = {"float32": ("DT_FLOAT", "float32s"), "int32": ("DT_INT32", "int32s")}


def convert(*arguments):
    _tools.mnnconvert(["mnnconvert", *map(str, arguments)])


def data(shape, dtype="float32"):
    return np.random.default_rng(3).uniform(-99, 99, shape).astype(dtype)


class Net:
    """Tensor 0 is the input "x". A size of `None` is dynamic."""

    def __init__(self, shape, order="NCHW", dtype="float32"):
        self.ops, self.names, self.dtype = [], [], dtype
        dims = [-1 if size is None else size for size in shape]
        self.add("Input", [], "Input", "x", dims=dims, dtype=_TYPES[dtype][0], dformat=order)

    def add(self, kind, inputs, main_type=None, name=None, **main):
        index = len(self.names)
        self.names.append(name or f"t{index}")
        op = {"type": kind, "name": self.names[-1], "inputIndexes": inputs}
        op["outputIndexes"] = [index]
        self.ops.append(op | ({"main_type": main_type, "main": main} if main_type else {}))
        return index

    def const(self, value, dtype="int32"):
        code, field = _TYPES[dtype]
        values = {field: np.ravel(value).tolist(), "dims": list(np.shape(value))}
        return self.add("Const", [], "Blob", dataType=code, dataFormat="NCHW", **values)

    def pad(self, x, widths, mode="constant", fill=None, name=None):
        inputs = [x, widths if isinstance(widths, int) else self.const(widths)]
        inputs += [] if fill is None else [self.const([fill], self.dtype)]
        return self.add("Padding", inputs, "PadParam", name, mode=mode.upper())

    def conv(self, x, channels, name=None):
        common = {"kernelX": 3, "kernelY": 3, "inputCount": channels, "outputCount": channels}
        weight = (data(9 * channels**2) / 99).tolist()
        parameters = {"common": common, "weight": weight, "bias": [0.5] * channels}
        return self.add("Convolution", [x], "Convolution2D", name, **parameters)

    def save(self, path, **more):
        text = path.with_suffix(".json")
        text.write_text(json.dumps({"oplists": self.ops, "tensorName": self.names} | more))
        convert("-f", "JSON", "--modelFile", text, "--MNNModel", path)
        return path


def as_json(path):
    text = path.with_suffix(".dump.json")
    convert("-f", "MNN", "--modelFile", path, "--JsonFile", text)
    return json.loads(text.read_text())


def kinds(path):
    return [op["type"] for op in as_json(path)["oplists"] if op["type"] not in ("Const", "Input")]


def run(path, x, order="NCHW", source="x", output="y"):
    expr = MNN.expr
    module = MNN.nn.load_module_from_file(str(path), [source], [output])
    plain = expr.NHWC if order == "NHWC" else expr.NCHW
    tensor = expr.const(x, list(x.shape), plain, expr.float if x.dtype.kind == "f" else expr.int)
    (result,) = module.forward([expr.convert(tensor, getattr(expr, order))])
    if result.data_format == expr.NC4HW4:
        result = expr.convert(result, expr.NCHW)
    return np.array(result.read())


def run_session(path, x):
    """Run an NHWC model by the older API, which is the one that apps use with HiAI."""
    interpreter = MNN.Interpreter(str(path))
    session = interpreter.createSession()
    kinds = MNN.Halide_Type_Float, MNN.Tensor_DimensionType_Tensorflow
    interpreter.getSessionInput(session).copyFrom(MNN.Tensor(x.shape, kinds[0], x, kinds[1]))
    interpreter.runSession(session)
    (result,) = interpreter.getSessionOutputAll(session).values()
    host = MNN.Tensor(result.getShape(), *kinds)
    result.copyToHostTensor(host)
    return np.array(host.getNumpyData())
