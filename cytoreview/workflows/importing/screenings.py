"""Brings the results of screening into a project: images, patients, cells, outlines and scores."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from cytoreview.errors import EXPECTED_ERRORS, explain
from cytoreview.imaging.identity import file_hash
from cytoreview.outline import Mask, Outline
from cytoreview.project.cell_columns import Ids
from cytoreview.project.edit import Edit
from cytoreview.project.predictions import Predictions
from cytoreview.project.records import Cell, ImageFile, StoredModel
from cytoreview.project.store import Project
from cytoreview.review.scores import check_classes
from cytoreview.spatial_index import SAME_AS_MARKED, CircleIndex
from cytoreview.wording import counted, flag_hint
from cytoreview.workflows.importing.records.known_cases import KnownCases
from cytoreview.workflows.importing.report import ImportReport
from cytoreview.workflows.importing.screening_gaps import Arrival, Gaps, unfinished_rows
from cytoreview.workflows.importing.tables.batch import Batch
from cytoreview.workflows.models.library import (
    copy_model,
    count_unscored,
    may_be_put_in_use,
    model_in_project,
    refuse_namesake_of_locked_model,
)
from cytoreview.workflows.screening.records import SUMMARY, Block, FoundCell, Result, ResultsFolder, Survey
from cytoreview.workflows.screening.tables import cell_uid, image_of, predictions_of, search_of
from training.card import read_card
from training.events import Progress, Work

_DELETED = 0  # in place of a cell's id, where a person has deleted the cell


class Screenings:
    """The results that an import has come across."""

    def __init__(self) -> None:
        # By results folder, and then by the name of the image's table.
        self._tables: dict[Path, dict[str, Result]] = {}
        self._chosen: dict[Path, dict[str, Result]] = {}
        self._scores: dict[Path, list[Predictions]] = {}
        self._whole_runs: set[Path] = set()  # the folders whose summary was given
        self._unfinished: dict[Path, list[Result]] = {}
        self.batch: Batch | None = None  # once results have been added

    def claim(self, table: Path) -> bool:
        """Whether that is all there is to the file. A table that someone has added labels to is read as well."""
        out = ResultsFolder(table.parent)
        if out.folder not in self._tables:
            self._tables[out.folder] = {each.table: each for each in out.results()}
        results = self._tables[out.folder]
        if table.name == SUMMARY and out.is_started:
            self._unfinished[out.folder] = unfinished_rows(out, _paths_of(results), is_summary_given=True)
            self._whole_runs.add(out.folder)
            self._chosen[out.folder] = dict(results)
            return True
        if table.name not in results:
            return False
        if out.folder not in self._unfinished:
            self._unfinished[out.folder] = unfinished_rows(out, _paths_of(results), is_summary_given=False)
        self._chosen.setdefault(out.folder, {})[table.name] = results[table.name]
        return file_hash(table, is_slide=False) == results[table.name].table_hash

    def image_paths(self, others: Sequence[Path]) -> list[Path]:
        """An image that has moved is among the `others`, if it was named, and is then known by its content."""
        paths = [Path(each.path) for results in self._chosen.values() for each in results.values() if each.survey]
        given = set(others)
        return [path for path in paths if path.is_file() and path not in given]

    def add(
        self, project: Project, edit: Edit, placed: Sequence[tuple[int, ImageFile]], report: ImportReport
    ) -> Work[None]:
        if not self._chosen:
            return
        image_ids = {image.file_hash: image.id for image in project.images().values()}
        image_ids |= {file.file_hash: image_id for image_id, file in placed}
        before = project.snapshot()
        cases = KnownCases(before.images.values(), before.details)
        dismissed = project.dismissed_places()
        outcomes: list[tuple[Result, bool]] = []  # each with whether its cells came in
        for folder, results in self._chosen.items():
            out = ResultsFolder(folder)
            seen = set()
            card = read_card(out.model_path)
            settings = out.settings
            detector = settings.detector if settings else ""
            # Of copies of one picture, one that has a patient goes first.
            in_order = sorted(results.values(), key=lambda each: not each.patient)
            for done, result in enumerate(in_order):
                yield Progress("Adding the screened cells", done, len(results))
                survey = result.survey
                found = out.cells(result.path)
                if survey is None or found is None or survey.file_hash not in image_ids:
                    outcomes.append((result, False))
                    if survey:
                        report.problems.append(_describe_lost(result, folder, has_details=found is not None))
                    continue
                image = before.images[image_ids[survey.file_hash]]
                outcomes.append((result, True))
                if image.id in seen:
                    continue
                seen.add(image.id)
                if result.patient and not image.patient:
                    edit.set_patient(image.id, *cases.meant_by(result.patient, result.specimen))
                    report.patients += 1
                if survey.mpp and not image.mpp:
                    edit.set_mpp(image.id, survey.mpp)
                if search := search_of(found):
                    edit.set_search(image.id, search)
                cells = before.cells_of(image.id)
                taken = _places_taken(cells.values(), dismissed.get(image.id, []), found.typical)
                ids = _add_cells(project, edit, image.id, survey, found, taken, detector)
                report.cells += len(set(ids.tolist()) - cells.keys() - {_DELETED})
                scores = predictions_of(found.cells, ids, image_of(result.path, survey), card)
                self._scores.setdefault(folder, []).append(scores.only(scores.cells != _DELETED))
        disputed = self._note_gaps(project, image_ids, outcomes, report)
        screened = {image_ids[each.survey.file_hash] for each, has_cells in outcomes if has_cells and each.survey}
        self.batch = Batch(frozenset(screened | dict(placed).keys()), frozenset(disputed))

    def _note_gaps(
        self,
        project: Project,
        image_ids: Mapping[str, int],
        outcomes: Sequence[tuple[Result, bool]],
        report: ImportReport,
    ) -> set[int]:
        """Returns the images that were screened as another patient's."""
        images = project.images()  # with the patients that they have just got
        arrivals = []
        for result, has_cells in outcomes:
            image = images.get(image_ids.get(result.survey.file_hash, 0)) if result.survey else None
            arrivals.append(Arrival(result, image, has_cells))
        gaps = Gaps(images.values(), project.details())
        gaps.add_arrivals(arrivals, report)
        for folder, results in self._chosen.items():
            is_whole = folder in self._whole_runs
            gaps.add_rest_of_run(ResultsFolder(folder), results.values(), self._unfinished[folder], is_whole=is_whole)
        gaps.note(project, report)
        return gaps.disputed

    def add_scores(self, project: Project, report: ImportReport) -> None:
        """Scores belong to their model, so that comes along. It displaces another only if it has scored every cell."""
        if not self._scores:
            return
        earlier = project.snapshot().model_in_use
        model = None
        for folder, parts in self._scores.items():
            try:
                model = _store_model_and_scores(project, ResultsFolder(folder).model_path, parts, report)
            except EXPECTED_ERRORS as error:
                report.problems.append(f"{explain(error)} The cells of {folder} came in without scores.")
        if model is None:
            return
        if lock := project.lock_against(model.uid):
            report.warnings.append(
                f"Another model screened these cells. {lock.sentence} The locked one cannot flag them until you "
                f"score all cells with it{flag_hint('the predict command')}."
            )
            return
        unscored = count_unscored(project, model)
        if not may_be_put_in_use(project, model.uid, unscored):
            report.waiting_model = str(model.path)
            report.warnings.append(
                f"The model that screened these cells has no score for {counted(unscored, 'cell')} of the project. It "
                "is in the list of models, and can be put in use only once it has scored every cell."
            )
            return
        project.use_model(model.uid)
        if unscored:
            report.warnings.append(
                f"The model that screened these cells is now in use. It has no score for {counted(unscored, 'cell')} "
                "of the project, and cannot flag a cell that has none. Score all cells with it"
                f"{flag_hint('the predict command')}."
            )
        elif earlier and earlier.uid != model.uid:
            report.warnings.append("The model that screened these cells is now in use.")


