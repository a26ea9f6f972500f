"""The dialects against systems that need environments of their own. Run `.ci/full peers`."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings

from support import dialect_cases as cases
from support import peer_server

ENVIRONMENTS = os.environ.get("TENSORPAD_PEERS")
pytestmark = pytest.mark.skipif(not ENVIRONMENTS, reason="run by .ci/full peers")


class Peer:
    """A system in another process, which is started again if a case kills it."""

    def __init__(self, name, log):
        python = Path(ENVIRONMENTS, name.replace("_", "-"), "bin", "python")
        self.command, self.log = [python, "-I", peer_server.__file__, name], log
        self.start()

    def start(self):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(self.command, 1, None, pipe, pipe, self.log, text=True)

    def __call__(self, code, x):
        print(json.dumps({"code": code, "x": peer_server.encode(x)}), file=self.process.stdin)
        line = self.process.stdout.readline()
        if not line:
            self.process.communicate()
            self.start()
        reply = json.loads(line or "null")
        return None if reply is None else peer_server.decode(reply)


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
            peer.process.communicate()
    print(f"\n{name}: {dict(comparison.counts)}")
    assert comparison.counts["equal"] > 100
    assert comparison.counts["emitted calls equal"] > 100
