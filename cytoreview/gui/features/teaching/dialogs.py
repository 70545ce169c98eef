"""The dialogs that star cells into a set, and rename a set."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QDialogButtonBox, QWidget

from cytoreview.gui.features.teaching.set_list import SetList, name_field
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import text
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.project.edit import Edit
from cytoreview.project.notebook import Star
from cytoreview.review.teaching import sets
from cytoreview.review.teaching.sets import Subject

_MOST_ROWS = 7
_STEP_OF_KEY: dict[int, int] = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}


class StarDialog(Dialog):
    """Enter stars the selected cells in the set that was used last, or unstars them if they are all in it.

    An edit's description never holds the set's name, which could name a patient.
    """

    def __init__(self, parent: QWidget, context: Context) -> None:
        super().__init__(parent, "", "Star")
        selection = context.selection
        stars = context.session.notebook.stars
        self._editor = context.editor
        self._view = context.session.view()
        self._image_of = {cell.id: cell.image_id for cell in self._view.snapshot.columns.cells(selection.ids)}
        self._group_of = sets.groups_of(self._view, selection.ids)
        images = set(self._image_of.values())
        nearby = [star for star in stars if star.image_id in images]
        self._starred = {
            name: sets.stars_by_subject(self._view, sets.stars_of(name, nearby)) for name in sets.set_names(stars)
        }

        self.name = name_field(stars[-1].content.set_name if stars else "")
        self.sets = SetList(is_compact=True)
        self.whole_group = QCheckBox("The whole &group" if len(selection.ids) == 1 else "Whole &groups", self)
        self.whole_group.setChecked(len(selection.cells_to_edit) > len(selection.ids))  # a case's group tile
        self.whole_group.setVisible(bool(self._group_of))
        self.outcome = text(role="muted")
        self.unstar_button = self.buttons.addButton("&Unstar", QDialogButtonBox.ButtonRole.ActionRole)
        self.sets.setFixedHeight(self.sets.row_size.height() * min(len(self._starred), _MOST_ROWS) + 2)
        self.name.textChanged.connect(self._refresh)
        self.whole_group.toggled.connect(self._refresh)
        self.whole_group.clicked.connect(self._focus_name)
        self.sets.name_picked.connect(self._choose)
        self.sets.doubleClicked.connect(self.accept_button.click)
        self.unstar_button.clicked.connect(self._unstar)
        self.accepted.connect(self._star)

        self._refresh()
        if stars:
            advice = text("Choose a set with the Up and Down keys, or type the name of a new one.", "muted", wrap=True)
            self.present(advice, self.name, self.sets, self.whole_group, self.outcome, width=460)
        else:
            advice = text("Name your first teaching set. You will find it in the Teaching view.", "muted", wrap=True)
            self.present(advice, self.name, self.whole_group, self.outcome, width=460)
        self._refresh()  # `present` has made Star the default
        self._focus_name()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        names = self.sets.names
        if event.key() not in _STEP_OF_KEY or not names:
            super().keyPressEvent(event)
        elif self._set_name in names:
            self._choose(names[(names.index(self._set_name) + _STEP_OF_KEY[event.key()]) % len(names)])
        else:
            self._choose(names[0])

    @property
    def _set_name(self) -> str:
        return sets.name_for(self.name.text(), self._starred)

    def _subjects(self) -> dict[Subject, int]:
        """Each with the cell that would have its star."""
        subjects: dict[Subject, int] = {}
        for cell_id in self._image_of:
            if self.whole_group.isChecked() and cell_id in self._group_of:
                subjects.setdefault(Subject(self._group_of[cell_id], is_group=True), cell_id)
            else:
                subjects[Subject(cell_id, is_group=False)] = cell_id
        return subjects

    def _already_in(self, name: str) -> list[Subject]:
        return [subject for subject in self._subjects() if subject in self._starred.get(name, ())]

    def _focus_name(self) -> None:
        self.name.setFocus()
        self.name.selectAll()

    def _choose(self, name: str) -> None:
        self.name.setText(name)
        self.name.selectAll()

    def _refresh(self) -> None:
        name = self._set_name
        subjects = list(self._subjects())
        already_in = self._already_in(name)
        are_all_in = len(already_in) == len(subjects)
        self.heading.setText(f"Star {sets.describe_count(subjects)}")
        self.sets.show_sets({each: "Starred here" if self._already_in(each) else "" for each in self._starred})
        self.sets.show_chosen(name)
        if already_in:
            self.outcome.setText(f"This set already holds {sets.describe_count(already_in)} of your selection.")
        elif name and name not in self._starred:
            self.outcome.setText("This makes a new set.")
        else:
            self.outcome.clear()
        self.accept_button.setEnabled(bool(name) and not are_all_in)
        self.unstar_button.setEnabled(bool(already_in))
        default = self.unstar_button if are_all_in else self.accept_button
        default.setDefault(True)

    def _star(self) -> None:
        name = self._set_name
        already_in = self._already_in(name)
        new = {subject: cell_id for subject, cell_id in self._subjects().items() if subject not in already_in}
        image_of = self._image_of

        def add_stars(edit: Edit) -> None:
            for subject, cell_id in new.items():
                edit.add_entry(image_of[cell_id], Star(name, subject.is_group), cell_id)

        self._editor.save(f"Star {sets.describe_count(list(new))}", add_stars)

    def _unstar(self) -> None:
        name = self._set_name
        subjects = self._already_in(name)
        stars = [star for subject in subjects for star in self._starred[name][subject]]
        self._editor.save(f"Unstar {sets.describe_count(subjects)}", lambda edit: sets.remove_stars(edit, stars))
        self.reject()


class RenameDialog(Dialog):
    def __init__(self, parent: QWidget, name: str, other_names: Sequence[str]) -> None:
        super().__init__(parent, "Rename the set", "Rename")
        self._old_name = name
        self._other_names = other_names
        self.name = name_field(name)
        self.outcome = text(role="muted")
        self.name.textChanged.connect(self._refresh)
        self._refresh()
        self.present(self.name, self.outcome, width=460)
        self.name.setFocus()

    @property
    def new_name(self) -> str:
        return sets.name_for(self.name.text(), self._other_names)

    def _refresh(self) -> None:
        is_taken = self.new_name in self._other_names
        self.outcome.setText("Another set has this name. The two will become one." if is_taken else "")
        self.accept_button.setText("Join the sets" if is_taken else "Rename")
        self.accept_button.setEnabled(self.new_name not in ("", self._old_name))
