"""Lists who may sign and who has a password, with the lab's rules for signing."""

from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from cytoreview.gui.features.team.signer_changes import SignerChanges
from cytoreview.gui.state.audit_trail import show_audit_trail
from cytoreview.gui.state.session import Session
from cytoreview.gui.widgets.basic import (
    STRETCH,
    Banner,
    button,
    described,
    row,
    section,
    set_column_widths,
    table,
    text,
)
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.project.signers import Signers, describe_reset
from cytoreview.review.cases.audit import describe_policy
from cytoreview.wording import local_time

_LIMITS = (
    "A password stops a colleague from signing under your name in CytoReview. It does not stop someone who can write "
    "to the project's folder: with enough skill they can remove it, or change a signed case without a trace."
)


class SignersDialog(Dialog):
    def __init__(self, parent: QWidget, session: Session, signers: Signers) -> None:
        super().__init__(parent, "Signers and passwords", "Close", can_cancel=False)
        self._session = session
        self._signers = signers
        self.table = described(table("Reader", "May sign", "Password"), "Readers")
        self.table.setMinimumHeight(190)
        set_column_widths(self.table, 260, 100)
        self.role = button("", self._change_role)
        self.password = button("", self._set_password)
        self.lost = button("Lost password…", lambda: self._changes().lost_password(self._name()))
        self.no_password = button("Remove the password…", lambda: self._changes().no_password(self._name()))
        self.rules = text(wrap=True)
        self.change_rules = button("Change the rules…", lambda: self._changes().rules())
        self.record = button("Show the record…", lambda: show_audit_trail(self, session))
        self.buttons.addButton(self.record, self.buttons.ButtonRole.HelpRole)
        self._resets = Banner(folds=False)
        limits = Banner(warns=False, folds=False)
        rules = row(self.rules, self.change_rules, spacing=16)
        rules.setStretch(0, 1)
        actions = row(self.role, self.password, self.lost, self.no_password, STRETCH)
        self.table.currentItemChanged.connect(self._follow_selection)
        session.project_changed.connect(self._read)
        self.present(self._resets, self.table, actions, 8, section("The lab's rules"), rules, 8, limits, width=700)
        limits.show_messages([_LIMITS])
        self._show(signers)
        self.resize(self.width(), max(self.height(), self.heightForWidth(self.width())))
        self.table.setFocus()

    def _name(self) -> str:
        item = self.table.currentItem()
        return item.text(0) if item else self._session.reader

    def _changes(self) -> SignerChanges:
        return SignerChanges(self, self._session, self._signers)

    def _read(self) -> None:
        self._session.ask(self, lambda project: project.signers.read(), self._show, "The signers cannot be listed")

    def _show(self, signers: Signers) -> None:
        chosen = self._name()
        self._signers = signers
        self.table.clear()
        for name in sorted({self._session.reader, *signers.roles, *signers.passwords}):
            item = QTreeWidgetItem([name, "Yes" if signers.roles.get(name) else "No", _password_state(signers, name)])
            self.table.addTopLevelItem(item)
            if name == chosen:
                self.table.setCurrentItem(item)
        self.rules.setText(describe_policy(signers.policy))
        self._resets.show_messages([describe_reset(each) for each in signers.resets_asked.values()])

    def _follow_selection(self) -> None:
        name = self._name()
        has_password = name in self._signers.passwords
        self.role.setText("Stop from signing…" if self._signers.roles.get(name) else "Let sign…")
        self.password.setText("Change the password…" if has_password else "Set a password…")
        self.lost.setEnabled(has_password)
        self.no_password.setEnabled(has_password and not self._signers.policy.requires_password)

    def _change_role(self) -> None:
        name = self._name()
        self._changes().role(name, may_sign=not self._signers.roles.get(name))

    def _set_password(self) -> None:
        name = self._name()
        if name in self._signers.passwords:
            self._changes().other_password(name)
        else:
            self._changes().first_password(name)


def _password_state(signers: Signers, name: str) -> str:
    if name in signers.passwords:
        return f"Set on {local_time(signers.passwords[name].time)}"
    if signers.roles.get(name) and signers.policy.requires_password:
        return "None, so they cannot sign yet"
    return "None"
