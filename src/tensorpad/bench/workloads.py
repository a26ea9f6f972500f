"""Pads of the kinds that people run."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorpad.core.arguments import Widths


class Workload(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: str
    widths: Widths
    mode: str = "constant"
    fill: int = 0
    order: tuple[int, ...] | None = None  # the axes from the outermost in memory

    def make_input(self) -> NDArray[Any]:
        order = self.order or tuple(range(len(self.shape)))
        noise = np.random.default_rng(0).integers(1, 128, [self.shape[a] for a in order], np.int8)
        return noise.astype(self.dtype).transpose(np.argsort(order))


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
