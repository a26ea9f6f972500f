"""A TIFF's pages, gathered into arrays."""

import math
import operator
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile

from tensorpad.cli import blocks
from tensorpad.cli.blocks import Shape
from tensorpad.cli.images.colours import Colours
from tensorpad.cli.images.picture import ORIENTATION, opaque_palette
from tensorpad.cli.images.tiff.tags import Tag, codes, read_tags
from tensorpad.cli.losses import lose_data, lose_metadata
from tensorpad.core.errors import PadError, warn

_MODELS = {0: "inverted grey", 1: "grey", 2: "RGB", 3: "palette", 5: "CMYK", 6: "YCbCr", 8: "Lab"}
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG)
_JPEG_STREAM, _GDAL_NODATA = 513, 42113
_YCBCR_TAGS = codes("YCbCrCoefficients YCbCrPositioning ReferenceBlackWhite")


@dataclass
class Stack:
    """Consecutive pages of one shape and kind."""

    pages: list[Any]  # a large ImageJ stack lists only the first of its pages
    tags: list[list[Tag]]  # of each page
    page_counts: Shape  # the lengths of the axes that run across pages, such as time and depth
    axes: str  # the letter that the file's metadata gives each axis of `shape`

    @property
    def first(self) -> Any:
        return self.pages[0].keyframe

    @property
    def shape(self) -> Shape:
        return (*self.page_counts, *self.first.shape)

    @property
    def page_axes(self) -> str:
        return self.axes[: len(self.page_counts)]

    def axis(self, letter: str) -> int | None:
        """Find an axis of the pages: Y is the height, X the width and S the samples of a pixel."""
        found: int = self.first.axes.find(letter)
        return None if found < 0 else len(self.page_counts) + found

    @property
    def height_and_width(self) -> tuple[int, int]:
        height = len(self.page_counts) + self.first.axes.index("Y")
        return height, height + 1

    @property
    def channel_axis(self) -> int | None:
        """Microscopes store each channel as a page of its own."""
        named = re.search("[CS]", self.axes)
        return named.start() if named and self.axis("S") is None else self.axis("S")

    @property
    def byteorder(self) -> str:
        return str(self.first.parent.byteorder)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"{self.byteorder}{self.first.dtype.char}")

    @property
    def bits(self) -> int:
        """The bits of a sample. Unsigned integers stay packed, and other odd sizes are widened."""
        bits = self.first.bitspersample
        return (
            bits if self.dtype.kind in "bu" and isinstance(bits, int) else 8 * self.dtype.itemsize
        )

    @property
    def is_packed(self) -> bool:
        return self.bits < 8 * self.dtype.itemsize

    @property
    def orientation(self) -> int:
        return int(self.first.tags.valueof(ORIENTATION, 1))

    @property
    def photometric(self) -> int:
        return PHOTOMETRIC.RGB if _decodes_to_rgb(self.first) else int(self.first.photometric)

    def colours(self) -> Colours:
        page, axis = self.first, self.channel_axis
        last = page.extrasamples[-1] if page.extrasamples else None
        if last is None and (self.photometric, page.samplesperpixel) == (PHOTOMETRIC.RGB, 4):
            last = EXTRASAMPLE.UNASSALPHA  # OpenCV does not declare its alpha
        colours = Colours(
            _MODELS.get(self.photometric, f"photometric {self.photometric}"),
            self.dtype,
            self.bits,
            channels=1 if axis is None else self.shape[axis],
            has_alpha=bool(last),
            is_premultiplied=last == EXTRASAMPLE.ASSOCALPHA,
        )
        if colours.model == "palette":
            colours.palette = opaque_palette(page.colormap.T >> 8)
        return colours

    def load(self, folder: Path | None) -> NDArray[Any]:
        """Map the samples if they lie plainly in the file, or else decode them with `scratch`."""
        page = self.first
        starts = [each.dataoffsets[0] - i * page.nbytes for i, each in enumerate(self.pages)]
        if len(set(starts)) == 1 and starts[0] and all(each.is_final for each in self.pages):
            if starts[0] + math.prod(self.page_counts) * page.nbytes > page.parent.filehandle.size:
                raise ValueError("it is truncated")
            return np.memmap(page.parent.filehandle.path, self.dtype, "r", starts[0], self.shape)
        samples = scratch(self.shape, self.dtype, folder)
        native = samples.view(self.dtype.newbyteorder("=")).reshape(-1, *page.shape)
        for each, out in zip(self.pages, native, strict=True):
            _decode(each, out)
            if not self.dtype.isnative:
                out.byteswap(inplace=True)
            blocks.release_pages(samples)
        return samples


def scratch(shape: Shape, dtype: np.dtype[Any], folder: Path | None) -> NDArray[Any]:
    """Return an empty array. A large one lies in a nameless file in `folder`, if that is given."""
    size = math.prod(shape) * dtype.itemsize
    if size <= blocks.BLOCK_BYTES or folder is None:
        return np.empty(shape, dtype)
    blocks.check_space(folder, shape, dtype)
    with tempfile.TemporaryFile(dir=folder) as file:
        blocks.claim_space(file, 0, size)
        return np.memmap(file, dtype, "w+", shape=shape)


def open_tiff(path: Path) -> TiffFile:
    return TiffFile(path, _multifile=False)  # an OME-TIFF may name other files


