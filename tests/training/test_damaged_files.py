"""A damaged file is refused by name, or is still fit for use. A damaged shortcut counts as absent."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.training.crops import GRADED, make_crops, tiny_recipe
from tests.training.fuzzing import or_refused, spoilt_bytes, spoilt_json, spoilt_tensor_file
from training.card import ReferenceAppearance, Source, read_card
from training.cascade.decisions import early_answer, stage_score
from training.detector.file import read_detector
from training.events import Epoch, finish
from training.fitting.checkpoint import Checkpoint, RunState
from training.fitting.feature_cache import FeatureCache, View
from training.io.checksum import checksum
from training.io.crop_file import load_crop_set, save_crop_set
from training.model import Model
from training.networks.multi_exit import MultiExitNetwork
from training.networks.state import weights_of
from training.runtime.processor import Processor
from training.study.results import StudyDesign, StudyFolder

DETECTOR = Path(__file__).parents[2] / "resources/detector.safetensors"
DATA = make_crops(GRADED, sides=(0, 1, 2), cells_each=3, size=8)


def spoilt_arrays(content):
    """An .npz file with other bytes, or with one array that is whole but wrong."""
    arrays = dict(np.load(io.BytesIO(content)))

    def spoil(name, change):
        np.savez(file := io.BytesIO(), **arrays | {name: change(arrays[name])})
        return file.getvalue()

    changes = (np.ravel, np.sum, np.negative, np.zeros_like, lambda a: a[1:], lambda a: a[..., :1], lambda a: a / 2)
    changes += (lambda a: a + 9, lambda a: a * np.nan, lambda a: a.astype("S1"))
    return spoilt_bytes(content) | st.builds(spoil, st.sampled_from(sorted(arrays)), st.sampled_from(changes))


def fuzz(path, spoilt, examples):
    """Runs the decorated check on spoilt copies of the file, and then puts the file back."""

    def run(check):
        sound = path.read_bytes()

        @settings(max_examples=examples)
        @given(spoilt(sound))
        def each(content):
            path.unlink()  # a failed example may still have it mapped
            path.write_bytes(content)
            check()

        each()
        path.write_bytes(sound)

    return run


@pytest.fixture
def model_file(small_cascade, tmp_path):
    model = Model.load(small_cascade[1])
    familiar = (ReferenceAppearance("focus", (0.1, 0.1), ((0.0, 1.0), (1.0, 0.0)), 1.0),)
    cascade = replace(model.card.cascade, settings=model.card.cascade.settings[::5])
    replace(model, card=replace(model.card, familiar=familiar, cascade=cascade)).save(tmp_path / "model")
    return tmp_path / "model"


def test_a_model_card_and_its_cascade(model_file):
    @fuzz(model_file, lambda sound: spoilt_tensor_file(sound, "card"), 250)
    def check():
        with or_refused(model_file):
            card = read_card(model_file)
            logits, classes = np.ones((1, len(card.exit_names), card.classes.outputs)), len(card.classes.names)
            assert np.isfinite(card.class_probabilities(logits)).all()
            assert np.isfinite(card.at_prevalence(card.probabilities(logits), 0.1)).all()
            assert all(len(card.sides[side].cells) == classes for side in ("train", "validation", "test"))
            assert all(np.isfinite(np.array(each.examples) / each.spread).all() for each in card.familiar)
            for setting in card.cascade.settings if card.cascade else ():
                assert setting.validation.seconds() >= 0 and len(setting.thresholds) == len(card.cascade.stages)
            for count, stage in enumerate(card.cascade.stages[:-1] if card.cascade else (), start=1):
                seen = np.zeros((1, count, classes))
                assert np.isfinite(
                    stage_score(stage, seen, 1)
                    + early_answer(stage, seen, 1, card.cascade.flagged_from, np.array([False]))
                ).all()


def test_a_whole_model(model_file):
    sound = Model.load(model_file)

    @fuzz(model_file, lambda sound: spoilt_tensor_file(sound, "card"), 50)
    def check():
        with or_refused(model_file):
            model = Model.load(model_file)
            assert checksum(model.weights) == checksum(sound.weights)
            probabilities = finish(model.predict(make_crops(sides=(0,), cells_each=2).crops))
            np.testing.assert_allclose(probabilities[:, :3].sum(1), 1, atol=1e-5)


def test_a_detector(tmp_path):
    (path := tmp_path / "detector").write_bytes(DETECTOR.read_bytes())
    sound = read_detector(path)

    @fuzz(path, lambda sound: spoilt_tensor_file(sound, "card"), 60)
    def check():
        with or_refused(path):
            detector = read_detector(path)
            assert all(np.array_equal(each, sound.weights[name]) for name, each in detector.weights.items())
            assert 0 < detector.card.threshold_at(1) < 1


def test_a_crop_file(tmp_path):
    save_crop_set(path := tmp_path / "crops.npz", DATA, Source())

    @fuzz(path, spoilt_arrays, 120)
    def check():
        with or_refused(path):
            data = load_crop_set(path, 16)[0]
            assert data.crops.shape == (9, 16, 16, 3) and data.crops.dtype == np.uint8
            assert set(data.labels) <= {0, 1, 2} and set(data.grades) <= {-1, 0, 1} and set(data.sides) == {0, 1, 2}
            assert all(each.shape == (9,) and each.dtype == np.int64 for each in (data.labels, data.patients))


def test_a_checkpoint(tmp_path):
    network, layer = MultiExitNetwork(tiny_recipe("paper"), 2), torch.nn.Linear(2, 2)
    checkpoint, optimizer = Checkpoint(tmp_path, network, DATA, DATA.on("train")), torch.optim.AdamW(layer.parameters())
    layer(torch.ones(2)).sum().backward()
    optimizer.step()
    state, weights = RunState(1, [Epoch(1, 2, 0.5, 0.5, 0.5, 0.5)], 0.5), checksum(weights_of(layer))
    checkpoint.save(state, layer, optimizer, {})
    assert checkpoint.restore(layer, optimizer) == (state, {})

    @fuzz(next(tmp_path.iterdir()), lambda sound: spoilt_tensor_file(sound, "state"), 100)
    def check():
        assert checkpoint.restore(layer, optimizer)[0] in (state, RunState())
        assert checksum(weights_of(layer)) == weights


def test_the_feature_cache(tmp_path):
    path = tmp_path / "features"
    cache = FeatureCache(path)
    finish(cache.features(lambda crops: crops[:, 0, 0].astype(np.float32), DATA.crops[:2], [View()], Processor(), ""))
    cache.save()
    features = {key: each.tolist() for key, each in cache.known.items()}
    assert len(FeatureCache(path).known) == 2

    @fuzz(path, spoilt_tensor_file, 60)
    def check():
        assert {key: each.tolist() for key, each in FeatureCache(path).known.items()} in (features, {})


@pytest.mark.parametrize("name", ["design.json", "networks/multiexit-ce-run1.json", "networks/multiexit-ce-run1.npz"])
def test_a_studys_folder(name, small_cascade, tmp_path):
    result, folder = small_cascade[0], StudyFolder(tmp_path)
    design = StudyDesign(result.model.card.recipe, (2.0,), "cells")
    folder.begin(design)
    folder.save("multiexit-ce-run1", result.model.card, result.results)

    def spoilt_record(sound):
        return spoilt_bytes(sound) | spoilt_json(sound).map(str.encode)

    @fuzz(tmp_path / name, spoilt_arrays if name.endswith("npz") else spoilt_record, 80)
    def check():
        with or_refused(tmp_path if name == "design.json" else (tmp_path / name).with_suffix(".json")):
            folder.begin(design)
            assert [0 <= each.accuracy <= 1 and 0 <= each.ece <= 1 for each in folder.variants()] == [True, True]
