import numpy as np
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest

from cytoreview.gui.features.detection.brush import BrushDialog
from cytoreview.gui.features.detection.find_dialog import FindDialog
from cytoreview.gui.features.files.import_dialog import ImportDialog, ImportReportDialog
from cytoreview.gui.widgets.messages import Message
from cytoreview.project.store import Project
from cytoreview.workflows.detection.measure import measure
from cytoreview.workflows.detection.spec import MeasureRequest
from tests.gui.driver import LEFT, PLAIN
from tests.support.drawn_cells import FOUR_CELLS, field_mask, painted, save
from tests.support.small_projects import bring_in
from training.events import finish


@pytest.fixture
def field(app, tmp_path):
    with Project.create(tmp_path / "project") as project:
        bring_in(project, save(tmp_path / "field.png", painted(field_mask(FOUR_CELLS))), mpp=0.25)
    return app.open(tmp_path / "project")


def worksheet(app):
    return app.views.inspector.paris.worksheet


def drag(widget, points, pause=lambda: None):
    QTest.mousePress(widget, LEFT, PLAIN, points[0])
    for point in points[1:]:
        pause()
        QTest.mouseMove(widget, point)
    QTest.mouseRelease(widget, LEFT, PLAIN, points[-1])


def test_an_imported_field_is_found_and_measured_by_itself(app, tmp_path):
    Project.create(tmp_path / "project").close()
    app.open(tmp_path / "project").drop(save(tmp_path / "field.png", painted(field_mask(FOUR_CELLS))))
    app.accept(ImportDialog)
    app.accept(ImportReportDialog)
    assert app.wait_for_job().headline == "Found 4 cells on 1 image. By type: 4 urothelial."
    assert app.cell is not None
    app.click_slide(*FOUR_CELLS[1][:2])
    assert float(worksheet(app).nc_ratio.text()) == pytest.approx(0.25, abs=0.04)
    assert worksheet(app).suggestion.text() == "Suggests: Normal"
    assert "px wide" in worksheet(app).nucleus.text()
    assert not app.on_disk().label_counts()


def test_the_slider_previews_what_the_search_then_finds_and_undo_takes_it_back(app, tmp_path):
    pixels = painted(field_mask(FOUR_CELLS)).astype(float)
    for number, (x, y) in enumerate(np.ndindex(5, 2)):  # very faint cells
        cell = field_mask([(40 + 100 * x, 180 + 150 * y, 15, 25)])
        stain = 0.01 + 0.012 * number
        pixels[cell > 0] *= np.array([0.62, 0.81, 0.86]) ** stain
        pixels[cell > 1] *= np.array([0.5, 0.3, 0.63]) ** stain
    with Project.create(tmp_path / "project") as project:
        bring_in(project, save(tmp_path / "field.png", pixels.astype(np.uint8)), mpp=0.25)
    app.open(tmp_path / "project").press("Ctrl+F")
    dialog, counts = app.dialog(FindDialog), []
    for key in ("Home", "End"):
        QTest.keySequence(dialog.sensitivity, key)
        counts.append(len(dialog.preview.shown))
    assert 4 <= counts[0] < counts[1]
    app.accept(FindDialog)
    app.wait_for_job()
    assert sum(cell.cell_type == "urothelial" for cell in app.on_disk().cells.values()) == counts[1]
    app.press("Ctrl+F")
    assert len(app.dialog(FindDialog).preview.shown) == counts[1], "the setting is remembered"
    app.dialog(FindDialog).reject()
    app.press("Ctrl+Z")
    app.accept(Message)
    assert not app.on_disk().cells


def test_a_clicked_cell_is_outlined_and_the_brush_corrects_it(field):
    app, (x, y, _, radius) = field, FOUR_CELLS[0]
    app.click_slide(x, y)
    before = app.cell.measurements
    assert before.nc_ratio == pytest.approx(0.16, abs=0.03)
    assert "µm wide" in worksheet(app).nucleus.text()
    app.press("B")
    dialog = app.dialog(BrushDialog)
    canvas = dialog.canvas
    ring = [x + 1j * y + 28 * np.exp(1j * angle) for angle in np.linspace(0, 2 * np.pi, 25)]
    drag(canvas, [canvas.to_screen().map(QPointF(each.real, each.imag)).toPoint() for each in ring])
    app.settle()
    expected = ((28 + canvas.radius / canvas.zoom) / radius) ** 2
    assert "out of focus" in dialog.worksheet.caution.text()  # the painted edge lies in even cytoplasm
    assert float(dialog.worksheet.nc_ratio.text().removesuffix("?")) == pytest.approx(expected, abs=0.06)
    app.click(dialog.brushes["Erase"])
    app.click(canvas, canvas.rect().center())
    assert canvas.outline.at(x, y) == 0
    app.click(dialog.undo)
    shown = dialog.worksheet.nc_ratio.text()
    assert app.on_disk().cells[1].measurements == before
    app.accept(BrushDialog)
    assert app.on_disk().cells[1].outline_origin == "window"
    assert worksheet(app).nc_ratio.text() == shown
    assert app.context.outlines.shape(app.cell.id).nucleus.contains(QPointF(x + 25, y))
    app.press("Ctrl+Z")
    assert app.cell.measurements == before


