"""Keeps each case's sample in the project's cache, from where training reads a few at a time."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from cytoreview.errors import UserError, explain
from cytoreview.project.records import Image
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.cases.probability import epithelial_cells
from cytoreview.review.crop_boxes import box_at
from cytoreview.workflows.common.images import load_image
from cytoreview.workflows.models.outcomes.plan import OutcomeCase
from cytoreview.workflows.models.outcomes.sampling import Candidates, sample_cells
from training.card import Source
from training.events import Progress, Work
from training.fitting.frozen import FrozenBackbone
from training.io.checksum import checksum
from training.outcomes.samples import Sample

_VERSION = 2  # of how samples are taken
_SUFFIX = ".npz"


def candidates_of(snapshot: Snapshot, images: Sequence[Image]) -> Candidates:
    ids = epithelial_cells(snapshot, images)
    columns = snapshot.columns
    positions = {image.id: position for position, image in enumerate(images)}
    every_cell = Candidates(
        cells=ids,
        image=np.array([positions[image_id] for image_id in columns.image[ids].tolist()]),
        plane=columns.plane[ids].astype(np.int64),
        x=columns.x[ids],
        y=columns.y[ids],
        sureness=columns.found_score[ids],
        stands_for=np.ones(len(ids)),
    )
    return every_cell.drawn()


def sample_cases(
    folder: Path, snapshot: Snapshot, cases: Sequence[OutcomeCase], source: Source, frozen: FrozenBackbone
) -> Work[list[Path | UserError]]:
    """Each case's file, or why it has none. Only new and changed cases are looked at."""
    settings = (_VERSION, checksum(frozen.weights), frozen.features.is_int8, frozen.recipe.input_size)
    sample = partial(_sample_case, folder, snapshot, source, frozen, repr(settings))
    files = []
    for file in frozen.processor.map(sample, cases):
        files.append(file)
        yield Progress("Looking at the cases", len(files), len(cases))
    for outdated in set(folder.glob(f"*{_SUFFIX}")).difference(files):
        with suppress(OSError):
            outdated.unlink()
    return files


def read_sample(path: Path) -> Sample:
    sample = Sample.load(path)
    if sample is None:
        raise UserError(f"{path} was deleted or damaged during the training. Train again.")
    return sample


def _sample_case(
    folder: Path, snapshot: Snapshot, source: Source, frozen: FrozenBackbone, settings: str, case: OutcomeCase
) -> Path | UserError:
    cells = candidates_of(snapshot, case.images)
    pictures = [(image.pixel_hash, image.mpp, box_at(0, 0, image, source)) for image in case.images]
    key = f"{settings} {source.divides_by_white} {pictures} {checksum(cells._asdict())}"
    path = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}{_SUFFIX}"
    if Sample.load(path):
        return path
    try:
        sample = sample_cells(case.images, cells, source, frozen.features, load_image)
    except (UserError, OSError) as error:
        return UserError(explain(error))
    sample.save(path)
    return path
