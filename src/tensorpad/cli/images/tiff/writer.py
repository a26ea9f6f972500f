"""Writing padded stacks with the storage and the tags that they had."""

import io
import itertools
import math
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC, PREDICTOR, SAMPLEFORMAT, TIFF, TiffFile, TiffWriter

from tensorpad.cli import blocks
from tensorpad.cli.images.tiff.plan import Plan, size_of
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
_BITS, _COMPRESSION, _PHOTOMETRIC, _SAMPLE_FORMAT, _LERC_PARAMETERS = 258, 259, 262, 339, 50674
_AFTER_LERC = {1: "deflate", 2: "zstd"}
_X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT = 282, 283, 296
# tifffile always writes these. A page that had none must get none: OpenCV, for one, multiplies
# the colours by alpha once ExtraSamples is there.
_INVENTED = codes(
    "XResolution YResolution ResolutionUnit BitsPerSample ExtraSamples ReferenceBlackWhite"
)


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
    if _compression(stack) != stack.first.compression:
        name = COMPRESSION(stack.first.compression).name
        warn(f"the output is compressed with Deflate, since {name} would change the samples")
    later = tags[-1]
    shares_tags = all(each == later for each in tags[1:]) and set(later) <= set(tags[0])
    is_plain = storage["compression"] == 1 and not storage["tile"]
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
    if _predicts_floats_as_integers(stack):
        samples = samples.view(stack.dtype.str.replace("f", "i"))
    pages = samples.reshape(-1, *plan.shape[len(plan.page_counts) :])
    for page, own in zip(pages, tags, strict=True):
        arguments = storage | _tag_arguments(writer, own, own)
        if stack.is_packed:
            page = page.view(np.uint8) if page.dtype == bool else page
            arguments["rowsperstrip"] = storage["rowsperstrip"] or size_of(stack, plan.shape)[0]
            segments = _packed_segments(page, stack, arguments)
            writer.write(segments, shape=page.shape, dtype=page.dtype, **arguments)
        else:
            writer.write(page, **arguments)
        blocks.release_pages(samples)


def correct_tags(path: Path, plans: list[Plan]) -> None:
    """Undo in the finished file what tifffile added, and what we misstated to get past it."""
    with TiffFile(path, mode="r+", is_scanimage=False) as file:
        layout, handle, pages = file.tiff, file.filehandle, iter(file.pages)
        for plan in plans:
            stack = plan.stack
            for index, page in zip(range(math.prod(plan.page_counts)), pages, strict=False):
                tags, original = page.aspage().tags, stack.pages[min(index, len(stack.pages) - 1)]
                truths: dict[int, Any] = {
                    _PHOTOMETRIC: stack.photometric,
                    _COMPRESSION: _compression(stack),
                }
                if stack.is_packed:
                    truths[_BITS] = (stack.bits,) * stack.first.samplesperpixel
                if _predicts_floats_as_integers(stack):
                    truths[_SAMPLE_FORMAT] = (SAMPLEFORMAT.IEEEFP,) * stack.first.samplesperpixel
                for code, value in truths.items():
                    if tags[code].value != value:
                        tags[code].overwrite(value)
                invented = _INVENTED - {tag.code for tag in original.keyframe.tags}
                handle.seek(page.offset + layout.tagnosize)
                entries = [(tag.code, handle.read(layout.tagsize)) for tag in tags.values()]
                kept = [entry for code, entry in entries if code not in invented]
                directory = struct.pack(layout.tagnoformat, len(kept)) + b"".join(kept)
                directory += handle.read(layout.offsetsize)  # the position of the next page
                handle.seek(page.offset)
                handle.write(directory)


def _predicts_floats_as_integers(stack: Stack) -> bool:
    """GDAL allows the integers' predictor on floats, but tifffile does not."""
    return stack.dtype.kind == "f" and stack.first.predictor == PREDICTOR.HORIZONTAL


