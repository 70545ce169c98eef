"""Every feature, and what they declare, put in order. The window assembles itself from this."""

from collections.abc import Sequence
from typing import Any

from cytoreview.gui.feature import Command, Menu, View
from cytoreview.gui.features.backups import feature as backups
from cytoreview.gui.features.calibration import feature as calibration
from cytoreview.gui.features.camera import feature as camera
from cytoreview.gui.features.cases import feature as cases
from cytoreview.gui.features.compare import feature as compare
from cytoreview.gui.features.detection import feature as detection
from cytoreview.gui.features.files import feature as files
from cytoreview.gui.features.gallery import feature as gallery
from cytoreview.gui.features.help import feature as help_menu
from cytoreview.gui.features.labelling import feature as labelling
from cytoreview.gui.features.pictures import feature as pictures
from cytoreview.gui.features.quality import feature as quality
from cytoreview.gui.features.screening import feature as screening
from cytoreview.gui.features.slide import feature as slide
from cytoreview.gui.features.study import feature as study
from cytoreview.gui.features.teaching import feature as teaching
from cytoreview.gui.features.team import feature as team
from cytoreview.gui.features.training import feature as training
from cytoreview.gui.features.validation import feature as validation
from cytoreview.gui.features.viewing import feature as viewing
from cytoreview.gui.state.session import Session

FEATURES = (
    files.FEATURE,
    slide.FEATURE,
    gallery.FEATURE,
    compare.FEATURE,
    viewing.FEATURE,
    labelling.FEATURE,
    detection.FEATURE,
    training.FEATURE,
    calibration.FEATURE,
    validation.FEATURE,
    quality.FEATURE,
    study.FEATURE,
    screening.FEATURE,
    cases.FEATURE,
    camera.FEATURE,
    team.FEATURE,
    teaching.FEATURE,
    backups.FEATURE,
    pictures.FEATURE,
    help_menu.FEATURE,
)

VIEWS: dict[str, View[Any]] = {
    view.name: view for view in sorted((view for each in FEATURES for view in each.views), key=lambda view: view.tab)
}
HOME_VIEW = next(view for view in VIEWS.values() if view.show_selected_cell)


def commands_for(session: Session | None, own: Sequence[Command]) -> list[Command]:
    """In the order of the menus. `own` are the window's."""
    commands = [*own, *(_show_view(view, place) for place, view in enumerate(VIEWS.values()))]
    for feature in FEATURES:
        commands += feature.commands
        if session and feature.project_commands:
            commands += feature.project_commands(session)
    return sorted(commands, key=lambda command: (list(Menu).index(command.menu), command.place))


def _show_view(view: View[Any], place: int) -> Command:
    return Command(
        f"view:{view.name}",
        Menu.VIEW,
        place,
        view.title,
        lambda host: host.show_view(view.name),
        view.key,
        submenu="" if view.is_for_reading else "Model",
        hidden_when_blind=view.hidden_when_blind,
    )
