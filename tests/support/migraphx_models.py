"""Random models with one Pad, as ONNX and TensorFlow files, and their outputs by NumPy."""

from functools import partial
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from support.reference import reference_pad

INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
DTYPES = (*["float32"] * 4, "float64", "float64", "float16", "bfloat16", "bool", *INTEGERS)
MODES = {
    "onnx": ("constant", "constant", "reflect", "edge", "wrap"),
    "tensorflow": ("constant", "constant", "reflect", "symmetric"),
}
READERS = {
    "onnx": ("conv", "conv", "max", "max", "average", "global max", "global average"),
    "tensorflow": ("conv", "conv", "depthwise", "max", "max", "average"),
}


class Reader(NamedTuple):
    """A convolution or a pooling. With `same` it has a border of its own."""

    kind: str
    size: int = 3
    stride: int = 1
    same: bool = False


class Case(NamedTuple):
    format: str
    shape: tuple[int, ...]
    widths: list[tuple[int, int]]
    mode: str = "constant"
    fill: Any = None  # without one, the Pad has no such input
    dtype: str = "float32"
    dynamic: tuple[int, ...] = ()  # the axes whose length the file leaves open
    reader: Reader | None = None
    after_relu: bool = False
    before_identity: bool = False
    is_nhwc: bool = False  # MIGraphX's flag, which the readers' data format has to match
    other_storage: bool = False  # ONNX: an `axes` input. TensorFlow: int64 widths.

    def input(self):
        """Small integers, so sums are exact. Most are negative, so a zero border changes a max."""
        lowest, highest = (0, 9) if np.dtype(self.dtype).kind in "ub" else (-9, 3)
        return np.random.default_rng(0).integers(lowest, highest, self.shape).astype(self.dtype)

    def declared_shape(self):
        return [None if axis in self.dynamic else size for axis, size in enumerate(self.shape)]

    def padded(self):
        x = np.maximum(self.input(), 0) if self.after_relu else self.input()
        return reference_pad(x, self.widths, self.mode, self.fill, crop_first=True)

    def weights(self):
        """Of shape (output channels, input channels, *kernel). Depthwise has 1 output channel."""
        channels = self.padded().shape[-1 if self.is_nhwc else 1]
        shape = (1 if self.reader.kind == "depthwise" else 2, channels)
        shape += (self.reader.size,) * (len(self.shape) - 2)
        return np.random.default_rng(1).integers(-2, 3, shape).astype(self.dtype)

    def output(self):
        if self.reader is None:
            return self.padded()
        if self.is_nhwc:
            return np.moveaxis(self._read(np.moveaxis(self.padded(), -1, 1)), 1, -1)
        return self._read(self.padded())

    def _read(self, x):
        kind, size, stride, same = self.reader
        axes = tuple(range(2, x.ndim))
        # Runtimes start a maximum from the lowest finite number.
        pool = partial(np.nanmax, initial=np.finfo(x.dtype).min) if "max" in kind else np.nanmean
        if kind.startswith("global"):
            return pool(x, axes, keepdims=True)
        totals = [max(size - (n % stride or stride), 0) * same for n in x.shape[2:]]
        border = [(0, 0), (0, 0), *((total // 2, total - total // 2) for total in totals)]
        x = np.pad(x, border, constant_values=np.nan)  # NaN marks the reader's own padding
        windows = sliding_window_view(x, (size,) * len(axes), axes)
        windows = windows[(slice(None), slice(None), *[slice(None, None, stride)] * len(axes))]
        windows = windows.reshape(*windows.shape[: x.ndim], -1)
        if kind in ("max", "average"):
            return pool(windows, -1)
        weights = self.weights().reshape(*self.weights().shape[:2], -1)
        formula = "nc...k,ock->no..." if kind == "conv" else "nc...k,ock->nc..."
        return np.einsum(formula, np.nan_to_num(windows), weights)

    def save(self, folder):
        if self.format == "onnx":
            return _save_onnx(self, folder / "model.onnx")
        return _save_graph(self, folder / "model.pb")


def _fills(dtype):
    if dtype == "bool":
        return [False, True]
    if dtype in INTEGERS:
        return [0, 3, np.iinfo(dtype).min, np.iinfo(dtype).max]
    limits = ml_dtypes.finfo(dtype)
    return [0, -0.0, -1.5, 2.7, 1 / 3, limits.min, limits.smallest_subnormal, -np.inf, np.nan]


def _widths(random, format, mode, size, is_dynamic):
    """Only ONNX has negative widths, and mirrors that are wider than a fixed axis."""
    is_free = format == "onnx" and not is_dynamic and random.random() < 0.3
    pair = [0, 0]
    if format == "onnx" and size > 1 and random.random() < 0.1:
        pair[random.randint(0, 1)] = -random.randint(1, size - 1)
    reach = size + min(pair) - (mode == "reflect")
    is_bounded = mode in ("reflect", "symmetric") and not is_free
    widest = reach if is_bounded else max(reach, 3)
    return tuple(width or random.randint(0, widest) for width in pair)


def draw(random, format, has_reader, is_nhwc=False):
    """Return a case. `random` is a `random.Random`."""

    def chance(probability):
        return random.random() < probability

    mode = random.choice(MODES[format])
    kind = random.choice(READERS[format]) if has_reader else None
    if kind:
        rank = random.choice([3, 4, 4, 5]) if format == "onnx" else 4
        dtype, fills = "float32", [None, None, 0, -1.5, *[-np.inf] * ("max" in kind)]
        spatial = range(1, rank - 1) if is_nhwc else range(2, rank)
    else:
        rank, dtype = random.choice([1, 2, 3, 4, 4, 5]), random.choice(DTYPES)
        fills, spatial = [None, None, None, *_fills(dtype)], range(rank)
    dynamic = tuple(axis for axis in sorted({0, *spatial}) if chance(0.5)) if chance(0.25) else ()
    shape, widths = [], []
    long_axis = random.choice(spatial) if chance(0.2) else None  # its rewrite needs a Gather
    for axis in range(rank):
        lengths = (3, 6) if kind and axis in spatial else (1, 4)
        shape.append(random.randint(*(20, 30) if axis == long_axis else lengths))
        pair = _widths(random, format, mode, shape[axis], axis in dynamic)
        widths.append(pair if chance(0.75 if axis in spatial else 0.12) else (0, 0))
    if not kind and not np.any(widths):  # `lower` would leave no Pad to judge
        return draw(random, format, has_reader, is_nhwc)
    reader = None
    if kind:
        size = random.randint(1, min(3, *(shape[axis] + sum(widths[axis]) for axis in spatial)))
        reader = Reader(kind, size, random.randint(1, min(size, 2)), same=chance(0.4))
    fill = random.choice(fills)
    has_fill = fill is not None and (mode == "constant" or (format == "onnx" and chance(0.2)))
    return Case(
        format,
        tuple(shape),
        widths,
        mode,
        np.dtype(dtype).type(fill) if has_fill else None,
        dtype,
        dynamic,
        reader,
        after_relu=has_reader and chance(0.3),
        before_identity=has_reader and chance(0.15),
        is_nhwc=is_nhwc,
        other_storage=chance(0.2),
    )


def _save_onnx(case, path):
    from support.onnx_graphs import Net

    net, rank = Net(case.declared_shape(), case.dtype), len(case.shape)
    y = net.add("Relu", "x") if case.after_relu else "x"
    axes = list(range(rank))[::-1] if case.other_storage else None
    y = net.pad(y, case.widths[::-1] if axes else case.widths, case.mode, case.fill, axes)
    y = net.add("Identity", y) if case.before_identity else y
    if case.reader is None:
        return net.save(path, y)
    kind, size, stride, same = case.reader
    window = {"kernel_shape": [size] * (rank - 2), "strides": [stride] * (rank - 2)}
    if same:
        totals = [max(size - (n % stride or stride), 0) for n in case.padded().shape[2:]]
        window["pads"] = [total // 2 for total in totals] + [-(-total // 2) for total in totals]
    if kind == "conv":
        return net.save(path, net.add("Conv", y, case.weights(), **window))
    operator = f"{kind.title().replace(' ', '')}Pool"
    return net.save(path, net.add(operator, y, **({} if "global" in kind else window)))


def _save_graph(case, path):
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        y = tf.compat.v1.placeholder(case.dtype, case.declared_shape(), "x")
        y = tf.nn.relu(y) if case.after_relu else y
        paddings = tf.constant(case.widths, "int64" if case.other_storage else "int32")
        if case.fill is None:
            y = tf.pad(y, paddings, case.mode)
        else:
            y = tf.raw_ops.PadV2(input=y, paddings=paddings, constant_values=case.fill)
        y = tf.identity(y) if case.before_identity else y
        tf.identity(_tensorflow_reader(tf.raw_ops, case, y) if case.reader else y, "y")
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


def _tensorflow_reader(operators, case, x):
    kind, size, stride, same = case.reader

    def spatial(n):
        return [1, n, n, 1] if case.is_nhwc else [1, 1, n, n]

    window = {
        "strides": spatial(stride),
        "padding": "SAME" if same else "VALID",
        "data_format": "NHWC" if case.is_nhwc else "NCHW",
    }
    if kind == "max":
        return operators.MaxPool(input=x, ksize=spatial(size), **window)
    if kind == "average":
        return operators.AvgPool(value=x, ksize=spatial(size), **window)
    convolve = operators.Conv2D if kind == "conv" else operators.DepthwiseConv2dNative
    return convolve(input=x, filter=case.weights().transpose(2, 3, 1, 0), **window)
