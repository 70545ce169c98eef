"""Takes over the work that was done on another copy of a project. Nothing of this copy's is lost."""

from collections import defaultdict
from dataclasses import dataclass, field
from sqlite3 import Row

from cytoreview.errors import UserError
from cytoreview.outline import Outline
from cytoreview.places import Places
from cytoreview.project.answers import GIVEN_LABELS
from cytoreview.project.edit import Edit
from cytoreview.project.records import Cell, Image, ImageFile
from cytoreview.project.store import Project
from cytoreview.wording import counted, listed
from training.events import Progress, Work

_SAME_NUCLEUS_UM, _SAME_NUCLEUS_PX = 3.0, 8.0  # between two people's marks


@dataclass
class MergeReport:
    images: int = 0
    cells: int = 0
    labels: int = 0
    disputed: int = 0
    case_events: int = 0
    warnings: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        added = [(self.images, "image"), (self.cells, "cell"), (self.labels, "label"), (self.case_events, "case note")]
        parts = [counted(count, noun) for count, noun in added if count]
        disputed = f" The copies disagree on {counted(self.disputed, 'cell')}: settle that under Agreement."
        return (f"Merged {listed(parts)}." if parts else "The other copy has nothing new.") + disputed * bool(
            self.disputed
        )


def merge(project: Project, other: Project, reader: str) -> Work[MergeReport]:
    """One undoable edit, but for case notes, which stay."""
    if other.folder == project.folder:
        raise UserError(f"{other.folder} is this project. Name the other copy.")
    if other.settings().scheme != project.settings().scheme:
        raise UserError(f"{other.folder} has other classes than this project. Export its cell table, and import that.")
    with other.database.reading(), project.edit(f"Merge {other.folder.name}", reader) as edit:
        merger = _Merger(project, other, edit)
        for done, image in enumerate(merger.theirs.images.values()):
            yield Progress("Merging", done, len(merger.theirs.images))
            merger.take_image(image)
        for row in other.database.execute("SELECT * FROM case_events ORDER BY rowid"):
            query = "INSERT OR IGNORE INTO case_events VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            merger.report.case_events += project.database.execute(query, *row).rowcount
    return merger.report


class _History:
    def __init__(self, project: Project) -> None:
        self.given: dict[int, list[Row]] = defaultdict(list)
        for row in project.database.execute(GIVEN_LABELS + "ORDER BY 6"):
            self.given[row["cell_id"]].append(row)
        # A label that was undone here must not come back from a copy that was made before the undo.
        self.known = {uid for (uid,) in project.database.execute("SELECT uid FROM labels")}
        self.known |= {row["uid"] for rows in self.given.values() for row in rows}
        self.cells = {
            row["uid"]: row for row in project.database.execute("SELECT id, uid, removed, label_id FROM cells")
        }
        self.moved = project.first_positions()

    def standing(self, cell_id: int, uid: str) -> Row | None:
        return next((row for row in self.given[cell_id] if row["id"] == self.cells[uid]["label_id"]), None)


