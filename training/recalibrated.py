"""A model's card once its probabilities are corrected for another lab. The network stays as it is."""

import uuid
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from training.card import ModelCard, SideCounts
from training.cascade.card import CascadeCard, Stage
from training.stats.calibration import Floats, Integers
from training.stats.evaluation import figures, intervals
from training.stats.flagging import Threshold
from training.stats.hyperchromasia import Hyperchromasia
from training.stats.metrics import ece_noise_floor
from training.stats.recalibration import Correction, Recalibration, corrected_out_of_fold, fit_correction

_DECIMALS = 5


def recalibrated(
    card: ModelCard,
    probabilities: Floats,
    labels: Integers,
    patients: Integers,
    typical: Floats,
    cells: tuple[int, ...] = (),
) -> ModelCard:
    """`probabilities` are the classes' for the labelled cells, and `typical` for a fair sample of the lab's cells.

    An earlier correction is taken back first. It may have been fitted to the same cells, which would flatter this one.
    """
    positive = card.classes.positive
    undoing = Correction(1.0, (0.0,) * len(card.classes.names))
    if card.recalibration:
        undoing = card.recalibration.correction.inverse()
    as_trained = undoing.of_probabilities(probabilities)
    are_scores = card.outcomes is not None and not card.outcomes.calibrating_cells
    fitted = fit_correction(as_trained, labels, are_scores=are_scores)
    after = corrected_out_of_fold(as_trained, labels, patients, are_scores=are_scores)
    record = Recalibration(card.uid, fitted, cells, tuple(labels.tolist()), _as_rows(probabilities), _as_rows(after))
    correction = fitted.after(undoing)
    offsets = correction.of_logits(np.array(card.offsets or [0.0] * len(card.classes.names)))
    new = replace(
        card,
        uid=str(uuid.uuid4()),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        temperature=card.temperature / correction.slope,
        offsets=tuple(offsets.tolist()),
        recalibration=record,
        test=figures(after, labels, positive),
        test_intervals=intervals(after, labels, patients, positive),
        test_ece_floor=ece_noise_floor(after),
        sides={**card.sides, "test": SideCounts.of(patients, labels, len(card.classes.names))},
    )
    if positive is None:
        return new

    def moved(threshold: float) -> float:
        """So that the same cells are flagged as before, and the sensitivity is kept."""
        others = np.delete(typical.mean(0), positive)
        at_threshold = np.insert((1 - threshold) * others / others.sum(), positive, threshold)
        return float(correction.of_probabilities(at_threshold[None])[0, positive])

    new = replace(new, prevalence=float(correction.of_probabilities(typical)[:, positive].mean()))
    if card.threshold:
        new = replace(new, threshold=replace(card.threshold, probability=moved(card.threshold.probability)))
    else:
        new = replace(new, threshold=Threshold(moved(card.flagged_from)))
    if darkness := card.hyperchromasia:
        scaled = Hyperchromasia(darkness.weight * correction.slope, darkness.offset * correction.slope)
        new = replace(new, hyperchromasia=scaled)
    if card.cascade:
        new = replace(new, cascade=_corrected_cascade(card.cascade, correction, moved(card.cascade.flagged_from)))
    return new


def _corrected_cascade(cascade: CascadeCard, correction: Correction, flagged_from: float) -> CascadeCard:
    """The same cells leave early, with corrected answers."""
    *early, last = cascade.stages
    stages = (*(_corrected_stage(stage, correction) for stage in early), last)
    return replace(cascade, stages=stages, flagged_from=flagged_from)


def _corrected_stage(stage: Stage, correction: Correction) -> Stage:
    answer = np.array(stage.answer)
    weights = correction.slope * answer[:-1]
    bias = correction.of_logits(answer[-1])
    return replace(stage, answer=tuple(map(tuple, np.vstack([weights, bias]).tolist())))


def _as_rows(probabilities: Floats) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, probabilities.round(_DECIMALS).tolist()))
