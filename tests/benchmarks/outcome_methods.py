"""Ways of learning from outcomes, compared by cross-validation on the CRIC fields that are not kept apart.

    python -m tests.benchmarks.outcome_methods DATA FOLDER

All fit the same exit to the same cached features. The cells' labels are used only to judge them.
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from cytoreview.project.store import Project
from cytoreview.workflows.common.cropping import cut_cells
from cytoreview.workflows.models.camera_scales import with_scales
from tests.benchmarks.outcomes import Cric
from training.events import finish
from training.model import Model
from training.outcomes.case_probability import Makeup, case_evidence
from training.outcomes.exit_space import ExitSpace
from training.outcomes.samples import Sample
from training.outcomes.self_training import Cells, log_odds, self_train
from training.stats.splits import patient_folds

FOLDS = 4
REPEATS = 3
PENALTIES = (0.02, 0.2, 1.0)


def every_cell_inherits(inputs, cells, trains):
    weights = 1 / np.bincount(cells.cases)[cells.cases[trains]]
    regression = LogisticRegression(C=1 / weights.sum(), class_weight="balanced", max_iter=300)
    regression.fit(inputs[trains], cells.is_positive[trains], weights)
    return np.append(regression.coef_, regression.intercept_)


def pooled(inputs, cells, trains, penalty, top_share=None):
    """A case's logit is the mean of its top cells' logits, or else of all, weighted by a learnt attention."""
    inputs = inputs[trains] - inputs[trains].mean(0)
    _, starts, case, sizes = np.unique(cells.cases[trains], return_index=True, return_inverse=True, return_counts=True)
    outcome = cells.is_positive[trains][starts]
    balance = np.where(outcome, 0.5 / outcome.sum(), 0.5 / (~outcome).sum())
    width = inputs.shape[1]

    def objective(parameters):
        scores, attention = (inputs @ parameters[:-1].reshape(2, width).T.astype(np.float32)).T
        if top_share:
            ranks = np.argsort(np.lexsort((-scores, case))) - starts[case]
            shares = (ranks < np.maximum(top_share * sizes, 1)[case]).astype(float)
        else:
            shares = np.exp(attention - attention.max(), dtype=float)
        shares /= np.bincount(case, shares)[case]
        means = np.bincount(case, shares * scores)
        logits = means + parameters[-1]
        by_logit = balance * (expit(logits) - outcome)
        by_score = by_logit[case] * shares
        by_attention = np.zeros(len(case)) if top_share else by_score * (scores - means[case])
        gradient = (np.array([by_score, by_attention], np.float32) @ inputs).ravel()
        loss = balance @ (np.logaddexp(0, logits) - outcome * logits) + penalty * parameters[:-1] @ parameters[:-1] / 2
        return loss, np.append(gradient + penalty * parameters[:-1], by_logit.sum())

    fitted = minimize(objective, np.zeros(2 * width + 1), jac=True, method="L-BFGS-B", options={"maxiter": 80}).x
    return np.append(fitted[:width], 0)


METHODS = {
    "every cell takes its case's outcome": every_cell_inherits,
    **{f"top-k, the highest fifth, penalty {each}": partial(pooled, penalty=each, top_share=0.2) for each in PENALTIES},
    **{f"attention pooling, penalty {each}": partial(pooled, penalty=each) for each in PENALTIES},
    "self-training, from the first method's scores": lambda inputs, cells, trains: self_train(
        [inputs], 0, replace(cells, promise=log_odds(inputs, every_cell_inherits(inputs, cells, trains))), trains
    )[0],
    "self-training, from large clear nuclei": lambda inputs, cells, trains: self_train([inputs], 0, cells, trains)[0],
}


def marked_cells(project, model):
    """Their features, labels and fields."""
    with Project(project) as opened:
        snapshot = finish(with_scales(opened, model.card.source))
    cuts = list(cut_cells(snapshot, snapshot.cells.ids, model.card.source, model.card.recipe.input_size))
    features = np.vstack([model.network.features.of(cut.crops) for cut in cuts])
    ids = np.concatenate([cut.ids for cut in cuts])
    fields = np.array([cut.part.image.name for cut in cuts for _ in cut.ids])
    return features, snapshot.are_of_class(ids, "abnormal"), fields


def main(cric):
    project = cric.fresh_archive()
    model = Model.load(cric.train(project, "--from", "outcomes")[0])
    samples = sorted(
        map(Sample.load, (project / "cache" / "outcomes").glob("*.npz")), key=lambda each: each.cells.min()
    )
    with Project(project) as opened:
        snapshot = opened.snapshot()
    names = np.array([snapshot.images[snapshot.columns.image[each.cells[0]]].name for each in samples])
    outcomes = np.array([cric.outcomes[name] for name in names])
    varied = np.concatenate([each.varied for each in samples], axis=1).astype(np.float32)
    space = ExitSpace.of(model.network.features, np.random.default_rng(0).permutation(varied, axis=1))
    inputs = space.inputs(np.vstack([each.features for each in samples]))[space.deepest]
    cases = np.repeat(np.arange(len(samples)), [len(each.cells) for each in samples])
    stands_for = np.concatenate([each.stands_for for each in samples])
    cells = Cells(cases, outcomes[cases], stands_for, np.concatenate([each.promise for each in samples]))
    features, is_abnormal, fields = marked_cells(cric.marked("archive-marked", cric.archive), model)
    marked = space.inputs(features)[space.deepest]

    print("ROC AUC by cell, and by case")
    for title, method in METHODS.items():
        areas = []
        for repeat in range(REPEATS):
            folds = patient_folds(np.arange(len(names)), outcomes.astype(int), FOLDS, repeat)
            for fold in range(FOLDS):
                layer = method(inputs, cells, folds[cases] != fold)
                judged = np.isin(fields, names[folds == fold])
                scores = log_odds(inputs, layer)
                by_case = [
                    case_evidence(scores[cases == case], stands_for[cases == case], np.median(scores), Makeup())[
                        :3
                    ].sum()
                    for case in np.flatnonzero(folds == fold)
                ]
                by_cell = roc_auc_score(is_abnormal[judged], log_odds(marked[judged], layer))
                areas.append([by_cell, roc_auc_score(outcomes[folds == fold], by_case)])
        print(f"{title:48}", np.mean(areas, axis=0).round(3), flush=True)


if __name__ == "__main__":
    main(Cric(Path(sys.argv[1]), Path(sys.argv[2])))
