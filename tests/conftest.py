"""Fixtures for all tests. Nothing here needs a display, a network or real data."""

import os
import shutil
from pathlib import Path

import pytest

os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

from hypothesis import settings

from cytoreview.project.store import Project
from cytoreview.system import fault_log
from cytoreview.system.program import set_program
from cytoreview.workflows.models.spec import TrainRequest
from cytoreview.workflows.screening.spec import CascadeRequest
from tests.support.plain_fields import add_synthetic_fields
from training.events import finish
from training.networks.weights import FOLDER_VARIABLE
from training.recipe import make_recipe

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def log_file(tmp_path_factory, request, monkeypatch):
    """Faults that tests provoke stay out of the user's own log."""
    folder = tmp_path_factory.getbasetemp() / "logs" / str(id(request.node))
    monkeypatch.setenv(fault_log.FOLDER_VARIABLE, str(folder))
    return fault_log.log_path()


@pytest.fixture(autouse=True)
def _as_a_script():
    """A window in an earlier test must not decide how this one's messages are worded."""
    set_program("script", is_command=True)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def weights_folder(tmp_path_factory):
    """Seeded random ResNet-18 weights, in the environment. Their features suffice for synthetic cells."""
    import timm
    import torch
    from safetensors.torch import save_file

    folder = tmp_path_factory.mktemp("weights")
    torch.manual_seed(0)
    save_file(timm.create_model("resnet18", zero_init_last=False).state_dict(), folder / "resnet18.a1_in1k.safetensors")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(FOLDER_VARIABLE, str(folder))
        yield folder


@pytest.fixture(scope="session")
def _labelled_original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled") / "project"
    with Project.create(folder, synthetic=True) as project:
        finish(add_synthetic_fields(project, patients=8, fields_each=2, width=448, height=336, mpp=0.5))
    return folder


@pytest.fixture(scope="session")
def _trained_original(_labelled_original, weights_folder, tmp_path_factory):
    from cytoreview.workflows.models.train import train

    folder = shutil.copytree(_labelled_original, tmp_path_factory.mktemp("trained") / "project")
    with Project(folder) as project:
        finish(train(project, TrainRequest(make_recipe("quick", input_size=64))))
    return folder


@pytest.fixture(scope="session")
def cascade_file(_trained_original, tmp_path_factory):
    from cytoreview.workflows.screening.cascade import make_cascade

    folder = shutil.copytree(_trained_original, tmp_path_factory.mktemp("cascade") / "project")
    with Project(folder) as project:
        return Path(finish(make_cascade(project, CascadeRequest(sensitivity=0.9))).file)


@pytest.fixture
def cheap_hashes(monkeypatch):
    from argon2 import PasswordHasher

    monkeypatch.setattr("cytoreview.project.passwords.HASHER", PasswordHasher(1, 8, 1))


@pytest.fixture(scope="session")
def drawn_archive(tmp_path_factory):
    """46 small cases, of which the last 6 are in no project."""
    from tests.support.archives import draw_archive

    return draw_archive(tmp_path_factory.mktemp("archive"), 46)


@pytest.fixture(scope="session")
def from_outcomes(drawn_archive, weights_folder, tmp_path_factory):
    """The folder of a project of 40 cases, what training on their outcomes reported, and the cells' true labels."""
    from cytoreview.workflows.models.train import train
    from tests.support.archives import REQUEST, make_archive

    folder = tmp_path_factory.mktemp("outcomes") / "project"
    truth = make_archive(folder, drawn_archive[:40])
    with Project(folder) as project:
        return folder, finish(train(project, REQUEST)), truth


@pytest.fixture
def outcomes_project(from_outcomes, tmp_path):
    """A copy of that project."""
    return shutil.copytree(from_outcomes[0], tmp_path / "outcomes")


@pytest.fixture
def project(tmp_path):
    """An empty project with the Paris labels, open."""
    with Project.create(tmp_path / "project") as opened:
        yield opened


@pytest.fixture
def labelled_project(_labelled_original, tmp_path):
    """The folder of a project with 8 patients and 16 small fields, of which 3 are unlabelled."""
    return shutil.copytree(_labelled_original, tmp_path / "labelled")


@pytest.fixture
def trained_project(_trained_original, tmp_path):
    """The same, with a quick model and its scores."""
    return shutil.copytree(_trained_original, tmp_path / "trained")
