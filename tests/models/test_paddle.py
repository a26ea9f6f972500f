"""Models saved by Paddle, lowered, and run on Paddle and Paddle-Lite. Run `.ci/full formats`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("paddle")

import paddle
from paddle.base.proto.framework_pb2 import ProgramDesc

import tensorpad as tp
from models.paddle_tools import export
from models.paddle_tools.export import CASES, MODES, PLANE
from support.damage import survives_damage
from tensorpad.models import inspect, lower

PEERS = os.environ.get("TENSORPAD_PEERS")
SUFFIXES = {"json": ".json", "pdmodel": ".pdmodel", "unclipped": ".pdmodel"}
needs_lite = pytest.mark.skipif(not PEERS, reason="run by .ci/full formats")
either_file = pytest.mark.parametrize("kind", ["json", "pdmodel"])


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paddle")
    for kind in SUFFIXES:
        command = [sys.executable, export.__file__, folder / kind, *[kind] * (kind == "unclipped")]
        flags = {"FLAGS_enable_pir_api": str(int(kind == "json"))}
        subprocess.run(command, env=os.environ | flags, check=True)
    return folder


@pytest.fixture
def copy(exported, tmp_path, monkeypatch):
    """Return a function that copies an exported model to the folder `m`."""
    monkeypatch.chdir(tmp_path)
    return lambda kind, name: Path(
        shutil.copytree(exported / kind / name, "m"), f"m{SUFFIXES[kind]}"
    )


def data(shape=PLANE, dtype="float32"):
    first = 2**24 if dtype == "int64" else 1  # beyond what float32 holds
    return np.arange(first, first + np.prod(shape)).reshape(shape).astype(dtype)


def expected(case):
    fill = case.value if case.mode == "constant" else None
    return tp.pad(data(case.shape, case.dtype), case.widths, MODES[case.mode], fill=fill)


def weights_of(path):
    weights = Path(path).with_suffix(".pdiparams")
    if Path(path).suffix == ".pdmodel":  # Paddle needs a weights file, even an empty one
        weights.touch()
    return weights


def on_paddle(path, x):
    """Run a model with Paddle's optimizations, except oneDNN, where `pad` corrupts memory."""
    config = paddle.inference.Config(str(path), str(weights_of(path)))
    config.disable_mkldnn()
    predictor = paddle.inference.create_predictor(config)
    predictor.get_input_handle("x").copy_from_cpu(x)
    predictor.run()
    return predictor.get_output_handle(*predictor.get_output_names()).copy_to_cpu()


def on_lite(path, x):
    """Return the output, or `None` if Paddle-Lite aborts."""
    np.save("x.npy", x)
    weights_of(path)
    python, script = (
        Path(PEERS, "paddle-lite/bin/python"),
        Path(export.__file__).with_stem("run_lite"),
    )
    failed = subprocess.run([python, "-I", script, path, "x.npy", "y.npy"]).returncode
    return None if failed else np.load("y.npy")


@either_file
@pytest.mark.parametrize("name", CASES)
def test_models_keep_their_outputs(copy, kind, name):
    case, path = CASES[name], copy(kind, name)
    (pad,) = inspect(path).pads
    assert (pad.mode, list(pad.widths), pad.dtype) == (MODES[case.mode], case.widths, case.dtype)
    assert pad.fill == (case.value if case.mode == "constant" else None)
    output = Path("out", path.name)
    assert not lower("m", "out", "paddle-lite").refused
    np.testing.assert_array_equal(on_paddle(output, data(case.shape, case.dtype)), expected(case))
    assert not lower("out", "again", "paddle-lite").changes


@either_file
@pytest.mark.parametrize("name", ["fill", "reflect", "circular_dynamic", "replicate_nlc"])
def test_a_target_without_any_pad(copy, kind, name):
    Path("none.toml").write_text("[modes]")
    path, case = copy(kind, name), CASES[name]
    assert not lower(path, path.name, "none.toml").pads
    np.testing.assert_array_equal(on_paddle(path.name, data(case.shape)), expected(case))


@needs_lite
def test_the_swap_of_height_and_width(copy):
    path = copy("unclipped", "constant")
    assert "silently wrong" in inspect(path, "paddle-lite").pads[0].problems[0]
    lower(path, "out.pdmodel", "paddle-lite")
    assert on_lite(path, data()).shape == (1, 1, 6, 5)
    assert on_lite("out.pdmodel", data()).shape == (1, 1, 4, 7)


@needs_lite
@pytest.mark.parametrize("kind", ["pdmodel", "unclipped"])
@pytest.mark.parametrize("name", CASES)
def test_paddle_lite_bears_out_the_verdict(copy, kind, name):
    case, path = CASES[name], copy(kind, name)
    x, problems = data(case.shape, case.dtype), inspect(path, "paddle-lite").pads[0].problems
    is_right = np.array_equal(on_lite(path, x), expected(case))
    # These two kinds of problem mean that the result is right for now, but only because of whether
    # the fusion happens.
    faults = [
        each for each in problems if "XShape" not in each and "happens to be fused" not in each
    ]
    assert is_right == (not faults)
    if problems:
        lower(path, "out.pdmodel", "paddle-lite", verify=False)
        np.testing.assert_array_equal(on_lite("out.pdmodel", x), expected(case))


