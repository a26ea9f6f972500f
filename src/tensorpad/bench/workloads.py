"""Pads and windows of the kinds that people run."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorpad.core.arguments import Widths, spread


class Workload(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: str
    widths: Widths
    mode: str = "constant"
    fill: int = 0
    order: tuple[int, ...] | None = None  # the axes in memory order, outermost first
    within: tuple[int, ...] | None = None  # make the input a view of an array of this shape

    def make_input(self) -> NDArray[Any]:
        order = self.order or tuple(range(len(self.shape)))
        whole = [(self.within or self.shape)[axis] for axis in order]
        noise = np.random.default_rng(0).integers(1, 128, whole, np.int8)
        return noise.astype(self.dtype).transpose(np.argsort(order))[tuple(map(slice, self.shape))]


class WindowWorkload(NamedTuple):
    """Windows at random starts, which reach up to `margin` beyond the array."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    axes: tuple[int, ...]
    size: tuple[int, ...]
    margin: int
    mode: Any
    windows: int | None = None  # how many; None means one for each item of the batch

    @property
    def batched(self) -> bool:
        return self.windows is None

    @property
    def widths(self) -> Widths:
        return spread(
            [(self.margin, self.margin)] * len(self.axes), self.axes, len(self.shape), (0, 0)
        )

    def make_inputs(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the array, and each window's first index in the array padded by `widths`."""
        array = Workload(self.name, self.shape, self.dtype, self.widths).make_input()
        room = np.take(self.shape, self.axes) + 2 * self.margin - self.size
        count = self.windows or len(array), len(self.axes)
        return array, np.random.default_rng(0).integers(0, room, count, endpoint=True)


def _planes(width: int) -> Widths:
    return (0, 0), (0, 0), (width, width), (width, width)


def _image(height: int, width: int) -> Widths:
    return (height, height), (width, width), (0, 0)


WORKLOADS = (
    Workload("short signal", (64,), "float64", ((3, 3),), "edge"),
    Workload("digit", (28, 28), "uint8", ((2, 2), (2, 2))),
    Workload("thumbnail", (32, 32, 3), "uint8", _image(4, 4), "reflect"),
    Workload("network input", (1, 3, 224, 224), "float32", _planes(3)),
    Workload("28x28 planes", (2, 128, 28, 28), "float32", _planes(1), "edge"),
    Workload("14x14 planes", (4, 256, 14, 14), "float32", _planes(1), "wrap"),
    Workload("7x7 planes", (8, 512, 7, 7), "float32", _planes(1)),
    Workload(
        "channels-last", (4, 96, 56, 56), "float32", _planes(2), "reflect", order=(0, 2, 3, 1)
    ),
    Workload("alpha channel", (1080, 1920, 3), "uint8", ((0, 0), (0, 0), (0, 1)), fill=255),
    Workload("letterbox", (480, 640, 3), "uint8", _image(80, 0), fill=114),
    Workload("photo border", (1080, 1920, 3), "uint8", _image(32, 32), "symmetric"),
    Workload("audio frames", (8, 160_000), "float32", ((0, 0), (256, 256)), "reflect"),
    Workload("causal rows", (16, 512, 64), "float16", ((0, 0), (0, 0), (3, 0))),
    Workload("volume", (256, 256, 256), "float32", ((4, 4),) * 3, "reflect"),
    Workload("world map", (16, 721, 1440), "float32", ((0, 0), (0, 0), (8, 8)), "wrap"),
    Workload("FFT size", (1500, 1500), "complex64", ((0, 1572),) * 2),
)

WINDOW_WORKLOADS = (
    WindowWorkload("random crops", (256, 3, 32, 32), "float32", (2, 3), (32, 32), 4, "reflect"),
    WindowWorkload("digit shifts", (1024, 28, 28), "uint8", (1, 2), (28, 28), 2, "constant"),
    WindowWorkload("time shifts", (32, 80, 400), "float32", (2,), (400,), 40, "wrap"),
    WindowWorkload("boxes", (720, 1280, 3), "uint8", (0, 1), (96, 96), 48, "constant", 100),
    WindowWorkload("keypoints", (768, 1024), "float32", (0, 1), (15, 15), 7, "edge", 5000),
    WindowWorkload(
        "volume patches", (2, 128, 128, 128), "float32", (1, 2, 3), (48,) * 3, 24, "reflect", 8
    ),
    WindowWorkload("map tiles", (4, 721, 1440), "float32", (1, 2), (160, 160), 16, "wrap", 24),
)
