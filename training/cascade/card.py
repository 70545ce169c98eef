"""The records of a cascade and of its study. Model files hold them: a new field needs a default."""

from dataclasses import dataclass

from training.recipe import Recipe
from training.stats.flagging import EVEN_ODDS

DEFAULT_SENSITIVITY = 0.99
STUDENT = "student"  # the name of its stage
PASSES_ALL = -1e30  # JSON has no infinity


@dataclass(frozen=True)
class Stage:
    """`weights` are for the positive class's log-odds from each stage so far.

    `answer` turns all their log-probabilities, and a last 1, into the logits of a cell that leaves here.
    """

    name: str
    seconds: float  # for one cell, on the machine that fitted it
    weights: tuple[float, ...]
    bias: float
    answer: tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Outcome:
    """How a setting did on cells that had no say in its thresholds."""

    positives: int
    negatives: int
    images: int
    caught: int  # positive cells that the whole network flags
    kept: int  # of those, by the cascade
    kept_at_least: float  # with 95% confidence, on new patients
    false_alarms: int
    whole_false_alarms: int
    accuracy: float
    positive_seconds: float  # for one cell
    negative_seconds: float
    leaving: tuple[int, ...]  # at each stage
    curve: tuple[tuple[int, int], ...]  # false alarms and positive cells found, as the flag's threshold falls

    @property
    def is_sound(self) -> bool:
        amounts = self.positives, self.negatives, self.positive_seconds, self.negative_seconds
        return min(amounts) >= 0 and self.positives + self.negatives > 0

    def seconds(self, prevalence: float | None = None) -> float:
        share = self.positives / (self.positives + self.negatives) if prevalence is None else prevalence
        return share * self.positive_seconds + (1 - share) * self.negative_seconds


@dataclass(frozen=True)
class Setting:
    sensitivity: float  # the share to keep, of the positive cells that the whole network flags
    thresholds: tuple[float, ...]
    validation: Outcome
    student_flags_from: float | None = None  # the score above which a student flags a cell without asking its teacher


@dataclass(frozen=True)
class CascadeCard:
    """`settings` rise to a sensitivity of 1, at which no cell leaves early."""

    parent: str  # the id of the model that it was fitted to
    beta: float
    stages: tuple[Stage, ...]
    settings: tuple[Setting, ...]
    sensitivity: float
    whole_seconds: float  # for one cell, with no cascade
    crop_seconds: float
    grade_shares: tuple[float, ...]
    test: Outcome | None = None
    warnings: tuple[str, ...] | None = None  # those of the model's that are about its cascade. None in older files.
    flagged_from: float = EVEN_ODDS  # the threshold whose flags it keeps
    student: Recipe | None = None
    has_stand_ins: bool = False  # for abnormal cells: the flagged cells of positive cases

    @property
    def setting(self) -> Setting:
        return min(self.settings, key=lambda each: abs(each.sensitivity - self.sensitivity))

    def fits(self, classes: int, grades: int) -> bool:
        """Whether its numbers fit each other, and a model of so many classes and grades."""
        if not self.stages or not self.settings:
            return False
        outcomes = [each.validation for each in self.settings]
        if self.test is not None:
            outcomes.append(self.test)
        return (
            len(self.grade_shares) == grades
            and 0 < self.flagged_from < 1
            and all(0 <= share <= 1 for share in self.grade_shares)
            and all(len(each.thresholds) == len(self.stages) for each in self.settings)
            and all(each.is_sound and len(each.leaving) == len(self.stages) for each in outcomes)
            and (self.student is None or self.student.is_sound)
            and self._stages_fit(classes)
        )

    def _stages_fit(self, classes: int) -> bool:
        for seen, stage in enumerate(self.stages, start=1):
            if len(stage.weights) != seen:
                return False
        for seen, stage in enumerate(self.stages[:-1], start=1):  # the last stage's answer is the network's own
            if len(stage.answer) != seen * classes + 1 or any(len(row) != classes for row in stage.answer):
                return False
        return True


@dataclass(frozen=True)
class MethodResult:
    """Means and standard deviations over the repeats. Acquiring every group costs 1."""

    name: str
    beta: float | None
    roc_auc: float
    roc_auc_spread: float
    cost: float
    cost_spread: float
    sensitivity: float  # on the tested cases, where the cost is taken
