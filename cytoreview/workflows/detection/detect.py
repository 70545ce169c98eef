"""Finds the cells on a project's fields, as one undoable edit that leaves people's work alone."""

import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from cytoreview.analysis.detector import Detector
from cytoreview.analysis.finding import Tile, tiles_of
from cytoreview.analysis.obscured import Areas, judge_areas
from cytoreview.analysis.scale import describe_estimates, estimate_typical, sample_of, typical_of
from cytoreview.analysis.searching import COARSEST_MPP, Found, in_reading_order, middle_plane, search
from cytoreview.errors import UserError
from cytoreview.imaging.source import ImageSource, describe_left_out
from cytoreview.imaging.tiled import describe_damage
from cytoreview.project.edit import Edit
from cytoreview.project.notebook import Notebook
from cytoreview.project.records import Cell, Image
from cytoreview.project.search_area import SearchArea
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.spatial_index import SAME_AS_MARKED, CircleIndex
from cytoreview.wording import counted, listed
from cytoreview.workflows.common.images import decoding_once, load_image, read_ahead
from cytoreview.workflows.detection.detectors import detector_file
from cytoreview.workflows.detection.measure import known_typical, measure
from cytoreview.workflows.detection.search_summary import summarise_search
from cytoreview.workflows.detection.spec import DetectionOutcome, DetectRequest, MeasureRequest
from training.events import Progress, Work, as_part_of

_Group = TypeVar("_Group", bound=Hashable)
_Decision = Literal["marked", "dismissed"]
_SAMPLED_IMAGES = 5
_SAME_AS_FOUND = 0.2  # typical diameters that an earlier detection may be off, and stay as it is


class _Searched(NamedTuple):
    found: Found
    areas: Areas
    within: SearchArea


@decoding_once
def detect(project: Project, request: DetectRequest) -> Work[DetectionOutcome]:
    """Nothing is written until every image has been searched, so a cancelled search changes nothing."""
    started = time.perf_counter()
    snapshot = project.snapshot()
    detector = Detector(detector_file(project, Path(request.detector) if request.detector else None))
    images = request.chosen_images(snapshot)
    if not images:
        raise UserError(f"{project.folder} has no images yet. Import some first.")
    outcome = DetectionOutcome()
    fields = _searchable(images, outcome)
    found = yield from _search_fields(detector, snapshot, project.notebook(), fields, request, outcome)

    unscaled = [image for image in fields if not known_typical(image, request.nucleus_px)]
    estimates = [found[image.id].found.typical for image in unscaled if image.id in found]
    if estimates:
        outcome.warnings.append(describe_estimates(estimates))

    yield Progress("Saving")
    _save(project, found, request.reader, outcome)
    if request.nucleus_px:  # a person's word goes before any estimate
        project.store_camera_sizes(dict.fromkeys(found, request.nucleus_px))
    outcome.images = len(found)
    outcome.seconds = time.perf_counter() - started
    if found and not outcome.found and not outcome.in_carpets and not estimates:
        outcome.warnings.append("If there are cells, check the pixel size, and try a higher sensitivity.")

    if request.measure:
        pictures = [image.id for image in images if image.kind == "cell"]
        measuring = MeasureRequest(request.detector, request.nucleus_px, images=(*found, *pictures))
        measured = yield from measure(project, measuring)
        outcome.problems += measured.problems
    return outcome


def _searchable(images: Sequence[Image], outcome: DetectionOutcome) -> list[Image]:
    """The fields on which a nucleus can be seen. The outcome is told of the other images."""
    fields = [image for image in images if image.kind == "field"]
    pictures = len(images) - len(fields)
    if pictures:
        outcome.warnings.append(f"Not searched, since each is one cell already: {counted(pictures, 'picture')}.")
    coarse = [image for image in fields if _is_too_coarse(image)]
    if coarse:
        outcome.problems.append(
            f"Not searched: {listed([image.name for image in coarse], 3)}. At {coarse[0].mpp:g} µm per pixel, a "
            "nucleus is too small to see. Check the pixel size: x40 is about 0.1 to 0.25."
        )
    return [image for image in fields if not _is_too_coarse(image)]


def _is_too_coarse(image: Image) -> bool:
    return image.mpp is not None and image.mpp > COARSEST_MPP


