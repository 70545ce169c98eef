"""The job that takes a camera's pictures into their cases: what it is sent, and what it answers."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cytoreview.project.cases import CaseKey
from cytoreview.workflows.jobs.job import Done, Job


@dataclass(frozen=True)
class Destination:
    """The case that a picture is for, and the objective that took it."""

    patient: str
    specimen: str = ""
    objective: str = ""
    mpp: float | None = None
    accession: str = ""  # of a new case, to be recorded with its first field

    @property
    def key(self) -> CaseKey:
        return self.patient, self.specimen


class Remark(NamedTuple):
    sentence: str
    is_warning: bool = True  # a field may be missing from its case, or be measured wrongly


@dataclass(frozen=True)
class IntakeRequest:
    """The job takes pictures until it is stopped."""


@dataclass(frozen=True)
class AddField:
    file: str  # in the project's waiting folder
    destination: Destination
    reader: str


@dataclass(frozen=True)
class ScoreFields:
    """For fields that came while another model was being trained."""

    images: tuple[int, ...]


@dataclass(frozen=True)
class FieldAdded:
    file: str
    image_id: int
    cells: int
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FieldRepeated:
    """The project has this picture already, so its copy has left the waiting folder."""

    file: str
    sentence: str
    is_in_its_case: bool


@dataclass(frozen=True)
class FieldRefused:
    """It stays in the waiting folder."""

    file: str
    reason: str


@dataclass(frozen=True)
class FieldsScored:
    problems: list[str]


Answer = FieldAdded | FieldRepeated | FieldRefused | FieldsScored

INTAKE = Job(
    "Adding the camera's pictures",
    IntakeRequest,
    Done,
    "cytoreview.workflows.camera.intake:serve_intake",
    saves="as it goes",
    converses=(AddField, ScoreFields, FieldAdded, FieldRepeated, FieldRefused, FieldsScored),
    is_urgent=True,
)
