"""The length of a padded axis, and the pads that have no result."""

import sys

from tensorpad.core.errors import PadError
from tensorpad.core.modes import FILL_MODES
from tensorpad.core.runs import AxisMap


def checked_axis_map(axis: int, axis_map: AxisMap, crop_first: bool) -> AxisMap:
    """Return the map to apply on `axis`, or raise if the pad has no result there."""
    size, widths, length = axis_map.size, (axis_map.before, axis_map.after), axis_map.length
    if length < 0:
        raise PadError(
            f"pad_width {widths} on axis {axis} of length {size} gives the negative length {length}"
        )
    if not _may_be_symbolic(length) and length > sys.maxsize:
        raise PadError(
            f"pad_width {widths} on axis {axis} of length {size} gives the length {length}, "
            "which overflows"
        )
    if crop_first:
        axis_map = axis_map.cropped_first()
    if axis_map.mode not in FILL_MODES and axis_map.size <= 0 and length > 0:
        state = "is empty" if size == 0 else f"has length {size} and is cropped to nothing"
        raise PadError(
            f"axis {axis} {state}, so mode {axis_map.mode!r} cannot extend it by {widths}; "
            "only 'constant' and 'empty' can"
        )
    return axis_map


def _may_be_symbolic(length: int) -> bool:
    """Whether comparing `length` could narrow a graph's range. Dynamo's symbols pass for ints."""
    compiler = sys.modules.get("torch.compiler")
    return type(length) is not int or (compiler is not None and compiler.is_dynamo_compiling())
