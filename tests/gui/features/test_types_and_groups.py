"""Cell types, groups and the first look, by keys and clicks."""

import pytest
from PySide6.QtTest import QTest

from cytoreview.gui.features.detection.brush import BrushDialog
from cytoreview.gui.features.slide.sizes import PixelSizeDialog
from cytoreview.project.store import Project
from tests.support.typed_cells import BENIGN, add_found, urine_project


@pytest.fixture
def ids(app, tmp_path):
    made = urine_project(tmp_path / "urine")
    app.open(tmp_path / "urine")
    return made


def tiles(view):
    return view.tiles.order.ids.tolist()


def test_the_gallery_shows_the_worst_urothelial_cells_first_and_the_others_by_a_key(app, ids):
    app.press("Ctrl+2")
    gallery = app.views.gallery
    assert sorted(tiles(gallery)[:4]) == ids["group"] and len(tiles(gallery)) == 10
    assert gallery.filters.other_types.button.text().startswith("Show 2 of other types")
    app.press("T")
    assert tiles(gallery)[-2:] == ids["squamous"] + ids["white"]
    app.click(gallery.filters.other_types.button)
    assert len(tiles(gallery)) == 10
    app.choose(gallery.filters.cell_type, "Squamous")
    assert tiles(gallery) == ids["squamous"]


def test_a_key_corrects_a_type_and_undo_takes_it_back(app, ids):
    app.press("Ctrl+2", "T")
    app.click_tile(app.views.gallery.tiles, ids["white"][0])
    app.press("Shift+U")
    assert app.on_disk().cells[ids["white"][0]].cell_type == "urothelial"
    app.press("T")
    assert ids["white"][0] in tiles(app.views.gallery)
    app.press("Ctrl+Z")
    assert app.on_disk().cells[ids["white"][0]].cell_type == "inflammatory"


def test_stepping_through_the_slide_passes_over_the_other_types(app, ids):
    app.context.selection.select(ids["benign"][-1:])
    app.press("Right")
    assert app.cell.id == ids["group"][0]
    app.press("T", "Left")
    assert app.cell.id == ids["white"][0]


def test_a_group_is_one_tile_and_one_key_labels_all_of_it(app, ids):
    app.press("Ctrl+8")
    view = app.views.case
    assert view.name.text() == "B" and len(tiles(view)) == 4 and app.cell.id in ids["group"]
    assert view.summary.why.text().startswith("A group of 4 nuclei") and "501 inflammatory" in view.form.contents.text()
    app.press("5")
    labelled = {cell.id: cell.label for cell in app.on_disk().cells.values() if cell.label}
    assert labelled == dict.fromkeys(ids["group"], "high-grade")
    assert len(tiles(view)) == 4 and app.cell.id in ids["benign"]
    app.press("Ctrl+Z")
    assert not app.on_disk().label_counts()


def test_a_group_opens_into_its_nuclei_and_stays_open_once_they_differ(app, ids):
    app.press("Ctrl+8")
    view = app.views.case
    app.press("Return")
    assert sorted(tiles(view)[:4]) == ids["group"]
    app.press("J")
    assert len(tiles(view)) == 4
    app.press("J", "5")
    assert app.on_disk().label_counts() == {"high-grade": 1}
    app.press("J")
    assert len(tiles(view)) == 7 and "stays open" in app.window.status.message.text()


def test_a_whole_group_is_selected_from_the_slide(app, ids):
    app.context.selection.select(ids["group"][1:2])
    app.press("Shift+J")
    app.press("4")
    assert app.on_disk().label_counts() == {"suspicious": 4}


def test_a_cameras_pixel_size_is_remembered(app, ids):
    app.menu("pixel_size")
    dialog = app.dialog(PixelSizeDialog)
    assert not dialog.camera.isVisible()
    dialog.mpp.setValue(0.11)
    QTest.keyClicks(dialog.name, "Room 2, 40x")
    app.accept(PixelSizeDialog)
    app.press("Ctrl+Z")
    assert app.on_disk().images[1].mpp is None

    app.menu("pixel_size")
    app.choose(app.dialog(PixelSizeDialog).camera, "Room 2, 40x")
    app.accept(PixelSizeDialog)
    assert app.on_disk().images[1].mpp == 0.11


@pytest.mark.parametrize(
    "cell_type, diameter, verdict", [("squamous", 16, "Not urothelial"), ("urothelial", 30, "No grade fits")]
)
def test_the_brush_abstains_where_the_inspector_does(app, tmp_path, cell_type, diameter, verdict):
    urine_project(tmp_path / "urine")
    with Project(tmp_path / "urine") as project:
        cell_id = add_found(project, 1, 400, 300, cell_type, **BENIGN | {"diameter": diameter})
    app.open(tmp_path / "urine").context.selection.select([cell_id])
    app.settle()
    app.press("B")
    dialog = app.dialog(BrushDialog)
    app.settle()
    assert dialog.worksheet.suggestion.text() == verdict
    dialog.reject()
