"""The questions that change a signer's role or password, or the lab's rules for signing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QGridLayout, QLineEdit, QSpinBox, QWidget

from cytoreview.errors import UserError
from cytoreview.gui.state.passwords import Attempt, AttemptDialog, captioned, password_field
from cytoreview.gui.state.session import Session
from cytoreview.gui.widgets.basic import STRETCH, Part, described, private, row, section, text
from cytoreview.gui.widgets.fields import choices
from cytoreview.gui.widgets.messages import Message
from cytoreview.project.passwords import SHORTEST
from cytoreview.project.signers import RESET_WAIT, Signers, describe_reset, is_reset_due
from cytoreview.project.signing_policy import SigningPolicy
from cytoreview.project.store import Project
from cytoreview.review.cases.suggestion import SHORT_CATEGORIES

_NEW_PASSWORD = f"Choose at least {SHORTEST} characters that you use nowhere else."


class _NewPassword:
    def __init__(self) -> None:
        self.fields = (password_field("New password"), password_field("New password again"))

    def attempt(self, change: Callable[[Project, str], object]) -> Attempt:
        new, again = (field.text() for field in self.fields)

        def attempt(project: Project) -> object:
            if new != again:
                raise UserError("The two new passwords differ. Type them again.")
            return change(project, new)

        return attempt


class _Approval:
    """The signer who allows a change. While none has a password, it has no fields and names the reader."""

    def __init__(self, approvers: list[str], reader: str) -> None:
        self._reader = reader
        self._signer = described(QComboBox(), "Allowed by")
        self._signer.addItems(approvers)
        self._signer.setCurrentText(reader)
        self._password = password_field("That signer's password")
        self.fields: tuple[QWidget, ...] = (self._signer, self._password) if approvers else ()

    def given(self) -> dict[str, Any]:
        """As the store's methods take it."""
        return {"by": self._signer.currentText() or self._reader, "password": self._password.text()}


