"""Starring, the teaching view, the quiz and the atlas, by keys and clicks."""

import lzma

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QColor, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel

from cytoreview.gui.features.pictures.private_screenshot import covered_picture
from cytoreview.gui.features.teaching import atlas as atlas_module
from cytoreview.gui.features.teaching.atlas import Atlas
from cytoreview.gui.features.teaching.dialogs import RenameDialog, StarDialog
from cytoreview.gui.widgets.messages import Message
from cytoreview.gui.widgets.theme import colours
from cytoreview.project.notebook import Star
from cytoreview.project.predictions import Predictions
from cytoreview.project.store import Project
from cytoreview.review.crop_boxes import crop_boxes
from cytoreview.workflows.models.library import copy_model
from tests.support.small_projects import REPOSITORY
from tests.support.typed_cells import urine_project
from training.card import read_card

KEYS = {"normal": "1", "atypical": "3", "high-grade": "5"}


@pytest.fixture
def ids(tmp_path):
    """A's cells are normal, the first of B's is atypical, and its group is high-grade."""
    made = urine_project(tmp_path / "urine")
    labelled = {"normal": made["of A"], "atypical": made["benign"][:1], "high-grade": made["group"]}
    with Project(tmp_path / "urine") as project, project.edit("Label", "Reader A") as edit:
        for name, cell_ids in labelled.items():
            for cell_id in cell_ids:
                edit.set_label(cell_id, name, "window")
    return made


@pytest.fixture
def unstarred(app, ids, tmp_path):
    return app.open(tmp_path / "urine")


@pytest.fixture
def view(app, ids, tmp_path):
    """The teaching view. "Grades" holds five examples with a label and one without."""
    with Project(tmp_path / "urine") as project, project.edit("Star", "Reader A") as edit:
        for cell in project.cells(ids["of A"] + ids["benign"][:2]).values():
            edit.add_entry(cell.image_id, Star("Grades"), cell.id)
        for name in ("Grades", "Groups"):
            edit.add_entry(max(project.images()), Star(name, is_group=True), ids["group"][0])
    app.open(tmp_path / "urine").press("Ctrl+0")
    return app.views.teaching


def stars(app):
    with Project(app.context.session.folder) as project:
        return [(each.content.set_name, each.cell_id, each.content.is_group) for each in project.notebook().stars]


def in_dialog(app, kind, *keys, typed=""):
    dialog = app.dialog(kind)
    QTest.keyClicks(dialog.focusWidget(), typed)
    for key in keys:
        QTest.keySequence(dialog.focusWidget(), QKeySequence(key))
    app.settle()


def test_a_key_stars_into_the_last_set_and_unstars_again(app, ids, unstarred):
    first, second, third = ids["of A"]
    app.context.selection.select([first])
    app.press("*")
    in_dialog(app, StarDialog, "Return")
    assert stars(app) == []  # it has no name yet
    in_dialog(app, StarDialog, "Return", typed="Set 2")
    app.press("Right", "*")
    in_dialog(app, StarDialog, "Return", typed="Benign")
    app.press("Right", "*")
    in_dialog(app, StarDialog, "Return")
    assert stars(app) == [("Set 2", first, False), ("Benign", second, False), ("Benign", third, False)]
    assert "Benign" not in app.window.action("undo").text()
    app.press("*")
    in_dialog(app, StarDialog, "Down", "Return")
    assert stars(app)[-1] == ("Set 2", third, False)
    app.press("*")
    in_dialog(app, StarDialog, "Return")
    assert len(stars(app)) == 3
    app.press("Ctrl+Z")
    assert stars(app)[-1] == ("Set 2", third, False)
    assert [app.on_disk().cells[each].label for each in ids["of A"]] == ["normal"] * 3


def test_a_group_is_starred_from_its_tile_and_unstarred_from_any_nucleus(app, ids, unstarred):
    app.press("Ctrl+8")
    tiles = app.views.case.tiles
    (tile,) = set(tiles.order.ids.tolist()) & set(ids["group"])
    app.click_tile(tiles, tile)
    app.press("*")
    assert app.dialog(StarDialog).heading.text() == "Star 1 group"
    in_dialog(app, StarDialog, "Return", typed="Groups")
    assert stars(app) == [("Groups", tile, True)]
    app.press("Ctrl+1")
    app.context.selection.select([next(each for each in ids["group"] if each != tile)])
    app.press("*")
    dialog = app.dialog(StarDialog)
    assert dialog.heading.text() == "Star 1 cell"
    app.click(dialog.whole_group)
    in_dialog(app, StarDialog, "Return")
    assert stars(app) == []


