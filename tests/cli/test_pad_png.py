"""PNGs that pypng writes and reads back, since the command uses Pillow and libpng."""

import zlib

import numpy as np
import pytest

from support.pad_command import refuses, succeeds, warns
from support.reference import assert_same

pytest.importorskip("imagecodecs")
png = pytest.importorskip("png")
from PIL import ImageOps  # noqa: E402

from support.images import ARTIST, ORIENTATION, load, noise, picture, raw_png  # noqa: E402


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in.png"


def as_seen(path):
    """RGBA from 0 to 1, whatever the file's depth, palette and colour key."""
    width, height, rows, info = png.Reader(bytes=path.read_bytes()).asRGBA()
    return np.reshape([list(row) for row in rows], (height, width, 4)) / (2 ** info["bitdepth"] - 1)


def chunks_of(path):
    chunks = png.Reader(bytes=path.read_bytes()).chunks()
    return [name + data for name, data in chunks if name not in (b"IHDR", b"IDAT", b"IEND")]


def kinds():
    for depth in 1, 2, 4, 8, 16:
        yield depth, 1, {"greyscale": True}
        yield depth, 1, {"greyscale": True, "transparent": 1, "background": 1}
    for depth in 1, 2, 4, 8:
        colours = noise((2**depth, 4)).tolist()
        yield depth, 1, {"palette": colours}
        yield depth, 1, {"palette": [colour[:3] for colour in colours]}
    for depth in 8, 16:
        yield depth, 2, {"greyscale": True, "alpha": True}
        yield depth, 3, {"greyscale": False}
        yield depth, 3, {"greyscale": False, "transparent": (1, 1, 1), "background": (1, 2, 3)}
        yield depth, 4, {"greyscale": False, "alpha": True}


@pytest.mark.parametrize(("depth", "channels", "options"), list(kinds()))
@pytest.mark.parametrize("interlace", [False, True])
def test_every_kind_of_png_looks_the_same(source, capfd, depth, channels, options, interlace):
    samples = noise((9, 11 * channels), "uint16") >> (16 - depth)
    samples[0] = 1
    with source.open("wb") as file:
        png.Writer(11, 9, bitdepth=depth, interlace=interlace, **options).write(
            file, samples.tolist()
        )
    expected = np.pad(as_seen(source), [(1, 2), (1, 2), (0, 0)], "reflect")
    succeeds(source, source, "--width", "1,2", "--mode", "reflect")
    np.testing.assert_allclose(as_seen(source), expected, atol=1e-12)
    assert capfd.readouterr().err == ""


def test_deep_colour_takes_deep_fills_and_becomes_a_tiff(source, tmp_path):
    source.write_bytes(raw_png(16, 6, bytes(range(1, 9))))
    succeeds(source, tmp_path / "deep.tif", "--width", "0,1", "--axes", 1, "--fill", "red")
    succeeds(tmp_path / "deep.tif", source, "--width", "0,1", "--axes", 1, "--fill", "1,2,300")
    expected = [[258, 772, 1286, 1800], [65535, 0, 0, 65535], [1, 2, 300, 65535]]
    assert (as_seen(source)[0] * 65535).round().tolist() == expected


@pytest.mark.parametrize(
    "chunk",
    [
        b"pHYs\0\0\0\2\0\0\0\1\0",  # pixels twice as tall as wide
        b"pHYs\0\0\x0b\x12\0\0\x0b\x13\1",
        b"cICP\x09\x10\0\1",
        b"gAMA\0\0\xb1\x8f",
        b"sBIT\x08\x08\x08",
        b"PLTE\1\2\3",  # a suggestion, in an RGB image
        b"tEXtdpi\0high",
        b"tEXttransparency\0no",
        b"tEXtexif\0none",
        b"iTXtTitle\0\0\0\0\0" + "naïve ☃".encode(),
        b"iTXtXML:com.adobe.xmp\0\0\0\0\0" + b" " * 1_600_000,
        b"zTXtXML:com.adobe.xmp\0\0" + zlib.compress(b" " * 1_600_000),
        b"myOwn",
    ],
    ids=lambda chunk: chunk[:8].decode("ascii", "ignore").strip("\0"),
)
def test_chunks_come_back_as_they_were(source, chunk):
    source.write_bytes(raw_png(8, 2, b"\1\2\3", chunk))
    succeeds(source, source, "--width", "0,1", "--axes", 1)
    assert chunks_of(source) == [chunk]
    assert (as_seen(source) * 255).round().tolist() == [[[1, 2, 3, 255], [0, 0, 0, 255]]]


