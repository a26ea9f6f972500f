import struct

import numpy as np
import pytest

from support.pad_command import refuses, run, succeeds, warns
from support.reference import assert_same

imagecodecs = pytest.importorskip("imagecodecs")
from PIL import Image, ImageOps, JpegImagePlugin  # noqa: E402

from support.images import ARTIST, ORIENTATION, load, noise, picture, raw_png  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.mark.parametrize(
    ("suffix", "kind"),
    [(".png", kind) for kind in ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"]]
    + [(".tif", k) for k in ["1", "L", "LA", "P", "PA", "RGB", "RGBA", "CMYK", "I", "F"]]
    + [(".bmp", kind) for kind in ["1", "L", "P", "RGB"]]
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
        ("--to square", (5, 5, 3)),
        ("--to 9x6", (6, 9, 3)),
        ("--to 9X6 --align centre", (6, 9, 3)),
        ("--multiple 4", (4, 8, 3)),
        ("--multiple 4x3", (6, 8, 3)),
    ],
)
@pytest.mark.parametrize("name", ["in.png", "in.tif"])
def test_options_describe_height_and_width(tmp_path, name, options, shape):
    picture().save(tmp_path / name)
    said = succeeds(tmp_path / name, tmp_path / name, *options.split())
    assert np.shape(load(tmp_path / name)) == shape
    assert ("9x6 means width 9 and height 6" in said) == ("9x6" in options.lower())


def test_each_image_gets_its_own_square(tmp_path):
    picture(size=(7, 3)).save(wide := tmp_path / "wide.png")
    picture(size=(2, 4)).save(tall := tmp_path / "tall.png")
    succeeds(wide, tall, tmp_path / "out", "--to", "square", "--align", "centre")
    assert_same(load(tmp_path / "out/wide.png"), np.pad(load(wide), [(2, 2), (0, 0), (0, 0)]))
    assert_same(load(tmp_path / "out/tall.png"), np.pad(load(tall), [(0, 0), (1, 1), (0, 0)]))


@pytest.mark.parametrize(
    ("kind", "fill", "corner"),
    [
        ("RGB", "10,20,30", (10, 20, 30)),
        ("RGB", "114", (114, 114, 114)),
        ("RGB", "#ff8800", (255, 136, 0)),
        ("RGBA", "white", (255, 255, 255, 255)),
        ("RGBA", "#01020304", (1, 2, 3, 4)),
        ("RGBA", "transparent", (0, 0, 0, 0)),
        ("LA", "black", (0, 255)),
        ("LA", "9,9,9", (9, 255)),
        ("L", "255,255,255", 255),
        ("L", "255,0,0", 76),
        ("I;16", "300,300,300", 300),
        ("I;16", "white", 65535),
        ("I;16", "40000", 40000),
        ("1", "white", 255),
        ("1", "gray", 0),
        ("P", "3", 3),
        ("P", "3,4,5", 1),
    ],
)
@pytest.mark.parametrize("name", ["in.png", "in.tif"])
def test_fills(tmp_path, name, kind, fill, corner):
    picture(kind).save(tmp_path / name)
    succeeds(tmp_path / name, tmp_path / name, "--width", 1, "--fill", fill)
    assert load(tmp_path / name).getpixel((0, 0)) == corner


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


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_orientation_is_applied_once(tmp_path, suffix, orientation):
    source, output, exif = tmp_path / f"in{suffix}", tmp_path / "out.png", Image.Exif()
    exif[ORIENTATION] = orientation
    picture().save(source, exif=exif)
    succeeds(source, output, "--width", "[[2,0],[0,0]]")
    upright = ImageOps.exif_transpose(load(source))
    assert upright.size == ((4, 5) if orientation > 4 else (5, 4))
    assert_same(ImageOps.exif_transpose(load(output)), np.pad(upright, [(2, 0), (0, 0), (0, 0)]))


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


def test_the_contents_decide_what_an_input_is(tmp_path):
    picture().save(tmp_path / "photo.jfif", "JPEG")
    picture().save(tmp_path / "misnamed.jpg", "PNG")
    succeeds(tmp_path / "photo.jfif", tmp_path / "misnamed.jpg", tmp_path / "out", "--width", 1)
    assert {load(path).format for path in (tmp_path / "out").iterdir()} == {"JPEG"}


