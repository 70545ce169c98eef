"""Gives images the patients and specimens that tables name, and tells of every contradiction and change."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from cytoreview.exchange.tables import TableRow
from cytoreview.project.details import CaseKey
from cytoreview.project.edit import Edit
from cytoreview.project.records import Image
from cytoreview.wording import counted, listed
from cytoreview.workflows.importing.report import ImportReport


def contradiction(path: Path, earlier: TableRow, row: TableRow) -> str:
    """The message for two rows that give one image different patients or specimens. Empty if they agree."""
    for what, first, second in (
        ("patient", earlier.patient, row.patient),
        ("specimen", earlier.specimen, row.specimen),
    ):
        if first and second and not is_same_id(first, second):
            return (
                f'{path}, row {row.number}: the picture {row.image} is given to {what} "{second}", but row '
                f'{earlier.number} gave it to "{first}", which was kept. Correct one of them.'
            )
    return ""


def is_same_id(one: str | None, other: str | None) -> bool:
    return plain_id(one or "") == plain_id(other or "")


def plain_id(text: str) -> str:
    return unicodedata.normalize("NFC", text)


class PatientImporter:
    def __init__(self, edit: Edit, images: Iterable[Image], report: ImportReport) -> None:
        self._edit = edit
        self._report = report
        self.images = {image.id: image for image in images}  # with the patients that they have by now
        self._image_counts = Counter(image.patient for image in self.images.values())

    def assign(self, path: Path, rows: Iterable[tuple[TableRow, Image]], cases: Mapping[int, CaseKey]) -> None:
        """`cases` are those that accessions have decided, by the image's id."""
        changes = []
        without_patient = []
        for image_id, row in self._one_row_each(path, rows).items():
            image = self.images[image_id]
            if image_id in cases:
                owner, specimen = cases[image_id]
                changes.append((image, replace(image, patient=owner, specimen=specimen or None)))
            elif patient := row.patient or image.patient:
                changes.append((image, _given(image, patient, row.specimen)))
            else:
                without_patient.append(str(row.number))
        for before, after in changes:
            if after != before:
                self._edit.set_patient(after.id, after.patient, after.specimen)
                self.images[after.id] = after
                self._report.patients += 1
        self._tell_of_changes(path, changes)
        self._tell_of_joins(path, changes)
        if without_patient:
            self._report.warnings.append(
                f"{path}: specimens without a patient were left out, in row {listed(without_patient)}. "
                "Add the patients."
            )

    def _one_row_each(self, path: Path, rows: Iterable[tuple[TableRow, Image]]) -> dict[int, TableRow]:
        """An image's first row stands. Later ones may fill in what it leaves blank."""
        standing: dict[int, TableRow] = {}
        reported = set()
        for row, image in rows:
            if not row.patient and not row.specimen:
                continue
            earlier = standing.setdefault(image.id, row)
            if (row.patient, row.specimen) == (earlier.patient, earlier.specimen):
                continue
            message = contradiction(path, earlier, row)
            if not message:
                patient = earlier.patient or row.patient
                standing[image.id] = replace(earlier, patient=patient, specimen=earlier.specimen or row.specimen)
            elif (image.id, row.patient, row.specimen) not in reported:
                reported.add((image.id, row.patient, row.specimen))
                if row.image == earlier.image:
                    self._report.problems.append(message)
                else:  # two files with the same picture
                    self._report.warnings.append(message)
        return standing

    def _tell_of_changes(self, path: Path, changes: list[tuple[Image, Image]]) -> None:
        patients = []
        specimens = []
        for before, after in changes:
            if before.patient and before.patient != after.patient:
                patients.append(f'{before.name} (from "{before.patient}" to "{after.patient}")')
            elif before.specimen and before.specimen != after.specimen:
                specimens.append(f'{before.name} (from "{before.specimen}" to "{after.specimen or ""}")')
        for what, changed in (("patient", patients), ("specimen", specimens)):
            if changed:
                self._report.warnings.append(
                    f"{path} changed the {what} of {listed(changed)}. If that is wrong, undo the import."
                )

    def _tell_of_joins(self, path: Path, changes: list[tuple[Image, Image]]) -> None:
        """Patients are joined when images that were of different ones are now of the same."""
        sources: dict[str | None, set[str]] = defaultdict(set)
        moved = [(before.patient, after.patient) for before, after in changes if before.patient != after.patient]
        self._image_counts.subtract(old for old, _ in moved)
        for old, new in moved:
            if old:
                sources[new].add(old)
            if new and self._image_counts[new] > 0:
                sources[new].add(new)
        self._image_counts.update(new for _, new in moved)
        joins = {new: olds for new, olds in sources.items() if len(olds) > 1}
        if joins:
            count = len(set[str]().union(*joins.values()))
            examples = [f'{listed(sorted(olds), 3)} as "{new}"' for new, olds in joins.items()]
            self._report.warnings.append(
                f"{path} joined the images of {counted(count, 'patient')} under {counted(len(joins), 'id')}: "
                f"{listed(examples, 3)}. If they are different people, undo the import and correct the table."
            )


def _given(image: Image, patient: str, specimen: str) -> Image:
    if not is_same_id(patient, image.patient):
        return replace(image, patient=patient, specimen=specimen or None)
    if specimen and not is_same_id(specimen, image.specimen):
        return replace(image, specimen=specimen)
    return image
