"""Takes over the work that was done on another copy of a project. Nothing of this copy's is lost."""

import math
from collections.abc import Collection
from sqlite3 import Row

from cytoreview.errors import UserError
from cytoreview.outline import Outline
from cytoreview.project.cases import CaseKey
from cytoreview.project.copies.merge_history import History
from cytoreview.project.copies.merge_report import MergeReport
from cytoreview.project.copies.merging_cases import cases_signed_last_in, merge_cases
from cytoreview.project.copies.merging_details import merge_details
from cytoreview.project.copies.merging_notebook import merge_notebook
from cytoreview.project.copies.merging_signers import check_incoming_signings, merge_signers
from cytoreview.project.edit import Edit
from cytoreview.project.records import Cell, Image, ImageFile
from cytoreview.project.storage.lock_owner import as_lock_owner
from cytoreview.project.store import Project
from cytoreview.spatial_index import CircleIndex
from cytoreview.wording import counted
from training.events import Progress, Work

# How far apart two people may mark one nucleus.
_SAME_NUCLEUS_UM = 3.0
_SAME_NUCLEUS_PX = 8.0  # where the pixel size is unknown


def merge(project: Project, other: Project, reader: str) -> Work[MergeReport]:
    """One undoable edit, but for case notes, which stay."""
    if other.database.path == project.database.path:
        raise UserError(f"{other.folder} is this project. Name the other copy.")
    if other.settings().scheme != project.settings().scheme:
        raise UserError(f"{other.folder} has other classes than this project. Export its cell table, and import that.")
    with (
        other.database.reading(),
        project.edit(f"Merge {other.folder.name}", reader, "merge") as edit,
        as_lock_owner(other.database.path),  # so long a read keeps the other copy's editors from saving
    ):
        merger = _Merger(project, other, edit)
        if not merger.are_related():
            raise UserError(
                f"{other.folder} is no copy of this project, and has none of its pictures. Name the other copy, or "
                "import that project's images and cell table."
            )
        report = merger.report
        for done, image in enumerate(merger.theirs.images.values()):
            yield Progress("Merging", done, len(merger.theirs.images))
            merger.take_image(image)
        report.notebook_entries = merge_notebook(project, other, edit, merger.image_ids, merger.cell_ids)
        merge_details(project, other, edit, report)
        check_incoming_signings(project, other, report)
        merge_signers(project, other, reader, report)
        merge_cases(project.cases, other.cases, reader, report)
        report.has_changed = edit.id is not None or report.case_events > 0 or report.signer_events > 0
    if merger.files_left_behind:
        report.warnings.append(
            f"The files of {counted(merger.files_left_behind, 'image')} are still in {other.folder}. Before that "
            "folder goes, copy them to this computer and import them again."
        )
    return report


