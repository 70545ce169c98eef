"""Screenshots for QA: what they show, what a comparison catches, and the key that hides patients."""

import json
import re
import shutil
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog

from cytoreview.gui.features.pictures import contact_sheet
from cytoreview.gui.features.pictures.contact_sheet import ContactSheetDialog
from cytoreview.gui.qa import scenes, screenshots
from cytoreview.gui.widgets.messages import Dialog, Message
from cytoreview.gui.widgets.progress import ProgressDialog
from cytoreview.gui.widgets.theme import apply_theme, colours, font
from cytoreview.project.store import Project
from cytoreview.qa.contact_sheet import Entry, write_sheet
from cytoreview.qa.difference import compare, read_picture
from cytoreview.workflows.common.images import describe_file
from tests.gui.references import FROZEN
from tests.gui.shell.test_commands import exit_status, run_python


@pytest.fixture
def frozen(tmp_path):
    return shutil.copytree(FROZEN, tmp_path / "frozen")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def written(words, colour, ground):
    picture = QImage(120, 40, QImage.Format.Format_RGB888)
    picture.fill(QColor(ground))
    with QPainter(picture) as painter:
        painter.setFont(font(11))
        painter.setPen(QColor(colour))
        painter.drawText(10, 24, words)
    return np.array(picture.constBits()).reshape(40, 120, 3)


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_any_changed_digit_is_caught_even_in_the_smallest_and_palest_text(qapp, theme):
    apply_theme(theme)
    for colour in (colours().muted, colours().faint):
        pictures = [written(f"ECE 0.0{digit}1", colour, colours().panel) for digit in range(10)]
        assert all(compare(*pair).pixels for pair in combinations(pictures, 2))


def test_antialiasing_noise_passes_and_a_slight_tint_does_not(qapp):
    apply_theme("light")
    picture, random = written("ECE 0.031", "#1b2733", "#f0f0f0"), np.random.default_rng(0)
    is_edge = (picture != 0xF0).any(axis=2, keepdims=True)
    noisy = picture + random.integers(-2, 3, picture.shape) + is_edge * random.integers(-12, 13, picture.shape)
    noisy[5, 100] = 0  # one pixel on the other side of a rounding
    assert not compare(noisy.clip(0, 255).astype(np.uint8), picture).pixels
    assert compare(picture + np.uint8([0, 0, 10]), picture).pixels
    assert "120x40, and the reference 60x40" in compare(picture, picture[:, :60]).summary


def test_compare_fails_on_one_changed_digit_and_the_project_stays_as_it_was(qapp, frozen, tmp_path, capsys):
    def shoot(project, *options):
        status = exit_status("screenshot", project, "--view", "training", "--json", *options)
        return status, json.loads(capsys.readouterr().out)

    before, reference, out = contents(frozen), tmp_path / "reference.png", tmp_path / "new.png"
    assert shoot(frozen, "--out", reference) == (0, {"file": str(reference)})
    assert contents(frozen) == before

    moved = shutil.copytree(frozen, tmp_path / "another place" / "frozen")
    with Project(moved) as project, project.edit("Clear a label", "Reader A") as edit:
        counts = project.snapshot().label_counts()
        cell = next(each for each in project.snapshot().cells.values() if each.label and counts[each.label] % 10 > 1)
        edit.set_label(cell.id, None, "window")
    status, result = shoot(moved, "--out", out, "--compare", reference)
    assert (status, result["changed"]) == (1, True)
    rows, columns = np.nonzero((read_picture(tmp_path / "new.diff.png") == (220, 0, 40)).all(axis=2))
    assert len(rows) == result["pixels"] and np.ptp(rows) < 13 and np.ptp(columns) < 9

    with Project(moved) as project:
        project.reverse("undo", "Reader A")
    assert shoot(moved, "--out", out, "--compare", reference)[0] == 0
    assert np.array_equal(read_picture(out), read_picture(reference))
    assert not (tmp_path / "new.diff.png").exists()


