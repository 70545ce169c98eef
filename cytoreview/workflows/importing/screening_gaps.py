"""Notes on each case the images that screening has left out. A case must not pass for screened while one is."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cytoreview.errors import EXPECTED_ERRORS, UserError
from cytoreview.exchange.escaping import unescape
from cytoreview.exchange.tables import read_grids
from cytoreview.project.cases import CaseKey, CaseRecord
from cytoreview.project.details import Details
from cytoreview.project.records import Image
from cytoreview.project.store import Project
from cytoreview.review.cases.signed import describe_key, key_of
from cytoreview.review.cases.unscreened import names_of_unscreened
from cytoreview.wording import listed
from cytoreview.workflows.importing.records.known_cases import KnownCases
from cytoreview.workflows.importing.report import ImportReport
from cytoreview.workflows.importing.tables.patients import is_same_id
from cytoreview.workflows.screening.records import SUMMARY, Result, ResultsFolder


@dataclass(frozen=True)
class Arrival:
    """A result that an import was given."""

    result: Result
    image: Image | None  # the project's, if it has that picture
    has_cells: bool  # whether they came in


class Gaps:
    """A file is known by its path, so that another of its name cannot stand in for it."""

    def __init__(self, images: Collection[Image], details: Details) -> None:
        self._cases = KnownCases(images, details)
        self._file_hashes = set()
        self._images_by_path = {}
        for image in images:
            self._file_hashes.add(image.file_hash)
            self._images_by_path[image.path] = image
        # For each case, whether each file is still to be screened.
        self._files: dict[CaseKey, dict[str, bool]] = defaultdict(dict)
        self._not_imported: set[str] = set()  # of those, the ones that only lack their table
        self.disputed: set[int] = set()  # images that were screened as another patient's

    def add_arrivals(self, arrivals: Collection[Arrival], report: ImportReport) -> None:
        patients_of: dict[int, set[str]] = defaultdict(set)
        for arrival in arrivals:
            if arrival.image and arrival.has_cells:
                patients_of[arrival.image.id].add(arrival.result.patient)
        disputed = []
        for arrival in arrivals:
            result = arrival.result
            image = arrival.image
            if image and _patients_differ(result, image):
                self.disputed.add(image.id)
                disputed.append(f'{result.name} (screened as "{result.patient}", filed under "{image.patient}")')
                # A second file with another patient's picture leaves this patient unscreened. The same file under
                # another id is only an id that was corrected in the project.
                if image.patient in patients_of[image.id] or _is_another_file(result, image):
                    self._mark(self._case_of(result), result, is_gap=True)
                    continue
            is_gap = not arrival.has_cells or result.status != "screened"
            key = self._case_in_project(result, image)
            self._mark(key, result, is_gap=is_gap)
            if image and not is_gap:  # the same picture may have been screened in part at its earlier place
                self._files[key].setdefault(image.imported_path.as_posix(), False)
        if disputed:
            report.warnings.append(
                "The project has the same picture under another patient, and it stays there with its cells: "
                f"{listed(disputed)}. Find out whose it is."
            )

    def add_rest_of_run(
        self, out: ResultsFolder, given: Collection[Result], unfinished: Iterable[Result], *, is_whole: bool
    ) -> None:
        """Unless the whole run is imported, only what concerns the `given` results' cases, or has no patient."""
        cases = {self._case_of(each) for each in given}
        given_paths = {each.path for each in given}

        def matters(row: Result) -> bool:
            return is_whole or not row.patient or self._case_of(row) in cases

        for row in filter(matters, out.settled()):
            self._mark(self._case_in_project(row), row, is_gap=False)
        for row in filter(matters, unfinished):
            self._mark(self._case_in_project(row), row, is_gap=True)
        for row in filter(matters, out.rows()):
            if row.skipped or row.path in given_paths:
                continue
            if row.status != "screened":
                self._mark(self._case_in_project(row), row, is_gap=True)
            elif row.patient and row.survey and row.survey.file_hash not in self._file_hashes:
                self._mark(self._case_of(row), row, is_gap=True)
                self._not_imported.add(_file_of(row))

    def note(self, project: Project, report: ImportReport) -> None:
        records = project.cases.records()
        for key, files in self._files.items():
            notes = records.get(key, CaseRecord()).notes
            old_and_new = dict.fromkeys(notes.unscreened, True) | files
            unscreened = tuple(file for file, is_gap in old_and_new.items() if is_gap)
            has_patient_or_specimen = any(key)
            if has_patient_or_specimen and unscreened != notes.unscreened:
                project.cases.add(key, "screen", "", replace(notes, unscreened=unscreened))
            report.warnings += _describe_namesakes(key, notes.unscreened, files)
        gaps = [file for files in self._files.values() for file, is_gap in files.items() if is_gap]
        if failed := [file for file in gaps if file not in self._not_imported]:
            report.leave_out(map(Path, failed), "not screened, or only in part")
            names = listed(names_of_unscreened(failed), 3)
            report.warnings.append(f"Screening failed or did not finish on {names}. That is no negative result.")
        if others := [file for file in gaps if file in self._not_imported]:
            report.warnings.append(
                f"These cases have other screened images, and are incomplete without them: "
                f"{listed(names_of_unscreened(others), 3)}. Import their tables too, or {SUMMARY}."
            )

    def _case_in_project(self, row: Result, image: Image | None = None) -> CaseKey:
        """The project may have given the image a patient, or corrected the id."""
        if image is None and not row.patient:
            image = self._images_by_path.get(Path(row.path))
        if image and (image.patient or not row.patient):
            return key_of(image)
        return self._case_of(row)

    def _case_of(self, row: Result) -> CaseKey:
        return self._cases.meant_by(row.patient, row.specimen)

    def _mark(self, key: CaseKey, row: Result, *, is_gap: bool) -> None:
        files = self._files[key]
        file = _file_of(row)
        files[file] = is_gap or files.get(file, False)
        # A gap that has only a name, as when the patients table led to no file, is now known by this file.
        files.setdefault(row.name, False)


