"""Varied views, unfamiliar cells, and recalibrated models, on tiny generated crops."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.training.crops import TWO_CLASSES, make_crops
from training.events import finish
from training.familiarity import fit_familiarity
from training.fitting.feature_cache import FeatureCache, View
from training.model import Model
from training.networks.variation import DRAWS, varied
from training.recalibrated import recalibrated
from training.runtime.pixel_features import ring_statistics
from training.runtime.processor import Processor
from training.stats.recalibration import fit_correction


def stripes(count, size=32):
    """Nothing like a disc."""
    crops = np.zeros((count, size, size, 3), np.uint8)
    crops[:, ::4] = np.random.default_rng(0).integers(128, 256, (count, 1, 1, 3))
    return crops


def test_a_variation_changes_colour_and_focus_and_leaves_the_cell_in_the_middle():
    crop = torch.full((1, 64, 64, 3), 245, dtype=torch.uint8)
    crop[:, 24:40, 24:40] = torch.tensor([90, 60, 140], dtype=torch.uint8)
    views = varied(crop.expand(200, -1, -1, -1), torch.rand(200, DRAWS, generator=torch.Generator().manual_seed(0)))
    assert (views[:, 32, 32].std(0) > 10).all() and (views[:, 2, 2] - 245).abs().max() < 15
    is_dark = views.mean(3) < (views[:, 32, 32].mean(1)[:, None, None] + 245) / 2
    widths = is_dark.sum((1, 2)).sqrt() / 16
    assert 0.8 < widths.min() < 0.93 and 1.07 < widths.max() < 1.2
    edges = views.mean(3).diff(dim=1).abs().amax((1, 2)) / (245 - views[:, 32, 32].mean(1))
    assert edges.min() < 0.45 and edges.max() > 0.9


def varied_statistics(crops):
    views = [View(0, is_varied=True), View(1, is_varied=True)]
    return finish(FeatureCache().features(ring_statistics, crops, views, Processor(), ""))


def test_a_cells_varied_view_is_the_same_in_any_company():
    crops = make_crops().crops[:6]
    together = varied_statistics(crops)
    np.testing.assert_allclose(varied_statistics(crops[4:5]), together[:, 4:5], atol=1e-3, rtol=1e-3)
    assert not np.allclose(together[0], together[1], atol=1e-2)


def test_new_cells_of_the_same_kind_are_familiar_and_others_are_not_until_they_are_added():
    data = make_crops(sides=(0,) * 10, cells_each=30)
    familiarity = fit_familiarity([ring_statistics(data.crops), *varied_statistics(data.crops)], data.patients)
    new = ring_statistics(make_crops(sides=(0,) * 10, cells_each=30, seed=1).crops)
    foreign = ring_statistics(stripes(20))
    assert familiarity.are_unfamiliar(new).mean() < 0.05
    assert familiarity.are_unfamiliar(foreign).all()
    assert not familiarity.with_examples(foreign).are_unfamiliar(foreign).any()


@pytest.mark.parametrize("preset", ["quick", "standard", "paper"])
def test_every_presets_file_knows_its_cells_its_threshold_and_whether_it_was_varied(preset, trained, tmp_path):
    _, result = trained(preset, TWO_CLASSES)
    result.model.save(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    assert finish(model.examine(stripes(4))).unfamiliar.all()
    assert model.card.recipe.varied == (preset != "paper")
    held_out = result.results.validation
    scores = model.card.probabilities(held_out.logits)[held_out.labels == 1, 1]
    assert (scores >= model.card.flagged_from).mean() == model.card.threshold.sensitivity >= 0.9


def test_a_cascade_lets_no_unfamiliar_cell_leave_early(small_cascade):
    model = Model.load(small_cascade[1])
    cascade = model.card.cascade
    all_leave = tuple(replace(each, thresholds=(1e30,) * len(cascade.stages)) for each in cascade.settings)
    model = replace(model, card=replace(model.card, cascade=replace(cascade, settings=all_leave)))
    familiar = make_crops(model.card.classes).crops
    opinions = finish(model.examine(np.concatenate([stripes(5), familiar])))
    assert opinions.unfamiliar[:5].all() and not opinions.unfamiliar.all()
    np.testing.assert_array_equal(opinions.stages, np.where(opinions.unfamiliar, len(cascade.stages) - 1, 0))
    assert (opinions.probabilities[~opinions.unfamiliar, 1] < cascade.flagged_from).all()


@pytest.mark.parametrize("with_cascade", [False, True])
def test_a_recalibrated_file_gives_the_corrected_probabilities_and_flags_the_same_cells(
    with_cascade, small_cascade, tmp_path
):
    result, path = small_cascade
    model = Model.load(path) if with_cascade else result.model
    data = make_crops(model.card.classes, seed=5)
    as_trained = finish(model.predict(data.crops))[:, :3]
    for _ in range(2):  # the second time starts from the model as it was trained, and so changes nothing
        before = finish(model.predict(data.crops))[:, :3]
        labels = np.where(np.arange(len(before)) % 3, data.labels, 0)
        old = model.card
        replace(model, card=recalibrated(old, before, labels, data.patients, before)).save(tmp_path / "new")
        model = Model.load(tmp_path / "new")
        after = finish(model.predict(data.crops))
        np.testing.assert_allclose(
            after[:, :3], fit_correction(as_trained, labels).of_probabilities(as_trained), atol=0.01
        )
        np.testing.assert_allclose(after[:, 3:].sum(1), after[:, 1])
        np.testing.assert_array_equal(after[:, 1] >= model.card.flagged_from, before[:, 1] >= old.flagged_from)
        assert model.card.prevalence == pytest.approx((labels == 1).mean(), abs=0.05)
        assert model.card.recalibration.parent == old.uid != model.card.uid
