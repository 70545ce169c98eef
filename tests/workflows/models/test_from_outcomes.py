"""Training from outcomes, on a drawn archive."""

import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from cytoreview.errors import UserError
from cytoreview.project.details import Specimen
from cytoreview.project.store import Project
from cytoreview.review.cases.worklist import worklist
from cytoreview.review.outcome_text import has_shortcut, warnings_of, why_no_probability
from cytoreview.review.outcomes import outcome_of
from cytoreview.review.project_view import ProjectView
from cytoreview.review.recalibration import cells_to_label
from cytoreview.review.seen_cases import cases_seen_by
from cytoreview.review.trust import LEARNT_NOTHING, ONLY_SCORES
from cytoreview.workflows.models.heat_maps import explain_cells
from cytoreview.workflows.models.predict import predict
from cytoreview.workflows.models.recalibrate import recalibrate
from cytoreview.workflows.models.spec import HeatMapRequest, RecalibrateRequest
from cytoreview.workflows.models.train import train
from cytoreview.workflows.screening.cascade import make_cascade
from cytoreview.workflows.screening.screen import screen
from cytoreview.workflows.screening.spec import CascadeRequest, ScreenRequest
from tests.support.archives import MPP, REQUEST, make_archive
from training.card import read_card
from training.events import finish


def cases_of(project):
    view = ProjectView.read(project)
    return worklist(view.snapshot, view.score_table, project.cases.records())


def probabilities_of(project):
    return {case.name: case.p_positive for case in cases_of(project)}


def label(project, ids, truth):
    with project.edit("Label", "Reader A") as edit:
        for cell_id in ids:
            edit.set_label(cell_id, truth[cell_id], "window")


@pytest.mark.parametrize(
    ("specimen", "expected"),
    [
        (Specimen(outcome="negative", reported="hguc"), (False, False)),
        (Specimen(reported="shguc"), (True, True)),
        (Specimen(reported="nhguc"), (False, True)),
        (Specimen(reported="auc"), None),
        (Specimen(reported="nondiagnostic"), None),
    ],
)
def test_follow_up_comes_first_and_only_clear_categories_stand_in(specimen, expected):
    assert outcome_of(specimen) == expected
    assert outcome_of(Specimen(reported=specimen.reported), follow_up_only=True) is None


def test_it_ranks_cells_and_cases_that_it_has_not_seen(from_outcomes, drawn_archive, tmp_path):
    folder, outcome, _ = from_outcomes
    assert outcome.in_use and ONLY_SCORES in outcome.warnings and not has_shortcut(outcome.card.outcomes)
    truth = make_archive(tmp_path / "other", drawn_archive[40:])
    with Project(folder) as original, Project(tmp_path / "other") as project:
        assert ONLY_SCORES in finish(predict(project, original.model_path(outcome.card.uid))).warnings
        view = ProjectView.read(project)
        cases = cases_of(project)
    ids = np.array([cell for cell, name in truth.items() if name != "not urothelial"])
    is_abnormal = [view.snapshot.settings.scheme.trains_as(truth[cell]) == "abnormal" for cell in ids]
    assert roc_auc_score(is_abnormal, view.score_table.positive(ids)) > 0.85
    assert [case.specimen.outcome for case in cases] == ["positive"] * 3 + ["negative"] * 3
    assert [case.p_positive for case in cases] == sorted((case.p_positive for case in cases), reverse=True)
    assert not any(case.record.notes.category for case in cases)
    assert not cases_seen_by(outcome.card, view.snapshot)


def test_the_test_figures_are_those_of_the_worklist_and_training_cases_are_out_of_fold(from_outcomes):
    folder, outcome, _ = from_outcomes
    with Project(folder) as project:
        cases = cases_of(project)
    tested = [case for case in cases if case.name in outcome.split["test"]]
    errors = [(case.p_positive - (case.specimen.outcome == "positive")) ** 2 for case in tested]
    assert np.mean(errors) == pytest.approx(outcome.card.test.brier, abs=2e-3)
    out_of_fold = outcome.card.outcomes.probability.out_of_fold
    assert sorted(case.p_positive for case in cases if case not in tested) == sorted(out_of_fold.values())


def test_its_card_names_nobody_and_knows_its_cases_in_another_project(from_outcomes, drawn_archive, tmp_path):
    _, outcome, _ = from_outcomes
    assert "SYNTH" not in outcome.card.metadata()["card"]
    learnt = {*outcome.split["train"], *outcome.split["validation"]}
    renamed = [(f"x{patient}", *rest) for patient, *rest in drawn_archive[:12]]
    make_archive(tmp_path / "other", renamed)
    with Project(tmp_path / "other") as project:
        snapshot = project.snapshot()
    assert cases_seen_by(outcome.card, snapshot) == {(name, "") for name, *_ in renamed if name[1:] in learnt}


def test_a_model_from_labels_knows_its_cases_too(trained_project):
    with Project(trained_project) as project:
        snapshot = project.snapshot()
    card = read_card(snapshot.model_in_use.path)
    learnt = {
        (each.patient, each.specimen) for each in snapshot.images.values() if each.split in ("train", "validation")
    }
    assert cases_seen_by(card, snapshot) == cases_seen_by(replace(card, trained_on=None), snapshot) == learnt
    assert "needs 40 more" in why_no_probability(card, snapshot)


