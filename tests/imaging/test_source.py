import io
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps

from cytoreview.errors import UserError
from cytoreview.imaging.opening import open_image
from cytoreview.imaging.source import ArrayImage

RGB = np.random.default_rng(0).integers(0, 256, (24, 32, 3), dtype=np.uint8)
GREY = RGB[..., 0]


def pillow_bytes(image: Image.Image, kind: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def tiff_bytes(samples: NDArray[Any], **options: Any) -> bytes:
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, samples, **options)
    return buffer.getvalue()


def deepen(samples: NDArray[np.uint8], bits: int) -> NDArray[np.uint16]:
    return np.rint(samples / 255 * (2**bits - 1)).astype(np.uint16)


def shown(folder: Path, data: bytes) -> NDArray[np.uint8]:
    path = folder / "Prøve 細胞.jpg"  # neither the name nor the suffix may matter
    path.write_bytes(data)
    image = open_image(path)
    pixels = image.read_region(0, 0, image.width, image.height)
    assert (pixels.shape, pixels.dtype) == ((image.height, image.width, 3), np.uint8)
    return pixels


LOSSLESS = {
    "png": pillow_bytes(Image.fromarray(RGB), "PNG"),
    "bmp": pillow_bytes(Image.fromarray(RGB), "BMP"),
    "png 16": bytes(imagecodecs.png_encode(deepen(RGB, 16))),
    "png 12 in 16": bytes(imagecodecs.png_encode(deepen(RGB, 12))),
    "tiff": tiff_bytes(RGB),
    "tiff lzw": tiff_bytes(RGB, compression="lzw", rowsperstrip=8),
    "bigtiff tiled": tiff_bytes(RGB, bigtiff=True, tile=(16, 16), compression="zlib"),
    "tiff planar": tiff_bytes(np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate"),
    "tiff big-endian": tiff_bytes(deepen(RGB, 16), byteorder=">"),
    "tiff 12 in 16": tiff_bytes(deepen(RGB, 12)),
    "tiff float to 1": tiff_bytes(RGB.astype(np.float32) / 255, photometric="rgb"),
    "tiff float to 255": tiff_bytes(RGB.astype(np.float32), photometric="rgb"),
    "tiff cmyk": pillow_bytes(Image.fromarray(RGB).convert("CMYK"), "TIFF"),
}
FILES = {**LOSSLESS, "jpeg": pillow_bytes(Image.fromarray(RGB), "JPEG")}


@pytest.mark.parametrize("kind", LOSSLESS)
def test_every_encoding_shows_the_same_picture(tmp_path: Path, kind: str) -> None:
    assert np.array_equal(shown(tmp_path, LOSSLESS[kind]), RGB)


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF"])
@pytest.mark.parametrize("mode", ["1", "L", "P"])
def test_bilevel_grey_and_palette(tmp_path: Path, kind: str, mode: str) -> None:
    image = Image.fromarray(RGB).convert(mode)
    assert np.array_equal(shown(tmp_path, pillow_bytes(image, kind)), image.convert("RGB"))


def test_white_is_zero(tmp_path: Path) -> None:
    assert np.array_equal(shown(tmp_path, tiff_bytes(255 - GREY, photometric="miniswhite"))[..., 1], GREY)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_dim_pale_field_is_not_stretched(tmp_path: Path, bits: int) -> None:
    field = RGB // 4 + 90
    assert np.array_equal(shown(tmp_path, tiff_bytes(deepen(field, bits))), field)


def test_a_stated_bit_depth_beats_the_guess(tmp_path: Path) -> None:
    dark = GREY // 8
    data = tiff_bytes(deepen(dark, 12), ome=True, metadata={"SignificantBits": 12})
    assert np.array_equal(shown(tmp_path, data)[..., 0], dark)


def test_floats_that_are_not_finite_leave_the_scale_alone(tmp_path: Path) -> None:
    data = tiff_bytes(np.array([[np.nan, np.inf, 0.2, 1.02, -0.01]], np.float32))
    assert shown(tmp_path, data)[0, :, 0].tolist() == [0, 255, 51, 255, 0]


def test_transparency_lies_over_white(tmp_path: Path) -> None:
    straight = np.array([[[200, 0, 0, 0], [200, 0, 0, 128], [200, 0, 0, 255]]], np.uint8)
    premultiplied = np.array([[[0, 0, 0, 0], [100, 0, 0, 128], [200, 0, 0, 255]]], np.uint8)
    for data in (
        pillow_bytes(Image.fromarray(straight), "PNG"),
        bytes(imagecodecs.png_encode(deepen(straight, 16))),
        tiff_bytes(straight, photometric="rgb", extrasamples=["unassalpha"]),
        tiff_bytes(premultiplied, photometric="rgb", extrasamples=["assocalpha"]),
    ):
        assert np.allclose(shown(tmp_path, data), [[[255, 255, 255], [227, 127, 127], [200, 0, 0]]], atol=1)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(tmp_path: Path, orientation: int) -> None:
    image = Image.fromarray(RGB)
    exif = image.getexif()
    exif[274] = orientation
    jpeg = pillow_bytes(image, "JPEG", exif=exif)
    assert np.array_equal(shown(tmp_path, jpeg), ImageOps.exif_transpose(Image.open(io.BytesIO(jpeg))))
    tiff = tiff_bytes(RGB, extratags=[(274, "H", 1, orientation, True)])
    assert np.array_equal(shown(tmp_path, tiff), ImageOps.exif_transpose(image))


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_colour_profile_is_applied_unless_broken(tmp_path: Path, kind: str) -> None:
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    image = Image.fromarray(RGB)
    assert np.allclose(shown(tmp_path, pillow_bytes(image, kind, icc_profile=swapped)), RGB[..., ::-1], atol=1)
    assert np.array_equal(shown(tmp_path, pillow_bytes(image, kind, icc_profile=b"broken")), RGB)


@pytest.mark.parametrize(
    ("options", "mpp"),
    [
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.25}}, 0.25),
        ({"ome": True, "metadata": {"PhysicalSizeX": 120, "PhysicalSizeXUnit": "nm"}}, 0.12),
        ({"ome": True, "metadata": {"PhysicalSizeX": 1, "PhysicalSizeXUnit": "pixel"}}, None),
        ({"imagej": True, "resolution": (8, 8), "metadata": {"unit": "\\u00B5m"}}, 0.125),
        ({"imagej": True, "resolution": (72, 72), "metadata": {"unit": "inch"}}, None),
        ({"imagej": True, "resolution": (118, 118), "metadata": {"unit": "cm"}}, None),
        ({"description": "Aperio Image Library|AppMag = 20|MPP = 0.499", "metadata": None}, 0.499),
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
    ],
)
def test_pixel_size(tmp_path: Path, options: dict[str, Any], mpp: float | None) -> None:
    tifffile.imwrite(tmp_path / "a.tif", RGB, **options)
    assert open_image(tmp_path / "a.tif").mpp == pytest.approx(mpp)


