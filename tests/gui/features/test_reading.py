"""The window as a reader has it: the panels, the marks, and seeing a cell in its place."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtTest import QTest

from cytoreview.gui.cells import marks
from cytoreview.gui.cells.cell_tiles import picture_area
from cytoreview.gui.widgets.basic import Banner
from cytoreview.gui.widgets.plots import PlotCard
from cytoreview.project.store import Project
from cytoreview.workflows.detection.measure import measure
from cytoreview.workflows.detection.spec import MeasureRequest
from tests.support.screen_marks import marked_pixels, nuclear_pixels, pixels_of
from training.events import finish


@pytest.fixture
def reading(app, trained_project):
    """Nearly every cell is flagged, so that marks crowd."""
    with Project(trained_project) as project:
        finish(measure(project, MeasureRequest(images=(1, 2))))
        with project.edit("Set the threshold", "Reader A") as edit:
            edit.set_threshold(1e-9)
    return app.open(trained_project)


def at_rest(app):
    for _ in range(2):
        app.window.grab()
        app.settle()


def share_of_window(app):
    return app.canvas.width() * app.canvas.height() / (app.window.width() * app.window.height())


def test_no_mark_lies_on_a_nucleus_until_a_key_asks_for_all(reading):
    app = reading
    folder = app.context.session.folder
    for keys in ((), ("Right", "+", "+", "+"), ("F", "-", "-", "D")):
        app.press(*keys)
        at_rest(app)
        flags = (pixels_of(app.canvas.viewport().grab()) == marks.FLAG.getRgb()[:3]).all(axis=2)
        marked = marked_pixels(app.canvas)
        marked[-40:, :130] = False  # the scale bar
        assert flags.sum() > 100 and not (marked & nuclear_pixels(app.canvas, folder)).any()
    app.press("L")
    assert (marked_pixels(app.canvas) & nuclear_pixels(app.canvas, folder)).any()


def test_an_unflagged_cell_has_no_mark_but_under_the_pointer_or_by_a_key(reading):
    app = reading
    app.press("O")
    cell = list(app.context.session.snapshot.cells_of(app.cell.image_id).values())[8]
    x, y = app.at(cell.x, cell.y).toTuple()

    def is_marked():
        at_rest(app)
        return marked_pixels(app.canvas)[max(y - 45, 0) : y + 45, max(x - 45, 0) : x + 45].any()

    assert not is_marked()
    QTest.mouseMove(app.canvas.viewport(), QPoint(x, y))
    assert is_marked()
    QTest.mouseMove(app.canvas.viewport(), QPoint(2, 2))
    assert not is_marked()
    app.press("M")
    assert is_marked()


def test_the_picture_takes_most_of_a_small_screen_and_one_key_gives_it_all(reading):
    app = reading
    app.views.slide.banner.show_messages(["A long warning. " * 30, "Another."])
    app.settle()
    assert share_of_window(app) >= 0.6
    app.press("Z")
    assert share_of_window(app) > 0.9
    labelled = app.cell.id
    app.press("5")
    assert app.on_disk().cells[labelled].label == "high-grade"
    app.press("Esc")
    assert app.views.inspector.isVisible() and app.window.header.isVisible()
    app.press("]", "[")
    assert not app.views.inspector.isVisible() and app.views.slide.images.isVisible()


def test_the_model_views_are_one_step_away(reading):
    app = reading
    header = app.window.header
    assert not header.tabs["calibration"].isVisible()
    app.click(header.model_tab)
    app.click(header.tabs["calibration"])
    app.click(header.tabs["case"])
    assert not header.model_tab.isChecked()
    app.click(header.model_tab)
    assert app.window.view_name == "calibration" and header.model_tab.isChecked()


def test_a_warning_is_one_line_that_opens_and_offers_its_remedy(app):
    banner = Banner()
    banner.setParent(app.window)
    banner.resize(400, 30)
    banner.show_messages(["First.", "Second."], [app.window.action("theme")])
    app.settle()
    assert banner.first_line.text() == "First." and not banner.label.isVisible()
    app.click(banner.more)
    assert banner.label.isVisible() and banner.label.text() == "First.\nSecond."
    app.click(banner.remedies.itemAt(0).widget())
    assert app.window.preferences.get("theme") == "dark"
    app.menu("theme")


def test_a_tile_has_its_marks_under_its_picture(reading):
    app = reading
    app.press("Ctrl+2")
    tiles = app.views.gallery.tiles
    tile = tiles.tile_at(3)
    square = picture_area(tile.toRectF()).toRect()

    def parts():
        at_rest(app)
        return [pixels_of(tiles.viewport().grab(area)) for area in (square, tile)]

    picture, whole = parts()
    app.press("M")
    numbered_picture, numbered = parts()
    app.press("O")
    bare_picture, bare = parts()
    assert np.array_equal(picture, numbered_picture) and np.array_equal(picture, bare_picture)
    assert not np.array_equal(whole, numbered) and not np.array_equal(whole, bare)


@pytest.mark.parametrize("name", ["gallery", "case"])
def test_a_cell_is_seen_in_its_place_without_leaving_the_tiles(reading, name):
    app = reading
    app.menu(f"view:{name}")
    view = getattr(app.views, name)
    app.press("S", "Right")
    at_rest(app)
    pane = view.in_place.pane
    assert app.window.view_name == name and pane.isVisible() and pane.tiles.is_sharp
    assert pane.image.id == app.cell.image_id and pane.view.contains(QPointF(app.cell.x, app.cell.y))


def test_a_case_has_the_worksheet_and_its_progress_and_its_charts_folded(reading):
    app = reading
    app.press("Ctrl+8", "/")
    QTest.keyClicks(app.views.case.worklist.search, "synth-04")
    app.press("Return")
    view = app.views.case
    assert app.views.inspector.paris.isVisible() and not view.form.isVisible()
    assert not any(chart.isVisible() for chart in view.findChildren(PlotCard))
    reviewed = view.summary.meter.value()
    assert app.cell.label is None
    app.press("1")
    assert view.summary.meter.value() > reviewed
    assert view.summary.progress.text().startswith(f"{view.summary.meter.value()} of ")
    app.press("C")
    assert view.form.isVisible() and not app.views.inspector.isVisible() and app.window.width() == 1366
    app.click(view.summary.fold)
    assert any(chart.isVisible() for chart in view.findChildren(PlotCard))
    app.press("Ctrl+1")
    assert not view.form.isVisible()
