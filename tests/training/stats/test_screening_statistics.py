"""The threshold, the evidence of darkness, and recalibration."""

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from training.stats.calibration import fit_choice
from training.stats.flagging import choose_threshold
from training.stats.hyperchromasia import Hyperchromasia, fit_hyperchromasia, nuclear_darkness
from training.stats.metrics import ece, ece_noise_floor
from training.stats.recalibration import corrected_out_of_fold, fit_correction


def two_columns(positive):
    return np.column_stack([1 - positive, positive])


def calibrated_cells(random, count, prevalence):
    """Two normal classes, 2 apart, and the exact probabilities at a prevalence of a quarter."""
    labels = (random.random(count) < prevalence).astype(np.int64)
    return expit(2 * random.normal(2 * labels - 1) + logit(0.25)), labels


def test_the_fit_is_scikit_learns_logistic_regression_with_that_prior():
    random = np.random.default_rng(0)
    features = random.normal(size=(200, 3))
    labels = (random.random(200) < expit(features @ [2, -1, 0])).astype(np.int64)
    inputs = np.stack([np.zeros_like(features), features], axis=1)
    ours, _ = fit_choice(inputs, labels, np.zeros((200, 2)), [0.7] * 3)
    theirs = LogisticRegression(C=0.7**2, fit_intercept=False, tol=1e-10).fit(features, labels)
    np.testing.assert_allclose(ours, theirs.coef_[0], atol=1e-5)


@pytest.mark.parametrize("sensitivity", [0.9, 0.95])
def test_a_threshold_gives_its_sensitivity_on_new_cells_and_states_its_cost(sensitivity):
    random = np.random.default_rng(0)
    reached = []
    for _ in range(40):
        scores, labels = calibrated_cells(random, 800, 0.25)
        threshold = choose_threshold(scores, labels == 1, sensitivity)
        assert threshold.false_alarm_rate == (scores[labels == 0] >= threshold.probability).mean()
        scores, labels = calibrated_cells(random, 4000, 0.25)
        reached.append((scores[labels == 1] >= threshold.probability).mean())
    assert sensitivity <= np.mean(reached) < sensitivity + 0.015


def test_a_threshold_is_never_above_even_odds_or_nothing_and_needs_both_kinds():
    is_positive = np.arange(40) < 20
    assert choose_threshold(np.where(is_positive, 0.99, 0.01), is_positive, 0.95).probability == 0.5
    assert choose_threshold(np.full(40, 1e-4), is_positive, 0.95).probability == 0.01
    assert choose_threshold(np.full(40, 0.3), np.zeros(40, bool), 0.95) is None


def test_darkness_is_the_log_density_of_the_nucleus_whatever_its_size():
    radius = np.hypot(*np.mgrid[-48:48, -48:48])
    crops = np.array([np.where(radius < size, grey, 240) for size, grey in ((8, 63), (20, 63), (20, 15))], np.uint8)
    densities = np.exp(nuclear_darkness(np.stack([crops] * 3, axis=-1)))
    np.testing.assert_allclose(densities, np.log([4, 4, 16]) + 0.01)


def test_darkness_counts_against_a_cells_own_slide_and_not_its_stain():
    random = np.random.default_rng(0)
    slides = np.arange(600) // 20
    is_positive = random.random(600) < 0.2
    darkness = random.normal(0, 1, 30)[slides] + random.normal(0.4 * is_positive, 0.1)
    clueless = np.full(600, 0.2)
    fitted = fit_hyperchromasia(darkness, clueless, slides, is_positive)
    evidence = fitted.evidence(darkness, clueless, slides)
    assert ((logit(0.2) + evidence > 0) == is_positive).mean() > 0.9
    np.testing.assert_allclose(fitted.evidence(darkness + slides, clueless, slides), evidence, atol=1e-9)
    assert fit_hyperchromasia(random.normal(size=600), clueless, slides, is_positive) is None
    assert fit_hyperchromasia(-darkness, clueless, slides, is_positive) is None


def test_only_benign_cells_are_the_reference_and_with_none_darkness_says_nothing():
    rule = Hyperchromasia(weight=1, offset=0)
    darkness = np.array([1, 0, 0, 5, np.nan, 3, 2, 9])
    positive = np.array([0.5, 0, 0, 1, 0, 1, 1, 0])
    evidence = rule.evidence(darkness, positive, np.array([0, 0, 0, 0, 0, 1, 1, 2]))
    assert evidence[0] == pytest.approx(1 * 2 / (2 + 2)) and not evidence[4:].any()


def test_a_hundred_cells_bring_a_lab_with_a_fifth_of_the_prevalence_near_the_noise_floor():
    random = np.random.default_rng(0)
    scores, labels = calibrated_cells(random, 5000, 0.05)
    gaps = []
    for _ in range(30):
        some, their_labels = calibrated_cells(random, 100, 0.05)
        after = fit_correction(two_columns(some), their_labels).of_probabilities(two_columns(scores))
        gaps.append(ece(after, labels) - ece_noise_floor(after, draws=20))
    assert np.mean(gaps) < 0.012 < 0.025 < ece(two_columns(scores), labels)


def test_many_cells_find_bayes_offset_and_no_patient_judges_its_own_correction():
    scores, labels = calibrated_cells(np.random.default_rng(0), 20_000, 0.05)
    correction = fit_correction(two_columns(scores), labels)
    assert correction.slope == pytest.approx(1, abs=0.08)
    assert np.diff(correction.offsets)[0] == pytest.approx(logit(0.05) - logit(0.25), abs=0.15)
    patients = np.arange(200) % 2
    probabilities = two_columns(scores[:200])
    judged = corrected_out_of_fold(probabilities, labels[:200], patients)
    by_the_other = fit_correction(probabilities[1::2], labels[1:200:2]).of_probabilities(probabilities[::2])
    np.testing.assert_allclose(judged[::2], by_the_other)
