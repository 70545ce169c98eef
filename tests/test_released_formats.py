"""What users stored with a release must open, whole, in every later one. The fixtures are never made again."""

import json
import lzma
import shutil
import sqlite3
from datetime import date
from pathlib import Path

import numpy as np
import pytest

from cytoreview.analysis.detector import Detector, shipped_detector
from cytoreview.errors import UserError
from cytoreview.project.storage import schema
from cytoreview.project.store import Project
from cytoreview.review.calibration import review_model
from cytoreview.workflows.common.images import load_image
from cytoreview.workflows.exporting.cell_table import export_table
from cytoreview.workflows.maintenance.checking import check_project
from tests.support.signing import password_of
from tests.support.small_projects import read_rows
from training import card
from training.detector import file as detector_file
from training.events import finish
from training.model import Model

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("version", range(1, schema.FORMAT_VERSION + 1))
def test_a_project_opens_with_its_labels_history_scores_and_undo(version, tmp_path):
    folder = shutil.copytree(FIXTURES / f"project-v{version}", tmp_path / "project")
    expected = read_rows(folder / "expected.csv")
    with Project(folder) as project:
        export_table(project, tmp_path / "now.csv")
        now = read_rows(tmp_path / "now.csv")
        # The app's choice of a reference cell and the wording of its remarks are not stored, and may improve.
        columns = expected[0].keys() - {"reference_cell_id", "hyperchromasia", "worksheet_remarks"}
        assert [{key: row[key] for key in columns} for row in now] == [
            {key: row[key] for key in columns} for row in expected
        ]
        densities = {row["cell_id"]: float(row["nuclear_density"] or 0) for row in now}
        for row in now:
            if row["hyperchromasia"]:
                ratio = densities[row["cell_id"]] / densities[row["reference_cell_id"]]
                assert float(row["hyperchromasia"]) == pytest.approx(ratio, rel=0.01)
        snapshot = project.snapshot()
        assert all(load_image(image).width == image.width for image in snapshot.images.values())
        stored = card.read_card(snapshot.model_in_use.path)
        assert review_model(snapshot.model_in_use, stored).after.ece == pytest.approx(stored.test.ece)
        history = [(event.action, event.label, event.reader) for event in project.history(1)]
        assert history[1:] == [("label", "suspicious", "Reader B"), ("undo", "suspicious", "Reader B")]
        project.reverse("redo", "Reader A")
        assert project.snapshot().cells[1].label == "suspicious"


@pytest.mark.parametrize("version", range(1, card.FORMAT_VERSION + 1))
def test_a_model_gives_the_probabilities_that_it_always_gave(version, tmp_path):
    """The pretrained backbones hold a repeating pattern in place of real weights, so that they compress."""
    folder = FIXTURES / f"models-v{version}"
    for preset, expected in json.loads((folder / "expected.json").read_text()).items():
        (tmp_path / preset).write_bytes(lzma.decompress((folder / f"{preset}.safetensors.xz").read_bytes()))
        probabilities = finish(Model.load(tmp_path / preset).predict(np.load(folder / "crops.npy")))
        np.testing.assert_allclose(probabilities, expected, atol=2e-3)


def test_a_read_only_project_of_an_earlier_version_opens_and_is_left_as_it_is(tmp_path, monkeypatch):
    folder = shutil.copytree(FIXTURES / "project-v1", tmp_path / "project")
    stored, connect = (folder / "project.sqlite").read_bytes(), sqlite3.connect

    def read_only(path, **settings):  # file permissions do not bind an administrator
        return connect(f"{path.as_uri()}?mode=ro" if isinstance(path, Path) else path, uri=True, **settings)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    with Project(folder) as project:
        assert len(project.snapshot().cells) == len(read_rows(folder / "expected.csv"))
        with pytest.raises(UserError, match="read-only"), project.edit("Label", "A") as edit:
            edit.set_label(1, "normal", "window")
    assert (folder / "project.sqlite").read_bytes() == stored


def test_a_project_of_version_2_keeps_its_outlines_and_dismissed_cells(tmp_path):
    folder = shutil.copytree(FIXTURES / "project-v2", tmp_path / "project")
    with Project(folder) as project:
        cells = project.snapshot().cells.values()
        assert {cell.outline_origin for cell in cells} == {"model", "window"}
        for cell in cells:
            assert (project.masks(cell.image_id)[cell.id].pixels == 2).sum() == cell.measurements.nucleus_area
        assert sum(map(len, project.dismissed_places().values())) == 1