def with_pad2d(path, paddings, mode, data_format):
    """Turn the one `pad` of a model into a `pad2d`, which Paddle 3 cannot write."""
    program = ProgramDesc.FromString(path.read_bytes())
    (op,) = (op for op in program.blocks[0].ops if op.type == "pad")
    op.type = "pad2d"
    next(each for each in op.attrs if each.name == "paddings").ints[:] = paddings
    for name, value in {"mode": mode, "data_format": data_format}.items():
        op.attrs.add(name=name, type=2, s=value)
    for variable in program.blocks[0].vars:
        if variable.name in op.outputs[0].arguments:
            variable.type.dense_tensor.tensor.dims[:] = [-1] * 4
    path.write_bytes(program.SerializeToString())


@needs_lite
@pytest.mark.parametrize(
    ("paddings", "mode", "data_format", "problem"),
    [
        ([0, 1, 2, 1], "constant", "NCHW", None),
        ([0, 1, 2, 1], "reflect", "NCHW", None),
        ([0, 1, 2, 3], "edge", "NCHW", None),
        ([0, 1, 2, 1], "edge", "NHWC", None),
        ([3, 0, 0, 1], "edge", "NCHW", "on Arm"),
        ([0, 3, 0, 0], "edge", "NHWC", "on Arm"),
        ([0, 0, 1, 5], "reflect", "NCHW", "reads outside"),
        ([1, -1, 0, 1], "constant", "NCHW", "on Arm, a negative"),
        ([0, 0, -1, 2], "reflect", "NHWC", "on Arm, a negative"),
    ],
)
def test_pad2d(copy, paddings, mode, data_format, problem):
    with_pad2d(path := copy("pdmodel", "all_axes"), paddings, mode, data_format)
    spatial = [tuple(paddings[:2]), tuple(paddings[2:])]
    widths = ((0, 0), (0, 0), *spatial) if data_format == "NCHW" else ((0, 0), *spatial, (0, 0))
    right = tp.pad(data(), widths, mode, fill=3 if mode == "constant" else None)
    (pad,) = inspect(path, "paddle-lite").pads
    assert pad.widths == widths and (problem in pad.problems[0] if problem else not pad.problems)
    assert np.array_equal(on_lite(path, data()), right) == (problem != "reads outside")
    assert not lower(path, "out.pdmodel", "paddle-lite").refused
    np.testing.assert_array_equal(on_lite("out.pdmodel", data()), right)


def test_a_fill_of_nan(copy):
    path = copy("json", "even_fill")
    path.write_text(path.read_text().replace('"-INF"', '"NaN"'))  # as Paddle spells it
    lower(path, path.name, "paddle-lite", verify=False)
    right = expected(CASES["even_fill"]._replace(value=np.nan))
    np.testing.assert_array_equal(on_paddle(path.name, data()), right)


def test_branches(copy):
    path = copy("json", "branches")
    assert len({pad.scope for pad in inspect(path, "paddle-lite").refused}) == 2
    assert not lower(path, path.name, "paddle-lite").refused
    for x in (data(), -data()):
        np.testing.assert_array_equal(on_paddle(path.name, x), on_paddle(path, x))


@either_file
def test_clean_up(copy, kind):
    path = copy(kind, "chain")
    (pad,) = lower(path, output := Path(path.name)).pads
    assert pad.widths[2:] == ((3, 0), (0, 3))
    np.testing.assert_array_equal(on_paddle(output, data()), on_paddle(path, data()))


@either_file
def test_weights_follow_the_program(copy, kind):
    path = copy(kind, "weighted")
    output = Path(f"out.v2{path.suffix}")
    assert "bit for bit" in lower(path, output, "paddle-lite").verification
    assert Path("out.v2.pdiparams").read_bytes() == Path("m/m.pdiparams").read_bytes()
    np.testing.assert_array_equal(on_paddle(output, data()), on_paddle(path, data()))
    os.remove("m/m.pdiparams")
    with pytest.raises(tp.PadError, match=r"weights of .* are missing"):
        lower(path, "other", "paddle-lite")


@either_file
def test_damaged_files(copy, kind):
    path = copy(kind, "weighted")
    if kind == "pdmodel":  # most of the file is Python's call stacks
        program = ProgramDesc.FromString(path.read_bytes())
        for attribute in (each for op in program.blocks[0].ops for each in op.attrs):
            attribute.ClearField("strings")
        program.ClearField("op_version_map")
        path.write_bytes(program.SerializeToString())
    statuses = survives_damage(path, "--target", "paddle-lite")
    assert statuses[2] and statuses[0]
