"""The dialects against systems that need environments of their own. Run `.ci/full peers`."""

import pytest
from hypothesis import given, settings

from support import dialect_cases as cases
from support.peers import ENVIRONMENTS, Peer

pytestmark = pytest.mark.skipif(not ENVIRONMENTS, reason="run by .ci/full peers")


@pytest.mark.parametrize("name", ["tensorflow", "paddle", "mnn", "megengine", "paddle_lite"])
def test_dialect_agrees_with_the_running_system(name, tmp_path):
    with (tmp_path / "peer.log").open("w") as log:
        peer = Peer(name, log)
        comparison = cases.Comparison(name, peer)
        many = settings(max_examples=1000)

        def check_emit(pad):
            x, spec = pad
            # MNN's Python has no way to pass a fill; the recorded vectors cover it.
            comparison.check_emit(x, spec.replace(fill=None) if name == "mnn" else spec)

        try:
            many(given(getattr(cases, name)())(lambda case: comparison.check_call(case)))()
            many(given(cases.pads())(check_emit))()
        finally:
            peer.close()
    print(f"\n{name}: {dict(comparison.counts)}")
    assert comparison.counts["equal"] > 100
    assert comparison.counts["emitted calls equal"] > 100