def _search_fields(
    detector: Detector,
    snapshot: Snapshot,
    notebook: Notebook,
    fields: Sequence[Image],
    request: DetectRequest,
    outcome: DetectionOutcome,
) -> Work[dict[int, _Searched]]:
    """By image. One that cannot be read is left out, and becomes a problem of the outcome."""
    threshold = detector.file.card.threshold_at(request.sensitivity)
    unscaled = [image for image in fields if not known_typical(image, request.nucleus_px)]
    of_specimens = yield from _typical_by_specimen(detector, unscaled, snapshot.images.values())

    is_typed = snapshot.settings.scheme.is_paris
    found: dict[int, _Searched] = {}
    for done, (image, source) in enumerate(zip(fields, read_ahead(load_image, fields), strict=True)):
        if isinstance(source, UserError):
            outcome.problems.append(str(source))
            continue
        outcome.warnings += describe_left_out(image.path, source.left_out)
        open_plane = partial(load_image, image)
        within = SearchArea(image, notebook)
        try:
            typical = known_typical(image, request.nucleus_px)
            if typical is None:
                typical = typical_of(detector, middle_plane(source, open_plane), of_specimens.get(_scale_group(image)))
            tiles = _tiles_within(within, source, typical)
            if not tiles:
                raise UserError(f"{image.name} was not searched, since its regions leave all of it out. Remove one.")
            work = search(detector, source, open_plane, typical, threshold, tiles, typed=is_typed)
            result = yield from as_part_of(work, "Finding cells", start=100 * done, share=100, total=100 * len(fields))
            areas = judge_areas(source, open_plane, result, tiles)
        except UserError as error:
            outcome.problems.append(str(error))
            continue
        found[image.id] = _Searched(_kept_within(within, result), areas, within)
        if within.left_out:
            outcome.warnings.append(f"Drawn regions leave {within.left_out:.1%} of {image.name} out of the search.")
        if result.damaged:
            outcome.problems.append(f"{describe_damage(image.path, result.damaged)} The rest was searched.")
        outcome.megapixels += image.width * image.height / 1e6
    return found


def _tiles_within(area: SearchArea, source: ImageSource, typical: float) -> list[Tile]:
    tiles = [tile for row in tiles_of(source, typical) for tile in row]
    return [(down, across) for down, across in tiles if area.meets(across.start, down.start, across.end, down.end)]


def _kept_within(area: SearchArea, found: Found) -> Found:
    nuclei = [each for each in found.nuclei if area.holds(each.x, each.y)]
    carpets = [each for each in found.carpets if area.holds(each.x, each.y)]
    return found._replace(nuclei=nuclei, carpets=carpets)


def _save(project: Project, found: dict[int, _Searched], reader: str, outcome: DetectionOutcome) -> None:
    with project.edit(f"Find cells on {counted(len(found), 'image')}", reader) as edit:
        # Read under the lock, since the reader may have gone on labelling during the search.
        now = project.snapshot()
        dismissed = project.dismissed_places()
        noted = project.notebook().cell_ids
        for image_id in found.keys() & now.images.keys():
            cells = list(now.cells_of(image_id).values())
            # A note or a star is a person's work too, which no search may withdraw.
            cells = [replace(cell, is_untouched=False) if cell.id in noted else cell for cell in cells]
            searched = found[image_id]
            decisions = _decisions_of_people(cells, dismissed.get(image_id, []), searched.found.typical)
            _reconcile(edit, image_id, searched.found, cells, decisions, outcome)
            _save_counts(edit, image_id, searched, decisions, outcome)
    project.snapshot()  # packs the new cells, so that the project opens quickly


def typical_by_camera(detector: Detector, fields: Sequence[Image]) -> Work[dict[tuple[Path, int], float]]:
    """Across patients, so for training a detector, and never for a patient's result."""
    return _typical_of_groups(detector, _grouped(fields, lambda image: image.camera))


def _typical_by_specimen(
    detector: Detector, wanted: Sequence[Image], images: Iterable[Image]
) -> Work[dict[Hashable, float]]:
    """From all of a specimen's fields, so that it does not matter which of them are searched."""
    unscaled = [image for image in images if image.kind == "field" and not image.mpp]
    groups = _grouped(unscaled, _scale_group)
    wanted_groups = {}
    for image in wanted:
        key = _scale_group(image)
        if len(groups[key]) > 1:
            wanted_groups[key] = groups[key]
    return _typical_of_groups(detector, wanted_groups)


