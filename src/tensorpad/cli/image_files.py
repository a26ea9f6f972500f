"""PNG, JPEG and TIFF through Pillow, refusing what it would silently reduce."""

import os
import struct
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageMode, ImageOps, JpegImagePlugin, PngImagePlugin, UnidentifiedImageError

from tensorpad.core.errors import PadError

MOST_PIXELS = 1 << 30
_LONGEST_JPEG_SIDE = 65_500
_SUFFIXES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF"}
_PNG_KINDS = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B")
_KINDS = {
    "PNG": _PNG_KINDS,
    "JPEG": ("L", "RGB", "CMYK"),
    "TIFF": (*_PNG_KINDS, "PA", "CMYK", "I", "F"),
}
_KEPT_COMPRESSIONS = ("raw", "packbits", "tiff_lzw", "group3", "group4")
# TIFF tags
_BITS, _COMPRESSION, _PHOTOMETRIC, _SAMPLES, _PLANES = 258, 259, 262, 277, 284
_ORIENTATION, _EXTRA_SAMPLES, _SAMPLE_FORMAT = 274, 338, 339
_SIDEWAYS = (5, 6, 7, 8)  # the orientations that exchange height and width


def read(path: Path) -> Image.Image:
    """Return the image, loaded and upright."""
    Image.MAX_IMAGE_PIXELS = None  # ours is checked instead; Pillow's refuses a 200 MP photograph
    with path.open("rb") as file, _libtiff_as_warnings():
        try:
            image = Image.open(file, formats=list(_KINDS))
            check_size(image.height, image.width)
            _check_frames(image)
            _check_samples(image)
            _set_upright(image)
        except (PadError, MemoryError):
            raise
        except UnidentifiedImageError as error:
            raise PadError(
                "it is not a .npy file, nor a PNG, JPEG or TIFF that Pillow reads"
            ) from error
        except Exception as error:  # decoders raise anything from SyntaxError to KeyError
            raise PadError(f"the image is damaged: {error}") from error
    return image


def check_size(height: int, width: int, file_format: str | None = None) -> None:
    size = f"{height} rows of {width} pixels"
    if not 0 < height * width <= MOST_PIXELS:
        raise PadError(f"an image must have 1 to {MOST_PIXELS:,} pixels, not {size}")
    if file_format == "JPEG" and max(height, width) > _LONGEST_JPEG_SIDE:
        raise PadError(f"a JPEG cannot have {size}; its sides end at {_LONGEST_JPEG_SIDE:,}")


def output_format(source: Path, destination: Path, image: Image.Image) -> str:
    """Return the format that the name of `destination` asks for, if that can hold `image`."""
    suffix = destination.suffix.lower()
    if suffix in _SUFFIXES:
        file_format = _SUFFIXES[suffix]
    elif suffix == source.suffix.lower():
        file_format = _format_of(image)
    else:
        raise PadError(f"the output's name must end in one of {', '.join(_SUFFIXES)}")
    if image.mode not in _KINDS[file_format]:
        other = "PNG" if image.mode in _PNG_KINDS else "TIFF"
        raise PadError(f"a {file_format} cannot hold pixels of kind {image.mode}; write a {other}")
    if "transparency" in image.info and file_format != "PNG":
        raise PadError(f"a {file_format} would lose the transparent colours; write a PNG")
    return file_format


def write(image: Image.Image, path: Path, file_format: str, original: Image.Image) -> None:
    """Save `image` with what `original` says about its colours, resolution and origin."""
    info, same_format = original.info, file_format == _format_of(original)
    options: dict[str, Any] = {k: info[k] for k in ("icc_profile", "transparency") if k in info}
    if all(dots > 1 for dots in info.get("dpi", [0])):  # Pillow reads a TIFF without any as 1
        options["dpi"] = info["dpi"]
    if "exif" in info and file_format != "TIFF":
        options["exif"] = info["exif"]
    if file_format == "JPEG":
        options |= _jpeg_options(original) if same_format else {"quality": 95, "subsampling": 0}
    elif file_format == "TIFF":
        compression = info.get("compression")
        kept = compression in _KEPT_COMPRESSIONS
        options["compression"] = compression if kept else "tiff_adobe_deflate"
    elif same_format:
        options["pnginfo"] = _png_chunks(original)
    try:
        image.save(path, file_format, **options)
    except (ValueError, TypeError, OverflowError, struct.error) as error:
        raise PadError(f"Pillow cannot write it as {file_format}: {error}") from error