def test_a_photograph_with_a_preview_is_one_picture(tmp_path):
    source, preview = tmp_path / "in.jpg", [picture(size=(2, 2))]
    picture().save(source, "MPO", save_all=True, append_images=preview)
    assert "previews or gain maps" in warns(source, tmp_path / "out.png", "--width", 1)
    assert_same(np.asarray(load(tmp_path / "out.png"))[1:-1, 1:-1], load(source))
    assert "must not replace the input" in refuses(source, source, "--width", 1)


def test_a_photograph_whose_preview_was_cut_off(tmp_path):
    source = tmp_path / "in.jpg"
    picture().save(source, "MPO", save_all=True, append_images=[picture(size=(2, 2))])
    source.write_bytes(source.read_bytes().rpartition(b"\xff\xd8\xff")[0])
    assert "(6, 7, 3)" in succeeds(source, source, "--width", 1)


def test_rare_jpegs_are_named(tmp_path):
    source = tmp_path / "in.jpg"
    source.write_bytes(imagecodecs.jpeg8_encode(noise((8, 8), "uint16") >> 4, bitspersample=12))
    assert "12-bit JPEG" in refuses(source, source, "--width", 1)
    source.write_bytes(imagecodecs.jpeg8_encode(noise((8, 8)), lossless=True))
    assert "lossless JPEG" in refuses(source, source, "--width", 1)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_the_video_of_a_motion_photo_is_not_destroyed(tmp_path, suffix):
    picture().save(source := tmp_path / f"in{suffix}")
    still = source.read_bytes()
    source.write_bytes(still + b"\0\0\0\x18ftypmp42" + bytes(100))
    assert "video" in warns(source, tmp_path / "out.jpg", "--width", 1)
    assert "video" in refuses(source, source, "--width", 1)
    source.write_bytes(still + b"maker's notes")
    assert "13 bytes after the end" in warns(source, source, "--width", 1)


def test_a_jpeg_keeps_its_other_segments(tmp_path):
    source, output = tmp_path / "in.jpg", tmp_path / "out.jpg"
    options = {"xmp": b"<x/>", "comment": b"hello", "extra": b"\xff\xec\0\6mine"}
    picture(size=(16, 16)).save(source, progressive=True, subsampling=1, **options)
    succeeds(source, output, "--width", 1)
    assert sorted(load(output).applist) == sorted(load(source).applist)
    assert load(output).info["progressive"]
    assert JpegImagePlugin.get_sampling(load(output)) == 1
    said = warns(source, tmp_path / "out.bmp", "--width", 1)
    assert all(part in said for part in ["XMP data", "comment", "APP12 segment"])


@pytest.mark.parametrize("sampling", ["440", "411"])
def test_rare_subsampling_is_named_and_loses_no_chroma(tmp_path, sampling):
    cv2 = pytest.importorskip("cv2")
    factor = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling}")
    cv2.imwrite(tmp_path / "in.jpg", noise((16, 32, 3)), [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor])
    assert "subsampling" in warns(tmp_path / "in.jpg", tmp_path / "out.jpg", "--width", 8)
    assert JpegImagePlugin.get_sampling(load(tmp_path / "out.jpg")) == 0


@pytest.mark.parametrize("suffix", [".webp", ".bmp", ".png"])
@pytest.mark.parametrize("channels", [3, 4])
def test_opencv_reads_back_what_it_wrote(tmp_path, suffix, channels):
    cv2 = pytest.importorskip("cv2")
    cv2.imwrite(source := tmp_path / f"in{suffix}", noise((6, 7, channels)))
    pixels = cv2.imread(source, cv2.IMREAD_UNCHANGED)
    succeeds(source, source, "--width", "1,2", "--mode", "wrap")
    expected = np.pad(pixels, [(1, 2), (1, 2), (0, 0)], "wrap")
    assert_same(cv2.imread(source, cv2.IMREAD_UNCHANGED), expected)


def test_a_lossy_webp_keeps_its_decoded_pixels_and_metadata(tmp_path):
    source, output, exif = tmp_path / "in.webp", tmp_path / "out.webp", Image.Exif()
    exif[ARTIST] = "someone"
    picture("RGBA", (20, 20)).save(source, quality=50, exif=exif, icc_profile=b"icc", xmp=b"<x/>")
    succeeds(source, output, "--width", 1)
    padded = load(output)
    assert_same(np.asarray(padded)[1:-1, 1:-1], load(source))
    assert (padded.info["icc_profile"], padded.info["xmp"]) == (b"icc", b"<x/>")
    assert padded.getexif()[ARTIST] == "someone"


