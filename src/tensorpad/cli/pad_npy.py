"""`.npy` files, padded block by block from one memory map to another."""

import itertools
import math
import mmap
import os
import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import open_memmap
from numpy.typing import NDArray

from tensorpad.cli.pad_options import PadOptions, literal
from tensorpad.core.arguments import Arguments
from tensorpad.core.conversion import exact_fill
from tensorpad.core.errors import PadError
from tensorpad.core.fills import check_fill_shape
from tensorpad.core.modes import COPY_MODES
from tensorpad.core.spec import PadSpec
from tensorpad.files import staged
from tensorpad.ops.pad import pad

BLOCK_BYTES = 64 << 20
# NumPy's own limit of 10,000 bytes refuses a table of a few hundred columns.
_LONGEST_HEADER = 1 << 20


def pad_npy(
    source: Path, destination: Path, options: PadOptions, report: Callable[[float], None]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Pad one file, telling `report` the fraction done. Return the shapes before and after."""
    if destination.suffix.lower() not in (".npy", "", source.suffix.lower()):
        raise PadError(f"an array is written as .npy, not as {destination.suffix}")
    array = _open(source)
    before, arguments = array.shape, options.arguments(array.shape)
    shape = PadSpec(arguments.widths).output_shape(before)
    fill = _fill(options.fill, array, arguments)
    with staged(destination) as path:
        out = _create(path, shape, array)
        for done in _pad_blocks(np.asarray(array), arguments, fill, np.asarray(out)):
            _release_pages(array, out)
            report(done)
        del array, out  # Windows cannot replace or move a file that is mapped
    return before, shape


def _open(path: Path) -> NDArray[Any]:
    try:
        # A memory map cannot hold Python objects, so nothing is ever unpickled.
        array = open_memmap(path, mode="r", max_header_size=_LONGEST_HEADER)
    except OSError:
        raise
    except Exception as error:  # the header goes through Python's tokenizer and parser
        if "Python objects" in str(error):
            raise PadError("it holds pickled Python objects, which are never loaded") from error
        if "greater than file size" in str(error):
            raise PadError("it is truncated: its header promises more data") from error
        raise PadError(f"it is not a valid .npy file: {error}") from error
    if spare := path.stat().st_size - array.offset - array.nbytes:
        warnings.warn(f"the {spare:,} bytes after its first array are left out", stacklevel=1)
    return array


def _fill(text: str | None, array: NDArray[Any], arguments: Arguments) -> NDArray[Any] | None:
    if text is None:
        return None
    fill: NDArray[Any] = exact_fill(
        text if array.dtype.kind in "SUMm" else literal(text), array.dtype
    )
    padded = [axis for axis, pair in enumerate(arguments.widths) if pair != (0, 0)]
    check_fill_shape(fill.shape, array.shape, padded)
    return fill.reshape((1,) * (array.ndim - fill.ndim) + fill.shape)


def _create(path: Path, shape: tuple[int, ...], like: NDArray[Any]) -> NDArray[Any]:
    # A full disk under a memory map is a crash and not an error, so claim the space first.
    needed, free = math.prod(shape) * like.itemsize, shutil.disk_usage(path.parent).free
    if needed > free:
        raise PadError(f"shape {shape} needs {needed:,} bytes, but the disk has {free:,} free")
    try:
        out = open_memmap(path, "w+", like.dtype, shape, fortran_order=np.isfortran(like))
    except (ValueError, OverflowError) as error:
        raise PadError(f"cannot make an array of shape {shape}: {error}") from error
    if hasattr(os, "posix_fallocate"):
        with path.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, path.stat().st_size)
    return out


def _release_pages(*arrays: NDArray[Any]) -> None:
    """Leave the pages to the file cache, or they would count towards this process's memory."""
    for array in arrays:
        if isinstance(array.base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            array.base.madvise(mmap.MADV_DONTNEED)


def _pad_blocks(
    array: NDArray[Any], arguments: Arguments, fill: NDArray[Any] | None, out: NDArray[Any]
) -> Iterator[float]:
    """Write `out` in file order, yielding the fraction done after each block."""
    if not out.nbytes:
        return
    axes = list(range(out.ndim))[:: -1 if np.isfortran(out) else 1]
    if not set(arguments.modes).issubset(COPY_MODES):
        # A statistic or a ramp needs its whole axis.
        axes = [axis for axis in axes if arguments.widths[axis] == (0, 0)]
    done = 0
    for block in _blocks(out.shape, out.itemsize, axes):
        source, widths = [slice(None)] * out.ndim, list(arguments.widths)
        for axis, (before, after) in enumerate(arguments.widths):
            if before or after:  # move the window in from both ends
                start, stop, _ = block[axis].indices(out.shape[axis])
                widths[axis] = (before - start, after - (out.shape[axis] - stop))
            else:
                source[axis] = block[axis]
        values = None if fill is None else _cut(fill, source)
        target = _cut(out, block)
        pad(_cut(array, source), widths, arguments.modes, fill=values, out=target)
        done += target.size
        yield done / out.size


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
