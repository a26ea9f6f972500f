"""A dialect's call on a small array, against `tp.pad` doing the same pad."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from tables import print_groups
from torch import from_numpy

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

    # More shapes than a dialect's cache has entries, so the shapes must share an entry.
    shapes = itertools.product(range(3, 11), range(3, 11), range(1, 5), range(1, 6))
    ragged = [convert(np.ones(shape[::-1], "float32")) for shape in shapes]
    ours, theirs = itertools.cycle(ragged).__next__, itertools.cycle(ragged).__next__
    yield (
        "torch, 1,280 shapes in turn",
        lambda: torch.pad(ours(), (2, 1, 1, 2), "reflect"),
        lambda: tp.pad(theirs(), w4, "reflect"),
    )


def new_widths() -> Iterator[tuple[str, Call, Call]]:
    """Use more widths in turn than the cache holds, so that every call is checked anew."""
    x, widths = np.ones((8, 8), "float32"), list(itertools.product(range(8), repeat=4))
    tables = [(four[:2], four[2:]) for four in widths]
    for name, pad, arguments in (
        ("torch", torch.pad, [(*columns, *rows) for rows, columns in tables]),
        ("onnx", onnx.pad, [(*four[::2], *four[1::2]) for four in widths]),
        ("tensorflow", tensorflow.pad, tables),
    ):
        yield name, in_turn(pad, x, arguments), in_turn(tp.pad, x, tables)


def in_turn(pad: Callable[[Any, Any], Any], array: Any, widths: list[Any]) -> Call:
    following = itertools.cycle(widths).__next__
    return lambda: pad(array, following())


def speed_ups(cases: Iterator[tuple[str, Call, Call]]) -> dict[str, float]:
    found = {}
    for name, dialect, plain in cases:
        assert np.array_equal(dialect(), plain()), name
        calls = {"dialect": dialect, "plain": plain}
        seconds = race(calls, rounds=40, round_seconds=0.002, rest_seconds=0)
        found[name] = seconds["plain"] / seconds["dialect"]
    return found


def main() -> None:
    groups = {
        "Dialects on tiny NumPy arrays": pairs(np.asarray),
        "Dialects on tiny tensors": pairs(from_numpy),
        "Dialects, with new widths on every call": new_widths(),
    }
    print_groups((name, "`tp.pad`", speed_ups(cases)) for name, cases in groups.items())


if __name__ == "__main__":
    main()
