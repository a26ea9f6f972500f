import struct
import zlib

import numpy as np
import pytest

from support.pad_command import refuses, run, succeeds
from support.reference import assert_same

Image = pytest.importorskip("PIL.Image")
ImageOps = pytest.importorskip("PIL.ImageOps")
PngImagePlugin = pytest.importorskip("PIL.PngImagePlugin")

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")
ORIENTATION, ARTIST = 274, 315


def picture(kind="RGB", size=(5, 4)):
    noise = np.random.default_rng(0).integers(0, 128, 4 * size[0] * size[1], "uint8")
    image = Image.frombytes(kind, size, noise.tobytes())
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


def raw_tiff(bits, samples=1, photometric=1, order="<", **more):
    """A TIFF of one pixel, likewise."""
    tags = {256: 1, 257: 1, 258: bits, 262: photometric, 273: 8, 277: samples, 278: 1}
    tags |= {279: samples * bits // 8} | {int(tag[1:]): value for tag, value in more.items()}
    entries = b"".join(struct.pack(order + "HHIHH", t, 3, 1, tags[t], 0) for t in sorted(tags))
    header = struct.pack(order + "2sHI", b"II" if order == "<" else b"MM", 42, 24)
    return header + b"\xfe" * 16 + struct.pack(order + "H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize(
    ("suffix", "kind"),
    [(".png", kind) for kind in ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"]]
    + [(".tif", k) for k in ["1", "L", "LA", "P", "PA", "RGB", "RGBA", "CMYK", "I", "F"]]
    + [(".TIFF", "I;16"), (".tif", "I;16B")],
)
@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_pixels_keep_their_kind(tmp_path, suffix, kind, mode):
    source, output, image = tmp_path / f"in{suffix}", tmp_path / f"out{suffix}", picture(kind)
    image.save(source)
    succeeds(source, output, "--width", "1,6", "--mode", mode)
    pixels, padded = np.asarray(image), load(output)
    assert (padded.mode, padded.getpalette()) == (kind, load(source).getpalette())
    assert_same(padded, np.pad(pixels, [(1, 6), (1, 6), (0, 0)][: pixels.ndim], mode))


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ("--width [[1,2],[0,0]]", (7, 5, 3)),
        ("--width [[1,2],[0,1],[0,0]]", (7, 6, 3)),
        ("--width 1 --axes 1", (4, 7, 3)),
        ("--width 1 --mode edge,wrap", (6, 7, 3)),
        ("--to 6,9", (6, 9, 3)),
        ("--to 6,9,3", (6, 9, 3)),
        ("--to 8", (8, 8, 3)),
        ("--multiple 4", (4, 8, 3)),
    ],
)
def test_options_describe_height_and_width(tmp_path, options, shape):
    picture().save(tmp_path / "in.png")
    succeeds(tmp_path / "in.png", tmp_path / "out.png", *options.split())
    assert np.shape(load(tmp_path / "out.png")) == shape


@pytest.mark.parametrize(
    ("kind", "fill", "corner"),
    [
        ("RGB", "10,20,30", (10, 20, 30)),
        ("RGB", "114", (114, 114, 114)),
        ("RGB", "#ff8800", (255, 136, 0)),
        ("RGBA", "white", (255, 255, 255, 255)),
        ("RGBA", "#01020304", (1, 2, 3, 4)),
        ("LA", "black", (0, 255)),
        ("I;16", "white", 65535),
        ("I;16", "40000", 40000),
        ("1", "white", 255),
        ("P", "3", 3),
        ("P", "3,4,5", 1),
    ],
)
def test_fills(tmp_path, kind, fill, corner):
    picture(kind).save(tmp_path / "in.png")
    succeeds(tmp_path / "in.png", tmp_path / "out.png", "--width", 1, "--fill", fill)
    assert load(tmp_path / "out.png").getpixel((0, 0)) == corner


@pytest.mark.parametrize("transparency", [0, b"\x00\x80"])
@pytest.mark.parametrize("colours", [128, 256])
def test_a_palette_gains_the_fill_and_keeps_its_transparency(tmp_path, transparency, colours):
    image = picture("P")
    image.putpalette([255, 0, 0] + [9] * 3 * (colours - 1))
    image.putpixel((0, 0), 0)
    image.save(tmp_path / "in.png", transparency=transparency)
    succeeds(tmp_path / "in.png", tmp_path / "out.png", "--width", 1, "--fill", "red")
    padded = np.asarray(load(tmp_path / "out.png").convert("RGBA"))
    assert padded[0, 0].tolist() == [255, 0, 0, 255]
    assert_same(padded[1:-1, 1:-1], load(tmp_path / "in.png").convert("RGBA"))


