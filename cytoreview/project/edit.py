"""Everything that a person can change in a project, as steps of one undoable edit."""

import math
import unicodedata
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from cytoreview.errors import UserError
from cytoreview.outline import Outline
from cytoreview.project.details import CaseKey, Patient, Specimen
from cytoreview.project.labels import FEATURES, LabelScheme
from cytoreview.project.notebook import Content, Entry
from cytoreview.project.paths import stored_path
from cytoreview.project.records import ImageFile, ImageKind, ImageSearch, LabelOrigin, OutlineOrigin, Touched
from cytoreview.project.report_style import ReportStyle
from cytoreview.project.storage import answers, detail_rows, notebook_rows, outlines
from cytoreview.project.storage.database import Database, Value, moment_after, now
from cytoreview.project.storage.detail_rows import DetailChange
from cytoreview.project.storage.journal import JournalEntry, reader_id
from training.detector.cell_types import CELL_TYPES, CellType

CROP_UM_RANGE = (5.0, 200.0)
CROP_PX_RANGE = (16, 2000)
CROP_FOLLOWS_THE_SCALE = 0  # stored in place of a size in pixels
MPP_RANGE = (0.005, 50.0)

_SETTINGS_ROW = 1


def check_mpp(mpp: float) -> None:
    smallest, largest = MPP_RANGE
    if not smallest <= mpp <= largest:
        raise UserError(
            f"A pixel size of {mpp:g} µm cannot be right. Give it in µm per pixel: x40 is about 0.1 to 0.25."
        )


