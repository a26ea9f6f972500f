"""Models whose Pads need constant folding, and whether Qualcomm's HTP takes them unchanged."""

import numpy as np
from onnx.helper import np_dtype_to_tensor_dtype

from support.onnx_graphs import Net, data, spatial, widths_from_length

SHAPE, TWO = (1, 4, 8, 10), spatial((2, 2), (2, 2))
FLAT = np.array([0, 0, 2, 2] * 2)


def computed(dtype, quantized=False):
    def build(net, x):
        return net.add("Pad", x, widths_from_length(net, x, 4, dtype, quantized), mode="edge")

    return build


def reshaped_by_float16(net, x):
    sizes = net.add(
        "Cast", net.add("Mul", np.float16([1, 4, 5, 8]), np.float16([1, 1, 2, 1])), to=7
    )
    return net.pad(net.add("Reshape", x, sizes), TWO, "edge")


def dequantized_fill(net, x):
    return net.pad(x, TWO, fill=net.add("DequantizeLinear", np.uint8(3), np.float32(1)))


def after(op, *operands, **attributes):
    def build(net, x):
        result = net.add(op, x, *operands, domain="com.microsoft", **attributes)
        return computed("float32")(net, result)

    return build


def disputed_size(net, x):
    return net.pad(
        net.add("Resize", x, "", np.float32([1, 1, 1, 0.7])), spatial((2, 2), (0, 0)), "edge"
    )


def of_type(dtype):
    def build(net, x):
        elem_type = np_dtype_to_tensor_dtype(np.dtype(dtype))
        padded = net.pad(net.add("Cast", x, to=elem_type), TWO, "edge")
        return net.add("Cast", padded, to=1)

    return build


def unused_fill(net, x):
    return net.pad(x, TWO, "reflect", net.add("ReduceMax", x, keepdims=0))


def in_branches(net, x, condition):
    branches = {}
    for name in ("then_branch", "else_branch"):
        branch = Net(prefix=name)
        branches[name] = branch.body(branch.pad(x, TWO, "edge"))
    return net.add("If", condition, **branches)


# name: (a function that builds the Pad, whether HTP accepts it)
CASES = {
    "widths through float32": (computed("float32"), True),
    "widths through float16": (computed("float16"), False),
    "widths through Q and DQ": (computed("float32", quantized=True), False),
    "a shape through float16": (reshaped_by_float16, False),
    "a dequantized fill": (dequantized_fill, False),
    "a size that runtimes dispute": (disputed_size, True),
    "after Gelu": (after("Gelu"), True),
    "com.microsoft's Pad": (lambda net, x: net.add("Pad", x, FLAT, domain="com.microsoft"), False),
    "a wide wrap": (lambda net, x: net.pad(x, spatial((0, 0), (90, 90)), "wrap"), False),
    "bools": (of_type("bool"), False),
    "int32": (of_type("int32"), False),
    "int64": (of_type("int64"), False),
    "blank axes": (lambda net, x: net.add("Pad", x, FLAT, "", "", mode="edge"), False),
    "a run-time fill that is not used": (unused_fill, False),
    "an If that is decided ahead of time": (lambda net, x: in_branches(net, x, True), True),
}


def write(build, path):
    net = Net(SHAPE)
    conv = net.add("Conv", build(net, net.add("Conv", "x", data((4, 4, 1, 1)))), data((4, 4, 3, 3)))
    model = net.model(conv)
    model.graph.output[0].type.tensor_type.elem_type = model.graph.input[
        0
    ].type.tensor_type.elem_type
    path.write_bytes(model.SerializeToString())
    return path
