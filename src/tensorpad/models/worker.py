"""A child process for native code, so that a crash, hang or memory leak cannot end ours."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from tensorpad.core.errors import MissingExtraError, PadError
from tensorpad.models.formats import one_line

T = TypeVar("T")

SECONDS = 120
MEMORY = 4 << 30
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"
_lock = threading.Lock()
# Keyed by the parent's pid, so that a forked process starts a child of its own.
_children: dict[int, "subprocess.Popen[bytes]"] = {}


class WorkerError(PadError):
    """The function raised, or its process died."""


def isolated(
    function: Callable[..., T], *arguments: Any, model_bytes: int = 0, keep: bool = True
) -> T:
    """Return `function(*arguments)`, computed in a child process.

    The child is reused for the next call, unless `keep` is false. The call may take `SECONDS` and
    `MEMORY`, plus one second and 4 MB for each MB of `model_bytes`.
    """
    seconds, memory = SECONDS + (model_bytes >> 20), MEMORY + 4 * model_bytes
    request = pickle.dumps((os.getcwd(), memory, pickle.dumps((function, arguments))))
    with _lock:
        child = _child()
        assert child.stdin and child.stdout
        timer = threading.Timer(seconds, child.kill)
        deadline = time.monotonic() + seconds
        timer.start()
        try:
            child.stdin.write(request)
            child.stdin.flush()
            error, result = pickle.load(child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            if time.monotonic() >= deadline:
                _stop()
                raise WorkerError(f"it did not finish in {seconds} seconds") from None
            status = _stop()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise WorkerError(f"it crashed ({cause})") from None
        except BaseException:
            _stop()  # or the next call would read this call's answer
            raise
        finally:
            timer.cancel()
            if not keep:
                _stop()
    if error is not None:
        raise error
    value: T = result
    return value


def _child() -> "subprocess.Popen[bytes]":
    child = _children.get(os.getpid())
    if child is None or child.poll() is not None:
        _stop()
        child = _children[os.getpid()] = subprocess.Popen(
            [sys.executable, "-c", _START, *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
    return child


@atexit.register
def _stop() -> int:
    child = _children.pop(os.getpid(), None)
    if child is None:
        return 0
    with suppress(OSError), child:
        child.kill()
    return child.wait()


def _serve() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Runtimes print to stdout, which would corrupt the answers.
    for stream in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    while requests.peek(1):
        answers.write(_answer(*pickle.load(requests)))
        answers.flush()


def _answer(folder: str, memory: int, call: bytes) -> bytes:
    try:
        os.chdir(folder)
        _limit_memory(memory)
        function, arguments = pickle.loads(call)
        return pickle.dumps((None, function(*arguments)))
    except (MissingExtraError, WorkerError) as error:
        return pickle.dumps((error, None))
    except Exception as error:
        return pickle.dumps((WorkerError(one_line(error) or type(error).__name__), None))


def _limit_memory(memory: int) -> None:
    if sys.platform == "linux":
        import resource

        memory += (os.cpu_count() or 1) * (32 << 20)  # thread stacks count toward the limit
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (memory if hard < 0 else min(memory, hard), hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
