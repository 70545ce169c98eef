"""The jobs about cascades and screening: what each is asked for, and what it reports."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from cytoreview.wording import counted
from cytoreview.workflows.jobs.job import Job, Summary
from training.card import ModelCard
from training.cascade.card import DEFAULT_SENSITIVITY, MethodResult
from training.recipe import DeviceChoice

_UNSIGNED_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
_FEATURE_GROUP = rf"(?P<name>[^:]*):\s*(?P<cost>{_UNSIGNED_NUMBER})\s*:(?P<columns>.*[^,\s].*)"


@dataclass(frozen=True)
class CascadeRequest:
    """Without `fit`, the model has a cascade already. Without `test`, the result is a draft, for choosing a setting."""

    model: str | None = None
    beta: float | None = None
    sensitivity: float = DEFAULT_SENSITIVITY
    out: str | None = None
    use: bool = False
    device: DeviceChoice = "auto"
    fit: bool = True
    test: bool = True


@dataclass(frozen=True)
class CascadeOutcome:
    card: ModelCard
    file: str
    problems: list[str] = field(default_factory=list)
    in_use: bool = False

    def describe(self) -> Summary:
        if self.card.cascade is None or self.card.cascade.test is None:
            headline = "The cascade is fitted: choose its setting"
        elif self.in_use:
            headline = "The cascade is tested, and in use"
        else:
            headline = "The cascade is tested, but not in use"
        return Summary(headline, problems=self.problems)


@dataclass(frozen=True)
class FeatureGroup:
    name: str
    cost: float
    columns: tuple[str, ...] = ()


def parse_groups(texts: Sequence[str], label: str) -> tuple[FeatureGroup, ...]:
    """Each is NAME:COST:COLUMN,COLUMN. Raises `ValueError` with advice."""
    groups = []
    for text in texts:
        found = re.fullmatch(_FEATURE_GROUP, text)
        if found is None or math.isinf(float(found["cost"])):
            raise ValueError(
                f'"{text}" is not NAME:COST:COLUMN,COLUMN, with a cost of 0 or more, such as blood:5:il8,opn.'
            )
        columns = tuple(name.strip() for name in found["columns"].split(",") if name.strip())
        groups.append(FeatureGroup(found["name"], float(found["cost"]), columns))
    if any(name.casefold() == label.strip().casefold() for each in groups for name in each.columns):
        raise ValueError(f'The label "{label}" cannot be a feature too.')
    if groups and not any(each.cost for each in groups):
        raise ValueError("At least one group must cost more than 0.")
    return tuple(groups)


@dataclass(frozen=True)
class CascadeStudyRequest:
    """`source` is a project's folder, or a table."""

    source: str
    label: str = ""
    groups: tuple[FeatureGroup, ...] = ()
    patient: str | None = None
    repeats: int = 10
    seed: int = 0
    cumulative: bool = False
    weights_folder: str | None = None


@dataclass(frozen=True)
class CascadeStudyOutcome:
    methods: list[MethodResult]
    groups: list[FeatureGroup]
    cases: int
    positives: int
    by_patient: bool
    verdict: str

    def describe(self) -> Summary:
        return Summary("The comparison finished")


@dataclass(frozen=True)
class ScreenRequest:
    paths: tuple[str, ...]
    model: str
    out: str
    patients: str | None = None
    mpp: float | None = None
    workers: int | None = None
    scheduler: str | None = None
    detector: str | None = None
    sensitivity: float = 0.5  # the detector's
    nucleus_px: float | None = None
    device: DeviceChoice = "auto"
    encoding: str | None = None  # of the patients table
    threshold: float | None = None  # None for the model's own
    measure_all: bool = False
    keep_features: bool = False  # for training from outcomes


@dataclass
class ScreeningOutcome:
    """`resumed` counts the images that an earlier run had finished."""

    summary: str
    images: int = 0
    failed: int = 0
    resumed: int = 0
    cells: int = 0
    flagged: int = 0
    seconds: float = 0.0
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    unfamiliar: int = 0
    not_judged: int = 0  # images with no flag, on which the model cannot be trusted
    table_has_details: bool = False  # of patients or specimens, which the results do not keep

    def describe(self) -> Summary:
        headline = f"Screened {counted(self.images - self.failed, 'image')}: {counted(self.cells, 'cell')}"
        verdicts = []
        if self.flagged or not self.not_judged:
            verdicts.append(f"{self.flagged:,} flagged")
        if self.unfamiliar:
            verdicts.append(f"{self.unfamiliar:,} unfamiliar")
        headline += f", of which {' and '.join(verdicts)}." if verdicts else "."
        if self.not_judged:
            headline += f" The model cannot judge {counted(self.not_judged, 'image')}."
        if self.failed:
            headline += f" {counted(self.failed, 'image')} failed, wholly or in part."
        return Summary(headline, self.warnings, self.problems)


CASCADE = Job(
    "Fitting the cascade",
    CascadeRequest,
    CascadeOutcome,
    "cytoreview.workflows.screening.cascade:make_cascade",
    saves="a model",
)
CASCADE_STUDY = Job(
    "The comparison",
    CascadeStudyRequest,
    CascadeStudyOutcome,
    "cytoreview.workflows.screening.cascade_study:cascade_study",
    needs_project=False,
)
SCREEN = Job(
    "Screening",
    ScreenRequest,
    ScreeningOutcome,
    "cytoreview.workflows.screening.screen:screen",
    saves="as it goes",
    needs_project=False,
)
