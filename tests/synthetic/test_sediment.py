from collections import Counter
from math import dist

import numpy as np
import pytest

from cytoreview.synthetic import make_specimen, make_urine_field
from cytoreview.synthetic.microscope import MARK_SIZE


def labels_of(finding):
    field = make_urine_field(make_specimen("A", finding), 1, 640, 480, mpp=0.5)
    return Counter(cell.label for cell in field.cells)


def test_a_field_is_fixed_by_its_specimen_and_seed():
    specimen = make_specimen("A", "high-grade")
    field = make_urine_field(specimen, 1, 400, 300)
    assert np.array_equal(field.pixels, make_urine_field(specimen, 1, 400, 300).pixels)
    assert not np.array_equal(field.pixels, make_urine_field(specimen, 2, 400, 300).pixels)


def test_each_finding_has_its_own_cells():
    assert set(labels_of("clean")) == {"normal", "not-urothelial"}
    assert set(labels_of("inflamed")) == {"normal", "not-urothelial"}
    assert set(labels_of("atypical")) == {"normal", "atypical", "not-urothelial"}
    assert labels_of("high-grade").most_common(1)[0][0] == "high-grade"


def test_malignant_cells_lie_both_crowded_and_alone_and_are_where_they_are_said_to_be():
    field = make_urine_field(make_specimen("A", "high-grade"), 1, 640, 480, mpp=0.5)
    gaps_um = []
    for cell in field.cells:
        if cell.label == "high-grade":
            others = [dist((cell.x, cell.y), (each.x, each.y)) for each in field.cells if each is not cell]
            gaps_um.append(min(others) * field.mpp)
            assert field.pixels[int(cell.y), int(cell.x)].mean() < 150
    assert sum(gap < 14 for gap in gaps_um) >= 5
    assert sum(gap > 20 for gap in gaps_um) >= 5


@pytest.mark.parametrize("seed", range(4))
def test_nothing_lies_over_the_mark(seed):
    width, height = MARK_SIZE
    corner = make_urine_field(make_specimen("A", "inflamed"), seed, 300, 200).pixels[:height, :width]
    assert np.ptp(corner, axis=2).max() < 25  # grey on white
    assert 0.02 < (corner.mean(axis=2) < 180).mean() < 0.25


@pytest.mark.parametrize(("width", "height", "mpp"), [(1, 1, 0.25), (7, 300, 0.1), (200, 200, 2.0)])
def test_odd_sizes_can_be_drawn(width, height, mpp):
    assert make_urine_field(make_specimen("A", "inflamed"), 0, width, height, mpp).pixels.shape == (height, width, 3)
