"""Works the real window as a person does, by clicks and keys."""

from contextlib import suppress

import psutil
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from cytoreview.gui.shell.catalogue import VIEWS
from cytoreview.project.store import Project

LEFT = Qt.MouseButton.LeftButton
PLAIN = Qt.KeyboardModifier.NoModifier


class Views:
    """Each view's widget, by the view's name."""

    def __init__(self, window):
        self._window = window

    def __getattr__(self, name):
        return self._window.page(VIEWS[name]) if name in VIEWS else getattr(self._window.pages, name)


class Driver:
    def __init__(self, qtbot, window):
        self.qtbot, self.window = qtbot, window

    @property
    def context(self):
        return self.window.context

    @property
    def views(self):
        return Views(self.window)

    @property
    def canvas(self):
        return self.views.slide.canvas

    @property
    def cell(self):
        return self.context.selection.cell

    @property
    def selected(self):
        return self.context.session.snapshot.columns.cells(self.context.selection.ids)

    def wait(self, condition, seconds=30):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=seconds * 1000)

    def settle(self):
        for _ in range(2):
            self.qtbot.wait(5)
            self.wait(lambda: not self.window.opening and (self.context is None or self.context.is_idle), 120)

    def open(self, folder):
        self.window.open_project(folder)
        self.settle()
        return self

    def on_disk(self):
        with Project(self.context.session.folder) as project:
            return project.snapshot()

    def press(self, *keys, settle=True):
        if not self.window.isActiveWindow():  # with no window manager, nobody else hands the focus back
            self.window.activateWindow()
            self.wait(self.window.isActiveWindow)
        for key in keys:
            QTest.keySequence(QApplication.focusWidget() or self.window, QKeySequence(key))
        if settle:
            self.settle()

    def click(self, widget, position=None, modifier=PLAIN):
        assert widget.isVisible() and widget.isEnabled()
        QTest.mouseClick(widget, LEFT, modifier, position or QPoint(min(10, widget.width() // 2), widget.height() // 2))
        self.settle()

    def choose(self, combo, title):
        """By arrow keys, as a person might."""
        wanted = combo.findText(title)
        assert wanted >= 0, title
        while combo.currentIndex() != wanted:
            QTest.keyClick(combo, Qt.Key.Key_Down if combo.currentIndex() < wanted else Qt.Key.Key_Up)
        self.settle()

    def menu(self, name):
        action = self.window.commands.actions[name]
        assert action.isEnabled()
        action.trigger()
        self.settle()

    def dialog(self, kind):
        def shown():
            return [each for each in self.window.findChildren(kind) if each.isVisible()]

        self.wait(shown)
        return shown()[-1]

    def accept(self, kind):
        self.click(self.dialog(kind).accept_button)

    def at(self, x, y):
        """Where a point of the open image is on the canvas."""
        return self.canvas.mapFromScene(self.canvas.box.mapViewToScene(QPointF(x, y)))

    def click_slide(self, x, y, settle=True):
        QTest.mouseClick(self.canvas.viewport(), LEFT, PLAIN, self.at(x, y))
        if settle:
            self.settle()

    def drag_slide(self, start, end):
        middle = ((start[0] + end[0]) / 2, (start[1] + end[1]) / 2)
        self.drag_through(start, middle, end)

    def drag_through(self, *corners):
        viewport = self.canvas.viewport()
        first, *others = (self.at(*corner) for corner in corners)
        QTest.mousePress(viewport, LEFT, PLAIN, first)
        for point in others:
            self.qtbot.wait(25)  # pyqtgraph drops moves that come faster than a hand makes them
            QTest.mouseMove(viewport, point)
        QTest.mouseRelease(viewport, LEFT, PLAIN, others[-1])
        self.settle()

    def wheel(self, x, y, notches):
        where, viewport = QPointF(self.at(x, y)), self.canvas.viewport()
        turn = (QPoint(), QPoint(0, 120 * notches), Qt.MouseButton.NoButton, PLAIN, Qt.ScrollPhase.NoScrollPhase, False)
        QApplication.sendEvent(viewport, QWheelEvent(where, viewport.mapToGlobal(where), *turn))

    def click_row(self, view, row_id, modifier=PLAIN):
        view.scrollTo(view.index_of(row_id))
        self.click(view.viewport(), view.visualRect(view.index_of(row_id)).center(), modifier)

    def tile_centre(self, grid, cell_id):
        position = grid.order.ids.tolist().index(cell_id)
        grid.scroll_to(position)
        return grid.tile_at(position).center()

    def click_tile(self, grid, cell_id, modifier=PLAIN):
        self.click(grid.viewport(), self.tile_centre(grid, cell_id), modifier)

    def click_plot(self, chart, x, y):
        self.click(chart.view.viewport(), chart.view.mapFromScene(chart.plot.vb.mapViewToScene(QPointF(x, y))))

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        details = (Qt.DropAction.CopyAction, data, LEFT, PLAIN)
        centre = self.window.rect().center()
        # Sent to the native window, so that Qt finds the widget that takes it, as it does for a real drop.
        for event in (QDragEnterEvent(centre, *details), QDropEvent(QPointF(centre), *details)):
            QApplication.sendEvent(self.window.windowHandle(), event)
        self.settle()

    def wait_for_job(self):
        self.wait(lambda: self.context.jobs.last_run, 240)
        self.settle()
        return self.context.jobs.last_run


def child_processes():
    """Without Python's resource tracker, which an earlier test's Dask cluster leaves running."""
    found = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            found += [child] * ("resource_tracker" not in " ".join(child.cmdline()))
    return found
