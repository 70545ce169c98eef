"""The detector's graphs, and how ONNX Runtime is made to behave."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from cytoreview.analysis.detector import Detector, shipped_detector
from cytoreview.analysis.finding import find_nuclei
from cytoreview.imaging.source import ArrayImage
from tests.support.drawn_slides import field
from tests.support.small_projects import REPOSITORY
from training.detector.design import FINDER, NETWORKS
from training.detector.network import TrainableUNet
from training.detector.running import Network
from training.events import finish

PIXELS = np.random.default_rng(0).integers(0, 256, (192, 288, 3), np.uint8)
WINDOWS = PIXELS.reshape(6, 96, 96, 3)

FIRST_USE = """
import os, sys
import numpy as np

class Watcher:
    def find_spec(self, name, path, target=None):
        if name in ("onnx", "onnxruntime"):
            print(name, os.environ["ORT_DISABLE_TELEMETRY"])

sys.meta_path.insert(0, Watcher())
from cytoreview.analysis.detector import Detector
from cytoreview.workflows.detection.detectors import named_detector
detector = Detector(named_detector(None))
print("ready")
detector.finder_scores(np.zeros((32, 32, 3), np.uint8))
"""


@pytest.mark.parametrize("design", NETWORKS, ids=lambda design: design.name)
def test_a_graph_answers_as_the_network_that_was_trained(design):
    weights = shipped_detector().weights_of(design)
    inputs = np.random.default_rng(0).normal(size=(2, design.channels, 64, 96)).astype(np.float32)
    with torch.no_grad():
        expected = TrainableUNet(design, weights).eval()(torch.from_numpy(inputs))
    np.testing.assert_allclose(Network(design, weights, threads=1).run(inputs), expected, atol=2e-3, rtol=1e-3)


def test_int8_finds_and_types_the_cells_that_float32_does(detector):
    pixels = field().pixels
    plain = Detector(detector.file)
    plain.in_int8 = plain
    exact, rounded = (finish(find_nuclei(each, ArrayImage(pixels), 16, 0.2, typed=True)) for each in (plain, detector))
    sure = [each for each in exact if each.score > 0.5]
    nearest = [min(rounded, key=lambda other, one=one: np.hypot(one.x - other.x, one.y - other.y)) for one in sure]
    assert len(sure) > 30 and exact != rounded
    assert max(np.hypot(one.x - other.x, one.y - other.y) for one, other in zip(sure, nearest, strict=True)) < 2
    assert np.mean([one.cell_type == other.cell_type for one, other in zip(sure, nearest, strict=True)]) > 0.95


def test_the_finder_skips_the_glass_around_a_deposit_and_scores_its_cells_as_before(detector, monkeypatch):
    deposit = field(230, 200).pixels
    pixels = np.full((700, 700, 3), np.median(deposit, (0, 1)), np.uint8)
    pixels[410:610, 133:363] = deposit
    scores = detector.in_int8.finder_scores
    whole = scores(pixels)[0]
    seen = []
    monkeypatch.setattr(detector.in_int8, "finder_scores", lambda part: seen.append(part.size) or scores(part))
    nuclei = finish(find_nuclei(detector, ArrayImage(pixels), 16, 0.5))
    assert nuclei and seen[0] < 0.3 * pixels.size
    for each in nuclei:
        row, column = int(each.y) // 4, int(each.x) // 4
        assert each.score == pytest.approx(whole[row - 1 : row + 2, column - 1 : column + 2].max(), abs=0.01)


def test_answers_depend_neither_on_threads_nor_on_other_windows(detector):
    alone = Detector(detector.file, threads=1)
    together = Detector(detector.file, threads=3)
    assert np.array_equal(alone.finder_scores(PIXELS), together.finder_scores(PIXELS))
    first = alone.outline_logits(WINDOWS[:1], whole=False)
    assert np.array_equal(first, together.outline_logits(WINDOWS, whole=False)[:1])


def test_idle_threads_do_not_spin(detector):
    threaded = Detector(detector.file, threads=3)
    threaded.finder_scores(PIXELS)
    options = threaded._network(FINDER)._session._session.get_session_options()
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"


def test_the_runtime_loads_on_first_use_silently_and_without_telemetry():
    environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "0"}
    result = subprocess.run(
        [sys.executable, "-c", FIRST_USE], cwd=REPOSITORY, env=environment, capture_output=True, text=True
    )
    assert (result.stdout.splitlines(), result.stderr) == (["ready", "onnxruntime 1"], "")
