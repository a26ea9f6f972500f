"""The same windows in other libraries, which pad the whole array and then gather from it."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tensorpad import windows
from tensorpad.bench.peers import TORCH_MODES, Array, Calls, race_beside, ready
from tensorpad.bench.timing import Prepared
from tensorpad.bench.workloads import WindowWorkload


def _index(work: WindowWorkload, corners: Array) -> tuple[Array, ...]:
    """Return the index that picks the windows from a view of shape (batch, *corner, ...)."""
    return (np.arange(len(corners)),) * work.batched + tuple(corners.T)


def _axes_to_restore(work: WindowWorkload) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the arguments of `movedim` that undo `unfold`'s moving of the window axes."""
    return tuple(range(-len(work.axes), 0)), tuple(axis + 1 - work.batched for axis in work.axes)


def _numpy(array: Array, corners: Array, work: WindowWorkload, threads: int) -> Calls:
    index, first = _index(work, corners), range(work.batched, work.batched + len(work.axes))
    every: list[Any] = [
        work.size[work.axes.index(a)] if a in work.axes else n for a, n in enumerate(array.shape)
    ]
    numpy_pad: Any = np.pad

    def cut() -> Any:
        padded = numpy_pad(array, work.widths, work.mode)
        views = sliding_window_view(
            padded, every[work.batched :], tuple(range(work.batched, array.ndim))
        )
        views = np.moveaxis(views, work.axes, first)
        return views[index].reshape(len(corners), *every[work.batched :])

    yield ready(cut)


def _torch(array: Array, corners: Array, work: WindowWorkload, threads: int) -> Calls:
    import torch

    planes = torch.from_numpy(array.reshape(-1, *array.shape[work.axes[0] :]))
    index = tuple(map(torch.from_numpy, _index(work, corners)))
    first = tuple(range(work.batched, work.batched + len(work.axes)))
    widths = [width for pair in reversed(work.widths[work.axes[0] :]) for width in pair]

    def cut() -> Any:
        views = torch.nn.functional.pad(planes, widths, TORCH_MODES[work.mode])
        views = views.view(*array.shape[: work.axes[0]], *views.shape[1:])
        for axis, length in zip(work.axes, work.size, strict=True):
            views = views.unfold(axis, length, 1)
        return views.movedim(work.axes, first)[index].movedim(*_axes_to_restore(work))

    for count in {1, threads}:
        yield Prepared(partial(torch.set_num_threads, count), cut)


def _jax(array: Array, corners: Array, work: WindowWorkload, threads: int) -> Calls:
    import jax

    def one(part: Any, corner: Any) -> Any:
        begins, lengths = [0] * part.ndim, list(part.shape)
        for column, axis in enumerate(work.axes):
            begins[axis - work.batched], lengths[axis - work.batched] = (
                corner[column],
                work.size[column],
            )
        return jax.lax.dynamic_slice(part, begins, lengths)

    def cut(whole: Any, at: Any) -> Any:
        padded = jax.numpy.pad(whole, work.widths, work.mode)
        return jax.vmap(one, (0 if work.batched else None, 0))(padded, at)

    if threads > 1:  # JAX cannot be limited to one thread
        compiled, resident = jax.jit(cut), jax.device_put((array, corners), jax.devices("cpu")[0])
        yield ready(lambda: compiled(*resident).block_until_ready())


_PEERS = {"numpy": _numpy, "torch": _torch, "jax": _jax}


def measure_windows(
    work: WindowWorkload, peers: Collection[str], **timing: Any
) -> dict[str, float]:
    """Return the seconds per call of tensorpad, a copy, and the `peers` that can do `work`."""
    array, corners = work.make_inputs()
    starts, options = corners - work.margin, {"axes": work.axes, "batched": work.batched}
    ours = partial(windows, array, starts, work.size, work.mode, **options)
    expected = np.asarray(next(_numpy(array, corners, work, 1)).call())
    calls = {name: partial(_PEERS[name], array, corners, work) for name in peers if name in _PEERS}
    return race_beside(work.name, ours, expected, expected.nbytes, calls, **timing)
