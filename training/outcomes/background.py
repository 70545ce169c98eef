"""Whether the outcome can be told from a case's background and stain, without looking at any cell."""

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from training.stats.calibration import Floats, Integers
from training.stats.case_figures import Separation


def separation_by_background(
    looks: Floats, is_positive: NDArray[np.bool_], patients: Integers, folds: Integers
) -> Separation:
    """Out of fold, from a few numbers for each case. Trees find batches of staining, which need not lie on a line."""
    trees = ExtraTreesClassifier(60, min_samples_leaf=3, class_weight="balanced", random_state=0)
    answers = cross_val_predict(trees, looks, is_positive, cv=PredefinedSplit(folds), method="predict_proba")
    return Separation.of(answers[:, 1], is_positive, patients)
