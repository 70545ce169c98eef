"""Which cells of a slide screening measures, and that it says so."""

from dataclasses import replace

import numpy as np
import pytest

from cytoreview.analysis.outlining import Drawing
from cytoreview.errors import UserError
from cytoreview.outline import Mask
from cytoreview.project.store import Project
from cytoreview.review.cases.contents import describe_unmeasured
from cytoreview.review.project_view import ProjectView
from cytoreview.workflows.screening import outline_choice
from cytoreview.workflows.screening.outline_choice import cells_to_outline, draw_with_groups
from cytoreview.workflows.screening.records import FoundCell
from cytoreview.workflows.screening.screen import screen
from cytoreview.workflows.screening.spec import ScreenRequest
from tests.support import drawn_slides as drawn
from tests.support.small_projects import bring_in, read_rows
from training.events import finish


def cell(concern, x=0, **fields):
    return FoundCell(x, 0, 1, 0, probabilities=(1 - concern, concern), **{"cell_type": "urothelial", **fields})


def test_the_most_suspicious_come_before_the_unfamiliar_and_an_even_sample_joins_them(monkeypatch):
    monkeypatch.setattr(outline_choice, "MOST_OF_CONCERN", 3)
    monkeypatch.setattr(outline_choice, "_LEAST_SAMPLE", 2)
    cells = [cell(0.6), cell(0.01, unfamiliar=True), cell(0.99, cell_type="red"), cell(0.9), *[cell(0.1)] * 9]
    assert cells_to_outline(cells, 1, 0.5, blocks=500) == [0, 1, 3, 7]
    assert cells_to_outline([*cells, cell(0.7)], 1, 0.5, blocks=500) == [0, 3, 7, 13]
    assert len(cells_to_outline(cells, 1, 0.5, blocks=4)) == 12, "a small slide has few blocks to sample"
    assert cells_to_outline([], 1, 0.5, blocks=500) == []


def test_a_chosen_cell_brings_its_whole_group_and_the_outlines_of_other_neighbours():
    chain = [cell(0.9, x=x) for x in (0, 25, 50, 75)]
    others = [cell(0.1, x=140), cell(0.1, x=-20, cell_type="squamous"), cell(0.1, x=-45), cell(0.1, 9, cell_type="red")]
    cells = chain + others

    def draw(positions):
        return [Drawing(Mask(cells[each].x - 5, -5, np.full((10, 10), 2, np.uint8)), frozenset()) for each in positions]

    measured, neighbours = draw_with_groups(cells, [0], 16, draw)
    assert (list(measured), list(neighbours)) == ([0, 1, 2, 3], [5])


def test_what_is_not_measured_is_still_scored_and_counted_and_can_be_measured(cascade_file, tmp_path, monkeypatch):
    monkeypatch.setattr(outline_choice, "_SAMPLE_OF_A_SLIDE", 6)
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

    # Six cells of a sample are too few to choose a reference from, and the case says what is missing.
    with Project.create(tmp_path / "project") as project:
        bring_in(project, tmp_path / "few" / "summary.csv")
        view = ProjectView.read(project)
    (image,) = view.snapshot.images.values()
    measured = next(each for each in view.snapshot.cells.values() if each.measurements)
    assert "Too few benign cells" in view.worksheets.of(measured).setting.reference_doubt
    assert f"Not measured: {blank} epithelial cells" in describe_unmeasured(view.snapshot, [image])[0]
    with pytest.raises(UserError, match="measured other cells"):
        finish(screen(replace(request, measure_all=True)))
