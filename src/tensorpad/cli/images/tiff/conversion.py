"""A TIFF of one page from and to a `Picture`, for a change of format."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from tensorpad.cli.images import png
from tensorpad.cli.images.picture import (
    Picture,
    check_size,
    upright,
    upright_metadata,
)
from tensorpad.cli.images.tiff.plan import size_of
from tensorpad.cli.images.tiff.stacks import Stack, open_tiff, read_stacks
from tensorpad.cli.images.tiff.tags import codes
from tensorpad.core.errors import PadError, warn

KINDS = (*png.KINDS, "CMYK")
METADATA = ("icc_profile", "dpi", "xmp")
LONGEST_SIDE = (1 << 32) - 1

_XMP, _PROFILE, _DESCRIPTION = 700, 34675, 270
# These tags go into a `Picture`, or are about the TIFF file and not its image.
_NOT_MISSED = codes(
    "XResolution YResolution ResolutionUnit Orientation ColorMap InterColorProfile XMP "
    "NewSubfileType SubfileType PageNumber Software ReferenceBlackWhite YCbCrPositioning"
)
_UNITS_PER_INCH = {2: 1, 3: 2.54}
_PHOTOMETRICS = {"grey": "minisblack", "palette": "palette", "RGB": "rgb", "CMYK": "separated"}


def read(path: Path) -> Picture:
    with open_tiff(path) as file:
        stacks = read_stacks(file)
        stack, page = stacks[0], stacks[0].first
        frames = sum(
            np.prod(each.page_counts, dtype=int) * each.first.imagedepth for each in stacks
        )
        if frames > 1:
            raise PadError(f"it has {frames} frames, which only a TIFF can hold")
        check_size(*size_of(stack))
        colours = stack.colours()
        pixels = stack.load(None).reshape(page.shape).astype(stack.dtype.newbyteorder("="))
        if page.axes == "SYX":
            pixels = np.moveaxis(pixels, 0, -1)
        bits = colours.bits
        if colours.kind == "YCbCr":
            image = Image.frombytes("YCbCr", pixels.shape[1::-1], pixels.tobytes())
            pixels, colours.model = np.asarray(image.convert("RGB")), "RGB"
        if colours.model == "inverted grey" and pixels.ndim == 2 and pixels.dtype.kind in "bu":
            pixels, colours.model = pixels ^ pixels.dtype.type(2**bits - 1), "grey"
        if colours.model == "palette" and bits < 8:
            pixels, bits = pixels.astype(np.uint8), 8
        elif bits in (2, 4):
            pixels, bits = pixels * np.uint8(255 // (2**bits - 1)), 8
        elif 8 < bits < 16:
            warn(f"its {bits}-bit samples are written in 16 bits")
            bits = 16
        missed = _NOT_MISSED | ({_DESCRIPTION} if _has_only_a_shape(file) else set())
        extras = [tag.name for tag in stack.tags[0] if tag.code not in missed]
        colours = dataclasses.replace(colours, dtype=pixels.dtype, bits=bits)
        return Picture(upright(pixels, stack.orientation), colours, _metadata(stack), None, extras)


def write(picture: Picture, path: Path) -> None:
    colours, metadata = picture.colours, picture.metadata
    colour_map = None
    if colours.palette is not None:
        colour_map = np.zeros((3, 256), np.uint16)
        colour_map[:, : len(colours.palette)] = colours.palette[:, :3].T.astype(np.uint16) * 257
    tifffile.imwrite(
        path,
        picture.pixels,
        photometric=_PHOTOMETRICS[colours.model],
        extrasamples=["unassalpha"] if colours.has_alpha else None,
        colormap=colour_map,
        compression="adobe_deflate",
        resolution=metadata.get("dpi"),
        iccprofile=metadata.get("icc_profile"),
        extratags=[(_XMP, 1, None, metadata["xmp"], True)] if "xmp" in metadata else None,
        metadata=None,
        software=False,
    )


def _has_only_a_shape(file: tifffile.TiffFile) -> bool:
    return [list(fields) for fields in file.shaped_metadata or ()] == [["shape"]]


def _metadata(stack: Stack) -> dict[str, Any]:
    page, by_code = stack.first, {tag.code: tag.data for tag in stack.tags[0]}
    info: dict[str, Any] = {"icc_profile": by_code.get(_PROFILE), "xmp": by_code.get(_XMP)}
    if "XResolution" in page.tags and page.resolutionunit in _UNITS_PER_INCH:
        info["dpi"] = [n * _UNITS_PER_INCH[page.resolutionunit] for n in page.resolution]
    return upright_metadata(info, stack.orientation)[0]