class _Merger:
    """Its methods are given the other copy's `Image` or `Cell`, and the id that it has in this copy."""

    def __init__(self, project: Project, other: Project, edit: Edit) -> None:
        self._project = project
        self._other = other
        self._edit = edit
        self._ours = project.snapshot()
        self.theirs = other.snapshot()
        self._our_history = History(project)
        self._their_history = History(other)
        self._our_images_by_hash: dict[str, Image] = {}
        for image in self._ours.images.values():
            self._our_images_by_hash[image.pixel_hash] = image
            self._our_images_by_hash[image.file_hash] = image
        our_cases = project.cases.records()
        their_cases = other.cases.records()
        self._signed_here = cases_signed_last_in(our_cases, their_cases)
        self._signed_there = cases_signed_last_in(their_cases, our_cases) - self._signed_here
        self.report = MergeReport()
        self.files_left_behind = 0
        # Ours, by theirs.
        self.image_ids: dict[int, int] = {}
        self.cell_ids: dict[int, int] = {}

    def are_related(self) -> bool:
        if self._our_history.project_uid == self._their_history.project_uid:
            return True
        return any(self._our_image(image) for image in self.theirs.images.values())

    def take_image(self, image: Image) -> None:
        cells = self.theirs.cells_of(image.id).values()
        ours = self._our_image(image)
        if ours:
            image_id = ours.id
        else:
            removed_id = self._project.database.number("SELECT id FROM images WHERE pixel_hash = ?", image.pixel_hash)
            if removed_id and self._stays_removed(removed_id, cells):
                return
            image_id = self._add_image(image)
            if removed_id:  # it has come back, with the patient and the scale that it had
                ours = self._project.images()[image_id]
        self.image_ids[image.id] = image_id
        self._take_patient_and_scale(image, image_id, ours)
        if image.search and (ours is None or ours.search is None):
            self._edit.set_search(image_id, image.search)
        matches = self._match_cells(image, image_id, cells)
        for cell in cells:
            self._take_cell(cell, image_id, matches.get(cell.uid))

    def _our_image(self, image: Image) -> Image | None:
        return self._our_images_by_hash.get(image.pixel_hash) or self._our_images_by_hash.get(image.file_hash)

    def _stays_removed(self, image_id: int, cells: Collection[Cell]) -> bool:
        """An image that someone removed here comes back only for new work on it."""
        if not self._our_history.was_removed_on_purpose("images.removed", image_id):
            return False
        has_new_cells = any(cell.uid not in self._our_history.cells_by_uid for cell in cells)
        has_new_labels = any(self._new_labels(cell) for cell in cells)
        return not has_new_cells and not has_new_labels

    def _add_image(self, image: Image) -> int:
        path = image.path if image.path.exists() else image.imported_path
        file = ImageFile(
            path=path,
            file_hash=image.file_hash,
            pixel_hash=image.pixel_hash,
            width=image.width,
            height=image.height,
            mpp=image.mpp,
            layout=image.layout,
        )
        image_id = self._edit.add_image(file, image.kind)
        self.report.images += 1
        is_in_their_folder = path.is_relative_to(self._other.folder) and self._other.folder != self._project.folder
        if is_in_their_folder and path.exists():
            self.files_left_behind += 1
        return image_id

    def _take_patient_and_scale(self, image: Image, image_id: int, ours: Image | None) -> None:
        """Only where this copy has none."""
        if image.patient:
            if ours is None or not ours.patient:
                self._edit.set_patient(image_id, image.patient, image.specimen)
            elif (image.patient, image.specimen) != (ours.patient, ours.specimen):
                self.report.warnings.append(
                    f"{ours.name} has another patient or specimen in the other copy. The patient and specimen in this "
                    "copy were kept."
                )
        if image.mpp and (ours is None or not ours.mpp):
            self._edit.set_mpp(image_id, image.mpp)

    def _match_cells(self, image: Image, image_id: int, cells: Collection[Cell]) -> dict[str, str]:
        """Our uid for each of theirs, where both copies marked one nucleus on their own."""
        ours = self._our_history
        theirs = self._their_history
        reach = _SAME_NUCLEUS_UM / image.mpp if image.mpp else _SAME_NUCLEUS_PX
        only_here = [row for row in ours.cells_on(image_id) if not theirs.has_live_cell(row["uid"])]
        only_there = [theirs.cells_by_uid[cell.uid] for cell in cells if not ours.has_live_cell(cell.uid)]
        live = [row for row in only_here if not row["removed"]]
        matches = _match_by_position(live, only_there, reach)
        # What is left may be a nucleus that someone deleted here.
        deleted = [row for row in only_here if row["removed"] and ours.was_edited("cells.removed", row["id"])]
        unknown = [row for row in only_there if row["uid"] not in matches and row["uid"] not in ours.cells_by_uid]
        return matches | _match_by_position(deleted, unknown, reach)

    def _new_labels(self, cell: Cell) -> list[Row]:
        return [label for label in self._their_history.labels_of(cell.id) if not self._our_history.knows_label(label)]

    def _take_cell(self, cell: Cell, image_id: int, matched_uid: str | None) -> None:
        history = self._our_history
        uid = matched_uid or cell.uid
        new_labels = self._new_labels(cell)
        ours = history.cells_by_uid.get(uid)
        theirs = self._their_history.cells_by_uid[cell.uid]
        if ours is None:
            cell_id = self._edit.add_cell(
                image_id,
                cell.x,
                cell.y,
                found_score=cell.found_score,
                found_size=cell.found_size,
                plane=cell.plane,
                uid=uid,
                found_type=theirs["found_type"],
            )
            self.cell_ids[cell.id] = cell_id
            self.report.cells += 1
        else:
            cell_id = ours["id"]
            self.cell_ids[cell.id] = cell_id
            if ours["removed"]:
                if not new_labels and history.was_removed_on_purpose("cells.removed", cell_id):
                    return
                self._edit.restore_cell(cell_id)
                self.report.cells += 1

        # Their corrections are taken where this copy has made none of its own.
        only_they_moved_it = cell.id in self._their_history.moved_cells and cell_id not in history.moved_cells
        if only_they_moved_it and matched_uid is None:
            self._edit.move_cell(cell_id, cell.x, cell.y)
        # Of two marks on one nucleus, the one that was signed stands.
        if matched_uid and self._case_of(cell) in self._signed_there and cell_id not in history.moved_cells:
            self._edit.move_cell(cell_id, cell.x, cell.y)
        if cell.features and (new_labels or not history.was_edited("cells.features", cell_id)):
            our_features = frozenset() if ours is None else self._our_cell(cell_id).features
            self._edit.set_features(cell_id, cell.features | our_features)
        if not history.was_edited("cells.outline_id", cell_id):
            self._take_outline(cell, cell_id)
        our_time = ours["typed_at"] if ours else None
        if theirs["typed_at"] and theirs["typed_at"] > (our_time or ""):  # the later correction stands
            self._edit.copy_cell_type(cell_id, theirs["own_type"], theirs["typed_at"])
        if new_labels:
            self._take_labels(cell, cell_id, history.standing_label(uid), new_labels)

    def _case_of(self, cell: Cell) -> CaseKey:
        image = self.theirs.images[cell.image_id]
        return image.patient or "", image.specimen or ""

    def _our_cell(self, cell_id: int) -> Cell:
        """One that this merge has restored is not in the snapshot."""
        return self._ours.cells.get(cell_id) or self._project.cells([cell_id])[cell_id]

    def _take_outline(self, cell: Cell, cell_id: int) -> None:
        """Only a person's. The detector can draw its own again."""
        if cell.outline_origin is None or cell.outline_origin == "model":
            return
        assert cell.measurements is not None
        mask = self._other.masks(cell.image_id, [cell.id])[cell.id]
        self._edit.set_outline(cell_id, Outline(mask, cell.measurements), cell.outline_origin)

    def _take_labels(self, cell: Cell, cell_id: int, ours: Row | None, new_labels: list[Row]) -> None:
        """All go into the cell's history. Then one of the two that stood, `ours` or theirs, stands."""
        label_ids = {label["uid"]: label["id"] for label in self._our_history.labels_of(cell_id)}
        for label in new_labels:
            label_ids[label["uid"]] = self._edit.copy_label(
                cell_id, label["name"], label["origin"], reader=label["reader"], time=label["time"], uid=label["uid"]
            )
        self.report.labels += len(new_labels)

        theirs = self._their_history.standing_label(cell.uid)
        if theirs is None or theirs["uid"] not in label_ids:
            return
        if ours is None or self._their_history.knows_label(ours):  # they have seen ours
            self._edit.let_stand(cell_id, label_ids[theirs["uid"]])
            self._edit.set_disputed(cell_id, cell.is_disputed)
            if cell.is_disputed:
                self.report.disputed += 1
            return
        if self._our_history.knows_label(theirs) and not cell.is_disputed:  # we have seen theirs
            return
        standing = self._label_to_stand(cell, ours, theirs)
        self._edit.let_stand(cell_id, label_ids[standing["uid"]])
        if cell.is_disputed or self._readers_disagree(ours, theirs):
            self._edit.set_disputed(cell_id, True)
            self.report.disputed += 1

    def _label_to_stand(self, cell: Cell, ours: Row, theirs: Row) -> Row:
        """Of two that were given apart. One that only repeats a signed label must not open its case again."""
        say_the_same = ours["name"] == theirs["name"] and _weight(ours) == _weight(theirs)
        if say_the_same and self._case_of(cell) in self._signed_here:
            return ours
        if say_the_same and self._case_of(cell) in self._signed_there:
            return theirs
        return max(ours, theirs, key=lambda label: (_weight(label), label["time"]))

    def _readers_disagree(self, ours: Row, theirs: Row) -> bool:
        """One reader may change their mind, and an accepted suggestion is nobody's own judgement."""
        if ours["reader"] == theirs["reader"]:
            return False
        judged = [label["name"] for label in (ours, theirs) if label["name"] and label["origin"] != "accepted"]
        return self._ours.settings.scheme.disagree(judged)