@pytest.mark.parametrize("version", range(1, detector_file.FORMAT_VERSION + 1))
def test_a_detector_gives_the_answers_that_it_always_gave(version, tmp_path):
    folder = FIXTURES / f"detector-v{version}"
    (tmp_path / "file").write_bytes(lzma.decompress((folder / "detector.safetensors.xz").read_bytes()))
    detector, expected = Detector(detector_file.read_detector(tmp_path / "file")), np.load(folder / "expected.npz")
    scores = detector.finder_scores(expected["pixels"])
    np.testing.assert_allclose(scores[0], expected["scores"], atol=1e-3)
    np.testing.assert_allclose(scores[1], expected.get("blood_scores", 0), atol=1e-3)
    window = expected["pixels"][None, :64, :64]
    if version > 1:
        np.testing.assert_allclose(detector.type_probabilities(window), expected["types"], atol=1e-3)
        np.testing.assert_allclose(detector.scale_probabilities(window), expected["scales"], atol=1e-3)
    else:  # the shipped networks stand in
        assert np.array_equal(
            detector.type_probabilities(window), Detector(shipped_detector()).type_probabilities(window)
        )
    logits = detector.outline_logits(expected["pixels"][None], whole=True)
    np.testing.assert_allclose(logits, expected["logits"], atol=1e-2)


def test_a_project_of_version_3_keeps_its_signed_report_roles_and_disputes(tmp_path):
    with Project(shutil.copytree(FIXTURES / "project-v3", tmp_path / "project")) as project:
        (record,) = project.cases.records().values()
        assert (record.notes.category, record.notes.volume_ml, record.signed.reader) == ("nhguc", 30, "Reader A")
        assert project.cases.report(record.signed).startswith(b"%PDF") and project.cases.readers()["Reader A"]
        cells = project.snapshot().cells
        assert cells[2].is_disputed and cells[3].label_origin == "accepted"


def test_a_project_of_version_5_keeps_its_threshold_scales_and_waiver(tmp_path):
    with Project(shutil.copytree(FIXTURES / "project-v5", tmp_path / "project")) as project:
        assert (project.settings().threshold, project.images()[1].camera_size) == (0.2, 16.5)
        assert project.cases.record(("SYNTH-04", "voided")).notes.waived_by == "Reader A"


@pytest.mark.parametrize(("version", "name"), [(3, "cascade"), (4, "quick"), (4, "recalibrated")])
def test_only_a_model_of_version_4_calls_a_black_picture_unfamiliar(version, name, tmp_path):
    packed = FIXTURES / f"models-v{version}" / f"{name}.safetensors.xz"
    (tmp_path / name).write_bytes(lzma.decompress(packed.read_bytes()))
    model = Model.load(tmp_path / name)
    crops = np.load(packed.with_name("crops.npy"))
    crops[-1] = 0
    unfamiliar = finish(model.examine(crops)).unfamiliar
    assert unfamiliar[-1] == (version == 4) and not unfamiliar[0]
    assert version == 4 or (model.card.flagged_from, model.card.source.divides_by_white) == (0.5, False)


def test_a_project_of_version_6_keeps_its_regions_notes_and_stars(tmp_path):
    with Project(shutil.copytree(FIXTURES / "project-v6", tmp_path / "project")) as project:
        notebook = project.notebook()
    assert [each.content.corners for each in notebook.regions] == [((0, 0), (40, 0), (40, 30))]
    assert [(each.cell_id, each.content.text, each.author) for each in notebook.notes] == [
        (2, "Degenerate?", "Reader A")
    ]
    assert [(each.cell_id, each.content.set_name) for each in notebook.stars] == [(3, "Decoy cells")]


def test_a_project_of_version_7_keeps_its_details_letterhead_password_and_chain(tmp_path):
    folder = shutil.copytree(FIXTURES / "project-v7", tmp_path / "project")
    with Project(folder) as project:
        details = project.details()
        assert details.patient("SYNTH-02").birth_date == date(1950, 1, 2)
        assert details.specimen(("SYNTH-02", "voided")).outcome == "positive"
        assert details.specimen(("SYNTH-02", "U-1")).reported == "auc" and project.report_style().paper == "Letter"
        assert project.signers.check_password("Reader A", password_of("Reader A"))
        signing = project.cases.record(("SYNTH-02", "voided")).signed
        assert signing.fingerprint.details["accession"] == "U-2" and project.cases.report_data(signing)
    assert not finish(check_project(folder)).problems
