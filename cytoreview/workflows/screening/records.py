"""What screening keeps beside its tables: enough to resume, and to import everything that it found."""

import hashlib
import math
import shutil
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import msgspec

from cytoreview.errors import UserError
from cytoreview.outline import Measurements
from cytoreview.review.trust import CELLS
from training.detector.cell_types import EPITHELIAL_TYPES, CellType
from training.io.atomic import replacing

FORMAT_VERSION = 1  # a new field needs a default
SUMMARY = "summary.csv"
_DETAILS = ".screening"
_Record = TypeVar("_Record")


@dataclass(frozen=True)
class Settings:
    """All that a result depends on, besides its image."""

    model: str  # the ids
    detector: str
    mpp: float | None
    sensitivity: float
    nucleus_px: float | None
    version: int = FORMAT_VERSION
    threshold: float | None = None  # None for the model's own
    measures_all: bool = False  # every epithelial cell of a slide, and not only the most suspicious


@dataclass(frozen=True)
class Survey:
    """One image, and how it divides into blocks of work."""

    file_hash: str
    width: int
    height: int
    mpp: float | None
    is_slide: bool
    typical: float
    blocks: int
    other_images: int = 0
    unlike: tuple[str, ...] = ()  # the aspects in which it differs from the model's training images
    left_out: tuple[str, ...] = ()  # what of the file is not used
    stated_mpp: float | None = None  # by the file, whether or not that was used


class FoundCell(msgspec.Struct, array_like=True, frozen=True):
    x: float
    y: float
    score: float
    plane: int
    measurements: Measurements | None = None
    mask: tuple[int, int, int, bytes] | None = None  # as `Mask.unpacked` takes it
    probabilities: tuple[float, ...] = ()
    stage: int = 0
    cell_type: CellType | None = None
    unfamiliar: bool = False
    darkness: float = math.nan

    @property
    def is_epithelial(self) -> bool:
        return self.cell_type in (None, *EPITHELIAL_TYPES)


@dataclass(frozen=True)
class Block:
    cells: list[FoundCell]
    typical: float
    damaged: list[tuple[int, int, int, int]]
    cpu_reason: str = ""  # why the cells were scored on the CPU, though there is a graphics card
    carpets: list[FoundCell] = field(default_factory=list)  # the white and red cells that are only counted
    areas: tuple[float, float, float] | None = None  # as `Areas` takes them


@dataclass(frozen=True)
class Result:
    """A row of the summary. With a `problem` and no `survey`, the image failed.

    A row of the patients table that leads to no file has no `path`.
    """

    path: str
    name: str
    table: str
    patient: str = ""
    specimen: str = ""
    survey: Survey | None = None
    cells: int = 0
    flagged: int | None = None
    suspicion: float | None = None
    problem: str = ""
    table_hash: str = ""
    cpu_reason: str = ""  # as in `Block`
    companions: tuple[str, ...] = ()  # the further files, or the data folder, of a slide
    skipped: str = ""  # why a file that plainly holds no specimen was passed over
    counts: dict[CellType, int] = field(default_factory=dict, hash=False)
    obscured: float | None = None  # shares of its area
    out_of_focus: float | None = None
    unfamiliar: int | None = None
    has_many_unfamiliar: bool = False
    threshold: float | None = None
    not_measured: int | None = None  # epithelial cells

    @property
    def unlike(self) -> tuple[str, ...]:
        """The aspects in which the image differs from the model's training images."""
        aspects = self.survey.unlike if self.survey else ()
        return (*aspects, CELLS) if self.has_many_unfamiliar else aspects

    @property
    def is_not_judged(self) -> bool:
        """Its cells have scores, but that none is flagged means nothing."""
        return self.suspicion is not None and self.flagged is None

    @property
    def status(self) -> str:
        if self.skipped:
            return "skipped"
        if self.survey is None:
            return "failed" if self.problem else "waiting"
        return "incomplete" if self.problem else "screened"


@dataclass(frozen=True)
class KeptFeatures:
    """Of one image, for training from outcomes. The sample itself is in a file of its own."""

    file_hash: str
    pixel_hash: str
    has_sample: bool  # False if it has no epithelial cell
    typed: int  # epithelial cells
    urothelial: int


