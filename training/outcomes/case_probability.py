"""The probability that a case is positive, from its cells.

All the evidence is shares and means, never a sum or a maximum, so that more cells of the same kinds change nothing.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from training.stats.calibration import Floats, Integers, fit_choice

FEWEST_CASES = 40
FEWEST_OF_AN_OUTCOME = 10

# Of a case's cells, the highest-scoring. Model files hold a weight for each, and then one for each of `Makeup`.
TOP_SHARES = (0.02, 0.1, 0.5)
# Standard deviations of the prior, for standardised evidence. The makeup must earn its weight with many cases.
_SCORE_SPREAD = 1.5
_MAKEUP_SPREAD = 0.2
_BIAS_SPREAD = 5.0


class Makeup(NamedTuple):
    """NaN where it is not known."""

    urothelial: float = np.nan  # the share of the epithelial cells that have a type
    grouped: float = np.nan  # the share of the measured urothelial cells that lie in a group


_WIDTH = len(TOP_SHARES) + len(Makeup._fields)


def case_evidence(log_odds: Floats, stands_for: Floats, floor: float, makeup: Makeup) -> Floats:
    """`stands_for` says how many of the case's cells each of these represents.

    Scores under the `floor` count alike, since a cascade gives the network's own answer only above it.
    """
    highest_first = np.argsort(-log_odds)
    excess = np.maximum(log_odds[highest_first] - floor, 0)
    shares = stands_for[highest_first] / stands_for.sum()
    above = np.cumsum(shares) - shares
    means = [np.clip(top - above, 0, shares) @ excess / top for top in TOP_SHARES]
    # The root spreads out the low values, among which negative cases and those with few abnormal cells differ.
    return np.array([*np.sqrt(means), *makeup])


@dataclass(frozen=True)
class CaseModel:
    """Stored in model files. A logistic regression on `case_evidence`, in which what is not known counts as usual."""

    floor: float
    usual: tuple[float, ...]
    weights: tuple[float, ...]
    bias: float

    @property
    def is_sound(self) -> bool:
        return len(self.usual) == len(self.weights) == _WIDTH

    @property
    def uses_groups(self) -> bool:
        return Makeup(*self.weights[len(TOP_SHARES) :]).grouped != 0

    def probabilities(self, evidence: Floats) -> Floats:
        """Of one case's evidence, or of a row for each."""
        log_odds = np.nan_to_num(evidence - self.usual) @ self.weights + self.bias
        return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))


def fit_case_model(evidence: Floats, is_positive: NDArray[np.bool_], floor: float) -> CaseModel:
    """From out-of-fold evidence. A higher score never lowers the probability."""
    known = np.ma.masked_invalid(evidence)
    usual = known.mean(0).filled(0)
    spread = known.std(0).filled(0)
    is_score = np.arange(_WIDTH) < len(TOP_SHARES)
    is_used = spread > 1e-9
    standard = np.nan_to_num(evidence - usual) / np.where(is_used, spread, 1)
    prior = np.where(is_score, _SCORE_SPREAD, _MAKEUP_SPREAD)
    while True:
        weights = np.zeros(_WIDTH)
        weights[is_used], bias = fit_logistic(standard[:, is_used], is_positive, prior[is_used])
        is_inverted = is_score & (weights < 0)
        if not is_inverted.any():
            break
        is_used &= ~is_inverted
    weights[is_used] /= spread[is_used]
    return CaseModel(floor, tuple(usual.tolist()), tuple(weights.tolist()), bias)


def probabilities_out_of_fold(
    evidence: Floats, is_positive: NDArray[np.bool_], folds: Integers, floor: float
) -> Floats:
    probabilities = np.empty(len(folds))
    for fold in np.unique(folds):
        held_out = folds == fold
        model = fit_case_model(evidence[~held_out], is_positive[~held_out], floor)
        probabilities[held_out] = model.probabilities(evidence[held_out])
    return probabilities


def fit_logistic(inputs: Floats, is_positive: NDArray[np.bool_], prior_spreads: Floats) -> tuple[Floats, float]:
    """The weights, each with a normal prior around 0, and the bias."""
    by_class = np.zeros((len(inputs), 2, inputs.shape[1] + 1))
    by_class[:, 1] = np.column_stack([inputs, np.ones(len(inputs))])
    no_logits = np.zeros((len(inputs), 2))
    fitted, _ = fit_choice(by_class, is_positive.astype(np.int64), no_logits, [*prior_spreads, _BIAS_SPREAD])
    return fitted[:-1], float(fitted[-1])
