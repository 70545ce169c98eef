"""What a model file holds of the cases that it learnt from."""

from dataclasses import dataclass

from training.outcomes.case_probability import CaseModel
from training.stats.case_figures import CaseReliability, Separation
from training.stats.splits import SIDES, Side


@dataclass(frozen=True)
class CaseCounts:
    negative: int
    positive: int
    patients: int

    @property
    def cases(self) -> int:
        return self.negative + self.positive


@dataclass(frozen=True)
class CaseProbability:
    """`out_of_fold` is for the cases that trained the model, by `case_digest`, from fits that had not seen them."""

    model: CaseModel
    out_of_fold: dict[str, float]
    cross_validation: CaseReliability
    test: CaseReliability

    @property
    def is_sound(self) -> bool:
        are_probabilities = all(0 <= each <= 1 for each in self.out_of_fold.values())
        return are_probabilities and self.model.is_sound and self.cross_validation.is_sound and self.test.is_sound


@dataclass(frozen=True)
class OutcomeCard:
    sides: dict[Side, CaseCounts]
    by_report: int  # of the cases, those whose reported category stood in for a follow-up
    cross_validation: Separation  # of the training and validation cases, by their cells
    background: Separation  # of the same cases, by their background and stain alone
    labelled_cells: int  # that trained too
    calibrating_cells: int  # 0 if there were too few of those
    probability: CaseProbability | None  # None with too few cases, or if nothing was learnt
    test: Separation | None = None  # None unless it has cases of both outcomes

    @property
    def has_learnt(self) -> bool:
        return self.cross_validation.is_above_chance

    @property
    def is_sound(self) -> bool:
        return all(side in self.sides for side in SIDES) and (self.probability is None or self.probability.is_sound)
