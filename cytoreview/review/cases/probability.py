"""A case's probability of being positive, which only a model that learnt from outcomes can give."""

from collections.abc import Callable, Sequence

import numpy as np

from cytoreview.project.cell_columns import Ids
from cytoreview.project.records import Image
from cytoreview.project.snapshot import NO_IDS, Snapshot
from cytoreview.review.first_look.groups import Groups
from cytoreview.review.scores import ScoreTable
from cytoreview.review.worksheet import Worksheets
from training.card import ModelCard
from training.detector.cell_types import EPITHELIAL_TYPES
from training.outcomes.card import CaseProbability
from training.outcomes.case_probability import Makeup, case_evidence
from training.seen import case_digest

_LEAST_SCORED = 0.95  # of a case's epithelial cells, so that a cell which a reader adds does not take the number away
_FEWEST_MEASURED = 10
_SAME_LOG_ODDS = 1e-3


def case_probability_of(card: ModelCard) -> CaseProbability | None:
    """None also for a cascade that was fitted to a higher threshold, since it guesses the scores in between."""
    probability = card.outcomes.probability if card.outcomes else None
    if probability is None or card.cascade is None:
        return probability
    flagged_from = card.cascade.flagged_from
    at_threshold = np.where(np.arange(2) == card.classes.positive, flagged_from, 1 - flagged_from)
    is_higher = card.network_log_odds(at_threshold[None])[0] > probability.model.floor + _SAME_LOG_ODDS
    return None if is_higher else probability


def epithelial_cells(snapshot: Snapshot, images: Sequence[Image]) -> Ids:
    ids = np.concatenate([NO_IDS, *(snapshot.cells_of(image.id).ids for image in images)])
    return ids[snapshot.are_epithelial(ids)]


def makeup_of(snapshot: Snapshot, ids: Ids, group_ids: Callable[[Ids], Ids] | None) -> Makeup:
    """Of a case's epithelial cells. `group_ids` gives 0 for a single cell."""
    columns = snapshot.columns
    typed = ids[columns.are_of_type(ids, *EPITHELIAL_TYPES)]
    urothelial = typed[columns.are_of_type(typed, "urothelial")]
    measured = urothelial[columns.outline_origin[urothelial] > 0]
    makeup = Makeup()
    if len(typed):
        makeup = makeup._replace(urothelial=len(urothelial) / len(typed))
    if group_ids and len(measured) >= _FEWEST_MEASURED:
        makeup = makeup._replace(grouped=float((group_ids(measured) > 0).mean()))
    return makeup


class CaseProbabilities:
    """No label changes one: it is the model's opinion alone."""

    def __init__(self, snapshot: Snapshot, table: ScoreTable | None, worksheets: Worksheets | None = None) -> None:
        self._snapshot = snapshot
        self._table = table
        self._probability = case_probability_of(table.scores.card) if table else None
        self._group_ids: Callable[[Ids], Ids] | None = None
        if self._probability and self._probability.model.uses_groups:
            groups = Groups(snapshot)
            self._group_ids = worksheets.cluster_ids if worksheets else lambda ids: groups.company(ids).group

    @property
    def are_given(self) -> bool:
        return self._probability is not None

    def of(self, images: Sequence[Image]) -> float | None:
        """None for a case with no epithelial cell, or too many without a score."""
        if self._table is None or self._probability is None:
            return None
        ids = epithelial_cells(self._snapshot, images)
        scored = ids[self._table.are_scored(ids)]
        if not len(scored) or len(scored) < _LEAST_SCORED * len(ids):
            return None
        out_of_fold = self._probability.out_of_fold.get(case_digest(image.pixel_hash for image in images))
        if out_of_fold is not None:  # the model would be too sure of a case that trained it
            return out_of_fold
        model = self._probability.model
        makeup = makeup_of(self._snapshot, ids, self._group_ids)
        log_odds = self._table.scores.network_log_odds(scored)
        return float(model.probabilities(case_evidence(log_odds, np.ones(len(scored)), model.floor, makeup)))
