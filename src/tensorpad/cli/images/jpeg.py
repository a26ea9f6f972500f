"""JPEG, encoded again at the quality that it had."""

import io
from pathlib import Path
from typing import Any

from PIL import Image, JpegImagePlugin

from tensorpad.cli.images.picture import SHARED_METADATA, Picture, check_trailer, from_pillow
from tensorpad.cli.losses import lose_data, lose_metadata
from tensorpad.core.errors import PadError

KINDS = ("grey", "RGB", "CMYK")
METADATA = ("icc_profile", "dpi", "exif", "xmp")
LONGEST_SIDE = 65_500

# How the segments begin that Pillow writes anew. MPF is the index of the previews.
_REWRITTEN = (b"JFIF", b"Exif", b"http://ns.adobe.com/xap/", b"ICC_PROFILE", b"Adobe", b"MPF")
_LONGEST = {"exif": 65_533, "xmp": 65_504}  # each must fit one segment
_END_OF_IMAGE = b"\xff\xd9"


def read(path: Path) -> Picture:
    contents = path.read_bytes()
    image: Any = Image.open(file := io.BytesIO(contents), formats=["JPEG"])
    end = contents.find(_END_OF_IMAGE, file.tell())  # past the headers, and the thumbnail in them
    trailer = contents[end + 2 :] if end > 0 else b""
    if getattr(image, "n_frames", 1) > 1 and _END_OF_IMAGE in trailer:  # editors leave the index
        _check_previews(image)
    else:
        check_trailer(trailer)
    if image.info.get("jfif_unit") == 0 and len(set(image.info["jfif_density"])) > 1:
        lose_metadata(["pixel aspect ratio"])
    picture = from_pillow(image)
    picture.original = image
    picture.extras = [
        "comment" if name == "COM" else f"{name} segment" for name, _ in _other_segments(image)
    ]
    return picture


def write(picture: Picture, path: Path) -> None:
    original = picture.original
    options: dict[str, Any] = {"quality": 95, "subsampling": 0}
    if original is not None:
        if not original.quantization:
            raise PadError("it is a lossless JPEG, which cannot be written; write a PNG")
        sampling = JpegImagePlugin.get_sampling(original)
        if sampling < 0 and len({layer[1:3] for layer in original.layer}) > 1:
            lose_metadata(["rare chroma subsampling, and has full chroma (4:4:4) instead"])
        options = {
            "qtables": original.quantization,
            "subsampling": max(sampling, 0),
            "progressive": "progressive" in original.info,
            "keep_rgb": original.mode == "RGB" and original.info.get("adobe_transform") == 0,
            "extra": b"".join(_segment(name, data) for name, data in _other_segments(original)),
        }
    too_long = [k for k, most in _LONGEST.items() if len(picture.metadata.get(k, b"")) > most]
    lose_metadata(SHARED_METADATA[key] for key in too_long)
    options |= {key: item for key, item in picture.metadata.items() if key not in too_long}
    picture.as_pillow().save(path, "JPEG", **options)


def _other_segments(image: Any) -> list[tuple[str, bytes]]:
    segments = image.applist
    return [(n, data) for n, data in segments if n == "COM" or not data.startswith(_REWRITTEN)]


def _segment(name: str, data: bytes) -> bytes:
    marker = 0xFFFE if name == "COM" else 0xFFE0 + int(name.removeprefix("APP"))
    return marker.to_bytes(2) + (len(data) + 2).to_bytes(2) + data


def _check_previews(image: Any) -> None:
    """Cameras append smaller pictures to a photograph. One of full size is a stereo pair."""
    pixels = []
    for frame in reversed(range(image.n_frames)):
        image.seek(frame)
        pixels.append(image.width * image.height)
    if max(pixels[:-1]) >= pixels[-1]:
        raise PadError(f"it is an MPO of {len(pixels)} frames; only single pictures are padded")
    lose_data("its embedded previews or gain maps")
