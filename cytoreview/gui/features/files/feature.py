"""The File menu: projects, imports and exports."""

from collections.abc import Callable
from datetime import date
from pathlib import Path

from cytoreview.gui.feature import Command, Feature, Host, Menu, Need, Scene
from cytoreview.gui.features.files import exporting, importing, projects
from cytoreview.gui.features.files.annotations_dialog import AnnotationsDialog
from cytoreview.gui.features.files.dates_dialog import DatesDialog
from cytoreview.gui.features.files.import_dialog import ImportDialog, ImportReportDialog
from cytoreview.gui.features.files.new_project import NewProjectDialog
from cytoreview.gui.tasks.latest import ignore
from cytoreview.workflows.importing.report import AnnotationSurvey, DateQuestion, ImportReport


def _sample_report(host: Host) -> None:
    report = ImportReport(
        images=12,
        cells=340,
        labels=310,
        unknown_labels=["suspicious?"],
        warnings=["2 images have no patient id."],
        problems=["field13.jpg is not a whole picture. Copy it again."],
    )
    ImportReportDialog(host.widget, report, host.project.session.scheme, ignore)


def _sample_annotations(host: Host) -> None:
    survey = AnnotationSurvey("2 files", {"normal": 120, "Tumor": 31, "": 8})
    AnnotationsDialog(host.widget, survey, host.project.session.scheme, ignore)


def _sample_dates(host: Host) -> None:
    example = 'Row 2 of patients.csv has "03/04/2024" under "Collected".'
    question = DateQuestion("", example, {"day-first": date(2024, 4, 3), "month-first": date(2024, 3, 4)})
    DatesDialog(host.widget, question, ignore)


def _export(name: str, place: int, title: str, run: Callable[[Host], object], keys: str = "") -> Command:
    return Command(name, Menu.FILE, place, title, run, keys, needs=[Need.IMAGES], hidden_when_blind=True)


FEATURE = Feature(
    commands=[
        Command("new", Menu.FILE, 0, "New project…", projects.new_project, "Ctrl+N", needs=[]),
        Command("open", Menu.FILE, 10, "Open project…", projects.open_project, "Ctrl+O", needs=[]),
        Command("demo", Menu.FILE, 20, "Open the demo", projects.DemoBuilder, needs=[]),
        Command("import_files", Menu.FILE, 100, "Import files…", importing.import_files, "Ctrl+I", needs=[]),
        Command("import_folder", Menu.FILE, 110, "Import a folder…", importing.import_folder, "Ctrl+Shift+I", needs=[]),
        _export("export", 120, "Export the cell table…", exporting.export_cell_table, "Ctrl+E"),
        _export("export_annotations", 130, "Export for another tool…", exporting.export_for_another_tool),
        _export("share", 140, "Export for sharing…", lambda host: exporting.export_to_folder(host, "sharing")),
        _export("export_masks", 150, "Export the masks…", lambda host: exporting.export_to_folder(host, "masks")),
    ],
    scenes={
        "new-project": Scene([lambda host: NewProjectDialog(host.widget, "Documents", "Reviewer", ignore)]),
        "import": Scene([lambda host: ImportDialog(host.widget, [Path("slides")], ignore, host.preferences)]),
        "import-annotations": Scene([_sample_annotations]),
        "import-dates": Scene([_sample_dates]),
        "import-report": Scene([_sample_report]),
        "export": Scene.of_command("export_annotations"),
    },
    on_files=importing.receive,
    on_open=projects.finish_the_demo,
    on_quit=projects.stop_building_the_demo,
)
