"""A trainee's answers on a set, and how they agree with the confirmed labels. Nothing here can reach the store."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cytoreview.project.labels import ABNORMAL, NORMAL, LabelScheme
from cytoreview.review.model_text import FigureText
from cytoreview.review.teaching.sets import Example, Unconfirmed
from cytoreview.wording import counted, listed
from training.stats.kappa import cohen, kappa_of

# With fewer answers, or with nearly all in one class, one answer more or less swings kappa from poor to good.
_KAPPA_FROM = 20
_KAPPA_FROM_IN_TWO_CLASSES = 5
_WHY_NOT_ASKED = {
    Unconfirmed.UNLABELLED: "with no label",
    Unconfirmed.NOT_CONFIRMED: "whose label is not confirmed",
    Unconfirmed.MIXED: "whose nuclei do not all have one label",
    Unconfirmed.CANT_TELL: "labelled “Can't tell”",
}
_SAME_LABEL = (
    "How often the answer is the confirmed label. Where that is Abnormal with no grade, any abnormal grade is right."
)
_SAME_CLASS = (
    "Of the cells that are confirmed normal or abnormal, how many were rightly called normal or abnormal, whatever the "
    "grade. “Can't tell” and “Not urothelial” count as neither."
)
_KAPPA = "Cohen's kappa: agreement beyond chance, where 0 is chance and 1 is perfect. Grades count as Abnormal."


class Question(NamedTuple):
    example: Example
    label: str  # as it was confirmed when the quiz began


class Answered(NamedTuple):
    example: Example
    label: str
    answer: str


def questions_in(examples: Sequence[Example]) -> list[Question]:
    return [Question(example, example.label) for example in examples if isinstance(example.label, str)]


def describe_left_out(examples: Sequence[Example]) -> list[str]:
    """One sentence, or none."""
    reasons = Counter(example.label for example in examples if isinstance(example.label, Unconfirmed))
    if not reasons:
        return []
    parts = [f"{reasons[reason]:,} {words}" for reason, words in _WHY_NOT_ASKED.items() if reason in reasons]
    return [f"The quiz leaves out {reasons.total():,} of these {len(examples):,}: {listed(parts)}."]


class Quiz:
    def __init__(self, examples: Sequence[Example], shuffler: random.Random) -> None:
        """The order is new each time, since cells are often starred one diagnosis after another."""
        self.examples = examples
        self.questions = questions_in(examples)
        shuffler.shuffle(self.questions)
        self.position = 0
        self.answers: dict[int, str] = {}  # by position

    @property
    def is_over(self) -> bool:
        return self.position == len(self.questions)

    def answer(self, label: str) -> None:
        self.answers[self.position] = label
        self.position += 1

    def skip(self) -> None:
        self.position += 1

    def go_back(self) -> None:
        self.position = max(self.position - 1, 0)

    def answered(self) -> list[Answered]:
        return [Answered(*self.questions[position], answer) for position, answer in sorted(self.answers.items())]

    def describe_omissions(self) -> list[str]:
        """What the figures do not cover."""
        sentences = []
        if unanswered := len(self.questions) - len(self.answers):
            sentences.append(f"The figures do not count {counted(unanswered, 'question')} with no answer.")
        if left_out := len(self.examples) - len(self.questions):
            sentences.append(f"{left_out:,} of the set's {len(self.examples):,} could not be asked.")
        return sentences


def mistakes(scheme: LabelScheme, answers: Sequence[Answered]) -> list[Answered]:
    """Those in the wrong class come before those with only the wrong grade. No grade is wrong where none is known."""
    wrong = [each for each in answers if each.label not in (each.answer, scheme.trains_as(each.answer))]
    return sorted(wrong, key=lambda each: scheme.trains_as(each.answer) == scheme.trains_as(each.label))


def figures(scheme: LabelScheme, answers: Sequence[Answered]) -> list[FigureText]:
    """Of one answer or more."""
    right = len(answers) - len(mistakes(scheme, answers))
    found = [FigureText("Same label", _share(right, len(answers)), f"{right:,} of {len(answers):,}", _SAME_LABEL)]
    if scheme.is_paris:
        found += _normal_or_abnormal(scheme, answers)
    return [*found, _kappa(scheme, answers)]


def _share(part: int, whole: int) -> str:
    """One mistake in 300 must not read 100%."""
    if 0 < part < whole:
        return f"{min(max(part / whole, 0.01), 0.99):.0%}"
    return f"{part / whole:.0%}"


def _normal_or_abnormal(scheme: LabelScheme, answers: Sequence[Answered]) -> list[FigureText]:
    pairs = Counter((scheme.trains_as(each.label), scheme.trains_as(each.answer)) for each in answers)
    asked = Counter(scheme.trains_as(each.label) for each in answers)
    found = []
    if cells := asked[NORMAL] + asked[ABNORMAL]:
        right = pairs[NORMAL, NORMAL] + pairs[ABNORMAL, ABNORMAL]
        found.append(FigureText("Normal or abnormal", _share(right, cells), f"{right:,} of {cells:,}", _SAME_CLASS))
    for label, answer in ((ABNORMAL, NORMAL), (NORMAL, ABNORMAL)):
        if asked[label]:
            title = f"{scheme.title(label)} called {answer}"
            meaning = f"Cells that are confirmed {label}, and were answered as {answer}."
            found.append(FigureText(title, f"{pairs[label, answer]:,}", f"of {asked[label]:,} {label}", meaning))
    return found


def _kappa(scheme: LabelScheme, answers: Sequence[Answered]) -> FigureText:
    class_sizes = Counter(scheme.trains_as(each.label) for each in answers).values()
    if len(answers) < _KAPPA_FROM:
        return FigureText("Kappa", "–", f"needs {_KAPPA_FROM} answers", _KAPPA)
    if sum(size >= _KAPPA_FROM_IN_TWO_CLASSES for size in class_sizes) < 2:
        return FigureText("Kappa", "–", f"needs {_KAPPA_FROM_IN_TWO_CLASSES} each of two classes", _KAPPA)
    classes = [None, *scheme.classes]  # None is "can't tell"
    ratings = [[classes.index(scheme.trains_as(name)) for name in (each.label, each.answer)] for each in answers]
    _, patients = np.unique([each.example.image.group for each in answers], return_inverse=True)
    found = kappa_of(cohen, np.array(ratings), patients)
    interval = f"95%: {found.interval[0]:.2f} to {found.interval[1]:.2f}" if found.interval else ""
    return FigureText("Kappa", f"{found.kappa:.2f}", interval, _KAPPA)
