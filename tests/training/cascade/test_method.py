import itertools

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from training.cascade import study
from training.cascade.estimators import SequentialCascade, SoftCascade
from training.cascade.objective import Objective
from training.cascade.outcomes import lower_bound
from training.cascade.thresholds import cheapest, fewest_false_alarms, last_stage_reached, mean_cost, threshold_losing
from training.events import finish

X, BENIGN = load_breast_cancer(return_X_y=True)
Y = 1 - BENIGN
GROUPS, COSTS = [range(10), range(10, 20), range(20, 30)], [1, 2, 5]


def problem(beta, scale=1.0):
    random = np.random.default_rng(0)
    inputs = [np.column_stack([np.ones(80), random.normal(size=(80, width))]) for width in (2, 3, 4)]
    objective = Objective(inputs, random.random(80) < 0.3, np.array([0.1, 0.3, 0.6]), beta, prior=0.7)
    return objective, [scale * random.normal(size=each.shape[1]) for each in inputs]


@pytest.mark.parametrize("beta", [0, 10])
def test_the_objective_and_its_gradient_are_the_papers_by_autograd(beta):
    objective, weights = problem(beta)
    leaves, y = [torch.tensor(each, requires_grad=True) for each in weights], torch.tensor(objective.positive).double()
    a, b, c = (torch.sigmoid(torch.tensor(x) @ w) for x, w in zip(objective.inputs, leaves, strict=True))
    likelihood = (y * (a * b * c).log() + (1 - y) * (1 - a * b * c).log()).sum()
    smooth = beta * 80 * (0.1 + 0.3 * a + 0.6 * a * b).mean() - likelihood
    smooth.backward()
    assert objective.value(weights) == pytest.approx(smooth.item() + 0.7 * sum(np.abs(w[1:]).sum() for w in weights))
    for ours, leaf in zip(objective.gradient(weights), leaves, strict=True):
        np.testing.assert_allclose(ours, leaf.grad, rtol=1e-8)


@pytest.mark.parametrize("scale", [1, 300])
def test_descent_only_goes_down_even_from_absurd_weights_and_ends_where_the_prior_holds_it(scale):
    objective, weights = problem(1, scale)
    values = [objective.value(weights), *(objective.value(objective.minimise(weights, sweeps)) for sweeps in (1, 3, 9))]
    assert np.isfinite(values).all() and (np.diff(values) <= 0).all()
    if scale == 1:
        best = objective.minimise(weights, 500, 1e-10)
        for own, slope in zip(best, objective.gradient(best), strict=True):
            assert np.abs(slope[1:] + 0.7 * np.sign(own[1:]))[own[1:] != 0].max(initial=0) < 0.02
            assert np.abs(slope[1:])[own[1:] == 0].max(initial=0) <= 0.72


def test_one_stage_is_scikit_learns_sparse_logistic_regression():
    standard = (X - X.mean(0)) / X.std(0)
    theirs = LogisticRegression(C=1 / 3, l1_ratio=1, solver="saga", tol=1e-7, max_iter=20_000).fit(standard[:, :10], Y)
    inputs = [np.column_stack([np.ones(len(Y)), standard[:, :10]])]
    (ours,) = Objective(inputs, Y > 0, np.ones(1), 0, 3).minimise([np.zeros(11)], 2000, 1e-12)
    np.testing.assert_allclose(ours, np.append(theirs.intercept_, theirs.coef_), atol=0.02)


@pytest.mark.parametrize("cumulative", [False, True])
def test_deployed_it_asks_for_a_group_only_for_the_cases_that_reach_it(cumulative):
    cascade, asked = SoftCascade(GROUPS, COSTS, beta=10, prior=1, cumulative=cumulative).fit(X, Y), []
    positive, reached = cascade.deploy(lambda stage, rows: asked.append(rows) or X[rows][:, GROUPS[stage]], len(X))
    scores = cascade.stage_scores(X)
    np.testing.assert_array_equal(positive, (scores > cascade.thresholds_[:, None]).all(0))
    np.testing.assert_array_equal(reached, last_stage_reached(scores, cascade.thresholds_))
    assert [len(rows) for rows in asked] == [(reached >= stage).sum() for stage in range(3)]
    assert len(asked[2]) < 0.6 * len(X) and positive[Y > 0].mean() >= 0.95