@contextmanager
def _libtiff_as_warnings() -> Iterator[None]:
    """libtiff prints its complaints itself, with text from the file and without the file's name."""
    with tempfile.TemporaryFile() as log:
        terminal = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(terminal, 2)
            os.close(terminal)
        log.seek(0)
        if complaint := log.readline().strip():
            warnings.warn(complaint.decode(errors="replace"), stacklevel=1)


def _set_upright(image: Image.Image) -> None:
    if image.getexif().get(_ORIENTATION) in _SIDEWAYS and "dpi" in image.info:
        image.info["dpi"] = image.info["dpi"][::-1]
    ImageOps.exif_transpose(image, in_place=True)


def _format_of(image: Image.Image) -> str:
    return "JPEG" if image.format == "MPO" else str(image.format)


def _check_frames(image: Image.Image) -> None:
    frames = getattr(image, "n_frames", 1)
    if frames == 1:
        return
    if image.format == "MPO":
        # Cameras and phones append previews and gain maps to ordinary photographs.
        pixels = []
        for frame in reversed(range(frames)):
            image.seek(frame)
            pixels.append(image.width * image.height)
        if max(pixels[:-1]) < pixels[-1]:
            warnings.warn("its embedded previews or gain maps are left out", stacklevel=1)
            return
    raise PadError(f"it has {frames} frames, and all but the first would be lost")


def _check_samples(image: Any) -> None:
    if image.mode not in _KINDS["TIFF"]:
        raise PadError(f"pixels of kind {image.mode} are not supported")
    loaded = np.dtype(ImageMode.getmode(image.mode).typestr)
    bits = 8
    if image.format == "TIFF":
        bits = max(image.tag_v2.get(_BITS, [1]))
        _check_tiff_samples(image.tag_v2, len(image.getbands()), loaded)
    elif image.format == "PNG":
        depth = image.tile[0].args.partition(";")[2]  # as in "RGB;16B" or "L;4"
        bits = int(depth.rstrip("B") or 8)
        if image.mode == "L" and "transparency" in image.info:
            # Pillow scales 2- and 4-bit grey to 8 bits, but not the transparent value.
            image.info["transparency"] *= 255 // (2**bits - 1)
    if bits > 8 * loaded.itemsize:
        raise PadError(f"Pillow would reduce its {bits}-bit channels to 8 bits; use .npy")
    if 8 < bits < 8 * loaded.itemsize:
        message = f"its {bits}-bit samples are written in {8 * loaded.itemsize} bits"
        warnings.warn(message, stacklevel=1)


def _check_tiff_samples(tags: Any, channels: int, loaded: np.dtype[Any]) -> None:
    if tags.get(_SAMPLES, 1) > channels:
        raise PadError(f"Pillow would keep only {channels} of its {tags[_SAMPLES]} channels")
    if 1 in tags.get(_EXTRA_SAMPLES, ()):
        raise PadError("Pillow would change its colours, which are premultiplied by alpha")
    if (2 in tags.get(_SAMPLE_FORMAT, ())) != (loaded.kind == "i"):
        raise PadError(f"Pillow would misread the sign of its samples as {loaded}; use .npy")
    if tags.get(_PHOTOMETRIC) == 0 and loaded.itemsize > 1:
        raise PadError("Pillow would invert it, since it stores white as zero")
    if tags.prefix == b"MM" and loaded.itemsize == 4 and tags.get(_COMPRESSION, 1) != 1:
        raise PadError("Pillow would swap the bytes of its compressed big-endian samples")
    if tags.get(_PLANES) == 2 and channels == 2:
        raise PadError("Pillow would lose its alpha, which is a separate plane")


def _jpeg_options(original: Any) -> dict[str, Any]:
    """The original's quality, so that the picture loses little and the file does not swell."""
    return {
        "qtables": original.quantization,
        "subsampling": JpegImagePlugin.get_sampling(original),
        "comment": original.info.get("comment"),
    }


def _png_chunks(original: Any) -> PngImagePlugin.PngInfo:
    chunks, info = PngImagePlugin.PngInfo(), original.info
    for name, values in (b"gAMA", [info.get("gamma")]), (b"cHRM", info.get("chromaticity")):
        if values and None not in values:
            chunks.add(name, b"".join(struct.pack(">I", round(value * 1e5)) for value in values))
    if "srgb" in info:
        chunks.add(b"sRGB", bytes([info["srgb"]]))
    for key in original.text:
        if isinstance(info.get(key), str):  # `info` has the text without a stale orientation
            chunks.add_text(key, info[key])
    return chunks
