"""Sorts the files of an import into images, tables and annotations."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cytoreview.errors import UserError, explain
from cytoreview.exchange.annotations import reading
from cytoreview.exchange.annotations.formats import yolo
from cytoreview.exchange.annotations.records import AnnotationFile
from cytoreview.exchange.tables import Table
from cytoreview.project import reports
from cytoreview.project.storage import backups
from cytoreview.project.store import Project
from cytoreview.wording import counted, listed
from cytoreview.workflows.common.file_kinds import PICTURE, read_annotations_in, read_table_in
from cytoreview.workflows.common.given_files import GivenFile, absolute, files_of
from cytoreview.workflows.importing.report import AnnotationSurvey, ImportOptions, ImportReport
from cytoreview.workflows.importing.screenings import Screenings
from training.events import Progress, Work


@dataclass
class Gathered:
    images: dict[Path, None] = field(default_factory=dict)
    tables: dict[Path, Table] = field(default_factory=dict)
    annotations: dict[Path, AnnotationFile] = field(default_factory=dict)
    screenings: Screenings = field(default_factory=Screenings)
    skips_tables: bool = False
    encoding: str | None = None

    def take(self, file: GivenFile) -> bool:
        """Whether the file is one to import. Raises `UserError` for one that should be, and cannot be."""
        path = file.path
        if file.kind.problem:
            raise UserError(file.kind.problem)
        if file.is_hidden:
            return False
        if file.kind == PICTURE:
            self.images[path] = None
            return True
        if path.suffix.lower() == ".csv" and self.screenings.claim(path):
            return True
        if annotations := read_annotations_in(path, named=file.named):
            self.annotations[path] = annotations
            return True
        if not self.skips_tables and (table := read_table_in(path, self.encoding, named=file.named)):
            self.tables[path] = table
            return True
        return False


def gather(
    project: Project, paths: Sequence[Path], options: ImportOptions, report: ImportReport, *, skips_tables: bool = False
) -> Work[Gathered]:
    gathered = Gathered(skips_tables=skips_tables, encoding=options.encoding)
    skipped: list[GivenFile] = []
    own_names = ("models", "screenshots", backups.FOLDER_NAME, reports.FOLDER_NAME)
    own = {project.cache_folder, *(project.folder / name for name in own_names)}
    # It is read later, as a patients table. Only one that also holds cells is of use here.
    patients_table = absolute(options.patients_table) if options.patients_table else None
    for given in map(absolute, paths):
        is_empty = True
        for file in files_of(given, own):
            yield Progress("Looking for files")
            try:
                if gathered.take(file):
                    is_empty = False
                else:
                    skipped.append(file)
            except (UserError, OSError) as error:
                report.problems.append(explain(error))
        if is_empty and given.is_dir():
            report.problems.append(
                f"{given} holds no slide, no JPEG, PNG, BMP or TIFF image, no table and no annotations. Choose another."
            )
    if patients_table in gathered.tables and gathered.tables[patients_table].kind == "patients":
        del gathered.tables[patients_table]
    if any(each.format == "yolo" for each in gathered.annotations.values()):
        skipped = [file for file in skipped if not yolo.is_names_file(file.path)]
    _report_skipped(skipped, report)
    return gathered


def _report_skipped(skipped: Sequence[GivenFile], report: ImportReport) -> None:
    if strangers := [file.path for file in skipped if not file.is_hidden]:
        reason = "neither an image, a cell or patients table, nor annotations"
        report.leave_out(strangers, reason)
        report.warnings.append(f"Skipped, because each is {reason}: {listed([path.name for path in strangers])}.")
    if hidden := [file.path for file in skipped if file.is_hidden]:
        reason = "hidden by the dot that starts the name"
        report.leave_out(hidden, reason)
        names = listed([path.name for path in hidden])
        report.warnings.append(f"Skipped, because each is {reason}: {names}. To import one, choose it directly.")


def survey_annotations(project: Project, paths: Sequence[Path]) -> Work[AnnotationSurvey]:
    """For a preview. What cannot be read is left for the import itself to report."""
    gathered = yield from gather(project, paths, ImportOptions(), ImportReport(), skips_tables=True)
    files = gathered.annotations.values()
    formats = Counter(reading.TITLES[each.format] for each in files)
    objects = [each for file in files for each in file.objects.values()]
    names = Counter(each.persons_label for each in objects)
    return AnnotationSurvey(
        listed([counted(n, f"{title} file") for title, n in formats.items()]), dict(names.most_common())
    )
