"""Writing padded stacks with the storage and the tags that they had."""

import io
import math
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFile, TiffWriter

from tensorpad.cli import blocks
from tensorpad.cli.images.tiff.plan import Plan
from tensorpad.cli.images.tiff.stacks import Stack, scratch
from tensorpad.cli.images.tiff.tags import Tag, as_extratag, codes
from tensorpad.core.errors import warn

# A classic TIFF ends at 4 GiB. This leaves room for tags, and for noise that LZW expands.
CLASSIC_BYTES = 3 << 30
_BYTE_CODECS = (5, 8, 32773, 32946, 34925, 50000)  # LZW, Deflate, PackBits, Deflate, LZMA, Zstd
_LOSSLESS_OPTIONS: dict[int, dict[str, Any]] = {
    COMPRESSION.PNG: {},
    COMPRESSION.LERC: {},
    COMPRESSION.WEBP: {"lossless": True},
    COMPRESSION.JPEGXL: {"lossless": True},
    COMPRESSION.JPEG2000: {"reversible": True},
}
_FAX = {2: "tiff_ccitt", 3: "group3", 4: "group4"}  # tifffile cannot encode these, but Pillow can
_COMPRESSION, _PHOTOMETRIC = 259, 262
_X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT = 282, 283, 296
# tifffile always writes these. A page that had none must get none: OpenCV, for one, multiplies
# the colours by alpha once ExtraSamples is there.
_INVENTED = codes("XResolution YResolution ResolutionUnit ExtraSamples ReferenceBlackWhite")


def write_stack(
    writer: TiffWriter,
    plan: Plan,
    tags: list[list[Tag]],
    fill_in: Callable[[NDArray[Any]], None],
    first_page_only: bool,
) -> None:
    """Append a stack. `fill_in` writes its samples into an array, and `tags` are per page."""
    stack, path = plan.stack, Path(writer.filehandle.path)
    storage = _storage(stack)
    later = tags[-1]
    shares_tags = all(each == later for each in tags[1:]) and set(later) <= set(tags[0])
    is_plain = storage["compression"] == 1 and not storage["tile"] and not stack.is_packed
    if is_plain and shares_tags:
        # All samples in one run, as ImageJ requires. They are padded straight into the file.
        blocks.check_space(path.parent, plan.shape, stack.dtype)
        start, length = writer.write(  # type: ignore[misc]
            shape=plan.shape,
            dtype=stack.dtype,
            truncate=first_page_only,
            returnoffset=True,
            **storage,
            **_tag_arguments(writer, tags[0], later),
        )
        with path.open("r+b") as file:
            blocks.claim_space(file, start, length)
            fill_in(np.memmap(file, stack.dtype, "r+", start, plan.shape))
        return
    samples = scratch(plan.shape, stack.dtype, path.parent)
    fill_in(samples)
    pages = samples.reshape(-1, *plan.shape[len(plan.page_counts) :])
    for page, own in zip(pages, tags, strict=True):
        data: Any = page
        if stack.first.compression in _FAX:
            data, storage["rowsperstrip"] = _as_fax(page, stack.first.compression), len(page)
        arguments = storage | _tag_arguments(writer, own, own)
        writer.write(data, shape=page.shape, dtype=page.dtype, **arguments)
        blocks.release_pages(samples)


def correct_tags(path: Path, plans: list[Plan]) -> None:
    """Undo in the finished file what tifffile added, and what we misstated to get past it."""
    with TiffFile(path, mode="r+", is_scanimage=False) as file:
        layout, handle, pages = file.tiff, file.filehandle, iter(file.pages)
        for plan in plans:
            stack = plan.stack
            for index, page in zip(range(math.prod(plan.page_counts)), pages, strict=False):
                tags, original = page.aspage().tags, stack.pages[min(index, len(stack.pages) - 1)]
                if tags[_PHOTOMETRIC].value != stack.photometric:
                    tags[_PHOTOMETRIC].overwrite(stack.photometric)
                if stack.first.compression in _FAX:
                    tags[_COMPRESSION].overwrite(stack.first.compression)
                invented = _INVENTED - {tag.code for tag in original.keyframe.tags}
                handle.seek(page.offset + layout.tagnosize)
                entries = [(tag.code, handle.read(layout.tagsize)) for tag in tags.values()]
                kept = [entry for code, entry in entries if code not in invented]
                directory = struct.pack(layout.tagnoformat, len(kept)) + b"".join(kept)
                directory += handle.read(layout.offsetsize)  # the position of the next page
                handle.seek(page.offset)
                handle.write(directory)


