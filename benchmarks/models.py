"""The time and memory of `inspect` and `lower`, on a large model and on ones with many Pads.

usage: python benchmarks/models.py [MODEL.onnx]     A model of your own replaces the generated ones.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from tables import duration, print_table

from tensorpad.models import inspect

MODES = ("wrap", "reflect", "constant", "edge")
TARGET = "qnn-htp"
CALLS = {
    "`onnx.load`": "onnx.load(path)",
    "`inspect`": "inspect(path)",
    "`inspect` with a target": f"inspect(path, {TARGET!r})",
    "`lower`, not verified": f"lower(path, output, {TARGET!r}, verify=False)",
}
# Each call gets a new process, so that memory left over from another does not count.
SCRIPT = """
import sys, timeit, onnx
from tensorpad.models import inspect, lower

path, output = sys.argv[1:]
print(min(timeit.repeat(lambda: {call}, "import gc; gc.enable()", number=1, repeat=3)))
"""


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


def peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    """Sample a process's own memory until it ends.

    Linux's record of the peak would include the mapped model file, which is only the page cache.
    """
    peak_kib, status = 0, Path(f"/proc/{process.pid}/status")
    while process.poll() is None:
        if found := re.search(r"RssAnon:\s*(\d+)", status.read_text()):
            peak_kib = max(peak_kib, int(found[1]))
        time.sleep(0.001)
    return peak_kib * 1024 / 1e6


def measure(call: str, path: Path, output: Path) -> str:
    command = [sys.executable, "-c", SCRIPT.format(call=call), path, output]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        peak = peak_megabytes(process)
        return f"{duration(float(process.stdout.read()))}, {peak:,.0f} MB"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        paths = [Path(path) for path in sys.argv[1:]] or [
            pads_and_convolutions(folder / f"{count}.onnx", count, channels)
            for count, channels in ((128, 256), (400, 2), (4000, 2))
        ]
        for path in paths:
            size = path.stat().st_size / 1e6
            model = f"{size:.{0 if size > 10 else 1}f} MB, {len(inspect(path).pads):,} Pads"
            rows.append((model, *(measure(c, path, folder / "out.onnx") for c in CALLS.values())))
    print_table(("Model", *CALLS), rows)


if __name__ == "__main__":
    main()
