"""Gives a screening's files their patients, and a row of their own to the patients who have no file."""

import filecmp
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.exchange.tables import Table, TableRow, read_table
from cytoreview.project.details import plain_accession
from cytoreview.system.program import program
from cytoreview.wording import counted, listed
from cytoreview.workflows.common.given_files import absolute
from cytoreview.workflows.common.image_lookup import ImageLookup
from cytoreview.workflows.importing.records.conflicts import check_against_each_other
from cytoreview.workflows.importing.records.reading import Record
from cytoreview.workflows.importing.tables.patients import contradiction
from cytoreview.workflows.screening.records import Result
from cytoreview.workflows.screening.spec import ScreeningOutcome


@dataclass(frozen=True)
class Roster:
    rows: list[Result] = field(default_factory=list)
    # All that the patients table mentions.
    patients: frozenset[str] = frozenset()
    image_names: frozenset[str] = frozenset()


def keep_patients(rows: Iterable[Result], earlier: Mapping[str, Result]) -> list[Result]:
    """A file stays its patient's from one run to the next, until a table says otherwise."""
    kept = []
    for row in rows:
        if before := earlier.get(row.path):
            row = replace(row, patient=before.patient, specimen=before.specimen)
        kept.append(row)
    return kept


def assign_patients(
    path: Path, encoding: str | None, files: Sequence[Result], carried: Sequence[Result], outcome: ScreeningOutcome
) -> Roster:
    """`carried` are the rows of earlier runs, which a table that grows with each batch still names."""
    table = read_table(path, encoding)
    if "image" not in table.columns:
        raise UserError(f'{path} has no "image" column. Add one, with the name of each file that is to be screened.')
    if "patient" not in table.columns:
        raise UserError(f'{path} has no "patient" column. Add one beside "image".')
    if table.has_records:
        check_against_each_other(Record(path, row, {}) for row in (*table.rows, *table.rows_without_image))
        table = with_accessions_as_specimens(table)
        outcome.table_has_details = True
        if program().is_command:  # the window offers to import the table
            outcome.warnings.append(
                f"The results keep only the ids of patients and specimens. To bring in the other details of {path}, "
                "import that table into the project together with the results (import with --patients)."
            )
    outcome.problems += table.problems
    outcome.warnings += table.warnings
    finished = [each for each in carried if each.survey]
    found, loose = _find(path, table.rows, files)
    found_earlier, _ = _find(path, table.rows, finished)

    standing: dict[int, TableRow] = {}
    gaps = [
        _gap(row, f"{path}, row {row.number} cannot be read, so nothing was screened for it. Correct the row.")
        for row in table.rows_left_out
        if row.patient
    ]
    for row in table.rows:
        keys = found[row.image]
        place = f"{path}, row {row.number}"
        if len(keys) > 1:
            gaps.append(_gap(row, f"{place}: several images are called {row.image}. Add its folder."))
        elif not keys:
            if not any(_is_of(finished[key], row) for key in found_earlier[row.image]):
                problem = f"{place}: {row.image} is not among the files to screen. Correct its name, or add the file."
                gaps.append(_gap(row, problem))
        elif row.patient:
            (key,) = keys
            first = standing.setdefault(key, row)
            if problem := contradiction(path, first, row):
                gaps.append(_gap(row, problem))
            else:
                standing[key] = replace(first, specimen=first.specimen or row.specimen)

    rows = list(files)
    for key, row in standing.items():
        rows[key] = replace(rows[key], patient=row.patient, specimen=row.specimen)
    outcome.warnings += _doubts(path, files, rows, loose)
    # A cell table names an image in many rows. The first of them stands for all.
    distinct_gaps = {(each.name, each.patient, each.specimen): each for each in reversed(gaps)}
    rows += distinct_gaps.values()
    every_row = [*table.rows, *table.rows_left_out]
    return Roster(rows, frozenset(row.patient for row in every_row), frozenset(row.image for row in every_row))


def with_accessions_as_specimens(table: Table) -> Table:
    """As in an import, an accession names its specimen where no row gives that an id."""
    every_row = [*table.rows, *table.rows_left_out]
    specimens: dict[str, str] = {}
    for row in sorted(every_row, key=lambda row: not row.specimen):
        if row.accession:
            specimens.setdefault(plain_accession(row.accession), row.specimen or row.accession)

    def named(row: TableRow) -> TableRow:
        return replace(row, specimen=row.specimen or specimens.get(plain_accession(row.accession), ""))

    return replace(table, rows=list(map(named, table.rows)), rows_left_out=list(map(named, table.rows_left_out)))


def _find(
    table: Path, rows: Iterable[TableRow], files: Sequence[Result]
) -> tuple[dict[str, frozenset[int]], list[str]]:
    """The files that fit each name, and the names that fit although the folders differ."""
    folder = absolute(table).parent
    keys = {Path(path): key for key, file in enumerate(files) for path in (file.path, *file.companions)}
    names = dict.fromkeys(row.image for row in rows)
    # A name without an extension must not fall to the notes that lie beside its picture.
    lookup = ImageLookup({path: key for path, key in keys.items() if not files[key].skipped})
    found, loose = lookup.find_all(names, folder)
    for name, fitting in found.items():
        meant = Path(os.path.normpath(folder / name))
        # Where the table points at a file that is not being screened, a namesake fits only if it is a copy of that.
        if len(fitting) == 1 and meant not in keys and os.path.isfile(meant):  # noqa: PTH113
            found[name] = frozenset(key for key in fitting if _is_copy(meant, files[key].path))
    return found, [name for name in loose if found[name]]


def _is_copy(one: Path, other: str) -> bool:
    try:
        return one.samefile(other) or filecmp.cmp(one, other, shallow=False)
    except OSError:
        return False


def _is_of(result: Result, row: TableRow) -> bool:
    # An earlier release read no accessions, and left such a specimen blank.
    is_same_specimen = result.specimen == row.specimen or (bool(row.accession) and not result.specimen)
    return not row.patient or (result.patient == row.patient and is_same_specimen)


def _gap(row: TableRow, problem: str) -> Result:
    name = row.image or f"row {row.number}"
    return Result(path="", name=name, table="", patient=row.patient, specimen=row.specimen, problem=problem)


def _doubts(table: Path, before: Sequence[Result], after: Sequence[Result], loose: Sequence[str]) -> list[str]:
    warnings = []
    if loose:
        warnings.append(
            f"{table}: matched by file name, although the folders differ: {listed(loose, 3)}. Check that these are "
            "the right pictures."
        )
    changed = [
        f'{new.name} (from "{old.patient}" to "{new.patient}")'
        for old, new in zip(before, after, strict=True)
        if old.patient not in ("", new.patient)
    ]
    if changed:
        warnings.append(f"{table} changed the patient that an earlier run gave to {listed(changed)}.")
    if anonymous := [each.name for each in after if not each.patient and not each.skipped]:
        warnings.append(f"{table} gives no patient for {counted(len(anonymous), 'image')}: {listed(anonymous, 3)}.")
    return warnings
