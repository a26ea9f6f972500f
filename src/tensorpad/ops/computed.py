"""`tp.pad` in the modes that compute their borders, alone or mixed with those that copy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorpad.backends import backend_for
from tensorpad.backends.generic import keep_empty_border
from tensorpad.backends.generic_fill import side_fills
from tensorpad.backends.namespace import (
    along,
    check_out,
    known_shape,
    library_name,
    memory_order,
    namespace,
)
from tensorpad.core.arguments import Arguments, Widths, is_sequence
from tensorpad.core.errors import PadError, PadTypeError
from tensorpad.core.fills import check_fill_shape
from tensorpad.core.modes import COMPUTED_MODES, FILL_MODES
from tensorpad.core.runs import AxisMap
from tensorpad.core.shapes import checked_axis_map
from tensorpad.core.spec import PadSpec
from tensorpad.ops.computed_function import call_on_vectors
from tensorpad.ops.computed_line import Line
from tensorpad.ops.computed_numpy import write_borders
from tensorpad.ops.computed_settings import Settings, parse_settings
from tensorpad.ops.pad import pad


def pad_computed(
    array: Any,
    parsed: Arguments,
    fill: Any,
    crop_first: bool,
    out: Any,
    *,
    end_values: Any = 0,
    stat_length: Any = None,
    reflect_type: str = "even",
) -> Any:
    """Pad the axes in ascending order, each run of copying or of computing axes in one step."""
    computing = COMPUTED_MODES + (("reflect", "symmetric") if reflect_type == "odd" else ())
    settings = parse_settings(parsed, end_values, stat_length)
    source = array
    array, widths, shape = _prepare(array, parsed.widths, parsed.modes, parsed.interior, crop_first)
    stages: list[list[int]] = []
    for axis, mode in enumerate(parsed.modes):
        if widths[axis] != (0, 0) or parsed.interior[axis]:
            if not stages or (mode in computing) != (parsed.modes[stages[-1][0]] in computing):
                stages.append([])
            stages[-1].append(axis)

    if out is not None:
        check_out(out, source, shape)
    if all(parsed.modes[stage[0]] in computing for stage in stages):
        return _compute(array, widths, parsed.modes, settings, out)

    # The same geometry in a mode that copies, to check the fill and to find the empty borders.
    stand_ins = ["edge" if mode in computing else mode for mode in parsed.modes]
    whole = PadSpec(widths, stand_ins, interior=parsed.interior)
    if is_sequence(fill):
        side_fills(array, whole, fill)
    elif whole.uses_fill and not isinstance(fill, (int, float)):
        check_fill_shape(getattr(fill, "shape", ()), array.shape, whole.padded_axes)
    result = array
    for stage in stages:
        part = tuple([pair if axis in stage else (0, 0) for axis, pair in enumerate(widths)])
        if parsed.modes[stage[0]] in computing:
            result = _compute(result, part, parsed.modes, settings, None)
        else:
            gaps = [gap if axis in stage else 0 for axis, gap in enumerate(parsed.interior)]
            spec = PadSpec(part, stand_ins, interior=gaps)
            result = backend_for(result).pad(result, spec, fill, None)
    if out is None:
        return result
    return pad(keep_empty_border(out, result, whole, array.shape), 0, out=out)


def pad_with_function(
    array: Any, parsed: Arguments, function: Any, crop_first: bool, out: Any, keywords: Any
) -> Any:
    """Pad with zeros, and let `function` rewrite each vector along each named axis in place."""
    source = array
    array, widths, shape = _prepare(array, parsed.widths, parsed.modes, parsed.interior, crop_first)
    if out is not None:
        check_out(out, source, shape)
    added, cut = _split(widths)
    axes = sorted(parsed.axes)
    padded = call_on_vectors(pad(array, added), function, added, axes, keywords)
    return padded if added == widths and out is None else pad(padded, cut, out=out)


def _prepare(
    array: Any, widths: Widths, modes: Sequence[str], interior: Sequence[int], crop_first: bool
) -> tuple[Any, Widths, tuple[int, ...]]:
    """Return the array and the widths that are left after `crop_first`, and the result's shape."""
    left, shape = [], []
    for axis, size in enumerate(known_shape(array)):
        before, after = widths[axis]
        axis_map = AxisMap(size, before, after, modes[axis], interior[axis])
        shape.append(checked_axis_map(axis, axis_map, crop_first).length)
        if crop_first and not interior[axis] and (before < 0 or after < 0):
            start, stop = max(-before, 0), size + min(after, 0)
            if start < stop or (start == stop and modes[axis] in FILL_MODES):
                array = array[along(axis, start, stop)]
                before, after = max(before, 0), max(after, 0)
        left.append((before, after))
    return array, tuple(left), tuple(shape)


def _split(widths: Widths) -> tuple[Widths, Widths]:
    """Return the widths that add elements, and those that then cut some."""
    added = [(max(before, 0), max(after, 0)) for before, after in widths]
    cut = [(min(before, 0), min(after, 0)) for before, after in widths]
    return tuple(added), tuple(cut)


def _compute(array: Any, widths: Widths, modes: Sequence[str], settings: Settings, out: Any) -> Any:
    added, cut = _split(widths)
    # Only numbers go straight to `out`: with other dtypes a mode may fail halfway.
    direct = type(array) is np.ndarray and added == widths and array.dtype.kind in "biufc"
    try:
        if isinstance(array, np.ndarray):
            result = pad(array, added, "empty", out=out if direct else None)
            write_borders(np.asarray(result) if direct else result, array, added, modes, settings)
        elif 0 in array.shape or added == ((0, 0),) * array.ndim:
            result = pad(array, added)
        else:
            result = _concatenate_borders(array, added, modes, settings)
    except PadError:
        raise
    except (TypeError, NotImplementedError, OverflowError) as error:
        names = " or ".join(sorted({repr(modes[a]) for a, pair in enumerate(added) if any(pair)}))
        raise PadTypeError(
            f"{library_name(array)} cannot compute mode {names} on {array.dtype}: {error}"
        ) from error
    return result if direct or (added == widths and out is None) else pad(result, cut, out=out)


def _concatenate_borders(
    array: Any, widths: Widths, modes: Sequence[str], settings: Settings
) -> Any:
    xp, line_type, order = namespace(array), _line_type(array), memory_order(array)
    axes = list(range(array.ndim))
    if order != axes:  # concatenation gives C order, so give it the axes as they lie in memory
        array = xp.permute_dims(array, tuple(order))
    for axis, (before, after) in enumerate(widths):
        if before or after:
            line = line_type(array, order.index(axis))
            line.grow(modes[axis], before, after, settings[axis])
            array = line.data
    return array if order == axes else xp.permute_dims(array, tuple([order.index(a) for a in axes]))


def _line_type(array: Any) -> type[Line]:
    library = library_name(array)
    if library == "jax":
        from tensorpad.ops.computed_jax import JaxLine

        return JaxLine
    if library == "dask":
        from tensorpad.ops.computed_dask import DaskLine

        return DaskLine
    return Line
