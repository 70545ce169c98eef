"""Adds a camera's pictures to their cases, and finds, measures and scores their cells. Its networks stay loaded."""

import shutil
from collections import defaultdict
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from cytoreview.analysis.detector import Detector
from cytoreview.analysis.obscured import Areas, judge_areas
from cytoreview.analysis.outlining import Drawing, outline_nuclei
from cytoreview.analysis.scale import typical_of
from cytoreview.analysis.searching import COARSEST_MPP, Found, in_reading_order, middle_plane, search
from cytoreview.errors import EXPECTED_ERRORS, UserError, explain
from cytoreview.imaging.opening import open_image
from cytoreview.imaging.source import ImageSource
from cytoreview.project.edit import Edit
from cytoreview.project.records import Cell, Image, ImageFile
from cytoreview.project.snapshot import NO_IDS, Snapshot
from cytoreview.project.store import Project
from cytoreview.review.cases.signed import describe_key, key_of
from cytoreview.system.resource_files import resource_path
from cytoreview.workflows.camera.folders import free_path, todays_folder
from cytoreview.workflows.camera.spec import (
    AddField,
    Answer,
    Destination,
    FieldAdded,
    FieldRefused,
    FieldRepeated,
    FieldsScored,
    IntakeRequest,
    ScoreFields,
)
from cytoreview.workflows.common.images import describe_source
from cytoreview.workflows.detection.detectors import detector_file
from cytoreview.workflows.detection.measure import USUAL_TYPICAL, measure_drawings, needs_outlining
from cytoreview.workflows.detection.search_summary import summarise_search
from cytoreview.workflows.detection.spec import DetectRequest
from cytoreview.workflows.importing.scales import describe_overridden, is_plausible
from cytoreview.workflows.jobs.job import Done
from cytoreview.workflows.models.camera_scales import with_scales
from cytoreview.workflows.models.predict import add_missing_scores
from training.detector.design import TYPICAL_NUCLEUS_UM
from training.events import finish
from training.io.atomic import replacing
from training.model import Model

_CELLS_AT_ONCE = 4


def serve_intake(
    project: Project, request: IntakeRequest, questions: Iterable[AddField | ScoreFields]
) -> Generator[Answer, None, Done]:
    """Answers until it is stopped."""
    intake = FieldIntake(project)
    cv2.setNumThreads(1)  # on the small windows around cells, its threads cost more than they gain
    with suppress(*EXPECTED_ERRORS):  # the first picture meets the same error, and reports it
        intake.warm_up()
    for question in questions:
        if isinstance(question, ScoreFields):
            yield FieldsScored(intake.score(question.images))
        else:
            yield intake.add(question)
    return Done()


