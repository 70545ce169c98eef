"""The work that a worker does. Each task depends on its arguments alone, and runs on one core.

So a task can be repeated anywhere, and the number of workers changes no digit.
"""

import dataclasses
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from cytoreview import __version__
from cytoreview.analysis.appearance import appearance_of, unlike
from cytoreview.analysis.detector import Detector
from cytoreview.analysis.finding import Nucleus, Tile, tiles_of
from cytoreview.analysis.obscured import judge_areas
from cytoreview.analysis.outlining import Drawing
from cytoreview.analysis.scale import estimate_typical, sample_of, typical_of
from cytoreview.analysis.searching import COARSEST_MPP, middle_plane, search
from cytoreview.errors import UserError
from cytoreview.imaging.identity import file_hash
from cytoreview.imaging.opening import open_image
from cytoreview.imaging.source import ImageSource
from cytoreview.project.edit import MPP_RANGE
from cytoreview.project.records import Cell, Image
from cytoreview.review.crop_boxes import box_at
from cytoreview.wording import flag_hint
from cytoreview.workflows.common.cropping import cut_boxes, white_for
from cytoreview.workflows.common.flat_pictures import refuse_mask
from cytoreview.workflows.detection.measure import draw_in_batches, measure_drawings
from cytoreview.workflows.models.domain_shift import zoom_to
from cytoreview.workflows.screening.outline_choice import cells_to_outline, draw_with_groups
from cytoreview.workflows.screening.records import Block, FoundCell, ResultsFolder, Settings, Survey
from cytoreview.workflows.screening.tables import image_of, scheme_of
from cytoreview.workflows.screening.workers import card_of_this_worker
from training.card import ModelCard, read_card
from training.detector.design import TYPICAL_NUCLEUS_UM
from training.detector.file import read_detector
from training.errors import NotANumberError, OutOfMemoryError
from training.events import finish
from training.hardware import may_use_a_card
from training.memory import CARD_IS_FULL
from training.model import Model, Opinions
from training.recipe import DeviceChoice
from training.runtime.processor import matrix_library

Guesses = dict[int, float]  # a typical nucleus, by the longer side of a camera's fields

_TILES_A_SIDE = 2  # of the finder's, in one block
_CROPS_AT_ONCE = 512
_CARD_IS_FAULTY = "The graphics card gave answers that were not numbers. Update its driver."
_loading = threading.Lock()


@dataclass(frozen=True)
class Job:
    folder: str  # of the results, which holds the model and the detector
    settings: Settings
    device: DeviceChoice
    version: str = __version__  # of the CytoReview that hands out the tasks


def guess_scales(job: Job, paths: Sequence[str]) -> Guesses:
    """A few fields of one specimen together show their scale better than one."""
    samples = defaultdict(list)
    for path in paths:
        try:
            source = open_image(Path(path))
            if not source.mpp and not source.is_slide:
                middle = middle_plane(source, partial(open_image, Path(path)))
                samples[max(source.width, source.height)].append(sample_of(middle))
        except UserError:
            continue  # its own task reports it
    return {side: estimate_typical(_detector(job), some) for side, some in samples.items()}


def survey_image(job: Job, path: str, guesses: Guesses, finished: str) -> tuple[Survey, Block | None] | None:
    """A camera image is screened at once, since it is open. None if the file still has the `finished` hash."""
    if finished and _has_hash(Path(path), finished):
        return None
    source = open_image(Path(path))
    refuse_mask(path, source)
    detector = _detector(job)
    settings = job.settings
    mpp = settings.mpp or _believable_mpp(source)
    if mpp and mpp > COARSEST_MPP:
        raise UserError(
            f"{path}: at {mpp:g} µm per pixel, a nucleus is too small to see. Check the pixel size{flag_hint('--mpp')}."
        )
    known = TYPICAL_NUCLEUS_UM / mpp if mpp else settings.nucleus_px
    guessed = None if source.is_slide else guesses.get(max(source.width, source.height))
    middle = middle_plane(source, partial(open_image, Path(path)))
    typical = known or typical_of(detector, middle, guessed)
    blocks = len(_blocks(source, typical)) if source.is_slide else 1
    survey = Survey(
        file_hash=file_hash(Path(path), is_slide=source.is_slide),
        width=source.width,
        height=source.height,
        mpp=mpp,
        is_slide=source.is_slide,
        typical=typical,
        blocks=blocks,
        other_images=source.other_images,
        left_out=source.left_out,
        stated_mpp=source.mpp or source.ignored_mpp,
    )
    card = read_card(ResultsFolder(Path(job.folder)).model_path)
    if card.familiar:
        appearance = appearance_of(middle, zoom_to(card.source, image_of(path, survey)))
        survey = dataclasses.replace(survey, unlike=tuple(unlike(appearance, card.familiar)))
    if source.is_slide:
        return survey, None
    return survey, _screen(job, path, source, survey, tiles=None)


