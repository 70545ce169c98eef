"""A microscope's habits: the display, the ruler, regions, notes, comparing, saving a picture, and the sweep."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from cytoreview.gui.features.slide.layers.drawings import describe_length
from cytoreview.gui.features.slide.notes import CellNotes, NotebookDialog, NoteDialog
from cytoreview.gui.features.viewing.display_bar import DisplayBar
from cytoreview.gui.widgets.messages import Message
from cytoreview.imaging.adjustment import Adjustment
from cytoreview.project.notebook import Note, Star
from cytoreview.project.store import Project
from cytoreview.workflows.exporting.sharing import export_for_sharing
from tests.support import drawn_slides as drawn
from tests.support.screen_marks import pixels_of
from tests.support.small_projects import bring_in, table
from training.events import finish

TINT = (180, 200, 240)


def flat_project(folder, *scales):
    """Tinted glass with a dark disc of 20 µm, and a cell on that, once for each pixel size."""
    with Project.create(folder / "project") as project:
        for number, mpp in enumerate(scales):
            pixels = np.full((300, 400, 3), TINT, np.uint8)
            pixels[np.hypot(*np.ogrid[-150:150, -200:200]) < 10 / mpp] = (60, 40, 90)
            Image.fromarray(pixels).save(path := folder / f"{number}.png")
            cells = table(folder / "cells.csv", "image,x,y,patient", f"{number}.png,200,150,P{number}")
            bring_in(project, path, cells, mpp=mpp)
    return folder / "project"


def colour_at(app, x, y):
    return app.canvas.viewport().grab().toImage().pixelColor(app.at(x, y)).getRgb()[:3]


def dark_width(pixels):
    return (np.abs(pixels - (90, 80, 128)).max(axis=2) < 45).sum(axis=1).max()


def pin(app, words):
    app.press("Shift+N")
    line = app.dialog(NoteDialog).line
    line.selectAll()
    QTest.keyClicks(line, words)
    app.accept(NoteDialog)


def test_the_adjustments_agree_with_their_definitions():
    levels = np.arange(256, dtype=np.uint8)
    brighter = ImageEnhance.Brightness(Image.fromarray(levels[None])).enhance(1.5)
    assert np.abs(Adjustment(brightness=1.5).table()[:, 1] - np.array(brighter, int)[0]).max() <= 1
    stronger = ImageEnhance.Contrast(Image.fromarray(levels[None])).enhance(1.5)
    assert np.abs(Adjustment(contrast=1.5).table()[:, 1] - np.array(stronger, int)[0]).max() <= 1
    assert Adjustment(gamma=2).table()[[0, 64, 255], 0].tolist() == [0, 128, 255]
    assert (Adjustment().table() == levels[:, None]).all()


def test_the_display_changes_what_is_seen_and_nothing_that_is_stored(app, tmp_path):
    before = app.open(flat_project(tmp_path, 0.5)).on_disk()
    app.press("Ctrl+D")
    bar = app.window.findChild(DisplayBar)
    app.click(bar.white)
    assert colour_at(app, 50, 50) == (200, 200, 200)
    app.click(bar.reset)
    QTest.keyClick(bar.sliders["gamma"], Qt.Key.Key_End)
    opened_up = tuple(round(255 * (level / 255) ** (1 / 3)) for level in (60, 40, 90))
    assert colour_at(app, 200, 150) == opened_up
    app.press("Ctrl+2")
    tiles = app.views.gallery.tiles
    app.wait(lambda: (pixels_of(tiles.viewport().grab()) == opened_up).all(axis=2).sum() > 1000)
    assert app.on_disk() == before and app.context.session.next_undo.description.startswith("Import")


def test_the_ruler_reads_micrometres_and_adds_no_cell(app, tmp_path):
    app.open(flat_project(tmp_path, 0.5)).press("U")
    app.drag_slide((50, 50), (110, 130))
    app.click_slide(300, 250)
    markers = app.canvas.markers
    reading = describe_length(markers.ruler.length(), markers.image)
    assert reading.endswith(" µm") and float(reading[:-3]) == pytest.approx(50, abs=0.5)
    app.press("Esc")
    assert markers.ruler is None and len(app.on_disk().cells) == 1


def test_a_region_keeps_the_search_out_and_the_case_says_so(app, tmp_path):
    Image.fromarray(drawn.field(600, 400).pixels).save(tmp_path / "field.png")
    with Project.create(tmp_path / "project") as project:
        bring_in(project, tmp_path / "field.png", mpp=0.5)
    app.open(tmp_path / "project").menu("search_image")
    app.wait_for_job()
    found = list(app.on_disk().cells.values())
    noted = next(cell for cell in found if cell.x < 290)
    app.context.selection.select([noted.id])
    pin(app, "Keep this")
    app.press("Shift+X")
    app.drag_through((-1, -1), (300, -1), (300, 401), (-1, 401))
    banner = app.views.slide.banner
    assert "regions have changed" in banner.first_line.text()
    app.click(banner.remedies.itemAt(0).widget())
    app.wait_for_job()
    kept = {cell.id for cell in app.on_disk().cells.values() if abs(cell.x - 300) > 2}
    assert kept == {noted.id} | {cell.id for cell in found if cell.x > 302} and not banner.isVisible()
    app.press("Ctrl+8")
    assert "Drawn regions left 50." in app.views.case.banner.label.text()
    app.press("Ctrl+Z")
    app.accept(Message)  # which asks, since the search ran in another process
    assert len(app.on_disk().cells) == len(found) and not app.views.case.banner.isVisible()


def test_a_note_is_pinned_changed_found_again_and_hidden_from_a_blind_reader(app, tmp_path):
    app.open(flat_project(tmp_path, 0.5))
    shown = app.window.findChild(CellNotes)
    pin(app, "BCG <b>effect</b>?")
    pin(app, "Decoy cell")
    assert shown.isVisible() and shown.label.text() == "Decoy cell (Reader A)"
    app.press("Ctrl+Z")
    assert shown.label.text() == "BCG <b>effect</b>? (Reader A)"
    app.context.session.set_reader("Reader B")
    app.context.session.set_blind(True)
    app.settle()
    assert not shown.isVisible()
    app.context.session.set_blind(False)
    app.menu("notebook")
    dialog = app.dialog(NotebookDialog)
    assert dialog.table.topLevelItem(0).text(0) == "BCG <b>effect</b>?"
    app.click(dialog.remove)
    assert not app.context.session.notebook.notes and not dialog.table.topLevelItemCount()


def test_no_note_or_set_name_reaches_an_export_for_sharing(labelled_project, tmp_path):
    with Project(labelled_project) as project:
        with project.edit("Note", "Reader A") as edit:
            edit.add_entry(1, Note("MARKER-NOTE", 5, 5), 1)
            edit.add_entry(1, Star("MARKER-SET"), 1)
        finish(export_for_sharing(project, tmp_path / "shared"))
    files = [path for path in (tmp_path / "shared").rglob("*") if path.is_file()]
    assert len(files) > 2 and not [path for path in files if b"MARKER" in bytes(path) + path.read_bytes()]


def test_things_are_compared_at_one_scale_whatever_their_pixel_size(app, tmp_path):
    app.open(flat_project(tmp_path, 0.5, 0.2)).press("Shift+C")
    assert app.window.view_name == "slide"
    app.press("D", "Shift+C")
    view = app.views.compare
    for keys in ((), ("-",), ("Shift+F", "Shift+P")):
        app.press(*keys)
        app.window.grab()
        app.settle()
        widths = [dark_width(pixels_of(panel.pane.grab())) for panel in view.panels]
        assert min(widths) > 40 and max(widths) == pytest.approx(min(widths), rel=0.07)
    assert app.window.view_name == "compare" and len(widths) == 4 and not view.banner.isVisible()
    app.click(view.panels[0].remove)
    assert [panel.exhibit.kind for panel in view.panels] == ["cell", "field", "specimen"]


@pytest.mark.parametrize("view", ["slide", "gallery", "case"])
def test_a_picture_is_saved_or_copied_with_a_scale_bar_and_with_or_without_marks(app, tmp_path, pick_file, view):
    app.open(flat_project(tmp_path, 0.5)).menu(f"view:{view}")
    app.press("5", "Ctrl+Shift+C")
    plain = pixels_of(QApplication.clipboard().image())
    pick_file(tmp_path / "saved.png")
    app.press("Ctrl+Shift+S")
    with Image.open(tmp_path / "saved.png") as saved:
        marked = np.array(saved.convert("RGB"), int)
        assert not saved.text
    assert plain.shape == marked.shape and (plain != marked).any()
    bar = (plain[-40:, :250] == (0x14, 0x18, 0x1D)).all(axis=2).sum(axis=1).max()
    assert min(abs(20 * bar / dark_width(plain) - length) / length for length in (2, 5, 10, 20)) < 0.08


def test_the_sweep_stops_at_every_flagged_cell_and_group_of_the_specimen(app, trained_project):
    app.open(trained_project)
    snapshot = app.context.session.snapshot
    worksheets = app.context.session.worksheets
    sweep = app.views.slide.sweep
    patient = max(snapshot.patients, key=lambda name: flagged_of(app, name).size)
    app.context.selection.open_image(next(each.id for each in snapshot.images.values() if each.patient == patient))
    seen = set()
    for _ in range(200):
        app.press("V")
        if "reached the end" in sweep.status.text():
            break
        assert app.canvas.box.viewRect().contains(app.cell.x, app.cell.y)
        group = worksheets.group_of(app.cell)
        seen |= set(group.cell_ids) if group else {app.cell.id}
    assert len(flagged_of(app, patient)) > 3 and set(flagged_of(app, patient).tolist()) <= seen
    assert {snapshot.images[snapshot.cells[each].image_id].patient for each in seen} == {patient}


def flagged_of(app, patient):
    snapshot = app.context.session.snapshot
    ids = snapshot.cells.ids[snapshot.are_on(snapshot.cells.ids, lambda image: image.patient == patient)]
    return ids[app.context.overlay.for_the_reader(ids)]
