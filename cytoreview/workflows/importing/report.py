"""What an import was asked to do, and what came of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cytoreview.errors import UserError
from cytoreview.exchange.dates import DateOrder, Readings
from cytoreview.project.labels import Label, LabelScheme, plain_spelling
from cytoreview.wording import counted, listed

# What a class name can be mapped to, besides a label.
UNLABELLED_TARGET = "unlabelled"
SKIP = "skip"


@dataclass(frozen=True)
class ImportOptions:
    single_cells: bool = False
    patients_table: Path | None = None
    mpp: float | None = None
    label_map: Mapping[str, str] = field(default_factory=dict)
    replace_labels: bool = False
    masks_folder: Path | None = None
    image: str | None = None  # for an annotation file that names none
    # Whether marks were made on a JPEG as it is displayed, or as it is stored before its EXIF turn.
    frame: Literal["upright", "stored"] | None = None
    encoding: str | None = None  # of tables that do not state theirs
    dates: DateOrder | None = None  # for a column of dates that could be read in two ways

    def check(self, scheme: LabelScheme) -> None:
        if self.masks_folder and not self.masks_folder.is_dir():
            raise UserError(f"{self.masks_folder} is not a folder. Name the folder that holds the masks.")
        for old, new in self.label_map.items():
            if scheme.find(new) is None and new not in (UNLABELLED_TARGET, SKIP):
                choices = f"{label_names(scheme)}, {UNLABELLED_TARGET} or {SKIP}"
                raise UserError(f'Cannot map "{old}" to "{new}". Choose from {choices}.')

    def find_label(self, text: str, scheme: LabelScheme) -> Label | None:
        if not text.strip():
            return None
        return scheme.find(self.mapped(text) or text)

    def mapped(self, text: str) -> str | None:
        if text in self.label_map:
            return self.label_map[text]
        return next((new for old, new in self.label_map.items() if plain_spelling(old) == plain_spelling(text)), None)

    def target_of(self, text: str, scheme: LabelScheme) -> str | None:
        """`SKIP` or `UNLABELLED_TARGET`, if the name is mapped to that and the project has no such class."""
        new = self.mapped(text)
        return new if new in (SKIP, UNLABELLED_TARGET) and scheme.find(new) is None else None


class DateQuestion(UserError):
    """A column of dates could be read in two ways. Import again with the answer as `ImportOptions.dates`."""

    def __init__(self, message: str, example: str, readings: Readings) -> None:
        super().__init__(message)
        self.example = example  # a sentence that names one such date, and where it stands
        self.readings = readings  # of that date


@dataclass(frozen=True)
class AnnotationSurvey:
    files: str  # in words
    classes: dict[str, int]  # "" for none


@dataclass(frozen=True)
class LeftOut:
    file: str
    reason: str


@dataclass
class ImportReport:
    """`problems` are things that should have come in, and did not.

    A warning shortens a long list of names, so `left_out` has each file that was passed over with a warning.
    """

    images: int = 0
    cells: int = 0
    labels: int = 0
    patients: int = 0  # images that got a patient
    duplicates: int = 0
    unknown_labels: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    outlines: int = 0
    left_out: list[LeftOut] = field(default_factory=list)
    patients_without_images: list[str] = field(default_factory=list)
    # The file of a screening's model, which the caller lets score the cells that it lacks. That needs torch.
    waiting_model: str | None = None
    patient_details: int = 0  # patients whose name or date of birth was recorded or changed
    specimen_details: int = 0  # and specimens with any other detail

    def leave_out(self, paths: Iterable[Path], reason: str) -> None:
        self.left_out += [LeftOut(str(path), reason) for path in paths]

    @property
    def summary(self) -> str:
        added = [(self.images, "image"), (self.cells, "cell"), (self.labels, "label"), (self.outlines, "outline")]
        parts = [counted(count, noun) for count, noun in added if count]
        if self.patients:
            parts.append(f"the patients of {counted(self.patients, 'image')}")
        described = [(self.patient_details, "patient"), (self.specimen_details, "specimen")]
        parts += [f"the details of {counted(count, noun)}" for count, noun in described if count]
        return f"Imported {listed(parts, len(parts))}." if parts else "Nothing new was imported."


def label_names(scheme: LabelScheme) -> str:
    return ", ".join(label.name for label in scheme.labels)
