"""Adapts finding, outlining and typing to a project's own marks, outlines and corrected types."""

import uuid
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import numpy as np

from cytoreview.analysis.accuracy import outline_agreement, recall_of, type_agreement
from cytoreview.analysis.detector import Detector, shipped_detector
from cytoreview.errors import UserError
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.wording import counted, listed
from cytoreview.workflows.detection.detector_examples import Examples, gather_examples
from cytoreview.workflows.detection.detectors import adopt_detector, detector_file
from cytoreview.workflows.detection.spec import AdaptationOutcome, AdaptRequest, BeforeAndAfter
from cytoreview.workflows.exporting.cell_table import refuse_project_file
from training.detector.design import FINDER, OUTLINER, TYPER
from training.detector.drawn.scenes import Scene, make_scene
from training.detector.examples import MarkedField, OutlinedCell
from training.detector.file import DetectorFile
from training.detector.fit import Pool, Schedule, fit_finder, fit_outliner, fit_typer, typing_pools
from training.device import find_hardware
from training.events import Notice, Progress, Work

_Example = TypeVar("_Example")
_FEWEST_MARKS = 20
_FEWEST_OUTLINES = 5
_FEWEST_TYPES = 5
_HELD_OUT_ONE_IN = 6
_STEPS = 3000  # shared by the networks
_STEPS_PER_MARK = 3
_STEPS_PER_OUTLINE = 20
_STEPS_PER_TYPE = 10
_MOST_TYPING_STEPS = 500
_SCENES = 40
_STEPS_PER_SCENE = 10
_FEWEST_GROUPS = 3  # patients or images, to hold one out
_FINDING_RATE = 6e-4
_OUTLINING_RATE = 1.5e-3
_TYPING_RATE = 3e-4
# What the new threshold aims at, unless the old finder went beyond it.
_WANTED_RECALL = 0.96
_ALLOWED_PER_MARK = 1.9
_CLEAR_GAIN = 0.05  # in recall, which is worth more detections


def train_detector(project: Project, request: AdaptRequest) -> Work[AdaptationOutcome]:
    """A network that comes out worse on the held-out patients is left as it was."""
    snapshot = project.snapshot()
    out = Path(request.out) if request.out else None
    if out:
        _make_room_for(out, project, snapshot)
    start = detector_file(project, Path(request.detector) if request.detector else None)
    examples = yield from gather_examples(project, snapshot, Detector(start), request.seed)
    marks = sum(len(field.nuclei) for _, field in examples.fields)
    outlines = len(examples.cells)
    types = len(examples.objects)
    if marks < _FEWEST_MARKS and outlines < _FEWEST_OUTLINES and types < _FEWEST_TYPES:
        if examples.problems:
            raise UserError(examples.problems[0])
        raise UserError(
            f"{project.folder} has {counted(marks, 'marked cell')} on fields and {counted(outlines, 'outline')} by "
            f"people. Mark or label {_FEWEST_MARKS} cells, correct or import {_FEWEST_OUTLINES} outlines, or "
            f"correct the type of {_FEWEST_TYPES} cells."
        )
    finding_steps, outlining_steps, typing_steps = _share_steps(marks, outlines, types, request.steps)

    hardware = find_hardware(request.device)
    yield hardware
    scenes = yield from _draw_scenes(request)
    adapted = start
    outcome = AdaptationOutcome(str(out or ""), marks, outlines, problems=examples.problems, types=types)
    if finding_steps:
        schedule = Schedule(finding_steps, _FINDING_RATE, request.seed, hardware.device)
        adapted, outcome.finding = yield from _adapt_finder(adapted, examples, scenes, schedule)
    if outlining_steps:
        schedule = Schedule(outlining_steps, _OUTLINING_RATE, request.seed, hardware.device)
        adapted, outcome.outlining = yield from _adapt_outliner(adapted, examples, scenes, schedule)
    if typing_steps:
        schedule = Schedule(typing_steps, _TYPING_RATE, request.seed, hardware.device)
        adapted, outcome.typing = yield from _adapt_typer(adapted, examples, scenes, schedule)
    parts = [(finding_steps, outcome.finding), (outlining_steps, outcome.outlining), (typing_steps, outcome.typing)]
    if any(steps and not check for steps, check in parts):
        yield Notice(
            "The examples come from too few patients or images to set some aside for a test, so it is not known "
            "whether the detector has improved."
        )

    taught = [counted(marks, "mark"), counted(outlines, "outline"), counted(types, "corrected type")]
    adapted = _with_new_card(adapted, f"A lab's own {listed(taught)}")
    if out:
        adapted.save(out)
    if request.use:
        adopt_detector(project, adapted)
    return outcome