def read_stacks(file: TiffFile) -> list[Stack]:
    """Return the pages in file order, without thumbnails and overviews."""
    pages: list[Any] = list(file.pages)
    if not pages:
        raise ValueError("it has no pages")
    full_size = [page for page in pages if not page.keyframe.is_reduced] or pages
    has_jpeg_thumbnail = any(
        _JPEG_STREAM in page.keyframe.tags and page.keyframe.compression != COMPRESSION.OJPEG
        for page in full_size
    )
    if len(full_size) < len(pages) or has_jpeg_thumbnail:
        lose_data("its thumbnails or overviews")
    if any(page.subifds for page in full_size):
        lose_data("the images in its SubIFDs, such as the levels of a pyramid")
    series_at = {series.keyframe.offset: series for series in file.series}
    groups: list[list[Any]] = []
    for page in full_size:
        _check_whole(page)
        if not groups or page.offset in series_at or _kind(page) != _kind(groups[-1][0]):
            groups.append([])
        groups[-1].append(page)

    stacks, lost = [], list[str]()
    for group in groups:
        tags = [read_tags(page.aspage(), lost) for page in group]
        if _decodes_to_rgb(group[0].keyframe):
            tags = [[tag for tag in each if tag.code not in _YCBCR_TAGS] for each in tags]
        stack = Stack(group, tags, *_axes(group, series_at.get(group[0].offset)))
        if stack.bits != stack.first.bitspersample:
            warn(
                f"its samples of {stack.first.bitspersample} bits are widened to {stack.dtype.name}"
            )
        stacks.append(stack)
    lose_metadata(lost)
    return stacks


def _kind(page: Any) -> tuple[Any, ...]:
    key = page.keyframe
    palette = None if key.colormap is None else key.colormap.tobytes()
    return key.hash, key.is_mask, key.tags.valueof(ORIENTATION), palette


def _decodes_to_rgb(page: Any) -> bool:
    is_interleaved_jpeg = page.compression in _JPEG and page.planarconfig == 1
    return bool(is_interleaved_jpeg and page.photometric == PHOTOMETRIC.YCBCR)


def _check_whole(page: Any) -> None:
    """tifffile would fill what is missing with zeros."""
    key = page.keyframe
    if key.dtype is None:
        raise PadError(
            f"samples of {key.bitspersample} bits in format {key.sampleformat} cannot be read"
        )
    if (
        key.compression == COMPRESSION.LERC
        and key.parent.byteorder == ">"
        and key.bitspersample > 8
    ):
        raise NotImplementedError("big-endian LERC")  # tifffile would swap the bytes
    if not key.size:
        raise ValueError("a page has no pixels")
    if key.is_final:  # read in one piece, so wrong byte counts do no harm
        return
    ends = list(map(operator.add, page.dataoffsets, page.databytecounts))
    if len(ends) < math.prod(key.chunked) or max(ends) > page.parent.filehandle.size:
        raise ValueError("it is truncated, or lacks some of its strips or tiles")


def _axes(group: list[Any], series: Any) -> tuple[Shape, str]:
    """Return the page counts and the axes' letters: the metadata's, if it describes these pages."""
    page = group[0].keyframe
    count = len(group)
    if series is not None and series.is_truncated:
        count = series.size // page.size
    if count == 1:
        return (), page.axes
    is_in_order = series is not None and (
        series.kind != "ome" or [p and p.offset for p in series] == [p.offset for p in group]
    )
    if is_in_order and series.size == count * page.size:
        for rank in reversed(range(series.ndim)):
            across, rest = series.shape[:rank], series.shape[rank:]
            if math.prod(across) == count and rest[: page.ndim] == page.shape:
                return across, series.axes[: rank + page.ndim]
    return (count,), f"I{page.axes}"


def _decode(page: Any, out: NDArray[Any]) -> None:
    """Read a page as GDAL does, where tifffile alone differs."""
    key = page.keyframe
    with suppress(TypeError, ValueError, OverflowError):
        # Absent strips hold the nodata value. tifffile takes zero for the lowest float32.
        key.nodata = out.dtype.type(key.tags.valueof(_GDAL_NODATA, 0))
    if key.planarconfig == PLANARCONFIG.SEPARATE:
        key.is_jfif = True  # or a JPEG's grey planes would be decoded as RGB
    if not any(page.dataoffsets):
        out[...] = key.nodata
    elif key.compression == COMPRESSION.LERC and out.dtype.kind == "f":
        _decode_lerc(page, out.reshape(key.shaped))
    else:
        page.asarray(out=out)


def _decode_lerc(page: Any, out: NDArray[Any]) -> None:
    """LERC stores NaNs as masks of valid pixels, which tifffile ignores."""
    for data, index in page.parent.filehandle.read_segments(page.dataoffsets, page.databytecounts):
        _, (band, depth, top, left, _), (_, height, width, _) = page.decode(None, index)
        region = out[band, depth, top : top + height, left : left + width]
        if not data:
            region[...] = page.keyframe.nodata
            continue
        values, valid = imagecodecs.lerc_decode(data, masks=True)
        if valid is not None:
            values[~valid] = np.nan
            if valid.ndim == 3:  # a mask for each band, and the bands one after another
                values = np.moveaxis(values, 0, -1)
        region[...] = np.atleast_3d(values)[: region.shape[0], : region.shape[1]]
