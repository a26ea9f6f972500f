"""Decide whether a convolution's or pooling's own padding can replace the Pad before it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tensorpad.models.formats.base import NoFoldError
from tensorpad.models.formats.onnx.graph import Node
from tensorpad.models.pads import Shape

# For each convolution, two input indices: its weights, and the zero point that it pads with.
CONVOLUTIONS = {"Conv": (1, None), "ConvInteger": (1, 2), "QLinearConv": (3, 2)}
POOLS = ("MaxPool", "AveragePool")


class _Window(NamedTuple):
    """One spatial axis of a reader, whose input has the length `size`."""

    size: int | None
    kernel: int
    stride: int
    dilation: int
    before: int = 0
    after: int = 0

    @property
    def extent(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def ends_flush(self) -> bool:
        """Whether the last window ends where the padded axis does, so `ceil_mode` has no effect."""
        if self.size is None:
            return self.stride == 1
        return (self.before + self.size + self.after - self.extent) % self.stride == 0


def weights_shape(reader: Node) -> Shape | None:
    weights = reader.input(CONVOLUTIONS[reader.op][0])
    return weights.fact.shape if weights and weights.fact.is_static else None


def absorb(
    reader: Node, shape: Shape, widths: Sequence[tuple[int, int]], fill: Any, lowest: Any
) -> dict[str, Any]:
    """Return the attributes with which `reader` gives the same result without the Pad.

    The Pad adds `widths` of `fill` to the spatial axes `shape`, whose values are `lowest` or more.
    """
    own = _windows(reader, [n and n + a + b for n, (a, b) in zip(shape, widths, strict=True)])
    if not _border_is(reader, fill, lowest):
        if reader.op == "MaxPool":
            raise NoFoldError("its fill may be larger than the data, or MaxPool outputs indices")
        raise NoFoldError(f"its fill is not the value with which {reader.op} pads")
    if own is None:
        raise NoFoldError(f"the padding that {reader.op} itself adds is not known for certain")
    joined = [
        window._replace(size=size, before=window.before + before, after=window.after + after)
        for window, size, (before, after) in zip(own, shape, widths, strict=True)
    ]
    attributes: dict[str, Any] = {"pads": [w.before for w in joined] + [w.after for w in joined]}
    if reader.op in POOLS and not all(_pool_takes(reader, window) for window in joined):
        raise NoFoldError(
            f"{reader.op} would get a window with no data, or a different output size"
        )
    if reader.op == "AveragePool":
        has_border = any(window.before or window.after for window in own)
        if reader.scope.opset < 7 or (has_border and not reader.attribute("count_include_pad")):
            raise NoFoldError("AveragePool would leave the padding out of its averages")
        attributes["count_include_pad"] = 1
    return attributes


def _border_is(reader: Node, fill: Any, lowest: Any) -> bool:
    if reader.op == "MaxPool":
        # MaxPool ignores its own padding, so the fill must never be the maximum. Its indices output
        # would change without the Pad, so there must be none.
        return bool(fill <= lowest) and not any(reader.outputs[1:])
    index = CONVOLUTIONS.get(reader.op, (None, None))[1]
    if index is not None and fill.dtype.kind not in "iu":
        return False  # the input's type is not known
    if index is None or reader.input(index) is None:
        return bool(fill == 0)
    zero_point = reader.constant(index)
    return zero_point is not None and zero_point.size == 1 and bool(fill == zero_point.item())


def _windows(reader: Node, sizes: Sequence[int | None]) -> list[_Window] | None:
    """Return the reader's windows with explicit borders, or `None` if they cannot be known."""
    count, auto_pad = len(sizes), reader.attribute("auto_pad", "NOTSET")
    if reader.op in POOLS:
        kernel = reader.attribute("kernel_shape", ())
    else:
        kernel = (weights_shape(reader) or ())[2:]
    strides, dilations = (
        reader.attribute(name) or [1] * count for name in ("strides", "dilations")
    )
    pads = reader.attribute("pads") or [0] * 2 * count
    if {len(kernel), len(strides), len(dilations), len(pads) / 2} != {count}:
        return None
    if min(*kernel, *strides, *dilations) < 1 or min(pads) < 0:
        return None
    windows = list(map(_Window, sizes, kernel, strides, dilations, pads[:count], pads[count:]))
    if auto_pad in ("NOTSET", ""):
        return windows
    # Runtimes read these combinations in different ways.
    if any(pads) or reader.attribute("ceil_mode"):
        return None
    if auto_pad == "VALID":
        return windows
    same = [_same(window, auto_pad, reader.op in POOLS) for window in windows]
    return None if None in same else [window for window in same if window]


def _same(window: _Window, auto_pad: str, is_pool: bool) -> _Window | None:
    if window.size is None and window.stride > 1:
        return None
    total = window.extent - 1 - ((window.size or 1) - 1) % window.stride
    # onnxruntime neither clamps a negative border nor dilates a pooling's kernel here.
    if total < 0 or (is_pool and window.dilation > 1):
        return None
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return window._replace(before=before, after=total - before)


def _pool_takes(reader: Node, window: _Window) -> bool:
    """Every window must hold some data, and `ceil_mode` must count the same windows."""
    if max(window.before, window.after) >= window.kernel:
        return False
    if (window.before or window.after) and window.dilation > (window.size or 1):
        return False
    if window.size is not None and window.before + window.size + window.after < window.extent:
        return False
    if not reader.attribute("ceil_mode") or window.ends_flush:
        return True
    # With `ceil_mode`, a last window is dropped if it starts in the pooling's own padding, but not
    # if it starts in the output of a Pad.
    starts_in_data = window.dilation == 1 and window.after + window.stride <= window.kernel
    return reader.op == "MaxPool" and starts_in_data