def test_two_bit_grey_keeps_its_transparent_value(tmp_path):
    (tmp_path / "in.png").write_bytes(raw_png(2, 0, b"\x40", b"tRNS\0\1"))
    succeeds(tmp_path / "in.png", tmp_path / "out.png", "--width", "0,1", "--axes", 1)
    assert np.asarray(load(tmp_path / "out.png").convert("LA")).tolist() == [[[85, 0], [0, 255]]]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_orientation_is_applied_once(tmp_path, suffix, orientation):
    source, output, exif = tmp_path / f"in{suffix}", tmp_path / "out.png", Image.Exif()
    exif[ORIENTATION] = orientation
    picture("L").save(source, exif=exif)
    succeeds(source, output, "--width", "[[2,0],[0,0]]")
    upright = ImageOps.exif_transpose(load(source))
    assert upright.size == ((4, 5) if orientation > 4 else (5, 4))
    assert_same(ImageOps.exif_transpose(load(output)), np.pad(upright, [(2, 0), (0, 0)]))


@pytest.mark.parametrize("kind", ["L", "RGB", "CMYK"])
def test_a_jpeg_keeps_its_quality_and_metadata(tmp_path, kind):
    source, output, exif = tmp_path / "in.jpg", tmp_path / "out.jpeg", Image.Exif()
    exif[ARTIST] = "someone"
    metadata = {"exif": exif, "icc_profile": b"icc", "dpi": (300, 300)}
    picture(kind, (32, 32)).save(source, quality=90, subsampling=0, **metadata)
    succeeds(source, output, "--width", 16, "--mode", "edge")
    original, padded = load(source), load(output)
    assert (padded.mode, padded.quantization) == (kind, original.quantization)
    assert (padded.info["icc_profile"], padded.info["dpi"]) == (b"icc", (300, 300))
    assert padded.getexif()[ARTIST] == "someone"
    assert np.abs(np.asarray(padded, int)[16:-16, 16:-16] - original).mean() < 2


def test_a_png_keeps_its_text_and_gamma(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("Title", "naïve ☃")
    chunks.add(b"gAMA", struct.pack(">I", 45455))
    picture().save(tmp_path / "in.png", pnginfo=chunks)
    succeeds(tmp_path / "in.png", tmp_path / "out.png", "--width", 1)
    assert load(tmp_path / "out.png").info == {"Title": "naïve ☃", "gamma": 0.45455}


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [("I;16", "tiff_lzw", "tiff_lzw"), ("1", "group4", "group4"), ("RGB", "jpeg", "deflate")],
)
def test_a_tiff_is_compressed_without_loss(tmp_path, kind, before, after):
    picture(kind, (16, 16)).save(tmp_path / "in.tif", compression=before)
    succeeds(tmp_path / "in.tif", tmp_path / "out.tif", "--width", 1)
    padded = load(tmp_path / "out.tif")
    assert after in padded.info["compression"]
    assert_same(np.asarray(padded)[1:-1, 1:-1], load(tmp_path / "in.tif"))


def test_the_contents_decide_what_an_input_is(tmp_path):
    picture().save(tmp_path / "photo.jfif", "JPEG")
    picture().save(tmp_path / "misnamed.jpg", "PNG")
    succeeds(tmp_path / "photo.jfif", tmp_path / "misnamed.jpg", tmp_path / "out", "--width", 1)
    assert {load(path).format for path in (tmp_path / "out").iterdir()} == {"JPEG"}


def test_a_photograph_with_a_preview_is_one_picture(tmp_path):
    preview = [picture(size=(2, 2))]
    picture().save(tmp_path / "in.jpg", "MPO", save_all=True, append_images=preview)
    result = run(tmp_path / "in.jpg", tmp_path / "out.png", "--width", 1)
    assert result.exit_code == 0
    assert "previews or gain maps are left out" in result.stderr
    assert_same(np.asarray(load(tmp_path / "out.png"))[1:-1, 1:-1], load(tmp_path / "in.jpg"))