def _storage(stack: Stack) -> dict[str, Any]:
    page, samples = stack.first, stack.first.samplesperpixel
    # Packed samples pass as whole ones under LZW, so that tifffile takes segments of any length.
    compression = COMPRESSION.LZW if stack.is_packed else _compression(stack)
    # tifffile refuses some valid pages, such as a palette with alpha, so those pass as grey.
    is_colour = 1 < TIFF.PHOTOMETRIC_SAMPLES.get(stack.photometric, 1) <= samples
    colour_samples = TIFF.PHOTOMETRIC_SAMPLES[stack.photometric] if is_colour else 1
    extras = (*(0,) * samples, *page.extrasamples)[len(page.extrasamples) + colour_samples :]
    options = dict(_LOSSLESS_OPTIONS.get(compression, {}))
    if compression == COMPRESSION.LERC:
        options["compression"] = _AFTER_LERC.get(page.tags.valueof(_LERC_PARAMETERS, (4, 0))[1])
    return {
        "photometric": stack.photometric if is_colour else PHOTOMETRIC.MINISBLACK,
        "planarconfig": page.planarconfig if samples > 1 else None,
        "extrasamples": extras or None,
        "volumetric": page.imagedepth > 1,
        "tile": page.tile if page.is_tiled and not any(n % 16 for n in page.tile[-2:]) else None,
        "rowsperstrip": page.rowsperstrip if 0 < page.rowsperstrip < page.imagelength else None,
        "compression": compression,
        "compressionargs": options,
        "predictor": page.predictor
        if compression in _BYTE_CODECS and not stack.is_packed
        else None,
        "metadata": None,
        "software": False,
    }


def _compression(stack: Stack) -> int:
    """Return the page's own compression if it can be written again without loss."""
    given = int(stack.first.compression)
    loses_nans = given == COMPRESSION.LERC and stack.dtype.kind == "f"
    # The image codecs take only whole samples in this machine's byte order.
    further = _FAX if stack.is_packed else _LOSSLESS_OPTIONS if stack.dtype.isnative else {}
    is_kept = given in (1, *_BYTE_CODECS, *further) and not loses_nans
    return given if is_kept else COMPRESSION.ADOBE_DEFLATE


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


def _packed_segments(page: NDArray[Any], stack: Stack, storage: dict[str, Any]) -> Iterator[bytes]:
    """Yield a page's strips or tiles, encoded. `correct_tags` states their compression and bits.

    tifffile compresses few packed samples, and garbles big-endian ones and interleaved bits.
    """
    axes, compression = stack.first.axes, _compression(stack)
    lengths = dict(zip(axes, page.shape, strict=True))
    samples = lengths["S"] if axes.endswith("S") else 1
    planes = page.reshape(-1, lengths.get("Z", 1), lengths["Y"], lengths["X"], samples)
    size = (1, *(storage["tile"] or (storage["rowsperstrip"], lengths["X"])))[-3:]
    starts = [range(0, n, step) for n, step in zip(planes.shape[1:4], size, strict=True)]
    for plane, z, y, x in itertools.product(planes, *starts):
        part = plane[z : z + size[0], y : y + size[1], x : x + size[2]]
        if storage["tile"]:  # a tile is always whole
            part = np.pad(part, [(0, n) for n in np.subtract((*size, samples), part.shape)])
        part = np.ascontiguousarray(part, page.dtype.newbyteorder("="))
        rows = part.reshape(-1, size[2] * samples)
        if compression in _FAX:
            yield _as_fax(rows > 0, compression)
            continue
        packed = imagecodecs.packints_encode(rows, stack.bits, runlen=rows.shape[1])
        rows = np.frombuffer(packed, np.uint8).reshape(len(rows), -1)  # PackBits goes row by row
        yield bytes(TIFF.COMPRESSORS[compression](rows))


def _as_fax(bits: NDArray[Any], compression: int) -> bytes:
    file = io.BytesIO()
    Image.fromarray(bits).save(file, "TIFF", compression=_FAX[compression], strip_size=1 << 31)
    file.seek(0)
    with TiffFile(file) as encoded:
        page = encoded.pages.first
        file.seek(page.dataoffsets[0])
        return file.read(page.databytecounts[0])
