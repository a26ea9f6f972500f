"""One image in memory, which is what PNG, JPEG, WebP and BMP hold."""

import re
import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tensorpad.cli.images.colours import Colours
from tensorpad.cli.losses import lose_data, lose_metadata
from tensorpad.core.errors import PadError

MOST_PIXELS = 1 << 30
# The metadata that several formats can hold: Pillow's name for each, and ours.
SHARED_METADATA = {
    "icc_profile": "colour profile",
    "dpi": "resolution",
    "exif": "EXIF data",
    "xmp": "XMP data",
}
ORIENTATION = 274
TURNED = range(2, 9)
SIDEWAYS = (5, 6, 7, 8)  # the orientations that exchange height and width
EXIF_MARK = b"Exif\0\0"
_XMP_ORIENTATION = re.compile(rb'tiff:Orientation="(\d)"|<tiff:Orientation>(\d)</tiff:Orientation>')
_MODELS = {"1": "grey", "L": "grey", "LA": "grey", "I;16": "grey", "P": "palette", "RGBA": "RGB"}


@dataclass
class Picture:
    pixels: NDArray[Any]  # upright, with channels last if there are several
    colours: Colours
    metadata: dict[str, Any]  # with keys from SHARED_METADATA
    original: Any = None  # what the format's writer needs to restore the rest of the file
    extras: list[str] = field(default_factory=list)  # names of the parts that other formats lack

    def as_pillow(self) -> Image.Image:
        if self.colours.model == "CMYK":
            return Image.frombytes("CMYK", self.pixels.shape[1::-1], self.pixels)
        image = Image.fromarray(self.pixels)
        if self.colours.palette is not None:
            image.putpalette(self.colours.palette[:, :3].tobytes())
        return image


def check_size(height: int, width: int) -> None:
    if not 0 < height * width <= MOST_PIXELS:
        size = f"{height} rows of {width} pixels"
        raise PadError(f"an image must have 1 to {MOST_PIXELS:,} pixels, not {size}")


def check_trailer(trailer: bytes) -> None:
    """Warn of what follows the image in its file. Phones put a video or a depth map there."""
    if any(mark in trailer for mark in (b"ftyp", b"\xff\xd8\xff", b"IHDR")):  # MP4, JPEG, PNG
        lose_data("the video or further image at the end of the file")
    elif trailer.strip(b"\0\xff\r\n "):
        lose_metadata([f"{len(trailer):,} bytes after the end of the image"])


def from_pillow(image: Image.Image) -> Picture:
    """Decode `image` and turn it upright."""
    check_size(image.height, image.width)
    pixels = np.asarray(image)
    metadata, orientation = upright_metadata(image.info)
    if image.mode == "1":
        pixels = pixels.view(np.uint8) > 0  # Pillow stores True as 255
    colours = Colours(
        _MODELS.get(image.mode, image.mode),
        pixels.dtype,
        bits=1 if image.mode == "1" else 8 * pixels.itemsize,
        channels=len(image.getbands()),
        has_alpha=image.mode.endswith("A"),
    )
    if image.mode == "P":
        colours.palette = opaque_palette(np.reshape(image.getpalette() or [], (-1, 3)))
    return Picture(upright(pixels, orientation), colours, metadata)


def opaque_palette(rgb: NDArray[Any]) -> NDArray[np.uint8]:
    return np.column_stack([rgb, np.full(len(rgb), 255)]).astype(np.uint8)


def upright_metadata(
    info: dict[Any, Any], orientation: int | None = None
) -> tuple[dict[str, Any], int]:
    """Return the shared metadata as it is once the image is upright, and the orientation."""
    metadata = {name: info[name] for name in SHARED_METADATA if info.get(name)}
    if "exif" in metadata:
        metadata["exif"], orientation = _upright_exif(metadata["exif"].removeprefix(EXIF_MARK))
    if orientation is None and (found := _XMP_ORIENTATION.search(metadata.get("xmp", b""))):
        orientation = int(found[1] or found[2])
    if orientation in TURNED and "xmp" in metadata:
        metadata["xmp"] = _XMP_ORIENTATION.sub(b"", metadata["xmp"])
    dpi = metadata.pop("dpi", (0, 0))
    if all(dots > 0 for dots in dpi):
        metadata["dpi"] = dpi[::-1] if orientation in SIDEWAYS else dpi
    return {name: item for name, item in metadata.items() if item}, orientation or 1


def _upright_exif(data: bytes) -> tuple[bytes, int | None]:
    """Cut out the orientation and move nothing else, since makers' notes hold positions."""
    order = "<" if data.startswith(b"II") else ">"
    try:
        (start,) = struct.unpack_from(f"{order}I", data, 4)
        (count,) = struct.unpack_from(f"{order}H", data, start)
        *entries, thumbnail = struct.unpack_from(f"{order}{'12s' * count}I", data, start + 2)
    except struct.error:  # viewers ignore damaged EXIF data
        return EXIF_MARK + data, None
    code, orientation = struct.pack(f"{order}H", ORIENTATION), None
    others = [entry for entry in entries if not entry.startswith(code)]
    for entry in set(entries) - set(others):
        is_long = struct.unpack_from(f"{order}H", entry, 2) == (4,)
        (orientation,) = struct.unpack_from(order + ("I" if is_long else "H"), entry, 8)
    if orientation in TURNED:
        if thumbnail:  # it would show unturned
            lose_metadata(["EXIF thumbnail"])
        directory = struct.pack(f"{order}H", len(others)) + b"".join(others)
        size = 2 + 12 * count + 4
        data = data[:start] + directory.ljust(size, b"\0") + data[start + size :]
        entries = others
    return EXIF_MARK + data if entries else b"", orientation


def flipped_axes(orientation: int) -> tuple[int, ...]:
    """Return the stored axes that a viewer reverses: 0 for the rows, and 1 for the columns."""
    return (0,) * (orientation in (3, 4, 6, 7)) + (1,) * (orientation in (2, 3, 7, 8))


def upright(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    pixels = np.flip(pixels, flipped_axes(orientation))
    return pixels.swapaxes(0, 1) if orientation in SIDEWAYS else pixels
