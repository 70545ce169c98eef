"""Which cells of a slide screening measures, and that it says so."""

from dataclasses import replace

import numpy as np

from cytoreview.outline import Mask
from cytoreview.workflows.screening import outline_choice
from cytoreview.workflows.screening.outline_choice import cells_to_outline, neighbours_of
from cytoreview.workflows.screening.records import FoundCell
from cytoreview.workflows.screening.screen import screen
from cytoreview.workflows.screening.spec import ScreenRequest
from tests.support import drawn_slides as drawn
from tests.support.small_projects import read_rows
from training.events import finish


def cell(concern, x=0, **fields):
    return FoundCell(x, 0, 1, 0, probabilities=(1 - concern, concern), **{"cell_type": "urothelial", **fields})


def test_the_most_suspicious_come_before_the_unfamiliar_and_a_few_benign_ones_join_them(monkeypatch):
    monkeypatch.setattr(outline_choice, "MOST_OF_CONCERN", 3)
    cells = [cell(0.6), cell(0.01, unfamiliar=True), cell(0.99, cell_type="red"), cell(0.9), *[cell(0.1)] * 9]
    assert cells_to_outline(cells, 1, 0.5).tolist() == [0, 1, 3, 4, 7, 10]
    assert cells_to_outline([*cells, cell(0.7)], 1, 0.5).tolist() == [0, 3, 4, 7, 10, 13]
    assert cells_to_outline([], 1, 0.5).tolist() == []


def test_an_epithelial_cell_that_touches_or_lies_within_is_outlined_too():
    cells = [cell(0.9), *(cell(0.1, x=x) for x in (-20, -40, 50, 70)), cell(0.1, x=10, cell_type="inflammatory")]
    outline = Mask(-5, -5, np.ones((10, 60), np.uint8))
    assert neighbours_of(cells, np.array([0]), [outline], typical=16).tolist() == [1, 3]


def test_what_is_not_measured_is_still_scored_and_counted_and_can_be_measured(cascade_file, tmp_path):
    slide = drawn.ome_pyramid(tmp_path / "slide.ome.tif", [drawn.field(900, 700).pixels])
    request = ScreenRequest((str(slide),), str(cascade_file), str(tmp_path / "few"))
    few = finish(screen(request))
    every = finish(screen(replace(request, out=str(tmp_path / "all"), measure_all=True)))
    rows, all_rows = (read_rows(tmp_path / name / "slide.ome.csv") for name in ("few", "all"))
    assert [(row["x"], row["p_abnormal"], row["flagged"]) for row in rows] == [
        (row["x"], row["p_abnormal"], row["flagged"]) for row in all_rows
    ]
    epithelial = [row for row in rows if row["cell_type"] in ("urothelial", "squamous")]
    blank = sum(not row["nc_ratio"] for row in epithelial)
    assert blank > 10 and max(epithelial, key=lambda row: float(row["p_abnormal"]))["nc_ratio"]
    assert [read_rows(tmp_path / name / "summary.csv")[0]["not_measured"] for name in ("few", "all")] == [
        str(blank),
        "0",
    ]
    assert [f"{blank} epithelial cells" in each for each in few.warnings if "not measured" in each] == [True]
    assert not any("not measured" in each for each in every.warnings)
    pairs = [(row["nc_ratio"], other["nc_ratio"]) for row, other in zip(rows, all_rows, strict=True) if row["nc_ratio"]]
    assert np.mean([one == other for one, other in pairs]) > 0.9
