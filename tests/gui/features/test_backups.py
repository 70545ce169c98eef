import threading

import pytest

from cytoreview.gui.features.backups import automatic
from cytoreview.gui.features.backups.dialogs import RestoreDialog
from cytoreview.gui.state import image_cache as pictures
from cytoreview.gui.widgets.messages import FindingsDialog, Message
from cytoreview.project.storage import backups
from cytoreview.project.storage.backups import back_up_if_due, contents_of, list_backups
from cytoreview.project.store import DATABASE_NAME, Project, is_project
from cytoreview.review.crop_boxes import Box
from tests.support.faults import full_disk, label_of, spoil_table
from tests.support.signing import sign
from tests.support.small_projects import bring_in, picture, table


@pytest.fixture
def backing_up(app, monkeypatch):
    monkeypatch.setattr(automatic, "_FIRST_LOOK_MS", 0)
    monkeypatch.setattr(backups, "_BYTES_PER_SECOND_OF_REST", 10**12)
    app.window.start_unattended_work()
    return app


def restore_the_first(app):
    app.accept(RestoreDialog)
    assert app.dialog(Message).heading.text() == "The project is restored"
    app.accept(Message)


def test_opening_and_closing_make_backups_off_the_gui_thread(backing_up, labelled_project, monkeypatch):
    app, threads, write = backing_up, [], backups.write_backup
    monkeypatch.setattr(
        backups, "write_backup", lambda *given: threads.append(threading.current_thread()) or write(*given)
    )
    app.open(labelled_project).wait(lambda: list_backups(labelled_project))
    app.press("7")
    app.window.close()
    app.wait(lambda: len(threads) == 2 and not threads[1].is_alive())
    last, first = map(contents_of, list_backups(labelled_project))
    assert last.labels == first.labels + 1 and threading.main_thread() not in threads


def test_the_menu_restores_the_open_project(app, labelled_project):
    back_up_if_due(labelled_project)
    cell = app.open(labelled_project).cell
    app.press("7")
    app.menu("restore")
    restore_the_first(app)
    assert app.context.session.snapshot.cells[cell.id].label == cell.label
    app.press("7")
    assert label_of(labelled_project, cell.id) == "cant-tell"


def test_the_window_merges_back_what_a_restore_took_away(app, labelled_project, pick_file):
    back_up_if_due(labelled_project)
    cell = app.open(labelled_project).cell
    app.press("7")
    app.menu("restore")
    restore_the_first(app)
    assert label_of(labelled_project, cell.id) == cell.label
    pick_file(next(labelled_project.glob("backups/*before-restore.sqlite")))
    app.menu("merge_backup")
    app.dialog(FindingsDialog)
    assert label_of(labelled_project, cell.id) == "cant-tell"


def test_a_restore_asks_before_it_takes_back_a_change_to_a_signed_case(app, tmp_path):
    folder = tmp_path / "lab"

    def add_field(name, seed):
        cells = table(tmp_path / "cells.csv", "image,x,y,label,patient", f"{name},20,20,high-grade,P17")
        with Project(folder) as project:
            bring_in(project, picture(tmp_path / name, seed), cells)

    Project.create(folder).close()
    add_field("first.png", 0)
    sign(folder, "P17")
    back_up_if_due(folder)
    add_field("late.png", 1)
    app.open(folder).menu("restore")
    app.accept(RestoreDialog)
    question = app.dialog(Message)
    assert "P17" in question.message.text() and question.cancel_button.isDefault()
    assert len(app.on_disk().images) == 2
    app.accept(Message)
    assert "late.png" in app.dialog(FindingsDialog).details.toPlainText()


def test_a_damaged_project_offers_its_backups(app, labelled_project):
    back_up_if_due(labelled_project)
    damaged = spoil_table(labelled_project, "cells")
    assert "damaged" in app.open(labelled_project).dialog(Message).message.text() and app.context is None
    app.accept(Message)
    restore_the_first(app)
    assert app.cell and next(labelled_project.glob("backups/*damaged*")).read_bytes() == damaged


def test_damage_that_opening_does_not_meet_is_found_in_the_background(backing_up, labelled_project):
    spoil_table(labelled_project, "reversals")
    assert backing_up.open(labelled_project).dialog(Message).heading.text() == "The project is damaged"
    backing_up.accept(Message)
    assert backing_up.dialog(Message).heading.text() == "There is no backup"


def test_checking_and_packing(app, labelled_project, tmp_path, pick_file):
    app.open(labelled_project).menu("check_project")
    assert app.dialog(FindingsDialog).heading.text() == "No damage found"
    app.accept(FindingsDialog)
    pick_file(tmp_path)
    app.menu("pack")
    assert "16 images" in app.dialog(FindingsDialog).summary.text() and is_project(tmp_path / "labelled packed")


def test_a_full_disk_never_reads_as_saved(app, labelled_project):
    cell = app.open(labelled_project).cell
    with full_disk():
        app.press("7")
    assert "full" in app.dialog(Message).message.text() and DATABASE_NAME in app.dialog(Message).message.text()
    assert (app.window.status.saved.text(), app.cell.label) == ("Last edit not saved", cell.label)
    app.accept(Message)
    app.press("7")
    assert (app.window.status.saved.text(), label_of(labelled_project, cell.id)) == ("All changes saved", "cant-tell")


def test_a_cells_picture_returns_with_its_share(app, tmp_path, monkeypatch):
    with Project.create(tmp_path / "project") as project:
        bring_in(project, picture(tmp_path / "share" / "field.png", 0))
    away = (tmp_path / "share").rename(tmp_path / "away")
    image = app.open(tmp_path / "project").context.selection.image

    def crop():
        return app.context.pictures.crop(image, 0, Box(20, 20, 16), 16)

    app.wait(lambda: crop() is not None and crop().isNull())
    away.rename(tmp_path / "share")
    monkeypatch.setattr(pictures, "_RETRY_SECONDS", 0)
    app.wait(lambda: not crop().isNull())
