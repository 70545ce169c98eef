from datetime import date

from PIL import Image
from PySide6.QtCore import QPoint

from cytoreview.gui.features.files.dates_dialog import DatesDialog
from cytoreview.gui.features.files.import_dialog import ImportDialog, ImportReportDialog
from cytoreview.project.store import Project
from tests.support.drawn_cells import field_mask, painted
from tests.support.small_projects import bring_in, picture, table


def test_the_frame_and_the_encoding_are_chosen_and_every_skipped_file_is_listed(app, tmp_path):
    Project.create(tmp_path / "project").close()
    (folder := tmp_path / "in").mkdir()
    exif = Image.Exif()
    exif[0x0112] = 3
    Image.fromarray(painted(field_mask([(50, 40, 9, 22)], 160, 120))).save(folder / "a.jpg", exif=exif)
    (folder / "cells.csv").write_bytes("image,x,y,patient\na.jpg,50,40,Ж\n".encode("cp1251"))
    notes = [f"note{number}.txt" for number in range(9)]
    for name in notes:
        (folder / name).write_text("Stained on Monday", "utf-8")

    app.open(tmp_path / "project").drop(folder)
    dialog = app.dialog(ImportDialog)
    app.choose(dialog.frame, "The picture as it is stored, before its EXIF turn")
    app.choose(dialog.encoding, "Cyrillic (Windows-1251)")
    app.accept(ImportDialog)

    details = app.dialog(ImportReportDialog).details.toPlainText()
    assert all(name in details for name in notes)
    assert [(cell.x, cell.y) for cell in app.on_disk().cells.values()] == [(110, 80)]
    assert app.on_disk().patients == {"Ж"}


def test_the_window_asks_about_a_date_that_could_be_read_two_ways(app, tmp_path):
    with Project.create(tmp_path / "project") as project:
        bring_in(project, picture(tmp_path / "a.png", 0))
    patients = table(tmp_path / "patients.csv", "image,patient,accession,collected", "a.png,P1,A1,03/04/2024")

    app.open(tmp_path / "project").drop(patients)
    app.accept(ImportDialog)
    dialog = app.dialog(DatesDialog)
    assert not dialog.accept_button.isEnabled()
    assert not app.on_disk().patients
    answer = dialog.answers["month-first"]
    assert answer.text().endswith("4 March 2024")
    app.click(answer, QPoint(8, answer.height() // 2))
    app.accept(DatesDialog)

    app.wait(lambda: app.context.session.snapshot.details.specimens)
    assert app.on_disk().details.specimen(("P1", "A1")).collected == date(2024, 3, 4)
