from types import SimpleNamespace

import numpy as np
import pytest

from cytoreview.imaging.crops import cut_square
from cytoreview.imaging.source import ArrayImage
from cytoreview.review.crop_boxes import crop_box
from training.card import Source

BACKGROUND = (200, 210, 220)


def disc(width, height, x, y, radius):
    rows, columns = np.ogrid[:height, :width]
    inside = np.hypot(columns + 0.5 - x, rows + 0.5 - y) <= radius
    return ArrayImage(np.where(inside[..., None], 0, BACKGROUND).astype(np.uint8))


def crop(picture, x, y, *, kind="field", mpp=None, crop_um=32.0):
    image = SimpleNamespace(width=picture.width, height=picture.height, kind=kind, mpp=mpp, estimated_size=None)
    return cut_square(picture, *crop_box(SimpleNamespace(x=x, y=y), image, Source(crop_um, crop_px=32)), 64)


def nucleus(square):
    """The centre's x and y, the width and the height of what is dark."""
    rows, columns = np.nonzero(square[..., 0] < 100)
    return columns.mean() + 0.5, rows.mean() + 0.5, np.ptp(columns) + 1, np.ptp(rows) + 1


def test_a_crop_at_full_size_is_the_very_pixels():
    pixels = np.random.default_rng(0).integers(256, size=(40, 60, 3), dtype=np.uint8)
    assert (cut_square(ArrayImage(pixels), 30, 12, 16, 16) == pixels[4:20, 22:38]).all()


@pytest.mark.parametrize("kind", ["field", "cell"])
@pytest.mark.parametrize("mpp", [0.1, 0.25, 0.5, 1.0])
def test_a_nucleus_of_12_um_looks_the_same_at_every_scale(mpp, kind):
    x, y = 25 / mpp, 14 / mpp
    picture = disc(round(60 / mpp), round(28 / mpp), x, y, 6 / mpp)
    assert nucleus(crop(picture, x, y, kind=kind, mpp=mpp)) == pytest.approx((32, 32, 24, 24), abs=1)


@pytest.mark.parametrize(("mpp", "crop_um"), [(None, 32.0), (0.1, None)])
def test_where_image_or_model_lacks_a_scale_fields_are_cropped_in_pixels(mpp, crop_um):
    square = crop(disc(200, 100, 50, 40, 8), 50, 40, mpp=mpp, crop_um=crop_um)
    assert nucleus(square) == pytest.approx((32, 32, 32, 32), abs=1)


@pytest.mark.parametrize(("x", "y"), [(7, 7), (93, 7), (7, 73), (93, 73), (50, 7)])
def test_at_an_edge_the_cell_stays_centred_on_background_and_is_not_mirrored(x, y):
    square = crop(disc(100, 80, x, y, 4), x, y)
    assert nucleus(square) == pytest.approx((32, 32, 16, 16), abs=1)
    assert (square[[0, -1]] == BACKGROUND).all()


@pytest.mark.parametrize(("x", "y", "side"), [(0, 0, 32), (100, 80, 32), (100, 80, 0.2), (50, 40, 1e6)])
def test_any_box_gives_a_whole_square(x, y, side):
    square = cut_square(ArrayImage(np.full((80, 100, 3), BACKGROUND, np.uint8)), x, y, side, 64)
    assert square.shape == (64, 64, 3)
    assert (square == BACKGROUND).all()


@pytest.mark.parametrize(("width", "height"), [(128, 64), (16, 32), (256, 256)])
def test_a_single_cell_of_unknown_scale_is_fitted_whole_and_not_stretched(width, height):
    picture = disc(width, height, width / 2, height / 2, max(width, height) * 3 / 16)
    assert nucleus(crop(picture, 3, 3, kind="cell")) == pytest.approx((32, 32, 24, 24), abs=1)