def test_wrong_requests_are_explained(qapp, frozen, tmp_path, capsys):
    out = tmp_path / "shot.png"
    Project.create(tmp_path / "new").close()
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged" / "project.sqlite").write_bytes(b"not a store" * 100)
    for arguments, status, words in (
        (("screenshot", frozen, "--view", "nothing"), 2, "find-cells"),
        (("screenshot", frozen, "--compare", out), 2, "overwritten"),
        (("screenshot", frozen, "--compare", tmp_path / "none.png"), 1, "does not exist"),
        (("screenshot", frozen, "--compare", frozen / "expected.csv"), 1, "not a whole picture"),
        (("screenshot", tmp_path), 1, "not a CytoReview project"),
        (("screenshot", tmp_path / "damaged"), 1, str(tmp_path / "damaged")),
        (("screenshot", tmp_path / "new", "--state", "predicted"), 1, "has no model"),
        (("screenshot", tmp_path / "new", "--view", "brush"), 1, "does not open"),
        (("contact-sheet", frozen, "--compare", frozen), 1, "holds no contact sheet"),
    ):
        assert exit_status(*arguments, "--out", out) == status
        assert words in capsys.readouterr().err
    assert not out.exists()
    assert exit_status("screenshot", frozen, "--out", frozen / "images" / "SYNTH-01_field1.jpg") == 1
    assert "part of the project" in capsys.readouterr().err


def test_scale_two_doubles_the_pixels_with_finer_detail(frozen, tmp_path):
    options = ("--view", "about", "--size", "800x400", "--scale", "2", "--out", tmp_path / "shot.png")
    result = run_python("-m", "cytoreview", "screenshot", frozen, *options)
    assert (result.returncode, result.stderr) == (0, "")
    picture = read_picture(tmp_path / "shot.png")
    assert picture.shape == (800, 1600, 3)
    assert (picture[::2] != picture[1::2]).any()


def test_every_kind_of_dialog_has_a_name(qapp, frozen, tmp_path, monkeypatch):
    def kinds(base):
        return {kind for each in base.__subclasses__() for kind in (each, *kinds(each))}

    def note(dialog):
        shown.add(type(dialog))
        QDialog.open(dialog)

    shown, before = set(), contents(frozen)
    monkeypatch.setattr(Dialog, "open", note)
    files = {name: tmp_path / f"{name}.png" for name in scenes.DIALOGS}
    screenshots.save_screenshots(frozen, files, (900, 700))
    assert kinds(Dialog) <= shown, "Give the new dialog a row in scenes.DIALOGS"
    assert len({path.read_bytes() for path in files.values()}) == len(files)
    assert contents(frozen) == before


def test_a_contact_sheet_shows_each_state_and_what_has_changed(qapp, frozen, tmp_path, monkeypatch, capsys):
    def sheet(name, *options):
        status = exit_status("contact-sheet", frozen, "--out", tmp_path / name, "--size", "900x600", "--json", *options)
        return status, json.loads(capsys.readouterr().out)

    for name, few in (("VIEWS", ("training",)), ("DIALOGS", {}), ("THEMES", ("light",))):
        monkeypatch.setattr(screenshots, name, few)
    status, first = sheet("old")
    assert status == 0 and len(first["pictures"]) == len(scenes.STATES) + 1
    assert len({(tmp_path / "old" / name).read_bytes() for name in first["pictures"]}) == len(first["pictures"])

    with Image.open(tmp_path / "old" / "error-training-light.png") as picture:
        picture.paste("red", (500, 300, 503, 303))
        picture.save(picture.filename)
    (tmp_path / "old" / "empty-training-light.png").unlink()
    monkeypatch.setattr(screenshots, "STATES", ("empty", "error"))
    status, second = sheet("new", "--compare", tmp_path / "old" / "index.html")
    changes = {each["file"].partition("-")[0]: each["kind"] for each in second["changes"]}
    assert status == 1
    assert changes == {"empty": "new", "error": "changed", "labelled": "gone", "training": "gone", "predicted": "gone"}
    linked = re.findall(r'src="([^"]+)"', (tmp_path / "new" / "index.html").read_text("utf-8"))
    assert "error-training-light.diff.png" in linked and all((tmp_path / "new" / each).is_file() for each in linked)


