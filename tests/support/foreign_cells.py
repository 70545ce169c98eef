"""Changes a project's stored scores, as if its model had met cells that it does not know."""

from dataclasses import replace

import numpy as np

from cytoreview.project.predictions import Predictions


def make_unfamiliar(project, ids, abnormal=0.01):
    """Just these cells are then unfamiliar, and every cell has this low probability."""
    path = project.snapshot().model_in_use.predictions_path
    stored = Predictions.load(path)
    probabilities = np.zeros_like(stored.probabilities)
    probabilities[:, :2] = 1 - abnormal, abnormal
    changed = replace(stored, probabilities=probabilities, unfamiliar=np.isin(stored.cells, ids), darkness=np.zeros(0))
    changed.save(path)
