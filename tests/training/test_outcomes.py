"""The arithmetic of learning from outcomes, on arrays."""

import lzma
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from training.card import read_card
from training.outcomes.background import separation_by_background
from training.outcomes.case_probability import Makeup, case_evidence, fit_case_model, fit_logistic
from training.outcomes.samples import thin
from training.outcomes.self_training import Cells, log_odds, self_train, witnesses
from training.stats.case_figures import CASE_BINS, CaseReliability, Separation

scores = st.lists(st.floats(-8, 8), min_size=1, max_size=60).map(np.array)


def evidence_of(log_odds, stands_for=None):
    return case_evidence(log_odds, np.ones(len(log_odds)) if stands_for is None else stands_for, -1, Makeup())[:3]


@given(scores, st.integers(2, 50))
def test_more_cells_of_the_same_kinds_are_no_more_evidence(log_odds, times):
    np.testing.assert_allclose(evidence_of(np.tile(log_odds, times)), evidence_of(log_odds), atol=1e-6)


@given(scores)
def test_more_benign_cells_never_add_evidence(log_odds):
    assert (evidence_of(np.append(log_odds, [-9] * 30)) <= evidence_of(log_odds) + 1e-6).all()


def test_evidence_is_the_mean_of_the_highest_scores_and_a_weight_counts_as_copies():
    log_odds = np.random.default_rng(0).normal(size=100)
    highest = np.maximum(np.sort(log_odds)[::-1] + 1, 0)
    np.testing.assert_allclose(evidence_of(log_odds) ** 2, [highest[:count].mean() for count in (2, 10, 50)])
    copies = np.arange(100) % 4 + 1
    np.testing.assert_allclose(evidence_of(log_odds, copies), evidence_of(np.repeat(log_odds, copies)))


def test_a_sample_keeps_the_rare_promising_cells_and_still_stands_for_the_slide():
    promise = np.random.default_rng(0).normal(size=20_000)
    rows, stands_for = thin(promise, np.ones(len(promise)), 256)
    assert len(set(rows)) == 256 and set(np.argsort(promise)[-100:]) <= set(rows)
    assert stands_for.sum() == pytest.approx(20_000)
    assert np.average(promise[rows], weights=stands_for) == pytest.approx(0, abs=0.2)


def test_the_logistic_fit_is_scikit_learns():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(400, 3))
    is_positive = inputs @ [1, -2, 0] + random.logistic(size=400) > 0
    weights, bias = fit_logistic(inputs, is_positive, np.full(3, 0.5))
    oracle = LogisticRegression(C=0.25, tol=1e-8).fit(inputs, is_positive)
    np.testing.assert_allclose([*weights, bias], [*oracle.coef_[0], *oracle.intercept_], atol=2e-3)


def test_a_higher_score_never_lowers_the_probability_and_an_unknown_makeup_is_the_usual_one():
    random = np.random.default_rng(0)
    evidence = random.normal(size=(300, 5))
    evidence[::2, 4] = np.nan
    model = fit_case_model(evidence, evidence[:, 0] - evidence[:, 1] + np.nan_to_num(evidence[:, 4]) > 0, floor=0)
    assert model.weights[0] > 0 and model.weights[1] == 0 and model.uses_groups
    usual = np.nanmean(evidence, axis=0)
    assert model.probabilities(np.array([*usual[:3], np.nan, np.nan])) == pytest.approx(model.probabilities(usual))


def test_case_figures_are_those_of_scikit_learn_and_scipy():
    random = np.random.default_rng(1)
    probabilities = random.random(200)
    is_positive = random.random(200) < probabilities
    separation = Separation.of(probabilities, is_positive, np.arange(200))
    assert separation.roc_auc == pytest.approx(roc_auc_score(is_positive, probabilities))
    assert separation.interval[0] < separation.roc_auc < separation.interval[1] and separation.is_above_chance
    shares, means = calibration_curve(is_positive, probabilities, n_bins=CASE_BINS)
    bins = CaseReliability.of(probabilities, is_positive).bins
    np.testing.assert_allclose([[each.positive / each.cases, each.probability] for each in bins], np.c_[shares, means])

    shifts = np.linspace(0, 0.3, 300)
    unrelated = random.random(200)
    nearest = min(
        shifts, key=lambda by: abs(roc_auc_score(is_positive, unrelated + by * is_positive) - separation.chance)
    )
    test = mannwhitneyu(unrelated[is_positive] + nearest, unrelated[~is_positive], alternative="greater")
    assert test.pvalue == pytest.approx(0.005, abs=0.001)


def test_witnesses_are_the_highest_cells_of_positive_cases():
    cases = np.array([0] * 20 + [1] * 3 + [2] * 5 + [-1])
    cells = Cells(cases, cases != 2, np.ones(29), np.zeros(29))
    assert np.flatnonzero(witnesses(cells, np.arange(29.0))).tolist() == [17, 18, 19, 22]


def test_self_training_finds_the_abnormal_cells_and_ignores_those_held_out():
    random = np.random.default_rng(0)
    cases = np.repeat(np.arange(40), 30)
    is_abnormal = (cases % 2 == 0) & (random.random(1200) < 0.2)
    inputs = random.normal(size=(1200, 6)).astype(np.float32) * 5
    inputs[:, 0] += 15 * is_abnormal
    cells = Cells(cases, cases % 2 == 0, np.ones(1200), is_abnormal + random.normal(size=1200))
    trains = cases < 30
    (layer,) = self_train([inputs], 0, cells, trains)
    assert roc_auc_score(is_abnormal[~trains], log_odds(inputs[~trains], layer)) > 0.95
    flipped = Cells(cases, cells.is_positive ^ ~trains, cells.stands_for, cells.promise)
    np.testing.assert_array_equal(self_train([inputs], 0, flipped, trains)[0], layer)


def test_a_background_is_found_out_only_if_it_follows_the_outcome():
    cases = np.arange(60)
    looks = np.random.default_rng(0).normal(size=(60, 5))
    assert not separation_by_background(looks, cases % 2 == 0, cases, cases % 5).is_above_chance
    looks[::2, 0] += 3
    assert separation_by_background(looks, cases % 2 == 0, cases, cases % 5).is_above_chance


def test_a_model_of_format_6_gives_cases_the_probabilities_that_it_always_gave(tmp_path):
    packed = Path(__file__).parents[1] / "fixtures" / "models-v6" / "outcomes.safetensors.xz"
    (tmp_path / "model").write_bytes(lzma.decompress(packed.read_bytes()))
    card = read_card(tmp_path / "model")
    model = card.outcomes.probability.model
    evidence = case_evidence(np.array([-3.0, -1, 0, 1]), np.ones(4), model.floor, Makeup())
    assert model.probabilities(evidence) == pytest.approx(0.856011, abs=1e-5)
    assert len(card.trained_on) == 32 and not card.gives_probabilities