def _store_model_and_scores(
    project: Project, model_file: Path, parts: list[Predictions], report: ImportReport
) -> StoredModel:
    snapshot = project.snapshot()
    card = read_card(model_file)
    refuse_namesake_of_locked_model(project, card.uid, model_file)
    report.warnings += check_classes(card, model_file, snapshot)
    model = model_in_project(project, card.uid)
    if not model.path.exists():
        copy_model(model_file, model.path)
    new = Predictions.concatenated(parts)
    # A cell that a person had marked nearby lies elsewhere than the square that was scored.
    has_same_x = new.boxes[:, 0] == snapshot.columns.x[new.cells]
    has_same_y = new.boxes[:, 1] == snapshot.columns.y[new.cells]
    new = new.only(has_same_x & has_same_y)
    old = Predictions.load(model.predictions_path)
    kept = old.only(~np.isin(old.cells, new.cells))
    Predictions.concatenated([kept, new]).save(model.predictions_path)
    project.add_model(card.uid, {}, use=False)
    return model


def _describe_lost(result: Result, folder: Path, *, has_details: bool) -> str:
    cause = "is missing or has changed" if has_details else f"has lost its details in {folder}"
    return f"{result.path} {cause}. Import it from its new place too, or screen it again."


def _paths_of(results: Mapping[str, Result]) -> set[str]:
    return {each.path for each in results.values()}


def _places_taken(cells: Iterable[Cell], deleted: Iterable[tuple[float, float]], typical: float) -> CircleIndex[int]:
    taken = CircleIndex[int](typical)
    reach = SAME_AS_MARKED * typical
    for x, y in deleted:
        taken.add(x, y, reach, _DELETED)
    for cell in cells:
        taken.add(cell.x, cell.y, reach, cell.id)
    return taken


def _add_cells(
    project: Project, edit: Edit, image_id: int, survey: Survey, found: Block, taken: CircleIndex[int], detector: str
) -> Ids:
    """Each one's id: a new one, that of a cell which is there already, or `_DELETED`."""
    ids = []
    added = {}
    for each in found.cells:
        cell_id = taken.nearest(each.x, each.y)
        if cell_id is None:
            cell_id = edit.add_cell(
                image_id, each.x, each.y, each.score, found.typical, each.plane, cell_uid(survey, each), each.cell_type
            )
            added[cell_id] = each
        ids.append(cell_id)
    project.store_model_outlines(_outlines_of(project.cells(added), added), detector)
    return np.array(ids, np.int64)


def _outlines_of(cells: Mapping[int, Cell], found: Mapping[int, FoundCell]) -> Iterator[tuple[Cell, Outline]]:
    for cell_id, cell in cells.items():
        each = found[cell_id]
        if each.mask and each.measurements:
            yield cell, Outline(Mask.unpacked(*each.mask), each.measurements)
