"""The tools that every view of cells has in its top bar."""

from PySide6.QtWidgets import QLayout, QWidget

from cytoreview.gui.state.context import Context
from cytoreview.gui.state.panels import IN_PLACE, INSPECTOR
from cytoreview.gui.widgets.basic import row
from cytoreview.gui.widgets.tool_buttons import ActionTool, MenuTool, SwitchTool, divider

PICTURE_COMMANDS = ("save_picture", "save_plain_picture", "copy_picture", "copy_plain_picture")
COMPARE_COMMANDS = ("compare_cells", "compare_field", "compare_specimen")


def panel_switch(context: Context, command: str, panel: str, picture: str) -> SwitchTool:
    panels = context.panels
    return SwitchTool(context.actions[command], picture, lambda: panels.is_open(panel), panels.changed)


def mark_tools(context: Context) -> list[QWidget]:
    actions = context.actions
    outlines = context.outlines
    overlay = context.overlay
    return [
        SwitchTool(actions["outlines"], "vector-circle", lambda: outlines.visible, outlines.toggled),
        SwitchTool(actions["numbers"], "label-percent-outline", lambda: overlay.shows_all_numbers, overlay.changed),
    ]


def viewing_tools(context: Context) -> list[QWidget]:
    actions = context.actions
    display = context.display
    return [
        SwitchTool(actions["display"], "brightness-6", lambda: display.is_adjusted, display.changed),
        MenuTool("compare", "Compare side by side", [actions[name] for name in COMPARE_COMMANDS]),
        MenuTool("content-save-outline", "Save or copy this picture", [actions[name] for name in PICTURE_COMMANDS]),
        ActionTool(actions["picture_only"], "fullscreen"),
    ]


def inspector_switch(context: Context) -> SwitchTool:
    return panel_switch(context, "inspector_panel", INSPECTOR, "dock-right")


def zoom_tools(context: Context) -> list[QWidget]:
    actions = context.actions
    return [
        ActionTool(actions["zoom_out"], "magnify-minus-outline"),
        ActionTool(actions["zoom_in"], "magnify-plus-outline"),
    ]


def tile_tools(context: Context) -> QLayout:
    """For a grid of tiles."""
    in_place = panel_switch(context, "in_place", IN_PLACE, "map-marker-radius-outline")
    return row(*zoom_tools(context), *mark_tools(context), in_place, divider(), *viewing_tools(context), spacing=1)
