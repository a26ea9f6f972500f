"""Image files. Each format is a module that reads and writes a `Picture`.

A TIFF that stays a TIFF takes its own route, as an array with any number of pages and bands.
"""

import dataclasses
import mimetypes
import os
import re
from pathlib import Path
from types import ModuleType

import numpy as np
from PIL import Image

from tensorpad.cli.blocks import Report, Shape
from tensorpad.cli.images import bmp, jpeg, png, tiff, webp
from tensorpad.cli.images.damage import as_damage, logs_as_warnings
from tensorpad.cli.images.picture import SHARED_METADATA, Picture, check_size
from tensorpad.cli.losses import lose_metadata
from tensorpad.cli.pad_options import PadOptions
from tensorpad.core.errors import PadError, warn
from tensorpad.core.spec import PadSpec
from tensorpad.ops.pad import pad


@dataclasses.dataclass(frozen=True)
class _Format:
    name: str
    signature: bytes  # a pattern for the file's first bytes
    suffixes: tuple[str, ...]
    module: ModuleType


_FORMATS = (
    _Format("PNG", rb"\x89PNG\r\n\x1a\n", (".png",), png),
    _Format("JPEG", rb"\xff\xd8\xff", (".jpg", ".jpeg"), jpeg),
    _Format("TIFF", rb"II[*+]\0|MM\0[*+]", (".tif", ".tiff"), tiff),
    _Format("WebP", rb"RIFF....WEBP", (".webp",), webp),
    _Format("BMP", rb"BM.{13}\0\0\0", (".bmp",), bmp),
)
# Files beside an image that hold positions in it: world files, camera models, and GDAL's own.
_SIDECARS = (
    *(f"{{stem}}.{end}" for end in ("tfw", "pgw", "jgw", "bpw", "wld", "rpb")),
    *("{name}w", "{name}.ovr", "{name}.msk", "{name}.aux.xml"),
)


def pad_image(
    source: Path, start: bytes, destination: Path, options: PadOptions, report: Report
) -> tuple[Shape, Shape]:
    """Pad the file that begins with `start`, and return the shapes before and after."""
    Image.MAX_IMAGE_PIXELS = None  # `check_size` replaces it; it refuses a 200 MP photograph
    given = _input_format(source, start)
    wanted = _output_format(destination, source, given)
    _warn_of_sidecars(source)
    with logs_as_warnings():
        if given.module is wanted.module is tiff:
            return tiff.pad_tiff(source, destination, options, report)
        with as_damage():
            picture = given.module.read(source)
        if wanted is not given:
            picture = _converted(picture, wanted)
        padded = _padded(picture, options, wanted)
        wanted.module.write(padded, destination)
    return picture.pixels.shape, padded.pixels.shape


def _warn_of_sidecars(source: Path) -> None:
    for pattern in _SIDECARS:
        path = source.with_name(pattern.format(stem=source.stem, name=source.name))
        for sidecar in path, path.with_suffix(path.suffix.upper()):
            if os.path.exists(sidecar):  # unlike Path's, it takes a name that is too long
                warn(f"{sidecar.name} beside it describes the unpadded image, and is not updated")
                break


def _input_format(source: Path, start: bytes) -> _Format:
    for known in _FORMATS:
        if re.match(known.signature, start, re.DOTALL):
            return known
    try:
        with Image.open(source) as image:
            animated = "an animation in " if getattr(image, "is_animated", False) else "in "
            kind = f"{animated}{image.format} format"
    except Exception:  # no format of Pillow's either
        suffix = source.suffix.lower()
        is_telling = suffix and not any(suffix in known.suffixes for known in _FORMATS)
        media_type = mimetypes.guess_type(source.name)[0]
        kind = f"of type {media_type or suffix}" if is_telling else "of an unknown kind"
    *names, last = (known.name for known in _FORMATS)
    raise PadError(
        f"it is {kind if start else 'empty'}, "
        f"not a .npy file, nor a {', '.join(names)} or {last} image"
    )


def _output_format(destination: Path, source: Path, given: _Format) -> _Format:
    by_suffix = {suffix: known for known in _FORMATS for suffix in known.suffixes}
    suffix = destination.suffix.lower()
    if suffix not in by_suffix and suffix != source.suffix.lower():
        raise PadError(f"the output's name must end in one of {', '.join(by_suffix)}")
    return by_suffix.get(suffix, given)


def _converted(picture: Picture, wanted: _Format) -> Picture:
    """Leave out what another format has no place for, and say so."""
    kind = picture.colours.kind
    if kind not in wanted.module.KINDS:
        other = "PNG" if kind in png.KINDS else "TIFF"
        raise PadError(f"a {wanted.name} cannot hold pixels of kind {kind}; write a {other}")
    metadata = {
        key: item for key, item in picture.metadata.items() if key in wanted.module.METADATA
    }
    lost = [SHARED_METADATA[key] for key in picture.metadata if key not in metadata]
    lose_metadata([*lost, *picture.extras])
    return Picture(picture.pixels, picture.colours, metadata)


def _padded(picture: Picture, options: PadOptions, wanted: _Format) -> Picture:
    pixels, colours = picture.pixels, picture.colours
    _, widths, modes, _ = options.arguments(pixels.shape, image_axes=(0, 1))
    if any(pair != (0, 0) for pair in widths[2:]):
        raise PadError("axis 2 holds the channels, which cannot be padded")
    height, width, *_ = PadSpec(widths).output_shape(pixels.shape)
    check_size(height, width)
    if max(height, width) > (longest := wanted.module.LONGEST_SIDE):
        size = f"{height} rows of {width} pixels"
        raise PadError(f"a {wanted.name} cannot have {size}; its sides end at {longest:,}")
    colours.check_modes(modes)
    fill = colours.fill(options.fill, pixels)
    if colours.has_transparent_colours and wanted.module is not png:
        raise PadError(f"a {wanted.name} cannot hold transparent colours; write a PNG")
    out = np.empty((height, width, *pixels.shape[2:]), pixels.dtype)  # encoders need C order
    return dataclasses.replace(picture, pixels=pad(pixels, widths, modes, fill=fill, out=out))
