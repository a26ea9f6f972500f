"""The modes that compute their borders, as speed-ups over `numpy.pad`."""

from functools import partial

import numpy as np
from tables import print_groups

import tensorpad as tp
from tensorpad.bench.timing import race

MODES = {name: {} for name in ("linear_ramp", "maximum", "mean", "median")}
MODES["reflect"] = {"reflect_type": "odd"}
PLANES = ((0, 0), (0, 0), (2, 2), (2, 2))


def inputs():
    noise = np.random.default_rng(0).random
    yield "100 float64", noise(100), 3
    yield "28x28 float32", noise((28, 28), "f4"), 2
    yield "512x512x3 uint8", (noise((512, 512, 3)) * 255).astype("u1"), ((8, 8), (8, 8), (0, 0))
    yield "2000x2000 float32", noise((2000, 2000), "f4"), 16
    yield "channels-last", noise((4, 56, 56, 64), "f4").transpose(0, 3, 1, 2), PLANES


def main():
    speed_ups = {}
    for name, array, widths in inputs():
        for mode, keywords in MODES.items():
            pads = {"numpy": np.pad, "ours": tp.pad}
            calls = {key: partial(pads[key], array, widths, mode, **keywords) for key in pads}
            theirs, ours = race(calls, rounds=9, rest_seconds=0.001).values()
            speed_ups[f"{name}, {mode}"] = theirs / ours
    print_groups([("Ramps, statistics and odd reflection", "`numpy.pad`", speed_ups)])


if __name__ == "__main__":
    main()
