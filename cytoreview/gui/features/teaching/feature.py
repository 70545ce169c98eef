"""Starring cells into sets, the teaching view, and the atlas in the inspector."""

from cytoreview.gui.feature import Command, Feature, Host, Menu, Need, Scene, View
from cytoreview.gui.features.teaching.atlas import Atlas
from cytoreview.gui.features.teaching.dialogs import RenameDialog, StarDialog
from cytoreview.gui.features.teaching.view import TeachingView

_MOST_AT_ONCE = 500  # more is a slip, such as Ctrl+A, and finding their groups would hold up the window


def star(host: Host) -> None:
    selected = len(host.project.selection.ids)
    if selected > _MOST_AT_ONCE:
        host.say(f"Nothing was starred: {selected:,} cells are selected. Star at most {_MOST_AT_ONCE} at a time.")
    elif selected:
        StarDialog(host.widget, host.project)


TEACHING = View(
    "teaching",
    "Teaching",
    "Sets of starred cells and groups, to study and to be quizzed on",
    TeachingView,
    tab=40,
    key="Ctrl+0",
    is_for_reading=True,
    shows_cells=False,  # which turns off every command that changes a cell, as the quiz needs
    hidden_when_blind=True,
    focus=lambda view: view.key_target,
    zoom=TeachingView.zoom,
)

FEATURE = Feature(
    views=[TEACHING],
    commands=[
        Command("star", Menu.CELLS, 140, "Star for teaching…", star, "*", [Need.SELECTION], hidden_when_blind=True),
    ],
    scenes={
        "star": Scene.of_command("star"),
        "rename-set": Scene([lambda host: RenameDialog(host.widget, "Decoy cells", [])]),
    },
    beside_cell=Atlas,
)
