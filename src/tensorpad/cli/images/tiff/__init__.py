"""TIFF, through tifffile: padded as an array, or converted from and to a `Picture`."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import TiffWriter

from tensorpad.cli.blocks import Report, Shape, pad_blocks
from tensorpad.cli.images.damage import as_damage
from tensorpad.cli.images.tiff import writer
from tensorpad.cli.images.tiff.conversion import KINDS, LONGEST_SIDE, METADATA, read, write
from tensorpad.cli.images.tiff.geometry import moved, warn_of_stale_metadata
from tensorpad.cli.images.tiff.plan import Plan, plan_pads
from tensorpad.cli.images.tiff.stacks import open_tiff, read_stacks
from tensorpad.cli.images.tiff.tags import Tag, codes
from tensorpad.cli.losses import lose_metadata
from tensorpad.cli.pad_options import PadOptions
from tensorpad.core.errors import PadError
from tensorpad.core.fills import check_fill_shape

__all__ = ["KINDS", "LONGEST_SIDE", "METADATA", "pad_tiff", "read", "write"]

_COLOUR_MAP = 320
_ONCE_PER_STACK = codes("ImageDescription IJMetadata IJMetadataByteCounts")


def pad_tiff(
    source: Path, destination: Path, options: PadOptions, report: Report
) -> tuple[Shape, Shape]:
    """Pad every stack of pages, and return the first one's shapes before and after."""
    with as_damage():
        file = open_tiff(source)
    with file:
        with as_damage():
            plans = plan_pads(read_stacks(file), options)
        is_large = sum(math.prod(p.shape) * p.stack.bits for p in plans) > 8 * writer.CLASSIC_BYTES
        # ImageJ does not read BigTIFF. It finds a large stack's pages from the first one alone.
        first_page_only = is_large and file.series[0].kind == "imagej" and file.series[0].dataoffset
        is_big = file.is_bigtiff or (is_large and not first_page_only)
        with TiffWriter(destination, bigtiff=is_big, byteorder=file.byteorder, ome=False) as out:
            for index, plan in enumerate(plans):
                warn_of_stale_metadata(plan)
                with as_damage():
                    samples = plan.stack.load(destination.parent)
                    tags = [moved(each, plan, plans) for each in _tags_per_page(plan)]
                fill = _fill(options.fill, plan, samples, tags)
                progress = partial(_report_share, report, index, len(plans))
                fill_in = partial(pad_blocks, samples, plan.arguments, fill, report=progress)
                writer.write_stack(out, plan, tags, fill_in, bool(first_page_only))
        writer.correct_tags(destination, plans)
        return plans[0].shapes_as_shown()


def _report_share(report: Report, index: int, count: int, done: float) -> None:
    report((index + done) / count)


def _tags_per_page(plan: Plan) -> list[list[Tag]]:
    """Where pages are added, dropped or not listed, all but the first get the tags they share."""
    tags, count = plan.stack.tags, math.prod(plan.page_counts)
    if len(tags) == count and not plan.moves_pages:
        return tags
    shared = [tag for tag in tags[-1] if all(tag in each for each in tags)]
    lose_metadata(f"{t.name} on each page" for each in tags[1:] for t in each if t not in shared)
    if len(tags) == 1:
        shared = [tag for tag in shared if tag.code not in _ONCE_PER_STACK]
    return [tags[0], *[shared] * (count - 1)]


def _fill(
    text: str | None, plan: Plan, samples: NDArray[Any], tags: list[list[Tag]]
) -> NDArray[Any] | None:
    """Return the fill with the rank of the stack. A new colour goes into the palette in `tags`."""
    stack, shape = plan.stack, [1] * samples.ndim
    if stack.first.is_mask:  # like alpha: transparent by default, and opaque under a given fill
        return np.full(shape, text is not None, stack.dtype)
    with as_damage():
        colours = stack.colours()
    colours.check_modes(plan.arguments.modes)
    fill = colours.fill(text, samples)
    if fill is None:
        return None
    if colours.has_transparent_colours:
        raise PadError("fill is transparent, but the image has no alpha channel")
    if colours.palette is not None:
        old, rgb = stack.first.colormap, colours.palette[:, :3].T.astype(np.uint16)
        colour_map = np.where(old >> 8 == rgb, old, rgb * 257).astype(f"{stack.byteorder}H")
        new = Tag(_COLOUR_MAP, 3, colour_map.tobytes())
        tags[:] = [[new if tag.code == _COLOUR_MAP else tag for tag in each] for each in tags]
    if stack.channel_axis is not None:
        shape[stack.channel_axis] = fill.size
    padded = [axis for axis, pair in enumerate(plan.arguments.widths) if pair != (0, 0)]
    check_fill_shape(tuple(shape), stack.shape, padded)
    return fill.reshape(shape)
