"""The immutable records that the store hands out."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cytoreview.outline import Measurements
from cytoreview.project.labels import LabelScheme
from training.detector.cell_types import CellType
from training.stats.splits import Side

ImageKind = Literal["field", "cell"]
LabelOrigin = Literal["window", "table", "annotation", "folder", "synthetic", "queue", "accepted", "blind", "settled"]
FROM_THE_WINDOW: tuple[LabelOrigin, ...] = ("window", "queue", "accepted", "blind", "settled")
OutlineOrigin = Literal["window", "import", "model"]


@dataclass(frozen=True, slots=True)
class Settings:
    scheme: LabelScheme
    crop_um: float
    crop_px: int
    synthetic: bool
    prevalence: float | None = None
    detector: str | None = None  # the uid of the project's own, if it has one in use
    # The crop's side in typical nuclei, on fields with only an estimated scale. None where `crop_px` holds there too.
    crop_nuclei: float | None = None
    threshold: float | None = None  # from which cells are flagged, if a user has set one


@dataclass(frozen=True, slots=True)
class Layout:
    """`left` and `top` are where the scanned area starts."""

    depth: int | None = 1  # focal planes; None if the image came into a project of version 1 or 2
    is_slide: bool = False
    left: int = 0
    top: int = 0


@dataclass(frozen=True, slots=True)
class ImageFile:
    """A picture on disk, as read at import. The pixel hash also recognises a copy in another format."""

    path: Path
    file_hash: str
    pixel_hash: str
    width: int
    height: int
    mpp: float | None
    layout: Layout = Layout()
    flaws: tuple[str, ...] = ()  # what of the file was found unreadable, or is left out


@dataclass(frozen=True, slots=True)
class ImageSearch:
    """What a search saw on an image besides its cells. It is stored, so a new field needs a default."""

    inflammatory: int = 0  # these two are the cells of carpets, which have no rows
    red: int = 0
    # Shares of the area, which do not overlap. None if they were not judged.
    obscured: float | None = None
    out_of_focus: float | None = None
    regions: tuple[str, ...] = ()  # the uids of the drawn regions that it went by
    left_out: float = 0  # the share of the area that those kept it from


@dataclass(frozen=True, slots=True)
class Image:
    id: int
    name: str
    path: Path
    imported_path: Path
    file_hash: str
    pixel_hash: str
    width: int
    height: int
    mpp: float | None
    kind: ImageKind
    patient: str | None
    specimen: str | None
    side: Side | None
    patient_side: Side | None
    layout: Layout = Layout()
    search: ImageSearch | None = None  # None if it was never searched, or only by an earlier release
    # The typical nucleus, in pixels, of the last search that found a cell. Deleting cells does not change it.
    found_size: float | None = field(default=None, compare=False)
    camera_size: float | None = field(default=None, compare=False)  # the same, judged from all its camera's fields

    @property
    def estimated_size(self) -> float | None:
        """The best estimate of a typical nucleus's width in pixels, which crops follow where there is no pixel size."""
        return self.camera_size or self.found_size

    @property
    def group(self) -> str:
        """The unit of every split and interval: the patient, or the image itself when it has none."""
        return self.patient or self.name

    @property
    def slide(self) -> tuple[str, str | None] | int:
        """Equal for images that were stained together: those of one specimen. With no patient, the image alone."""
        return (self.patient, self.specimen) if self.patient else self.id

    @property
    def camera(self) -> tuple[Path, int]:
        """Equal for images that probably share a scale: those of one size in one folder."""
        return self.path.parent, max(self.width, self.height)

    @property
    def split(self) -> Side | None:
        """Its side of the split, if training has placed it or its patient. What was trained on stays so."""
        if self.side in ("train", "validation"):
            return self.side
        return self.patient_side or self.side

    def contains(self, x: float, y: float) -> bool:
        return 0 <= x <= self.width and 0 <= y <= self.height


@dataclass(frozen=True, slots=True)
class Cell:
    id: int
    uid: str
    image_id: int
    x: float
    y: float
    label: str | None
    label_origin: LabelOrigin | None
    reader: str | None
    features: frozenset[str]
    found_score: float | None = None  # None if a person placed it
    found_size: float | None = None
    is_untouched: bool = False  # found by a detector, and nobody has labelled, typed, moved, outlined or chosen it
    is_reference: bool = False
    outline_origin: OutlineOrigin | None = None
    measurements: Measurements | None = None
    plane: int = 0
    is_disputed: bool = False
    outline_checksum: int = 0  # of the outline that a person drew or imported
    cell_type: CellType | None = None  # a person's correction, else what the search said, else what measuring said
    is_typed_by_person: bool = False

    @property
    def is_confirmed(self) -> bool:
        """A person has judged it, and nobody contradicts them."""
        return self.label is not None and self.label_origin != "accepted" and not self.is_disputed


@dataclass(frozen=True, slots=True)
class Answer:
    """A reader's own latest label for a cell."""

    cell_id: int
    reader: str
    label: str
    origin: LabelOrigin


@dataclass(frozen=True, slots=True)
class LabelEvent:
    """One line of a cell's history. `action` says whether the label was given, undone or redone."""

    action: Literal["label", "undo", "redo"]
    label: str | None
    origin: LabelOrigin
    reader: str
    time: str


@dataclass(frozen=True, slots=True)
class EditSummary:
    id: int
    description: str
    reader: str
    time: str


@dataclass(frozen=True, slots=True)
class Touched:
    """What an edit changed. `project` is set when that is more than cells, the notebook and the details."""

    cell_ids: frozenset[int] = frozenset()
    project: bool = False
    notebook: bool = False
    details: bool = False


@dataclass(frozen=True, slots=True)
class StoredModel:
    id: int
    uid: str
    path: Path
    in_use: bool
    chosen: bool = False
    is_locked: bool = False

    @property
    def test_results_path(self) -> Path:
        return self.path.with_suffix(".test.npz")

    @property
    def predictions_path(self) -> Path:
        return self.path.with_suffix(".predictions.npz")
