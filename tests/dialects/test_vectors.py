"""Outputs recorded from the real systems, one case a line.

The input is `arange(1, size + 1)` unless a case gives it. A `suspect` case holds a wrong output.
"""

import json
import os
from pathlib import Path

import ml_dtypes  # noqa: F401  (it names bfloat16)
import numpy as np
import pytest

from support.reference import assert_same, reference_pad
from support.strategies import counting
from tensorpad import PadError
from tensorpad.dialects import (
    megengine,
    migraphx,
    mnn,
    nd4j,
    paddle,
    paddle_lite,
    tensorflow,
    translate,
)

RECORDED = Path(__file__).with_name("vectors")
OURS = sorted(path.stem for path in RECORDED.glob("*.jsonl"))
# These hold the numbers of other projects' unit tests, so they are not part of ours.
THEIRS = ("libnd4j", "migraphx")
RANK_CEILINGS = {"megengine": 7, "paddle": 6, "tensorflow": 5}
LACKING_DTYPES = {"megengine": ("float64", "int64"), "paddle": ("float16", "uint8")}
MODES = {"replicate": "edge", "circular": "wrap"}


def load(folder, systems):
    for system in systems:
        lines = (folder / f"{system}.jsonl").read_text().splitlines()
        for number, line in enumerate(lines, 1):
            yield pytest.param(json.loads(line), id=f"{system}-{number}")


def cases():
    yield from load(RECORDED, OURS)
    if shared := os.environ.get("TENSORPAD_SHARED"):
        yield from load(Path(shared, "vectors"), THEIRS)
    else:
        yield pytest.param({}, id="shared", marks=pytest.mark.skip(reason="needs TENSORPAD_SHARED"))


def run(case, x):
    system, name = case["system"], case["call"]
    args = {k: float(v) if v in ("nan", "-inf") else v for k, v in case["args"].items()}
    if "paddings_dtype" in case:
        args["paddings"] = np.array(args["paddings"], case["paddings_dtype"])
    if case.get("pad_is_tensor"):
        args["pad"] = np.array(args["pad"], "int32")
    if system == "libnd4j":
        fill = args["tArgs"] if name == "pad" else []
        return getattr(nd4j, name)(x, args["paddings"], *args["iArgs"], *fill)
    if name == "unsqueeze2+pad3d+squeeze2":
        return paddle_lite.pad3d(x[:, :, None], **args)[:, :, 0]
    if system == "paddlelite":
        return getattr(paddle_lite, name)(x, **args)
    modules = (megengine, migraphx, mnn, paddle, tensorflow)
    return next(m for m in modules if m.__name__.endswith(system)).pad(x, **args)


def right_answer(case, x):
    """What the arguments mean, worked out without the dialects."""
    args = case["args"]
    if case["system"] == "migraphx":
        mode = ("constant", "reflect", "edge")[args["mode"]]
        return reference_pad(x, np.reshape(args["pads"], (2, -1)).T, mode, args["value"])
    widths = next(args[key] for key in ("pad_width", "paddings", "pad") if key in args)
    pairs = np.reshape(widths, (-1, 2)).astype(int).tolist()
    mode = args.get("mode", "constant").lower()
    if "pad3d" in case["call"] or (case["system"] == "paddle" and len(pairs) != x.ndim):
        pairs = pairs[::-1][2 - x.ndim :]
    if case["system"].startswith("paddle") and len(pairs) != x.ndim:
        last = args.get("data_format", "").endswith("C")
        pairs = [[0, 0], *pairs, [0, 0]] if last else [[0, 0], [0, 0], *pairs]
    fill = next((value for key, value in args.items() if "value" in key), None)
    return reference_pad(x, pairs[: x.ndim], MODES.get(mode, mode), fill)


def input_of(case):
    x = counting(case["shape"], case["dtype"])
    if "input" in case:
        x = np.array(case["input"], case["dtype"]).reshape(case["shape"])
    return np.array(x, order=case["order"])


def suits_the_host_kernel(case):
    """Paddle-Lite's `pad2d` takes wider borders on the host than on Arm."""
    if case["call"] != "pad2d":
        return False
    args, (_, *sizes) = case["args"], case["shape"]
    plane = sizes[1:] if args["data_format"] == "NCHW" else sizes[:2]
    pairs = zip(plane, np.reshape(args["paddings"], (2, 2)), strict=True)
    if args["mode"] != "reflect":
        return all(n or not pair.any() for n, pair in pairs)
    return all(before <= 2 * (n - 1) and after < n for n, (before, after) in pairs)


@pytest.mark.parametrize("case", list(cases()))
def test_recorded_case(case):
    x, system, error = input_of(case), case["system"], case.get("error")
    too_high, suspect = x.ndim > RANK_CEILINGS.get(system, 64), case.get("suspect", "")

    # MIGraphX truncates a fill to bool, which was recorded as suspect, but is its rule.
    if error is None and (not suspect or (system, x.dtype) == ("migraphx", bool)):
        out = [float(value) if isinstance(value, str) else value for value in case["out"]]
        assert_same(run(case, x), np.array(out, x.dtype).reshape(case["out_shape"]))
    elif error and (too_high or case["dtype"] in LACKING_DTYPES.get(system, ())):
        assert_same(run(case, x), right_answer(case, x))
    elif error and error != "crash:SIGSEGV" and "note" not in case:
        with pytest.raises(PadError):
            run(case, x)
    elif system == "libnd4j":
        with pytest.raises(PadError, match="negative width"):
            run(case, x)
    elif suits_the_host_kernel(case):
        assert_same(run(case, x), right_answer(case, x))
    elif x.size == 0 and case["args"]["mode"].lower() != "constant":
        with pytest.raises(PadError, match=r"empty|has 0"):
            run(case, x)
    elif any(word in suspect for word in ("limit", "not checked", "dropped")):
        with pytest.raises(PadError, match=r"length \d+ or more|rank"):
            run(case, x)
    else:
        assert_same(run(case, x), right_answer(case, x))


@pytest.mark.parametrize("case", list(load(RECORDED, ["paddlelite_arm"])))
def test_translation_passes_only_what_the_arm_kernel_gets_right(case):
    x = input_of(case)
    arguments = {key: float(v) if v == "-inf" else v for key, v in case["args"].items()}
    is_right = "error" not in case and "suspect" not in case
    try:
        call = translate("paddle_lite", "paddle_lite", **arguments, shape=x.shape, dtype=x.dtype)
    except PadError:
        assert not is_right
    else:
        assert_same(call(x), run(case, x))
        # A Pad of axis 2 alone has a form in each data format, and Arm may take only one.
        assert is_right or call["data_format"] != arguments["data_format"]
