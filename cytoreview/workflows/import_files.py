"""Sorts the files of an import into images, tables and annotations."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cytoreview.errors import UserError, explain
from cytoreview.exchange.annotations import reading, yolo
from cytoreview.exchange.annotations.records import AnnotationFile
from cytoreview.exchange.tables import TABLE_SUFFIXES, NotATable, Table, read_table
from cytoreview.imaging.opening import IMAGE_SUFFIXES
from cytoreview.project import backups
from cytoreview.project.paths import reading_order
from cytoreview.project.store import DATABASE_NAME, Project
from cytoreview.wording import counted, listed
from cytoreview.workflows.import_report import AnnotationSurvey, ImportReport
from cytoreview.workflows.inspection import not_annotations
from cytoreview.workflows.screening.importing import Screenings
from training.events import Progress, Work

# Windows and network drives keep deleted pictures and thumbnails in these.
_SYSTEM_NAMES = {"$recycle.bin", "system volume information", "#recycle", "@eadir", "thumbs.db", "desktop.ini"}


@dataclass
class Gathered:
    images: dict[Path, None] = field(default_factory=dict)
    tables: dict[Path, Table] = field(default_factory=dict)
    annotations: dict[Path, AnnotationFile] = field(default_factory=dict)
    screenings: Screenings = field(default_factory=Screenings)
    skips_tables: bool = False

    def take(self, path: Path, *, named: bool) -> bool:
        """Whether the file is one to import. A file that the user `named` must be."""
        suffix = path.suffix.lower()
        if suffix == ".csv" and self.screenings.claim(path):
            return True
        may_annotate = suffix in reading.SUFFIXES or (named and suffix not in IMAGE_SUFFIXES | TABLE_SUFFIXES)
        if may_annotate and (annotations := reading.read_annotations(path)):
            self.annotations[path] = annotations
        elif (yolo.is_names_file(path) and suffix != ".txt") or self.skips_tables:
            return False
        elif suffix in TABLE_SUFFIXES:
            try:
                self.tables[path] = read_table(path)
            except NotATable:
                if named and not yolo.is_names_file(path):
                    raise
                return False
        elif named and suffix in reading.SUFFIXES:
            raise UserError(not_annotations(path))
        elif named or suffix in IMAGE_SUFFIXES:
            self.images[path] = None
        else:
            return False
        return True


def absolute(path: Path) -> Path:
    """Links in the folders are followed, as they are for the project's; a linked file keeps its own name."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def gather(
    project: Project, paths: Sequence[Path], report: ImportReport, gathered: Gathered | None = None
) -> Work[Gathered]:
    gathered, skipped = gathered or Gathered(), []
    own = {project.cache_folder, *(project.folder / name for name in ("models", "screenshots", backups.FOLDER_NAME))}
    for given in map(absolute, paths):
        if not given.exists():
            report.problems.append(f"{given} does not exist. Check its name, and that its drive is connected.")
            continue
        found = False
        for path in files_under(given, own, report.problems) if given.is_dir() else [given]:
            yield Progress("Looking for files")
            if not is_text(path):
                report.problems.append(f"{str(path)!a} has a name in an unknown encoding. Rename the file.")
                continue
            try:
                if gathered.take(path, named=path == given):
                    found = True
                else:
                    skipped.append(path)
            except (UserError, OSError) as error:
                report.problems.append(explain(error))
        if given.is_dir() and not found:
            report.problems.append(
                f"{given} holds no slide, no JPEG, PNG, BMP or TIFF image, no table and no annotations. Choose another."
            )
    if any(each.format == "yolo" for each in gathered.annotations.values()):
        skipped = [path for path in skipped if not yolo.is_names_file(path)]
    if skipped:
        names = listed([path.name for path in skipped])
        report.warnings.append(f"Skipped, being neither an image, a cell or patients table, nor annotations: {names}.")
    return gathered


def survey_annotations(project: Project, paths: Sequence[Path]) -> Work[AnnotationSurvey]:
    """For a preview. What cannot be read is left for the import itself to report."""
    files = (yield from gather(project, paths, ImportReport(), Gathered(skips_tables=True))).annotations.values()
    formats = Counter(reading.TITLES[each.format] for each in files)
    objects = [each for file in files for each in file.objects.values()]
    names = Counter(each.persons_label for each in objects)
    return AnnotationSurvey(
        listed([counted(n, f"{title} file") for title, n in formats.items()]), dict(names.most_common())
    )


def is_text(path: Path) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in str(path))


def files_under(folder: Path, skipped: Collection[Path], problems: list[str]) -> Iterator[Path]:
    visited = set()
    for parent, folders, names in os.walk(
        folder, onerror=lambda error: problems.append(explain(error)), followlinks=True
    ):
        here = Path(parent)
        if (here in skipped and here != folder) or here.resolve() in visited:
            folders.clear()
            continue
        visited.add(here.resolve())
        slide_data = {Path(name).stem for name in names if name.lower().endswith(".mrxs")}
        wanted = (name for name in folders if not _is_the_systems(name) and name not in slide_data)
        folders[:] = sorted(wanted, key=reading_order)
        for name in sorted(names, key=reading_order):
            if not name.startswith(("~$", DATABASE_NAME)) and not _is_the_systems(name):
                yield here / name


def _is_the_systems(name: str) -> bool:
    return name.startswith((".", "__MACOSX")) or name.lower() in _SYSTEM_NAMES