def _storage(stack: Stack) -> dict[str, Any]:
    page, samples = stack.first, stack.first.samplesperpixel
    compression = _compression(stack)
    # tifffile refuses some valid pages, such as a palette with alpha, so those pass as grey.
    is_colour = 1 < TIFF.PHOTOMETRIC_SAMPLES.get(stack.photometric, 1) <= samples
    colour_samples = TIFF.PHOTOMETRIC_SAMPLES[stack.photometric] if is_colour else 1
    extras = (*(0,) * samples, *page.extrasamples)[len(page.extrasamples) + colour_samples :]
    keeps_tiles = page.is_tiled and page.compression not in _FAX
    return {
        "photometric": stack.photometric if is_colour else PHOTOMETRIC.MINISBLACK,
        "planarconfig": page.planarconfig if samples > 1 else None,
        "extrasamples": extras or None,
        "bitspersample": stack.bits if stack.is_packed else None,
        "volumetric": page.imagedepth > 1,
        "tile": page.tile if keeps_tiles and not any(n % 16 for n in page.tile[-2:]) else None,
        "rowsperstrip": page.rowsperstrip if 0 < page.rowsperstrip < page.imagelength else None,
        "compression": compression,
        "compressionargs": dict(_LOSSLESS_OPTIONS.get(compression, {})),
        "predictor": page.predictor if compression in _BYTE_CODECS else None,
        "metadata": None,
        "software": False,
    }


def _compression(stack: Stack) -> int:
    """Return the page's own compression if it can be written again without loss."""
    given = int(stack.first.compression)
    loses_nans = given == COMPRESSION.LERC and stack.dtype.kind == "f"
    if given in _FAX:
        return COMPRESSION.LZW  # `correct_tags` states the real one
    if given != 1 and stack.is_packed and stack.bits > 1:
        warn(f"the output is not compressed, which tifffile cannot do for {stack.bits}-bit samples")
        return COMPRESSION.NONE
    if given in (1, *_BYTE_CODECS, *_LOSSLESS_OPTIONS) and not loses_nans:
        return given
    name = COMPRESSION(given).name
    warn(f"the output is compressed with Deflate, since {name} would change the samples")
    return COMPRESSION.ADOBE_DEFLATE


def _tag_arguments(
    writer: TiffWriter, tags: list[Tag], on_later_pages: list[Tag]
) -> dict[str, Any]:
    own_arguments = (_X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT)
    numbers = {
        t.code: t.numbers(writer.tiff.byteorder).tolist() for t in tags if t.code in own_arguments
    }
    across, down = (numbers.get(code, [1]) for code in (_X_RESOLUTION, _Y_RESOLUTION))
    return {
        "resolution": (_fraction(*across[:2]), _fraction(*down[:2])),
        "resolutionunit": numbers.get(_RESOLUTION_UNIT, [2])[0] or 1,
        "extratags": [
            as_extratag(writer, tag, tag not in on_later_pages)
            for tag in tags
            if tag.code not in own_arguments
        ],
    }


def _fraction(numerator: float, denominator: int | None = None) -> Any:
    """Some writers store an unknown resolution as 0/0."""
    return numerator if denominator is None else (numerator, denominator or 1)


def _as_fax(bits: NDArray[Any], compression: int) -> Any:
    """Yield the page as one strip."""
    file = io.BytesIO()
    Image.fromarray(bits).save(file, "TIFF", compression=_FAX[compression], strip_size=1 << 31)
    file.seek(0)
    with TiffFile(file) as encoded:
        page = encoded.pages.first
        file.seek(page.dataoffsets[0])
        return iter([file.read(page.databytecounts[0])])
