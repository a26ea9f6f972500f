"""How the time of `inspect` and `lower` depends on a model's size and on its number of Pads.

usage: python benchmarks/models.py [MODEL.onnx]     A model of your own replaces the 300 MB one.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tensorpad.bench.timing import race
from tensorpad.models import inspect, lower

MODES = ("wrap", "reflect", "constant", "edge")


def pads_and_convolutions(path: Path, count: int, channels: int) -> Path:
    """Write a chain of `count` Pads, each with its own widths tensor and convolution."""
    shape = [1, channels, 8, 8]
    weights = np.full((channels, channels, 3, 3), 1 / (9 * channels), np.float32)
    graph = onnx.GraphProto(name="chain")
    graph.input.append(helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT, shape))
    graph.output.append(helper.make_tensor_value_info(f"x{count}", onnx.TensorProto.FLOAT, shape))
    for i in range(count):
        graph.initializer.append(numpy_helper.from_array(np.array([0, 0, 1, 1] * 2), f"p{i}"))
        graph.initializer.append(numpy_helper.from_array(weights, f"w{i}"))
        graph.node.append(helper.make_node("Pad", [f"x{i}", f"p{i}"], [f"y{i}"], mode=MODES[i % 4]))
        graph.node.append(helper.make_node("Conv", [f"y{i}", f"w{i}"], [f"x{i + 1}"]))
    opsets = [helper.make_opsetid("", 19)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
    return path


def against_loading(path: Path) -> None:
    times = race(
        {
            "onnx.load": partial(onnx.load, path),
            "inspect": partial(inspect, path),
            "inspect --target": partial(inspect, path, "nnapi"),
        },
        rounds=3,
    )
    print(f"{path.stat().st_size / 1e6:.0f} MB, {len(inspect(path).pads)} Pads")
    for name, seconds in times.items():
        print(f"  {name:20}{seconds:8.3f} s{seconds / times['onnx.load']:7.2f}x")


def against_count(folder: Path) -> None:
    paths = {n: pads_and_convolutions(folder / f"{n}.onnx", n, 2) for n in (1_000, 10_000)}
    output = folder / "out.onnx"
    calls = {
        "inspect": inspect,
        "inspect --target": lambda path: inspect(path, "qnn-htp"),
        "lower --no-verify": lambda path: lower(path, output, "qnn-htp", verify=False),
    }
    print(f"{'Pads':22}{'1,000':>10}{'10,000':>10}")
    for name, call in calls.items():
        few, many = race({str(n): partial(call, p) for n, p in paths.items()}, rounds=1).values()
        print(f"  {name:20}{few:8.3f} s{many:8.3f} s{many / few:7.1f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if sys.argv[1:]:
            against_loading(Path(sys.argv[1]))
        else:
            against_loading(pads_and_convolutions(folder / "large.onnx", 128, 256))
            against_count(folder)
