import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from cytoreview.gui.cells import image_tiles as tiles
from cytoreview.gui.features.gallery import view as gallery_view
from cytoreview.gui.features.slide.sizes import PixelSizeDialog, ScaleBarDialog
from cytoreview.project.store import Project
from tests.support import drawn_slides as drawn
from tests.support.small_projects import bring_in, table

COLOURS = [(200, 90, 90), (90, 200, 90), (90, 90, 200)]


@pytest.fixture
def slide(app, tmp_path):
    """Three planes of one colour each, with fine stripes that only the finest level holds."""
    planes = np.empty((3, 2400, 3200, 3), np.uint8)
    planes[:] = np.array(COLOURS)[:, None, None]
    planes[:, :, ::2] -= 40
    path = drawn.ome_pyramid(tmp_path / "a.tif", planes, factors=(4,), tile=256)
    cells = table(tmp_path / "t.csv", "image,x,y,focal_plane", "a.tif,1000,1000,1", "a.tif,2900,2100,2")
    with Project.create(tmp_path / "p") as project:
        bring_in(project, path, cells)
    return app.open(tmp_path / "p")


def shown(app, x, y):
    return np.array(app.canvas.viewport().grab().toImage().pixelColor(app.at(x, y)).getRgb()[:3])


def test_lens_keys_load_the_fine_level_within_a_bounded_cache(request, monkeypatch):
    monkeypatch.setattr(tiles, "_CACHED_BYTES", 9_000_000)
    slide = request.getfixturevalue("slide")
    assert np.abs(shown(slide, 1100, 1100) - COLOURS[1] + 20).max() <= 2
    slide.press("Alt+4")
    assert slide.canvas.markers.zoom == pytest.approx(2) and slide.views.slide.top_bar.lenses.lens.text() == "40×"
    assert abs(shown(slide, 1100.5, 1100) - shown(slide, 1101.5, 1100)).min() > 15
    for key in ["Shift+Right"] * 5 + ["Shift+Down"] * 4 + ["Shift+Left"] * 5:
        slide.press(key)
    assert sum(each.sizeInBytes() for each in slide.canvas.markers.tiles._tiles.values()) < 11_000_000


def test_focusing_keeps_the_view_and_a_cell_keeps_its_plane(slide):
    slide.press("Alt+3")
    view = slide.canvas.box.viewRect()
    slide.press(",")
    assert slide.canvas.box.viewRect() == view and shown(slide, 1200, 1100).argmax() == 0
    slide.click_slide(1200, 900)
    slide.press("2", "Right")
    assert (slide.on_disk().cells[3].plane, slide.on_disk().cells[3].label) == (0, "abnormal")
    assert slide.cell.id == 2 and shown(slide, 2800, 2000).argmax() == 2
    assert slide.views.slide.top_bar.lenses.plane.text() == "Plane 3 of 3"


def test_the_map_goes_to_a_place_and_what_was_seen_closely_is_remembered_for_its_reader(slide):
    canvas = slide.canvas
    slide.qtbot.wait(700)
    assert not canvas.overview.isVisible() and not canvas.seen.squares.any()
    slide.press("Alt+3")
    slide.click(canvas.overview, QPoint(round(150 * 2500 / 3200), round(150 * 600 / 3200)))
    assert canvas.box.viewRect().contains(2500, 600) and len(slide.on_disk().cells) == 2
    slide.wait(lambda: canvas.seen.squares[600 // 256, 2500 // 256])
    seen = canvas.seen.squares.copy()
    assert not seen[8].any()
    slide.open(slide.context.session.folder)
    np.testing.assert_array_equal(slide.canvas.seen.squares, seen)
    slide.context.session.set_reader("Reader B")
    slide.wait(lambda: not slide.canvas.seen.squares.any())


def test_a_line_along_a_scale_bar_sets_the_pixel_size(slide):
    slide.menu("pixel_size")
    slide.click(slide.dialog(PixelSizeDialog).draw)
    slide.drag_slide((500, 300), (2500, 300))
    QTest.keyClicks(slide.dialog(ScaleBarDialog).length, "250")
    slide.accept(ScaleBarDialog)
    assert slide.on_disk().images[1].mpp == pytest.approx(0.125, rel=0.01) and len(slide.on_disk().cells) == 2


def test_a_bad_tile_is_hatched_and_named(app, tmp_path):
    drawn.spoil_tile(path := drawn.ome_pyramid(tmp_path / "a.tif", [drawn.field(900, 700).pixels]), 0)
    with Project.create(tmp_path / "p") as project:
        bring_in(project, path)
    assert "cannot be read" in app.open(tmp_path / "p").views.slide.banner.label.text()


def test_the_gallery_sorts_in_the_background_and_takes_keys_and_a_drag(app, trained_project, monkeypatch):
    monkeypatch.setattr(gallery_view, "MANY_CELLS", 0)
    app.open(trained_project).press("Ctrl+2")
    gallery, overlay = app.views.gallery, app.context.overlay
    app.choose(gallery.filters.order, "Highest score first")
    ids = gallery.tiles.order.ids
    assert len(ids) > 50 and (np.diff(overlay.probabilities(ids)) <= 0).all()
    gallery.tiles.setFocus()
    app.press("Home", "Right", "Shift+Right", "Shift+Right")
    assert app.context.selection.ids.tolist() == ids[1:4].tolist()
    across = gallery.tiles.viewport().width() // 120
    QTest.mousePress(gallery.tiles.viewport(), Qt.MouseButton.LeftButton, pos=gallery.tiles.tile_at(1).center())
    QTest.mouseMove(gallery.tiles.viewport(), end := gallery.tiles.tile_at(across + 2).center())
    QTest.mouseRelease(gallery.tiles.viewport(), Qt.MouseButton.LeftButton, pos=end)
    assert app.context.selection.ids.tolist() == ids[[1, 2, across + 1, across + 2]].tolist()
