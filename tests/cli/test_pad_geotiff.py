"""GeoTIFFs that GDAL writes and reads back."""

import numpy as np
import pytest

from support.pad_command import refuses, succeeds, warns
from support.reference import assert_same

pytest.importorskip("imagecodecs")
rasterio = pytest.importorskip("rasterio")
from rasterio.control import GroundControlPoint  # noqa: E402
from rasterio.rpc import RPC  # noqa: E402

from support.images import noise  # noqa: E402

NORTH_UP = rasterio.Affine(30, 0, 1000, 0, -30, 2000)
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.fixture
def source(tmp_path):
    return tmp_path / "in.tif"


def create(path, bands, **options):
    count, height, width = bands.shape
    options = {"crs": "EPSG:32633", "transform": NORTH_UP} | options
    file = rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **options)
    file.write(bands)
    return file


@pytest.mark.parametrize(
    ("dtype", "count", "options"),
    [
        ("int16", 1, {"nodata": -9999}),
        ("float64", 6, {"nodata": -1, "interleave": "band", "compress": "deflate", "predictor": 3}),
        ("uint16", 6, {"compress": "lzw", "predictor": 2, "endianness": "big"}),
        ("float32", 2, {"compress": "zstd", "predictor": 3, "endianness": "big"}),
        ("uint32", 1, {"tiled": True, "blockxsize": 16, "blockysize": 16, "bigtiff": "yes"}),
        ("uint8", 4, {"compress": "webp"}),
        ("int16", 3, {"compress": "lerc_zstd"}),
        ("complex64", 1, {}),
        ("float32", 1, {"compress": "lzw", "predictor": 2}),
        ("float64", 3, {"compress": "deflate", "predictor": 2, "endianness": "big"}),
    ],
)
def test_the_origin_moves_and_the_rest_stays(source, dtype, count, options):
    with create(source, noise((count, 20, 24), dtype), **options) as file:
        file.update_tags(sensor="naïve ☃")
        file.set_band_description(1, "first")
    with rasterio.open(source) as file:
        bands, profile, colours = file.read(), file.profile, file.colorinterp
    succeeds(source, source, "--width", 1)
    with rasterio.open(source) as file:
        assert_same(file.read(), np.pad(bands, [(0, 0), (1, 1), (1, 1)]))
        assert file.transform == rasterio.Affine(30, 0, 970, 0, -30, 2030)
        for name in "crs", "nodata", "dtype", "interleave", "tiled", "compress":
            assert file.profile.get(name) == profile.get(name)
        assert (file.tags()["sensor"], file.descriptions[0]) == ("naïve ☃", "first")
        assert file.colorinterp == colours


@pytest.mark.parametrize("transform", [NORTH_UP, NORTH_UP @ rasterio.Affine.rotation(30)])
@pytest.mark.parametrize("cell", ["Area", "Point"])
def test_every_pixel_stays_on_its_place(source, transform, cell):
    with create(source, noise((1, 9, 9)), transform=transform) as file:
        file.update_tags(AREA_OR_POINT=cell)
    succeeds(source, source, "--width", "[[3,1],[-2,7]]")
    with rasterio.open(source) as file:
        assert file.transform @ (4 - 2, 5 + 3) == pytest.approx(transform @ (4, 5))


def test_control_points_and_a_camera_model_stay_on_their_pixels(source):
    points = [GroundControlPoint(row, row + 1, 10 * row, 7) for row in range(3)]
    numbers = dict.fromkeys(["height", "lat", "long", "line", "samp"], 1.0)
    camera = {f"{name}_{part}": 5.0 for name in numbers for part in ["off", "scale"]}
    camera |= {f"{a}_{b}_coeff": [1.0] * 20 for a in ["line", "samp"] for b in ["num", "den"]}
    create(source, noise((1, 9, 9)), transform=None, gcps=points, rpcs=RPC(**camera)).close()
    succeeds(source, source, "--width", "[[3,0],[1,0]]")
    with rasterio.open(source) as file:
        assert [(p.row, p.col, p.x) for p in file.gcps[0]] == [(3, 2, 0), (4, 3, 10), (5, 4, 20)]
        assert (file.rpcs.line_off, file.rpcs.samp_off) == (8, 6)


