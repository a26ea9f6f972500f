"""Small TFLite models built with LiteRT's schema, and the real LiteRT and Vela to judge them."""

import csv
import subprocess
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

KINDS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
SCALE = 0.05
ZERO_POINTS = {"int8": -3, "uint8": 125, "int16": 0}


def around(height, width):
    return [(0, 0), height, width, (0, 0)]


def data(shape, dtype="float32", seed=0):
    values = np.random.default_rng(seed).uniform(-120, 120, shape)
    return (values / 60 if dtype.startswith("float") else values + 120 * (dtype == "uint8")).astype(
        dtype
    )


class Net:
    """Tensor 0 is the input. A size of `None` is dynamic. Integer types of 16 bits or fewer are
    quantized."""

    def __init__(self, shape, dtype="float32"):
        self.dtype, self.shapes = dtype, []
        self.graph = schema.SubGraphT([], [0], [], [])
        self.model = schema.ModelT(3, [], [self.graph], None, [schema.BufferT()])
        self.tensor(shape, name="x")

    def tensor(self, shape, dtype=None, value=None, scaling=None, name=None):
        dtype, index = dtype or self.dtype, len(self.shapes)
        tensor = schema.TensorT([size or int(size is None) for size in shape])
        tensor.type, tensor.name = getattr(schema.TensorType, dtype.upper()), name or f"t{index}"
        if None in shape:
            tensor.shapeSignature = [-1 if size is None else size for size in shape]
        tensor.quantization = schema.QuantizationParametersT()
        if scaling or dtype in ZERO_POINTS:
            scale, zero_point = scaling or (SCALE, ZERO_POINTS[dtype])
            tensor.quantization.scale, tensor.quantization.zeroPoint = [scale], [zero_point]
        if value is not None:
            tensor.buffer = self.buffer(np.asarray(value, dtype).tobytes())
        self.graph.tensors.append(tensor)
        self.shapes.append(list(shape))
        return index

    def buffer(self, content):
        self.model.buffers.append(schema.BufferT(np.frombuffer(content, np.uint8)))
        return len(self.model.buffers) - 1

    def ints(self, value, dtype="int32"):
        return self.tensor(np.shape(value), dtype, value)

    def add(self, kind, inputs, shape, options=None, dtype=None, **fields):
        number, codes = getattr(schema.BuiltinOperator, kind), self.model.operatorCodes
        if number not in [code.builtinCode for code in codes]:
            codes.append(schema.OperatorCodeT(min(number, 127), None, 1, number))
        position = [code.builtinCode for code in codes].index(number)
        operator = schema.OperatorT(position, inputs, [self.tensor(shape, dtype)])
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")(**fields)
        self.graph.operators.append(operator)
        return operator.outputs[0]

    def resized(self, x, axis, size):
        return [size if each == axis else old for each, old in enumerate(self.shapes[x])]

    def pad(self, x, widths, mode="constant", fill=None, stored=None):
        shape = [
            None if n is None else n + sum(w) for n, w in zip(self.shapes[x], widths, strict=True)
        ]
        inputs = [x, self.ints(widths) if stored is None else stored]
        if mode != "constant":
            return self.add("MIRROR_PAD", inputs, shape, "MirrorPad", mode=int(mode == "symmetric"))
        if fill is None:
            return self.add("PAD", inputs, shape, "Pad")
        return self.add("PADV2", [*inputs, self.tensor([], value=fill)], shape, "PadV2")

    def gather(self, x, axis, indices):
        shape = self.resized(x, axis, len(indices))
        return self.add("GATHER", [x, self.ints(indices)], shape, "Gather", axis=axis)

    def cut(self, x, axis, start, stop, step=1):
        rank, length = len(self.shapes[x]), len(range(self.shapes[x][axis])[start:stop:step])
        starts, stops, steps = [0] * rank, [0] * rank, [1] * rank
        starts[axis], stops[axis], steps[axis] = start, stop or 0, step
        others = (1 << rank) - 1 - (1 << axis)
        masks = {"beginMask": others, "endMask": others | (stop is None) << axis}
        inputs, shape = [x, *map(self.ints, (starts, stops, steps))], self.resized(x, axis, length)
        return self.add("STRIDED_SLICE", inputs, shape, "StridedSlice", **masks)

    def concat(self, parts, axis, **fields):
        shape = self.resized(parts[0], axis, sum(self.shapes[part][axis] for part in parts))
        return self.add("CONCATENATION", parts, shape, "Concatenation", axis=axis, **fields)

    def by_hand(self, x, widths, mode, form):
        """Pad each axis by a GATHER, or by borders that are sliced backwards or reversed."""
        for axis, (before, after) in enumerate(widths):
            if not before and not after:
                continue
            size = self.shapes[x][axis]
            indices = np.pad(np.arange(size), (before, after), mode).tolist()
            if form == "gather":
                x = self.gather(x, axis, indices)
                continue
            sides = indices[:before], indices[before + size :]
            front, back = ([self._border(x, axis, side, form)] if side else [] for side in sides)
            x = self.concat([*front, x, *back], axis)
        return x

    def _border(self, x, axis, indices, form):
        if form == "negative_stride":
            return self.cut(x, axis, indices[0], indices[-1] - 1 if indices[-1] else None, -1)
        piece = self.cut(x, axis, indices[-1], indices[0] + 1)
        return self.add("REVERSE_V2", [piece, self.ints([axis])], self.shapes[piece], "ReverseV2")

    def conv(self, x, kernel=(3, 3), stride=(1, 1), dilation=(1, 1), depthwise=False):
        batch, *sizes, channels = self.shapes[x]
        windows = zip(sizes, kernel, stride, dilation, strict=True)
        shape = [batch, *(n and (n - (k - 1) * d - 1) // s + 1 for n, k, s, d in windows), channels]
        taps = (1 if depthwise else channels, *kernel, channels)
        if self.dtype in ZERO_POINTS:
            kind, zero_point = ("uint8", 120) if self.dtype == "uint8" else ("int8", 0)
            weights = self.tensor(taps, kind, data(taps, kind, 1), (0.002, zero_point))
            sums = "int64" if self.dtype == "int16" else "int32"
            bias = self.tensor([channels], sums, range(channels), (SCALE * 0.002, 0))
        else:
            weights = self.tensor(taps, value=data(taps, seed=1))
            bias = self.tensor([channels], value=range(channels))
        fields = {"padding": schema.Padding.VALID, "strideH": stride[0], "strideW": stride[1]}
        fields |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
        if depthwise:
            kind, options, fields["depthMultiplier"] = "DEPTHWISE_CONV_2D", "DepthwiseConv2D", 1
        else:
            kind, options = "CONV_2D", "Conv2D"
        return self.add(kind, [x, weights, bias], shape, options, **fields)

    def save(self, path, *outputs):
        self.graph.outputs = list(outputs)
        Path(path).write_bytes(packed(self.model))
        return Path(path)


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def load(path):
    return schema.ModelT.InitFromPackedBuf(Path(path).read_bytes(), 0)


def kinds(path, subgraph=0):
    model = load(path)
    codes = [model.operatorCodes[each.opcodeIndex] for each in model.subgraphs[subgraph].operators]
    return [KINDS[max(code.builtinCode, code.deprecatedBuiltinCode)] for code in codes]


def run(path, *arrays):
    """Return the outputs of LiteRT's reference kernels. Inputs that are not given are seeded."""
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    inputs = interpreter.get_input_details()
    arrays = arrays or [data(entry["shape"], np.dtype(entry["dtype"]).name, 5) for entry in inputs]
    for entry, array in zip(inputs, arrays, strict=True):
        interpreter.resize_tensor_input(entry["index"], array.shape)
    interpreter.allocate_tensors()
    for entry, array in zip(inputs, arrays, strict=True):
        interpreter.set_tensor(entry["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(entry["index"]) for entry in interpreter.get_output_details()]


def vela(program, path, accelerator):
    """Return the operators that Vela leaves on the CPU, and its estimate of the cycles."""
    folder = path.parent / accelerator
    command = [program, path, "--accelerator-config", accelerator, "--output-dir", folder]
    subprocess.run(command, capture_output=True, check=True, timeout=120)
    left = [kind for kind in kinds(folder / f"{path.stem}_vela.tflite") if kind != "CUSTOM"]
    (summary,) = folder.glob(f"{path.stem}_summary*.csv")
    (row,) = csv.DictReader(summary.read_text().splitlines())
    return left, float(row["cycles_total"])
