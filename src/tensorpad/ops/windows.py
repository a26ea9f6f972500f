"""`tp.windows`."""

from collections.abc import Sequence
from typing import Any

from numpy import ndarray

from tensorpad._native import try_windows
from tensorpad.backends import backend_for
from tensorpad.backends.deferring import deferrable
from tensorpad.core.fills import ZERO, Fill
from tensorpad.core.modes import WindowMode
from tensorpad.core.windows import parse_windows
from tensorpad.ops.signatures import Axes


@deferrable
def windows(
    array: Any,
    starts: Any,
    shape: int | Sequence[int],
    mode: WindowMode | Sequence[WindowMode] = "constant",
    *,
    axes: Axes = None,
    batched: bool = False,
    fill: Any = None,
    out: Any = None,
) -> Any:
    """Cut windows from `array` as if it were padded without end. No padded copy is made.

    The result is new and in C order. Its shape is `starts.shape[:-1]`, followed by the array's
    shape with `shape` on `axes`.

    Args:
        array: Anything that `pad` takes. Of an array on disk, only the windows are read.
        starts: Integers of shape `(..., k)`: each window's first index on each of the `k` axes.
            A negative one lies before the array, and does not count from its end.
        shape: The windows' length on each of `axes`, or one length for all.
        mode: "constant", "edge", "reflect", "symmetric" or "wrap", or one for each of `axes`.
        axes: The axes to cut along. By default, all but the batch axis.
        batched: Cut `array[i]` at `starts[i]`. `axes` still counts the batch as axis 0.
        fill: As in `pad`.
        out: An array of the result's shape and dtype to write into.

    Raises:
        PadError: If an argument is malformed. Nothing is written then.

    Example:
        >>> windows([1, 2, 3], [[-2], [1]], (3,), "reflect")
        array([[3, 2, 1],
               [2, 3, 2]])
    """
    if type(array) is ndarray and out is None:
        result = try_windows(array, starts, shape, mode, axes, batched, fill)
        if result is not None:
            return result
    backend = backend_for(array)
    array = backend.as_array(array)
    plan = parse_windows(backend.dims(array), shape, mode, axes, batched)
    return backend.windows(array, starts, plan, ZERO if fill is None else Fill((fill,)), out)