def test_a_bmp_keeps_alpha_that_it_does_not_declare(tmp_path):
    picture("RGBA").save(source := tmp_path / "in.bmp", dpi=(100, 200))
    succeeds(source, source, "--width", 1)
    assert load(source).mode == "RGB"
    assert "not alpha" in warns(source, tmp_path / "out.png", "--width", -1)
    assert_same(load(tmp_path / "out.png"), picture("RGBA"))
    succeeds(tmp_path / "out.png", source, "--width", 0)
    assert_same(load(source), picture("RGBA"))
    assert load(source).info["dpi"] == pytest.approx((100, 200), abs=0.02)


@pytest.mark.parametrize("before", [".png", ".jpg", ".tif", ".webp", ".bmp"])
@pytest.mark.parametrize("after", [".png", ".jpg", ".tif", ".webp", ".bmp"])
def test_a_change_of_format_keeps_or_names_the_metadata(tmp_path, before, after):
    source, output = tmp_path / f"in{before}", tmp_path / f"out{after}"
    picture().save(source, dpi=(100, 200), icc_profile=b"icc", xmp=b"<x/>")
    result = run(source, output, "--width", 1)
    original, padded = load(source), load(output)
    if after != ".jpg":
        assert_same(np.asarray(padded)[1:-1, 1:-1], original)
    for key, name in {"dpi": "resolution", "icc_profile": "profile", "xmp": "XMP"}.items():
        if key in original.info and name not in result.stderr:
            assert padded.info[key] == pytest.approx(original.info[key], abs=0.02)
        assert key not in padded.info or name not in result.stderr


@pytest.mark.parametrize("file_format", ["PNG", "TIFF", "MPO", "WebP"])
def test_further_frames_are_refused(tmp_path, file_format):
    picture().save(
        tmp_path / "in", file_format, save_all=True, append_images=[picture().rotate(180)]
    )
    assert "2 frames" in refuses(tmp_path / "in", tmp_path / "out.png", "--width", 1)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (raw_png(8, 2, bytes(3))[:45], "damaged"),
        (raw_png(8, 2, bytes(3)).replace(b"IHDR\0", b"IHDR\1"), "wrong checksum"),
        (b"II*\0" + bytes(40), "damaged"),
        (b"", "it is empty, not a .npy file, nor a PNG"),
        (b"BMI, age and weight", "of an unknown kind"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_whole_is_refused(tmp_path, capfd, contents, cause):
    (tmp_path / "in").write_bytes(contents)
    assert cause in refuses(tmp_path / "in", tmp_path / "out.tif", "--width", 1)
    assert capfd.readouterr().err == ""  # where a C library would write


def test_a_refusal_names_the_kind_of_file(tmp_path):
    np.savez(tmp_path / "in.npz", [1])
    picture().save(tmp_path / "still.gif")
    picture().save(tmp_path / "moving.gif", save_all=True, append_images=[picture().rotate(180)])
    (tmp_path / "in.pdf").write_text("%PDF-1.7")
    (tmp_path / "in.heic").write_bytes(b"\0\0\0\x18ftypheic")
    kinds = {
        "in.heic": "heic, not",
        "in.npz": ".npz archive",
        "still.gif": "is in GIF format",
        "moving.gif": "an animation in GIF format",
        "in.pdf": "application/pdf",
    }
    for name, kind in kinds.items():
        assert kind in refuses(tmp_path / name, tmp_path / "out.png", "--width", 1)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".bmp"])
