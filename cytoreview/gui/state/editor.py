"""The edits that a reader makes to cells, and where the selection goes after each."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from cytoreview.gui.state.image_cache import Pictures
from cytoreview.gui.state.selection import Selection
from cytoreview.gui.state.session import Session
from cytoreview.gui.state.signatures import Signatures
from cytoreview.project.edit import Edit
from cytoreview.project.records import EditSummary, Image, LabelOrigin, Touched
from cytoreview.project.storage.journal import Direction
from cytoreview.project.store import Project
from cytoreview.wording import counted
from training.detector.cell_types import TYPE_TITLES, CellType
from training.detector.design import TYPICAL_NUCLEUS_UM


class Editor(QObject):
    said = Signal(str)
    labelled = Signal(int)  # how many cells

    def __init__(self, session: Session, selection: Selection, pictures: Pictures, signatures: Signatures) -> None:
        super().__init__(session)
        self._session = session
        self._selection = selection
        self._pictures = pictures
        self._signatures = signatures
        self._being_labelled: set[int] = set()
        self.chosen_by_score: set[int] = set()  # by the queue
        self._just_added: int | None = None
        self._on_its_way: dict[int, tuple[float, float]] = {}  # where a nudged cell will be, once that is saved
        # Keys pressed while a new cell is still being saved are meant for that cell.
        self._keys_for_new_cell: list[Callable[[], None]] | None = None

    def add_cell(self, image: Image, x: float, y: float) -> None:
        keys: list[Callable[[], None]] = []
        self._keys_for_new_cell = keys

        def stop_holding_keys() -> None:
            if self._keys_for_new_cell is keys:
                self._keys_for_new_cell = None

        def added(cell_id: int) -> None:
            stop_holding_keys()
            self._just_added = cell_id
            self.said.emit("Added a cell. Undo takes it away.")
            self._selection.select([cell_id])
            later = self._keys_for_new_cell
            self._keys_for_new_cell = None
            for key in keys:
                key()
            self._keys_for_new_cell = later

        x = round(x, 1)
        y = round(y, 1)
        plane = self._selection.plane
        self._session.edit(
            "Add cell", lambda edit: edit.add_cell(image.id, x, y, plane=plane), added, stop_holding_keys
        )

    def move_cell(
        self,
        cell_id: int,
        x: float,
        y: float,
        then: Callable[[], object] = lambda: None,
        otherwise: Callable[[], object] = lambda: None,
    ) -> None:
        self._session.edit(
            "Move cell", lambda edit: edit.move_cell(cell_id, round(x, 1), round(y, 1)), lambda _: then(), otherwise
        )

    def nudge_selected(self, image: Image, across: float, down: float) -> None:
        """Steps that come while one is being saved are summed, and saved as one."""
        cell = self._selection.cell
        if self._held_back(lambda: self.nudge_selected(image, across, down)) or not cell or cell.image_id != image.id:
            return
        x, y = self._on_its_way.get(cell.id, (cell.x, cell.y))
        place = min(max(x + across, 0), image.width), min(max(y + down, 0), image.height)
        is_saving = cell.id in self._on_its_way
        self._on_its_way[cell.id] = place
        if not is_saving:
            self._save_nudge(cell.id)

    def _save_nudge(self, cell_id: int) -> None:
        place = self._on_its_way[cell_id]

        def stop() -> None:
            del self._on_its_way[cell_id]

        def saved() -> None:
            if self._on_its_way[cell_id] == place:
                stop()
            else:
                self._save_nudge(cell_id)

        self.move_cell(cell_id, *place, then=saved, otherwise=stop)

    def delete_selected(self) -> None:
        ids = self._selection.cells_to_edit.tolist()
        if self._held_back(self.delete_selected) or not ids:
            return
        what = counted(len(ids), "cell")

        def delete(edit: Edit) -> None:
            for cell_id in ids:
                edit.delete_cell(cell_id)

        def deleted(_: None) -> None:
            self.said.emit(f"Deleted {what}. Undo brings {'it' if len(ids) == 1 else 'them'} back.")

        self._signatures.ask_first_for_cells(
            "Delete", self._selection.cells_to_edit, lambda: self._session.edit(f"Delete {what}", delete, deleted)
        )

    def label_selected(self, name: str | None) -> None:
        """The selection moves on at once, so that fast typing labels one cell per key."""
        ids = self._selection.cells_to_edit.tolist()
        if self._held_back(lambda: self.label_selected(name)) or not ids:
            return
        if name and self._cannot_be_seen():
            self.said.emit("Not labelled: its image cannot be read. Connect its drive, and try again.")
            self._pictures.retry_unreadable()
            return
        self._signatures.ask_first_for_cells("Label", self._selection.cells_to_edit, lambda: self._label(ids, name))

    def _label(self, ids: list[int], name: str | None) -> None:
        what = counted(len(ids), "cell")
        title = self._session.scheme.title(name)
        is_blind = self._session.is_blind
        queued = self.chosen_by_score.intersection(ids)
        was_unlabelled = self._selection.labels == {None}
        selected = self._selection.ids

        def origin_of(cell_id: int) -> LabelOrigin:
            if is_blind:
                return "blind"
            return "queue" if cell_id in queued else "window"

        def label(edit: Edit) -> None:
            for cell_id in ids:
                edit.set_label(cell_id, name, origin_of(cell_id))

        def saved(_: None) -> None:
            self._being_labelled.difference_update(ids)
            self._selection.release()
            self.labelled.emit(len(ids) if name else 0)
            ending = " No unlabelled cells are left here." if was_the_last else ""
            self.said.emit(f"Saved: {title} for {what}.{ending}")

        def not_saved() -> None:
            self._being_labelled.difference_update(ids)
            self._selection.select(selected)
            self._selection.release()

        self._being_labelled.update(ids)
        self._selection.hold()
        self._session.edit(f"Label {what} {title}" if name else f"Clear the label of {what}", label, saved, not_saved)
        was_the_last = name is not None and not self._move_on(ids, was_unlabelled=was_unlabelled)
        # While the label goes to the disk, there is time to survey the next cell's group, which its worksheet needs.
        self._session.worksheets.cluster_ids(self._selection.ids[-1:])

    def _move_on(self, labelled: list[int], *, was_unlabelled: bool) -> bool:
        """False if the reader was working through the unlabelled cells, and none is left."""
        is_marking = labelled == [self._just_added] and not self._selection.custom_order
        if is_marking:  # someone who marks cells one by one stays on the image
            self._selection.next_unlabelled(self._being_labelled, this_image_only=True)
            return True
        if was_unlabelled:
            return self._selection.next_unlabelled(self._being_labelled)
        self._selection.step_cell(+1)
        return True

    def toggle_feature(self, feature: str) -> None:
        ids = self._selection.cells_to_edit.tolist()
        title = self._session.rules.features[feature].title
        if self._held_back(lambda: self.toggle_feature(feature)) or not ids:
            return
        description = f"{title} of {counted(len(ids), 'cell')}"
        self._signatures.ask_first_for_cells(
            "Change",
            self._selection.cells_to_edit,
            lambda: self.save(description, lambda edit: edit.toggle_feature(ids, feature)),
        )

    def set_type_of_selected(self, cell_type: CellType | None) -> None:
        """None goes back to what the detector said."""
        ids = self._selection.cells_to_edit.tolist()
        if self._held_back(lambda: self.set_type_of_selected(cell_type)) or not ids:
            return
        what = counted(len(ids), "cell")
        description = f"Type {what} as {TYPE_TITLES[cell_type].lower()}" if cell_type else f"Restore the type of {what}"

        def correct(edit: Edit) -> None:
            for cell_id in ids:
                edit.set_cell_type(cell_id, cell_type)

        def save() -> None:
            self.save(description, correct)
            if cell_type not in (None, "urothelial") and not self._selection.shows_all_types:  # it is dealt with
                self._selection.step_cell(+1)

        self._signatures.ask_first_for_cells("Change", self._selection.cells_to_edit, save)

    def resize_crop(self, image: Image, side: float) -> None:
        """Set the project's crop size from a side in this image's pixels."""

        follows_the_estimate = self._session.snapshot.settings.crop_nuclei is not None

        def resize(edit: Edit) -> None:
            if image.mpp:
                edit.set_crop_um(round(side * image.mpp, 1))
            elif image.estimated_size and follows_the_estimate:
                edit.set_crop_um(round(side / image.estimated_size * TYPICAL_NUCLEUS_UM, 1))
            else:
                edit.set_crop_px(round(side))

        sentence = "The crop size was changed for the whole project. It applies from the next training."
        self._session.edit("Resize the crop box", resize, lambda _: self.said.emit(sentence))

    def save(self, description: str, steps: Callable[[Edit], object]) -> None:
        self._session.edit(description, steps, lambda _: self.said.emit(f"Saved: {description}."))

    def reverse(
        self, direction: Direction, ask_first: Callable[[EditSummary], object] | None = None, agreed: int | None = None
    ) -> None:
        """With `ask_first`, an edit that this reader did not make here, or an import, goes there unless `agreed`."""
        session = self._session
        reader = self._session.reader

        def change(project: Project) -> tuple[Touched, tuple[Touched | None, EditSummary | None]]:
            edit = session.unless_hidden(project.next_edit(direction))
            is_own = edit and edit.id in session.own_edits and edit.reader == reader
            if edit is None or (ask_first and edit.id != agreed and not is_own):
                return Touched(), (None, edit)
            touched = project.reverse(direction, reader)
            return touched, (touched, edit)

        def show(result: tuple[Touched | None, EditSummary | None]) -> None:
            touched, edit = result
            if edit is None:
                self.said.emit(f"Nothing to {direction}.")
            elif touched is None and ask_first:
                ask_first(edit)
            elif touched:
                if touched.cell_ids and not touched.project:
                    self._selection.select(sorted(touched.cell_ids))
                self.said.emit(f"{'Undone' if direction == 'undo' else 'Redone'}: {edit.description}.")

        session.write(change, show)

    def _cannot_be_seen(self) -> bool:
        """Of many selected cells, only the last, which the inspector shows, is sure to be tried again."""
        cell = self._selection.cell
        return cell is not None and cell.image_id in self._pictures.unreadable

    def _held_back(self, key: Callable[[], None]) -> bool:
        if self._keys_for_new_cell is not None:
            self._keys_for_new_cell.append(key)
        return self._keys_for_new_cell is not None
