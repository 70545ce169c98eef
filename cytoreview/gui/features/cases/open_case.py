"""The declaration of the case view, and what the commands about its open case share."""

from collections.abc import Callable

from cytoreview.gui.feature import Host, View
from cytoreview.gui.features.cases.view import CaseView
from cytoreview.project.store import Project
from cytoreview.review.cases.worklist import Case


def _build(host: Host) -> CaseView:
    view = CaseView(host.project)
    view.cell_opened.connect(host.show_selected_cell)
    view.panel_switched.connect(host.refresh)
    return view


CASES = View(
    "case",
    "Cases",
    "The worklist: review each case, and sign its report",
    _build,
    tab=10,
    key="Ctrl+8",
    is_for_reading=True,
    shows_cells=True,
    wants_inspector=lambda view: view.wants_inspector,
    side_panel=lambda view: view.form,
    picture=CaseView.picture,
    hidden_when_blind=True,
    focus=lambda view: view.tiles,
    zoom=lambda view, steps: view.tiles.zoom(steps),
    listing=lambda view: view.worklist,
)


def open_case(host: Host) -> Case | None:
    view = host.page(CASES)
    view.form.save()
    view.show_form()  # which says what has come of it, or what is lacking
    view.tiles.setFocus()  # so that the key for the next case is not typed into the form
    return view.worklist.case


def record_step(host: Host, change: Callable[[Project], object]) -> None:
    host.project.session.record(change, host.page(CASES).refresh)
