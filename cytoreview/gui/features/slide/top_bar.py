"""The line above the slide: which image this is, and the tools."""

from PySide6.QtWidgets import QFrame

from cytoreview.gui.cells.tools import inspector_switch, mark_tools, panel_switch, viewing_tools
from cytoreview.gui.features.slide.canvas import Canvas
from cytoreview.gui.features.slide.lens_bar import LensBar
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.panels import LIST
from cytoreview.gui.widgets.basic import Aside, ElidedText, row, text
from cytoreview.gui.widgets.tool_buttons import ActionTool, MenuTool, SwitchTool, divider
from cytoreview.project.records import Image
from cytoreview.review.patients import describe_patient

_REGION_COMMANDS = ("draw_search_region", "draw_left_out_region", "search_image", "notebook")


class TopBar(QFrame):
    def __init__(self, context: Context, canvas: Canvas) -> None:
        super().__init__()
        self._session = context.session
        actions = context.actions
        box = canvas.box
        self.setObjectName("topBar")
        self._number = text(role="small")
        self._name = ElidedText(role="strong")
        self._details = Aside()
        self.lenses = LensBar(context, canvas)
        paging = row(
            panel_switch(context, "list_panel", LIST, "dock-left"),
            ActionTool(actions["previous_image"], "chevron-left"),
            self._number,
            ActionTool(actions["next_image"], "chevron-right"),
            spacing=1,
        )
        tools = row(
            self.lenses,
            ActionTool(actions["fit"], "fit-to-screen-outline"),
            divider(),
            *mark_tools(context),
            divider(),
            SwitchTool(actions["measure_length"], "ruler", lambda: box.tool == "ruler", box.tool_changed),
            MenuTool("lasso", "Regions", [actions[name] for name in _REGION_COMMANDS]),
            ActionTool(actions["note"], "note-plus-outline"),
            divider(),
            *viewing_tools(context),
            inspector_switch(context),
            spacing=1,
        )
        layout = row(paging, self._name, self._details, tools, margins=(6, 1, 6, 2))
        layout.setStretchFactor(self._details, 1)
        self.setLayout(layout)

    def show_image(self, image: Image, shown_ids: list[int]) -> None:
        """`shown_ids` are the images that the list's search leaves."""
        self._number.setText(
            f"{shown_ids.index(image.id) + 1:,} of {len(shown_ids):,}" if image.id in shown_ids else ""
        )
        self._name.setText(image.name)
        self._details.setText(self._describe(image))
        self.lenses.refresh()

    def _describe(self, image: Image) -> str:
        snapshot = self._session.snapshot
        parts = [describe_patient(image)]
        if not snapshot.cells_of(image.id):
            parts.append("Press Find cells, or click a nucleus")
        if image.search and image.search.left_out:
            parts.append(f"{image.search.left_out:.1%} left out of the search")
        if image.mpp:
            parts.append(f"{image.mpp:.3g} µm per pixel")
        elif size := snapshot.found_size(image.id):
            parts.append(f"scale unknown, searched for nuclei of {size:.0f} px")
        else:
            parts.append("scale unknown")
        return " · ".join(parts)