def _has_hash(path: Path, wanted: str) -> bool:
    """Slides are hashed in another way than camera images, and only opening the file would tell which it is."""
    return file_hash(path, is_slide=True) == wanted or file_hash(path, is_slide=False) == wanted


def _believable_mpp(source: ImageSource) -> float | None:
    if source.mpp and source.mpp >= MPP_RANGE[0]:
        return source.mpp
    return None


def screen_block(job: Job, path: str, survey: Survey, number: int) -> Block:
    slide, blocks = _open_slide(path, survey)
    return _screen(job, path, slide, survey, blocks[number])


@lru_cache(maxsize=2)
def _open_slide(path: str, survey: Survey) -> tuple[ImageSource, list[list[Tile]]]:
    if file_hash(Path(path), is_slide=True) != survey.file_hash:
        raise UserError(f"{path} changed while it was screened, or is another file on a worker. Screen it again.")
    slide = open_image(Path(path))
    return slide, _blocks(slide, survey.typical)


def _blocks(slide: ImageSource, typical: float) -> list[list[Tile]]:
    rows = tiles_of(slide, typical)
    blocks = []
    for top in range(0, len(rows), _TILES_A_SIDE):
        band = rows[top : top + _TILES_A_SIDE]
        for left in range(0, len(rows[0]), _TILES_A_SIDE):
            blocks.append([tile for row in band for tile in row[left : left + _TILES_A_SIDE]])
    return blocks


def _screen(job: Job, path: str, first: ImageSource, survey: Survey, tiles: list[Tile] | None) -> Block:
    detector = _detector(job)
    open_plane = partial(open_image, Path(path))
    threshold = detector.file.card.threshold_at(job.settings.sensitivity)
    scorer = _Scorer(job)
    typed = scheme_of(scorer.model.card).is_paris
    searched = finish(search(detector, first, open_plane, survey.typical, threshold, tiles, typed=typed))
    typical, nuclei, damaged, carpets = searched
    image = image_of(path, survey)
    cells = []
    for plane in sorted({each.plane for each in nuclei}):
        source = open_plane(plane) if plane else first
        found = [_as_cell(each) for each in nuclei if each.plane == plane]
        found.sort(key=lambda each: (each.y, each.x))
        tolerant = source.tolerant()
        scored = _scored(scorer, source, image, found)
        chosen = _to_be_outlined(scored, scorer.model.card, job.settings, survey)
        cells += _measured(detector, tolerant, image, scored, chosen, typical)
        damaged |= tolerant.damaged
    regions = [(left, top, width, height) for left, top, width, height in sorted(damaged)]
    areas = judge_areas(first, open_plane, searched, tiles)
    return Block(cells, typical, regions, scorer.cpu_reason, [_as_cell(each) for each in carpets], areas)


def _as_cell(nucleus: Nucleus) -> FoundCell:
    return FoundCell(nucleus.x, nucleus.y, nucleus.score, nucleus.plane, cell_type=nucleus.cell_type)


