"""Targets, built in and written by users."""

import json

import pytest
from click.testing import CliRunner

import tensorpad as tp
from tensorpad.cli import main
from tensorpad.models import list_targets
from tensorpad.models.checks import judge
from tensorpad.models.pads import Pad, Quantization
from tensorpad.models.targets import load_target

RULE = "[modes]\n[[rules]]\neffect = 'refused'\nmessage = 'no'\n"


def verdict(
    target, widths, mode="constant", shape=(1, 4, 8, 8), dtype="float32", fill=None, **more
):
    spec = tp.PadSpec(widths, mode, fill=fill, rank=len(shape), crop_first=True)
    found = judge(Pad("pad", mode, spec, shape, dtype, **more), load_target(target))
    return "refused" if found.problems else "unknown" if found.unknowns else "accepted"


def test_every_target_says_where_it_comes_from():
    assert all(t.description and t.source and t.version != "unknown" for t in list_targets())
    listed = json.loads(CliRunner().invoke(main, ["targets", "--json"]).output)["targets"]
    confirmed = {entry["name"]: entry["confirmed"] for entry in listed}
    assert confirmed["qnn-htp"] and confirmed["rknn"] and not confirmed["hiai"]
    for name in confirmed:
        assert f" {name}: " in CliRunner().invoke(main, ["targets", name]).output


@pytest.mark.parametrize(("name", "limit"), [("rknn", "up to 19"), ("nnapi", "up to rank 4")])
def test_a_target_shows_the_limits_that_are_not_of_pads(name, limit):
    assert limit in CliRunner().invoke(main, ["targets", name]).output


@pytest.mark.parametrize(
    ("target", "arguments", "expected"),
    [
        ("qnn-htp", ({3: -1},), "accepted"),
        ("qnn-htp", ({3: (-1, 1)}, "reflect"), "refused"),
        ("qnn-htp", ({3: 8}, "reflect"), "refused"),
        ("qnn-htp", ({3: 2}, "reflect", (1, 4, 8, None)), "refused"),
        ("openvino", ({3: 2}, "reflect", (1, 4, 8, None)), "unknown"),
        ("tensorrt", ({3: -1},), "refused"),
        ("nnapi", ({3: 1}, "constant", (None, 4, 8, 8)), "refused"),
        ("nnapi", ({1: 1}, "constant", (2, 2), "float16"), "refused"),
        ("coreml", ({5: 1}, "constant", (2,) * 6), "refused"),
        ("coreml", ({1: 1}, "constant", (0, 2)), "refused"),
        ("qnn-htp", ({3: 1}, "edge", (1, 2, 3, 4, 5)), "refused"),
        ("qnn-htp", ({1: 1}, "constant", (2, 2), "float16", 1), "refused"),
        ("rknn", ({3: 9000},), "refused"),
        ("rknn", ({3: 256},), "accepted"),
        ("rknn", ({1: 1, 2: 1},), "unknown"),
        ("hiai", ({3: 1}, "edge"), "refused"),
        ("hiai", ({3: -1},), "unknown"),
        ("nnapi", ({3: 1}, "reflect"), "refused"),
        ("coreml", ({1: 1}, "reflect"), "refused"),
        ("coreml", ({1: 1},), "accepted"),
        ("tensorrt", ({3: 1}, "wrap"), "accepted"),
        ("tensorrt", ({1: 1}, "constant", (2, 2), "uint8"), "refused"),
        ("migraphx", ({3: 1}, "edge", (None, 4, 8, 8)), "refused"),
        ("migraphx", ({1: 1}, "constant", (2, 2), "int64", 2**24 + 1), "refused"),
        ("webnn", ({3: -1},), "refused"),
    ],
)
def test_limits(target, arguments, expected):
    assert verdict(target, *arguments) == expected


def test_a_users_profile(tmp_path):
    path = tmp_path / "mine.toml"
    text = "nonzero_fill = false\r\n[modes.constant]\r\naxes = [2, 3]\r\n"
    path.write_bytes(text.encode("utf-8-sig"))
    quantized = {"dtype": "int8", "quantization": Quantization(0.5, -3, "int8")}
    assert verdict(path, {2: 1}) == verdict(path, {2: 1}, fill=-3, **quantized) == "accepted"
    assert verdict(path, {1: 1}) == verdict(path, {2: 1}, fill=0, **quantized) == "refused"
    assert verdict(path, {2: -1}) == "unknown"
    assert load_target(path).name == "mine"
    path.write_text(f"name = 'camera'\n{text}")
    assert load_target(path).name == "camera"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a table for each mode"),
        ("[modes", "not a valid profile"),
        ("compiler = 'gcc'\n[modes]", "compiler must be one of"),
        ("mode = 1", "unknown key mode"),
        ("[modes.circular]", "did you mean 'wrap'"),
        ("[modes.edge]\nranks = [4]", "lowest, highest"),
        ("[modes.edge]\nnegative = 1", 'true, false or "unknown"'),
        ("[modes.edge]\naxes = ['h']", "must be an integer"),
        ("[modes]\n[[rules]]\nmessage = 'x'", "needs a message and an effect"),
        ("dtypes = ['fp16']\n[modes]", "unknown type 'fp16'"),
        (f"{RULE}other_than_dtypes = ['float']", "unknown type 'float'"),
        (f"{RULE}traits = ['nonzero-fill']", "did you mean 'nonzero_fill'"),
    ],
)
def test_bad_profiles(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(tp.PadError, match=message):
        load_target(tmp_path / "bad.toml")