def test_chunks_that_cannot_be_kept_are_named(source, tmp_path):
    source.write_bytes(raw_png(8, 0, b"\1", b"caBXsigned", b"tEXtTitle\0x", b"cICP\x09\x10\0\1"))
    said = warns(source, tmp_path / "out.tif", "--width", 1)
    assert "caBX chunk, text 'Title', cICP chunk" in said
    assert "its caBX chunk\n" in warns(source, source, "--width", 1)


def test_two_bit_grey_scales_its_background_too(source):
    source.write_bytes(raw_png(2, 0, b"\x40", b"tRNS\0\1", b"bKGD\0\2"))
    succeeds(source, source, "--width", 1)
    assert chunks_of(source) == [b"tRNS\0\x55", b"bKGD\0\xaa"]


@pytest.mark.parametrize("fill", ["black", "0,0,0", "#000"])
def test_a_fill_does_not_turn_transparent_by_accident(source, fill):
    picture().save(source, transparency=(0, 0, 0))
    assert "shows as transparent" in refuses(source, source, "--width", 1, "--fill", fill)


@pytest.mark.parametrize(
    ("kind", "options"), [("RGB", {"transparency": (200, 2, 3)}), ("P", {}), ("LA", {})]
)
def test_a_transparent_fill(source, kind, options):
    picture(kind).save(source, **options)
    before = as_seen(source)
    succeeds(source, source, "--width", 1, "--fill", "transparent")
    assert as_seen(source)[0, 0, 3] == 0
    assert_same(as_seen(source)[1:-1, 1:-1], before)


def test_a_palette_from_another_format(source, tmp_path):
    picture("P").save(tmp_path / "in.bmp")
    succeeds(tmp_path / "in.bmp", source, "--width", 1, "--fill", "transparent")
    assert as_seen(source)[0, 0, 3] == 0
    assert_same(
        (as_seen(source)[1:-1, 1:-1, :3] * 255).round(), np.float64(picture("P").convert("RGB"))
    )


def test_an_orientation_in_xmp_is_applied_once(source):
    xmp = b'iTXtXML:com.adobe.xmp\0\0\0\0\0<x tiff:Orientation="6"/>'
    source.write_bytes(raw_png(8, 0, b"\7", xmp))
    succeeds(source, source, "--width", "1,0", "--axes", 0)
    assert np.asarray(ImageOps.exif_transpose(load(source))).tolist() == [[0], [7]]
    assert ORIENTATION not in load(source).getexif()


@pytest.mark.parametrize("chunk", [b"tEXt%s\0%s", b"iTXt%s\0\0\0\0\0%s"], ids=["tEXt", "iTXt"])
def test_xmp_goes_into_a_jpeg_if_it_fits(source, tmp_path, chunk):
    source.write_bytes(raw_png(8, 0, b"\7", chunk % (b"XML:com.adobe.xmp", b"<x/>")))
    succeeds(source, tmp_path / "out.jpg", "--width", 1)
    assert load(tmp_path / "out.jpg").info["xmp"] == b"<x/>"
    source.write_bytes(raw_png(8, 0, b"\7", chunk % (b"XML:com.adobe.xmp", b" " * 65_505)))
    assert "XMP data" in warns(source, tmp_path / "out.jpg", "--width", 1)


def test_exif_data_as_text_is_applied_once(source, tmp_path):
    exif = picture().getexif()
    exif[ORIENTATION], exif[ARTIST] = 6, "someone"
    text = f"tEXtRaw profile type exif\0\nexif\n      44\n{exif.tobytes().hex()}\n"
    source.write_bytes(raw_png(8, 0, b"\7", text.encode()))
    for output in tmp_path / "out.png", tmp_path / "out.jpg":
        succeeds(source, output, "--width", 1)
        assert dict(load(output).getexif()) == {ARTIST: "someone"}
