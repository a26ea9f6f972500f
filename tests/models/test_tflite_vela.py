"""The real Vela judges what `inspect --target` predicts and what `lower --target` writes."""

import json
import math
import os
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

pytest.importorskip("ai_edge_litert")

from support.tflite_graphs import Net, around, vela
from tensorpad.cli import main
from tensorpad.models import VerificationError, inspect, lower

# Vela 4.2 needs an environment of its own; TENSORPAD_VELA4 is the path of its program.
PROGRAMS = {"": Path(sys.executable).with_name("vela"), "vela4": os.environ.get("TENSORPAD_VELA4")}
ACCELERATORS = {"u55": "ethos-u55-128", "u65": "ethos-u65-256", "u85": "ethos-u85-256"}
TARGETS = ["ethos-u55", "ethos-u65", "ethos-u85", "ethos-u55-vela4", "ethos-u65-vela4"]
SHAPE, NONE, TWO = (1, 8, 8, 8), (0, 0), around((2, 2), (2, 2))
CHANNELS = [NONE, NONE, NONE, (3, 2)]


def reshaped(shape, widths, mode="constant"):
    def build(net, x):
        padded = net.pad(net.add("RESHAPE", [x, net.ints(shape)], shape), widths, mode)
        image = [1, math.prod(net.shapes[padded][:-2]), *net.shapes[padded][-2:]]
        return net.add("RESHAPE", [padded, net.ints(image)], image)

    return build


# Each of these Pads is placed between two convolutions.
COMMON = {
    "edge as GATHER": lambda net, x: net.by_hand(x, TWO, "edge", "gather"),
    "reflect by negative strides": lambda net, x: net.by_hand(x, TWO, "reflect", "negative_stride"),
    "symmetric by REVERSE_V2": lambda net, x: net.by_hand(x, TWO, "symmetric", "reverse"),
    "SAME": lambda net, x: net.pad(x, around((1, 1), (1, 1))),
    "fill": lambda net, x: net.pad(x, TWO, fill=7),
    "two mirrors": lambda net, x: net.pad(
        net.pad(x, around((2, 2), NONE), "reflect"), around(NONE, (2, 2)), "reflect"
    ),
}
RARE = {
    "wrap as GATHER": lambda net, x: net.by_hand(x, TWO, "wrap", "gather"),
    "reflect as GATHER": lambda net, x: net.by_hand(x, TWO, "reflect", "gather"),
    "edge by 1 as GATHER": lambda net, x: net.by_hand(x, around((1, 1), (1, 1)), "edge", "gather"),
    "zero": lambda net, x: net.pad(x, TWO),
    "two zeros": lambda net, x: net.pad(net.pad(x, around((1, 1), NONE)), TWO),
    "zero point as PADV2": lambda net, x: net.pad(x, TWO, fill=-3),
    "reflect": lambda net, x: net.pad(x, TWO, "reflect"),
    "symmetric": lambda net, x: net.pad(x, TWO, "symmetric"),
    "channels": lambda net, x: net.pad(x, CHANNELS),
    "channels, then SAME": lambda net, x: net.pad(net.pad(x, CHANNELS), around((1, 1), (1, 1))),
    "channels, then less than SAME": lambda net, x: net.pad(
        net.pad(x, CHANNELS), around((1, 0), (1, 0))
    ),
    "channels reflected": lambda net, x: net.pad(x, CHANNELS, "reflect"),
    "rank 2": reshaped([64, 8], [(1, 1), NONE]),
    "rank 3 reflected": reshaped([8, 8, 8], [(2, 2), (2, 2), NONE], "reflect"),
    "rank 5": reshaped([1, 2, 4, 8, 8], [NONE, NONE, (2, 2), (2, 2), NONE]),
}
CASES = COMMON | RARE
rare = pytest.mark.skipif(not os.environ.get("TENSORPAD_VELA_ALL"), reason="run by .ci/full tflite")


def compiler(target):
    _, unit, *release = target.split("-")
    program = PROGRAMS["".join(release)]
    if not release:
        pytest.importorskip("ethosu.vela")
    elif not program:
        pytest.skip("run by .ci/full tflite")
    return lambda path: vela(program, path, ACCELERATORS[unit])


def between_convolutions(path, build, shape=SHAPE):
    net = Net(shape, "int8")
    padded = build(net, net.conv(0, (1, 1)))
    return net.save(path, net.conv(padded, (3, 3) if net.shapes[padded][1] != 1 else (1, 3)))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("case", [*COMMON, *(pytest.param(name, marks=rare) for name in RARE)])