def test_closing_the_brush_asks_before_it_drops_strokes(field):
    field.click_slide(*FOUR_CELLS[0][:2])
    field.press("B")
    dialog = field.dialog(BrushDialog)
    field.click(dialog.canvas)
    QTest.keySequence(dialog, "Escape")
    assert dialog.isVisible()
    field.accept(Message)
    assert field.on_disk().cells[1].outline_origin == "model"
    assert not [each for each in field.window.findChildren(BrushDialog) if each.isVisible()]


def test_the_reader_replaces_the_reference_cell(field):
    for x, y, *_ in FOUR_CELLS:
        field.click_slide(x, y)

    def reference():
        return field.context.session.worksheets.of(field.cell).reference

    automatic = reference()
    assert automatic.id != 4
    field.press("R")
    assert reference().id == 4 and worksheet(field).features["hyperchromasia"][0].text() == "1.00×"
    field.click_slide(*FOUR_CELLS[0][:2])
    field.press("R")
    assert [cell.id for cell in field.on_disk().cells.values() if cell.is_reference] == [1]
    field.press("R")
    assert reference() == automatic


def test_the_gallery_sorts_filters_and_selects_by_measurements(app, trained_project):
    with Project(trained_project) as project:
        finish(measure(project, MeasureRequest()))
    app.open(trained_project).press("Ctrl+2")
    gallery, cells = app.views.gallery, app.on_disk().cells
    ratios = {key: cell.measurements.nc_ratio for key, cell in cells.items()}
    app.choose(gallery.filters.order, "Largest value first")
    assert [ratios[each] for each in gallery.tiles.order.ids.tolist()] == sorted(ratios.values(), reverse=True)
    app.click(gallery.filters.least)
    QTest.keyClicks(gallery.filters.least, "0,3")
    assert set(gallery.tiles.order.ids.tolist()) == {key for key in cells if ratios[key] >= 0.3} != set(cells)
    assert app.on_disk().cells == cells, "typing digits there labels nothing"

    app.click(gallery.filters.plot)
    plot = gallery.scatter
    corners = [
        plot.view.mapFromScene(plot.plot.vb.mapViewToScene(QPointF(*each)))
        for each in ((0.5, 1.02), (0.8, 0.7), (1, 0.5))
    ]
    drag(plot.view.viewport(), corners, lambda: app.qtbot.wait(25))
    chosen = {cell.id for cell in app.selected}
    scores = {key: app.context.overlay.score_of(cell.id).probability for key, cell in cells.items()}
    assert chosen == set(gallery.tiles.order.ids.tolist()) and len(chosen) > 2
    assert {key for key in cells if ratios[key] > 0.51 and scores[key] > 0.52} <= chosen
    assert all(ratios[key] > 0.49 and scores[key] > 0.48 for key in chosen)


def test_masks_are_exported_and_a_wrong_detector_is_refused(field, pick_file, tmp_path):
    field.click_slide(*FOUR_CELLS[0][:2])
    pick_file(tmp_path / "masks")
    field.menu("export_masks")
    assert (tmp_path / "masks/field.png").is_file()
    pick_file(tmp_path / "field.png")
    field.menu("load_detector")
    assert "field.png" in field.dialog(Message).message.text()
    field.accept(Message)
    pick_file(tmp_path / "lab.safetensors")
    field.menu("save_detector")
    field.menu("load_detector")
    assert field.on_disk().settings.detector is not None


def test_adapting_with_too_few_examples_says_what_is_needed(field):
    field.menu("adapt")
    field.accept(Message)
    assert field.wait_for_job().failed
    assert "Mark or label 20 cells" in field.dialog(Message).message.text()
