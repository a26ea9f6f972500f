"""A fair race between calls on a machine that may be busy."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

Call: TypeAlias = Callable[[], object]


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

    Rounds are interleaved and the best counts, because other work only ever adds time. The rest
    before each lets the previous contender's spinning threads go idle.
    """
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, contender in contenders.items():
            if isinstance(contender, Prepared):
                contender.prepare()
                contender = contender.call
            time.sleep(rest_seconds)
            estimate = min(_seconds_per_call(contender, 1), best[name])
            repeats = max(1, int(round_seconds / max(estimate, 1e-7)))
            best[name] = min(best[name], _seconds_per_call(contender, repeats))
    return best


def _seconds_per_call(call: Call, repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats
