"""A camera's picture becomes a field of its case, as an import and a search would make it."""

import numpy as np
import pytest

from cytoreview.project.store import Project
from cytoreview.review.scores import Scores
from cytoreview.workflows.camera.folders import free_path, todays_folder, waiting_folder, waiting_pictures
from cytoreview.workflows.camera.intake import FieldIntake
from cytoreview.workflows.camera.spec import AddField, Destination, FieldAdded, FieldRefused, FieldRepeated
from cytoreview.workflows.detection.detect import detect
from cytoreview.workflows.detection.spec import DetectRequest
from cytoreview.workflows.importing.report import ImportOptions
from cytoreview.workflows.importing.run import import_paths
from cytoreview.workflows.models.predict import predict
from tests.support.camera_fields import MPP, encoded
from tests.support.signing import sign
from tests.support.small_projects import picture
from training.events import finish

CASE = Destination("P1", "A", "20×", MPP)


def send(project, content, destination=CASE):
    path = free_path(waiting_folder(project.folder), "snap.png")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return FieldIntake(project).add(AddField(str(path), destination, "Reader A"))


def findings(project):
    snapshot = project.snapshot()
    (image,) = snapshot.images.values()
    cells = [(cell.x, cell.y, cell.cell_type, cell.measurements) for cell in snapshot.cells.values()]
    return image.mpp, image.search, cells


@pytest.mark.parametrize("mpp", [MPP, None])
def test_a_field_gets_the_cells_and_numbers_that_an_import_would_give(project, tmp_path, mpp):
    answer = send(project, encoded(0), Destination("P1", "A", mpp=mpp))
    (image,) = project.images().values()
    assert (image.patient, image.specimen, image.path.parent) == ("P1", "A", todays_folder(project.folder))
    assert answer.cells > 3 and not answer.warnings and not waiting_pictures(project.folder)
    with Project.create(tmp_path / "other") as other:
        finish(import_paths(other, [image.path], ImportOptions(mpp=mpp), "Reader A"))
        finish(detect(other, DetectRequest(measure=True)))
        assert findings(project) == findings(other)


def test_one_undo_takes_a_field_back_and_a_removed_one_returns_without_doubled_cells(project):
    added = send(project, encoded(0))
    project.reverse("undo", "Reader A")
    assert not project.images() and project.next_edit("undo") is None
    send(project, encoded(0))
    with project.edit("Remove", "Reader A") as edit:
        edit.remove_image(added.image_id)
    send(project, encoded(0))
    assert len(project.snapshot().cells) == added.cells


def test_an_accession_is_recorded_and_undone_with_the_first_field_and_is_never_another_cases(project):
    new = Destination("P1", "C-1", mpp=MPP, accession="C-1")
    send(project, encoded(0), new)
    assert project.details().cases_with_accession("C-1") == [new.key]
    assert isinstance(send(project, encoded(1), Destination("P2", "c-1", mpp=MPP, accession="c-1")), FieldRefused)
    project.reverse("undo", "Reader A")
    assert not project.images() and not project.details().cases_with_accession("C-1")

    send(project, encoded(0), new)
    with project.edit("Correct", "Reader A") as edit:
        edit.set_specimen_details(new.key, accession="C-2")
    send(project, encoded(2), new)
    assert project.details().specimen(new.key).accession == "C-2" and len(project.images()) == 2


def test_a_repeat_never_moves_a_picture_to_another_patient(project):
    send(project, encoded(0))
    again = send(project, encoded(0, ".bmp"))
    assert isinstance(again, FieldRepeated) and again.is_in_its_case
    elsewhere = send(project, encoded(0), Destination("P2"))
    assert not elsewhere.is_in_its_case
    assert elsewhere.sentence.endswith("which belongs to P1 (specimen A). It was not added to P2.")
    assert [image.patient for image in project.images().values()] == ["P1"]


def test_a_signed_case_refuses_a_field_which_goes_on_waiting(project):
    send(project, encoded(0))
    sign(project.folder, *CASE.key)
    answer = send(project, encoded(1))
    assert isinstance(answer, FieldRefused) and answer.reason.endswith("P1 (specimen A), which is signed.")
    assert len(project.images()) == 1 and len(list(todays_folder(project.folder).iterdir())) == 1
    assert [each.read_bytes() for each in waiting_pictures(project.folder)] == [encoded(1)]


def test_a_doubtful_scale_is_said(project, tmp_path):
    assert "too small to see" in send(project, encoded(0), Destination("P1", mpp=2.5)).reason
    send(project, encoded(0))
    picture(tmp_path / "small.png", 0)
    (warning,) = send(project, (tmp_path / "small.png").read_bytes()).warnings
    assert "the case's earlier fields have 320 × 240" in warning


def test_the_model_in_use_scores_the_new_cells_and_keeps_its_other_scores(trained_project):
    def scores():
        snapshot = project.snapshot()
        return Scores(snapshot.model_in_use).table(snapshot, snapshot.cells.ids)

    with Project(trained_project) as project:
        assert isinstance(send(project, encoded(0)), FieldAdded)
        at_once = scores()
        finish(predict(project))
        assert not np.isnan(at_once).any()
        np.testing.assert_allclose(at_once, scores(), atol=0.02)
