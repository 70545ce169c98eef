"""The views of one open project, each built when it is first wanted, and the inspector that some of them share."""

from functools import partial
from typing import Any, cast

from PySide6.QtCore import QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from cytoreview.gui.cells.inspector.panel import Inspector
from cytoreview.gui.feature import Host, Page, View
from cytoreview.gui.shell.catalogue import FEATURES, HOME_VIEW, VIEWS
from cytoreview.gui.state.panels import INSPECTOR
from cytoreview.gui.widgets.basic import ActionButton, EmptyState, row

_FIRST_IMAGE_MS = 700
_NARROWEST_WINDOW = 1240
_NARROWEST_INSPECTOR = 312
_WIDEST_INSPECTOR = 520


class Pages(QWidget):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self._context = host.project
        self._view: View[Any] = HOME_VIEW
        self._built: dict[str, QWidget] = {}
        self._stack = QStackedWidget()
        # Or the widest view plus the side panels, which it never shows, would push the window past a small screen.
        self._stack.setMinimumWidth(_NARROWEST_WINDOW - 2 * _NARROWEST_INSPECTOR)
        self.setMinimumWidth(_NARROWEST_WINDOW)
        self.no_images = EmptyState(
            "image-multiple-outline",
            "Add your microscope images",
            "Drop camera images, scanned slides or whole folders here. A table of marked cells or of patients can come "
            "with them. Your files stay where they are.",
            ActionButton(host.action("import_files"), "Choose images…", "primary"),
            ActionButton(host.action("import_folder"), "Choose a folder…"),
            ActionButton(host.action("watch_folder"), "Use the camera…"),
        )
        self._stack.addWidget(self.no_images)
        self._row = row(self._stack, spacing=0)
        self.setLayout(self._row)
        self.page(HOME_VIEW)
        beside_cell = [feature.beside_cell(host) for feature in FEATURES if feature.beside_cell]
        self.inspector = Inspector(self._context, beside_cell)
        self._row.addWidget(self.inspector)
        self._context.panels.changed.connect(self.refresh)
        self._context.session.project_changed.connect(self.refresh)
        QTimer.singleShot(_FIRST_IMAGE_MS, self, self._build_early)

    def page(self, view: View[Page]) -> Page:
        if view.name not in self._built:
            self._built[view.name] = view.build(self._host)
            self._stack.addWidget(self._built[view.name])
            if view.side_panel:
                self._row.addWidget(view.side_panel(cast(Page, self._built[view.name])))
        return cast(Page, self._built[view.name])

    def show_view(self, view: View[Any]) -> None:
        self._view = view
        self.refresh()

    def refresh(self) -> None:
        view = self._view
        if view.shows_cells and not self._context.session.snapshot.images:
            page: QWidget = self.no_images
            self.inspector.hide()
        else:
            page = self.page(view)
            is_wanted = view.wants_inspector is not None and view.wants_inspector(page)
            self.inspector.setVisible(is_wanted and self._context.panels.is_open(INSPECTOR))
        if page is not self._stack.currentWidget():
            self._stack.setCurrentWidget(page)
            self.take_keys()

    def take_keys(self) -> None:
        """Not by a focus proxy, which makes Tab skip every control before it."""
        page = self._stack.currentWidget()
        if page is not self.no_images and self._view.focus:
            self._view.focus(page).setFocus()
        elif page:
            page.setFocus()

    def zoom(self, steps: int) -> None:
        if self._view.zoom:
            self._view.zoom(self.page(self._view), steps)

    def step(self, step: int) -> None:
        """To another case, or another image."""
        if self._view.listing:
            self._view.listing(self.page(self._view)).step(step)

    def focus_search(self) -> None:
        if self._view.listing:
            listing = self._view.listing(self.page(self._view))
            self._context.panels.set_open(listing.panel, True)
            listing.search.setFocus()
            listing.search.selectAll()

    def toggle_list(self) -> None:
        if self._view.listing:
            self._context.panels.toggle(self._view.listing(self.page(self._view)).panel)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """A large screen shows the cell larger."""
        self.inspector.setFixedWidth(min(max(self.width() // 5, _NARROWEST_INSPECTOR), _WIDEST_INSPECTOR))

    def _build_early(self) -> None:
        self._context.later.add(self, *(partial(self.page, view) for view in VIEWS.values() if view.is_built_early))
