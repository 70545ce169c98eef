from cytoreview.gui.features.files import projects
from cytoreview.workflows.demo import start_demo
from cytoreview.workflows.maintenance.demo_cases import DemoPlan
from tests.gui.tutorial import follow
from training.events import finish


def test_the_tutorial_can_be_followed_as_it_is_written(app, tmp_path, weights_folder, pick_file, monkeypatch):
    folder = tmp_path / "demo"
    finish(start_demo(folder, DemoPlan(patients=8, fields_each=1, width=800, height=600)))  # a small one, for speed
    monkeypatch.setattr(projects, "default_demo_folder", lambda: folder)
    follow(app, folder, pick_file)
