"""Padding from one memory map into another, block by block, so that a file may exceed memory."""

import itertools
import math
import mmap
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tensorpad.core.arguments import Arguments
from tensorpad.core.errors import PadError
from tensorpad.core.modes import COPY_MODES
from tensorpad.ops.pad import pad

BLOCK_BYTES = 64 << 20

Shape = tuple[int, ...]
Report = Callable[[float], None]  # takes the fraction of the work that is done


def check_space(folder: Path, shape: Shape, dtype: np.dtype[Any]) -> None:
    needed, free = math.prod(shape) * dtype.itemsize, shutil.disk_usage(folder).free
    if needed > free:
        raise PadError(f"shape {shape} needs {needed:,} bytes, but the disk has {free:,} free")


def claim_space(file: IO[bytes], start: int, length: int) -> None:
    """A full disk under a memory map is a crash and not an error, so allocate the bytes first."""
    if hasattr(os, "posix_fallocate") and length:
        os.posix_fallocate(file.fileno(), start, length)


def release_pages(*arrays: Any) -> None:
    """Leave the pages to the file cache, or they would count towards this process's memory."""
    for owner in arrays:
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            owner.madvise(mmap.MADV_DONTNEED)


def pad_blocks(
    array: NDArray[Any],
    arguments: Arguments,
    fill: NDArray[Any] | None,
    out: NDArray[Any],
    report: Report,
) -> None:
    """Write `out` in file order. `fill` has the rank of `array`."""
    if not out.nbytes:
        return
    array, out = np.asarray(array), np.asarray(out)
    axes = list(range(out.ndim))[:: -1 if out.flags.fnc else 1]
    if not set(arguments.modes).issubset(COPY_MODES):
        # A statistic or a ramp needs its whole axis.
        axes = [axis for axis in axes if arguments.widths[axis] == (0, 0)]
    done = 0
    for block in _blocks(out.shape, out.itemsize, axes):
        source, widths = [slice(None)] * out.ndim, list(arguments.widths)
        for axis, (before, after) in enumerate(arguments.widths):
            if before or after:  # negative widths crop the whole result to this block
                start, stop, _ = block[axis].indices(out.shape[axis])
                widths[axis] = (before - start, after - (out.shape[axis] - stop))
            else:
                source[axis] = block[axis]
        values = None if fill is None else _cut(fill, source)
        target = _cut(out, block)
        pad(_cut(array, source), widths, arguments.modes, fill=values, out=target)
        release_pages(array, out)
        done += target.size
        report(done / out.size)


def _blocks(shape: Sequence[int], itemsize: int, axes: Sequence[int]) -> Iterator[Sequence[slice]]:
    """Cut `axes`, outermost first, until a block has at most `BLOCK_BYTES`."""
    size = math.prod(shape) * itemsize
    steps = []
    for axis in axes:
        size //= shape[axis]
        steps.append(min(max(BLOCK_BYTES // size, 1), shape[axis]))
        size *= steps[-1]
    starts = (range(0, shape[axis], step) for axis, step in zip(axes, steps, strict=True))
    for corner in itertools.product(*starts):
        block = [slice(None)] * len(shape)
        for axis, start, step in zip(axes, corner, steps, strict=True):
            block[axis] = slice(start, start + step)
        yield block


def _cut(array: NDArray[Any], block: Sequence[slice]) -> NDArray[Any]:
    """Return a view of `block`. An axis of length 1 stays, since a fill broadcasts along it."""
    cuts = [cut if size > 1 else slice(None) for cut, size in zip(block, array.shape, strict=True)]
    return array[tuple(cuts)] if cuts else array
