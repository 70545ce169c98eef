"""The view that compares, and the commands that add to it."""

from collections.abc import Sequence

import numpy as np

from cytoreview.gui.feature import Command, Feature, Host, Menu, Need, View
from cytoreview.gui.features.compare.exhibit import Exhibit
from cytoreview.gui.features.compare.view import MOST_EXHIBITS, CompareView
from cytoreview.gui.tasks.latest import latest
from cytoreview.project.records import Image
from cytoreview.review.cases.suggestion import worst_first
from cytoreview.review.project_view import ProjectView

_WORST_CELLS = 50

COMPARE = View(
    "compare",
    "Compare",
    "Cells, fields or specimens side by side, at one scale",
    lambda host: CompareView(host.project),
    tab=35,
    is_for_reading=True,
    zoom=CompareView.zoom,
    picture=CompareView.picture,
)


def _add(host: Host, exhibits: Sequence[Exhibit]) -> None:
    view = host.page(COMPARE)
    view.add(exhibits)
    if len(view.panels) > 1:
        host.show_view(COMPARE.name)
    else:
        host.say("Added to Compare. Add a second one, and they open side by side.")


def _add_cells(host: Host) -> None:
    cells = host.project.session.snapshot.columns.cells(host.project.selection.ids[:MOST_EXHIBITS])
    _add(host, [Exhibit("cell", cell.image_id, (cell.id,)) for cell in cells])
    if len(host.project.selection.ids) > MOST_EXHIBITS:
        host.say(f"Only {MOST_EXHIBITS} can be compared, so the others were left out.")


def _add_field(host: Host) -> None:
    if image := host.project.selection.image:
        _add(host, [Exhibit("field", image.id)])


def _specimen_of(view: ProjectView, image: Image) -> Exhibit:
    snapshot = view.snapshot
    images = [each for each in snapshot.images.values() if each.slide == image.slide]
    ids = np.concatenate([snapshot.cells_of(each.id).ids for each in images])
    ids = worst_first(view.worksheets, view.score_table, ids[snapshot.are_usually_shown(ids)])
    return Exhibit("specimen", images[0].id, tuple(ids[:_WORST_CELLS].tolist()))


def _add_specimen(host: Host) -> None:
    context = host.project
    view = context.session.view()
    if image := context.selection.image:
        latest(
            host.page(COMPARE), context.searches, lambda: [_specimen_of(view, image)], lambda found: _add(host, found)
        )


# fmt: off
FEATURE = Feature(
    views=[COMPARE],
    commands=[
        Command("compare_cells", Menu.VIEW, 240, "Compare the selected cells", _add_cells, "Shift+C", [Need.SELECTION],
                submenu="Side by side"),
        Command("compare_field", Menu.VIEW, 241, "Compare the open field", _add_field, "Shift+F", [Need.IMAGES],
                submenu="Side by side"),
        Command("compare_specimen", Menu.VIEW, 242, "Compare the open specimen", _add_specimen, "Shift+P",
                [Need.IMAGES], submenu="Side by side", hidden_when_blind=True),
    ],
)
# fmt: on
