"""PNG. The codecs see only the pixels, and every other chunk is copied as it is."""

import io
import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin

from tensorpad.cli.images.colours import Colours
from tensorpad.cli.images.picture import (
    EXIF_MARK,
    SIDEWAYS,
    TURNED,
    Picture,
    check_size,
    check_trailer,
    from_pillow,
    upright,
    upright_metadata,
)
from tensorpad.cli.losses import lose_metadata
from tensorpad.core.errors import PadError

_COLOUR_KINDS = ("grey", "grey with alpha", "RGB", "RGBA")
KINDS = ("1-bit grey", "palette", *_COLOUR_KINDS, *(f"16-bit {kind}" for kind in _COLOUR_KINDS))
METADATA = ("icc_profile", "dpi", "exif", "xmp")
LONGEST_SIDE = (1 << 31) - 1

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PIXEL_CHUNKS = ("IHDR", "PLTE", "IDAT", "IEND")
_TEXT_CHUNKS = ("tEXt", "zTXt", "iTXt")
_XMP, _EXIF_AS_TEXT = "XML:com.adobe.xmp", "Raw profile type exif"
# A capital fourth letter forbids an editor to copy a chunk that it does not know. We know these.
_STILL_TRUE = (
    *("bKGD", "cHRM", "cICP", "cLLI", "gAMA", "iCCP", "mDCV"),
    *("pCAL", "sBIT", "sCAL", "sPLT", "sRGB", "tIME", "tRNS"),
)
_LONGEST_METADATA = 64 << 20  # uncompressed; Pillow's own limit of 1 MB refuses real XMP


class Chunk(NamedTuple):
    name: str
    data: bytes

    @property
    def keyword(self) -> str | None:
        is_text = self.name in _TEXT_CHUNKS
        return self.data.partition(b"\0")[0].decode("latin-1") if is_text else None

    @property
    def is_shared(self) -> bool:
        """Whether other formats have a place for it."""
        is_resolution = self.name == "pHYs" and self.data[8:] == b"\1"  # else only a ratio
        is_shared_text = self.keyword in (_XMP, _EXIF_AS_TEXT)
        return is_resolution or is_shared_text or self.name in ("iCCP", "eXIf")


def read(path: Path) -> Picture:
    chunks = [chunk for chunk in _split(path.read_bytes()) if chunk.name != "iDOT"]  # an index
    by_name = dict(chunks)
    if "acTL" in by_name and "fdAT" in by_name:
        frames = int.from_bytes(by_name["acTL"][:4])
        raise PadError(f"it is an animated PNG of {frames} frames; only still images are padded")
    width, height, depth, colour_type = struct.unpack_from(">IIBB", by_name["IHDR"])
    check_size(height, width)
    metadata, orientation, chunks = _read_metadata(chunks)

    bare = _join(chunk for chunk in chunks if chunk.name in _PIXEL_CHUNKS)
    if depth == 16 and colour_type:  # Pillow would reduce these to 8 bits
        pixels = imagecodecs.png_decode(bare)
        model, channels = "RGB" if colour_type & 2 else "grey", pixels.shape[2]
        colours = Colours(model, pixels.dtype, 16, channels, has_alpha=colour_type >= 4)
    else:
        decoded = from_pillow(Image.open(io.BytesIO(bare)))
        pixels, colours = decoded.pixels, decoded.colours

    # Pillow scales 2- and 4-bit grey to 8 bits, so the chunks that hold a grey must follow.
    scale = 255 // (2**depth - 1) if colour_type == 0 and depth in (2, 4) else 1
    for index, (name, data) in enumerate(chunks):
        if name in ("tRNS", "bKGD") and scale > 1:
            chunks[index] = Chunk(name, (data[-1] % 2**depth * scale).to_bytes(2))
    if (alphas := dict(chunks).get("tRNS")) and colours.palette is not None:
        colours.palette[: len(alphas), 3] = list(alphas[: len(colours.palette)])
    elif alphas and not colours.has_alpha:
        colours.key = np.frombuffer(alphas, ">u2").tolist()
    others = [c for c in chunks if c.name not in (*_PIXEL_CHUNKS, "tRNS") and not c.is_shared]
    extras = [f"text {c.keyword!r}" if c.keyword else f"{c.name} chunk" for c in others]
    return Picture(upright(pixels, orientation), colours, metadata, chunks, extras)


