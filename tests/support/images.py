"""Small image files for the tests of `tensorpad pad`."""

import struct
import zlib

import numpy as np
from PIL import Image

ORIENTATION, ARTIST = 274, 315


def noise(shape, dtype="uint8"):
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype.newbyteorder("=")).astype(dtype)
    return (rng.normal(size=shape) > 0 if dtype.kind == "b" else rng.normal(size=shape)).astype(
        dtype
    )


def picture(kind="RGB", size=(5, 4)):
    levels = np.random.default_rng(0).integers(0, 128, 4 * size[0] * size[1], "uint8")
    image = Image.frombytes(kind, size, levels.tobytes())
    if kind.startswith("P"):
        image.putpalette(list(range(128)) * 3)
    return image


def load(path):
    with path.open("rb") as file:
        image = Image.open(file)
        image.load()
    return image


def raw_png(depth, colour_type, row, *extra):
    """A PNG of one pixel, in a kind that Pillow cannot write."""
    header = struct.pack(">IIBBBBB", 1, 1, depth, colour_type, 0, 0, 0)
    chunks = [b"IHDR" + header, *extra, b"IDAT" + zlib.compress(b"\0" + row), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
