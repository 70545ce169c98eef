"""What the reader records about a case. Each change is saved by itself."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
from PySide6.QtCore import QEvent, Qt, QTimer, Signal
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QCheckBox, QFormLayout, QFrame, QMenu, QPlainTextEdit

from cytoreview.gui.features.cases.fields import Chooser, VolumeBox
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import (
    STRETCH,
    ActionButton,
    ElidedText,
    button,
    column,
    described,
    frame,
    no_mnemonic,
    private,
    row,
    scrolled,
    section,
    text,
    tooltip,
)
from cytoreview.gui.widgets.keys import key_of
from cytoreview.project.cases import MOST_PICTURES, CaseKey, Notes
from cytoreview.project.details import Specimen
from cytoreview.project.edit import Edit
from cytoreview.project.report_style import ReportStyle
from cytoreview.project.store import Project
from cytoreview.review.cases.contents import describe_contents
from cytoreview.review.cases.suggestion import ADEQUACIES, FINDINGS, SHORT_CATEGORIES, CaseFindings
from cytoreview.review.cases.terms import SPECIMEN_TYPES, describe_date
from cytoreview.review.cases.worklist import Case
from cytoreview.wording import local_time

_ABOUT_THE_WAIVER = (
    "The model cannot judge these cells. Tick this if you have looked through them, or accept the risk, without "
    "labelling each. The report says that you did."
)
# Three abbreviations that are one letter apart are too easily mistaken.
_CHOICES = SHORT_CATEGORIES | {
    "nhguc": "NHGUC: negative",
    "shguc": "SHGUC: suspicious",
    "hguc": "HGUC: high-grade carcinoma",
}
_TYPING_MS = 700


def _describe_identity(case: Case) -> str:
    patient = case.patient
    specimen = case.specimen
    born = f"born {describe_date(patient.birth_date)}" if patient.birth_date else ""
    collected = f"collected {describe_date(specimen.collected)}" if specimen.collected else ""
    lines = [", ".join(filter(None, [patient.name, born])), ", ".join(filter(None, [specimen.accession, collected]))]
    return "\n".join(filter(None, [*lines, specimen.history]))


def _describe_progress(case: Case) -> str:
    record = case.record
    if record.is_in_conflict:
        return "No signature is in force. To settle the conflict, amend the case and sign it again."
    if signed := record.signed:
        sentence = f"Signed by {signed.reader} on {local_time(signed.time)}."
        return f"{sentence} The case has changed since: read it again, and amend it." if case.change else sentence
    if record.signings:
        return (
            f"Being amended: {record.notes.amendment.rstrip('.')}. The last signed report stays in force until this is "
            "signed."
        )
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
        self._actions = actions
        self._notes = Notes()
        self._specimen = Specimen()
        self._is_filling = False
        self._saving = 0
        self.setObjectName("rightPanel")
        self.setFixedWidth(312)
        self.kind = Chooser("Type", "Not recorded", SPECIMEN_TYPES)
        # The key that leads here, if it is pressed twice, must not pick "Catheterised".
        self.kind.ignored_key = actions["edit_case"].shortcut()
        self.adequacy = Chooser("Adequacy", "Not recorded", ADEQUACIES)
        self.volume = VolumeBox()
        self.category = Chooser("Category", "Not chosen yet", _CHOICES)
        self.findings = {key: QCheckBox(title) for key, title in FINDINGS.items()}
        self.comment = described(QPlainTextEdit(tabChangesFocus=True), "Comment")
        self.comment.setFixedHeight(104)
        self.suggestion = text(role="strong")
        self.reasons = text(role="small", wrap=True)
        self.waiver = QCheckBox("Waive the unfamiliar cells")
        self.waiver.setToolTip(tooltip(_ABOUT_THE_WAIVER))
        self.waiver.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.waiver.clicked.connect(self._save_waiver)
        self._unfamiliar_digest = ""
        self.identity = private(text(wrap=True))
        self.phrases = button("Stock phrases", self._offer_phrases, "link")
        self.pictures = ElidedText(role="small", keep_end=False)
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
        comment = column(row(section("Comment"), STRETCH, self.phrases), self.comment, self.pictures, spacing=2)
        fields = column(column(form, self.contents, spacing=4), category, comment, noted, STRETCH, spacing=10)
        self._fields = frame(fields)
        self.pass_on = ActionButton(actions["pass_on"], "Pass on")
        self.sign = ActionButton(actions["sign"], role="primary")
        self.amend = ActionButton(actions["amend"])
        self.preview = ActionButton(actions["preview"], "Preview")
        self.report = ActionButton(actions["report"], "Save the report…")
        self.details = ActionButton(actions["details"], "Details…", "link")
        heading = row(section("Specimen"), STRETCH, self.details)
        buttons = row(self.preview, self.report, STRETCH, self.pass_on, self.amend, self.sign, spacing=6)
        self.setLayout(
            column(
                scrolled(column(heading, self.identity, self._fields, spacing=4, margins=(12, 8, 12, 4))),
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
            self._specimen = case.specimen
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
        self.preview.setVisible(not record.is_frozen)
        self.amend.setVisible(record.is_frozen)
        self.report.setVisible(record.is_frozen)
        self.identity.setText(_describe_identity(case))
        self.identity.setVisible(bool(self.identity.text()))
        self.pictures.setText(
            f"Pictures: {len(record.notes.pictures)} of {MOST_PICTURES}. "
            f"{key_of(self._actions['report_picture'])} adds the selected cell."
        )
        self.status.setText(_describe_progress(case))

    def save(self) -> None:
        self._typing.stop()
        if self._is_filling or (key := self._key) is None:
            return
        before = self._notes
        reader = self._session.reader
        category = self.category.currentData()
        shown = {
            "adequacy": self.adequacy.currentData(),
            "category": category,
            "findings": tuple(name for name, box in self.findings.items() if box.isChecked()),
            "comment": self.comment.toPlainText(),
        }
        if category != before.category:
            shown["chosen_by"] = reader if category else ""
        # Only what changed here, so that a colleague's entry in another field stays.
        changes = {name: value for name, value in shown.items() if value != getattr(before, name)}
        if changes:
            self._record(key, changes)
        self._save_specimen(key)

    def _save_specimen(self, key: CaseKey) -> None:
        shown = {"specimen_type": self.kind.currentData(), "volume_ml": self.volume.value() or None}
        changes = {name: value for name, value in shown.items() if value != getattr(self._specimen, name)}
        if not changes:
            return
        self._specimen = msgspec.structs.replace(self._specimen, **changes)
        if self._notes.kind or self._notes.volume_ml:  # from before format 7. They would show through a cleared field.
            self._record(key, {"kind": "", "volume_ml": None})
            changes = shown

        def save(edit: Edit) -> None:
            edit.set_specimen_details(key, **changes)

        self._saving += 1
        self._session.edit("Record a case's details", save, lambda _: self._ended(), self._ended)

    def _offer_phrases(self) -> None:
        def offer(style: ReportStyle) -> None:
            menu = QMenu(self)
            for phrase in style.phrases:
                menu.addAction(no_mnemonic(phrase), partial(self._add_phrase, phrase))
            menu.addSeparator()
            menu.addAction(self._actions["report_style"])
            menu.aboutToHide.connect(menu.deleteLater)
            menu.popup(self.phrases.mapToGlobal(self.phrases.rect().bottomLeft()))

        self._session.ask(self, Project.report_style, offer, "The stock phrases cannot be read")

    def _add_phrase(self, phrase: str) -> None:
        typed = self.comment.toPlainText()
        self.comment.moveCursor(QTextCursor.MoveOperation.End)
        self.comment.insertPlainText(f" {phrase}" if typed[-1:].strip() else phrase)
        self.comment.setFocus()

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

    def _fill(self) -> None:
        notes = self._notes
        self._is_filling = True
        self.kind.choose(self._specimen.specimen_type)
        self.adequacy.choose(notes.adequacy)
        self.category.choose(notes.category)
        if self.volume.value() != (self._specimen.volume_ml or 0):
            self.volume.setValue(self._specimen.volume_ml or 0)
        self._specimen = msgspec.structs.replace(self._specimen, volume_ml=self.volume.value() or None)  # as rounded
        for name, tick in self.findings.items():
            tick.setChecked(name in notes.findings)
        if self.comment.toPlainText() != notes.comment:
            self.comment.setPlainText(notes.comment)
        self._notes = replace(notes, comment=self.comment.toPlainText())
        self._is_filling = False
