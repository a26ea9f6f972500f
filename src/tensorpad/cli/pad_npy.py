"""`.npy` files, which are memory-mapped and so may be larger than memory."""

from pathlib import Path
from typing import Any

from numpy.lib.format import open_memmap
from numpy.typing import NDArray

from tensorpad.cli.blocks import Report, Shape, check_space, claim_space, pad_blocks
from tensorpad.cli.losses import lose_data
from tensorpad.cli.pad_options import PadOptions, literal
from tensorpad.core.arguments import Arguments
from tensorpad.core.conversion import exact_fill
from tensorpad.core.errors import PadError
from tensorpad.core.fills import check_fill_shape
from tensorpad.core.spec import PadSpec

# NumPy's own limit of 10,000 bytes refuses a table of a few hundred columns.
_LONGEST_HEADER = 1 << 20
_WINDOWS_MAP_BEYOND_FILE = 8  # ERROR_NOT_ENOUGH_MEMORY


def pad_npy(
    source: Path, destination: Path, options: PadOptions, report: Report
) -> tuple[Shape, Shape]:
    """Pad one file, and return the shapes before and after."""
    if destination.suffix.lower() not in (".npy", "", source.suffix.lower()):
        raise PadError(f"an array is written as .npy, not as {destination.suffix}")
    array = _open(source)
    arguments = options.arguments(array.shape)
    shape = PadSpec(arguments.widths).output_shape(array.shape)
    fill = _fill(options.fill, array, arguments)
    pad_blocks(array, arguments, fill, _create(destination, shape, array), report)
    return array.shape, shape


def _open(path: Path) -> NDArray[Any]:
    try:
        # A memory map cannot hold Python objects, so nothing is ever unpickled.
        array = open_memmap(path, mode="r", max_header_size=_LONGEST_HEADER)
    except Exception as error:  # the header goes through Python's tokenizer and parser
        too_short = getattr(error, "winerror", None) == _WINDOWS_MAP_BEYOND_FILE
        if too_short or "greater than file size" in str(error):
            raise PadError("it is truncated: its header promises more data") from error
        if "Python objects" in str(error):
            raise PadError("it holds pickled Python objects, which are never loaded") from error
        if isinstance(error, OSError):
            raise
        raise PadError(f"it is not a valid .npy file: {error}") from error
    if spare := path.stat().st_size - array.offset - array.nbytes:
        lose_data(f"the {spare:,} bytes after its first array")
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


def _create(path: Path, shape: Shape, like: NDArray[Any]) -> NDArray[Any]:
    check_space(path.parent, shape, like.dtype)
    try:
        out = open_memmap(path, "w+", like.dtype, shape, fortran_order=like.flags.fnc)
    except (ValueError, OverflowError) as error:
        raise PadError(f"cannot make an array of shape {shape}: {error}") from error
    with path.open("r+b") as file:
        claim_space(file, out.offset, out.nbytes)
    return out