def test_a_contact_sheet_compares_every_cell_with_an_earlier_release(qapp, frozen, tmp_path, monkeypatch, capsys):
    """`expected.csv` is what the release that made the project exported."""

    def sheet(name, earlier):
        status = exit_status("contact-sheet", frozen, "--out", tmp_path / name, "--compare", earlier, "--json")
        return status, json.loads(capsys.readouterr().out), (tmp_path / name / "index.html").read_text("utf-8")

    for name, few in (("VIEWS", ()), ("DIALOGS", {}), ("THEMES", ("light",)), ("STATES", ())):
        monkeypatch.setattr(screenshots, name, few)
    before = tmp_path / "before"
    stored = (frozen / "project.sqlite").read_bytes()
    assert exit_status("contact-sheet", frozen, "--out", before) == 0
    capsys.readouterr()
    (before / "qa-cells.csv").unlink()
    status, result, page = sheet("unproven", before)
    assert status == 0 and result["cells"] is None and "were not compared" in page

    shutil.copyfile(frozen / "expected.csv", before / "qa-cells.csv")
    status, result, page = sheet("after", before)
    assert status == 0 and result["cells"]["verdict"].startswith("The stored labels, scores and measurements of")
    assert result["cells"]["verdict"].partition(".")[0] in page and (frozen / "project.sqlite").read_bytes() == stored

    with Project(frozen) as project, project.edit("Label", "Reader A") as edit:
        edit.set_label(1, "cant-tell", "window")
        edit.set_patient(1, "<i>P", "ACCESSION-MARKER")
    status, result, page = sheet("changed", before)
    assert status == 1 and not result["changes"] and result["cells"]["differ"]
    assert "to cant-tell" in page and "<i>" not in page
    assert "ACCESSION-MARKER" not in page + (tmp_path / "changed" / "qa-cells.csv").read_text("utf-8")
    assert sheet("again", tmp_path / "changed")[0] == 0


def test_the_projects_own_numbers_come_first_among_the_changes(tmp_path):
    entries = [Entry(f"{state}-case-light.png", state, "case") for state in ("empty", "predicted")]
    for name, colour in (("old", "white"), ("new", "black")):
        (tmp_path / name).mkdir()
        for entry in entries:
            Image.new("RGB", (20, 20), colour).save(tmp_path / name / entry.file)
    write_sheet(tmp_path / "old", "QA", entries)
    write_sheet(tmp_path / "new", "QA", entries, tmp_path / "old")
    page = (tmp_path / "new" / "index.html").read_text("utf-8")
    assert page.index("predicted-case-light.before.png") < page.index("empty-case-light")