def write(picture: Picture, path: Path) -> None:
    if picture.colours.bits == 16 and picture.colours.channels > 1:
        encoded = list(_split(bytes(imagecodecs.png_encode(picture.pixels))))
    else:
        encoded = _encode(picture.as_pillow())
    palette = picture.colours.palette
    alphas = b"" if palette is None else palette[:, 3].tobytes().rstrip(b"\xff")
    around = picture.original or _chunks_for(picture.metadata)
    lose_metadata(f"{chunk.name} chunk" for chunk in around if not _is_kept(chunk.name))

    # The new pixels take the place of the old, so that the other chunks keep their order.
    new = {name: [chunk for chunk in encoded if chunk.name == name] for name, _ in encoded}
    if palette is not None:
        new["tRNS"] = []
        new["PLTE"] += [Chunk("tRNS", alphas)] if alphas else []
        if picture.original is None:
            new["IDAT"][:0] = new.pop("PLTE")
    chunks = []
    for chunk in around:
        if chunk.name in new:
            chunks += new[chunk.name]
            new[chunk.name] = []
        elif _is_kept(chunk.name):
            chunks.append(chunk)
    path.write_bytes(_join(chunks))


def _is_kept(name: str) -> bool:
    return name in _PIXEL_CHUNKS or name in _STILL_TRUE or name[3].islower()


def _read_metadata(chunks: list[Chunk]) -> tuple[dict[str, Any], int, list[Chunk]]:
    """Return the shared metadata, the orientation, and the chunks as they are once upright."""
    # Pillow reads them from a PNG of one pixel. Other text could pose as its "dpi" or "exif".
    header, *pixel = _encode(Image.new("L", (1, 1)))
    shared = [chunk for chunk in chunks if chunk.is_shared]
    PngImagePlugin.MAX_TEXT_CHUNK = _LONGEST_METADATA
    info = Image.open(io.BytesIO(_join([header, *shared, *pixel]))).info
    if _XMP in info:  # Pillow gives bytes only for an iTXt chunk
        info["xmp"] = info.get("xmp") or info[_XMP].encode("latin-1")
    if _EXIF_AS_TEXT in info and "exif" not in info:  # from ImageMagick: 3 lines, then hexadecimal
        info["exif"] = bytes.fromhex(info[_EXIF_AS_TEXT].split("\n", 3)[-1])
    metadata, orientation = upright_metadata(info)
    if orientation not in TURNED:
        return metadata, 1, chunks
    turned, exif = [], metadata.get("exif", b"")
    for chunk in chunks:
        if (chunk.name == "eXIf" or chunk.keyword == _EXIF_AS_TEXT) and not exif:
            continue
        if chunk.name == "eXIf":
            chunk = Chunk("eXIf", exif.removeprefix(EXIF_MARK))
        elif chunk.keyword == _EXIF_AS_TEXT:
            chunk = _text(_EXIF_AS_TEXT, f"\nexif\n{len(exif):8}\n{exif.hex()}\n".encode())
        elif chunk.keyword == _XMP:
            chunk = _text(_XMP, metadata.get("xmp", b""))
        elif chunk.name == "pHYs" and orientation in SIDEWAYS:
            chunk = Chunk("pHYs", chunk.data[4:8] + chunk.data[:4] + chunk.data[8:])
        turned.append(chunk)
    return metadata, orientation, turned


def _chunks_for(metadata: dict[str, Any]) -> list[Chunk]:
    """Return a PNG of one pixel that holds the metadata from another format."""
    header, *rest = _encode(Image.new("L", (1, 1)), **metadata)
    return [header, *([_text(_XMP, metadata["xmp"])] if "xmp" in metadata else []), *rest]


def _text(keyword: str, utf8: bytes) -> Chunk:
    return Chunk("iTXt", keyword.encode() + bytes(5) + utf8)  # uncompressed, in no language


def _encode(image: Image.Image, **options: Any) -> list[Chunk]:
    image.save(file := io.BytesIO(), "PNG", **options)
    return list(_split(file.getvalue()))


def _split(contents: bytes) -> Iterator[Chunk]:
    start = len(_SIGNATURE)
    while start < len(contents):
        stop = start + 8 + int.from_bytes(contents[start : start + 4])
        name, body = contents[start + 4 : start + 8].decode("latin-1"), contents[start + 4 : stop]
        if stop + 4 > len(contents):
            raise ValueError("it is truncated")
        start = stop + 4
        if zlib.crc32(body).to_bytes(4) == contents[stop:start]:
            yield Chunk(name, body[4:])
        elif name[0].islower():  # optional
            lose_metadata([f"damaged {name} chunk"])
        else:
            raise ValueError(f"its {name} chunk has a wrong checksum")
        if name == "IEND":
            check_trailer(contents[start:])
            return
    yield Chunk("IEND", b"")


def _join(chunks: Iterable[Chunk]) -> bytes:
    bodies = (name.encode("latin-1") + data for name, data in chunks)
    parts = ((len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4) for body in bodies)
    return _SIGNATURE + b"".join(parts)