def _make_room_for(out: Path, project: Project, snapshot: Snapshot) -> None:
    """Before the training, so that a bad name costs no time."""
    refuse_project_file(project, snapshot, out)
    if out.is_dir():
        raise UserError(f"{out} is a folder. Name a file for the detector, such as detector.safetensors.")
    out.parent.mkdir(parents=True, exist_ok=True)


def _share_steps(marks: int, outlines: int, types: int, total: int | None) -> tuple[int, int, int]:
    """Those of the finder, the outliner and the typer. A network with too few examples gets none."""
    finding = min(marks * _STEPS_PER_MARK, _STEPS) if marks >= _FEWEST_MARKS else 0
    outlining = min(outlines * _STEPS_PER_OUTLINE, _STEPS) if outlines >= _FEWEST_OUTLINES else 0
    typing = min(types * _STEPS_PER_TYPE, _MOST_TYPING_STEPS) if types >= _FEWEST_TYPES else 0
    wanted = finding + outlining + typing
    scale = (total or min(wanted, _STEPS)) / wanted

    def scaled(steps: int) -> int:
        return max(round(steps * scale), 1) if steps else 0

    return scaled(finding), scaled(outlining), scaled(typing)


def _draw_scenes(request: AdaptRequest) -> Work[list[Scene]]:
    """Synthetic scenes stay in the mix, so that a lab's few examples do not drive out all else."""
    count = min(_SCENES, 1 + (request.steps or _STEPS) // _STEPS_PER_SCENE)
    rng = np.random.default_rng(request.seed)
    scenes = []
    for done in range(count):
        yield Progress("Drawing synthetic cells", done, count)
        scenes.append(make_scene(rng))
    return scenes


def _adapt_finder(
    old: DetectorFile, examples: Examples, scenes: Sequence[Scene], schedule: Schedule
) -> Work[tuple[DetectorFile, BeforeAndAfter | None]]:
    fields, held_out = _hold_out(examples.fields, schedule.seed)
    synthetic = [scene.field for scene in scenes]
    pools = [Pool(fields, share=0.8, variation=0.4), Pool(synthetic, share=0.2)]
    weights = yield from fit_finder(pools, schedule, old.weights_of(FINDER))
    yield Progress("Checking on held-out cells")
    return _better_finder(old, old.with_weights(FINDER, weights), held_out)


def _adapt_outliner(
    old: DetectorFile, examples: Examples, scenes: Sequence[Scene], schedule: Schedule
) -> Work[tuple[DetectorFile, BeforeAndAfter | None]]:
    cells, held_out = _hold_out(examples.cells, schedule.seed)
    synthetic = [cell for scene in scenes for cell in scene.cells]
    own_share = min(0.3 + len(examples.cells) / 300, 0.9)
    whole_share = 0.8 if cells[0].is_picture else 0.15
    pools = [
        Pool(cells, share=own_share, variation=0.35, whole_share=whole_share),
        Pool(synthetic, share=1 - own_share),
    ]
    weights = yield from fit_outliner(pools, schedule, old.weights_of(OUTLINER))
    yield Progress("Checking on held-out cells")
    return _better_outliner(old, old.with_weights(OUTLINER, weights), held_out)


def _adapt_typer(
    old: DetectorFile, examples: Examples, scenes: Sequence[Scene], schedule: Schedule
) -> Work[tuple[DetectorFile, BeforeAndAfter | None]]:
    corrected, held_out = _hold_out(examples.objects, schedule.seed)
    units_learnt_from = {unit for unit, each in examples.objects if each in corrected}
    accepted = [each for unit, each in examples.accepted if unit in units_learnt_from]
    synthetic = [each for scene in scenes for each in scene.objects]
    pools = [
        Pool(corrected, share=0.25, variation=0.4),
        Pool(accepted, share=0.2, variation=0.4),
        *typing_pools(synthetic, share=0.55, variation=0.9),
    ]
    weights = yield from fit_typer(pools, schedule, old.weights_of(TYPER) or shipped_detector().weights_of(TYPER))
    new = old.with_weights(TYPER, weights)
    if not held_out:
        return new, None
    yield Progress("Checking on held-out cells")
    # Corrections are the old typer's mistakes, so any change would look like a gain on them alone.
    held_out += [each for unit, each in examples.accepted if unit not in units_learnt_from]
    was = type_agreement(Detector(old), held_out)
    now = type_agreement(Detector(new), held_out)
    is_better = now >= was
    comparison = BeforeAndAfter(len(held_out), before={"agreement": was}, after={"agreement": now}, is_used=is_better)
    return new if is_better else old, comparison


def _with_new_card(detector: DetectorFile, trained_on: str) -> DetectorFile:
    card = replace(
        detector.card,
        uid=str(uuid.uuid4()),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        trained_on=(*detector.card.trained_on, trained_on),
    )
    return DetectorFile(card, detector.weights)


def _hold_out(examples: Sequence[tuple[str, _Example]], seed: int) -> tuple[list[_Example], list[_Example]]:
    """Those to train on, and those to check on. No patient is in both."""
    groups = sorted({group for group, _ in examples})
    count = max(len(groups) // _HELD_OUT_ONE_IN, 1) if len(groups) >= _FEWEST_GROUPS else 0
    shuffled = np.random.default_rng(seed).permutation(len(groups))
    held_groups = {groups[index] for index in shuffled[:count]}
    training = [example for group, example in examples if group not in held_groups]
    held_out = [example for group, example in examples if group in held_groups]
    return training, held_out


def _better_finder(
    old: DetectorFile, new: DetectorFile, fields: Sequence[MarkedField]
) -> tuple[DetectorFile, BeforeAndAfter | None]:
    """Judged at equally many detections. The new threshold is the highest that misses no more than the old."""
    marks = sum(len(field.nuclei) for field in fields)
    if not marks:
        return new, None
    was = recall_of(Detector(old), fields).at(old.card.threshold)
    curve = recall_of(Detector(new), fields)
    threshold = curve.threshold_for(max(was.recall, _WANTED_RECALL), most_per_mark=max(was.per_mark, _ALLOWED_PER_MARK))
    now = curve.at(threshold)
    at_equal_detections = curve.at(curve.threshold_for(1, most_per_mark=was.per_mark))
    is_better = at_equal_detections.recall >= was.recall or now.recall > was.recall + _CLEAR_GAIN
    comparison = BeforeAndAfter(marks, before=asdict(was), after=asdict(now), is_used=is_better)
    if not is_better:
        return old, comparison
    return DetectorFile(replace(new.card, threshold=threshold), new.weights), comparison


def _better_outliner(
    old: DetectorFile, new: DetectorFile, cells: Sequence[OutlinedCell]
) -> tuple[DetectorFile, BeforeAndAfter | None]:
    if not cells:
        return new, None
    was = outline_agreement(Detector(old), cells)
    now = outline_agreement(Detector(new), cells)
    is_better = now.nucleus_dice - now.nc_error >= was.nucleus_dice - was.nc_error
    comparison = BeforeAndAfter(len(cells), before=asdict(was), after=asdict(now), is_used=is_better)
    if not is_better:
        return old, comparison
    return new, comparison
