"""Real NPU compilers against the profiles. `.ci/full npu` installs them and runs this."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

if "TENSORPAD_COMPILERS" not in os.environ:
    pytest.skip("run by .ci/full npu", allow_module_level=True)

from support.onnx_graphs import Net, spatial
from tensorpad.models import inspect, lower

ENVIRONMENTS = {"qnn-htp": "qnn", "rknn": "rknn", "openvino": "openvino"}
SHARED = os.environ.get("TENSORPAD_SHARED")
TWO = (2, 2)


class Case(NamedTuple):
    widths: list
    mode: str = "constant"
    fill: float | None = None
    axes: list | None = None
    quantized: bool = False
    run_time: bool = False


CASES = {
    "zero": Case(spatial(TWO, TWO)),
    "zero, wider than the kernel": Case(spatial((4, 5), (5, 4))),
    "fill": Case(spatial(TWO, TWO), fill=1.5),
    "reflect": Case(spatial(TWO, TWO), "reflect"),
    "edge": Case(spatial(TWO, TWO), "edge"),
    "wrap": Case(spatial(TWO, TWO), "wrap"),
    "wrap, as a Gather": Case(spatial((0, 0), (100, 100)), "wrap"),
    "channel, zero": Case([(0, 0), TWO, (0, 0), (0, 0)]),
    "channel, reflect": Case([(0, 0), TWO, (0, 0), (0, 0)], "reflect"),
    "negative": Case(spatial((-1, -2), (-2, -1))),
    "constant, mixed signs": Case(spatial((-1, 2), (2, -1))),
    "reflect, mixed signs": Case(spatial((-1, 2), (2, -1)), "reflect"),
    "edge, mixed signs": Case(spatial((-1, 2), (2, -1)), "edge"),
    "axes": Case([TWO, TWO], "reflect", axes=[2, 3]),
    "axes, fill": Case([TWO, TWO], fill=1.5, axes=[2, 3]),
    "widths as an input": Case(spatial(TWO, TWO), "reflect", run_time=True),
    "rank 3": Case(spatial(TWO), "reflect"),
    "rank 5, zero": Case(spatial(TWO, TWO, TWO)),
    "rank 5, fill": Case(spatial(TWO, TWO, TWO), fill=1.5),
    "rank 5, reflect": Case(spatial(TWO, TWO, TWO), "reflect"),
    "rank 5, edge": Case(spatial(TWO, TWO, TWO), "edge"),
    "rank 5, two axes": Case(spatial(TWO, (0, 0), TWO), "reflect"),
    "rank 5, one axis": Case(spatial(TWO, (0, 0), (0, 0)), "wrap"),
    "channels and width, fill": Case([(0, 0), TWO, (0, 0), TWO], fill=1.5),
    "channels and width, reflect": Case([(0, 0), TWO, (0, 0), TWO], "reflect"),
    "batch, fill": Case([TWO, (0, 0), (0, 0), (0, 0)], fill=1.5),
    "batch, edge": Case([TWO, (0, 0), (0, 0), (0, 0)], "edge"),
}
QUANTIZED = {
    f"quantized {name}": CASES[name]._replace(quantized=True)
    for name in (
        "zero",
        "wrap",
        "wrap, as a Gather",
        "reflect, mixed signs",
        "rank 5, reflect",
        "rank 5, edge",
    )
}
MODELS = {"qnn-htp": "style_circular.dynamo.onnx", "rknn": "style_circular.dynamo.opset19.onnx"}
MODELS["openvino"] = MODELS["qnn-htp"]


def cases_for(target):
    return CASES | QUANTIZED if target == "qnn-htp" else CASES


def conv_pad_conv(case, path):
    rank = 4 if case.axes else len(case.widths)
    net, random = Net((1, 8, *[12] * (rank - 2))), np.random.default_rng(0)

    def activation(x):
        return net.requantize(x, 0.05, np.uint8(128)) if case.quantized else x

    def conv(x, channels):
        weights = random.normal(0, 0.1, (8, channels, *[3] * (rank - 2))).astype(np.float32)
        if case.quantized:
            stored = np.rint(weights * 200 + 128).astype(np.uint8)
            weights = net.add("DequantizeLinear", stored, np.float32(0.005), np.uint8(128))
        return activation(net.add("Conv", x, weights))

    x = conv(activation("x"), 8)
    if case.run_time:
        x = net.add("Pad", x, net.input("pads", [8], "int64"), mode=case.mode)
    else:
        fill = None if case.fill is None else np.float32(case.fill)
        x = net.pad(x, case.widths, case.mode, fill, case.axes)
    return net.save(path, conv(activation(x), 8 if case.axes else 8 + sum(case.widths[1])))


class Placement(NamedTuple):
    npu: list
    cpu: list
    log: str

    @property
    def is_whole(self):
        # RKNN leaves a Reshape on the CPU for a 1-D convolution, with or without a Pad.
        return bool(self.npu) and (
            not self.cpu or (set(self.cpu) == {"Reshape"} and "Pad" in self.npu)
        )


def placement(log):
    table = re.findall(r"^D RKNN: \[.*?\] \d+ +(\w+) +\w+ +(NPU|CPU)\b", log, re.M)
    rows = re.findall(r"^@@placed (\w+) (\w+)", log, re.M)
    rows += [(unit, op) for op, unit in table if not op.endswith("putOperator")]
    # RKNN logs each CPU fallback as an "op target" error. Any other error means a failure.
    if "@@end" not in log or re.search(r"^E RKNN: (?!.*op target)", log, re.M):
        rows = []
    return Placement(*([op for u, op in rows if u == unit] for unit in ("NPU", "CPU")), log[-1500:])


def compile_all(target, paths, folder):
    name, found = ENVIRONMENTS[target], []
    python = Path(os.environ["TENSORPAD_COMPILERS"], name, "bin", "python").absolute()
    script = Path(__file__).parent / "compilers" / "compile.py"
    while len(found) < len(paths):  # a crash ends the process, so it may take several
        command = [python, script, name, *paths[len(found) :]]
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output = re.sub(r"\x1b\[[\d;]*m", "", done.stdout.decode(errors="replace"))
        assert "@@begin" in output, output
        found += map(placement, output.split("@@begin")[1:])
    return dict(zip(paths, found, strict=True))


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """For a target and a case: the prediction, and the placements before and after."""
    found = {}

    def get(target, name):
        if target not in found:
            folder, cases = tmp_path_factory.mktemp(target), cases_for(target)
            sources = {
                n: conv_pad_conv(cases[n], folder / f"{i}.onnx") for i, n in enumerate(cases)
            }
            if SHARED:
                sources["style"] = folder / "style.onnx"
                sources["style"].write_bytes(Path(SHARED, "models", MODELS[target]).read_bytes())
            results = {}
            for case, source in sources.items():
                result = source.with_suffix(".lowered.onnx")
                results[case] = result if lower(source, result, target).changes else source
            placed = compile_all(target, sorted({*sources.values(), *results.values()}), folder)
            found[target] = {
                case: (inspect(source, target), placed[source], placed[results[case]])
                for case, source in sources.items()
            }
        return found[target][name]

    return get


@pytest.mark.parametrize(("target", "name"), [(t, n) for t in ENVIRONMENTS for n in cases_for(t)])
def test_prediction_and_rewrite(outcomes, target, name):
    predicted, before, after = outcomes(target, name)
    print(f"\n@ {target} | {name} | {bool(predicted.refused)} | {before[:2]} | {after[:2]}")
    assert bool(predicted.refused) != before.is_whole, before
    assert after.is_whole or cases_for(target)[name].run_time, after


@pytest.mark.skipif(not SHARED, reason="needs TENSORPAD_SHARED")
@pytest.mark.parametrize("target", ENVIRONMENTS)
def test_the_network_with_circular_padding(outcomes, target):
    predicted, before, after = outcomes(target, "style")
    print(f"\n@ {target} | style | {before[:2]} | {after[:2]}")
    assert len(predicted.refused) == 6
    assert before.cpu == ([] if target == "openvino" else ["Pad"] * 6)
    assert after.npu and not after.cpu
    if target == "qnn-htp":
        assert (len(before.npu), len(after.npu)) == (6, 1)
