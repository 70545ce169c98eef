"""A project folder: its database, its models and its cache."""

import json
import uuid
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from sqlite3 import Row
from typing import Self

import msgspec

from cytoreview.errors import UserError
from cytoreview.outline import Mask, Outline
from cytoreview.project import chain
from cytoreview.project.cases import CaseStore
from cytoreview.project.details import Details
from cytoreview.project.early_signatures import has_early_signatures, upgrade_signatures
from cytoreview.project.edit import CROP_FOLLOWS_THE_SCALE, Edit
from cytoreview.project.labels import LabelScheme
from cytoreview.project.model_lock import ModelLock, read_lock
from cytoreview.project.notebook import Notebook
from cytoreview.project.paths import full_path, reading_order, unique_names
from cytoreview.project.records import (
    Answer,
    Cell,
    EditSummary,
    Image,
    ImageSearch,
    LabelEvent,
    Layout,
    Settings,
    StoredModel,
    Touched,
)
from cytoreview.project.report_style import ReportStyle
from cytoreview.project.reports import SignedReports
from cytoreview.project.signers import SignerStore
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.storage import answers, cell_rows, detail_rows, journal, notebook_rows, outlines
from cytoreview.project.storage.backups import list_backups
from cytoreview.project.storage.database import Database, now
from cytoreview.project.storage.lock_owner import default_reader as default_reader
from cytoreview.project.storage.sqlite_copy import DATABASE_NAME as DATABASE_NAME
from cytoreview.project.storage.sqlite_errors import DamagedStoreError, decoding
from training.detector.design import TYPICAL_NUCLEUS_UM
from training.io.atomic import replacing
from training.stats.splits import Side

DETECTOR_SUFFIX = ".detector.safetensors"
DEFAULT_CROP_UM = 32.0
DEFAULT_CROP_PX = 128

_BLOCKS_WORTH_PACKING = 16

_IMAGES = """
    SELECT images.*, patients.name AS patient, specimens.name AS specimen, patients.side AS patient_side, (
        SELECT found_size FROM cells WHERE image_id = images.id AND found_size IS NOT NULL
        ORDER BY cells.id DESC LIMIT 1
    ) AS found_size
    FROM images LEFT JOIN patients ON patients.id = images.patient_id
    LEFT JOIN specimens ON specimens.id = specimen_id WHERE NOT removed
"""
_HISTORY = """
    SELECT 'label', labels.name, origin, readers.name, coalesce(given, time) AS time FROM labels
    JOIN edits ON edits.id = edit_id JOIN readers ON readers.id = coalesce(author_id, reader_id) WHERE cell_id = ?
    UNION ALL
    SELECT action, labels.name, origin, readers.name, time FROM labels
    JOIN reversals USING (edit_id) JOIN readers ON readers.id = reader_id WHERE cell_id = ?
    ORDER BY time
"""


def is_project(folder: Path) -> bool:
    return (folder / DATABASE_NAME).is_file()


def project_folder(path: Path) -> Path:
    """A project is named by its folder, or by its store."""
    return path.parent if path.name == DATABASE_NAME else path


def _refuse_lost_store(folder: Path) -> None:
    """A new project in its place would in time push its backups out."""
    if list_backups(folder):
        raise DamagedStoreError(folder / DATABASE_NAME, "it is missing, though its backups are there")


def _require_no_project(folder: Path) -> None:
    if is_project(folder):
        raise UserError(f"{folder} already holds a project. Open it, or choose another folder.")
    _refuse_lost_store(folder)


def _write_empty_store(path: Path, scheme: LabelScheme, *, synthetic: bool) -> None:
    with closing(Database(path, create=True)) as database, database.writing():
        database.execute(
            "INSERT INTO settings (id, uid, own_classes, crop_um, crop_px, synthetic) VALUES (1, ?, ?, ?, ?, ?)",
            str(uuid.uuid4()),
            json.dumps(scheme.own_classes),
            DEFAULT_CROP_UM,
            CROP_FOLLOWS_THE_SCALE,
            synthetic,
        )


def model_path(folder: Path, uid: str) -> Path:
    return folder / "models" / f"{uuid.UUID(uid)}.safetensors"


def detector_path(folder: Path, uid: str) -> Path:
    return folder / "models" / f"{uuid.UUID(uid)}{DETECTOR_SUFFIX}"


