"""Timing of several calls against each other, on a machine that may be busy."""

import math
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

Call: TypeAlias = Callable[[], object]
_LONG_SECONDS = 0.1  # a call this long needs no warm-up


class Prepared(NamedTuple):
    """A call that needs an untimed step, such as a thread setting, before each round."""

    prepare: Call
    call: Call


def race(
    contenders: Mapping[str, Call | Prepared],
    rounds: int = 5,
    round_seconds: float = 0.01,
    rest_seconds: float = 0.01,
) -> dict[str, float]:
    """Return each contender's seconds per call.

    The contenders take turns, and each one's fastest round counts, because other work on the
    machine can only add time. A pause of `rest_seconds` before each turn lets the previous
    contender's threads stop spinning.
    """
    best = dict.fromkeys(contenders, math.inf)
    for _ in range(rounds):
        for name, contender in contenders.items():
            if isinstance(contender, Prepared):
                contender.prepare()
                contender = contender.call
            time.sleep(rest_seconds)
            seconds = _seconds_per_call(contender, 1)
            estimate = min(seconds, best[name])
            if estimate < _LONG_SECONDS or best[name] == math.inf:  # a first call may set things up
                repeats = max(1, int(round_seconds / max(estimate, 1e-7)))
                seconds = _seconds_per_call(contender, repeats)
            best[name] = min(best[name], seconds)
    return best


def _seconds_per_call(call: Call, repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats
