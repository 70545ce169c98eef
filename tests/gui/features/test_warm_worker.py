"""The process that stays alive between two runs of `quick`."""

import numpy as np
import pytest

from cytoreview.project.predictions import Predictions
from cytoreview.project.store import Project
from cytoreview.workflows.models.predict import score_cells
from tests.gui.driver import child_processes
from training.events import finish
from training.hardware import has_nvidia_driver
from training.model import Model


def train(app):
    app.press("Ctrl+T")
    run = app.wait_for_job()
    assert not run.failed
    return child_processes()


def test_it_takes_the_next_run_and_is_replaced_if_it_dies_and_is_let_go_when_idle(app, labelled_project):
    app.open(labelled_project).press("Right")
    (worker,) = train(app)
    app.window.show_view("slide")
    app.press("5")
    assert train(app) == [worker]

    with Project(labelled_project) as project:
        snapshot, newest = project.snapshot(), project.models()[-1]
    stored = Predictions.load(newest.predictions_path)
    anew, _ = finish(score_cells(snapshot, Model.load(newest.path), snapshot.cells.ids))
    assert len(stored.cells) == len(snapshot.cells) > len(list(snapshot.labelled_in_image_order()))
    one, other = np.argsort(stored.cells), np.argsort(anew.cells)
    np.testing.assert_allclose(stored.probabilities[one], anew.probabilities[other], atol=1e-3)
    np.testing.assert_array_equal(stored.unfamiliar[one], anew.unfamiliar[other])

    worker.kill()
    app.wait(lambda: worker.status() == "zombie")
    (successor,) = train(app)
    assert successor != worker and len(app.on_disk().models) == 3

    runner = app.context.jobs.runner
    assert runner.idle.isActive()
    runner.idle.start(1)
    app.wait(lambda: not child_processes())


@pytest.mark.skipif(has_nvidia_driver(), reason="the check would run")
def test_another_job_gets_its_memory_and_a_missing_card_is_said_to_be_missing(app, labelled_project):
    app.open(labelled_project)
    assert train(app)
    app.menu("check_card")
    run = app.wait_for_job()
    assert run.failed and "no NVIDIA card" in run.details[0]
    assert not child_processes()