@dataclass(frozen=True)
class SignerChanges:
    parent: QWidget
    session: Session
    signers: Signers

    def role(self, name: str, *, may_sign: bool) -> None:
        approval = self._approval()

        def prepare() -> Attempt:
            given = approval.given()
            return lambda project: project.signers.set_role(name, may_sign=may_sign, **given)

        if may_sign:
            about = "A signer can sign and amend cases, and be the second reader of another's."
            self._ask(f"Let {name} sign?", about, "Allow", prepare, *approval.fields)
        else:
            about = "The cases that they have signed stay signed."
            self._ask(f"Stop {name} from signing?", about, "Stop", prepare, *approval.fields)

    def first_password(self, name: str) -> None:
        new = _NewPassword()
        approval = self._approval()

        def prepare() -> Attempt:
            given = approval.given()
            return new.attempt(lambda project, typed: project.signers.set_password(name, typed, **given))

        about = f"It is asked for at each signing and amendment. {_NEW_PASSWORD}"
        self._ask(f"Set a password for {name}", about, "Set it", prepare, *new.fields, *approval.fields)

    def other_password(self, name: str) -> None:
        new = _NewPassword()
        present = password_field("Present password")

        def prepare() -> Attempt:
            old = present.text()
            return new.attempt(lambda project, typed: project.signers.set_password(name, typed, by=name, password=old))

        self._ask(f"Change the password of {name}", _NEW_PASSWORD, "Change it", prepare, *new.fields, present)

    def no_password(self, name: str) -> None:
        present = password_field("Present password")

        def prepare() -> Attempt:
            old = present.text()
            return lambda project: project.signers.remove_password(name, old)

        about = "Whoever can open the project can then sign under this name."
        self._ask(f"Remove the password of {name}?", about, "Remove it", prepare, present)

    def lost_password(self, name: str) -> None:
        reader = self.session.reader
        new = _NewPassword()
        approval = _Approval([each for each in self.signers.approvers if each != name], reader)
        asked = self.signers.resets_asked.get(name)
        ways = {"I have the recovery code": "code"}
        if approval.fields:
            ways["Another signer is here"] = "signer"
        if asked is None:
            ways[f"Nobody can help: ask for a reset in {RESET_WAIT.days} days"] = "ask"
        elif is_reset_due(asked):
            ways["The reset that was asked for is due"] = "waited"
        way = described(choices(ways), "Way back")
        reason = described(QLineEdit(), "Reason")
        code = described(QLineEdit(), "Recovery code")
        fields_by_way: dict[str, tuple[QWidget, ...]] = {
            "code": (reason, *new.fields, code),
            "signer": (reason, *new.fields, *approval.fields),
            "ask": (reason,),
            "waited": new.fields,
        }
        fields = (reason, *new.fields, code, *approval.fields)
        form = captioned(way, *fields)

        def prepare() -> Attempt:
            why = reason.text()
            typed_code = code.text()
            given = approval.given()
            attempts: dict[str, Attempt] = {
                "code": new.attempt(lambda store, typed: store.signers.recover_with_code(name, typed_code, typed, why)),
                "signer": new.attempt(
                    lambda store, typed: store.signers.set_password(name, typed, reason=why, **given)
                ),
                "ask": lambda store: store.signers.ask_for_reset(name, why, by=reader),
                "waited": new.attempt(lambda store, typed: store.signers.recover_after_waiting(name, typed, by=reader)),
            }
            return attempts[way.currentData()]

        def show_fields() -> None:
            for field in fields:
                form.setRowVisible(field, field in fields_by_way[way.currentData()])
            dialog.fit_height()

        about = "The reset stays on record, with its reason and who allowed it."
        if asked:
            about += f" {describe_reset(asked)}"
        dialog = self._dialog(f"{name} has lost their password", about, "Reset it", prepare, form)
        way.currentIndexChanged.connect(show_fields)
        show_fields()
        way.setFocus()

    def rules(self) -> None:
        policy = self.signers.policy
        approval = self._approval()
        required = QCheckBox("Every signer needs a password")
        required.setChecked(policy.requires_password)
        ticks = {category: QCheckBox(title) for category, title in SHORT_CATEGORIES.items()}
        grid = QGridLayout()
        for place, (category, tick) in enumerate(ticks.items()):
            tick.setChecked(category in policy.second_reader_for)
            grid.addWidget(tick, place // 3, place % 3)
        share = described(QSpinBox(maximum=100, suffix="%"), "Share of negatives read again")
        share.setValue(policy.reread_percent)

        def prepare() -> Attempt:
            categories = tuple(category for category, tick in ticks.items() if tick.isChecked())
            chosen = SigningPolicy(required.isChecked(), categories, share.value())
            given = approval.given()
            return lambda project: project.signers.set_policy(chosen, **given)

        parts: list[Part] = [required, 6, section("A second reader must agree with"), grid, 6]
        parts += [section("Read again"), row(share, text("of negative cases, drawn by lot as each is signed"), STRETCH)]
        if approval.fields:
            parts += [10, captioned(*approval.fields)]
        about = "These rules apply to every signing from now on. Second readings and re-readings need two signers."
        self._dialog("The lab's rules for signing", about, "Save", prepare, *parts)
        required.setFocus()

    def _approval(self) -> _Approval:
        return _Approval(self.signers.approvers, self.session.reader)

    def _ask(self, title: str, about: str, action: str, prepare: Callable[[], Attempt], *fields: QWidget) -> None:
        self._dialog(title, about, action, prepare, captioned(*fields))
        if lines := [field for field in fields if isinstance(field, QLineEdit)]:
            lines[0].setFocus()

    def _dialog(
        self, title: str, about: str, action: str, prepare: Callable[[], Attempt], *parts: Part
    ) -> AttemptDialog:
        return AttemptDialog(self.parent, self.session, title, about, action, *parts, prepare=prepare, then=self._saved)

    def _saved(self, recovery_code: str | None) -> None:
        self.session.reload()
        if recovery_code:
            show_recovery_code(self.parent, recovery_code)


def show_recovery_code(parent: QWidget, code: str) -> None:
    shown = private(described(text(code, "figure"), "Recovery code"))
    shown.setAlignment(Qt.AlignmentFlag.AlignCenter)
    shown.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    about = (
        "The password is set. If you lose it, this code lets you set a new one. It is shown only now, and anyone who "
        "has it can do the same, so keep it away from the computer."
    )
    Message(parent, "Write down your recovery code", about, "", 6, shown)