def test_beta_buys_cost_and_a_new_sensitivity_retrains_nothing():
    free, thrifty = (SoftCascade(GROUPS, COSTS, beta, prior=1).fit(X, Y) for beta in (0, 100))
    costs = [mean_cost(each.stage_scores(X), each.thresholds_, each.costs_) for each in (free, thrifty)]
    assert costs[1] < costs[0]
    scores = thrifty.stage_scores(X)
    caught = [thrifty.set_sensitivity(share).predict(X)[Y > 0].mean() for share in (0.6, 0.9, 1)]
    assert caught == pytest.approx([0.6, 0.9, 1], abs=0.02) and (thrifty.stage_scores(X) == scores).all()


@pytest.mark.parametrize(
    "cascade",
    [SoftCascade(GROUPS, COSTS), *(SequentialCascade(GROUPS, COSTS, each) for each in ("lr", "adaboost", "lda"))],
)
def test_each_works_as_a_scikit_learn_estimator(cascade):
    assert cross_val_score(clone(cascade), X, np.array(["benign", "malignant"])[Y], cv=2).mean() > 0.9


def test_the_grid_search_matches_a_search_of_everything():
    random = np.random.default_rng(1)
    positive = np.arange(200) < 20
    scores = random.normal(size=(2, 200)) + 2 * positive

    def alarms(thresholds):
        flagged = (scores > np.array(thresholds)[:, None]).all(0)
        return flagged[~positive].sum() if flagged[positive].sum() >= 16 else np.inf

    best = min(map(alarms, itertools.product(*(scores[:, positive] - 1e-6))))
    assert best <= alarms(fewest_false_alarms(scores, positive, np.ones(2), 0.8)) <= best + 1


@pytest.mark.parametrize(("cases", "share"), [(300, 0.99), (60, 0.995), (300, 0.9)])
def test_thresholds_keep_the_share_of_new_cases_that_was_asked_for(cases, share):
    random, kept = np.random.default_rng(0), []
    positive = np.arange(cases + 200) < cases
    for _ in range(60):
        thresholds = cheapest(random.normal(size=(3, len(positive))) + 3 * positive, positive, np.ones(3), share)
        kept.append((last_stage_reached(random.normal(size=(3, 5000)) + 3, thresholds) == 2).mean())
    assert 0.3 * (1 - share) < 1 - np.mean(kept) < 1.6 * (1 - share)
    assert threshold_losing(np.arange(9.0), np.zeros(1))[0] == -np.inf


def test_the_bound_counts_patients_and_gives_the_textbook_numbers():
    assert lower_bound(np.ones(59, bool), np.arange(59)) > 0.95 > lower_bound(np.ones(58, bool), np.arange(58))
    assert lower_bound(np.ones(2990, bool), np.arange(2990) // 10) == pytest.approx(0.99, abs=1e-4)


def test_the_study_splits_by_patient_and_finds_nothing_in_noise():
    random = np.random.default_rng(0)
    patients = np.arange(300) // 10
    positive = patients % 2 == 0
    tested = study._split(positive, patients, random)
    assert tested.mean() == 0.3 and not set(patients[tested]) & set(patients[~tested])
    results = finish(
        study.compare_methods(random.normal(size=(300, 4)), positive, [[0, 1], [2, 3]], [1, 1], patients, 2)
    )
    assert len(results) == 8 and all(0.3 < each.roc_auc < 0.7 for each in results)


@pytest.mark.parametrize("cultivar", [0, 1, 2])
def test_on_a_small_table_the_soft_cascade_at_beta_0_is_as_good_as_a_single_stage(cultivar, monkeypatch):
    monkeypatch.setattr(study, "BETAS", (0.0,))
    monkeypatch.setattr(study, "_LEARNERS", ())
    features, classes = load_wine(return_X_y=True)
    groups = [range(4), range(4, 9), range(9, 13)]
    single, soft = finish(study.compare_methods(features, classes == cultivar, groups, [1, 2, 5], repeats=4))
    assert soft.roc_auc > single.roc_auc - 0.03 > 0.95 and soft.cost < 0.7


def test_thresholds_from_folds_suit_a_final_stage_that_the_prior_has_switched_off(monkeypatch):
    monkeypatch.setattr(study, "BETAS", (0.0,))
    monkeypatch.setattr(study, "_LEARNERS", ())
    _, soft = finish(study.compare_methods(X, Y > 0, GROUPS, COSTS))
    assert soft.roc_auc > 0.98 and soft.sensitivity > 0.92