def unfinished_rows(out: ResultsFolder, recorded: Collection[str], *, is_summary_given: bool) -> list[Result]:
    """The summary's rows that have no result: no worker has seen them, or their record is lost."""
    if is_summary_given:
        return _read_unfinished(out.folder / SUMMARY, recorded)
    with suppress(*EXPECTED_ERRORS):  # a table can be imported without it
        return _read_unfinished(out.folder / SUMMARY, recorded)
    return []


def _read_unfinished(summary: Path, recorded: Collection[str]) -> list[Result]:
    """A spreadsheet may have saved the file."""
    grids = read_grids(summary)
    first_sheet = grids[0].rows if grids else []
    lines = [line for line in first_sheet if any(line)]
    header = lines[0] if lines else []
    if not {"image", "patient", "specimen", "status", "path"} <= set(header):
        raise UserError(f"{summary} has lost some of its columns. Start the same screening again, which rewrites it.")
    unfinished = []
    for line in lines[1:]:
        row = defaultdict(str, zip(header, map(unescape, line), strict=False))
        is_record_lost = row["status"] != "skipped" and row["path"] not in recorded
        if row["status"] == "waiting" or is_record_lost:
            unfinished.append(Result(row["path"], row["image"], "", row["patient"], row["specimen"]))
    return unfinished


def _describe_namesakes(key: CaseKey, unscreened: Iterable[str], files: dict[str, bool]) -> list[str]:
    """Whoever screens a new file of the same name may expect that to close the gap."""
    names = {Path(file).name for file, is_gap in files.items() if not is_gap}
    return [
        f"{describe_key(key)} is still incomplete: {file} was not screened, and a file of its name in another folder "
        "may be another image. If it is the same, put it in that file's place, and screen it there."
        for file in unscreened
        if file not in files and Path(file).name in names
    ]


def _file_of(row: Result) -> str:
    """As `Notes.unscreened` has it."""
    return Path(row.path).as_posix() if row.path else row.name


def _patients_differ(result: Result, image: Image) -> bool:
    if not result.patient or not image.patient:
        return False
    return not is_same_id(result.patient, image.patient)


def _is_another_file(result: Result, image: Image) -> bool:
    path = Path(result.path)
    return path.is_file() and path not in (image.path, image.imported_path)
