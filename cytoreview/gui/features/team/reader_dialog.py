"""Asks who is reading, and whether they may sign."""

from PySide6.QtWidgets import QCheckBox, QComboBox, QWidget

from cytoreview.gui.widgets.basic import described, text
from cytoreview.gui.widgets.messages import Dialog


class ReaderDialog(Dialog):
    def __init__(self, parent: QWidget, current: str, roles: dict[str, bool]) -> None:
        super().__init__(parent, "Who is reading?")
        self.name = described(QComboBox(editable=True), "Name")
        self.may_sign = QCheckBox("This reader may sign cases")
        self.name.setCompleter(None)  # type: ignore[arg-type]
        self.name.addItems([name for name in dict.fromkeys([current, *roles]) if name])
        self.name.setEditText(current)

        def follow(typed: str) -> None:
            self.accept_button.setEnabled(bool(typed.strip()))
            self.may_sign.setChecked(roles.get(typed.strip(), False))

        self.name.currentTextChanged.connect(follow)
        follow(current)
        about = (
            "The name is saved with each label and on each report. Whoever can open the project can choose any name. "
            "To guard yours when signing, set a password under Project, Signers and passwords."
        )
        self.present(text(about, "muted", wrap=True), self.name, self.may_sign, width=440)
        if line := self.name.lineEdit():
            line.setPlaceholderText("Your name, as it should stand on your reports")
            line.selectAll()
        self.name.setFocus()
