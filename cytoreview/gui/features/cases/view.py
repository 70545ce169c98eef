"""The case view: the worklist, and the open case's cells, the most suspicious first."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QEvent, QRectF, Signal
from PySide6.QtGui import QAction, QImage, QPainter
from PySide6.QtWidgets import QApplication, QStackedWidget, QWidget

from cytoreview.errors import explain
from cytoreview.gui.cells.cell_tiles import CellTiles
from cytoreview.gui.cells.grid import CellGrid
from cytoreview.gui.cells.in_place import InPlace
from cytoreview.gui.cells.other_types import OtherTypesLink
from cytoreview.gui.cells.saved_picture import picture_of_selected
from cytoreview.gui.cells.tools import panel_switch, tile_tools
from cytoreview.gui.features.cases.details_dialog import DetailsDialog
from cytoreview.gui.features.cases.form import CaseForm
from cytoreview.gui.features.cases.group_tiles import GroupTiles
from cytoreview.gui.features.cases.history_strip import HistoryStrip
from cytoreview.gui.features.cases.image_checker import ImageChecker
from cytoreview.gui.features.cases.ranking import Ranked, Ranker
from cytoreview.gui.features.cases.summary import CaseSummary
from cytoreview.gui.features.cases.worklist import Worklist
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.order import Order
from cytoreview.gui.state.panels import WORKLIST
from cytoreview.gui.tasks.latest import latest
from cytoreview.gui.widgets.basic import (
    ActionButton,
    Aside,
    Banner,
    ElidedText,
    EmptyState,
    button,
    column,
    frame,
    row,
)
from cytoreview.gui.widgets.keys import with_key
from cytoreview.project.cases import CaseKey, CaseRecord
from cytoreview.project.cell_columns import Ids
from cytoreview.project.records import Cell
from cytoreview.project.snapshot import NO_IDS
from cytoreview.review.cases.cautions import Caution
from cytoreview.review.cases.count_text import describe_shown
from cytoreview.review.cases.history import Visit
from cytoreview.review.cases.rank_text import describe_probability
from cytoreview.review.cases.signed import images_by_case
from cytoreview.review.cases.suggestion import (
    CaseFindings,
    describe_signatures,
)
from cytoreview.review.cases.worklist import Case
from cytoreview.review.crop_boxes import Box, group_box
from cytoreview.review.first_look.priority import describe_rank
from cytoreview.review.scores import mismatch_warnings
from cytoreview.review.trust import describe_other_threshold
from cytoreview.wording import counted, not_across

# The command that mends what a caution warns of.
_REMEDIES = {
    "unfamiliar": "recalibrate",
    "unfamiliar cells": "recalibrate",
    "drawn model": "train",
    "not screened": "screen",
    "unreadable": "import_files",
    "no image": "import_files",
    "no cells": "find",
    "unscored": "score",
    "left out": "notebook",
}
_MOST_REMEDIES = 2


def _weighty_cautions(case: Case) -> list[Caution]:
    """The form already speaks of the other kinds."""
    return [each for each in case.cautions if each.is_about_the_images or each.kind in _REMEDIES]


class CaseView(QWidget):
    cell_opened = Signal()
    panel_switched = Signal()  # between the inspector and the form

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._painter = CellTiles(context)
        self._groups = GroupTiles()
        self._cells_shown = NO_IDS  # with those inside closed groups
        self._is_new_list = True
        self._ranked_for: object = None
        self._ranker = Ranker()
        self._asked_for = context.selection.open_case  # before the worklist is there
        self.worklist: Worklist = Worklist()
        self.form: CaseForm = CaseForm(context)
        self.checker: ImageChecker = ImageChecker(context, self)
        self.name = ElidedText(role="title")
        self._details = Aside()
        self.banner = Banner()
        self.history = HistoryStrip(context)
        self.tiles = CellGrid(
            "The case's cells, most suspicious first",
            context.preferences,
            self._paint_tile,
            self._describe_tile,
        )
        self.other_types = OtherTypesLink(context)
        self.summary = CaseSummary(context, self.other_types.button)
        self._wants_form = False
        self.to_form = button("", self._switch_panel, "slim")
        heading = row(
            panel_switch(context, "list_panel", WORKLIST, "dock-left"),
            self.name,
            self._details,
            tile_tools(context),
            self.to_form,
            margins=(6, 1, 6, 2),
        )
        heading.setStretchFactor(self._details, 1)
        self._top = frame(heading, "topBar")
        advice = "Find the cells on its images. Or open one in the Slide view, and click its nuclei."
        self._empty = EmptyState("target", "No cell to show", advice, ActionButton(context.actions["find"]))
        self._pages = QStackedWidget()
        self._pages.addWidget(frame(column(self.tiles, margins=(6, 6, 0, 0))))
        self._pages.addWidget(self._empty)
        self.in_place = InPlace(context)
        pictures = self.in_place.beside(self._pages)
        middle = column(self._top, self.banner, self.history, pictures, self.summary, spacing=0)
        middle.setStretchFactor(pictures, 1)
        self.setLayout(row(self.worklist, middle, spacing=0))
        context.tile_outlines.loaded.connect(self.tiles.repaint_cell)
        self.tiles.hovered.connect(self._painter.hover)
        self.tiles.picked.connect(self._show_cell)
        context.panels.changed.connect(self._fold)
        self.tiles.picked.connect(context.selection.select)
        self.tiles.opened.connect(self._open_tile)
        self.history.details_wanted.connect(self._edit_details)
        self.history.case_wanted.connect(self.open_key)
        context.session.cells_changed.connect(self._note_edits)
        for signal in (self.worklist.opened, self.form.saved, self.checker.progressed, context.session.cells_changed):
            signal.connect(self.refresh)
        for signal in (self.worklist.rows.clicked, self.worklist.found):
            signal.connect(self._focus_tiles)
        context.session.project_changed.connect(self._start_again)
        context.selection.types_shown_changed.connect(self._start_again)
        context.selection.changed.connect(self._follow_selection)
        context.selection.case_wanted.connect(self.open_key)
        for signal in (
            context.pictures.crops_ready,
            context.outlines.toggled,
            context.overlay.changed,
        ):
            signal.connect(self._repaint)

    def showEvent(self, event: QEvent) -> None:
        self._context.selection.follow(self, lambda: self.tiles.order, self._groups.cells_of)
        self._fold()
        self._start_again()

    def hideEvent(self, event: QEvent) -> None:
        self._context.selection.unfollow(self)
        self.form.hide()

    @property
    def wants_inspector(self) -> bool:
        """A small screen has room for that or for the form, and not for both."""
        return self._context.panels.is_roomy or not self._wants_form

    def show_form(self) -> None:
        self._context.panels.show_picture_only(False)
        self._want_form(True)

    def go_to_form(self) -> None:
        self.show_form()
        self.form.setFocus()

    def picture(self, with_marks: bool, then: Callable[[QImage], object]) -> None:
        cell = self._context.selection.cell
        picture_of_selected(self._context, with_marks, then, self._group_box(cell) if cell else None)

    def _switch_panel(self) -> None:
        if self._wants_form:
            self._show_cell()
            self._focus_tiles()
        else:
            self.go_to_form()

    def _show_cell(self) -> None:
        self._want_form(False)

    def _want_form(self, is_wanted: bool) -> None:
        if is_wanted != self._wants_form:
            self._wants_form = is_wanted
            self._fold()
            self.panel_switched.emit()

    def _fold(self) -> None:
        panels = self._context.panels
        self.worklist.setVisible(panels.is_open(WORKLIST))
        self._top.setVisible(not panels.is_picture_only)
        self.summary.setVisible(not panels.is_picture_only)
        has_form = (self._wants_form or panels.is_roomy) and not panels.is_picture_only
        self.form.setVisible(has_form and self.isVisible())
        self.to_form.setVisible(not panels.is_roomy)
        if self._wants_form:
            self.to_form.setText("Back to the cell")
        else:
            self.to_form.setText(with_key("Diagnosis", self._context.actions["edit_case"]))

    def refresh(self) -> None:
        if not self.isVisible():
            return
        context = self._context
        session = self._context.session
        self._drop_deleted()
        wanted = self._wanted_key()
        if self._ranked_for and wanted != self._ranked_for:  # until the new case is here, no key may reach the last
            self._ranked_for = None
            if self.form.isAncestorOf(QApplication.focusWidget() or self):
                self._focus_tiles()
            self.tiles.set_order(Order(NO_IDS))
            context.selection.select([])

        def rank(records: dict[CaseKey, CaseRecord]) -> None:
            view = session.view()
            checks = self.checker.checks()
            shown = None if self._is_new_list else self.worklist.cases
            latest(
                self, context.searches, lambda: self._ranker.rank(view, records, checks, wanted, shown), show, failed
            )

        def show(ranked: Ranked | None) -> None:
            if ranked and self.isVisible() and wanted == self._wanted_key():
                self._show(ranked)

        def failed(error: Exception) -> None:
            session.failed.emit("The cases cannot be shown", explain(error))

        session.ask(self, lambda project: project.cases.records(), rank, failed)

    def open_key(self, key: CaseKey) -> bool:
        """Says whether there is such a case."""
        if key not in images_by_case(self._context.session.snapshot) and key not in self._context.signatures.keys:
            return False
        self._asked_for = key
        self.refresh()
        return True

    def _wanted_key(self) -> CaseKey | None:
        if self._asked_for:
            return self._asked_for
        return self.worklist.case.key if self.worklist.case else None

    def _note_edits(self) -> None:
        self._ranker.note_edits(self._context.session.last_edited_images)

    def _edit_details(self, visit: Visit) -> None:
        DetailsDialog(self, self._context, visit.key, visit.specimen)

    def toggle_group(self) -> None:
        """Opens the selected group into its nuclei, or closes the group of the selected nucleus."""
        context = self._context
        cell = context.selection.cell
        group = self._groups.group_of(cell.id) if cell else 0
        if cell is None or not group:
            context.editor.said.emit("This cell is in no group.")
        elif self._groups.toggle(context.session.snapshot, group):
            self.tiles.set_order(Order(context.session.snapshot.present(self._groups.tiles)))
            context.selection.select([self._groups.tile_of(cell.id)])
        else:
            context.editor.said.emit("This group stays open, since its nuclei have different labels.")

    def _open_tile(self) -> None:
        cell = self._context.selection.cell
        if cell and len(self._groups.members(cell.id)):
            self.toggle_group()
        else:
            self.cell_opened.emit()

    def _start_again(self) -> None:
        self._is_new_list = self._is_new_list or not self._context.jobs.is_quiet
        self.refresh()

    def _drop_deleted(self) -> None:
        present = self._context.session.snapshot.present(self.tiles.order.ids)
        if len(present) < len(self.tiles.order):
            self.tiles.set_order(Order(present))
        self._repaint()

    def _show_tiles(self, case: Case, found: CaseFindings, groups: Ids) -> None:
        """While the case has the same cells, they keep their places, so that nothing jumps under the reader's keys."""
        snapshot = self._context.session.snapshot
        selection = self._context.selection
        is_another_case = self._ranked_for != case.key
        ids = found.ranked
        if selection.shows_all_types:
            ids = np.concatenate([ids, found.set_aside])
            groups = np.pad(groups, (0, len(found.set_aside)))
        is_present = np.isin(ids, snapshot.present(ids))
        ids = ids[is_present]
        groups = groups[is_present]
        if is_another_case:
            self._groups.start_again()
        if not (is_another_case or self._is_new_list) and len(ids) == len(self._cells_shown):
            earlier_places = Order(self._cells_shown).positions(ids)
            if len(earlier_places) == len(ids):
                in_earlier_order = np.argsort(earlier_places)
                ids = ids[in_earlier_order]
                groups = groups[in_earlier_order]
        has_grown = len(ids) > len(self._cells_shown)
        self._cells_shown = ids
        self._groups.arrange(snapshot, ids, groups)
        if np.array_equal(self._groups.tiles, self.tiles.order.ids) and not (is_another_case or self._is_new_list):
            return
        self.tiles.set_order(Order(self._groups.tiles))
        if not is_another_case and selection.cell and not len(self.tiles.order.positions(selection.ids)):
            selection.select([self._groups.tile_of(selection.cell.id)])
        if is_another_case or not len(self.tiles.order.positions(selection.ids)):
            selection.select([])
            if not selection.next_unlabelled():
                selection.select(self.tiles.order.ids[:1])
        elif has_grown:  # new cells may have pushed the selected one out of sight
            self.tiles.scroll_to(int(self.tiles.order.positions(selection.ids)[-1]))

    def _show(self, ranked: Ranked) -> None:
        case = ranked.case
        found = ranked.findings
        session = self._context.session
        scores = self._context.session.model.scores
        self.worklist.show_cases(ranked.cases, case, is_same_list=ranked.is_same_list and self._asked_for is None)
        self._asked_for = None
        self._context.selection.open_case = case.key
        self._show_tiles(case, found, ranked.groups)
        if self._ranked_for != case.key and not self.form.isAncestorOf(QApplication.focusWidget() or self):
            self._want_form(case.record.is_frozen)  # which shows its signature
        self._is_new_list = False
        self._ranked_for = case.key
        self.name.setText(case.patient.name or case.name)
        self.history.show_history(ranked.history)
        self.banner.show_messages(self._warnings(ranked), self._remedies(case))
        self._pages.setCurrentIndex(0 if len(self.tiles.order) else 1)
        if not ranked.is_same_list:
            self.checker.check([image for each in ranked.cases for image in each.images])
        self.checker.check_first(case.images)
        order = "most suspicious first" if scores or not session.scheme.is_paris else "highest priority first"
        shown = describe_shown(case, len(self._cells_shown))
        facts = [case.status, counted(len(case.images), "image"), f"{shown}, {order}"]
        self._details.setText(" · ".join(filter(None, [case.specimen.accession, describe_probability(case), *facts])))
        self.other_types.show_count(len(found.set_aside))
        self.summary.show_case(case, found)
        self.form.show_case(case, found)
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)  # the new text may leave the tiles less room
        self._follow_selection()
        self.worklist.show_waiting(ranked.waiting)
        if ranked.waiting:
            self.refresh()

    def _warnings(self, ranked: Ranked) -> list[str]:
        case = ranked.case
        scores = self._context.session.model.scores
        warnings = []
        if case.record.is_in_conflict:
            signatures = describe_signatures(case.record.signings_made_apart)
            warnings.append(f"Signed differently in two copies: {signatures}.")
        if case.change:
            warnings.append(f"Changed since signing: {case.change.words}.")
        warnings += [each.sentence for each in _weighty_cautions(case)]
        if category := case.record.notes.category:
            warnings += ranked.history.history.notices(category)
        elif suggested := ranked.findings.suggestion.category:
            warnings += [f"With the suggested category: {each}" for each in ranked.history.history.notices(suggested)]
        if scores:
            warnings += mismatch_warnings(scores.card, list(case.images))
            settings = self._context.session.snapshot.settings
            warnings += describe_other_threshold(scores.card, settings.threshold, settings.prevalence)
        if len({bool(image.mpp) for image in case.images}) > 1:
            warnings.append("Only some of these images have a pixel size, so the cells are not all at one scale.")
        return warnings + ranked.warnings

    def _remedies(self, case: Case) -> list[QAction]:
        commands = [_REMEDIES[each.kind] for each in _weighty_cautions(case) if each.kind in _REMEDIES]
        if case.needs_its_signer:
            commands.insert(0, "amend")
        if len({bool(image.mpp) for image in case.images}) > 1:
            commands.append("pixel_size")
        return [self._context.actions[name] for name in commands[:_MOST_REMEDIES]]

    def _focus_tiles(self) -> None:
        self.tiles.setFocus()

    def _follow_selection(self) -> None:
        if self.isVisible():
            self.tiles.show_selection(self._context.selection.ids)
            cell = self._context.selection.cell
            self.summary.why.setText(self._explain(cell) if cell and self._context.session.scheme.is_paris else "")

    def _explain(self, cell: Cell) -> str:
        if cell.measurements is None:
            return "The selected cell is not measured."
        worksheets = self._context.session.worksheets
        reasons = describe_rank(worksheets.why_it_ranks(cell))
        if len(self._groups.members(cell.id)) and (group := worksheets.group_of(cell)):
            return f"A group of {group.findings[0]}. Its worst nucleus: {reasons}"
        return reasons

    def _describe_tile(self, cell_id: int) -> str:
        session = self._context.session
        cell = session.snapshot.cells[cell_id]
        if len(self._groups.members(cell_id)) and (group := session.worksheets.group_of(cell)):
            hint = "A label key labels all its nuclei. Double-click, or press Enter, to open it."
            return "\n".join(["A group", *group.findings, hint])
        return self._painter.describe(
            cell_id, "A question mark after the N:C ratio means that the outline is unreliable."
        )

    def _repaint(self) -> None:
        self.tiles.viewport().update()

    def _group_box(self, cell: Cell) -> Box | None:
        """What the tile of a closed group shows."""
        session = self._context.session
        members = session.snapshot.present(self._groups.members(cell.id))
        if not len(members):
            return None
        around = session.worksheets.box_around(members)
        return group_box(around, cell, session.image_of(cell), session.snapshot.settings)

    def _paint_tile(self, painter: QPainter, area: QRectF, cell_id: int, selected: bool) -> None:
        cell = self._context.session.snapshot.cells[cell_id]
        self._painter.paint(painter, area, cell_id, selected, self._group_box(cell), self._remark(cell, selected))

    def _remark(self, cell: Cell, selected: bool) -> str:
        session = self._context.session
        if self.worklist.case and cell.uid in self.worklist.case.record.notes.pictures:
            return "Report"
        if cell.label and not cell.is_disputed and not session.snapshot.are_reviewed(np.array([cell.id]))[0]:
            return "Not confirmed"
        if members := len(session.snapshot.present(self._groups.members(cell.id))):
            return f"{members:,} nuclei"
        measured = cell.measurements
        if measured is None or measured.nc_ratio is None or not self._painter.shows_numbers(cell.id, selected):
            return ""
        doubt = "?" if measured.flags else ""
        return f"N:C {not_across(measured.nc_ratio, 2, session.rules.nc_marks)}{doubt}"
