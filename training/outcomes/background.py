"""Whether the outcome can be told from a case's background and stain, without looking at any cell."""

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from training.stats.calibration import Floats, Integers
from training.stats.case_figures import Separation


def separation_by_background(
    looks: Floats, is_positive: NDArray[np.bool_], patients: Integers, folds: Integers
) -> Separation:
    """Out of fold, from a few numbers for each case. The trees find batches of staining that lie on no line."""
    linear = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=300))
    trees = ExtraTreesClassifier(40, min_samples_leaf=3, class_weight="balanced", random_state=0)
    both = VotingClassifier([("linear", linear), ("trees", trees)], voting="soft")
    answers = cross_val_predict(both, looks, is_positive, cv=PredefinedSplit(folds), method="predict_proba")
    return Separation.of(answers[:, 1], is_positive, patients)
