"""Who gave a cell which label, and when."""

from collections.abc import Sequence

from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from cytoreview.gui.widgets.basic import table, text
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.project.labels import LabelScheme
from cytoreview.project.records import LabelEvent
from cytoreview.review.cases.audit import HOW_LABELLED
from cytoreview.wording import local_time

_HOW = {**HOW_LABELLED, "undo": "Undone", "redo": "Redone"}


class HistoryDialog(Dialog):
    def __init__(self, parent: QWidget, events: Sequence[LabelEvent], scheme: LabelScheme) -> None:
        super().__init__(parent, "Label history", "Close", can_cancel=False)
        self.table = table("When", "Who", "Label", "How")
        for event in events:
            how = _HOW[event.origin if event.action == "label" else event.action]
            self.table.addTopLevelItem(
                QTreeWidgetItem([local_time(event.time), event.reader, scheme.title(event.label), how])
            )
        for position in range(3):
            self.table.setColumnWidth(position, 140)
        self.present(self.table if events else text("This cell has never had a label."), width=660)