def test_labels_calibrate_the_scores_and_leave_the_cases_and_the_test_patients_alone(from_outcomes, outcomes_project):
    _, outcome, truth = from_outcomes
    with Project(outcomes_project) as project:
        before = probabilities_of(project)
        view = ProjectView.read(project)
        label(project, cells_to_label(view.snapshot, view.score_table, 100).tolist(), truth)
        card = finish(recalibrate(project, RecalibrateRequest(use=True))).card
        assert card.gives_probabilities and card.test.ece < 0.15
        assert probabilities_of(project) == pytest.approx(before, abs=1e-6)
        assert cases_seen_by(card, project.snapshot()) == cases_seen_by(outcome.card, view.snapshot)

        again = finish(train(project, REQUEST))
    assert again.split == outcome.split and again.comparison.cells > 50
    assert again.card.gives_probabilities and again.card.outcomes.labelled_cells == 100


def test_it_draws_heat_maps(from_outcomes):
    folder, outcome, _ = from_outcomes
    with Project(folder) as project:
        question = HeatMapRequest(image_id=1, box=(100, 100, 50), target=1)
        (answer,) = explain_cells(project, project.model_path(outcome.card.uid), [question])
    assert len(answer.maps) == len(outcome.card.exit_names) and any(answer.maps[-1])


def test_a_cascade_needs_no_label_and_keeps_the_cases_probabilities(outcomes_project):
    with Project(outcomes_project) as project:
        before = probabilities_of(project)
        card = finish(make_cascade(project, CascadeRequest(use=True))).card
        assert probabilities_of(project) == pytest.approx(before, abs=0.05)
    assert card.cascade.has_stand_ins and card.is_tested_by_case and not card.gives_probabilities


def test_from_unrelated_outcomes_it_learns_nothing_and_says_so(from_outcomes, outcomes_project):
    with Project(outcomes_project) as project:
        with project.edit("Shuffle", "Reader A") as edit:
            for number, patient in enumerate(sorted(project.snapshot().patients)):
                edit.set_specimen_details((patient, ""), outcome="positive" if number % 4 < 2 else "negative")
        outcome = finish(train(project, REQUEST))
        assert outcome.describe().headline == LEARNT_NOTHING and LEARNT_NOTHING in outcome.card.warnings[0]
        assert project.snapshot().model_in_use.uid == from_outcomes[1].card.uid
        finish(predict(project, project.model_path(outcome.card.uid)))
        view = ProjectView.read(project)
        assert set(probabilities_of(project).values()) == {None}
    assert set(view.score_table.positive(view.snapshot.cells.ids)) == {0.5}


def test_a_background_that_follows_the_outcome_is_warned_of(from_outcomes):
    outcomes = from_outcomes[1].card.outcomes
    assert not any("Background and stain" in each for each in warnings_of(outcomes))
    assert "Background and stain" in warnings_of(replace(outcomes, background=outcomes.cross_validation))[0]


def test_too_few_cases_are_refused_with_what_is_needed(drawn_archive, tmp_path):
    make_archive(tmp_path / "few", drawn_archive[:9])
    with Project(tmp_path / "few") as project, pytest.raises(UserError, match=r"needs 8 patients.*there are 5 and 4"):
        finish(train(project, REQUEST))


def test_screened_cases_train_without_being_imported(from_outcomes, drawn_archive, tmp_path):
    """The positive ones among them were photographed under a yellower lamp, and one image goes missing."""
    folder, first, _ = from_outcomes
    (tmp_path / "in").mkdir()
    with (tmp_path / "patients.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["image", "patient", "reported"])
        for patient, path, outcome, _ in drawn_archive[:14]:
            lamp = [1, 0.95, 0.85] if outcome == "positive" else 1
            Image.fromarray((np.asarray(Image.open(path)) * lamp).astype(np.uint8)).save(tmp_path / "in" / path.name)
            table.writerow([path.name, patient, "HGUC" if outcome == "positive" else "NHGUC"])
    (tmp_path / "in" / drawn_archive[0][1].name).write_bytes(b"damaged")
    model = folder / "models" / f"{first.card.uid}.safetensors"
    places = {
        "paths": (str(tmp_path / "in"),),
        "out": str(tmp_path / "out"),
        "patients": str(tmp_path / "patients.csv"),
    }
    assert finish(screen(ScreenRequest(model=str(model), mpp=MPP, keep_features=True, **places))).failed == 1
    shutil.rmtree(tmp_path / "in")

    lost = shutil.copy(drawn_archive[20][1], tmp_path / "lost.png")
    make_archive(tmp_path / "project", [*drawn_archive[14:20], ("P", lost, *drawn_archive[20][2:])])
    lost.unlink()
    with Project(tmp_path / "project") as project:
        outcome = finish(train(project, replace(REQUEST, screened=places["out"], patients=places["patients"])))
        assert len(project.snapshot().images) == 7
    learnt = outcome.card.outcomes
    assert sum(each.cases for each in learnt.sides.values()) == 19 and learnt.by_report == 13
    assert learnt.has_learnt and learnt.probability is None and learnt.background.roc_auc > 0.7
    assert any("an image failed" in each for each in outcome.warnings) and "lost.png" in outcome.scoring.problems[1]
    assert any("needs 21 more" in each for each in outcome.warnings)
