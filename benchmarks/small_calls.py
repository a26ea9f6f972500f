"""Small calls that the C++ parser declines, against the `np.pad` or `jnp.pad` that they replace."""

import importlib.util
import statistics
from functools import partial

import numpy as np

import tensorpad as tp
from tensorpad.bench.timing import race
from tensorpad.dialects.numpy import pad as drop_in

PLANE = np.arange(64, dtype="float32").reshape(8, 8)
WORDS = PLANE.astype("U4")
IMAGE, COLOUR = np.zeros((8, 8, 3), "uint8"), np.uint8([255, 128, 0])
AROUND_IMAGE = ((1, 1), (1, 1), (0, 0))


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


def races():
    """Yield a name, the call to beat, and ours."""
    for name, arguments, keywords in numpy_cases():
        theirs, *ours = [partial(pad, *arguments, **keywords) for pad in (np.pad, tp.pad, drop_in)]
        yield name, theirs, ours
    # NumPy takes no array as a fill, so it gets the easier job of one number.
    colour = partial(tp.pad, IMAGE, AROUND_IMAGE, fill=COLOUR)
    yield "an array as the fill", partial(np.pad, IMAGE, AROUND_IMAGE, constant_values=1), [colour]
    if importlib.util.find_spec("jax") is None:
        return

    import jax.numpy as jnp

    array = jnp.asarray(PLANE)
    for name, mode, keywords in [
        *((mode, mode, {}) for mode in ("constant", "edge", "reflect", "wrap", "mean")),
        ("one constant", "constant", {"constant_values": 1.5}),
        ("two constants", "constant", {"constant_values": (1, 2)}),
        ("odd reflect", "reflect", {"reflect_type": "odd"}),
        ("linear_ramp", "linear_ramp", {"end_values": 3}),
    ]:
        theirs, *ours = [
            partial(finished, partial(pad, array, 2, mode, **keywords))
            for pad in (jnp.pad, tp.pad, drop_in)
        ]
        yield f"JAX, {name}", theirs, ours


def finished(call):
    return call().block_until_ready()


def main():
    print(f"{'call':32} {'theirs, µs':>10} {'tp.pad':>8} {'drop-in':>8}")
    columns = [], []
    for name, theirs, ours in races():
        seconds = race(dict(enumerate([theirs, *ours])), 40, 0.002, 0)
        leads = [seconds[0] / seconds[place + 1] for place in range(len(ours))]
        print(f"{name:32} {seconds[0] * 1e6:10.1f}", *(f"{lead:7.1f}x" for lead in leads))
        for column, lead in zip(columns, leads, strict=False):
            column.append(lead)
    for name, summary in (("geometric mean", statistics.geometric_mean), ("least", min)):
        print(f"{name:43}", *(f"{summary(column):7.1f}x" for column in columns))


if __name__ == "__main__":
    main()
