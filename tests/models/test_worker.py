"""Whatever native code does in the child, the caller gets an error and can go on."""

import os
import sys
import time

import pytest

from tensorpad.models import worker
from tensorpad.models.worker import WorkerError, isolated


def test_a_crash():
    with pytest.raises(WorkerError, match="it crashed"):
        isolated(os.abort)
    assert isolated(os.getpid) == isolated(os.getpid) != os.getpid()


def test_an_exception_and_stray_output():
    assert isolated(os.write, 1, b"noise") == 5
    with pytest.raises(WorkerError, match="invalid literal"):
        isolated(int, "x")


def test_a_hang(monkeypatch):
    monkeypatch.setattr(worker, "SECONDS", 0.2)
    with pytest.raises(WorkerError, match="did not finish"):
        isolated(time.sleep, 60)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_hunger():
    with pytest.raises(WorkerError, match="MemoryError"):
        isolated(bytes, 1 << 36)
