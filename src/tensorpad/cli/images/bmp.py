"""BMP, through Pillow except where it would drop the alpha channel."""

import dataclasses
import io
from pathlib import Path
from typing import Any

import imagecodecs
from PIL import Image

from tensorpad.cli.images.picture import Picture, check_size, from_pillow
from tensorpad.cli.losses import lose_metadata

KINDS = ("1-bit grey", "grey", "palette", "RGB", "RGBA")
METADATA = ("dpi",)
LONGEST_SIDE = (1 << 31) - 1

_INCHES_PER_METRE = 1 / 0.0254


def read(path: Path) -> Picture:
    contents = path.read_bytes()
    image: Any = Image.open(io.BytesIO(contents), formats=["BMP"])
    check_size(image.height, image.width)
    header_bytes, colour_space = int.from_bytes(contents[14:18], "little"), contents[70:74][::-1]
    if header_bytes >= 124 and colour_space in (b"MBED", b"LINK"):
        lose_metadata(["colour profile"])
    bits = int.from_bytes(contents[24:26] if header_bytes == 12 else contents[28:30], "little")
    if (image.mode, bits) in (("1", 4), ("1", 8), ("L", 1), ("L", 4)):
        # If a palette is all grey, Pillow infers the bit depth from it, and here infers it wrongly.
        # Making the black entry slightly blue prevents that. It is set back to black afterwards.
        tinted = bytearray(contents)
        tinted[14 + header_bytes] = 1
        picture = from_pillow(Image.open(io.BytesIO(tinted), formats=["BMP"]))
        assert picture.colours.palette is not None
        picture.colours.palette[0, :3] = 0
        return picture
    _, _, offset, (layout, *rows) = image.tile[0]
    if layout == "BGRX":  # the fourth byte is officially unused, but many programs keep alpha there
        rgba: Any = Image.frombytes("RGBA", image.size, contents[offset:], "raw", "BGRA", *rows)
        if rgba.getchannel("A").getextrema() not in ((0, 0), (255, 255)):
            rgba.info = image.info
            extras = ["mark that the fourth channel is not alpha"]
            return dataclasses.replace(from_pillow(rgba), original=layout, extras=extras)
    return from_pillow(image)


def write(picture: Picture, path: Path) -> None:
    dpi = picture.metadata.get("dpi", (0, 0))  # zero means unknown
    if picture.colours.has_alpha and picture.original != "BGRX":  # Pillow never declares alpha
        contents = bytearray(imagecodecs.bmp_encode(picture.pixels))
        contents[38:46] = b"".join(round(d * _INCHES_PER_METRE).to_bytes(4, "little") for d in dpi)
        path.write_bytes(contents)
        return
    image = picture.as_pillow()
    if image.getpalette() == [0, 0, 0, 255, 255, 255]:  # Pillow could not read that back
        image = image.convert("1")
    image.save(path, "BMP", dpi=dpi)
