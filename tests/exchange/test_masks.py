import numpy as np
from PIL import Image

from cytoreview.exchange.masks import may_replace, read_mask, write_mask


def test_a_mask_is_not_bound_by_pillows_lower_limit_on_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    values = np.eye(40, dtype=np.uint8)
    write_mask(path := tmp_path / "a.png", values)
    np.testing.assert_array_equal(read_mask(path, 40, 40), values)
    assert may_replace(path, values * 2)
