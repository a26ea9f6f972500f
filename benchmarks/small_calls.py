"""Small calls with arguments that Python has to parse, against `np.pad` or `jnp.pad`."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from tables import print_groups

import tensorpad as tp
from tensorpad.bench.timing import race
from tensorpad.dialects.numpy import pad as drop_in

PLANE = np.arange(64, dtype="float32").reshape(8, 8)
WORDS = PLANE.astype("U4")


def numpy_cases():
    """Yield a name, the arguments, and the keywords."""
    yield "list", (PLANE[0].tolist(), 2), {}
    yield "list, edge", (PLANE[0].tolist(), 2, "edge"), {}
    yield "nested lists, reflect", (PLANE.tolist(), 2, "reflect"), {}
    yield "list, two constants", (PLANE[0].tolist(), 2), {"constant_values": (1, 2)}
    yield "strings", (WORDS, 1), {"constant_values": "pad"}
    yield "strings, not ASCII", (WORDS[0], 1), {"constant_values": "né"}
    yield "bytes", (WORDS[0].astype("S4"), 1), {"constant_values": b"pad"}
    yield "StringDType", (WORDS.astype("T"), 1), {"constant_values": "pad"}
    yield "objects", (WORDS.astype(object), 1), {"constant_values": "pad"}
    yield "objects, edge", (WORDS[0].astype(object), 1, "edge"), {}
    yield "dates", (np.zeros(8, "M8[D]"), 1), {"constant_values": np.datetime64("2020-01-01")}
    yield "two constants", (PLANE, 1), {"constant_values": (1, 2)}
    for rank in range(1, 9):
        sides = [(2 * axis + 1, 2 * axis + 2) for axis in range(rank)]
        array = np.ones((max(8 // rank, 2),) * rank, "float32")
        yield f"a constant per side, rank {rank}", (array, 1), {"constant_values": sides}
    yield "constants in an array", (PLANE, 1), {"constant_values": np.array([[1, 2], [3, 4]])}
    yield "an array of rank 0", (PLANE, 1), {"constant_values": np.array(1.5)}
    for reflect_type in ("even", "odd"):
        yield f"{reflect_type} reflect", (PLANE, 2, "reflect"), {"reflect_type": reflect_type}
        yield (
            f"{reflect_type} symmetric row",
            (PLANE[0], 2, "symmetric"),
            {"reflect_type": reflect_type},
        )
    for mode in ("linear_ramp", "maximum", "mean", "median"):
        yield mode, (PLANE, 2, mode), {}
        yield f"{mode} of a row", (PLANE[0], 2, mode), {}


def jax_cases():
    array = jnp.asarray(PLANE)
    for mode in ("constant", "edge", "reflect", "wrap", "mean"):
        yield mode, (array, 2, mode), {}
    yield "one constant", (array, 2), {"constant_values": 1.5}
    yield "two constants", (array, 2), {"constant_values": (1, 2)}
    yield "odd reflect", (array, 2, "reflect"), {"reflect_type": "odd"}
    yield "linear_ramp", (array, 2, "linear_ramp"), {"end_values": 3}


def finished(pad):
    """JAX returns before the result is ready, so the timing has to wait for it."""
    return lambda *arguments, **keywords: pad(*arguments, **keywords).block_until_ready()


def speed_ups(cases, theirs, ours):
    found = {}
    for name, arguments, keywords in cases:
        pads = {"theirs": theirs, "ours": ours}
        calls = {who: partial(pad, *arguments, **keywords) for who, pad in pads.items()}
        seconds = race(calls, rounds=30, round_seconds=0.002, rest_seconds=0)
        found[name] = seconds["theirs"] / seconds["ours"]
    return found


def main():
    plain, dropped_in = (speed_ups(numpy_cases(), np.pad, pad) for pad in (tp.pad, drop_in))
    eager = speed_ups(jax_cases(), finished(jnp.pad), finished(tp.pad))
    print_groups(
        [
            ("Tiny arrays with unusual arguments", "`numpy.pad`", plain),
            ("The same, through the drop-in", "`numpy.pad`", dropped_in),
            ("Tiny JAX arrays, without `jit`", "`jnp.pad`", eager),
        ]
    )


if __name__ == "__main__":
    main()
