import numpy as np

from cytoreview.imaging.source import ArrayImage
from cytoreview.imaging.white import divided_by_white, white_of
from training.preparation import WHITE

GLASS = (180, 200, 230)


def field(side=400):
    """Mostly covered by cells, with a little glare."""
    pixels = np.random.default_rng(0).normal(GLASS, 1, (side, side, 3))
    pixels[: side * 7 // 10] *= (0.5, 0.3, 0.6)
    pixels[-2:] = 255
    return pixels.round().astype(np.uint8)


def test_the_white_is_the_glass_and_dividing_by_it_takes_the_lamp_away():
    np.testing.assert_allclose(white_of(ArrayImage(field())), GLASS, atol=2)
    under_another_lamp = (field() * (1.0, 0.8, 0.6)).round().astype(np.uint8)
    one, other = (divided_by_white(each, white_of(ArrayImage(each))) for each in (field(), under_another_lamp))
    assert np.abs(one[:-2].astype(int) - other[:-2]).max() <= 3 and abs(one[300:390].mean() - WHITE) < 2


def test_a_slides_unscanned_fill_is_not_its_glass_and_a_black_picture_is_not_blown_up():
    pixels = field(2000)
    pixels[:, :800] = 255
    slide = ArrayImage(pixels)
    slide.is_slide = True
    np.testing.assert_allclose(white_of(slide), GLASS, atol=2)
    black = np.ones((1, 1, 3), np.uint8)
    assert divided_by_white(black, white_of(ArrayImage(black))).max() < 10