def test_vela_agrees(tmp_path, case, target):
    compile_model = compiler(target)
    path, output = between_convolutions(tmp_path / "m.tflite", CASES[case]), tmp_path / "o.tflite"
    on_cpu, cycles = compile_model(path)
    assert bool(inspect(path, target).refused) == bool(on_cpu)
    if case == "edge as GATHER":
        assert on_cpu == ["GATHER", "GATHER"]
    result = lower(path, output, target)
    assert bool(result.refused) == (case == "rank 5" and target.endswith("vela4"))
    if result.changes:
        left, cycles_now = compile_model(output)
        assert not left
        assert on_cpu or 0 < cycles_now <= cycles


@pytest.mark.parametrize("target", ["ethos-u55", "ethos-u55-vela4"])
def test_a_dynamic_batch(tmp_path, target):
    compile_model = compiler(target)
    path = between_convolutions(tmp_path / "m.tflite", CASES["edge as GATHER"], (None, *SHAPE[1:]))
    assert not lower(path, tmp_path / "o.tflite", target).refused
    assert not compile_model(tmp_path / "o.tflite")[0]


@pytest.mark.parametrize("name", ["edge.gather", "reflect.sliced", "symmetric.reversed"])
def test_models_from_the_real_converter(tmp_path, name):
    compile_model, path = compiler("ethos-u55"), tmp_path / "m.tflite"
    path.write_bytes((Path(__file__).with_name("converted") / f"{name}.int8.tflite").read_bytes())
    assert len(compile_model(path)[0]) == 2
    assert not lower(path, tmp_path / "o.tflite", "ethos-u55").refused
    assert not compile_model(tmp_path / "o.tflite")[0]


def test_a_dynamic_image_needs_its_shape_fixed(tmp_path):
    compile_model, output = compiler("ethos-u85"), tmp_path / "o.tflite"
    path = between_convolutions(tmp_path / "m.tflite", CASES["fill"], (1, None, None, 8))
    assert lower(path, output, "ethos-u85").refused and "PADV2" in compile_model(output)[0]
    assert not lower(path, output, "ethos-u85", shapes={"x": SHAPE}).refused
    assert not compile_model(output)[0]


def test_compile_reports_what_vela_does(tmp_path):
    compile_model, output = compiler("ethos-u55"), tmp_path / "o.tflite"
    path = between_convolutions(tmp_path / "m.tflite", CASES["reflect by negative strides"])
    arguments = ["lower", str(path), "-o", str(output), "-t", "ethos-u55", "--compile", "--json"]
    done = CliRunner().invoke(main, arguments)
    found = json.loads(done.stdout)
    (before,), (after,) = found["placements_before"], found["placements"]
    assert [each["operator"] for each in before["on_cpu"]] == compile_model(path)[0] != []
    assert (done.exit_code, after["partitions"], after["on_cpu"]) == (0, 1, [])
    assert done.stderr.count("compiling") == 2


def test_the_compiler_overrules_a_profile_both_ways(tmp_path):
    compiler("ethos-u55")
    profile = tmp_path / "backwards.toml"
    profile.write_text('compiler = "vela"\naccelerator = "ethos-u55-128"\n[modes.edge]')

    def build(net, x):
        return net.pad(net.conv(CASES["edge as GATHER"](net, x)), TWO, "reflect")

    path = between_convolutions(tmp_path / "m.tflite", build)
    assert [pad.mode for pad in inspect(path, profile).refused] == ["reflect"]
    found = inspect(path, profile, compile=True)
    assert [pad.mode for pad in found.refused] == ["edge", "edge"]
    assert all(pad.overruled for pad in found.pads)
    result = lower(path, tmp_path / "o.tflite", profile, compile=True)
    assert result.ok and [pad.mode for pad in result.pads] == ["reflect"]


def test_a_result_that_places_worse_is_not_written(tmp_path):
    compiler("ethos-u55")
    net, output = Net((1, 8, 12, 8), "int8"), tmp_path / "o.tflite"
    path = net.save(tmp_path / "m.tflite", net.pad(0, around(NONE, (9, 9)), "reflect"))
    for name, text in {"vela": "based_on = 'ethos-u55'", "other": "[modes]"}.items():
        (tmp_path / f"{name}.toml").write_text(f"gather = true\n{text}")
    targets = [tmp_path / "vela.toml", tmp_path / "other.toml"]
    with pytest.raises(VerificationError, match=r"worse \(0 partitions, 1 operator on the CPU"):
        lower(path, output, targets, compile=True)
    assert not output.exists()


def test_slices_that_the_compiler_refuses_too_are_not_kept(tmp_path):
    compiler("ethos-u55")
    net, profile = Net(SHAPE), tmp_path / "hopeful.toml"
    profile.write_text('compiler = "vela"\n[modes.reflect]')
    path = net.save(tmp_path / "m.tflite", net.pad(0, TWO, "reflect"))
    result = lower(path, tmp_path / "o.tflite", profile, compile=True)
    assert not result.changes and result.refused[0].overruled