class FieldIntake:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._threads = cv2.getNumThreads()  # for the networks
        self._detector: Detector | None = None
        self._detector_uid: str | None = None
        self._model: Model | None = None

    def warm_up(self) -> None:
        """Loads every network, so that the first picture is as quick as the rest."""
        detector = self._detector_in_use()
        sample = open_image(resource_path("int8_sample.jpg"))
        threshold = detector.file.card.threshold_at(DetectRequest.sensitivity)
        found = finish(search(detector, sample, lambda _: sample, USUAL_TYPICAL, threshold))
        outline_nuclei(detector, sample, [(each.x, each.y) for each in found.nuclei[:1]], USUAL_TYPICAL)
        self._model_in_use()

    def add(self, question: AddField) -> FieldAdded | FieldRepeated | FieldRefused:
        waiting = Path(question.file)
        destination = question.destination
        try:
            source = open_image(waiting).tolerant()
            file = describe_source(waiting, source)
            images = self._project.images().values()
            if original := next((each for each in images if each.pixel_hash == file.pixel_hash), None):
                waiting.unlink()
                return _repeated(question, original)
            mpp = destination.mpp or _stated_mpp(file)
            found, areas = self._search(waiting, source, mpp)
            image_id = self._save(replace(file, mpp=mpp), found, areas, question)
        except EXPECTED_ERRORS as error:
            return FieldRefused(question.file, explain(error))

        warnings = [each.replace(str(waiting), waiting.name) for each in (*file.flaws, *file.warnings)]
        warnings += _doubts_about_the_scale(file, destination, images)
        try:
            self._measure(image_id, source, found.typical)
        except EXPECTED_ERRORS as error:
            warnings.append(f"The cells of {waiting.name} were not measured. {explain(error)}")
        warnings += self.score([image_id])
        with suppress(OSError):  # what stays is offered again, and is then known as a repeat
            waiting.unlink()
        return FieldAdded(question.file, image_id, len(found.nuclei), warnings)

    def score(self, image_ids: Sequence[int]) -> list[str]:
        """With the model in use, if there is one. Returns the problems."""
        try:
            model = self._model_in_use()
            if model is None:
                return []
            snapshot = finish(with_scales(self._project, model.card.source))
            ids = [snapshot.cells_of(each).ids for each in image_ids if each in snapshot.images]
            return finish(add_missing_scores(self._project, snapshot, model, np.concatenate([NO_IDS, *ids])))
        except EXPECTED_ERRORS as error:
            return [f"The model has not scored the new cells. {explain(error)}"]

    def _detector_in_use(self) -> Detector:
        uid = self._project.settings().detector
        if self._detector is None or uid != self._detector_uid:
            self._detector = Detector(detector_file(self._project), self._threads)
            self._detector_uid = uid
        return self._detector

    def _model_in_use(self) -> Model | None:
        """On the CPU: a field has few cells, and the graphics card may be training."""
        stored = next((each for each in self._project.models() if each.in_use), None)
        if stored is None:
            return None
        if self._model is None or self._model.card.uid != stored.uid:
            self._model = Model.load(stored.path)
        return self._model

    def _search(self, path: Path, source: ImageSource, mpp: float | None) -> tuple[Found, Areas]:
        if mpp and mpp > COARSEST_MPP:
            raise UserError(f"At {mpp:g} µm per pixel, a nucleus is too small to see. Check the objective.")
        detector = self._detector_in_use()
        open_plane = partial(open_image, path)
        typical = TYPICAL_NUCLEUS_UM / mpp if mpp else typical_of(detector, middle_plane(source, open_plane))
        threshold = detector.file.card.threshold_at(DetectRequest.sensitivity)
        is_typed = self._project.settings().scheme.is_paris
        found = finish(search(detector, source, open_plane, typical, threshold, typed=is_typed))
        return found, judge_areas(source, open_plane, found)

    def _save(self, file: ImageFile, found: Found, areas: Areas, question: AddField) -> int:
        kept = free_path(todays_folder(self._project.folder), file.path.name)
        with replacing(kept) as draft:
            shutil.copyfile(file.path, draft)
        try:
            image_id = self._store(replace(file, path=kept), found, areas, question)
        except EXPECTED_ERRORS:
            kept.unlink()
            raise
        return image_id

    def _store(self, file: ImageFile, found: Found, areas: Areas, question: AddField) -> int:
        """One edit, so that a field is never in a case without its cells, and one undo takes back both."""
        project = self._project
        destination = question.destination
        with project.edit(f"Add the field {file.path.name}", question.reader) as edit:
            self._record_accession(edit, destination)
            image_id = edit.add_image(file, "field")
            edit.set_mpp(image_id, file.mpp)
            edit.set_patient(image_id, destination.patient, destination.specimen)
            image = project.images()[image_id]
            # Asked under the lock, since somebody may have signed during the search.
            if project.cases.record(key_of(image)).is_frozen:
                raise UserError(f"It was meant for {describe_key(destination.key)}, which is signed.")
            has_its_cells = image.found_size is not None and bool(project.snapshot().cells_of(image_id))
            if has_its_cells:  # it was removed from the project once, and has come back with them
                return image_id
            for nucleus in in_reading_order(found.nuclei, found.typical):
                edit.add_cell(
                    image_id,
                    nucleus.x,
                    nucleus.y,
                    found_score=nucleus.score,
                    found_size=found.typical,
                    plane=nucleus.plane,
                    found_type=nucleus.cell_type,
                )
            edit.set_search(image_id, summarise_search((each.cell_type for each in found.carpets), areas))
        return image_id

    def _record_accession(self, edit: Edit, destination: Destination) -> None:
        """With the first field only, so that a later one does not take back somebody's correction."""
        project = self._project
        if not destination.accession or any(key_of(each) == destination.key for each in project.images().values()):
            return
        for holder in project.details().cases_with_accession(destination.accession):
            if holder != destination.key:
                raise UserError(f"It was meant for {describe_key(destination.key)}, whose accession another case has.")
        edit.set_specimen_details(destination.key, accession=destination.accession)

    def _measure(self, image_id: int, first_plane: ImageSource, typical: float) -> None:
        snapshot = self._project.snapshot()
        if image_id not in snapshot.images:  # undone already
            return
        image = snapshot.images[image_id]
        detector = self._detector_in_use()
        for plane, cells in _cells_by_plane(snapshot, image_id).items():
            source = open_image(image.path, plane).tolerant() if plane else first_plane
            drawings = self._draw(detector, source, cells, typical)
            outlines = measure_drawings(source, image, cells, drawings, {}, typical, {})
            self._project.store_model_outlines(outlines, detector.file.card.uid)

    def _draw(self, detector: Detector, source: ImageSource, cells: Sequence[Cell], typical: float) -> list[Drawing]:
        """On every core, since a person is waiting for this one field."""
        points = [(cell.x, cell.y) for cell in cells]
        batches = [points[start : start + _CELLS_AT_ONCE] for start in range(0, len(points), _CELLS_AT_ONCE)]
        with ThreadPoolExecutor(self._threads) as pool:
            drawn = pool.map(partial(outline_nuclei, detector, source, typical=typical), batches)
            return [drawing for batch in drawn for drawing in batch]


