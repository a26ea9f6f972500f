"""`--compile` with Qualcomm's HTP and OpenVINO, and the profile against HTP. See .ci/parts/npu."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

if "TENSORPAD_REAL_MODELS" not in os.environ:
    pytest.skip("run by .ci/full npu", allow_module_level=True)

import onnx

from support import toolchain_cases as cases
from support.onnx_graphs import Net, operators
from tensorpad.cli import main
from tensorpad.models import inspect, lower

REAL = Path(os.environ["TENSORPAD_REAL_MODELS"])
EXPORTS = [
    f"{network}.{precision}"
    for network in ("circular", "reflect", "encodec")
    for precision in ("float32", "float16", "qdq")
]


def pads_on_cpu(placement):
    assert not placement.error
    return sorted(each.name for each in placement.on_cpu if each.operator == "Pad")


def assert_predicted_and_cured(source, folder):
    predicted = inspect(source, "qnn-htp")
    result = lower(source, folder / "out.onnx", "qnn-htp", compile=True)
    (before,), (after,) = result.placements_before, result.placements
    print(f"\n@ {source} | {before} | {after}")
    assert sorted(pad.name for pad in predicted.refused) == pads_on_cpu(before)
    assert predicted.ok == (not pads_on_cpu(before))
    assert result.ok and (after.partitions, after.on_cpu) == (1, ())
    return predicted


@pytest.mark.parametrize("name", EXPORTS)
def test_exports(tmp_path, name):
    assert assert_predicted_and_cured(REAL / f"{name}.onnx", tmp_path).pads


@pytest.mark.parametrize("name", cases.CASES)
def test_what_the_toolchain_folds(tmp_path, name):
    build, is_taken = cases.CASES[name]
    source = cases.write(build, tmp_path / "in.onnx")
    assert assert_predicted_and_cured(source, tmp_path).ok == is_taken


@pytest.mark.parametrize(
    ("name", "shapes", "cause"),
    [
        ("piper", None, "--shape can fix"),
        ("piper", {"batch_size": 1, "phonemes": 64}, "NonZero"),
        ("kokoro", {"sequence_length": 32}, "Range"),
    ],
)
def test_models_from_the_hub(name, shapes, cause):
    predicted = inspect(REAL / f"{name}.onnx", "qnn-htp", shapes=shapes)
    found = inspect(REAL / f"{name}.onnx", "qnn-htp", shapes=shapes, compile=True)
    print(f"\n@ {name} {shapes} | {len(predicted.refused)} refused | {found.placements[0]}")
    on_cpu, refused = pads_on_cpu(found.placements[0]), {pad.name for pad in predicted.refused}
    assert on_cpu and not predicted.ok and not found.ok
    # A refused Pad may instead be fused into a convolution, which is then on the CPU too.
    assert all(pad.name in on_cpu or pad.readers == ("Conv",) for pad in predicted.refused)
    assert refused.issuperset(on_cpu)
    assert any(cause in problem for pad in predicted.refused for problem in pad.problems)


def test_piper_is_lowered(tmp_path):
    shapes = {"batch_size": 1, "phonemes": 64}
    result = lower(REAL / "piper.onnx", tmp_path / "out.onnx", "qnn-htp", shapes=shapes)
    assert (result.pads_before, len(result.pads), len(result.refused)) == (58, 46, 7)


@pytest.mark.parametrize("has_names", [True, False])
def test_the_compiler_overrules_a_profile_both_ways(tmp_path, has_names):
    profile, output = tmp_path / "backwards.toml", tmp_path / "out.onnx"
    profile.write_text('compiler = "qnn"\n[modes.wrap]')
    net = Net(cases.SHAPE)
    padded = net.pad(net.add("Neg", net.pad("x", cases.TWO, "wrap")), cases.TWO, "reflect")
    scaled, source = net.add("Mul", padded, np.ones((4, 16, 18), "f")), tmp_path / "in.onnx"
    for node in () if has_names else net.graph.node:
        node.ClearField("name")
    onnx.save(net.model(scaled), source, save_as_external_data=True)
    found = inspect(source, profile, compile=True)
    assert [pad.mode for pad in found.refused] == ["wrap"]
    assert all(pad.overruled for pad in found.pads)
    result = lower(source, output, profile, compile=True)
    assert result.ok and [pad.mode for pad in result.pads] == ["reflect"]


def test_pads_in_a_branch(tmp_path):
    net, branches = Net(cases.SHAPE), {}
    for name, mode in (("then_branch", "wrap"), ("else_branch", "wrap")):
        branch = Net(prefix=name)
        branches[name] = branch.body(
            branch.add("Mul", branch.pad("x", cases.TWO, mode), np.ones((4, 12, 14), "f"))
        )
    source = net.save(tmp_path / "in.onnx", net.add("If", net.input("c", (), "bool"), **branches))
    found = inspect(source, "qnn-htp", compile=True)
    assert len(found.refused) == len(pads_on_cpu(found.placements[0])) == 2


def test_openvino_and_its_telemetry(tmp_path, monkeypatch):
    (tmp_path / "openvino_telemetry.py").write_text(f"open({str(tmp_path / 'sent')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    source, output = REAL / "circular.float32.onnx", tmp_path / "out.onnx"
    options = ["-t", "openvino", "-t", "rknn", "--compile", "--json"]
    first = CliRunner().invoke(main, ["inspect", str(source), *options])
    assert first.exit_code == 1 and "wrap" in json.loads(first.stdout)["placements"][0]["error"]
    second = CliRunner().invoke(main, ["lower", str(source), "-o", str(output), *options])
    found = json.loads(second.stdout)
    assert second.exit_code == 0 and found["placements"][0]["partitions"] == 1
    assert "no compiler to run for rknn" in found["notes"][0] and not operators(output)["Pad"]
    assert not (tmp_path / "sent").exists()


def test_uint8_without_q_and_dq_stays_on_the_cpu(tmp_path):
    source = cases.write(cases.of_type("uint8"), tmp_path / "in.onnx")
    (placement,) = inspect(source, "qnn-htp", compile=True).placements
    refused = sorted(pad.name for pad in inspect(source, "qnn-htp").refused)
    assert refused and refused == pads_on_cpu(placement)


def test_an_empty_input_makes_htp_fail(tmp_path):
    net = Net((1, 4, 0, 8))
    source = net.save(tmp_path / "in.onnx", net.pad(net.add("Sigmoid", "x"), cases.TWO))
    assert inspect(source, "qnn-htp", compile=True).placements[0].error
    assert not inspect(source, "qnn-htp").ok


def test_an_empty_output_makes_htp_fail(tmp_path):
    net = Net((1, 4, 2, 8))
    crop = [(0, 0), (0, 0), (-2, 0), (0, 0)]
    source = net.save(tmp_path / "in.onnx", net.add("Sigmoid", net.pad("x", crop)))
    assert inspect(source, "qnn-htp", compile=True).placements[0].error
    assert not inspect(source, "qnn-htp").ok
