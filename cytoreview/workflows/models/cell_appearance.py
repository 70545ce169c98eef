"""Takes a few numbers for how each cell looks, by which the labelling aids find alike and unlike ones."""

import numpy as np

from cytoreview.project.store import Project
from cytoreview.review.crop_boxes import crop_boxes
from cytoreview.review.label_choice import CellAppearance
from cytoreview.workflows.common.cropping import cut_cells
from cytoreview.workflows.jobs.job import Done
from cytoreview.workflows.models.spec import AppearanceRequest
from training.events import Progress, Work
from training.runtime.pixel_features import GROUPS, Crops
from training.stats.calibration import Floats

_BATCH = 64


def record_appearance(project: Project, request: AppearanceRequest) -> Work[Done]:
    """Its problems name the images whose cells could not be looked at."""
    snapshot = project.snapshot()
    settings = snapshot.settings
    known = CellAppearance.load(project.cache_folder, snapshot)
    missing = known.missing(snapshot, request.also)
    ids = [known.ids]
    features = [known.features] if len(known.ids) else []
    problems = []
    done = 0
    for cut in cut_cells(snapshot, missing, settings, _BATCH):
        if cut.problem:
            problems.append(str(cut.problem))
        ids.append(cut.ids)
        if len(cut.ids):
            features += [_features_of(cut.crops[start : start + _BATCH]) for start in range(0, len(cut.ids), _BATCH)]
        done += len(cut.part.ids)
        yield Progress("Looking at the cells", done, len(missing))
    if features:
        cells = np.concatenate(ids)
        order = np.argsort(cells)
        boxes = crop_boxes(snapshot, cells[order], settings)
        CellAppearance(cells[order], boxes, np.vstack(features)[order]).save(project.cache_folder)
    return Done(tuple(dict.fromkeys(problems)))


def _features_of(crops: Crops) -> Floats:
    return np.hstack([take(crops) for take in GROUPS.values()])