def _scale_group(image: Image) -> Hashable:
    """Equal for the fields of one specimen from one camera. An image with no patient stands alone."""
    return image.slide, image.camera


def _grouped(images: Iterable[Image], key: Callable[[Image], _Group]) -> dict[_Group, list[Image]]:
    groups = defaultdict(list)
    for image in images:
        groups[key(image)].append(image)
    return groups


def _typical_of_groups(detector: Detector, groups: dict[_Group, list[Image]]) -> Work[dict[_Group, float]]:
    """A few fields together show their scale better than one."""
    typical = {}
    for done, (key, images) in enumerate(groups.items()):
        yield Progress("Judging the scale", done, len(groups))
        step = max(len(images) // _SAMPLED_IMAGES, 1)
        samples = read_ahead(read_sample, images[::step][:_SAMPLED_IMAGES])
        typical[key] = estimate_typical(detector, [each for each in samples if not isinstance(each, UserError)])
    return typical


def read_sample(image: Image) -> ImageSource:
    """The part by which its scale is judged."""
    return sample_of(middle_plane(load_image(image), partial(load_image, image)))


def _reconcile(
    edit: Edit,
    image_id: int,
    found: Found,
    cells: Sequence[Cell],
    decisions: CircleIndex[_Decision],
    outcome: DetectionOutcome,
) -> None:
    """Adds the nuclei that are new. An untouched detection gets its new type, or is withdrawn if not found again."""
    typical = found.typical
    earlier = CircleIndex[int](typical)
    not_found_again = set()
    for cell in cells:
        if not cell.is_untouched:
            continue
        earlier.add(cell.x, cell.y, _SAME_AS_FOUND * typical, cell.id)
        is_unreadable = any(region.is_within(typical, cell.x, cell.y) for region in found.damaged)
        if not is_unreadable:
            not_found_again.add(cell.id)

    for nucleus in in_reading_order(found.nuclei, typical):
        decision = decisions.nearest(nucleus.x, nucleus.y)
        if decision == "dismissed":
            continue
        outcome.found += 1
        outcome.count(nucleus.cell_type)
        if decision == "marked":
            continue
        same = earlier.nearest(nucleus.x, nucleus.y)
        if same is not None and same in not_found_again:
            not_found_again.discard(same)
            edit.set_found_type(same, nucleus.cell_type)
        else:
            edit.add_cell(
                image_id,
                nucleus.x,
                nucleus.y,
                found_score=nucleus.score,
                found_size=typical,
                plane=nucleus.plane,
                found_type=nucleus.cell_type,
            )
            outcome.added += 1

    for cell_id in not_found_again:
        edit.withdraw_cell(cell_id)
    outcome.withdrawn += len(not_found_again)


def _save_counts(
    edit: Edit, image_id: int, searched: _Searched, decisions: CircleIndex[_Decision], outcome: DetectionOutcome
) -> None:
    """A cell of a carpet that a person has marked has its row, and must not count twice."""
    carpets = [each.cell_type for each in searched.found.carpets if decisions.nearest(each.x, each.y) is None]
    summary = summarise_search(carpets, searched.areas)
    edit.set_search(image_id, replace(summary, regions=searched.within.region_uids, left_out=searched.within.left_out))
    outcome.in_carpets += len(carpets)
    for cell_type in carpets:
        outcome.count(cell_type)


def _decisions_of_people(
    cells: Sequence[Cell], dismissed: Sequence[tuple[float, float]], typical: float
) -> CircleIndex[_Decision]:
    """The places where a detection would repeat a person's cell, or bring back one that they deleted."""
    decisions = CircleIndex[_Decision](typical)
    for x, y in dismissed:
        decisions.add(x, y, SAME_AS_MARKED * typical, "dismissed")
    for cell in cells:
        if cell.is_untouched:
            continue
        diameter = typical
        if cell.measurements:  # an enlarged nucleus reaches further
            diameter = max(typical, min(cell.measurements.nucleus_diameter, 2 * typical))
        decisions.add(cell.x, cell.y, SAME_AS_MARKED * diameter, "marked")
    return decisions