def test_sets_are_renamed_joined_thinned_and_removed_and_no_cell_changes(app, ids, view):
    page = view.sets
    before = app.on_disk()
    assert page.list.names == ["Grades", "Groups"]
    assert page.contents.text() == "5 cells and 1 group"
    assert page.banner.label.text() == "The quiz leaves out 1 of these 6: 1 with no label."
    app.press("5", "Right", "Del")
    assert ("Grades", ids["of A"][1], False) not in stars(app)
    assert len(stars(app)) == 6

    app.click(page.rename_button)
    in_dialog(app, RenameDialog, "Return", typed="<b>Mrs X</b>")
    assert page.list.names == ["<b>Mrs X</b>", "Groups"]
    assert page.name.text() == "<b>Mrs X</b>"
    covered = covered_picture(app.window).toImage()
    for widget in (page.name, page.list):
        assert covered.pixelColor(widget.mapTo(app.window, QPoint(14, 10))) == QColor(colours().faint)

    app.click(page.rename_button)
    in_dialog(app, RenameDialog, "Return", typed="groups")
    assert page.list.names == ["Groups"]
    assert page.contents.text() == "4 cells and 1 group"
    app.click(page.remove_button)
    app.accept(Message)
    assert stars(app) == []
    assert page.empty.isVisible()
    app.press("Ctrl+Z")
    assert page.contents.text() == "4 cells and 1 group"
    assert app.on_disk() == before


def test_a_quiz_marks_the_answers_and_changes_nothing(app, ids, view):
    before = (app.on_disk(), stars(app), app.context.session.next_undo)
    app.click(view.sets.quiz_button)
    quiz = view.quiz.quiz
    words = " ".join(each.text() for each in app.window.centralWidget().findChildren(QLabel) if each.isVisible())
    assert "Question 1 of 5" in words
    assert not any(secret in words for secret in ("Normal", "Atypical", "High-grade", "Grades", ".png"))
    assert not app.window.pages.inspector.isVisible()

    app.press("Del", "Backspace", "0", "Q", "Shift+D", "*", "Ctrl+Y", "6", "Ctrl+Z", "Ctrl+Z")
    assert quiz.position == 0
    assert QApplication.activeModalWidget() is None
    given = {ids["group"][0]: "normal", ids["benign"][0]: "high-grade"}
    for question in list(quiz.questions):
        assert view.quiz.picture.example is question.example
        app.press(KEYS[given.get(question.example.cell.id, question.label)])

    results = view.results
    shown = {each.title: each.interval for each in results.figures.figures}
    assert (shown["Same label"], shown["Normal or abnormal"]) == ("3 of 5", "4 of 5")
    assert results.summary.text().startswith("2 mistakes in 5 answers. 1 of the set's 6 could not be asked.")
    assert [each.cell.id for each in results.browser.examples] == list(given)
    assert results.browser.title.text() == "Confirmed: High-grade"
    assert results.browser.details.text() == "A group of 4 nuclei, answered as Normal."
    app.press("1", "Del", "Ctrl+Z")
    assert QApplication.activeModalWidget() is None

    app.click(results.retry_button)
    app.click(view.quiz.buttons[view.quiz.quiz.questions[0].label])
    app.press("Right")
    assert results.summary.text().startswith("0 mistakes in 1 answer. The figures do not count 1 question")
    assert (app.on_disk(), stars(app), app.context.session.next_undo) == before


def test_label_keys_and_undo_work_again_outside_a_quiz_that_is_left_open(app, ids, view):
    app.click(view.sets.quiz_button)
    app.press("Ctrl+1")
    app.context.selection.select(ids["benign"][2:])
    app.press("3")
    assert app.on_disk().cells[ids["benign"][2]].label == "atypical"
    app.press("Ctrl+Z")
    assert app.on_disk().cells[ids["benign"][2]].label is None
    assert view.quiz.quiz.answers == {}


def test_the_edit_menu_offers_no_undo_during_a_quiz(app, ids, view):
    undo = app.window.action("undo")
    app.click(view.sets.quiz_button)
    app.window.refresh()
    assert not undo.isVisible() and not undo.isEnabled()
    app.click(view.quiz.finish_button)
    assert undo.isVisible() and undo.isEnabled()
    app.click(view.sets.quiz_button)
    app.window.rebuild_pages()
    app.settle()
    assert app.window.action("undo").isEnabled()