class _Merger:
    def __init__(self, project: Project, other: Project, edit: Edit) -> None:
        self._project, self._other, self._edit, self.report = project, other, edit, MergeReport()
        self.ours, self.theirs = project.snapshot(), other.snapshot()
        self._here, self._there = _History(project), _History(other)
        self._by_hash = {
            key: image for image in self.ours.images.values() for key in (image.pixel_hash, image.file_hash)
        }

    def take_image(self, image: Image) -> None:
        own, edit = self._by_hash.get(image.pixel_hash) or self._by_hash.get(image.file_hash), self._edit
        cells = self.theirs.cells_of(image.id).values()
        if own is None:
            was_removed = self._project.database.number("SELECT id FROM images WHERE pixel_hash = ?", image.pixel_hash)
            if (
                was_removed
                and self._here.cells.keys() >= {c.uid for c in cells}
                and not any(map(self._new_labels, cells))
            ):
                return
            path = image.path if image.path.exists() else image.imported_path
            file = ImageFile(
                path, image.file_hash, image.pixel_hash, image.width, image.height, image.mpp, image.layout
            )
            image_id = edit.add_image(file, image.kind)
            self.report.images += 1
        else:
            image_id = own.id
        if image.patient and not (own and own.patient):
            edit.set_patient(image_id, image.patient, image.specimen)
        elif own and image.patient and (image.patient, image.specimen) != (own.patient, own.specimen):
            self.report.warnings.append(
                f"{own.name} has another patient or specimen in the other copy. This one's stands."
            )
        if image.mpp and not (own and own.mpp):
            edit.set_mpp(image_id, image.mpp)
        reach = _SAME_NUCLEUS_UM / image.mpp if image.mpp else _SAME_NUCLEUS_PX
        only_here = Places[Cell](2 * reach)
        for cell in self.ours.cells_of(image_id).values():
            if cell.uid not in self._there.cells:
                only_here.add(cell.x, cell.y, reach, cell)
        for cell in cells:
            self._take_cell(cell, image_id, None if cell.uid in self._here.cells else only_here.nearest(cell.x, cell.y))

    def _new_labels(self, cell: Cell) -> list[Row]:
        return [row for row in self._there.given[cell.id] if row["uid"] not in self._here.known]

    def _take_cell(self, cell: Cell, image_id: int, twin: Cell | None) -> None:
        edit, uid, new = self._edit, twin.uid if twin else cell.uid, self._new_labels(cell)
        if (row := self._here.cells.get(uid)) is None:
            cell_id = edit.add_cell(image_id, cell.x, cell.y, cell.found_score, cell.found_size, cell.plane, uid)
            self.report.cells += 1
        elif row["removed"] and not new:
            return
        else:
            edit.restore_cell(cell_id := row["id"])
        own = self.ours.cells.get(cell_id)
        if cell.id in self._there.moved and cell_id not in self._here.moved and twin is None:
            edit.move_cell(cell_id, cell.x, cell.y)
        if cell.features and (new or not (own and own.features)):
            edit.set_features(cell_id, cell.features | (own.features if own else frozenset()))
        if cell.outline_origin in ("window", "import") and not (own and own.outline_origin in ("window", "import")):
            assert cell.measurements is not None and cell.outline_origin is not None
            mask = self._other.masks(cell.image_id, [cell.id])[cell.id]
            edit.set_outline(cell_id, Outline(mask, cell.measurements), cell.outline_origin)
        if new:
            self._take_labels(cell, cell_id, self._here.standing(cell_id, uid) if row else None, new)

    def _take_labels(self, cell: Cell, cell_id: int, ours: Row | None, new: list[Row]) -> None:
        edit, theirs = self._edit, self._there.standing(cell.id, cell.uid)
        ids = {row["uid"]: row["id"] for row in self._here.given[cell_id]}
        for row in new:
            ids[row["uid"]] = edit.copy_label(
                cell_id, row["name"], row["origin"], row["reader"], row["time"], row["uid"]
            )
        self.report.labels += len(new)
        if theirs is None or theirs["uid"] not in ids:
            return
        if ours is None or ours["uid"] in self._there.known:  # they have seen ours
            edit.let_stand(cell_id, ids[theirs["uid"]])
            edit.set_disputed(cell_id, cell.is_disputed)
            return
        # A person's label goes before an accepted suggestion or a cleared one, and otherwise the later stands.
        later = max(ours, theirs, key=lambda row: (bool(row["name"]), row["origin"] != "accepted", row["time"]))
        edit.let_stand(cell_id, ids[later["uid"]])
        judged = [row["name"] for row in (ours, theirs) if row["name"] and row["origin"] != "accepted"]
        if cell.is_disputed or (ours["reader"] != theirs["reader"] and self.ours.settings.scheme.disagree(judged)):
            edit.set_disputed(cell_id, True)
            self.report.disputed += 1
