import shutil
import subprocess
import sys

import numpy as np
import pytest

from cytoreview.errors import UserError
from cytoreview.project.store import Project
from cytoreview.review.project_view import ProjectView
from cytoreview.synthetic import make_urine_field
from cytoreview.workflows.demo import finish_demo, make_demo, start_demo
from cytoreview.workflows.detection.detect import detect
from cytoreview.workflows.detection.spec import DetectRequest
from cytoreview.workflows.importing.report import ImportOptions
from cytoreview.workflows.importing.run import import_paths
from cytoreview.workflows.maintenance import demo_intake
from cytoreview.workflows.maintenance.demo_cases import PRACTICE_SPECIMEN, DemoPlan
from cytoreview.workflows.maintenance.spec import FinishDemoRequest, demo_plan_path
from tests.support.small_projects import bring_in, picture
from training.events import finish

SMALL = DemoPlan(patients=3, fields_each=1, width=640, height=480, with_model=False)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole") / "demo"
    finish(make_demo(folder, patients=3, fields_each=1, width=640, height=480, with_model=False))
    return folder


@pytest.fixture
def started(tmp_path, whole):
    finish(start_demo(tmp_path / "demo", SMALL))
    shutil.copytree(whole / "practice", tmp_path / "demo" / "practice")
    with Project(tmp_path / "demo") as project:
        yield project


def contents(project):
    snapshot = project.snapshot()
    return [(snapshot.images[c.image_id].name, c.x, c.y, c.label, c.measurements) for c in snapshot.cells.values()]


def label_first_cell(project, name):
    cell_id = int(project.snapshot().cells.ids[0])
    with project.edit(f"Label {name}", "Reader A") as edit:
        edit.set_label(cell_id, name, "window")
    return cell_id


def test_the_first_part_finds_types_and_measures_without_torch(tmp_path):
    script = (
        "import sys, pathlib; from cytoreview.workflows.demo import *; from training.events import finish;"
        "finish(start_demo(pathlib.Path(sys.argv[1]), DemoPlan(fields_each=1))); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    with Project(tmp_path) as project:
        cells = list(project.snapshot().cells.values())
    assert all(cell.found_score and cell.label is None for cell in cells)
    assert {"urothelial", "inflammatory"} <= {cell.cell_type for cell in cells}
    assert all(cell.measurements for cell in cells if cell.cell_type == "urothelial")


def test_the_first_patient_is_unread_and_has_earlier_specimens_and_nobody_has_a_name(whole):
    with Project(whole) as project:
        snapshot = project.snapshot()
    labelled = [cell for cell in snapshot.cells.values() if cell.label]
    assert {snapshot.images[cell.image_id].patient for cell in labelled} == {"SYNTH-02", "SYNTH-03"}
    assert {cell.label_origin for cell in labelled} == {"synthetic"}
    specimens = snapshot.details.specimens
    assert [each.reported for (patient, _), each in specimens.items() if patient == "SYNTH-01"] == ["nhguc", "auc", ""]
    assert len({each.accession for each in specimens.values()}) == 5
    assert not snapshot.details.patients
    assert not demo_plan_path(whole).exists()


def test_a_demo_that_was_stopped_before_measuring_ends_as_one_that_was_not(started, whole, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(demo_intake, "measure", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            finish(finish_demo(started, FinishDemoRequest()))
    assert len(started.images()) == 2
    finish(make_demo(started.folder))  # whose own sizes must not count
    with Project(whole) as unbroken:
        assert contents(started) == contents(unbroken)


def test_undo_and_redo_pass_over_the_cases_that_came_meanwhile(started):
    cell_id = label_first_cell(started, "atypical")
    label_first_cell(started, "high-grade")
    started.reverse("undo", "Reader A")
    finish(finish_demo(started, FinishDemoRequest()))
    started.reverse("redo", "Reader A")
    assert started.cells([cell_id])[cell_id].label == "high-grade"
    for _ in range(3):
        started.reverse("undo", "Reader A")
    assert started.cells([cell_id])[cell_id].label is None
    assert len(started.images()) == 3


def test_a_case_that_was_removed_stays_away(started):
    with started.edit("Remove", "Reader A") as edit:
        edit.remove_image(*started.images())
    finish(make_demo(started.folder))
    assert [image.patient for image in started.images().values()] == ["SYNTH-02", "SYNTH-03"]


def test_two_windows_add_each_case_once(started, whole):
    slower = finish_demo(started, FinishDemoRequest())
    next(slower)
    with Project(started.folder) as other:
        finish(finish_demo(other, FinishDemoRequest()))
    finish(slower)
    with Project(whole) as unbroken:
        assert contents(started) == contents(unbroken)


def test_a_damaged_plan_is_named(started):
    demo_plan_path(started.folder).write_text("{")
    with pytest.raises(UserError, match=r"unfinished-demo\.json is damaged"):
        finish(make_demo(started.folder))


def test_an_earlier_releases_demo_keeps_its_cells_and_model_and_gains_the_practice_fields(trained_project):
    with Project(trained_project) as project:
        cells = [each[:4] for each in contents(project)]
        models = project.models()
        assert not finish(make_demo(trained_project)).problems
        assert [each[:4] for each in contents(project)] == cells
        assert project.models() == models
    assert len(list((trained_project / "practice").iterdir())) == 3


def test_the_worst_cells_of_the_practice_fields_are_high_grade_and_some_can_be_measured(started):
    before = set(started.images())
    finish(import_paths(started, [started.folder / "practice"], ImportOptions(mpp=0.25), "Reader A"))
    new = tuple(started.images().keys() - before)
    finish(detect(started, DetectRequest(images=new, measure=True)))
    view = ProjectView.read(started)
    drawn = {f"field{number}.jpg": make_urine_field(PRACTICE_SPECIMEN, number) for number in (1, 2, 3)}
    ids = np.concatenate([view.snapshot.cells_of(each).ids for each in new])
    worst = ids[np.argsort(-view.worksheets.priorities(ids))[:20]]
    high_grade = []
    for cell in view.snapshot.cells.records(worst):
        truth = demo_intake.drawn_cell_at(drawn[view.snapshot.images[cell.image_id].name], cell.x, cell.y)
        if truth and truth.label == "high-grade":
            high_grade.append(cell)
    measurable = [cell for cell in high_grade if not cell.measurements.flags and not view.worksheets.group_of(cell)]
    assert len(high_grade) > 10
    assert len(measurable) >= 5


def test_an_import_into_the_demo_warns_unless_it_is_of_the_demos_own_fields(labelled_project, tmp_path):
    with Project(labelled_project) as project:
        own = bring_in(project, picture(labelled_project / "own.png", 0))
        foreign = bring_in(project, picture(tmp_path / "foreign.png", 1))
    assert "the demo" not in " ".join(own.warnings)
    assert "Its scores mean nothing on real urine." in foreign.warnings[0]