def _weight(label: Row) -> tuple[bool, bool, bool]:
    """A cleared label weighs least, then an accepted suggestion, then a blind answer."""
    return bool(label["name"]), label["origin"] != "accepted", label["origin"] != "blind"


def _match_by_position(ours: list[Row], theirs: list[Row], reach: float) -> dict[str, str]:
    """Our uid for each of theirs that marks the same nucleus, or did before a move. The closest pair up, one to one."""
    our_marks = CircleIndex[tuple[str, tuple[float, float]]](2 * reach)
    for cell in ours:
        for x, y in _positions(cell):
            our_marks.add(x, y, reach, (cell["uid"], (x, y)))
    candidates = []
    for cell in theirs:
        for x, y in _positions(cell):
            if nearest := our_marks.nearest(x, y):
                our_uid, our_position = nearest
                candidates.append((math.dist((x, y), our_position), cell["uid"], our_uid))
    matches: dict[str, str] = {}
    taken: set[str] = set()
    for _, their_uid, our_uid in sorted(candidates):
        if their_uid not in matches and our_uid not in taken:
            matches[their_uid] = our_uid
            taken.add(our_uid)
    return matches


def _positions(cell: Row) -> set[tuple[float, float]]:
    return {(cell["x"], cell["y"]), (cell["first_x"], cell["first_y"])}
