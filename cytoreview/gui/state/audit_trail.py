"""Shows an audit trail, of a case or of the signers, and exports it."""

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QPlainTextEdit, QTreeWidgetItem, QWidget

from cytoreview.gui.state.modal_work import ModalWork
from cytoreview.gui.state.session import Session
from cytoreview.gui.widgets.basic import Banner, button, described, private, set_column_widths, table, text
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.gui.widgets.saving import ask_for_table
from cytoreview.project.cases import CaseKey
from cytoreview.wording import counted

if TYPE_CHECKING:
    from cytoreview.workflows.cases.audit import AuditTrail


class AuditDialog(Dialog):
    def __init__(self, parent: QWidget, session: Session, title: str, trail: "AuditTrail") -> None:
        super().__init__(parent, title, "Close", can_cancel=False)
        self._session = session
        self._trail = trail
        self.table = private(described(table("When", "Who", "Step", "Detail"), "Audit trail"))
        self.table.setUniformRowHeights(True)
        self.table.setMinimumHeight(340)
        set_column_widths(self.table, 160, 120, 170)
        lines = [QTreeWidgetItem(each.shown) for each in trail.entries]
        self.table.addTopLevelItems(lines)
        self.detail = described(QPlainTextEdit(readOnly=True, tabChangesFocus=True), "The chosen line in full")
        self.detail.setFixedHeight(64)
        self.status = text(f"{counted(len(lines), 'line')}, oldest first.", "muted", wrap=True)
        self.export = button("Export…", self._export)
        self.buttons.addButton(self.export, self.buttons.ButtonRole.HelpRole)
        self.problems = Banner(folds=False)
        self.table.currentItemChanged.connect(self._show_in_full)
        self.present(self.problems, self.table, self.detail, self.status, width=980)
        self.problems.show_messages(trail.problems)
        if lines:
            self.table.setCurrentItem(lines[-1])
        self.table.setFocus()

    def _show_in_full(self, item: QTreeWidgetItem) -> None:
        self.detail.setPlainText(self._trail.entries[self.table.indexOfTopLevelItem(item)].detail)

    def _export(self) -> None:
        from cytoreview.workflows.cases.audit import write_audit_trail

        if path := ask_for_table(self, "Export the audit trail", "audit.csv"):
            self._session.ask(
                self,
                lambda project: write_audit_trail(project, self._trail, path),
                lambda _: self.status.setText(f"Saved as {path}."),
                "The audit trail was not saved",
            )


def show_audit_trail(parent: QWidget, session: Session, key: CaseKey | None = None, name: str = "") -> None:
    """Of the case with this key and name, or else of the signers."""
    from cytoreview.workflows.cases.audit import audit_trail

    def show(trail: "AuditTrail | None") -> None:
        if trail:
            AuditDialog(parent, session, f"Audit trail of {name}" if key else "The record of signers", trail)

    work = ModalWork(parent, session, "Reading the audit trail", "The audit trail cannot be read")
    work.run(lambda project: audit_trail(project, key), show)
