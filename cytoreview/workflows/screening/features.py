"""Keeps a sample of each screened image's features, from which a model can learn the cases' outcomes."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from functools import lru_cache
from pathlib import Path

import numpy as np

from cytoreview.errors import UserError, explain
from cytoreview.imaging.opening import open_image
from cytoreview.workflows.common.images import describe_file
from cytoreview.workflows.models.outcomes.sampling import Candidates, sample_cells
from cytoreview.workflows.screening.records import Block, KeptFeatures, Result, ResultsFolder, Survey
from cytoreview.workflows.screening.tables import image_of
from training.card import ModelCard
from training.events import Progress, Work
from training.model import Model
from training.outcomes.samples import Sample
from training.runtime.exits import Weights
from training.runtime.network import INT8, Features

NOT_IN_A_PROJECT = -1  # in place of a cell's id
_TASKS_PER_SLOT = 2
_SECONDS_BETWEEN_PROGRESS = 0.5


def require_frozen_backbone(card: ModelCard, path: Path) -> None:
    if card.recipe.preset != "quick" or not card.recipe.pixel_features:
        raise UserError(
            f"{path} cannot give the features for training from outcomes. Screen with a quick model of this release. "
            "Any will do, even the demo's, since only its pretrained network is used."
        )


def backbone_of(model: Model) -> Weights:
    """In float32, since the model's int8 ranges may be those of quite other cells."""
    return {name: each for name, each in model.weights.items() if not name.startswith(("exits.", "combination.", INT8))}


def keep_features(
    out: ResultsFolder, results: Sequence[Result], executor: Executor, capacity: Callable[[], int]
) -> Work[list[str]]:
    """Of the images that lack them. Returns problems."""
    waiting = [each for each in results if each.status == "screened" and out.features(each) is None]
    total = len(waiting)
    running: dict[Future[tuple[str, Sample | None]], tuple[Result, Block]] = {}
    problems = []
    while waiting or running:
        slots = max(capacity(), 1)
        while waiting and len(running) < _TASKS_PER_SLOT * slots:
            result = waiting.pop()
            found = out.cells(result.path)
            if result.survey and found:
                task = executor.submit(sample_image, str(out.folder), result.path, result.survey, _candidates(found))
                running[task] = result, found
        yield Progress("Taking features", total - len(waiting) - len(running), total)
        for future in wait(running, _SECONDS_BETWEEN_PROGRESS, FIRST_COMPLETED).done:
            result, found = running.pop(future)
            if error := future.exception():
                problems.append(f"No features were kept of {result.path}: {explain(error)}")
            else:
                _keep(out, result, found, *future.result())
    return problems


def sample_image(folder: str, path: str, survey: Survey, cells: Candidates | None) -> tuple[str, Sample | None]:
    """A worker's task. It also gives the picture's pixel hash, by which a model's card knows it."""
    file = describe_file(Path(path))
    if file.file_hash != survey.file_hash:
        raise UserError("it changed after it was screened, or is another file on a worker. Screen it again.")
    if cells is None:
        return file.pixel_hash, None
    card, features = _features(folder, ResultsFolder(Path(folder)).model_path.stat().st_mtime_ns)
    images = [image_of(path, survey)]
    return file.pixel_hash, sample_cells(
        images, cells, card.source, features, lambda _, plane: open_image(file.path, plane)
    )


@lru_cache(maxsize=1)
def _features(folder: str, version: int) -> tuple[ModelCard, Features]:
    model = Model.load(ResultsFolder(Path(folder)).model_path, threads=1)
    return model.card, Features(model.card.recipe, backbone_of(model))


def _candidates(found: Block) -> Candidates | None:
    cells = [each for each in found.cells if each.is_epithelial and each.probabilities]
    if not cells:
        return None
    every_cell = Candidates(
        cells=np.full(len(cells), NOT_IN_A_PROJECT),
        image=np.zeros(len(cells), np.int64),
        plane=np.array([each.plane for each in cells]),
        x=np.array([each.x for each in cells]),
        y=np.array([each.y for each in cells]),
        sureness=np.array([each.score for each in cells]),
        stands_for=np.ones(len(cells)),
    )
    return every_cell.drawn()


def _keep(out: ResultsFolder, result: Result, found: Block, pixel_hash: str, sample: Sample | None) -> None:
    assert result.survey is not None
    if sample:
        sample.save(out.sample_path(result.path))
    types = [each.cell_type for each in found.cells if each.cell_type and each.is_epithelial]
    kept = KeptFeatures(result.survey.file_hash, pixel_hash, sample is not None, len(types), types.count("urothelial"))
    out.keep_features(result.path, kept)
