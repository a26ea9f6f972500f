"""Paddle's `.json` programs, which need no library. `paddle_tools/export.py` saved them."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support.damage import survives_damage
from tensorpad import PadError
from tensorpad.models import inspect, lower

SAVED = Path(__file__).parent / "paddle_tools" / "saved"
PLANE = ((0, 0), (0, 0), (0, 1), (1, 2))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def operators(path):
    (block,) = json.loads(Path(path).read_text())["program"]["regions"][0]["blocks"]
    kinds = (op["#"].partition(".")[2] for op in block["ops"])
    return [kind for kind in kinds if not kind.startswith("full")]


@pytest.mark.parametrize(
    ("name", "mode", "widths", "fill", "problem", "written"),
    [
        ("fill", "constant", PLANE, 1.5, "any fill but zero", ["pad"]),
        ("tensor", "reflect", PLANE, None, "from a tensor", ["reshape", "pad3d", "reshape"]),
        (
            "reflect_nhwc",
            "reflect",
            (*PLANE[1:], (0, 0)),
            None,
            "swaps",
            ["reshape", "pad3d", "reshape"],
        ),
    ],
)
def test_three_operators_are_one_pad(name, mode, widths, fill, problem, written):
    (pad,) = inspect(SAVED / f"{name}.json", "paddle-lite").pads
    assert (pad.mode, pad.widths, pad.fill) == (mode, widths, fill)
    assert problem in " ".join(pad.problems)
    assert not lower(SAVED / f"{name}.json", "out.json", "paddle-lite", verify=False).refused
    assert operators("out.json") == ["data", *written, "fetch"]
    (after,) = inspect("out.json", "paddle-lite").pads
    assert (after.mode, after.widths[:4], after.fill, after.problems) == (mode, widths, fill, ())


def test_pads_in_branches():
    pads = inspect(SAVED / "branches.json", "paddle-lite").refused
    assert [(pad.scope, pad.mode) for pad in pads] == [
        ("block_1", "reflect"),
        ("block_2", "constant"),
    ]


def test_a_folder_keeps_its_other_files():
    os.mkdir("m")
    shutil.copy(SAVED / "weighted.json", "m/inference.json")
    with pytest.raises(PadError, match=r"weights of .* are missing"):
        lower("m", "out", "paddle-lite", verify=False)
    others = {"inference.pdiparams": "weights", "config.json": "{}", "inference.yml": "size: 3"}
    for name, text in others.items():
        Path("m", name).write_text(text)
    os.mkdir("out")
    lower("m", "out", "paddle-lite", verify=False)
    assert {name: Path("out", name).read_text() for name in others} == others
    assert not inspect("out", "paddle-lite").refused


def test_bad_files_and_outputs():
    Path("settings.json").write_text('{"size": 3}')
    with pytest.raises(PadError, match="not a Paddle program"):
        inspect("settings.json")
    with pytest.raises(PadError, match=r"cannot be out\.pdmodel"):
        lower(SAVED / "fill.json", "out.pdmodel", verify=False)
    assert os.listdir() == ["settings.json"]


@pytest.mark.parametrize("name", ["tensor.json", "branches.json"])
def test_damaged_files(name):
    statuses = survives_damage(shutil.copy(SAVED / name, name), "--target", "paddle-lite")
    assert statuses[1] and statuses[2]
