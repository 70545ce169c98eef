"""Turns a training plan into the arrays that `training` works on."""

from pathlib import Path

import numpy as np

from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.review.scores import slides_of
from cytoreview.workflows.common.crop_cache import CropCache
from cytoreview.workflows.common.cropping import cut_cells
from cytoreview.workflows.exporting.cell_table import refuse_project_file
from cytoreview.workflows.models.camera_scales import with_scales
from cytoreview.workflows.models.copies import plan_with_copies
from cytoreview.workflows.models.plan import TrainingPlan
from training.crop_set import UNGRADED, CropSet
from training.events import Progress, Work
from training.io.crop_file import save_crop_set
from training.recipe import PRESETS
from training.stats.splits import SIDES


def build_crop_set(
    snapshot: Snapshot, plan: TrainingPlan, size: int, cache_folder: Path | None = None
) -> Work[CropSet]:
    crops = np.empty((len(plan.cells), size, size, 3), np.uint8)
    done = 0
    cache = CropCache(cache_folder, size) if cache_folder else None
    rows = {cell.id: row for row, cell in enumerate(plan.cells)}
    for cut in cut_cells(snapshot, np.array(list(rows)), plan.source, size, cache):
        if cut.problem:
            raise cut.problem
        crops[[rows[each] for each in cut.ids.tolist()]] = cut.crops
        done += len(cut.ids)
        yield Progress("Cutting out the cells", done, len(crops))
    grades = plan.classes.grades
    return CropSet(
        plan.classes,
        crops,
        labels=np.array(plan.labels),
        grades=np.array([grades.index(cell.label) if cell.label in grades else UNGRADED for cell in plan.cells]),
        patients=np.unique(plan.units, return_inverse=True)[1],
        sides=np.array([SIDES.index(plan.sides[group]) for group in plan.groups]),
        suggested=tuple(row for row, cell in enumerate(plan.cells) if not cell.is_confirmed),
        slides=slides_of(snapshot, np.array(list(rows))),
    )


def export_crop_set(project: Project, path: Path) -> Work[tuple[int, list[str]]]:
    """For `python -m training`. The split is stored, since whatever trains on the file has seen those cells."""
    refuse_project_file(project, project.snapshot(), path)
    snapshot = yield from with_scales(project)
    plan = yield from plan_with_copies(project.cache_folder, snapshot)
    plan = plan.confirmed().prepared_for(PRESETS["standard"])
    data = yield from build_crop_set(snapshot, plan, PRESETS["paper"].input_size)
    save_crop_set(path, data, plan.source, tuple(plan.warnings))
    project.store_split(plan.image_sides)
    return len(plan.cells), plan.warnings
