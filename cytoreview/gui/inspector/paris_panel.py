"""The Paris criteria, and the nuclear features that the reader ticks."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from cytoreview.gui.context import Context
from cytoreview.gui.widgets import STRETCH, column, no_mnemonic, row, section, text, tooltip
from cytoreview.project.labels import FEATURES
from cytoreview.workflows.paris import Grade


def _nc_text(grade: Grade) -> str:
    bounds = (("≥", grade.nc_from), ("<", grade.nc_below))
    return ", ".join(f"{sign} {value:g}" for sign, value in bounds if value is not None)


class ParisPanel(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._selection, rules = context.selection, context.session.rules
        table = QGridLayout()
        table.setVerticalSpacing(2)
        table.setHorizontalSpacing(14)
        table.setColumnStretch(0, 1)
        table.addWidget(section("Paris criteria"), 0, 0)
        for position, heading in enumerate(("N:C", "Features"), start=1):
            table.addWidget(text(heading, "small"), 0, position)
        for line, grade in enumerate(rules.grades, start=1):
            features = f"{grade.features} of {len(FEATURES)}" if grade.features else "none"
            for position, content in enumerate((grade.title, _nc_text(grade), features)):
                entry = text(content)
                entry.setToolTip(
                    tooltip(f"{grade.hint}\nN:C is the nucleus's share of the cell's area. It guides; you decide.")
                )
                table.addWidget(entry, line, position)
        layout = column(table, 3, spacing=3)
        self.boxes: dict[str, QCheckBox] = {}
        for name in FEATURES:
            action = context.actions[f"feature:{name}"]
            box = self.boxes[name] = _SavedCheckBox(no_mnemonic(rules.features[name].title))
            box.setToolTip(tooltip(rules.features[name].hint))
            box.clicked.connect(action.trigger)
            layout.addLayout(row(box, STRETCH, text(action.shortcut().toString(), "small")))
        self.setLayout(layout)

    def refresh(self) -> None:
        cells = self._selection.cells
        for name, box in self.boxes.items():
            box.setEnabled(bool(cells))
            box.setChecked(bool(cells) and all(name in cell.features for cell in cells))


class _SavedCheckBox(QCheckBox):
    """A click asks for the change. The tick appears when it has been saved."""

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def nextCheckState(self) -> None:
        pass
