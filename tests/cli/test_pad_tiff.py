"""TIFFs as arrays. Pillow, with libtiff, is the second reader wherever it can read them."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.pad_command import refuses, succeeds, warns
from support.reference import assert_same
from tensorpad.cli import blocks

pytest.importorskip("imagecodecs")
tifffile = pytest.importorskip("tifffile")
from PIL import Image, ImageOps, ImageSequence  # noqa: E402

from support.images import ARTIST, ORIENTATION, load, noise, picture  # noqa: E402
from tensorpad.cli.images.tiff import writer  # noqa: E402

SIZES = {"ImageWidth", "ImageLength", "RowsPerStrip", "StripOffsets", "StripByteCounts"}
SIZES |= {"TileOffsets", "TileByteCounts"}
STACK = noise((5, 20, 24), "uint16")


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in.tif"


def pages_of(path):
    with Image.open(path) as image:
        return [np.array(page) for page in ImageSequence.Iterator(image)]


def tags_of(path):
    with tifffile.TiffFile(path) as file:
        return [
            {tag.name: np.asarray(tag.value).tolist() for tag in page.tags if tag.name not in SIZES}
            for page in file.pages
        ]


def metadata_of(path, kind):
    with tifffile.TiffFile(path) as file:
        return getattr(file, f"{kind}_metadata")


def bordered(array, axes=(-2, -1), mode="constant"):
    widths = [(1, 2) if a - array.ndim in axes or a in axes else (0, 0) for a in range(array.ndim)]
    return np.pad(array, widths, mode)


@given(
    st.sampled_from(["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "f2", "f4", "f8", "c8"]),
    st.sampled_from([(), (2,), (3, 2)]),
    st.sampled_from([(1, None), (2, "contig"), (3, "separate"), (6, "contig"), (6, "separate")]),
    st.sampled_from([None, "lzw", "zlib", "packbits", "zstd", "lzma"]),
    st.sampled_from([{}, {"tile": (16, 16)}, {"rowsperstrip": 3}, {"predictor": True}]),
    st.sampled_from("<>"),
    st.booleans(),
    st.sampled_from(["constant", "reflect", "maximum"]),
    st.sampled_from([100, 1 << 20]),
)
def test_samples_and_tags_come_back(
    tmp_path_factory, dtype, pages, bands, compression, layout, order, is_big, mode, block_bytes
):
    source, (count, planes) = tmp_path_factory.mktemp("any") / "in.tif", bands
    shape = {None: (17, 19), "contig": (17, 19, count), "separate": (count, 17, 19)}[planes]
    array = noise((*pages, *shape), dtype)
    if dtype == "?" and planes == "contig":
        array = array.astype("u1")
    if "predictor" in layout and (not compression or dtype in ("?", "u8", "c8")):
        layout = {}
    options = {"planarconfig": planes, "compression": compression, "bigtiff": is_big, **layout}
    tifffile.imwrite(source, array, photometric="minisblack", byteorder=order, **options)
    expected = bordered(tifffile.imread(source), (-3, -2) if planes == "contig" else (-2, -1), mode)
    tags = tags_of(source)
    tags[0]["ImageDescription"] = f'{{"shape": {list(expected.shape)}}}'
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", block_bytes)
        succeeds(source, source, "--width", "1,2", "--mode", mode)
    assert_same(tifffile.imread(source), expected)
    assert tags_of(source) == tags
    assert list(source.parent.iterdir()) == [source]


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "truncate": True},
        {"imagej": True},
        {"imagej": True, "byteorder": ">"},
        {"truncate": True},
        {"ome": True},
        {"metadata": None, "compression": "lzw"},
    ],
    ids=str,
)
def test_every_plane_of_a_stack_is_padded_in_place(source, options):
    tifffile.imwrite(source, STACK, **options)
    assert "(5, 20, 24) -> (5, 23, 27)" in succeeds(source, source, "--width", "1,2")
    assert_same(tifffile.imread(source), bordered(STACK))
    assert_same(np.array(pages_of(source), "uint16"), bordered(STACK))


@pytest.mark.parametrize("kind", ["imagej", "ome", "shaped"])
def test_other_axes_are_padded_on_request(source, kind):
    array = noise((2, 3, 2, 4, 5), "float32")
    tifffile.imwrite(source, array, metadata={"axes": "TZCYX"}, **{kind: True})
    succeeds(source, source, "--width", "1,2", "--axes", "1,3", "--fill", "8,9")
    expected = np.pad(array, [(0, 0), (1, 2), (0, 0), (1, 2), (0, 0)], constant_values=np.nan)
    expected = np.where(np.isnan(expected), np.float32([8, 9])[:, None, None], expected)
    with tifffile.TiffFile(source) as file:
        assert (file.series[0].kind, file.series[0].axes) == (kind, "TZCYX")
        assert_same(file.asarray(), expected)


def test_imagej_keeps_its_calibration(source):
    metadata = {
        "axes": "ZYX",
        "unit": "um",
        "spacing": 2.5,
        "xorigin": 3.5,
        "Labels": list("abcde"),
    }
    tifffile.imwrite(source, STACK, imagej=True, resolution=(2.5, 2.5), metadata=metadata)
    before = metadata_of(source, "imagej")
    succeeds(source, source, "--width", "1,2")
    assert metadata_of(source, "imagej") == before | {"xorigin": 4.5}
    tags = load(source).tag_v2
    assert (tags[282], tags[296]) == (2.5, 1)  # without a unit
    assert tifffile.memmap(source, mode="r").shape == (5, 23, 27)  # ImageJ needs one run
    assert "slice labels" in warns(source, source, "--width", 1, "--axes", 0)


def test_an_ome_tiff_of_two_images(source):
    with tifffile.TiffWriter(source, ome=True) as file:
        file.write(STACK, metadata={"axes": "ZYX", "Name": "wide", "Plane": {"DeltaT": [1] * 5}})
        file.write(STACK[:2, :9, :7], metadata={"axes": "CYX"})
    xml = metadata_of(source, "ome")
    assert "pad only height and width" in refuses(source, source, "--width", 1, "--axes", 0)
    succeeds(source, source, "--to", "square")
    expected = xml.replace('SizeY="20"', 'SizeY="24"').replace('SizeX="7"', 'SizeX="9"')
    assert metadata_of(source, "ome") == expected
    assert_same(
        tifffile.imread(source, series=1), np.pad(STACK[:2, :9, :7], [(0, 0), (0, 0), (0, 2)])
    )


def test_pages_of_different_kinds_keep_their_order_and_their_own_tags(source):
    pages = [noise((4, 5)), noise((6, 3, 3)), noise((4, 5)) // 2, noise((4, 5)) // 3]
    with tifffile.TiffWriter(source, shaped=False) as file:
        for number, page in enumerate(pages):
            file.write(page, description=f"page {number} ☃".encode(), resolution=(number + 1, 7))
    tags = tags_of(source)
    succeeds(source, source, "--width", "1,2")
    assert tags_of(source) == tags
    for padded, page in zip(pages_of(source), pages, strict=True):
        assert_same(padded, bordered(page, (0, 1)))


@pytest.mark.parametrize(("fill", "sample"), [("0", 0), ("white", 0), ("black", 255), ("9", 9)])
def test_white_as_zero_is_not_flipped(source, tmp_path, fill, sample):
    tifffile.imwrite(source, np.uint8([[0, 10]]), photometric="miniswhite")
    succeeds(source, source, "--width", "0,1", "--axes", 1, "--fill", fill)
    assert tifffile.imread(source).tolist() == [[0, 10, sample]]
    assert np.asarray(load(source)).tolist() == [[255, 245, 255 - sample]]
    succeeds(source, tmp_path / "out.png", "--width", 0)
    assert_same(load(tmp_path / "out.png"), load(source))


@pytest.mark.parametrize(
    ("kind", "compression"),
    [("1", name) for name in ["group3", "group4", "tiff_ccitt", "packbits"]]
    + [("I;16", "tiff_lzw"), ("F", "tiff_adobe_deflate"), ("LAB", "raw"), ("PA", "tiff_lzw")],
)
def test_what_libtiff_wrote_keeps_its_compression(source, kind, compression):
    image = picture(kind, (21, 16))
    image.save(source, compression=compression, save_all=True, append_images=[image])
    expected = [bordered(page, (0, 1), "edge") for page in pages_of(source)]
    succeeds(source, source, "--width", "1,2", "--mode", "edge")
    assert (load(source).mode, load(source).info["compression"]) == (kind, compression)
    assert_same(np.array(pages_of(source)), np.array(expected))


@pytest.mark.parametrize("compression", ["webp", "jpeg2000", "jpegxl", "lerc", "png"])
@pytest.mark.parametrize("channels", [3, 4])
def test_image_codecs_are_kept_and_lose_nothing_more(source, compression, channels):
    tifffile.imwrite(source, noise((20, 24, channels)), compression=compression, metadata=None)
    expected, tags = bordered(tifffile.imread(source), (0, 1)), tags_of(source)
    succeeds(source, source, "--width", "1,2")
    assert_same(tifffile.imread(source), expected)
    assert tags_of(source) == tags


@pytest.mark.parametrize("kind", ["L", "RGB", "YCbCr", "CMYK"])
def test_jpeg_compression_gives_way_to_deflate(source, kind):
    picture(kind, (16, 16)).save(source, compression="jpeg")
    expected = bordered(np.asarray(load(source)), (0, 1))
    assert "Deflate" in warns(source, source, "--width", "1,2")
    assert_same(load(source), expected)


@pytest.mark.parametrize("bits", [2, 4, 12])
def test_packed_samples_stay_packed(source, bits):
    array = (noise((5, 7), "uint16") >> (16 - bits)).astype("u1" if bits < 8 else "u2")
    tifffile.imwrite(source, array, bitspersample=bits)
    assert f"{bits} bits" in refuses(source, source, "--width", 1, "--fill", 2**bits)
    succeeds(source, source, "--width", "1,2", "--fill", "white")
    expected = np.pad(array, (1, 2), constant_values=2**bits - 1)
    assert_same(load(source), expected * (255 // (2**bits - 1) if bits < 8 else 1))


def test_premultiplied_alpha(source, tmp_path):
    tifffile.imwrite(source, noise((2, 2, 4)), photometric="rgb", extrasamples=["assocalpha"])
    succeeds(source, source, "--width", "1,2", "--fill", "#ff800080")
    assert tifffile.imread(source)[0, 0].tolist() == [128, 64, 0, 128]
    assert_same(tifffile.imread(source)[1:3, 1:3], noise((2, 2, 4)))
    assert "premultiplied RGBA" in refuses(source, tmp_path / "out.png", "--width", 1)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_opencv_gets_its_alpha_back(source, dtype):
    cv2 = pytest.importorskip("cv2")
    cv2.imwrite(source, array := noise((4, 5, 4), dtype))
    succeeds(source, source, "--width", "1,2")
    assert_same(cv2.imread(source, cv2.IMREAD_UNCHANGED), bordered(array, (0, 1)))


def test_a_palette_gains_a_colour_in_an_unused_entry(source):
    picture("P").save(source)
    before = np.asarray(load(source).convert("RGB"))
    succeeds(source, source, "--width", 1, "--fill", "#ff8000")
    padded = np.asarray(load(source).convert("RGB"))
    assert padded[0, 0].tolist() == [255, 128, 0]
    assert_same(padded[1:-1, 1:-1], before)


def test_channels_count_as_the_last_axis_also_in_planes(source):
    tifffile.imwrite(source, array := noise((3, 4, 5)), photometric="rgb", planarconfig="separate")
    said = succeeds(source, source, "--width", "1,2", "--axes", 0, "--fill", "1,2,3")
    assert "(4, 5, 3) -> (7, 5, 3)" in said
    assert load(source).getpixel((0, 0)) == (1, 2, 3)
    assert_same(tifffile.imread(source)[:, 1:5], array)
    assert "holds the channels" in refuses(source, source, "--width", 1, "--axes", 2)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_orientation_stays_and_widths_are_as_a_viewer_sees_them(source, orientation):
    tifffile.imwrite(source, noise((4, 5, 3)), extratags=[(ORIENTATION, 3, 1, orientation, False)])
    upright = np.asarray(ImageOps.exif_transpose(load(source)))
    succeeds(source, source, "--width", "[[2,0],[1,3]]", "--mode", "constant,edge")
    expected = np.pad(np.pad(upright, [(2, 0), (0, 0), (0, 0)]), [(0, 0), (1, 3), (0, 0)], "edge")
    assert_same(ImageOps.exif_transpose(load(source)), expected)
    assert tags_of(source)[0]["Orientation"] == orientation


@pytest.mark.parametrize("classic_bytes", [1, 1 << 30])
def test_exif_and_gps_directories_move_along(source, monkeypatch, classic_bytes):
    monkeypatch.setattr(writer, "CLASSIC_BYTES", classic_bytes)
    exif, camera, place = Image.Exif(), {33434: 0.5, 42036: "a long lens"}, {2: (1.0, 2.0, 3.5)}
    exif[ARTIST], exif[34665], exif[34853] = "someone", camera, place
    picture().save(source, exif=exif.tobytes())
    succeeds(source, source, "--width", 1)
    assert source.read_bytes()[2:3] == (b"+" if classic_bytes == 1 else b"*")
    with Image.open(source) as image:
        exif = image.getexif()
        assert (exif[ARTIST], exif.get_ifd(34665), exif.get_ifd(34853)) == (
            "someone",
            camera,
            place,
        )


def test_a_large_imagej_stack_stays_a_classic_tiff(source, monkeypatch):
    monkeypatch.setattr(writer, "CLASSIC_BYTES", 1000)
    tifffile.imwrite(source, STACK, imagej=True)
    succeeds(source, source, "--width", "1,2")
    with tifffile.TiffFile(source) as file:
        assert (file.is_bigtiff, len(file.pages)) == (False, 1)
        assert_same(file.asarray(), bordered(STACK))


@pytest.mark.parametrize(("subifds", "named"), [(1, "SubIFDs"), (None, "overviews")])
def test_smaller_images_are_named_and_never_destroyed(source, tmp_path, subifds, named):
    with tifffile.TiffWriter(source, shaped=False) as file:
        file.write(STACK[0], subifds=subifds)
        file.write(STACK[0, ::2, ::2], subfiletype=1)
    assert named in refuses(source, source, "--width", 1)
    assert named in warns(source, tmp_path / "out.tif", "--width", "1,2")
    assert_same(np.array(pages_of(tmp_path / "out.tif")), bordered(STACK[:1]))


@pytest.mark.parametrize(
    "options",
    [{}, {"truncate": True}, {"imagej": True, "truncate": True}, {"compression": "lzw"}],
)
def test_a_stack_that_is_cut_short_is_not_replaced(source, options):
    tifffile.imwrite(source, STACK, **options)
    whole = source.read_bytes()
    for length in range(10, 4900, 163):
        source.write_bytes(whole[:length])
        said = refuses(source, source, "--width", 1)
        assert "damaged" in said or "could not read" in said


@pytest.mark.parametrize("in_one_run", [True, False])
def test_neither_file_is_held_in_memory(source, monkeypatch, in_one_run):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1 << 20)
    with tifffile.TiffWriter(source, shaped=False) as file:
        for number in range(16):
            file.write(np.full((1024, 1024), number, "uint8"), contiguous=in_one_run)
    succeeds(source, source, "--width", 0)  # imports
    tracemalloc.start()
    succeeds(source, source, "--width", 8, "--mode", "edge")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 << 20
    assert tifffile.imread(source)[:, -1, -1].tolist() == list(range(16))


def test_a_shape_that_an_editor_left_behind_is_no_loss(source):
    picture("L").save(source, description='{"shape": [20, 24]}')
    succeeds(source, source, "--width", "1,2")
    assert_same(load(source), bordered(np.asarray(picture("L"))))


def test_a_single_page_has_no_axis_across_pages(source):
    tifffile.imwrite(source, STACK[:1], metadata={"axes": "ZYX"})
    assert "(20, 24) -> (20, 27)" in succeeds(source, source, "--width", "1,2", "--axes", 1)
    assert_same(tifffile.imread(source), bordered(STACK[:1], (2,)))
    assert metadata_of(source, "shaped")[0]["axes"] == "ZYX"


@pytest.mark.parametrize("axes", ["YXC", "ZYXC"])
def test_height_and_width_are_the_axes_that_the_metadata_names(source, axes):
    array = noise((5, 6, 7, 2)[-len(axes) :])
    tifffile.imwrite(source, array, metadata={"axes": axes})
    succeeds(source, source, "--to", "9x8", "--fill", "1,2")
    expected = np.full((*array.shape[:-3], 8, 9, 2), [1, 2], "uint8")
    expected[..., :6, :7, :] = array
    assert_same(tifffile.imread(source), expected)


def test_an_ome_axis_that_is_folded_into_time_is_not_miscounted(source):
    tifffile.imwrite(source, noise((2, 5, 6, 7)), ome=True, metadata={"axes": "THYX"})
    assert "pad only height and width" in refuses(source, source, "--width", 1, "--axes", 0)


@pytest.mark.parametrize(
    ("options", "corner"),
    [
        ([], [0, 0, 0]),
        (["--fill", "white"], [255, 255, 255]),
        (["--fill", 99], [99, 99, 99]),
        (["--fill", "9,9,200"], [9, 9, 200]),
    ],
)
def test_fills_of_ycbcr_are_colours(source, options, corner):
    picture("YCbCr").save(source, compression="tiff_lzw")
    succeeds(source, source, "--width", 1, *options)
    np.testing.assert_allclose(load(source).getpixel((0, 0)), corner, atol=3)


def test_a_colour_does_not_turn_grey_in_a_microscope_s_channels(source):
    tifffile.imwrite(source, noise((3, 4, 5)), imagej=True, metadata={"axes": "CYX"})
    assert "a number for each band" in refuses(source, source, "--width", 1, "--fill", "red")
    succeeds(source, source, "--width", 1, "--fill", "white")
    assert tifffile.imread(source)[:, 0, 0].tolist() == [255, 255, 255]


def test_photoshop_s_layers_are_named(source):
    tifffile.imwrite(source, STACK[0], extratags=[(37724, 7, None, b"Adobe Photoshop", True)])
    assert "Photoshop layers" in warns(source, source, "--width", 1)


@pytest.mark.parametrize("name", ["in.TFW", "in.tifw", "in.RPB", "in.tif.aux.xml"])
def test_a_file_with_positions_beside_it_is_named(source, name):
    picture().save(source)
    source.with_name(name).touch()
    assert name.lower() in warns(source, source, "--width", 1).lower()


def test_ycbcr_becomes_rgb_in_another_format(source, tmp_path):
    picture("YCbCr").save(source, compression="tiff_lzw")
    succeeds(source, tmp_path / "out.png", "--width", 0)
    np.testing.assert_allclose(np.asarray(load(tmp_path / "out.png"), int), load(source), atol=2)


def test_a_camera_s_jpeg_thumbnail_is_named(source):
    Image.fromarray(STACK[0]).save(source, tiffinfo={513: 8, 514: 4})
    assert "thumbnails" in refuses(source, source, "--width", 1)