class ResultsFolder:
    """Every file is whole or absent. One that is damaged counts as absent, and its work is done again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._details = folder / _DETAILS
        self.model_path = self._details / "model.safetensors"
        self.detector_path = self._details / "detector.safetensors"

    @property
    def settings(self) -> Settings | None:
        settings = _read(self._details / "settings", Settings)
        if settings and settings.version > FORMAT_VERSION:
            raise UserError(f"{self.folder} was screened by a newer CytoReview. Update CytoReview to use it.")
        return settings

    @property
    def is_started(self) -> bool:
        return self._details.is_dir()

    def clear(self) -> None:
        shutil.rmtree(self._details, ignore_errors=True)

    def start(self, settings: Settings) -> None:
        _write(self._details / "settings", settings)

    def results(self) -> Iterator[Result]:
        return filter(None, (_read(path, Result) for path in sorted(self._details.glob("[!.]*.result"))))

    def rows(self) -> list[Result]:
        """All rows of the summary, with those that no worker has given a result for."""
        results = {each.path: each for each in self.results()}
        listing = _read(self._details / "listing", list[Result]) or []
        return [*results.values(), *(each for each in listing if each.path not in results)]

    def keep_listing(self, rows: list[Result]) -> None:
        """What a run was given, so that a later run over other files forgets none of it."""
        _write(self._details / "listing", [each for each in rows if each.survey is None])

    def settled(self) -> list[Result]:
        """Rows without a result that a later run has replaced, so that a project which noted them can let them go."""
        return _read(self._details / "settled", list[Result]) or []

    def settle(self, rows: list[Result]) -> None:
        if rows:
            _write(self._details / "settled", list(dict.fromkeys([*self.settled(), *rows])))
        for row in rows:
            self._stem(row.path).with_suffix(".result").unlink(missing_ok=True)

    def keep(self, result: Result) -> None:
        _write(self._stem(result.path).with_suffix(".result"), result)

    def cells(self, path: str) -> Block | None:
        return _read(self._stem(path).with_suffix(".cells"), Block)

    def keep_cells(self, path: str, cells: Block) -> None:
        _write(self._stem(path).with_suffix(".cells"), cells)

    def features(self, result: Result) -> KeptFeatures | None:
        """None unless they are of the file as it was last screened, and all of it was."""
        kept = _read(self._stem(result.path).with_suffix(".features"), KeptFeatures)
        if kept is None or result.survey is None or result.problem or kept.file_hash != result.survey.file_hash:
            return None
        if kept.has_sample and not self.sample_path(result.path).is_file():
            return None
        return kept

    def keep_features(self, path: str, kept: KeptFeatures) -> None:
        _write(self._stem(path).with_suffix(".features"), kept)

    def sample_path(self, path: str) -> Path:
        return self._stem(path).with_suffix(".npz")

    def block(self, path: str, survey: Survey, number: int) -> Block | None:
        return _read(self._block_path(path, survey, number), Block)

    def keep_block(self, path: str, survey: Survey, number: int, block: Block) -> None:
        _write(self._block_path(path, survey, number), block)

    def drop_blocks(self, path: str) -> None:
        shutil.rmtree(self._stem(path), ignore_errors=True)

    def _block_path(self, path: str, survey: Survey, number: int) -> Path:
        return self._stem(path) / f"{survey.file_hash[:12]}-{survey.typical:.3f}-{number}"

    def _stem(self, path: str) -> Path:
        return self._details / hashlib.sha256(path.encode()).hexdigest()[:24]


def _write(path: Path, record: object) -> None:
    with replacing(path, durable=False) as draft:
        draft.write_bytes(zlib.compress(msgspec.msgpack.encode(record), 1))  # for zlib's checksum


def _read(path: Path, kind: type[_Record]) -> _Record | None:
    try:
        return msgspec.msgpack.decode(zlib.decompress(path.read_bytes()), type=kind)
    except (FileNotFoundError, NotADirectoryError, zlib.error, msgspec.MsgspecError):
        return None
