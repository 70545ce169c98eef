"""What the store hands out: immutable records, and a snapshot of a whole project."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cytoreview.outline import Measurements
from cytoreview.project.labels import LabelScheme
from training.splits import Side

ImageKind = Literal["field", "cell"]
LabelOrigin = Literal["window", "table", "annotation", "folder", "synthetic"]
OutlineOrigin = Literal["window", "import", "model"]


@dataclass(frozen=True, slots=True)
class Settings:
    scheme: LabelScheme
    crop_um: float
    crop_px: int
    synthetic: bool
    prevalence: float | None = None
    detector: str | None = None  # the uid of the project's own, if it has one in use


@dataclass(frozen=True, slots=True)
class ImageFile:
    """A picture on disk, as read at import. The pixel hash also recognises a copy in another format."""

    path: Path
    file_hash: str
    pixel_hash: str
    width: int
    height: int
    mpp: float | None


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
        return self.side if self.side in ("train", "validation") else self.patient_side or self.side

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
    is_untouched: bool = False  # found by a detector, and nobody has labelled, moved, outlined or chosen it
    is_reference: bool = False
    outline_origin: OutlineOrigin | None = None
    measurements: Measurements | None = None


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
    """What an edit changed. `project` is set when that is more than cells."""

    cell_ids: frozenset[int] = frozenset()
    project: bool = False


@dataclass(frozen=True, slots=True)
class StoredModel:
    id: int
    uid: str
    path: Path
    in_use: bool
    chosen: bool = False

    @property
    def test_results_path(self) -> Path:
        return self.path.with_suffix(".test.npz")

    @property
    def predictions_path(self) -> Path:
        return self.path.with_suffix(".predictions.npz")


@dataclass
class Snapshot:
    """A project at one moment. Images are in reading order, and cells in the order they were added."""

    settings: Settings
    images: dict[int, Image]
    cells: dict[int, Cell]
    models: list[StoredModel]
    _cells_by_image: dict[int, dict[int, Cell]] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        self._cells_by_image = {image_id: {} for image_id in self.images}
        for cell in self.cells.values():
            self._cells_by_image[cell.image_id][cell.id] = cell

    @property
    def model_in_use(self) -> StoredModel | None:
        return next((model for model in self.models if model.in_use), None)

    @property
    def patients(self) -> set[str]:
        return {image.patient for image in self.images.values() if image.patient}

    def cells_of(self, image_id: int) -> Mapping[int, Cell]:
        return self._cells_by_image.get(image_id, {})

    def cells_in_image_order(self) -> list[Cell]:
        return [cell for cells in self._cells_by_image.values() for cell in cells.values()]

    def label_counts(self) -> dict[str, int]:
        counts = Counter(cell.label for cell in self.cells.values())
        return {label.name: counts[label.name] for label in self.settings.scheme.labels if counts[label.name]}

    def update_cells(self, touched: Iterable[int], current: Mapping[int, Cell]) -> None:
        """Take over the `current` state of the touched cells; those that it lacks were deleted."""
        for cell_id in touched:
            if cell := current.get(cell_id):
                siblings = self._cells_by_image[cell.image_id]
                restored = cell_id not in siblings and cell_id < next(reversed(siblings), 0)
                self.cells[cell_id] = siblings[cell_id] = cell
                if restored:
                    self._cells_by_image[cell.image_id] = dict(sorted(siblings.items()))
            elif gone := self.cells.pop(cell_id, None):
                del self._cells_by_image[gone.image_id][cell_id]