def test_damaged_files_do_not_end_a_run(tmp_path, capfd, suffix):
    picture().save(good := tmp_path / f"good{suffix}")
    whole, rng = np.fromfile(good, "uint8"), np.random.default_rng(0)
    for number in range(40):
        damaged = whole[: len(whole) * number // 10].copy()
        damaged[rng.integers(0, len(whole), 2 * (number >= 10))] ^= 0x11
        damaged.tofile(tmp_path / f"{number}{suffix}")
    result = run(*sorted(tmp_path.iterdir()), tmp_path / "out", "--width", 1)
    assert result.exit_code == 2
    assert all(line.startswith(("Error: ", "Warning: ")) for line in result.stderr.splitlines())
    assert len(list((tmp_path / "out").iterdir())) == 41 - result.stderr.count(
        "Error: " + str(tmp_path)
    )
    assert load(tmp_path / "out" / good.name).size == (7, 6)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("kind", "name", "options", "cause"),
    [
        ("RGBA", "out.jpg", "--width 1", "JPEG cannot hold pixels of kind RGBA"),
        ("I;16", "out.jpg", "--width 1", "JPEG cannot hold pixels of kind 16-bit grey"),
        ("RGB", "out.npy", "--width 1", "must end in one of"),
        ("RGB", "out.png", "--width 1 --axes 2", "channels"),
        ("RGB", "out.png", "--width -2", "not 0 rows of 1 pixels"),
        ("RGB", "out.png", "--width 100000", "1,073,741,824 pixels"),
        ("RGB", "out.png", "--to 0x40", "width 0 and height 40"),
        ("RGB", "out.png", "--width 0x40", "goes with --to"),
        ("RGB", "out.png", "--to 9x6 --axes 1,0", "without --axes"),
        ("RGB", "out.webp", "--to 4,20000", "16,383"),
        ("P", "out.bmp", "--width 1 --fill transparent", "transparent colours"),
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


@pytest.mark.parametrize(
    ("name", "output"), [("in.jpg", "out.tif"), ("in.tif", "out.jpg"), ("in.png", "out.png")]
)
def test_the_resolution_turns_with_the_image(tmp_path, name, output):
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    picture().save(tmp_path / name, exif=exif, dpi=(100, 200))
    succeeds(tmp_path / name, tmp_path / output, "--width", 1)
    assert load(tmp_path / output).info["dpi"] == pytest.approx((200, 100), abs=0.02)


def test_three_values_are_an_opaque_colour(tmp_path):
    picture("RGBA").save(tmp_path / "in.png")
    succeeds(tmp_path / "in.png", tmp_path / "out.png", "--width", 1, "--fill", "1,2,3")
    assert load(tmp_path / "out.png").getpixel((0, 0)) == (1, 2, 3, 255)
    assert "write a PNG" in refuses(tmp_path / "in.png", tmp_path / "out.jpg", "--width", 1)


def camera_exif(orientation):
    """EXIF data with a thumbnail, and a maker's note at position 86."""

    def directory(entries, following):
        packed = b"".join(struct.pack("<HHII", *entry) for entry in entries)
        return struct.pack("<H", len(entries)) + packed + struct.pack("<I", following)

    return (
        b"Exif\0\0II*\0\x08\0\0\0"
        + directory([(ORIENTATION, 3, 1, orientation), (34665, 4, 1, 38)], 56)
        + directory([(37500, 7, 8, 86)], 0)
        + directory([(513, 4, 1, 94), (514, 4, 1, 4)], 0)
        + b"the note\xff\xd8\xff\xd9"
    )


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_a_maker_s_note_stays_in_its_place(tmp_path, suffix):
    source, output = tmp_path / f"in{suffix}", tmp_path / "out.jpg"
    picture().save(source, exif=camera_exif(1))
    succeeds(source, output, "--width", 1)
    assert load(output).info["exif"] == camera_exif(1)
    picture().save(source, exif=camera_exif(6))
    assert "EXIF thumbnail" in warns(source, output, "--width", 1)
    padded = load(output)
    assert (padded.size, list(padded.getexif())) == ((6, 7), [34665])
    assert padded.getexif().get_ifd(34665) == {37500: b"the note"}
    assert padded.info["exif"].index(b"the note") == 6 + 86


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_damaged_exif_data_stays_as_it_is(tmp_path, suffix):
    picture().save(source := tmp_path / f"in{suffix}", exif=b"Exif\0\0scribbled over")
    succeeds(source, source, "--width", 1)
    assert load(source).info["exif"].endswith(b"scribbled over")


@pytest.mark.parametrize(("bits", "greys"), [(4, [0, 255]), (8, [0, 255]), (4, range(16))])
def test_a_bmp_with_a_grey_palette_of_another_depth(tmp_path, bits, greys):
    cv2 = pytest.importorskip("cv2")
    palette, rows = b"".join(bytes([grey] * 3 + [0]) for grey in greys), b"\1\0\1\1\0\1\0\0"
    start = 54 + len(palette)
    header = struct.pack("<4I2i2H", start + 8, 0, start, 40, 32 // bits, 2, 1, bits)
    source = tmp_path / "in.bmp"
    source.write_bytes(
        b"BM" + header + struct.pack("<6I", 0, 8, 0, 0, len(greys), 0) + palette + rows
    )
    expected = np.pad(cv2.imread(source, cv2.IMREAD_GRAYSCALE), 1)
    succeeds(source, source, "--width", 1)
    assert_same(cv2.imread(source, cv2.IMREAD_GRAYSCALE), expected)
    assert_same(load(source).convert("L"), expected)
