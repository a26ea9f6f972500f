"""The dialect against the `pad` operator of the running MIGraphX. Run `.ci/full migraphx`."""

import numpy as np
import pytest
from hypothesis import given, settings

from support import dialect_cases as cases
from support.peers import ENVIRONMENTS, Peer
from support.reference import assert_same
from support.strategies import counting
from tensorpad import PadSpec
from tensorpad.dialects import migraphx

pytestmark = pytest.mark.skipif(not ENVIRONMENTS, reason="run by .ci/full migraphx")


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    with (tmp_path_factory.mktemp("migraphx") / "peer.log").open("w") as log:
        process = Peer("migraphx", log)

        def run(code, x):
            result = process(code, x)
            # Its true is any byte but 0.
            return result.view("uint8") != 0 if x.dtype == bool and result is not None else result

        yield run
        process.close()


def test_random_calls_and_pads(peer):
    comparison, many = cases.Comparison("migraphx", peer), settings(max_examples=1000)

    def check_emit(pad):
        x, spec = pad
        if spec.fill == spec.fill:  # the C interface cannot pass NaN
            comparison.check_emit(x, spec.replace(mode="constant"))

    many(given(cases.migraphx())(lambda case: comparison.check_call(case)))()
    many(given(cases.pads(dtypes=[*cases.DTYPES, "uint32", "uint64"]))(check_emit))()
    print(f"\nmigraphx: {dict(comparison.counts)}")
    assert comparison.counts["equal"] > 100
    assert comparison.counts["emitted calls equal"] > 100


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("bfloat16", 2.7), ("float16", 1.0009), ("float16", 1e-40), ("int32", 2**31 - 1)],
)
def test_translated_fills_survive_its_conversion(peer, dtype, fill):
    x = counting((2,), dtype)
    call = migraphx.emit(PadSpec([(1, 0)], fill=fill), x.shape, dtype)
    assert_same(peer(str(call), x), np.array([fill, 1, 2]).astype(dtype))


@pytest.mark.parametrize("mode", ["reflect", "edge"])
def test_the_note_about_modes_is_true(peer, mode):
    x = counting((3,))
    call = migraphx.emit(PadSpec([(2, 1)], mode), x.shape, x.dtype)
    assert "ignores the mode" in call.notes[0]
    assert_same(peer(str(call), x), np.pad(x, (2, 1)))
