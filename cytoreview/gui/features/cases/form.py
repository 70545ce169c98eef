"""What the reader records about a case. Each change is saved by itself."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QEvent, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QFrame, QPlainTextEdit, QSizePolicy

from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import (
    STRETCH,
    ActionButton,
    DecimalBox,
    column,
    described,
    frame,
    row,
    scrolled,
    section,
    text,
    tooltip,
)
from cytoreview.project.cases import CaseKey, Notes
from cytoreview.project.store import Project
from cytoreview.review.cases.contents import describe_contents
from cytoreview.review.cases.suggestion import ADEQUACIES, FINDINGS, KINDS, SHORT_CATEGORIES, CaseFindings
from cytoreview.review.cases.worklist import Case
from cytoreview.wording import local_time

_ABOUT_THE_WAIVER = (
    "The model cannot judge these cells. Tick this if you have looked through them, or accept the risk, without "
    "labelling each. The report says that you did."
)
_TYPING_MS = 700
_LONGEST_COMMENT = 1500  # characters, which fit the report's two pages


class _Chooser(QComboBox):
    """With the focus, a letter picks its entry: A for Atypical must not open the previous case."""

    def __init__(self, name: str, blank: str, choices: Mapping[str, str]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # after a click, letters are still commands
        for key, title in {"": blank, **choices}.items():
            self.addItem(title, key)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            is_plain = not event.modifiers() & ~Qt.KeyboardModifier.ShiftModifier
            if is_plain and event.text().isalpha():
                event.accept()
                return True
        return super().event(event)


def _describe_progress(case: Case) -> str:
    record = case.record
    if record.is_in_conflict:
        return "No signature stands. To settle the conflict, amend the case and sign it again."
    if signed := record.signed:
        sentence = f"Signed by {signed.reader} on {local_time(signed.time)}."
        return f"{sentence} The case has changed since: read it again, and amend it." if case.change else sentence
    if record.signings:
        return f"Being amended: {record.notes.amendment} The last signed report stands until this is signed."
    if passed := record.passed:
        return f"Passed on by {passed.reader} on {local_time(passed.time)}."
    return ""


class CaseForm(QFrame):
    saved = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._session = context.session
        actions = context.actions
        self._key: CaseKey | None = None
        self._notes = Notes()
        self._is_filling = False
        self._saving = 0
        self.setObjectName("rightPanel")
        self.setFixedWidth(312)
        self.kind = _Chooser("Type", "Not recorded", KINDS)
        self.adequacy = _Chooser("Adequacy", "Not recorded", ADEQUACIES)
        self.volume = described(DecimalBox(decimals=1, maximum=5000, suffix=" mL"), "Volume")
        self.volume.setSpecialValueText("Not recorded")
        self.category = _Chooser("Category", "Not chosen yet", SHORT_CATEGORIES)
        self.findings = {key: QCheckBox(title) for key, title in FINDINGS.items()}
        self.comment = described(QPlainTextEdit(placeholderText="Comment", tabChangesFocus=True), "Comment")
        self.comment.setMinimumHeight(56)
        self.comment.setMaximumHeight(320)
        self.comment.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.suggestion = text(role="strong")
        self.reasons = text(role="small", wrap=True)
        self.waiver = QCheckBox("Waive the unfamiliar cells")
        self.waiver.setToolTip(tooltip(_ABOUT_THE_WAIVER))
        self.waiver.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.waiver.clicked.connect(self._save_waiver)
        self._unfamiliar_digest = ""
        self.contents = text(role="small", wrap=True)
        self.status = text(role="small", wrap=True)
        for tick in self.findings.values():
            tick.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        form = QFormLayout()
        form.setVerticalSpacing(4)
        for title, field in (("Type", self.kind), ("Volume", self.volume), ("Adequacy", self.adequacy)):
            form.addRow(title, field)
        category = column(
            section("Paris category"), self.suggestion, self.reasons, self.waiver, self.category, spacing=4
        )
        noted = column(section("Also noted"), *self.findings.values(), spacing=4)
        fields = column(
            column(section("Specimen"), form, self.contents, spacing=4),
            category,
            noted,
            self.comment,
            STRETCH,
            spacing=12,
        )
        fields.setStretchFactor(self.comment, 100)
        self._fields = frame(fields)
        self.pass_on = ActionButton(actions["pass_on"], "Pass on")
        self.sign = ActionButton(actions["sign"], role="primary")
        self.amend = ActionButton(actions["amend"])
        buttons = row(
            ActionButton(actions["report"], "Report…"), STRETCH, self.pass_on, self.amend, self.sign, spacing=6
        )
        self.setLayout(
            column(
                scrolled(column(self._fields, margins=(12, 12, 12, 4))),
                column(self.status, buttons, margins=(12, 0, 12, 10)),
                margins=(1, 0, 0, 0),
            )
        )
        self.setFocusProxy(self.kind)
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self._typing.timeout.connect(self.save)
        for signal in (
            *(each.currentIndexChanged for each in (self.kind, self.adequacy, self.category)),
            *(each.toggled for each in self.findings.values()),
        ):
            signal.connect(self.save)
        for signal in (self.volume.valueChanged, self.comment.textChanged):
            signal.connect(self._typed)

    def show_case(self, case: Case, found: CaseFindings) -> None:
        suggestion = found.suggestion
        key = case.key
        record = case.record
        if key != self._key:
            self.save()
        if key != self._key or not (self._saving or self._typing.isActive()):
            self._key = key
            self._notes = record.notes
            self._fill()
        self.suggestion.setText(
            f"Suggests: {SHORT_CATEGORIES[suggestion.category]}" if suggestion.category else "No suggestion"
        )
        self.contents.setText(describe_contents(case.counts, case.untyped, case.obscured, case.out_of_focus))
        self.reasons.setText(" ".join(suggestion.reasons))
        self._unfamiliar_digest = found.unfamiliar.digest
        self.waiver.setVisible(found.unfamiliar.undecided > 0)
        if not self._saving:
            self.waiver.setChecked(bool(found.unfamiliar.waived_by))
        self._fields.setEnabled(not record.is_frozen)
        self.pass_on.setVisible(not record.is_frozen)
        self.sign.setVisible(not record.is_frozen)
        self.amend.setVisible(record.is_frozen)
        self.status.setText(_describe_progress(case))

    def save(self) -> None:
        self._typing.stop()
        if self._is_filling or (key := self._key) is None:
            return
        before = self._notes
        reader = self._session.reader
        category = self.category.currentData()
        shown = {
            "kind": self.kind.currentData(),
            "adequacy": self.adequacy.currentData(),
            "category": category,
            "volume_ml": self.volume.value() or None,
            "findings": tuple(name for name, box in self.findings.items() if box.isChecked()),
            "comment": self.comment.toPlainText(),
        }
        if category != before.category:
            shown["chosen_by"] = reader if category else ""
        # Only what changed here, so that a colleague's entry in another field stays.
        changes = {name: value for name, value in shown.items() if value != getattr(before, name)}
        if changes:
            self._record(key, changes)

    def _save_waiver(self, is_waived: bool) -> None:
        if self._key is None:
            return
        if is_waived:
            self._record(self._key, {"waived_by": self._session.reader, "waived_cells": self._unfamiliar_digest})
        else:
            self._record(self._key, {"waived_by": "", "waived_cells": ""})

    def _record(self, key: CaseKey, changes: Mapping[str, Any]) -> None:
        reader = self._session.reader

        def add_note(project: Project) -> None:
            project.cases.add(key, "note", reader, replace(project.cases.record(key).notes, **changes))

        self._notes = replace(self._notes, **changes)
        self._saving += 1
        self._session.record(add_note, self._ended)

    def hideEvent(self, event: QEvent) -> None:
        self.save()

    def _ended(self) -> None:
        self._saving -= 1
        self.saved.emit()

    def _typed(self) -> None:
        if not self._is_filling:
            self._typing.start()
            if len(self.comment.toPlainText()) > _LONGEST_COMMENT:
                self.status.setText(
                    f"A comment of over {_LONGEST_COMMENT:,} characters may take the report past two pages."
                )

    def _fill(self) -> None:
        notes = self._notes
        self._is_filling = True
        for box, value in ((self.kind, notes.kind), (self.adequacy, notes.adequacy), (self.category, notes.category)):
            box.setCurrentIndex(max(box.findData(value), 0))
        if self.volume.value() != (notes.volume_ml or 0):
            self.volume.setValue(notes.volume_ml or 0)
        for name, tick in self.findings.items():
            tick.setChecked(name in notes.findings)
        if self.comment.toPlainText() != notes.comment:
            self.comment.setPlainText(notes.comment)
        self._notes = replace(notes, comment=self.comment.toPlainText())
        self._is_filling = False
