"""Runs in a peer's own environment, on Python 3.9 too: evaluates code for `peers.Peer`.

Each line of input holds code and the array `x`. Each line of output holds the result, or null.
"""

import base64
import io
import json
import os
import runpy
import signal
import struct
import sys
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def encode(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return [base64.b64encode(buffer.getvalue()).decode(), array.dtype.name]


def decode(encoded):
    text, dtype = encoded  # the format of `np.save` has no bfloat16
    return np.load(io.BytesIO(base64.b64decode(text))).view(dtype)


def tensorflow_peer(folder):
    import tensorflow as tf

    def pad(x, paddings, **keywords):
        return tf.pad(x, paddings or np.zeros((0, 2), "int32"), **keywords)

    return lambda code, x: eval(code, {"tf": SimpleNamespace(pad=pad), "x": tf.constant(x)}).numpy()


def paddle_peer(folder):
    import paddle

    return lambda code, x: eval(code, {"paddle": paddle, "x": paddle.to_tensor(x)}).numpy()


def megengine_peer(folder):
    import megengine

    megengine.config.async_level = 0  # so that an error belongs to the call that caused it

    def run(code, x):
        return eval(code, {"megengine": megengine, "x": megengine.Tensor(x, x.dtype)}).numpy()

    return run


def mnn_peer(folder):
    import MNN

    expr, path = MNN.expr, str(folder / "pad.mnn")
    kinds = {"float32": expr.float, "int32": expr.int, "uint8": expr.uint8}

    def saved(x, paddings, mode):
        source = expr.placeholder(x.shape, expr.NCHW, x.dtype)
        result = expr.pad(source, paddings, mode)
        source.name, result.name = "x", "y"
        expr.save([result], path)
        return np.fromfile(path, "uint8")

    def pad(x, paddings, mode):
        paddings = expr.const(np.ravel(paddings).tolist(), [len(paddings), 2], expr.NCHW, expr.int)
        if mode != "EDGE":
            return expr.pad(x, paddings, getattr(expr, mode))
        # EDGE exists only in model files. Find the mode's byte, which is 1 in a REFLECT model and 2
        # in a SYMMETRIC one, and set it to 3.
        model = saved(x, paddings, expr.REFLECT)
        model[(model == 1) & (saved(x, paddings, expr.SYMMETRIC) == 2)] = 3
        model.tofile(path)
        return MNN.nn.load_module_from_file(path, ["x"], ["y"]).forward([x])[0]

    def run(code, x):
        data = expr.const(x.ravel().tolist(), list(x.shape), expr.NCHW, kinds[x.dtype.name])
        result = eval(code, {"MNN": MNN, "mnn": SimpleNamespace(pad=pad), "x": data})
        empty = 0 in result.shape
        return np.zeros(result.shape, x.dtype) if empty else np.array(result.read())

    return run


def message(*fields):
    """Protobuf's wire format for (number, value) pairs. Paddle-Lite ships no writer."""

    def varint(number):
        number %= 2**64
        return (
            bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)
        )

    data = b""
    for number, value in fields:
        if isinstance(value, int):
            data += varint(number << 3) + varint(value)
        elif isinstance(value, float):
            data += varint(number << 3 | 5) + struct.pack("<f", value)
        else:
            value = value.encode() if isinstance(value, str) else value
            data += varint(number << 3 | 2) + varint(len(value)) + value
    return data


def program(kind, x, attributes):
    """A `ProgramDesc` of feed, one operator and fetch."""

    def attribute(name, value):
        if isinstance(value, list):
            return message((1, name), (2, 3), *[(6, entry) for entry in value])
        code = [int, float, str].index(type(value))
        return message((1, name), (2, code), (3 + code, value))

    def operator(kind, source, result, attributes):
        ends = [(1, message((1, "X"), (2, source))), (2, message((1, "Out"), (2, result)))]
        return message(*ends, (3, kind), *[(4, attribute(*item)) for item in attributes.items()])

    element = {"int32": 2, "int64": 3, "float32": 5}[x.dtype.name]
    tensor = message((1, 7), (3, message((1, message((1, element), *[(2, -1)] * x.ndim)))))
    variables = [
        message((1, "feed"), (2, message((1, 9))), (3, 1)),
        message((1, "fetch"), (2, message((1, 10))), (3, 1)),
        *[message((1, name), (2, tensor)) for name in "xy"],
    ]
    operators = [
        operator("feed", "feed", "x", {"col": 0}),
        operator(kind, "x", "y", attributes),
        operator("fetch", "y", "fetch", {"col": 0}),
    ]
    block = message((1, 0), (2, -1), *[(3, v) for v in variables], *[(4, o) for o in operators])
    return message((1, block), (4, message((1, 0))))


def paddle_lite_peer(folder):
    from paddlelite import lite

    def runner(kind, fill):
        def run(x, **attributes):
            attributes[fill] = float(attributes.get(fill, 0))
            (folder / "__model__").write_bytes(program(kind, x, attributes))
            config = lite.CxxConfig()
            config.set_model_dir(str(folder))
            config.set_valid_places([lite.Place(lite.TargetType.Host, lite.PrecisionType.FP32)])
            predictor = lite.create_paddle_predictor(config)
            predictor.get_input(0).from_numpy(x)
            predictor.run()
            output = predictor.get_output(0)
            empty = 0 in output.shape()
            return np.zeros(output.shape(), x.dtype) if empty else np.array(output.numpy())

        return run

    fills = {"pad": "pad_value", "pad2d": "pad_value", "pad3d": "value"}
    calls = SimpleNamespace(**{kind: runner(kind, fill) for kind, fill in fills.items()})
    return lambda code, x: eval(code, {"paddle_lite": calls, "x": x})


def migraphx_peer(folder):
    import resource

    api = runpy.run_path(str(Path(__file__).with_name("migraphx_api.py")))
    # Limit the memory, because MIGraphX reads some negative widths as huge unsigned ones.
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))

    def run(code, x):
        operators = SimpleNamespace(op=partial(api["run_operator"], x))
        return eval(code, {"migraphx": operators, "run_file": api["run_file"], "x": x})

    return run


def answer(peer, request):
    try:
        return json.dumps(encode(peer(request["code"], decode(request["x"]))))
    except Exception as error:
        print(request["code"], repr(error), file=sys.stderr)
        return "null"


def answer_in_child(peer, request):
    """For the peers that abort, hang or write out of bounds, where others raise."""
    source, sink = os.pipe()
    child = os.fork()
    if not child:
        signal.alarm(20)
        with open(sink, "w") as pipe:
            pipe.write(answer(peer, request))
        os._exit(0)
    os.close(sink)
    with open(source) as pipe:
        text = pipe.read()
    return "null" if os.waitpid(child, 0)[1] else text


def main(name):
    replies = open(os.dup(1), "w")  # noqa: SIM115
    os.dup2(2, 1)  # the peers print
    with tempfile.TemporaryDirectory() as folder:
        peer = globals()[f"{name}_peer"](Path(folder))
        respond = answer_in_child if name in ("migraphx", "mnn", "paddle_lite") else answer
        for line in sys.stdin:
            print(respond(peer, json.loads(line)), file=replies, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
