"""What the Project menu does about readers."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QWidget

from cytoreview.gui.dialogs.messages import Dialog, Message
from cytoreview.gui.widgets import described, text
from cytoreview.project.merging import MergeReport, merge
from cytoreview.project.store import Project
from training.events import Work

if TYPE_CHECKING:
    from cytoreview.gui.main_window import MainWindow


class ReaderDialog(Dialog):
    def __init__(self, parent: QWidget, current: str, roles: dict[str, bool]) -> None:
        super().__init__(parent, "Who is reading?")
        self.name, self.may_sign = described(QComboBox(editable=True), "Name"), QCheckBox("This reader may sign cases")
        self.name.setCompleter(None)  # type: ignore[arg-type]
        self.name.addItems(list(dict.fromkeys([current, *roles])))

        def follow(typed: str) -> None:
            self.accept_button.setEnabled(bool(typed.strip()))
            self.may_sign.setChecked(roles.get(typed.strip(), False))

        self.name.currentTextChanged.connect(follow)
        follow(current)
        about = (
            "The name is saved with each label and on each report. There is no password: whoever can open the "
            "project can choose any name."
        )
        self.present(text(about, "muted", wrap=True), self.name, self.may_sign, width=440)
        if line := self.name.lineEdit():
            line.selectAll()
        self.name.setFocus()


class TeamCommands:
    def __init__(self, window: "MainWindow") -> None:
        self._window = window

    def choose_reader(self) -> None:
        session = self._window.open.session

        def ask(roles: dict[str, bool]) -> None:
            def chosen() -> None:
                name, may_sign = dialog.name.currentText().strip(), dialog.may_sign.isChecked()
                self._window.set_reader(name)
                if may_sign != roles.get(name, False):
                    session.record(lambda project: project.cases.set_role(name, may_sign=may_sign))

            dialog = ReaderDialog(self._window, session.reader, roles)
            dialog.accepted.connect(chosen)

        session.read(lambda project: project.cases.readers(), ask, "The readers cannot be listed")

    def toggle_blind(self) -> None:
        window, session = self._window, self._window.open.session

        def done() -> None:
            window.status.refresh()
            window.say(
                "You see only your own labels, and a score only once you have answered."
                if session.is_blind
                else "All labels and scores are shown again."
            )
            if session.is_blind and (image := window.open.selection.image):
                window.open.selection.open_image(image.id)

        if not session.is_blind:
            window.views.gallery.show_all()
            window.show_view("slide")
        session.set_blind(not session.is_blind, done)

    def merge(self) -> None:
        session = self._window.open.session

        def work(project: Project) -> Work[MergeReport]:
            with Project(Path(folder)) as other:
                return (yield from merge(project, other, session.reader))

        def merged(report: MergeReport | None) -> None:
            session.reload()
            if report:
                Message(self._window, "The merge finished", "\n\n".join([report.summary, *report.warnings[:8]]))

        if folder := QFileDialog.getExistingDirectory(self._window, "The other copy's folder"):
            self._window.foreground.run("Merging", work, merged, "Nothing was merged")