def _cells_by_plane(snapshot: Snapshot, image_id: int) -> dict[int, list[Cell]]:
    """Those that need an outline, and have none."""
    ids = snapshot.cells_of(image_id).ids
    ids = ids[snapshot.columns.outline_origin[ids] == 0]
    cells = defaultdict(list)
    for cell in snapshot.cells.records(ids[needs_outlining(snapshot, ids)]):
        cells[cell.plane].append(cell)
    return cells


def _stated_mpp(file: ImageFile) -> float | None:
    return file.mpp if file.mpp and is_plausible(file.mpp) else None


def _repeated(question: AddField, original: Image) -> FieldRepeated:
    sentence = f"{Path(question.file).name} is the same picture as {original.name}"
    if key_of(original) == question.destination.key:
        return FieldRepeated(question.file, f"{sentence}, which the case has already.", is_in_its_case=True)
    owner = f"belongs to {describe_key(key_of(original))}" if original.patient else "has no patient id"
    sentence += f", which {owner}. It was not added to {describe_key(question.destination.key)}."
    return FieldRepeated(question.file, sentence, is_in_its_case=False)


def _doubts_about_the_scale(file: ImageFile, destination: Destination, images: Iterable[Image]) -> list[str]:
    """A camera that is set to another resolution has another pixel size, with the same objective."""
    if destination.mpp is None:
        return []
    name = file.path.name
    doubts = []
    if stated := _stated_mpp(file):
        doubts += describe_overridden({name: stated}, destination.mpp)
    alike = [each for each in images if key_of(each) == destination.key and each.mpp == destination.mpp]
    if alike and all((each.width, each.height) != (file.width, file.height) for each in alike):
        doubts.append(
            f"{name} has {file.width} × {file.height} pixels, and the case's earlier fields have {alike[0].width} × "
            f"{alike[0].height}. If the camera's resolution was changed, the objective's pixel size is wrong for it."
        )
    return doubts
