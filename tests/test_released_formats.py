"""What users stored with a release must open, whole, in every later one. The fixtures are never made again."""

import json
import lzma
import shutil
from pathlib import Path

import numpy as np
import pytest

from cytoreview.project import schema
from cytoreview.project.store import Project
from cytoreview.workflows.export import export_table
from cytoreview.workflows.images import load_image
from cytoreview.workflows.review import review_model
from tests.small_projects import read_rows
from training import card
from training.events import finish
from training.model import Model

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("version", range(1, schema.FORMAT_VERSION + 1))
def test_a_project_opens_with_its_labels_history_scores_and_undo(version, tmp_path):
    folder = shutil.copytree(FIXTURES / f"project-v{version}", tmp_path / "project")
    expected = read_rows(folder / "expected.csv")
    with Project(folder) as project:
        export_table(project, tmp_path / "now.csv")
        assert [{key: row[key] for key in expected[0]} for row in read_rows(tmp_path / "now.csv")] == expected
        snapshot = project.snapshot()
        assert all(load_image(image).width == image.width for image in snapshot.images.values())
        stored = card.read_card(snapshot.model_in_use.path)
        assert review_model(snapshot.model_in_use, stored).after.ece == pytest.approx(stored.test.ece)
        history = [(event.action, event.label, event.reader) for event in project.history(1)]
        assert history[1:] == [("label", "suspicious", "Reader B"), ("undo", "suspicious", "Reader B")]
        project.reverse("redo", "Reader A")
        assert project.snapshot().cells[1].label == "suspicious"


@pytest.mark.parametrize("preset", ["quick", "standard", "paper"])
@pytest.mark.parametrize("version", range(1, card.FORMAT_VERSION + 1))
def test_a_model_gives_the_probabilities_that_it_always_gave(version, preset, tmp_path):
    """The pretrained backbones hold a repeating pattern in place of real weights, so that they compress."""
    folder = FIXTURES / f"models-v{version}"
    (tmp_path / "model").write_bytes(lzma.decompress((folder / f"{preset}.safetensors.xz").read_bytes()))
    probabilities = finish(Model.load(tmp_path / "model").predict(np.load(folder / "crops.npy")))
    np.testing.assert_allclose(probabilities, json.loads((folder / "expected.json").read_text())[preset], atol=2e-3)