def test_the_first_star_dialog_shows_its_advice_whole(app, ids, unstarred):
    app.context.selection.select(ids["of A"][:1])
    app.press("*")
    (advice,) = [each for each in app.dialog(StarDialog).findChildren(QLabel) if "first teaching set" in each.text()]
    assert advice.wordWrap() and advice.height() >= advice.heightForWidth(advice.width())


def test_a_cell_that_cannot_be_seen_is_not_answered(app, ids, tmp_path):
    with Project(tmp_path / "urine") as project, project.edit("Star", "Reader A") as edit:
        edit.add_entry(max(project.images()), Star("Gone"), ids["benign"][0])
    (tmp_path / "B.png").unlink()
    app.open(tmp_path / "urine").press("Ctrl+0")
    view = app.views.teaching
    app.click(view.sets.quiz_button)
    app.press("1")
    assert view.quiz.quiz.answers == {}
    app.press("Right")
    assert view.sets.isVisible()


def matches(app, atlas):
    app.wait(lambda: atlas.tiles.found.matches)
    return [match.cell.id for match in atlas.tiles.found.matches]


def test_the_atlas_rests_while_folded_and_is_gone_when_reading_blind(app, ids, unstarred, monkeypatch):
    searched = []
    search = atlas_module.similar_cells

    def counting(view, cell, *args, **options):
        searched.append(cell.id)
        return search(view, cell, *args, **options)

    monkeypatch.setattr(atlas_module, "similar_cells", counting)
    atlas = app.window.findChild(Atlas)
    app.context.selection.select(ids["of A"][:1])
    app.qtbot.wait(300)
    assert searched == []

    app.click(atlas.fold)
    assert matches(app, atlas) == ids["benign"][:1] + ids["group"][:3]
    assert atlas.basis.text() == "By measurements · about 40 µm wide"
    searched.clear()
    app.press("Right", "Right", "Right", settle=False)
    assert atlas.tiles.found.matches == ()  # not those of the last cell
    assert matches(app, atlas) == ids["of A"]
    assert searched == ids["benign"][:1]
    app.click(atlas.enlarge)
    assert app.views.gallery.tiles.order.ids.tolist() == ids["benign"][:1] + ids["of A"]

    app.press("Ctrl+B")
    assert not atlas.isVisible()
    assert not app.window.action("view:teaching").isEnabled()
    assert not app.window.action("star").isEnabled()
    app.window.rebuild_pages()
    app.settle()
    (atlas,) = app.window.pages.findChildren(Atlas)
    assert not atlas.isVisible()
    app.press("Ctrl+B")
    assert atlas.isVisible()


def test_the_atlas_goes_by_the_model_only_while_its_scores_are_shown(app, ids, tmp_path):
    model = tmp_path / "model"
    model.write_bytes(lzma.decompress((REPOSITORY / "tests/fixtures/models-v1/paper.safetensors.xz").read_bytes()))
    card = read_card(model)
    with Project(tmp_path / "urine") as project:
        copy_model(model, project.model_path(card.uid))
        project.add_model(card.uid, {})
        snapshot = project.snapshot()
        cell_ids = snapshot.cells.ids
        # A's cells measure the same. The model sets the last of them apart, with the cell that is looked at.
        scores = np.zeros((len(cell_ids), card.classes.outputs))
        scores[:, 1] = np.where(np.isin(cell_ids, [ids["of A"][2], ids["benign"][1]]), 0.9, 0.1)
        scores[:, 0] = 1 - scores[:, 1]
        boxes = crop_boxes(snapshot, cell_ids, card.source)
        Predictions(cell_ids, boxes, scores).save(snapshot.model_in_use.predictions_path)
    app.open(tmp_path / "urine")
    atlas = app.window.findChild(Atlas)
    app.context.selection.select(ids["benign"][1:2])
    app.click(atlas.fold)
    assert matches(app, atlas) == ids["of A"][2:] + ids["of A"][:2]
    assert atlas.basis.text().startswith("By measurements and model")
    app.press("O")
    app.wait(lambda: atlas.basis.text().startswith("By measurements ·"))
    assert matches(app, atlas) == ids["of A"]
