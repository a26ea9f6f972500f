"""A dialect's call on a small array, against `tp.pad` doing the same pad. The target is 2x."""

import importlib.util
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import tensorpad as tp
from tensorpad.bench.timing import race
from tensorpad.dialects import (
    megengine,
    migraphx,
    mnn,
    nd4j,
    numpy,
    onnx,
    opencv,
    paddle,
    paddle_lite,
    tensorflow,
    torch,
    xla,
)

TARGET = 2.0
Call = Callable[[], Any]


def pairs(convert: Callable[[Any], Any]) -> Iterator[tuple[str, Call, Call]]:
    """Yield a name, a dialect's call and the same pad through `tp.pad`."""
    plane = np.arange(64, dtype="float32").reshape(8, 8)
    x, x4, x5 = (convert(plane.reshape((1,) * extra + (8, 8))) for extra in (0, 2, 3))
    w, flat = ((1, 2), (2, 1)), [1, 2, 2, 1]
    w4, w5, table = ((0, 0), (0, 0), *w), ((0, 0), (0, 0), (0, 0), *w), np.int32(w)
    config, zero = [(1, 2, 0), (2, 1, 0)], np.float32(0)

    def constant() -> Any:
        return tp.pad(x, w)

    def filled() -> Any:
        return tp.pad(x, w, fill=1.5)

    def reflect() -> Any:
        return tp.pad(x, w, "reflect")

    def reflect4() -> Any:
        return tp.pad(x4, w4, "reflect")

    yield "numpy", lambda: numpy.pad(x, w), constant
    yield "megengine", lambda: megengine.pad(x, w, "constant", 1.5), filled
    yield "mnn", lambda: mnn.pad(x, flat, "REFLECT"), reflect
    yield "migraphx", lambda: migraphx.pad(x, flat), constant
    yield "nd4j.pad", lambda: nd4j.pad(x, w), constant
    yield "nd4j.mirror_pad", lambda: nd4j.mirror_pad(x, w), reflect
    yield "paddle_lite.pad", lambda: paddle_lite.pad(x, flat), constant
    yield "paddle_lite.pad2d", lambda: paddle_lite.pad2d(x4, flat, "reflect"), reflect4
    yield (
        "paddle_lite.pad3d",
        lambda: paddle_lite.pad3d(x5, (2, 1, 1, 2, 0, 0)),
        lambda: tp.pad(x5, w5),
    )
    yield "paddle", lambda: paddle.pad(x4, (2, 1, 1, 2), "reflect"), reflect4
    yield "tensorflow", lambda: tensorflow.pad(x, w), constant
    yield "tensorflow, int32 widths", lambda: tensorflow.pad(x, table), constant
    yield "torch", lambda: torch.pad(x, (2, 1, 1, 2)), constant
    yield "torch, reflect", lambda: torch.pad(x4, (2, 1, 1, 2), "reflect"), reflect4
    yield "onnx", lambda: onnx.pad(x, flat, 1.5), filled
    yield "xla", lambda: xla.pad(x, 1.5, config), filled
    yield "xla, NumPy scalar", lambda: xla.pad(x, zero, config), lambda: tp.pad(x, w, fill=zero)
    yield "opencv", lambda: opencv.copy_make_border(x, 1, 2, 2, 1, 4), reflect
    yield "opencv, fill", lambda: opencv.copy_make_border(x, 1, 2, 2, 1, 0, 1.5), filled

    # More shapes than a dialect could remember one by one.
    shapes = itertools.product(range(3, 11), range(3, 11), range(1, 5), range(1, 6))
    ragged = [convert(np.ones(shape[::-1], "float32")) for shape in shapes]
    ours, theirs = itertools.cycle(ragged).__next__, itertools.cycle(ragged).__next__
    yield (
        "torch, 1,280 shapes in turn",
        lambda: torch.pad(ours(), (2, 1, 1, 2), "reflect"),
        lambda: tp.pad(theirs(), w4, "reflect"),
    )


def main() -> int:
    libraries = {"ndarray": np.asarray}
    if importlib.util.find_spec("torch"):
        libraries["Tensor"] = importlib.import_module("torch").from_numpy
    worst = 0.0
    for library, convert in libraries.items():
        print(f"{f'8x8 float32 {library}':28}{'dialect':>10}{'tp.pad':>10}{'ratio':>8}")
        for name, dialect, plain in pairs(convert):
            assert np.array_equal(dialect(), plain()), name
            calls = {"dialect": dialect, "plain": plain}
            ours, base = race(calls, rounds=60, round_seconds=0.002, rest_seconds=0).values()
            worst = max(worst, ours / base)
            print(f"{name:28}{ours * 1e6:7.2f} µs{base * 1e6:7.2f} µs{ours / base:8.2f}")
    print(f"worst ratio {worst:.2f}, target {TARGET}")
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main())
