"""Adds the demo's cases. The detector finds and measures their cells, and the generator labels what it has found."""

import math
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from cytoreview.analysis.detector import Detector, shipped_detector
from cytoreview.analysis.finding import Nucleus
from cytoreview.analysis.obscured import judge_areas
from cytoreview.analysis.searching import Found, in_reading_order, search
from cytoreview.errors import UserError
from cytoreview.imaging.opening import open_image
from cytoreview.project.edit import Edit
from cytoreview.project.labels import CANT_TELL, NOT_UROTHELIAL
from cytoreview.project.records import ImageFile, ImageSearch
from cytoreview.project.store import Project
from cytoreview.synthetic import SyntheticCell, SyntheticField
from cytoreview.workflows.common.images import describe_source, read_ahead
from cytoreview.workflows.detection.measure import measure, needs_outlining
from cytoreview.workflows.detection.search_summary import summarise_search
from cytoreview.workflows.detection.spec import DetectRequest, MeasureRequest
from cytoreview.workflows.maintenance.demo_cases import DemoCase, DemoPlan, demo_case, draw_fields, images_folder
from training.detector.cell_types import EPITHELIAL_TYPES
from training.detector.design import TYPICAL_NUCLEUS_UM
from training.events import Progress, Work, finish

_READER = "synthetic generator"
_STEP = "Drawing the demo's cases"
# From the middle of a drawn nucleus.
_ON_THE_NUCLEUS_UM = 5.0
_ON_THE_CELL_UM = 12.0
_OTHERS_LABELLED = 4  # white cells, red cells and debris on each field, so that the model meets those too


class _SearchedField(NamedTuple):
    file: ImageFile
    drawn: SyntheticField
    found: Found
    summary: ImageSearch


def add_cases(project: Project, plan: DemoPlan, count: int) -> Work[None]:
    """Until there have been `count`. Each is one edit, so a case that the user has removed does not come back."""
    indexes = range(project.count_edits("demo"), count)
    yield Progress(_STEP, indexes.start, count)
    _measure_the_rest(project)
    detector = Detector(shipped_detector())
    cases = [demo_case(index, plan) for index in indexes]
    drawings = read_ahead(partial(draw_fields, project.folder, plan=plan), cases)
    for index, case, drawn in zip(indexes, cases, drawings, strict=True):
        if isinstance(drawn, UserError):
            raise drawn
        fields = [_search(detector, path, field) for path, field in drawn.items()]
        with project.edit(f"Add the demo's case {index + 1}", _READER, "demo") as edit:
            if project.count_edits("demo") == index:  # or else another window was quicker
                # The user may have imported a picture that a stopped run had left.
                known = {image.pixel_hash for image in project.images().values()} | project.removed_pictures().keys()
                _store(edit, case, [field for field in fields if field.file.pixel_hash not in known])
        _measure_the_rest(project)
        yield Progress(_STEP, index + 1, count)


def _search(detector: Detector, path: Path, drawn: SyntheticField) -> _SearchedField:
    source = open_image(path).tolerant()
    threshold = detector.file.card.threshold_at(DetectRequest.sensitivity)
    found = finish(search(detector, source, lambda _: source, TYPICAL_NUCLEUS_UM / drawn.mpp, threshold))
    areas = judge_areas(source, lambda _: source, found)
    summary = summarise_search((each.cell_type for each in found.carpets), areas)
    return _SearchedField(describe_source(path, source), drawn, found, summary)


def _store(edit: Edit, case: DemoCase, fields: list[_SearchedField]) -> None:
    for specimen, details in {**case.earlier, case.specimen: case.details}.items():
        edit.set_specimen_details((case.patient, specimen), **msgspec.structs.asdict(details))
    for field in fields:
        image_id = edit.add_image(field.file, "field")
        edit.set_mpp(image_id, field.drawn.mpp)
        edit.set_patient(image_id, case.patient, case.specimen)
        edit.set_search(image_id, field.summary)
        nuclei = {}
        for each in in_reading_order(field.found.nuclei, field.found.typical):
            cell_id = edit.add_cell(
                image_id,
                each.x,
                each.y,
                found_score=each.score,
                found_size=field.found.typical,
                found_type=each.cell_type,
            )
            nuclei[cell_id] = each
        if case.is_labelled:
            _label(edit, nuclei, field.drawn)


def _label(edit: Edit, nuclei: dict[int, Nucleus], drawn: SyntheticField) -> None:
    others = []
    for cell_id, nucleus in nuclei.items():
        is_epithelial = nucleus.cell_type in EPITHELIAL_TYPES
        if truth := drawn_cell_at(drawn, nucleus.x, nucleus.y):
            edit.set_label(cell_id, truth.label, "synthetic")
            edit.set_features(cell_id, truth.features)
        elif not is_epithelial:
            others.append(cell_id)
        elif drawn_cell_at(drawn, nucleus.x, nucleus.y, _ON_THE_CELL_UM):  # a second nucleus, or one deep in a group
            edit.set_label(cell_id, CANT_TELL, "synthetic")
        else:
            edit.set_label(cell_id, NOT_UROTHELIAL, "synthetic")
    for cell_id in others[:_OTHERS_LABELLED]:
        edit.set_label(cell_id, NOT_UROTHELIAL, "synthetic")


def drawn_cell_at(
    field: SyntheticField, x: float, y: float, reach_um: float = _ON_THE_NUCLEUS_UM
) -> SyntheticCell | None:
    def distance_um(cell: SyntheticCell) -> float:
        return math.hypot(cell.x - x, cell.y - y) * field.mpp

    return min((cell for cell in field.cells if distance_um(cell) <= reach_um), key=distance_um, default=None)


def _measure_the_rest(project: Project) -> None:
    """Also the fields of a run that was stopped before it had measured them."""
    snapshot = project.snapshot()
    unmeasured = []
    for image_id, image in snapshot.images.items():
        if image.path.parent != images_folder(project.folder):  # the user's own
            continue
        ids = snapshot.cells_of(image_id).ids
        if (needs_outlining(snapshot, ids) & (snapshot.columns.outline_origin[ids] == 0)).any():
            unmeasured.append(image_id)
    if unmeasured:
        finish(measure(project, MeasureRequest(images=tuple(unmeasured))))
