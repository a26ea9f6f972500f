"""The mask of a batch, in any array library."""

from typing import Any

from tensorpad.backends.namespace import device_of, namespace
from tensorpad.core.arguments import Widths


def data_mask(batch: Any, widths: list[Widths], axes: tuple[int, ...]) -> Any:
    """Return where `batch` holds data, along `axes` of the items that were padded by `widths`."""
    xp, device, count = namespace(batch), device_of(batch), len(widths)
    mask = xp.ones((count, *[1] * len(axes)), dtype=xp.bool, device=device)
    for place, axis in enumerate(axes, 1):
        length = batch.shape[axis + 1]
        starts = xp.asarray([[pairs[axis][0]] for pairs in widths], device=device)
        stops = xp.asarray([[length - pairs[axis][1]] for pairs in widths], device=device)
        positions = xp.arange(length, device=device)
        shape = (count, *[1] * (place - 1), length, *[1] * (len(axes) - place))
        mask = mask & xp.reshape((positions >= starts) & (positions < stops), shape)
    return mask
