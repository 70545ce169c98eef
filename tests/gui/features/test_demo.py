import pytest

from cytoreview.gui.features.files import projects
from cytoreview.workflows.demo import start_demo
from cytoreview.workflows.maintenance.demo_cases import DemoPlan
from cytoreview.workflows.maintenance.spec import FINISH_DEMO, demo_plan_path
from training.events import finish


@pytest.fixture
def folder(tmp_path, weights_folder):
    finish(start_demo(tmp_path / "demo", DemoPlan(patients=4, fields_each=1, width=640, height=480)))
    return tmp_path / "demo"


def test_try_the_demo_opens_on_the_worst_cells_while_the_rest_is_made(app, tmp_path, monkeypatch):
    monkeypatch.setattr(projects, "default_demo_folder", lambda: tmp_path / "demo")
    app.menu("demo")
    app.wait(lambda: app.context and app.context.jobs.is_running(FINISH_DEMO), 120)
    assert app.window.view_name == "case"
    app.wait(lambda: len(app.views.case.tiles.order))
    session = app.context.session
    priorities = session.worksheets.priorities(app.views.case.tiles.order.ids)
    assert len(priorities) > 20
    assert priorities[0] == priorities.max()
    assert session.snapshot.model_in_use is None


def test_a_cancelled_demo_finishes_when_opened_again_and_undo_takes_back_the_readers_label(app, folder):
    app.open(folder)
    app.wait(lambda: app.context.jobs.is_running(FINISH_DEMO))
    app.click(app.window.header.cancel)
    assert "was stopped" in app.wait_for_job().headline
    assert demo_plan_path(folder).exists()

    app.open(folder)
    app.wait(lambda: len(app.views.case.tiles.order))
    labelled = app.cell.id
    app.press("5")
    selected = app.cell.id
    assert app.wait_for_job().headline == "The demo is ready"
    assert app.cell.id == selected
    assert app.context.session.probabilities(app.cell) is not None
    assert app.on_disk().cells[labelled].label == "high-grade"
    app.press("Ctrl+Z")
    assert app.on_disk().cells[labelled].label is None
    assert len(app.on_disk().patients) == 4

    app.open(folder)
    assert not app.context.jobs.is_busy


def test_with_no_weights_the_window_says_what_it_has_trained(app, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("CYTOREVIEW_WEIGHTS", str(tmp_path))
    app.open(folder)
    assert "from scratch" in app.wait_for_job().line
    assert app.context.session.snapshot.model_in_use
