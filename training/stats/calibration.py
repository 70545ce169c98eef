"""Temperature scaling (Guo et al. 2017; Lilli et al., equation 11).

This uses numpy alone. The window imports it as it starts, and scipy.special takes a quarter of a second to load.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# Cells that the model separates perfectly would drive the temperature to zero, and every answer to 100%.
TEMPERATURE_RANGE = (0.2, 50.0)
_BISECTIONS = 40
_NEWTON_STEPS = 50
_LONGEST_STEP = 0.5  # of a parameter, since a full Newton step can overshoot


def log_softmax(logits: NDArray[np.floating]) -> Floats:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def softmax(logits: NDArray[np.floating]) -> Floats:
    return np.exp(log_softmax(logits))


def fit_temperature(logits: NDArray[np.floating], labels: Integers) -> float:
    """The T within `TEMPERATURE_RANGE` that minimises the cross-entropy of logits / T.

    `logits` is (cells, classes) and must come from cells that the weights did not train on.
    """
    targets = _smoothed_targets(labels, classes=logits.shape[1])
    # The loss is convex in 1 / T, so bisecting log T on the sign of that slope finds the minimum.
    low, high = np.log(TEMPERATURE_RANGE)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        probabilities = softmax(logits / np.exp(middle))
        slope = ((probabilities - targets) * logits).sum()
        if slope > 0:  # still too confident
            low = middle
        else:
            high = middle
    return float(np.exp((low + high) / 2))


def _smoothed_targets(labels: Integers, classes: int) -> Floats:
    """One-hot labels, as if there were one more cell of each class (Platt's correction, for any number of classes).

    So a small, perfectly separated set cannot claim certainty.
    """
    smoothing = classes / (len(labels) + classes)
    return np.eye(classes)[labels] * (1 - smoothing) + smoothing / classes


def is_at_bound(temperature: float) -> bool:
    return bool(np.isclose(temperature, TEMPERATURE_RANGE, rtol=1e-3).any())


def fit_choice(
    inputs: Floats, labels: Integers, logits: Floats, prior_spreads: Sequence[float]
) -> tuple[Floats, float]:
    """The weights by which `logits + inputs @ weights` best explains the labels, and the log posterior there.

    `inputs` is (cells, classes, weights). Each weight has a normal prior around 0, with its own standard deviation.
    """
    precision = np.diag(1 / np.square(prior_spreads))
    cells = np.arange(len(labels))
    weights = np.zeros(inputs.shape[2])
    for _ in range(_NEWTON_STEPS):
        probabilities = softmax(logits + inputs @ weights)
        expected = np.einsum("nc,ncw->nw", probabilities, inputs)
        deviations = inputs - expected[:, None]
        gradient = deviations[cells, labels].sum(0) - precision @ weights
        curvature = np.einsum("nc,ncv,ncw->vw", probabilities, deviations, deviations) + precision
        step = np.linalg.solve(curvature, gradient)
        weights = weights + step / max(np.abs(step).max() / _LONGEST_STEP, 1)
    likelihood = log_softmax(logits + inputs @ weights)[cells, labels].sum()
    return weights, float(likelihood - weights @ precision @ weights / 2)
