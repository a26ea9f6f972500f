"""Still WebP. It is always written losslessly, since a lossy file does not record its quality."""

import io
from pathlib import Path

from PIL import Image

from tensorpad.cli.images.picture import Picture, check_trailer, from_pillow
from tensorpad.core.errors import PadError, warn

KINDS = ("RGB", "RGBA", "grey", "grey with alpha")
METADATA = ("icc_profile", "exif", "xmp")
LONGEST_SIDE = 16_383


def read(path: Path) -> Picture:
    contents = path.read_bytes()
    image = Image.open(io.BytesIO(contents), formats=["WEBP"])
    if (frames := getattr(image, "n_frames", 1)) > 1:
        raise PadError(f"it is an animated WebP of {frames} frames; only still images are padded")
    check_trailer(contents[8 + int.from_bytes(contents[4:8], "little") :])
    return from_pillow(image)


def write(picture: Picture, path: Path) -> None:
    if picture.colours.model == "grey":
        warn("WebP has no grey, so the output has three equal colour channels")
    # Without `exact`, the encoder changes the colours under transparent pixels.
    picture.as_pillow().save(path, "WEBP", lossless=True, exact=True, **picture.metadata)