@pytest.mark.parametrize(
    ("options", "mode", "keywords"),
    [
        ("", "constant", {}),
        ("--fill 1,2,3", "constant", {"constant_values": 255}),
        ("--mode wrap", "wrap", {}),
        ("--mode mean", "edge", {}),
    ],
)
def test_a_mask_moves_with_its_image(source, options, mode, keywords):
    mask = noise((20, 24), bool) * np.uint8(255)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), create(source, noise((3, 20, 24))) as file:
        file.write_mask(mask)
    succeeds(source, source, "--width", "[[1,2],[3,4],[0,0]]", *options.split())
    with rasterio.open(source) as file:
        assert_same(file.dataset_mask(), np.pad(mask, [(1, 2), (3, 4)], mode, **keywords))


@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize("in_bands", [0, slice(None)])
def test_lerc_keeps_its_nans(source, interleave, in_bands):
    bands = noise((2, 20, 24), "float32")
    bands[in_bands, 3, 5] = bands[in_bands, 18, 20] = np.nan
    layout = {"interleave": interleave, "tiled": True, "blockxsize": 16, "blockysize": 16}
    create(source, bands, compress="lerc", **layout).close()
    assert "Deflate" in warns(source, source, "--width", 1)
    with rasterio.open(source) as file:
        np.testing.assert_array_equal(file.read()[:, 1:-1, 1:-1], bands)


def test_what_goes_stale_is_named(source, tmp_path):
    with create(source, noise((1, 20, 24)), tfw="yes") as file:
        file.build_overviews([2])
        file.update_tags(1, STATISTICS_MEAN="3")
    assert "overviews" in refuses(source, source, "--width", 1)
    said = warns(source, tmp_path / "out.tif", "--width", 1)
    assert all(part in said for part in ["overviews", "GDAL statistics", "in.tfw"])
    assert "ModelTiepointTag" in warns(source, tmp_path / "out.png", "--width", 1)


@pytest.mark.parametrize(
    ("bits", "options"),
    [
        (1, {}),
        (1, {"compress": "ccittfax4", "interleave": "band"}),
        (4, {"compress": "packbits"}),
        (11, {"compress": "lzw"}),
        (12, {"endianness": "big"}),
    ],
)
@pytest.mark.parametrize("interleave", ["pixel", "band"])
@pytest.mark.parametrize("tiled", [False, True])
def test_packed_bands_keep_their_samples_and_storage(source, bits, options, interleave, tiled):
    bands = (noise((2, 37, 29), "uint16") >> (16 - bits)).astype("u1" if bits < 8 else "u2")
    layout = {"interleave": interleave, "tiled": tiled, "blockxsize": 16, "blockysize": 16}
    create(source, bands, nbits=bits, **layout | options).close()
    with rasterio.open(source) as file:
        profile = file.profile
    succeeds(source, source, "--width", "1,2")
    with rasterio.open(source) as file:
        assert_same(file.read(), np.pad(bands, [(0, 0), (1, 2), (1, 2)]))
        assert file.tags(1, "IMAGE_STRUCTURE")["NBITS"] == str(bits)
        for name in "compress", "interleave", "tiled":
            assert file.profile.get(name) == profile.get(name)


def test_big_endian_lerc_is_not_misread(source):
    create(source, noise((1, 20, 24), "float32"), compress="lerc", endianness="big").close()
    assert "big-endian LERC" in refuses(source, source, "--width", 1)


@pytest.mark.parametrize("options", [{"blockysize": 4}, {"compress": "lzw"}, {}], ids=str)
@pytest.mark.parametrize("rows_with_data", [0, 2])
def test_absent_strips_hold_the_nodata_value(source, options, rows_with_data):
    lowest = float(np.finfo("float32").min)  # the usual nodata of ArcGIS
    bands = np.full((1, 9, 7), lowest, "float32")
    bands[:, :rows_with_data] = 1
    create(source, bands, nodata=lowest, sparse_ok=True, **options).close()
    succeeds(source, source, "--width", 1, "--fill", lowest)
    with rasterio.open(source) as file:
        assert file.nodata == lowest
        assert_same(file.read(1), np.pad(bands[0], 1, constant_values=lowest))


def test_jpeg_in_separate_planes(source):
    create(source, noise((3, 16, 16)), compress="jpeg", interleave="band").close()
    with rasterio.open(source) as file:
        bands = file.read()
    assert "Deflate" in warns(source, source, "--width", 1)
    with rasterio.open(source) as file:
        np.testing.assert_allclose(file.read()[:, 1:-1, 1:-1], bands, atol=1)


def test_packed_noise_may_grow_under_lzw(source):
    bands = noise((1, 4, 16_000), "uint16") >> 1
    create(source, bands, nbits=15, compress="lzw", blockysize=2).close()
    succeeds(source, source, "--width", 1, "--axes", 1)
    with rasterio.open(source) as file:
        assert_same(file.read()[..., 1:-1], bands)
