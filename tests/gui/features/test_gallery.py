from PySide6.QtCore import Qt
from PySide6.QtTest import QTest


def test_filter_select_several_and_label_them_as_one_edit(app, labelled_project):
    app.open(labelled_project).context.selection.select([1])
    app.press("Ctrl+2")
    gallery, before = app.views.gallery, app.on_disk()
    labels = [cell.label for cell in before.cells.values()]
    app.choose(gallery.filters.order, "Image order")
    app.choose(gallery.filters.label, "Unlabelled")
    ids = gallery.tiles.order.ids.tolist()
    assert ids == [cell.id for cell in before.cells.values() if cell.label is None]
    app.press("2")  # the cell that was selected on the slide is now hidden
    assert [cell.label for cell in app.on_disk().cells.values()] == labels

    app.click_tile(gallery.tiles, ids[0])
    app.click_tile(gallery.tiles, ids[2], Qt.KeyboardModifier.ShiftModifier)
    app.click_tile(gallery.tiles, ids[5], Qt.KeyboardModifier.ControlModifier)
    app.press("2")
    assert [app.on_disk().cells[each].label for each in ids[:7]] == [*["abnormal"] * 3, None, None, "abnormal", None]
    assert gallery.tiles.selected_ids.tolist() == [ids[6]]
    app.press("Ctrl+Z")
    assert [cell.label for cell in app.on_disk().cells.values()] == labels


def test_deleting_and_undoing_keep_the_gallery_true(app, labelled_project):
    app.open(labelled_project).press("Ctrl+2")
    app.choose(app.views.gallery.filters.order, "Image order")
    tiles = app.views.gallery.tiles
    ids = tiles.order.ids.tolist()
    app.click_tile(tiles, ids[3])
    app.press("Del")
    assert tiles.order.ids.tolist() == ids[:3] + ids[4:]
    app.press("Ctrl+Z")
    assert (tiles.order.ids.tolist(), tiles.selected_ids.tolist()) == (ids, [ids[3]])


def test_sorting_and_filtering_by_score_follow_the_threshold(app, trained_project):
    app.open(trained_project).press("Ctrl+2")
    gallery, session = app.views.gallery, app.context.session
    abnormal = {cell.id: session.probabilities(cell)[1] for cell in session.snapshot.cells.values()}
    app.choose(gallery.filters.order, "Highest score first")
    assert [abnormal[each] for each in gallery.tiles.order.ids.tolist()] == sorted(abnormal.values(), reverse=True)
    app.choose(gallery.filters.opinion, "Flagged")
    for key in (Qt.Key.Key_End, Qt.Key.Key_PageDown, Qt.Key.Key_PageDown, Qt.Key.Key_PageDown, Qt.Key.Key_Up):
        QTest.keyClick(gallery.overlay_bar.threshold, key)
    app.settle()
    assert set(gallery.tiles.order.ids.tolist()) == {
        each for each, probability in abnormal.items() if probability >= 0.7
    }
    assert 0 < len(gallery.tiles.order.ids.tolist()) < sum(probability >= 0.5 for probability in abnormal.values())


def test_a_square_of_the_confusion_matrix_opens_its_cells_and_each_leads_to_the_slide(app, trained_project):
    app.open(trained_project).press("Ctrl+4")
    session, gallery = app.context.session, app.views.gallery
    app.click_plot(app.views.calibration.confusion, 1.5, 1.5)
    expected = {
        cell.id
        for cell in session.snapshot.cells.values()
        if session.image_of(cell).split == "test"
        and session.scheme.trains_as(cell.label) == "abnormal"
        and session.probabilities(cell)[:3].argmax() == 1
    }
    assert set(gallery.tiles.order.ids.tolist()) == expected != set()

    last = gallery.tiles.order.ids.tolist()[-1]
    app.click_tile(gallery.tiles, last)
    centre = app.tile_centre(gallery.tiles, last)
    QTest.mouseDClick(gallery.tiles.viewport(), Qt.MouseButton.LeftButton, pos=centre)
    app.settle()
    assert (app.window.view_name, app.cell.id) == ("slide", last)
    assert app.canvas.markers.image.id == app.cell.image_id


def test_on_the_slide_a_key_reaches_only_the_cell_that_is_boxed(app, labelled_project):
    before = len(app.open(labelled_project).on_disk().cells)
    app.press("Ctrl+2", "Ctrl+A")
    assert len(app.selected) == before
    app.press("Ctrl+1", "Del")
    assert len(app.on_disk().cells) == before - 1


def test_the_threshold_is_remembered_for_each_project(app, trained_project, labelled_project):
    QTest.keyClick(app.open(trained_project).views.slide.overlay_bar.threshold, Qt.Key.Key_End)
    assert app.open(labelled_project).context.overlay.threshold == 0.5
    assert app.open(trained_project).context.overlay.threshold == 0.99
