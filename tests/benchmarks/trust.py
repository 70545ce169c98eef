"""The estimate of remaining abnormal cells against the truth.

    python -m tests.benchmarks.trust PROJECT

Each patient is a case, and then each third of them together. The reader has reviewed none, 3 or 10 of the top cells.
"""

import sys
from pathlib import Path

import numpy as np

from cytoreview.project.store import Project
from training.card import read_card
from training.stats.evaluation import Results
from training.stats.remaining_positives import CASE_SPREAD, remaining


def coverage(card, side, thinned, cases, spread=CASE_SPREAD):
    random, rows = np.random.default_rng(0), []
    scores, truth = card.probabilities(side.logits)[:, card.classes.positive], side.labels == card.classes.positive
    for _ in range(3 if thinned else 1):
        kept = ~truth | (random.random(len(truth)) < (0.02 / 0.98 * (~truth).sum() / truth.sum() if thinned else 1))
        for case in np.unique(cases):
            cells = np.flatnonzero(kept & (cases == case))
            cells = cells[np.argsort(-scores[cells])]
            for reviewed in (each for each in (0, 3, 10) if each < len(cells)):
                left = remaining(scores[cells], card.prevalence, np.arange(len(cells)) < reviewed, truth[cells], spread)
                true = truth[cells[reviewed:]].sum()
                rows.append((left.low <= true <= left.high, left.expected, true, left.high - left.low))
    held, expected, true, width = np.mean(rows, 0)
    return f"holds in {held:.1%} of {len(rows)}; mean expected {expected:.2f}, true {true:.2f}, width {width:.1f}"


if __name__ == "__main__":
    with Project(Path(sys.argv[1])) as project:
        snapshot = project.snapshot()
    card, results = read_card(snapshot.model_in_use.path), Results.load(snapshot.model_in_use.test_results_path)
    for name, side in vars(results).items():
        for thinned in (False, True):
            for unit, cases in (("patients", side.patients), ("thirds", side.patients % 3)):
                print(f"{name}, {unit}{', thinned to 2%' * thinned}:", coverage(card, side, thinned, cases))