def test_widened_samples_are_pointed_out(tmp_path):
    (tmp_path / "in.tif").write_bytes(raw_tiff(16, t339=2))
    result = run(tmp_path / "in.tif", tmp_path / "out.tif", "--width", "0,1", "--axes", 1)
    assert "16-bit samples are written in 32 bits" in result.stderr
    assert np.asarray(load(tmp_path / "out.tif")).tolist() == [[-258, 0]]


@pytest.mark.parametrize("file_format", ["PNG", "TIFF", "MPO"])
def test_further_frames_are_refused(tmp_path, file_format):
    picture().save(tmp_path / "in", file_format, save_all=True, append_images=[picture().rotate(9)])
    assert "2 frames" in refuses(tmp_path / "in", tmp_path / "out.png", "--width", 1)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (raw_png(16, 2, bytes(6)), "16-bit"),
        (raw_png(16, 4, bytes(4)), "16-bit"),
        (raw_png(16, 6, bytes(8)), "16-bit"),
        (raw_tiff(16, 3, photometric=2), "16-bit"),
        (raw_tiff(8, 4, photometric=2, t338=0), "3 of its 4 channels"),
        (raw_tiff(8, 4, photometric=2, t338=1), "premultiplied"),
        (raw_tiff(8, t339=2), "sign"),
        (raw_tiff(32), "sign"),
        (raw_tiff(16, photometric=0), "invert"),
        (raw_tiff(32, order=">", t259=8, t339=3), "swap the bytes"),
        (raw_tiff(8, 2, t259=8, t284=2, t338=2), "separate plane"),
        (raw_tiff(8, t259=8), "damaged"),
        (raw_png(8, 2, bytes(3))[:45], "damaged"),
        (b"", "not a .npy file, nor a PNG"),
        (b"GIF89a" + bytes(40), "not a .npy file, nor a PNG"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_whole_is_refused(tmp_path, capfd, contents, cause):
    (tmp_path / "in").write_bytes(contents)
    assert cause in refuses(tmp_path / "in", tmp_path / "out.tif", "--width", 1)
    assert capfd.readouterr().err == ""  # where libtiff would write


@pytest.mark.parametrize(
    ("kind", "name", "options", "cause"),
    [
        ("RGBA", "out.jpg", "--width 1", "JPEG cannot hold pixels of kind RGBA"),
        ("I;16", "out.jpg", "--width 1", "JPEG cannot hold pixels of kind I;16"),
        ("RGB", "out.npy", "--width 1", "must end in one of"),
        ("RGB", "out.png", "--width 1 --axes 2", "channels"),
        ("RGB", "out.png", "--width -2", "not 0 rows of 1 pixels"),
        ("RGB", "out.png", "--width 100000", "1,073,741,824 pixels"),
        ("RGB", "out.jpg", "--to 4,70000", "65,500"),
        ("RGB", "out.png", "--width 1 --fill 1,2", "2 values, but the pixels are of kind RGB"),
        ("RGB", "out.png", "--width 1 --fill blurple", "neither numbers nor a colour"),
        ("RGB", "out.png", "--width 1 --fill #00000000", "no alpha channel"),
        ("P", "out.png", "--width 1 --fill 200", "palette of 128 colours"),
        ("P", "out.png", "--width 1 --mode mean", "indices can only be copied"),
    ],
)
def test_what_cannot_be_written_is_refused(tmp_path, kind, name, options, cause):
    picture(kind).save(tmp_path / "in.png")
    assert cause in refuses(tmp_path / "in.png", tmp_path / name, *options.split())


@pytest.mark.parametrize("name", ["in.jpg", "in.tif"])
def test_the_resolution_turns_with_the_image(tmp_path, name):
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    picture().save(tmp_path / name, exif=exif, dpi=(100, 200))
    succeeds(tmp_path / name, tmp_path / "out.tif", "--width", 1)
    assert load(tmp_path / "out.tif").info["dpi"] == (200, 100)


def test_three_values_are_an_opaque_colour(tmp_path):
    picture("RGBA").save(tmp_path / "in.png")
    succeeds(tmp_path / "in.png", tmp_path / "out.png", "--width", 1, "--fill", "1,2,3")
    assert load(tmp_path / "out.png").getpixel((0, 0)) == (1, 2, 3, 255)
    assert "write a PNG" in refuses(tmp_path / "in.png", tmp_path / "out.jpg", "--width", 1)
