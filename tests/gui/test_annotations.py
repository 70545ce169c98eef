import json

from cytoreview.gui.dialogs.annotations import AnnotationsDialog, ExportDialog
from cytoreview.gui.dialogs.importing import ImportDialog, ImportReportDialog
from cytoreview.project.store import Project
from tests.small_projects import picture


def test_annotations_are_previewed_mapped_imported_and_exported(app, tmp_path, pick_file):
    picture(tmp_path / "in/a.png", 0)
    names = ("HGUC", "HGUC", "Normal", "<b>stroma</b>")
    shapes = [{"label": name, "shape_type": "point", "points": [[10 * n + 5, 9]]} for n, name in enumerate(names)]
    (tmp_path / "in/a.json").write_text(json.dumps({"shapes": shapes, "imagePath": "a.png"}))
    Project.create(tmp_path / "project").close()
    app.open(tmp_path / "project").drop(tmp_path / "in")
    app.accept(ImportDialog)
    dialog = app.dialog(AnnotationsDialog)
    assert dialog.heading.text() == "4 objects in 1 labelme file"
    assert not app.on_disk().images
    app.choose(dialog.choices["HGUC"], "High-grade")
    app.choose(dialog.choices["<b>stroma</b>"], "Leave them out")
    app.accept(AnnotationsDialog)
    app.accept(ImportReportDialog)
    assert [cell.label for cell in app.on_disk().cells.values()] == ["high-grade", "high-grade", "normal"]

    pick_file(tmp_path / "out")
    app.menu("export_annotations")
    app.choose(app.dialog(ExportDialog).kind, "Pascal VOC")
    app.accept(ExportDialog)
    assert (tmp_path / "out/a.xml").read_text().count("<name>high-grade</name>") == 2