def test_a_stack_counts_its_planes_and_skips_its_thumbnail(tmp_path: Path) -> None:
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(RGB[::4, ::4], subfiletype=1)
        writer.write(np.stack([RGB, RGB // 2, RGB // 3]), photometric="rgb")
    image = open_image(tmp_path / "a.tif")
    assert image.planes == 3
    assert np.array_equal(image.read_region(5, 2, 7, 3), RGB[2:5, 5:12])


def test_regions_cannot_change_the_image_nor_freeze_the_callers_array() -> None:
    pixels = RGB.copy()
    assert not ArrayImage(pixels).read_region(0, 0, 2, 2).flags.writeable
    assert pixels.flags.writeable


@pytest.mark.parametrize("kind", FILES)
def test_truncation_is_noticed(tmp_path: Path, kind: str) -> None:
    with pytest.raises(UserError, match=r"細胞\.jpg is damaged or cut short"):
        shown(tmp_path, FILES[kind][:-100])


def test_missing_empty_and_foreign_files(tmp_path: Path) -> None:
    (tmp_path / "empty.png").touch()
    (tmp_path / "notes.png").write_text("not a picture")
    (tmp_path / "folder.png").mkdir()
    causes = {
        "gone": "was not found",
        "empty": "is empty",
        "notes": "is not a JPEG",
        "folder": "could not be",
    }
    for name, cause in causes.items():
        with pytest.raises(UserError, match=rf"{name}\.png {cause}"):
            open_image(tmp_path / f"{name}.png")


def test_the_pixel_limit_is_read_from_the_header(tmp_path: Path) -> None:
    chunk = b"IHDR" + struct.pack(">II", 20_000, 20_000) + FILES["png"][24:29]
    png = FILES["png"][:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + FILES["png"][33:]
    tiff = io.BytesIO(FILES["tiff"])
    with tifffile.TiffFile(tiff) as opened:
        for tag in ("ImageWidth", "ImageLength"):
            opened.pages.first.tags[tag].overwrite(20_000)
    for data in (png, tiff.getvalue()):
        with pytest.raises(UserError, match="20,000 × 20,000 pixels, over the limit of 250 megapixels"):
            shown(tmp_path, data)


def test_threads(tmp_path: Path) -> None:
    for name, data in LOSSLESS.items():
        (tmp_path / name).write_bytes(data)
    with ThreadPoolExecutor(4) as pool:
        for image in pool.map(open_image, list(tmp_path.iterdir()) * 3):
            assert np.array_equal(image.read_region(0, 0, 32, 24), RGB)


def test_decoders_load_late_and_stay_quiet(tmp_path: Path) -> None:
    exif = b"Exif\0\0II*\0\x08\0\0\0\xff\xff"
    (tmp_path / "a.jpg").write_bytes(pillow_bytes(Image.fromarray(RGB), "JPEG", exif=exif))
    (tmp_path / "b.tif").write_bytes(tiff_bytes(RGB, extratags=[(274, "H", 1, 99, True)]))
    script = """
import pathlib, sys
from cytoreview.imaging.opening import open_image
assert not {"tifffile", "imagecodecs", "openslide"} & set(sys.modules)
for path in pathlib.Path(sys.argv[1]).iterdir():
    open_image(path)
"""
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, cwd=root)
    assert (done.returncode, done.stderr) == (0, "")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.sampled_from(sorted(FILES)),
    st.lists(st.tuples(st.integers(0, 300), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_damaged_bytes_give_an_image_or_a_message(
    tmp_path_factory: pytest.TempPathFactory, kind: str, changes: list[tuple[int, int]]
) -> None:
    data = bytearray(FILES[kind])
    for position, value in changes:
        data[position] = value
    try:
        shown(tmp_path_factory.getbasetemp(), bytes(data))
    except UserError as error:
        assert "細胞.jpg" in str(error)
