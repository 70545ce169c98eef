"""Accuracy, calibration and ranking figures. `probabilities` is always (cells, classes)."""

from dataclasses import dataclass

import numpy as np

from training.stats.calibration import Floats, Integers

BINS = 10


@dataclass(frozen=True)
class Reliability:
    """Per bin of top-class confidence. Empty bins hold NaN."""

    counts: Integers
    accuracy: Floats
    confidence: Floats


def confidence_bins(probabilities: Floats) -> Integers:
    """Each cell's bin. A bin includes its lower edge, and the last one also a confidence of 1."""
    return np.asarray(np.minimum((probabilities.max(axis=1) * BINS).astype(np.int64), BINS - 1))


def reliability(probabilities: Floats, labels: Integers) -> Reliability:
    bins = confidence_bins(probabilities)
    counts = np.bincount(bins, minlength=BINS)
    with np.errstate(invalid="ignore"):
        return Reliability(
            counts=counts,
            accuracy=np.bincount(bins, weights=probabilities.argmax(axis=1) == labels, minlength=BINS) / counts,
            confidence=np.bincount(bins, weights=probabilities.max(axis=1), minlength=BINS) / counts,
        )


def accuracy(probabilities: Floats, labels: Integers) -> float:
    return float((probabilities.argmax(axis=1) == labels).mean())


def ece(probabilities: Floats, labels: Integers) -> float:
    """Expected calibration error (Lilli et al., equation 14)."""
    bins = reliability(probabilities, labels)
    return float(np.nansum(bins.counts * np.abs(bins.accuracy - bins.confidence)) / len(labels))


def ece_noise_floor(probabilities: Floats, draws: int = 200, seed: int = 0) -> float:
    """The mean ECE that a perfectly calibrated model with these confidences scores on this many cells."""
    confidence = probabilities.max(axis=1)
    bins = confidence_bins(probabilities)
    random = np.random.default_rng(seed)
    gaps = []
    for _ in range(draws):
        is_right = random.random(len(confidence)) < confidence
        gap_by_bin = np.bincount(bins, is_right - confidence)
        gaps.append(np.abs(gap_by_bin).sum())
    return float(np.mean(gaps) / len(confidence))


def nll(probabilities: Floats, labels: Integers) -> float:
    return float(-np.log(np.maximum(probabilities[np.arange(len(labels)), labels], 1e-15)).mean())


def brier(probabilities: Floats, labels: Integers) -> float:
    """Squared error summed over classes; halved for two classes, as is usual, to run from 0 to 1."""
    return float(brier_by_cell(probabilities, labels).mean())


def brier_by_cell(probabilities: Floats, labels: Integers) -> Floats:
    classes = probabilities.shape[1]
    errors = ((probabilities - np.eye(classes)[labels]) ** 2).sum(axis=1)
    return np.asarray(errors / 2 if classes == 2 else errors)


def confusion(probabilities: Floats, labels: Integers) -> Integers:
    """Rows are labels, and columns predictions."""
    classes = probabilities.shape[1]
    pairs = labels * classes + probabilities.argmax(axis=1)
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def roc_curve(probabilities: Floats, labels: Integers, positive: int) -> tuple[Floats, Floats] | None:
    """False and true positive rates of one class against the rest; None unless both are present."""
    order = np.argsort(-probabilities[:, positive], kind="stable")
    scores = probabilities[order, positive]
    hits = labels[order] == positive
    if hits.all() or not hits.any():
        return None
    last_of_tie = np.append(np.diff(scores) != 0, True)
    false_positives = np.append(0, np.cumsum(~hits)[last_of_tie])
    true_positives = np.append(0, np.cumsum(hits)[last_of_tie])
    return false_positives / false_positives[-1], true_positives / true_positives[-1]


def roc_auc(probabilities: Floats, labels: Integers, positive: int | None) -> float | None:
    """Of the `positive` class against the rest; with none, the mean over the classes that are present."""
    areas = []
    for target in _judged_classes(probabilities, positive):
        curve = roc_curve(probabilities, labels, target)
        if curve is not None:
            false_positive_rates, true_positive_rates = curve
            areas.append(float(np.trapezoid(true_positive_rates, false_positive_rates)))
    return _mean_of_any(areas)


def sensitivity_and_specificity(
    probabilities: Floats, labels: Integers, positive: int | None
) -> tuple[float | None, float | None]:
    """For the most likely class being `positive`; with none, the mean over classes, each against the rest."""
    predicted = probabilities.argmax(axis=1)
    sensitivities = []
    specificities = []
    for target in _judged_classes(probabilities, positive):
        is_target = labels == target
        if is_target.any():
            sensitivities.append((predicted[is_target] == target).mean())
        if not is_target.all():
            specificities.append((predicted[~is_target] != target).mean())
    return _mean_of_any(sensitivities), _mean_of_any(specificities)


def _judged_classes(probabilities: Floats, positive: int | None) -> list[int]:
    if positive is None:
        return list(range(probabilities.shape[1]))
    return [positive]


def _mean_of_any(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None