def test_f12_saves_the_same_picture_whoever_the_patients_are(app, tmp_path):
    """Digits are all as wide, so any pixel that differs is part of a name."""

    def pictures(number):
        folder = shutil.copytree(FROZEN, tmp_path / f"Lab {number}")
        with Project(folder) as project, project.edit("Rename", "Reader A") as edit:
            for place, image in enumerate(project.images().values()):
                path = image.path.rename(image.path.with_name(f"{place} {number} with a name too long to fit.jpg"))
                edit.relink_image(image.id, describe_file(path))
                edit.set_patient(image.id, f"{place}-{number}", f"C{number}")
        app.open(folder)
        plain = []
        for key in ("Ctrl+1", "Ctrl+2", "Ctrl+8"):
            app.press(key)
            if key == "Ctrl+2":
                app.views.gallery.filters.patient.setCurrentIndex(1)
            if key == "Ctrl+8":
                QTest.keyClicks(app.views.case.form.comment, f"Mrs {number}")
                app.views.case.form.save()
            screenshots._settle(app.window)
            plain.append(app.window.grab().toImage())
            app.window.say(f"Cannot read {number}.svs")
            app.press("F12")
        app.press("Ctrl+1")
        for open_dialog in (
            lambda: app.menu("assign_patients"),
            lambda: app.window.receive([Path(f"Mr {number + 1}")]),
        ):
            open_dialog()
            dialog = app.dialog(QDialog)
            dialog.activateWindow()
            app.wait(dialog.isActiveWindow)
            screenshots._settle(app.window)
            plain.append(dialog.grab().toImage())
            QTest.keySequence(dialog, "F12")
            dialog.reject()
        assert str(folder / "screenshots") in app.window.status.message.text()
        return plain, [read_picture(each) for each in sorted((folder / "screenshots").iterdir())]

    (plain, hidden), (other_plain, other_hidden) = pictures(230498), pictures(865730)
    assert len(hidden) == 5 and all(first != second for first, second in zip(plain, other_plain, strict=True))
    for first, second in zip(hidden, other_hidden, strict=True):
        assert np.array_equal(first, second)
        assert (first == QColor(colours().faint).getRgb()[:3]).all(axis=2).mean() < 0.2


def test_f12_says_when_it_cannot_save(app, frozen):
    (frozen / "screenshots").touch()
    app.open(frozen).press("F12")
    assert app.dialog(Message).heading.text() == "The screenshot was not saved"


def start_sheet(app, out, earlier=""):
    app.menu("contact_sheet")
    dialog = app.dialog(ContactSheetDialog)
    QTest.keyClicks(dialog.out.line, str(out))
    QTest.keyClicks(dialog.earlier.line, str(earlier))
    app.accept(ContactSheetDialog)


def test_the_window_makes_a_contact_sheet_and_compares_it(app, frozen, tmp_path, monkeypatch):
    """The real command, cut down to two pictures."""
    script = (
        "from cytoreview.gui.qa import screenshots as s; from cytoreview.cli.main import main;"
        "s.VIEWS, s.DIALOGS, s.THEMES, s.STATES = ('models',), {}, ('light',), ('labelled',); main()"
    )
    monkeypatch.setattr(contact_sheet, "module_command", lambda _: [sys.executable, "-c", script])
    start_sheet(app.open(frozen), tmp_path / "old")
    assert app.dialog(Message).heading.text() == "The contact sheet is ready"
    app.dialog(Message).reject()
    (tmp_path / "old" / "labelled-models-light.png").unlink()
    start_sheet(app, tmp_path / "new", tmp_path / "old")
    assert app.dialog(Message).heading.text() == "1 picture changed" and (tmp_path / "new/index.html").is_file()
    assert "cells are the same" in app.dialog(Message).message.text()
    app.dialog(Message).reject()
    table = tmp_path / "new" / "qa-cells.csv"
    table.write_text(table.read_text().replace(",atypical,", ",normal,"))
    start_sheet(app, tmp_path / "newer", tmp_path / "new")
    assert app.dialog(Message).heading.text() == "The cells have changed"


def test_a_contact_sheet_from_the_window_says_why_it_failed_and_can_be_cancelled(app, frozen, tmp_path):
    start_sheet(app.open(frozen), tmp_path / "new", tmp_path / "nowhere")
    assert "nowhere" in app.dialog(Message).message.text()
    app.dialog(Message).reject()
    start_sheet(app, tmp_path / "new")
    QTest.keySequence(app.dialog(ProgressDialog), "Esc")
    app.wait(lambda: not any(each.isVisible() for each in app.window.findChildren(QDialog)))
    assert not (tmp_path / "new/index.html").exists()
