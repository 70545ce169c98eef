"""The gallery, and the Label menu's aids, which choose cells for it."""

from collections.abc import Callable

from cytoreview.gui.feature import Command, Feature, Host, Menu, Need, View, child_of
from cytoreview.gui.features.gallery.aids import LabelAids
from cytoreview.gui.features.gallery.view import GalleryView


def _build(host: Host) -> GalleryView:
    view = GalleryView(host.project)
    view.cell_opened.connect(host.show_selected_cell)
    return view


GALLERY = View(
    "gallery",
    "Gallery",
    "Filter, sort and label many cells at once",
    _build,
    tab=30,
    key="Ctrl+2",
    is_for_reading=True,
    shows_cells=True,
    picture=GalleryView.picture,
    is_built_early=True,
    wants_inspector=lambda view: True,
    focus=lambda view: view.tiles,
    zoom=lambda view, steps: view.tiles.zoom(steps),
    show_cells=GalleryView.show_only,
)


def _aid(method: Callable[[LabelAids], object]) -> Callable[[Host], None]:
    def run(host: Host) -> None:
        if aids := child_of(host.project.session, LabelAids):
            method(aids)

    return run


def _show_group(host: Host) -> None:
    context = host.project
    cell = context.selection.cell
    group = context.session.worksheets.group_of(cell) if cell else None
    if group is None:
        host.say("This cell is in no group.")
        return
    host.show_cells(group.cell_ids, f"A group. {'. '.join(group.findings)}.")
    context.selection.select(group.cell_ids[::-1])


# fmt: off
FEATURE = Feature(
    views=[GALLERY],
    commands=[
        Command("queue", Menu.LABEL, 300, "Label what teaches most", _aid(LabelAids.queue), "Ctrl+L", [Need.IMAGES],
                hidden_when_blind=True),
        Command("suggest", Menu.LABEL, 310, "Review confident suggestions", _aid(LabelAids.suggest), "Ctrl+G",
                [Need.MODEL], hidden_when_blind=True),
        Command("strike", Menu.LABEL, 320, "Strike the suggestion", _aid(LabelAids.strike), "X", view=GALLERY.name,
                hidden_when_blind=True),
        Command("accept", Menu.LABEL, 330, "Accept the page", _aid(LabelAids.accept), "Y", view=GALLERY.name,
                hidden_when_blind=True),
        Command("alike", Menu.LABEL, 340, "Find cells like this one", _aid(LabelAids.alike), "K", [Need.ONE_CELL]),
        Command("select_group", Menu.LABEL, 345, "Select this cell's whole group", _show_group, "Shift+J",
                [Need.ONE_CELL]),
        Command("check", Menu.LABEL, 350, "Check these labels", _aid(LabelAids.check), needs=[Need.MODEL],
                hidden_when_blind=True),
    ],
    on_open=lambda host: LabelAids(host, GALLERY),
)
# fmt: on