class Project:
    """An open project. Use it from the thread that opened it, and close it (or use `with`)."""

    def __init__(self, folder: Path, draft: Path | None = None, *, upgrade: bool = True) -> None:
        """With a `draft`, that throwaway file stands in for the folder's store.

        Whatever only reads does without the `upgrade`, so that an earlier release can still open its project.
        """
        folder = project_folder(folder)
        if not draft and not is_project(folder):
            _refuse_lost_store(folder)
            raise UserError(
                f"{folder} is not a CytoReview project: it holds no {DATABASE_NAME}. "
                "Check the path, or make a new project there."
            )
        self.folder = folder.resolve()
        self.cache_folder = self.folder / "cache"
        self.reports = SignedReports(self.folder)
        store = draft or self.folder / DATABASE_NAME
        self.database = Database(store, back_up=not draft, upgrade=upgrade)  # for this package alone
        try:
            if not chain.has_begun(self.database):
                if has_early_signatures(self.database):
                    upgrade_signatures(self.database, self.settings().scheme, self.reports)
                chain.begin(self.database)
        except BaseException:
            self.close()
            raise
        self.cases = CaseStore(self.database, self.reports)
        self.signers = SignerStore(self.database)

    @classmethod
    def create(cls, folder: Path, scheme: LabelScheme | None = None, *, synthetic: bool = False) -> Self:
        _require_no_project(folder)
        try:
            (folder / "models").mkdir(parents=True, exist_ok=True)
            with replacing(folder / DATABASE_NAME) as draft:
                _write_empty_store(draft, scheme or LabelScheme(), synthetic=synthetic)
                _require_no_project(folder)  # another program may have been quicker
                # SQLite would play the journal of a deleted store into this one.
                (folder / f"{DATABASE_NAME}-journal").unlink(missing_ok=True)
        except OSError as error:
            raise UserError(f"Cannot make a project in {folder}: {error.strerror}. Choose another folder.") from error
        return cls(folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def snapshot(self) -> Snapshot:
        may_pack = not self.database.in_transaction
        with self.database.reading():
            settings = self.settings()
            models = self.models()
            details = self.details()
            revision = self.outside_revision()
            image_rows = self.database.execute(_IMAGES).fetchall()
            signers = frozenset(name for name, may_sign in self.cases.readers().items() if may_sign)
            policy = self.signers.read().policy
            columns, unpacked = cell_rows.read_columns(self.database, settings.scheme)
        if may_pack and len(unpacked) >= _BLOCKS_WORTH_PACKING:
            with suppress(UserError), self.database.writing(wait=False):  # only a shortcut for the next time
                if self.outside_revision() == revision:
                    cell_rows.store_blocks(self.database, columns, unpacked)
        return Snapshot(settings, self._images(image_rows), columns, models, signers, details, policy)

    def images(self) -> dict[int, Image]:
        with self.database.reading():
            return self._images(self.database.execute(_IMAGES).fetchall())

    def settings(self) -> Settings:
        with self.database.reading():
            row = self.database.execute("SELECT * FROM settings").fetchone()
            scheme = cell_rows.read_scheme(self.database)
        crop_nuclei = None
        # The estimate takes a nucleus for 8 µm wide, which says nothing of the cells of other classes.
        if row["crop_px"] == CROP_FOLLOWS_THE_SCALE and scheme.is_paris:
            crop_nuclei = row["crop_um"] / TYPICAL_NUCLEUS_UM
        return Settings(
            scheme=scheme,
            crop_um=row["crop_um"],
            crop_px=row["crop_px"] or DEFAULT_CROP_PX,
            synthetic=bool(row["synthetic"]),
            prevalence=row["prevalence"],
            detector=row["detector"],
            crop_nuclei=crop_nuclei,
            threshold=row["threshold"],
        )

    def cells(self, cell_ids: Collection[int]) -> dict[int, Cell]:
        with self.database.reading():
            return cell_rows.read_cells(self.database, cell_ids)

    def details(self, patient: str | None = None) -> Details:
        """Of all patients, or of one."""
        with self.database.reading():
            return detail_rows.read_details(self.database, patient)

    def report_style(self) -> ReportStyle:
        with self.database.reading(), decoding(self.database.path):
            (stored,) = self.database.execute("SELECT report_style FROM settings").fetchone()
            return msgspec.json.decode(stored, type=ReportStyle) if stored else ReportStyle()

    def notebook(self) -> Notebook:
        with self.database.reading():
            return notebook_rows.read_notebook(self.database)

    def masks(self, image_id: int, among: Collection[int] | None = None) -> dict[int, Mask]:
        """The outline that stands, for each of an image's cells that has one."""
        with self.database.reading():
            return outlines.masks(self.database, image_id, among)

    def seen(self, image_id: int, reader: str) -> bytes:
        """A bit for each square of the image that this reader has had in view."""
        with self.database.reading():
            query = "SELECT squares FROM seen JOIN readers ON readers.id = reader_id WHERE image_id = ? AND name = ?"
            row = self.database.execute(query, image_id, reader).fetchone()
        with decoding(self.database.path):
            return zlib.decompress(row[0]) if row else b""

    def add_seen(self, image_id: int, reader: str, squares: bytes) -> None:
        """No edit: what was seen cannot be undone."""
        with self.database.writing():
            both = int.from_bytes(squares) | int.from_bytes(self.seen(image_id, reader))
            compressed = zlib.compress(both.to_bytes(len(squares)))
            reader_id = journal.reader_id(self.database, reader)
            self.database.execute("INSERT OR REPLACE INTO seen VALUES (?, ?, ?)", image_id, reader_id, compressed)

    def store_model_outlines(self, drawn: Iterable[tuple[Cell, Outline]], detector: str) -> None:
        """Like a prediction, a detector's outline is no edit: it is replaced, and never undone."""
        with self.database.writing():
            outlines.store_model_outlines(self.database, drawn, detector)

    def store_camera_sizes(self, sizes: Mapping[int, float]) -> None:
        """By image id. An estimate is no edit, and is never undone."""
        rows = [(size, image_id) for image_id, size in sizes.items()]
        with self.database.writing():
            self.database.execute_many("UPDATE images SET camera_size = ? WHERE id = ?", rows)

    def dismissed_places(self) -> dict[int, list[tuple[float, float]]]:
        """For each image, where a person has deleted a cell that a detector found."""
        places = defaultdict(list)
        with self.database.reading():
            for image_id, x, y in self.database.execute("SELECT image_id, x, y FROM cells WHERE removed AND dismissed"):
                places[image_id].append((x, y))
        return dict(places)

    def detector_path(self, uid: str) -> Path:
        return detector_path(self.folder, uid)

    def use_detector(self, uid: str | None) -> None:
        with self.database.writing():
            self.database.execute("UPDATE settings SET detector = ?", uid)

    def first_positions(self) -> dict[int, tuple[float, float]]:
        """Where each cell that has been moved was first put."""
        with self.database.reading():
            rows = self.database.execute("SELECT id, first_x, first_y FROM cells WHERE x != first_x OR y != first_y")
            return {cell_id: (x, y) for cell_id, x, y in rows}

    def removed_pictures(self) -> dict[str, str | None]:
        """The patient of each image that has been removed, by its pixel hash."""
        query = "SELECT pixel_hash, name FROM images LEFT JOIN patients ON patients.id = patient_id WHERE removed"
        with self.database.reading():
            return {row["pixel_hash"]: row["name"] for row in self.database.execute(query)}

    def image_copies(self) -> dict[Path, int]:
        with self.database.reading():
            rows = self.database.execute(
                "SELECT image_copies.path, id FROM image_copies JOIN images ON id = image_id WHERE NOT removed"
            )
            return {full_path(path, self.folder): image_id for path, image_id in rows}

    def history(self, cell_id: int) -> list[LabelEvent]:
        with self.database.reading():
            return [LabelEvent(*row) for row in self.database.execute(_HISTORY, cell_id, cell_id)]

    def answers(
        self, cell_ids: Collection[int] | None = None, reader: str | None = None, *, own_only: bool = False
    ) -> list[Answer]:
        with self.database.reading():
            return list(answers.latest(self.database, cell_ids, reader, own_only=own_only).values())

    def outside_revision(self) -> int | None:
        """A number that changes whenever another connection writes to the project."""
        with self.database.reading():
            return self.database.number("PRAGMA data_version")

    @contextmanager
    def edit(self, description: str, reader: str, kind: journal.EditKind | None = None) -> Iterator[Edit]:
        """One undoable edit, which is on disk when the block ends."""
        with self.database.writing():
            entry = journal.JournalEntry(self.database, description, reader, kind)
            yield Edit(self.database, entry, self.folder, self.settings().scheme)

    def count_edits(self, kind: journal.EditKind) -> int:
        with self.database.reading():
            return self.database.number("SELECT count(*) FROM edits WHERE kind = ?", kind) or 0

    def next_edit(self, direction: journal.Direction) -> EditSummary | None:
        with self.database.reading():
            return journal.next_edit(self.database, direction)

    def reverse(self, direction: journal.Direction, reader: str) -> Touched:
        """Undo the last edit, or redo the last one undone."""
        with self.database.writing():
            return journal.reverse(self.database, direction, reader)

    def models(self) -> list[StoredModel]:
        with self.database.reading():
            id_in_use = self.database.number("SELECT model_id FROM settings")
            rows = self.database.execute("SELECT id, uid, chosen FROM models ORDER BY id").fetchall()
            lock = self.model_lock()
        locked = lock.validated.model if lock else None
        return [
            StoredModel(model_id, uid, self.model_path(uid), model_id == id_in_use, bool(chosen), uid == locked)
            for model_id, uid, chosen in rows
        ]

    def model_lock(self) -> ModelLock | None:
        return read_lock(self.database)

    def lock_against(self, uid: str) -> ModelLock | None:
        """The lock, if it keeps this model out of use."""
        lock = self.model_lock()
        return lock if lock and lock.validated.model != uid else None

    def model_path(self, uid: str) -> Path:
        return model_path(self.folder, uid)

    def add_model(self, uid: str, image_sides: Mapping[int, Side], *, use: bool = True) -> None:
        """List the model whose files are in place, and store the split that it was trained with."""
        with self.database.writing():
            self.database.execute(
                "INSERT INTO models (uid, time) SELECT ?, ? WHERE ? NOT IN (SELECT uid FROM models)", uid, now(), uid
            )
            self.store_split(image_sides)
            if use:
                self.use_model(uid)

    def store_split(self, image_sides: Mapping[int, Side]) -> None:
        sides = [(side, image_id) for image_id, side in image_sides.items()]
        with self.database.writing():
            self.database.execute_many("UPDATE images SET side = ? WHERE id = ?", sides)
            self.database.execute_many(
                "UPDATE patients SET side = ? WHERE id = (SELECT patient_id FROM images WHERE id = ?)", sides
            )

    def use_model(self, uid: str, *, chosen: bool = False) -> None:
        with self.database.writing():
            if lock := self.lock_against(uid):
                raise UserError(lock.sentence)
            self.database.execute("UPDATE settings SET model_id = (SELECT id FROM models WHERE uid = ?)", uid)
            self.database.execute("UPDATE models SET chosen = chosen OR ? WHERE uid = ?", chosen, uid)

    def forget_model(self, uid: str) -> None:
        with self.database.writing():
            if any(model.in_use and model.uid == uid for model in self.models()):
                raise UserError("The model in use cannot be deleted. Put another one in use first.")
            self.database.execute("DELETE FROM models WHERE uid = ?", uid)

    def _images(self, rows: list[Row]) -> dict[int, Image]:
        paths = {row["id"]: full_path(row["path"], self.folder) for row in rows}
        names = unique_names(paths)
        images = {}
        for row in sorted(rows, key=lambda row: reading_order(row["path"])):
            image_id = row["id"]
            with decoding(self.database.path):
                images[image_id] = _image_of(row, names[image_id], paths[image_id])
        return images


def _image_of(row: Row, name: str, path: Path) -> Image:
    return Image(
        id=row["id"],
        name=name,
        path=path,
        imported_path=Path(row["imported_path"]),
        file_hash=row["file_hash"],
        pixel_hash=row["pixel_hash"],
        width=row["width"],
        height=row["height"],
        mpp=row["mpp"],
        kind=row["kind"],
        patient=row["patient"],
        specimen=row["specimen"],
        side=row["side"],
        patient_side=row["patient_side"],
        layout=Layout(row["depth"], bool(row["is_slide"]), row["bounds_left"], row["bounds_top"]),
        search=msgspec.json.decode(row["search"], type=ImageSearch) if row["search"] else None,
        found_size=row["found_size"],
        camera_size=row["camera_size"],
    )
