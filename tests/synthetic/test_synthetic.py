from itertools import combinations
from math import dist

import numpy as np
import pytest

from cytoreview.synthetic import SyntheticField, make_field, make_patients
from cytoreview.synthetic.microscope import MARK_SIZE
from cytoreview.synthetic.morphology import Morphology, Nucleus, sample_grade, sample_morphology
from cytoreview.synthetic.urothelial import draw_urothelial


@pytest.fixture(scope="module")
def fields() -> list[SyntheticField]:
    return [make_field(patient, seed=1, width=640, height=480, mpp=0.5) for patient in make_patients(6, 0)]


@pytest.mark.parametrize("count", [3, 4, 5, 12])
def test_most_patients_but_not_all_have_many_abnormal_cells(count: int) -> None:
    patients = make_patients(count, seed=count)
    assert [patient.name for patient in patients[:2]] == ["SYNTH-01", "SYNTH-02"]
    assert count / 2 < sum(patient.abnormal_share > 0.3 for patient in patients) < count


def test_a_field_is_fixed_by_its_patient_and_seed() -> None:
    patient, other_patient = make_patients(2, seed=0)
    field, again = (make_field(patient, 7, 480, 320) for _ in range(2))
    assert (field.pixels.shape, field.pixels.dtype) == ((320, 480, 3), np.uint8)
    assert np.array_equal(field.pixels, again.pixels)
    assert field.cells == again.cells
    assert field.cells != make_field(patient, 8, 480, 320).cells
    assert field.cells != make_field(other_patient, 7, 480, 320).cells


def test_nuclei_are_dark_apart_and_inside_the_picture(fields: list[SyntheticField]) -> None:
    for field in fields:
        assert 27 <= len(field.cells) <= 30
        centres = [(cell.x, cell.y) for cell in field.cells]
        assert all(0 <= x < 640 and 0 <= y < 480 for x, y in centres)
        assert min(dist(*pair) for pair in combinations(centres, 2)) * field.mpp >= 14
        assert np.median([field.pixels[int(y), int(x), 1] for x, y in centres]) < 120


def test_the_mark_is_burnt_in_clear_of_the_cells(fields: list[SyntheticField]) -> None:
    width, height = MARK_SIZE
    for field in fields:
        assert (field.pixels[:height, :width].max(axis=2) < 170).sum() > 80
        assert all(cell.x > width or cell.y > height for cell in field.cells)


def test_nc_ratio_and_features_rise_with_grade(fields: list[SyntheticField]) -> None:
    normal, atypical, high_grade = (
        [cell for field in fields for cell in field.cells if cell.label == label]
        for label in ("normal", "atypical", "high-grade")
    )
    ratios = [np.median([cell.nc_ratio for cell in cells]) for cells in (normal, atypical, high_grade)]
    assert ratios[0] < 0.45 < ratios[1] < 0.7 < ratios[2]
    assert np.median([len(cell.features) for cell in normal]) == 0
    assert np.median([len(cell.features) for cell in high_grade]) >= 2


@pytest.mark.parametrize("nc_ratio", [0.2, 0.5, 0.75])
def test_a_cell_is_drawn_at_its_planned_nc_ratio(nc_ratio: float) -> None:
    morphology = Morphology(Nucleus(6.0, 0.8, 0.8, 0.8), nc_ratio, eccentricity=0.9)
    drawn = draw_urothelial(morphology, 0.25, np.random.default_rng(0))
    assert drawn.nc_ratio == pytest.approx(nc_ratio, abs=0.01)


def test_even_the_true_traits_separate_normal_from_abnormal_only_imperfectly() -> None:
    rng = np.random.default_rng(0)
    grades = [sample_grade(0.4, rng) for _ in range(2000)]
    nuclei = [sample_morphology(grade, rng, in_cluster=False).nucleus for grade in grades]
    scores = np.array([each.darkness + each.coarseness + each.irregularity for each in nuclei])
    is_abnormal = np.array(grades) != "normal"
    best_accuracy = max(np.mean((scores > cut) == is_abnormal) for cut in np.linspace(0, 3, 31))
    assert 0.85 < best_accuracy < 0.92


@pytest.mark.parametrize(("width", "height", "mpp"), [(0, 9, 0.25), (9, -1, 0.25), (9, 9, 0), (9, 9, np.nan)])
def test_an_impossible_field_is_refused(width: int, height: int, mpp: float) -> None:
    with pytest.raises(ValueError, match="positive size and scale"):
        make_field(make_patients(1, 0)[0], 0, width, height, mpp)
