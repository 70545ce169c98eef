"""Follows docs/tutorial.md in the real window, by the names and keys that its text gives.

Each name that a step uses must stand in bold in its section, and each bold name must show in the window meanwhile.
Likewise for keys, which stand in code font. So the text, the steps and the window cannot drift apart.
"""

import re
from contextlib import contextmanager

from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QDialog, QGraphicsView, QLabel

from cytoreview import manual
from cytoreview.gui.features.files.import_dialog import ImportDialog
from cytoreview.project.store import Project
from cytoreview.system.resource_files import manual_folder

PATIENT = "P001"


def plain(title):
    return title.replace("&", "").removesuffix("…").casefold()


class Reader:
    def __init__(self, app):
        self.app = app
        text = (manual_folder() / manual.TUTORIAL).read_text("utf-8")
        parts = [part.partition("\n") for part in text.split("\n## ")[1:]]
        self.unread = {heading: " ".join(body.split()) for heading, _, body in parts}

    @contextmanager
    def section(self, heading):
        assert heading == next(iter(self.unread)), "The sections are in another order."
        text = self.unread.pop(heading)
        self._names = set(re.findall(r"\*\*(.+?)\*\*", text))
        self._keys = set(re.findall(r"`(.+?)`", text))
        self._seen = set()
        self._pressed = set()
        yield
        self._look()
        unseen = [name for name in self._names if plain(name) not in self._seen]
        assert not unseen, f"{heading}: the window never shows {unseen}."
        assert self._pressed == self._keys, heading

    def menu(self, path):
        assert path in self._names
        menu_title, title = map(plain, path.split(" > "))
        (menu,) = [each.menu() for each in self.app.window.menuBar().actions() if plain(each.text()) == menu_title]
        (action,) = [each for each in menu.actions() if plain(each.text()) == title]
        assert action.isEnabled()
        self._seen.add(plain(path))
        action.trigger()
        self._look()

    def click(self, name):
        assert name in self._names
        buttons = [each for each in self._shown(QAbstractButton) if plain(each.text()) == plain(name)]
        assert buttons, f"No button says {name}."
        self._look()
        self.app.click(buttons[0], QPoint(10, buttons[0].height() // 2))
        self._look()

    def choose(self, choice):
        assert choice in self._names
        (box,) = [each for each in self._shown(QComboBox) if each.findText(choice) >= 0]
        self.app.choose(box, choice)
        self._look()

    def press(self, *keys):
        self._pressed.update(keys)
        self.app.press(*keys)
        self._look()

    def type(self, words, field=None):
        field = field or self.front().focusWidget()
        field.selectAll()
        QTest.keyClicks(field, words)

    def wait_for(self, words):
        """Until the work in the background has ended with these words."""

        def has_ended():
            run = self.app.context and self.app.context.jobs.last_run
            return run and run.headline.startswith(words)

        self.app.wait(has_ended, 200)
        self._look()

    def front(self):
        dialogs = [each for each in self.app.window.findChildren(QDialog) if each.isVisible()]
        return dialogs[-1] if dialogs else self.app.window

    def _shown(self, kind):
        return [each for each in self.front().findChildren(kind) if each.isVisible()]

    def _look(self):
        self.app.settle()
        QApplication.processEvents()
        self._seen.update(plain(each.text()) for each in [*self._shown(QLabel), *self._shown(QAbstractButton)])
        self._seen.update(plain(each.accessibleName()) for each in self._shown(QGraphicsView))  # a plot's title
        self._seen.update(plain(each.currentText()) for each in self._shown(QComboBox))


def follow(app, folder, pick_file, take_picture=lambda name: None):
    """`folder` is where "Open the demo" leads. `take_picture` is called with each picture's name in its turn."""
    reader = Reader(app)

    with reader.section("Open the demo"):
        reader.menu("File > Open the demo")
        reader.wait_for("The demo is ready")
        reader.menu("Project > Readers")
        reader.type("Reviewer", reader.front().name.lineEdit())
        reader.click("This reader may sign cases")
        reader.click("OK")

    with reader.section("Bring in images"):
        pick_file(folder / "practice")
        reader.menu("File > Import a folder")
        reader.type("0.25", app.dialog(ImportDialog).mpp)
        reader.click("Import")
        reader.click("OK")
        reader.wait_for("Scored")
        reader.menu("Project > Assign patients")
        reader.click("Type it")
        reader.type(PATIENT)
        reader.click("Assign")
        images = [image for image in app.on_disk().images.values() if image.patient == PATIENT]
        assert [image.mpp for image in images] == [0.25] * 3

    with reader.section("Look at the worst cells"):
        reader.click("Cases")
        reader.press("/")
        reader.type(PATIENT)
        reader.press("Enter")
        case = app.views.case
        assert case.worklist.case.key == (PATIENT, "")
        assert app.context.overlay.score_of(app.cell.id).flagged
        take_picture("new-case")
        reader.click("Slide")
        assert app.context.selection.image.patient == PATIENT
        take_picture("slide")
        worst = app.cell.id
        reader.press("V")
        assert app.cell.id != worst

    with reader.section("Label cells"):
        reader.click("Cases")
        app.click_tile(case.tiles, case.tiles.order.ids[0])
        reader.press(*"5555555")
        for slip in "17":
            slipped = app.cell.id
            reader.press(slip, "Ctrl+Z")
            assert app.on_disk().cells[slipped].label is None
        reader.click("High-grade")

    with reader.section("Train a model"):
        reader.click("Train")
        reader.wait_for("Training finished")
        assert len(app.on_disk().models) == 2
        reader.click("Model")
        reader.click("Training")
        take_picture("training")

    with reader.section("Read the reliability diagram"):
        reader.click("Calibration")
        take_picture("calibration")
        counts = app.context.session.model.review.after.reliability.counts
        app.click_plot(app.views.calibration.after, (counts.argmax() + 0.5) / 10, 0.3)
        assert app.window.view_name == "gallery" and len(app.views.gallery.tiles.order) == counts.max()

    with reader.section("Review the case and sign it"):
        reader.click("Cases")
        assert case.worklist.case.key == (PATIENT, "")
        reader.press("C")
        for choice in ("Voided", "Adequate", "HGUC: high-grade carcinoma"):
            reader.choose(choice)
        take_picture("case-form")
        reader.click("Preview")
        take_picture("report-preview")
        reader.click("Close")
        reader.click("Sign")
        reader.click("Sign")
        with Project(folder) as project:
            signed = project.cases.record((PATIENT, "")).signed
        assert (signed.reader, signed.notes.category) == ("Reviewer", "hguc")

    with reader.section("Do it with your own images"):
        reader.menu("File > New project")
        reader.front().reject()

    assert not reader.unread
