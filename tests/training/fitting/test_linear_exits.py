import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from training.events import finish
from training.fitting import linear_exits
from training.fitting.linear_exits import _PENALTIES, Curvature, ExitInputs, fit_combination, fit_exits
from training.fitting.losses import focal_loss
from training.runtime.processor import Processor
from training.stats.calibration import softmax


def fit(cells, labels, folds, epochs, variation=None):
    cells = np.asarray(cells, np.float32)
    width = cells.shape[1]
    curvature = Curvature.of(cells, np.zeros((width, width)) if variation is None else variation, np.eye(width))
    targets = np.eye(labels.max() + 1)[labels]
    return finish(fit_exits([ExitInputs(cells, cells)], [curvature], targets, folds, 0, epochs, Processor()))


@pytest.mark.parametrize("classes", [2, 3])
def test_an_exit_is_the_best_cross_validated_logistic_regression(classes):
    random = np.random.default_rng(0)
    cells = random.normal(1, np.linspace(0.1, 0.6, 6), (120, 6))
    labels = ((cells - 1) @ random.normal(0, 3, (6, classes)) + random.gumbel(size=(120, classes))).argmax(axis=1)
    folds = np.arange(120) % 3

    def regression(penalty, train):
        # With two classes, scikit-learn penalises one weight vector where we penalise its two halves.
        strength = (2 if classes == 2 else 1) / penalty / train.mean()
        return LogisticRegression(C=strength, tol=1e-8, max_iter=1000).fit(cells[train], labels[train])

    def out_of_fold(penalty):
        probabilities = np.empty((120, classes))
        for fold in range(3):
            probabilities[folds == fold] = regression(penalty, folds != fold).predict_proba(cells[folds == fold])
        return probabilities

    best = min(_PENALTIES, key=lambda penalty: log_loss(labels, out_of_fold(penalty)))
    ours = fit(cells, labels, folds, epochs=10)
    np.testing.assert_allclose(softmax(ours.out_of_fold[:, 0]), out_of_fold(best), atol=5e-3)
    final = softmax(cells @ ours.weights[0].T + ours.biases[0])
    np.testing.assert_allclose(final, regression(best, folds >= 0).predict_proba(cells), atol=5e-3)


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_the_loss_and_its_gradient_are_torchs(gamma):
    logits = (3 * torch.randn(50, 3, generator=torch.Generator().manual_seed(0))).requires_grad_()
    labels = torch.arange(50) % 3
    expected = focal_loss(logits, labels, gamma)
    expected.sum().backward()
    ours = linear_exits.focal_loss(logits.detach().numpy().T, np.eye(3)[labels].T, gamma)
    np.testing.assert_allclose(ours.by_cell, expected.detach(), atol=1e-5)
    np.testing.assert_allclose(ours.gradient.T, logits.grad, atol=1e-4)


def test_memorised_labels_do_not_reach_the_out_of_fold_logits():
    random = np.random.default_rng(0)
    inputs, labels = random.normal(size=(100, 200)), random.integers(2, size=100)
    ours = fit(inputs, labels, np.arange(100) % 5, epochs=5)
    np.testing.assert_array_equal((inputs @ ours.weights[0].T + ours.biases[0]).argmax(1), labels)
    assert (ours.out_of_fold[:, 0].argmax(1) == labels).mean() < 0.65


def test_the_combination_finds_the_informative_exit_and_never_inverts_one():
    random = np.random.default_rng(0)
    truth, noise = random.normal(0, 2, (2, 4000, 2))
    targets = np.eye(2)[(truth + np.array([0, 1]) + random.gumbel(size=(4000, 2))).argmax(1)]
    weights, offset = fit_combination(np.stack([noise, truth / 2], axis=1), targets, 0)
    assert weights.tolist() == pytest.approx([0, 2], abs=0.15)
    assert offset[1] - offset[0] == pytest.approx(1, abs=0.15)
    assert fit_combination(-truth[:, None], targets, 0)[0] > 0


def test_a_feature_that_differs_between_a_cells_views_counts_for_less():
    labels = np.arange(400) % 2
    cells = labels[:, None] + np.random.default_rng(0).normal(size=(400, 2))

    def share_of_the_second(variance):
        weights = fit(cells, labels, np.arange(400) // 2 % 3, 10, 400 * np.diag([0, variance])).weights[0][1]
        return weights[1] / weights[0]

    assert 0 < share_of_the_second(0.5) < 0.7 * share_of_the_second(0)
