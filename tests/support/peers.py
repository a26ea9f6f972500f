"""Real systems that run in environments of their own, which `.ci/full` makes."""

import json
import os
import subprocess
from pathlib import Path

from support import peer_server

ENVIRONMENTS = os.environ.get("TENSORPAD_PEERS")


def python_of(name):
    return Path(ENVIRONMENTS, name.replace("_", "-"), "bin", "python")


class Peer:
    """A system in another process, which is started again if a case kills it."""

    def __init__(self, name, log):
        self.command, self.log = [python_of(name), "-I", peer_server.__file__, name], log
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

    def close(self):
        self.process.communicate()
