import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from training.events import finish
from training.fitting import linear_exits
from training.fitting.linear_exits import _PENALTIES, fit_combination, fit_exits
from training.stats.calibration import softmax


@pytest.mark.parametrize(("classes", "views"), [(2, 1), (3, 1), (3, 2)])
def test_an_exit_is_the_best_cross_validated_logistic_regression(classes, views, monkeypatch):
    monkeypatch.setattr(linear_exits, "_CONSISTENCY", 0)
    random = np.random.default_rng(0)
    cells = random.normal(1, np.linspace(0.1, 0.6, 6), (120, 6))
    labels = ((cells - 1) @ random.normal(0, 3, (6, classes)) + random.gumbel(size=(120, classes))).argmax(axis=1)
    rows = np.concatenate([cells, *(cells + random.normal(0, 0.1, cells.shape) for _ in range(views - 1))])
    folds = np.arange(120) % 3

    def regression(penalty, train):
        # With two classes, scikit-learn penalises one weight vector where we penalise its two halves.
        strength = (2 if classes == 2 else 1) / penalty / views / train.mean()
        train = np.tile(train, views)
        return LogisticRegression(C=strength, tol=1e-8, max_iter=1000).fit(rows[train], np.tile(labels, views)[train])

    def out_of_fold(penalty):
        probabilities = np.empty((120, classes))
        for fold in range(3):
            probabilities[folds == fold] = regression(penalty, folds != fold).predict_proba(cells[folds == fold])
        return probabilities

    best = min(_PENALTIES, key=lambda penalty: log_loss(labels, out_of_fold(penalty)))
    ours = finish(fit_exits([torch.tensor(rows).float()], torch.tensor(labels), torch.tensor(folds), classes, 0, 25))
    np.testing.assert_allclose(softmax(ours.out_of_fold[:, 0].numpy()), out_of_fold(best), atol=5e-3)
    final = softmax(cells @ ours.weights[0].numpy() + ours.biases[0].numpy())
    np.testing.assert_allclose(final, regression(best, folds >= 0).predict_proba(cells), atol=5e-3)


def test_memorised_labels_do_not_reach_the_out_of_fold_logits():
    torch.manual_seed(0)
    inputs, labels = torch.randn(100, 200), torch.randint(2, (100,))
    ours = finish(fit_exits([inputs.repeat(3, 1)], labels, torch.arange(100) % 5, 2, 0, 5))
    assert torch.equal((inputs @ ours.weights[0] + ours.biases[0]).argmax(1), labels)
    assert (ours.out_of_fold[:, 0].argmax(1) == labels).float().mean() < 0.65


def test_the_combination_finds_the_informative_exit_and_never_inverts_one():
    torch.manual_seed(0)
    truth, noise = 2 * torch.randn(2, 4000, 2)
    labels = torch.multinomial((truth + torch.tensor([0, 1])).softmax(1), 1)[:, 0]
    weights, offset = fit_combination(torch.stack([noise, truth / 2], dim=1), labels, 0)
    assert weights.tolist() == pytest.approx([0, 2], abs=0.15)
    assert float(offset[1] - offset[0]) == pytest.approx(1, abs=0.15)
    assert fit_combination(-truth[:, None], labels, 0)[0] > 0


def test_a_feature_that_differs_between_a_cells_views_counts_for_less(monkeypatch):
    torch.manual_seed(0)
    labels = torch.arange(400) % 2
    cells = labels[:, None] + torch.randn(400, 2)
    rows = torch.cat([cells + torch.randn(400, 1) * torch.tensor([0, 0.7]) for _ in range(4)])

    def share_of_the_second():
        weights = finish(fit_exits([rows], labels, torch.arange(400) // 2 % 3, 2, 0, 15)).weights[0][:, 1]
        return weights[1] / weights[0]

    ours = share_of_the_second()
    monkeypatch.setattr(linear_exits, "_CONSISTENCY", 0)
    assert 0 < ours < 0.9 * share_of_the_second()