class Edit:
    """Made by `Project.edit`. All of its steps are saved together, or none is."""

    def __init__(self, database: Database, entry: JournalEntry, folder: Path, scheme: LabelScheme) -> None:
        self._database = database
        self._entry = entry
        self._folder = folder
        self._scheme = scheme

    @property
    def id(self) -> int | None:
        """None while the edit has changed nothing."""
        return self._entry.id

    @property
    def touched(self) -> Touched:
        return self._entry.touched

    def add_image(self, file: ImageFile, kind: ImageKind) -> int:
        """Add a picture. One that was removed comes back with its cells and its side of the split."""
        image_id = self._database.number("SELECT id FROM images WHERE pixel_hash = ?", file.pixel_hash)
        if image_id is None:
            # A row starts as removed, so that adding it is a change that can be undone.
            image_id = self._database.insert(
                "INSERT INTO images (path, imported_path, file_hash, pixel_hash, width, height, kind, removed)"
                " VALUES ('', '', '', ?, ?, ?, ?, 1)",
                file.pixel_hash,
                file.width,
                file.height,
                kind,
            )
        self.relink_image(image_id, file)
        self._entry.change("images.removed", image_id, 0)
        if not self._database.number("SELECT count(*) FROM cells WHERE image_id = ? AND NOT removed", image_id):
            self.set_kind(image_id, kind)
        if file.mpp is not None:
            self._entry.change("images.mpp", image_id, file.mpp)
        return image_id

    def relink_image(self, image_id: int, file: ImageFile) -> None:
        """Record where the picture is now. That is a fact about the disk, so undo leaves it."""
        self._database.execute(
            "UPDATE images SET path = ?, imported_path = ? WHERE id = ?",
            stored_path(file.path, self._folder),
            str(file.path),
            image_id,
        )
        self.describe_image(image_id, file)

    def describe_image(self, image_id: int, file: ImageFile) -> None:
        """`file` must hold the image's picture."""
        layout = file.layout
        self._database.execute(
            "UPDATE images SET file_hash = ?, pixel_hash = ?, depth = ?, is_slide = ?, bounds_left = ?, bounds_top = ?"
            " WHERE id = ?",
            file.file_hash,
            file.pixel_hash,
            layout.depth,
            layout.is_slide,
            layout.left,
            layout.top,
            image_id,
        )

    def note_copy(self, image_id: int, path: Path) -> None:
        self._database.execute(
            "INSERT OR REPLACE INTO image_copies VALUES (?, ?)", stored_path(path, self._folder), image_id
        )

    def remove_image(self, image_id: int) -> None:
        self._entry.change("images.removed", image_id, 1)

    def set_kind(self, image_id: int, kind: ImageKind) -> None:
        self._entry.change("images.kind", image_id, kind)

    def set_mpp(self, image_id: int, mpp: float | None) -> None:
        if mpp is not None:
            check_mpp(mpp)
        self._entry.change("images.mpp", image_id, mpp)

    def set_search(self, image_id: int, search: ImageSearch) -> None:
        self._entry.change("images.search", image_id, msgspec.json.encode(search).decode())

    def set_patient(self, image_id: int, patient: str | None, specimen: str | None = None) -> None:
        patient_id = None
        specimen_id = None
        if patient:
            patient_id = self._patient_id(patient)
            if specimen:
                specimen_id = self._specimen_id(patient_id, specimen)
        self._entry.change("images.patient_id", image_id, patient_id)
        self._entry.change("images.specimen_id", image_id, specimen_id)

    def set_patient_details(self, patient: str, **fields: object) -> None:
        """Those of a `Patient`. Fields that are not named stay as they are."""
        before = detail_rows.read_details(self._database, patient).patient(patient)
        self._change_details(patient, None, before, fields)

    def set_specimen_details(self, key: CaseKey, **fields: object) -> None:
        """Those of a `Specimen`. Fields that are not named stay as they are."""
        patient, specimen = key
        before = detail_rows.read_details(self._database, patient).specimen(key)
        self._change_details(patient, specimen, before, fields)

    def _change_details(
        self, patient: str, specimen: str | None, before: Patient | Specimen, fields: Mapping[str, object]
    ) -> None:
        changed = {name: value for name, value in fields.items() if value != getattr(before, name)}
        if not changed:
            return
        stored = detail_rows.encoded(changed)
        msgspec.json.decode(stored, type=type(before))  # a value of the wrong kind would make the project unreadable
        time = now()
        (latest,) = self._database.execute("SELECT max(time) FROM details WHERE patient = ?", patient).fetchone()
        if latest:  # a clock that runs behind must not put this before what it replaces
            time = max(time, moment_after(latest))
        self.copy_details(DetailChange(str(uuid.uuid4()), patient, specimen, stored, self._entry.reader, time))

    def copy_details(self, change: DetailChange) -> None:
        self._entry.change("details.removed", detail_rows.add_row(self._database, change), 0)

    def set_report_style(self, style: ReportStyle) -> None:
        self._entry.change("settings.report_style", _SETTINGS_ROW, msgspec.json.encode(style).decode())

    def set_crop_um(self, side: float) -> None:
        smallest, largest = CROP_UM_RANGE
        self._entry.change("settings.crop_um", _SETTINGS_ROW, min(max(side, smallest), largest))

    def set_crop_px(self, side: int | None) -> None:
        """With None, the crop follows each image's estimated scale."""
        smallest, largest = CROP_PX_RANGE
        stored = CROP_FOLLOWS_THE_SCALE if side is None else min(max(side, smallest), largest)
        self._entry.change("settings.crop_px", _SETTINGS_ROW, stored)

    def set_prevalence(self, share: float | None) -> None:
        if share is not None and not 0 < share < 1:
            raise UserError(f"A prevalence of {share:g} is impossible. Give a share between 0 and 1, such as 0.05.")
        self._entry.change("settings.prevalence", _SETTINGS_ROW, share)

    def set_threshold(self, probability: float | None) -> None:
        """None leaves it to the model in use."""
        if probability is not None and not 0 < probability < 1:
            raise UserError(f"A threshold of {probability:g} is impossible. Give one between 0 and 1, such as 0.2.")
        self._entry.change("settings.threshold", _SETTINGS_ROW, probability)

    def add_cell(
        self,
        image_id: int,
        x: float,
        y: float,
        found_score: float | None = None,
        found_size: float | None = None,
        plane: int = 0,
        uid: str = "",
        found_type: CellType | None = None,
    ) -> int:
        """It gets the `uid` unless another cell, even a deleted one, has that."""
        self._check_inside(image_id, x, y)
        if not uid or self._database.number("SELECT id FROM cells WHERE uid = ?", uid):
            uid = str(uuid.uuid4())
        # As with an image, the row starts as removed.
        cell_id = self._database.insert(
            "INSERT INTO cells"
            " (uid, image_id, x, y, first_x, first_y, found_score, found_size, found_type, plane, removed)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1)",
            uid,
            image_id,
            x,
            y,
            x,
            y,
            found_score,
            found_size,
            found_type,
            plane,
        )
        self._entry.change("cells.removed", cell_id, 0)
        return cell_id

    def move_cell(self, cell_id: int, x: float, y: float) -> None:
        """A person's outline stays with the cell, unless that is moved out of it."""
        image_id = self._database.number("SELECT image_id FROM cells WHERE id = ?", cell_id)
        self._check_inside(image_id, x, y)
        self._entry.change("cells.x", cell_id, x)
        self._entry.change("cells.y", cell_id, y)
        mask = outlines.own_mask(self._database, cell_id)
        if mask and not mask.at(x, y):
            self.clear_outline(cell_id)

    def delete_cell(self, cell_id: int) -> None:
        """A cell that a detector found is remembered, so that detecting again does not bring it back."""
        self._entry.change("cells.removed", cell_id, 1)
        if self._database.number("SELECT found_score IS NOT NULL FROM cells WHERE id = ?", cell_id):
            self._entry.change("cells.dismissed", cell_id, 1)

    def withdraw_cell(self, cell_id: int) -> None:
        """Take back a detection that nobody has touched. It may be found again."""
        self._entry.change("cells.removed", cell_id, 1)

    def set_outline(self, cell_id: int, outline: Outline, origin: OutlineOrigin) -> None:
        outline_id = outlines.add_own(self._database, cell_id, outline, origin, self._entry.begin())
        self._entry.change("cells.outline_id", cell_id, outline_id)

    def clear_outline(self, cell_id: int) -> None:
        """Go back to the detector's outline."""
        self._entry.change("cells.outline_id", cell_id, None)

    def set_found_type(self, cell_id: int, cell_type: CellType | None) -> None:
        """What a detector took the cell for."""
        self._entry.change("cells.found_type", cell_id, cell_type)

    def set_cell_type(self, cell_id: int, cell_type: CellType | None) -> None:
        """A person's correction. None goes back to what the detector said."""
        if cell_type is not None and cell_type not in CELL_TYPES:
            raise UserError(f'"{cell_type}" is no cell type. The types are {", ".join(CELL_TYPES)}.')
        query = "SELECT own_type, typed_at FROM cells WHERE id = ?"
        earlier_type, earlier_time = self._database.execute(query, cell_id).fetchone()
        if cell_type == earlier_type:
            return
        time = now()
        if earlier_time:  # a clock that runs behind must not let a merge bring the earlier type back
            time = max(time, moment_after(earlier_time))
        self.copy_cell_type(cell_id, cell_type, time)

    def copy_cell_type(self, cell_id: int, cell_type: CellType | None, time: str) -> None:
        """A correction that was made at that time, perhaps in another copy of the project."""
        self._entry.change("cells.own_type", cell_id, cell_type)
        self._entry.change("cells.typed_at", cell_id, time)

    def set_reference(self, cell_id: int, is_reference: bool) -> None:
        self._entry.change("cells.is_reference", cell_id, int(is_reference))

    def set_label(self, cell_id: int, name: str | None, origin: LabelOrigin) -> None:
        """Add a label to the cell's history and make it the one that stands. None clears the label."""
        if name is not None and name not in (label.name for label in self._scheme.labels):
            raise UserError(f'"{name}" is not one of this project\'s labels.')
        was_disputed = self._database.number("SELECT is_disputed FROM cells WHERE id = ?", cell_id)
        if was_disputed and name and origin in ("window", "queue"):
            origin = "settled"
        label_id = self._database.insert(
            "INSERT INTO labels (uid, cell_id, name, origin, edit_id) VALUES (?, ?, ?, ?, ?)",
            str(uuid.uuid4()),
            cell_id,
            name,
            origin,
            self._entry.begin(),
        )
        if origin == "blind":
            self._weigh_blind_answer(cell_id, label_id)
            return
        if origin == "settled" or name is None:
            self.set_disputed(cell_id, False)
        self.let_stand(cell_id, label_id)

    def _weigh_blind_answer(self, cell_id: int, label_id: int) -> None:
        """It overrules nobody: it may dispute the label that stands, but never takes the place of a weightier one."""
        given = answers.latest(self._database, [cell_id], None, own_only=False)
        self.set_disputed(cell_id, self._scheme.disagree(each.label for each in given.values()))
        signers = {name for (name,) in self._database.execute("SELECT name FROM readers WHERE may_sign")}

        def weight(answer_id: int) -> tuple[bool, bool, bool]:
            """An accepted suggestion weighs least, then a blind answer. Then a signer's outweighs another's."""
            answer = given[answer_id]
            return answer.origin != "accepted", answer.origin != "blind", answer.reader in signers

        newest_first = reversed(given)  # so that, of equals, the later stands
        self.let_stand(cell_id, max(newest_first, key=weight, default=label_id))

    def let_stand(self, cell_id: int, label_id: int | None) -> None:
        self._entry.change("cells.label_id", cell_id, label_id)

    def set_disputed(self, cell_id: int, is_disputed: bool) -> None:
        self._entry.change("cells.is_disputed", cell_id, int(is_disputed))

    def copy_label(self, cell_id: int, name: str | None, origin: LabelOrigin, reader: str, time: str, uid: str) -> int:
        """Add to the cell's history what was given in another copy of the project."""
        return self._database.insert(
            "INSERT INTO labels (uid, cell_id, name, origin, edit_id, first_uid, author_id, given)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            str(uuid.uuid4()),
            cell_id,
            name,
            origin,
            self._entry.begin(),
            uid,
            reader_id(self._database, reader),
            time,
        )

    def restore_cell(self, cell_id: int) -> None:
        self._entry.change("cells.removed", cell_id, 0)
        self._entry.change("cells.dismissed", cell_id, 0)

    def set_features(self, cell_id: int, features: Iterable[str]) -> None:
        in_order = sorted(set(features), key=FEATURES.index)
        self._entry.change("cells.features", cell_id, " ".join(in_order))

    def toggle_feature(self, cell_ids: Iterable[int], feature: str) -> None:
        """Tick the feature on all of the cells, or untick it if all of them have it."""
        ticked = {cell_id: self._features_of(cell_id) for cell_id in cell_ids}
        everywhere = all(feature in features for features in ticked.values())
        for cell_id, features in ticked.items():
            self.set_features(cell_id, features - {feature} if everywhere else features | {feature})

    def add_entry(self, image_id: int, content: Content, cell_id: int | None = None) -> str:
        """Draw a region, pin a note or star a cell. Returns the entry's uid."""
        entry = Entry(str(uuid.uuid4()), image_id, cell_id, content, self._entry.reader, now())
        self.copy_entry(entry)
        self.set_entry_removed(entry.uid, False, entry.time)
        return entry.uid

    def remove_entry(self, uid: str) -> None:
        (changed_at,) = self._database.execute("SELECT changed_at FROM notebook WHERE uid = ?", uid).fetchone()
        if changed_at:  # a clock that runs behind must not let a merge bring it back
            self.set_entry_removed(uid, True, max(now(), moment_after(changed_at)))

    def copy_entry(self, entry: Entry[Content]) -> None:
        """It stands only after `set_entry_removed`."""
        notebook_rows.add_row(self._database, entry)

    def set_entry_removed(self, uid: str, is_removed: bool, time: str) -> None:
        (row_id,) = self._database.execute("SELECT id FROM notebook WHERE uid = ?", uid).fetchone()
        self._entry.change("notebook.removed", row_id, int(is_removed))
        self._entry.change("notebook.changed_at", row_id, time)

    def _features_of(self, cell_id: int) -> set[str]:
        (features,) = self._database.execute("SELECT features FROM cells WHERE id = ?", cell_id).fetchone()
        return set(features.split())

    def _patient_id(self, name: str) -> int:
        known = self._find_by_name("SELECT id FROM patients WHERE name = ?", name)
        return known or self._database.insert("INSERT INTO patients (name) VALUES (?)", name)

    def _specimen_id(self, patient_id: int, name: str) -> int:
        known = self._find_by_name("SELECT id FROM specimens WHERE name = ? AND patient_id = ?", name, patient_id)
        return known or self._database.insert(
            "INSERT INTO specimens (patient_id, name) VALUES (?, ?)", patient_id, name
        )

    def _find_by_name(self, query: str, name: str, *values: Value) -> int | None:
        """macOS may store accents apart from their letters, which must not split one patient into two."""
        spellings = dict.fromkeys([name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)])
        for spelling in spellings:
            if row_id := self._database.number(query, spelling, *values):
                return row_id
        return None

    def _check_inside(self, image_id: int | None, x: float, y: float) -> None:
        width, height = self._database.execute("SELECT width, height FROM images WHERE id = ?", image_id).fetchone()
        if not (math.isfinite(x + y) and 0 <= x <= width and 0 <= y <= height):
            raise UserError(f"({x:g}, {y:g}) lies outside the image, which is {width} by {height} pixels.")
