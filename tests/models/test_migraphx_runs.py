"""Models that `inspect` and `lower` accept must run on the real MIGraphX: `.ci/full migraphx`."""

import os
from collections import Counter
from random import Random

import numpy as np
import pytest

from support.migraphx_models import Case, Reader, draw
from support.peers import ENVIRONMENTS, Peer
from tensorpad.models import inspect, lower

pytestmark = pytest.mark.skipif(not ENVIRONMENTS, reason="run by .ci/full migraphx")
COUNT = int(os.environ.get("TENSORPAD_MIGRAPHX_CASES", 300))
PARSERS = [("onnx", False), ("tensorflow", False), ("tensorflow", True)]

IMAGE, PLANE = (2, 3, 4, 5), [(0, 0), (0, 0), (1, 2), (2, 1)]
BATCH, CHANNELS = [(1, 0), *PLANE[1:]], [(0, 0), (0, 1), *PLANE[2:]]
IN_BOTH_FORMATS = {
    "zeros before a maximum": {"reader": Reader("max")},
    "zeros before a maximum, dynamic": {"reader": Reader("max"), "dynamic": (0,)},
    "a window of zeros": {"reader": Reader("max", 2), "after_relu": True},
    "the batch before a convolution": {"reader": Reader("conv"), "widths": BATCH},
    "channels before a convolution": {"reader": Reader("conv"), "widths": CHANNELS},
    "a convolution's own border": {"reader": Reader("conv", same=True)},
    "a fill before a convolution": {"reader": Reader("conv"), "fill": np.float32(2)},
    "minus infinity": {"fill": np.float32(-np.inf)},
    "float64, dynamic": {"fill": np.float64(0.1), "dtype": "float64", "dynamic": (0,)},
}
ONLY_IN = {
    "onnx": {
        "a negative width": {"widths": [*PLANE[:3], (1, -1)]},
        "reflect with a fill": {"mode": "reflect", "fill": np.float32(0)},
        "edge with axes": {"mode": "edge", "other_storage": True},
        "reflect of one element": {"mode": "reflect", "shape": (2, 3, 1, 5)},
    },
    "tensorflow": {"a fill with is_nhwc": {"fill": np.float32(2), "is_nhwc": True}},
}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """Return a function that says what MIGraphX makes of a file: right, wrong or failed."""

    def run(case, path):
        found = peer(f"run_file(x, {str(path)!r}, {case.is_nhwc})", case.input())
        if found is None:
            return "failed"
        return "right" if matches(found, case.output(), exactly=not case.reader) else "wrong"

    with (tmp_path_factory.mktemp("migraphx") / "peer.log").open("w") as log:
        peer = Peer("migraphx", log)
        yield run
        peer.close()


def matches(found, wanted, exactly):
    if found.shape != wanted.shape:
        return False
    if wanted.dtype == bool:  # MIGraphX returns bools as integers
        return np.array_equal(found.view("uint8") != 0, wanted)
    if exactly:
        return found.dtype == wanted.dtype and found.tobytes() == wanted.tobytes()
    return np.allclose(found, wanted, 1e-5, 1e-5)


def check(case, folder, outcome):
    """Return the outcome for the original, and whether `lower` got it right or reported it."""
    source = case.save(folder)
    result, before = source.with_stem("lowered"), outcome(case, source)
    if not inspect(source, "migraphx").refused:
        assert before == "right", f"inspect passes a model whose run is {before}: {case}"
    if lower(source, result, "migraphx", verify=False).refused:
        return before, "reported"
    after = outcome(case, result)
    assert after == "right", f"lower passes a model whose run is {after}: {case}"
    return before, after


@pytest.mark.parametrize(
    ("format", "name"), [(f, name) for f in ONLY_IN for name in IN_BOTH_FORMATS | ONLY_IN[f]]
)
def test_what_it_mishandles_is_cured(format, name, outcome, tmp_path):
    pytest.importorskip(format)
    case = Case(format, IMAGE, PLANE)._replace(**(IN_BOTH_FORMATS | ONLY_IN[format])[name])
    before, after = check(case, tmp_path, outcome)
    assert before != "right" and after == "right"


@pytest.mark.parametrize("has_reader", [False, True], ids=["alone", "before a window"])
@pytest.mark.parametrize(("format", "is_nhwc"), PARSERS)
def test_random_pads_are_right_or_reported(format, is_nhwc, has_reader, outcome, tmp_path):
    pytest.importorskip(format)
    cases = (draw(Random(seed), format, has_reader, is_nhwc) for seed in range(COUNT))
    counts = Counter(check(case, tmp_path, outcome) for case in cases)
    print(f"\nmigraphx: {format}, {is_nhwc=}, {has_reader=}: {dict(sorted(counts.items()))}")
    # Reporting every model would pass the checks above, so limit how many are reported. Only some
    # dtypes are impossible, and only for the TensorFlow importer.
    reported = sum(count for (_, after), count in counts.items() if after == "reported")
    assert reported <= (COUNT // 4 if format == "tensorflow" and not has_reader else 0)