def _to_be_outlined(cells: list[FoundCell], card: ModelCard, settings: Settings, survey: Survey) -> list[int]:
    """A reader sees all of a camera's field, but only the most suspicious cells of a slide."""
    positive = card.classes.positive
    if settings.measures_all or not survey.is_slide or positive is None:
        return [position for position, each in enumerate(cells) if each.is_epithelial]
    return cells_to_outline(cells, positive, settings.threshold or card.flagged_from, survey.blocks)


def _measured(
    detector: Detector, source: ImageSource, image: Image, found: list[FoundCell], chosen: list[int], typical: float
) -> list[FoundCell]:
    def draw(rows: Sequence[int]) -> list[Drawing]:
        return finish(draw_in_batches(detector, source, [(found[row].x, found[row].y) for row in rows], typical))

    measured, neighbours = draw_with_groups(found, chosen, typical, draw)
    cells = [_unlabelled(row, found[row], image) for row in measured]
    for cell, outline in measure_drawings(source, image, cells, list(measured.values()), neighbours, typical, {}):
        mask = outline.mask
        packed = mask.left, mask.top, mask.width, mask.packed()
        found[cell.id] = replace(found[cell.id], measurements=outline.measurements, mask=packed)
    return found


def _unlabelled(row: int, found: FoundCell, image: Image) -> Cell:
    return Cell(row, "", image.id, found.x, found.y, label=None, label_origin=None, reader=None, features=frozenset())


class _Scorer:
    """Scores one task's cells. Unless the card was demanded, the CPU takes those that it fails on."""

    def __init__(self, job: Job) -> None:
        self._job = job
        with _loading:
            self.model, advice = _placed_model(job)
        self.cpu_reason = advice or ""

    def examine(self, crops: NDArray[np.uint8]) -> Opinions:
        try:
            return finish(self.model.examine(crops))
        except (OutOfMemoryError, NotANumberError) as error:
            if self._job.device != "auto" or self.model.processor.device == "cpu":
                raise
            self.cpu_reason = CARD_IS_FULL if isinstance(error, OutOfMemoryError) else _CARD_IS_FAULTY
        with _loading:
            self.model = _model_on_the_cpu(self._job)
        return finish(self.model.examine(crops))


def _scored(scorer: _Scorer, source: ImageSource, image: Image, found: list[FoundCell]) -> list[FoundCell]:
    card = scorer.model.card
    white = white_for(image, source, card.source)
    for start in range(0, len(found), _CROPS_AT_ONCE):
        some = found[start : start + _CROPS_AT_ONCE]
        boxes = np.array([box_at(each.x, each.y, image, card.source) for each in some])
        read, crops, _ = cut_boxes(source, boxes, card.recipe.input_size, white)
        if not read:
            continue
        opinions = scorer.examine(crops)
        for number, row in enumerate(read):
            found[start + row] = replace(
                some[row],
                probabilities=tuple(opinions.probabilities[number].tolist()),
                stage=opinions.stages.item(number),
                unfamiliar=opinions.unfamiliar.item(number),
                darkness=opinions.darkness.item(number),
            )
    return found


@lru_cache(maxsize=1)
def _placed_model(job: Job) -> tuple[Model, str | None]:
    """With the reason why it is on the CPU, if this computer has a card."""
    card = card_of_this_worker() if may_use_a_card(job.device) else None
    model, hardware = _model_on_the_cpu(job).placed(job.device, card)
    return model, hardware.advice


@lru_cache(maxsize=1)
def _model_on_the_cpu(job: Job) -> Model:
    return Model.load(ResultsFolder(Path(job.folder)).model_path, threads=1)


def _detector(job: Job) -> Detector:
    with _loading:
        return _loaded_detector(job)


@lru_cache(maxsize=1)
def _loaded_detector(job: Job) -> Detector:
    """All threads of a worker share it. Each is kept to one core from here on."""
    if job.version != __version__:  # Dask compares only its own libraries
        raise UserError(f"a worker has CytoReview {__version__}. Install {job.version} on every computer.")
    matrix_library().limit(limits=1, user_api="blas")
    cv2.setNumThreads(1)
    return Detector(read_detector(ResultsFolder(Path(job.folder)).detector_path), threads=1)
