"""Dialogs that ask for a signer's password, and stay open while it is wrong."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from cytoreview.errors import explain
from cytoreview.gui.state.session import Session
from cytoreview.gui.widgets.basic import Part, described, text
from cytoreview.gui.widgets.messages import Message
from cytoreview.project.store import Project

Attempt = Callable[[Project], object]


def password_field(name: str = "Password") -> QLineEdit:
    return described(QLineEdit(echoMode=QLineEdit.EchoMode.Password), name)


def captioned(*fields: QWidget) -> QFormLayout:
    """Each under its accessible name."""
    form = QFormLayout()
    form.setContentsMargins(0, 0, 0, 0)
    form.setHorizontalSpacing(14)
    form.setVerticalSpacing(8)
    form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for field in fields:
        form.addRow(text(field.accessibleName()), field)
    return form


class AttemptDialog(Message):
    """It closes only once the store has agreed. `prepare` reads the fields, and `then` gets the attempt's result."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        title: str,
        message: str,
        action: str,
        *parts: Part,
        prepare: Callable[[], Attempt],
        then: Callable[[Any], object],
    ) -> None:
        refusal = text(role="danger", wrap=True)
        refusal.hide()
        super().__init__(parent, title, message, action, *parts, refusal)
        self.refusal = refusal
        self._session = session
        self._prepare = prepare
        self._then = then
        self._is_waiting = False

    def accept(self) -> None:
        if not self._is_waiting:
            self._is_waiting = True
            self._session.ask(self, self._prepare(), self._agreed, self._refused)

    def reject(self) -> None:
        if not self._is_waiting:  # it is too late to cancel what the store is doing
            super().reject()

    def _agreed(self, result: object) -> None:
        super().accept()
        self._then(result)

    def _refused(self, error: Exception) -> None:
        self._is_waiting = False
        self.refusal.setText(explain(error))
        self.refusal.show()
        self.fit_height()
        secrets = [each for each in self.findChildren(QLineEdit) if each.echoMode() == QLineEdit.EchoMode.Password]
        if shown := [each for each in secrets if each.isVisible()]:
            shown[-1].setFocus()
            shown[-1].selectAll()

    def fit_height(self) -> None:
        """After a part has come or gone."""
        if layout := self.layout():
            layout.activate()
            self.resize(self.width(), layout.totalHeightForWidth(self.width()))


def signer_dialog(
    parent: QWidget,
    session: Session,
    title: str,
    message: str,
    action: str,
    *fields: QWidget,
    has_password: bool,
    then: Callable[[str | None], object],
) -> Message:
    """A question to the reader as a signer. `then` gets their password, once it is right, or None if they have none."""
    if not has_password:
        question = Message(parent, title, message, action, captioned(*fields))
        question.accepted.connect(lambda: then(None))
        return question
    reader = session.reader
    field = password_field()

    def prepare() -> Attempt:
        typed = field.text()

        def check(project: Project) -> str:
            project.signers.check_password(reader, typed)
            return typed

        return check

    dialog = AttemptDialog(
        parent, session, title, message, action, captioned(*fields, field), prepare=prepare, then=then
    )
    field.setFocus()
    return dialog


def ask_signer(
    parent: QWidget, session: Session, title: str, message: str, action: str, then: Callable[[str | None], object]
) -> None:
    """Like `confirm`, for what only a signer may do. The work itself must still call `check_password`."""
    reader = session.reader

    def ask(has_password: bool) -> None:
        signer_dialog(parent, session, title, message, action, has_password=has_password, then=then)

    session.read(lambda project: project.signers.check_signer(reader), ask, "That needs a signer")
