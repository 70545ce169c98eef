"""The cases of a screening that kept features. They train a model without ever being imported."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.exchange.tables import read_table
from cytoreview.project.details import CaseKey, Specimen
from cytoreview.project.records import Image
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.cases.signed import images_by_case
from cytoreview.review.outcomes import KnownOutcome, outcome_of
from cytoreview.wording import counted, flag_hint, listed
from cytoreview.workflows.importing.records.reading import read_records
from cytoreview.workflows.importing.report import ImportReport
from cytoreview.workflows.models.outcomes.plan import OutcomeCase, ScreenedCells
from cytoreview.workflows.screening.features import require_frozen_backbone
from cytoreview.workflows.screening.patients import with_accessions_as_specimens
from cytoreview.workflows.screening.records import KeptFeatures, Result, ResultsFolder
from cytoreview.workflows.screening.tables import image_of
from training.events import finish
from training.model import Model
from training.outcomes.case_probability import Makeup
from training.outcomes.samples import Sample, joined

_READ = ("outcome", "reported")


@dataclass(frozen=True)
class Screened:
    model: Model  # whose backbone and crops gave the features
    cases: list[OutcomeCase]
    notes: list[str]  # on what is left out
    problems: list[str]  # with the patients table


def read_screened(
    folder: Path, table: Path | None, encoding: str | None, snapshot: Snapshot, *, follow_up_only: bool
) -> Screened:
    """Outcomes come from the patients table, or else from the project. A case that the project holds is left to it."""
    out = ResultsFolder(folder)
    if out.settings is None:
        raise UserError(f"{folder} holds no results of a screening. Choose the folder that has its summary.csv.")
    model = Model.load(out.model_path)
    require_frozen_backbone(model.card, out.model_path)
    report = ImportReport()
    stated = _specimens_in(table, encoding, report) if table else {}
    members: dict[CaseKey, list[Result]] = defaultdict(list)
    for result in out.rows():
        if not result.skipped:
            members[result.patient, result.specimen if result.patient else result.path].append(result)

    in_project = images_by_case(snapshot).keys()
    pictures = {image.pixel_hash for image in snapshot.images.values()}
    image_ids = count(-1, -1)  # which no image of a project has
    cases = []
    left_out: dict[str, list[str]] = defaultdict(list)
    for key, results in members.items():
        outcome = outcome_of(stated.get(key) or snapshot.details.specimen(key), follow_up_only=follow_up_only)
        kept = [each for each in map(out.features, results) if each]
        if key in in_project or any(each.pixel_hash in pictures for each in kept):
            reason = "since they are in the project, which has its own cells and outcomes for them"
        elif outcome is None:
            reason = "since no outcome is recorded"
        elif len(kept) < len(results):
            reason = f"since an image failed, or was screened without keeping features{flag_hint('--features')}"
        elif not any(each.has_sample for each in kept):
            reason = "since no epithelial cell was found"
        else:
            cases.append(_case(out, results, kept, outcome, image_ids))
            continue
        left_out[reason].append(results[0].name)
    notes = [
        f"Left out of {folder}, {reason}: {counted(len(names), 'case')} ({listed(names, 3)})."
        for reason, names in left_out.items()
    ]
    return Screened(model, cases, [*report.warnings, *notes], report.problems)


def _specimens_in(path: Path, encoding: str | None, report: ImportReport) -> dict[CaseKey, Specimen]:
    table = read_table(path, encoding)
    headings = {detail: heading for detail, heading in table.detail_headings.items() if detail in _READ}
    if "patient" not in table.columns or not headings:
        raise UserError(f'{path} needs the column "patient", and "outcome" or "reported". Add them.')
    report.problems += table.problems
    table = replace(with_accessions_as_specimens(table), detail_headings=headings)
    values: dict[CaseKey, dict[str, set[object]]] = defaultdict(lambda: defaultdict(set))
    for record in finish(read_records(path, table, None, report)):
        row = record.row
        for detail, value in record.values.items():
            values[row.patient, row.specimen or row.accession][detail].add(value)
    specimens = {}
    for key, details in values.items():
        if any(len(each) > 1 for each in details.values()):
            report.problems.append(
                f'{path} gives one specimen of the patient "{key[0]}" two outcomes or reported categories, so it was '
                "left out. Correct one of them, or give each specimen its own id."
            )
            details.clear()
        specimens[key] = Specimen(**{detail: each.pop() for detail, each in details.items()})  # type: ignore[arg-type]
    return specimens


def _case(
    out: ResultsFolder,
    results: Sequence[Result],
    kept: Sequence[KeptFeatures],
    outcome: KnownOutcome,
    image_ids: Iterator[int],
) -> OutcomeCase:
    images = tuple(_image(result, each, next(image_ids)) for result, each in zip(results, kept, strict=True))
    files = [out.sample_path(result.path) for result, each in zip(results, kept, strict=True) if each.has_sample]
    makeup = Makeup()
    if typed := sum(each.typed for each in kept):
        makeup = Makeup(urothelial=sum(each.urothelial for each in kept) / typed)
    return OutcomeCase(images, outcome, ScreenedCells(partial(_read_samples, files), makeup))


def _image(result: Result, kept: KeptFeatures, image_id: int) -> Image:
    assert result.survey is not None
    return replace(
        image_of(result.path, result.survey),
        id=image_id,
        pixel_hash=kept.pixel_hash,
        patient=result.patient,
        specimen=result.specimen,
    )


def _read_samples(files: Sequence[Path]) -> Sample:
    samples = []
    for file in files:
        sample = Sample.load(file)
        if sample is None:
            raise UserError(f"{file} is missing or damaged. Delete it, and screen into the same folder again.")
        samples.append(sample)
    return joined(samples)
