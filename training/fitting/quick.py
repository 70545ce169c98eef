"""The `quick` preset: exits on a frozen backbone, which every training and validation patient trains."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from training.crop_set import CropSet
from training.events import Progress, Work, finish, translated
from training.fitting.feature_cache import View
from training.fitting.frozen import FrozenBackbone, frozen_weights
from training.fitting.kernel_exits import Preparation, Targets, fit_kernel_exits
from training.fitting.logits import FittedLogits, FittedNetwork, without_curves
from training.io.checksum import digest
from training.recipe import Recipe
from training.runtime.exits import Weights
from training.runtime.graph import Array
from training.runtime.network import INT8, MultiExit
from training.runtime.pixel_features import STATISTICS, WIDTHS, Crops
from training.runtime.processor import Processor
from training.stats.calibration import Integers, softmax
from training.stats.splits import kept_folds, patient_folds, predictable_out_of_fold

FOLDS = 5
# Each cell also trains as other labs would show it. A small project can afford more such views, up to this many in all.
_VARIED_ROWS = 6400
_FEWEST_VARIED_VIEWS = 3
_MOST_VARIED_VIEWS = 5
# Patients keep their folds if the last fit had so many of the cells, and this share of them.
_FOLDS_KEPT_FROM = 500
_FOLDS_KEPT_SHARE = 0.8
_CELLS_AT_ONCE = 256
_CHECKED_CELLS = 96
INT8_TOLERANCE = 0.02  # by which int8 may move a probability, on average


@dataclass
class LastFit:
    """What a process that stays alive keeps of one fit for the next."""

    made_for: object = None
    frozen: FrozenBackbone | None = None
    preparation: Preparation | None = None
    folds: dict[bytes, int] = field(default_factory=dict)  # by the digest of each crop


def train_quick(
    recipe: Recipe,
    file: Path | None,
    data: CropSet,
    processor: Processor,
    cache_folder: Path | None,
    last: LastFit | None = None,
) -> Work[FittedNetwork]:
    """It is fitted and calibrated in int8, and again in float32 if the two disagree on its validation cells."""
    last = last or LastFit()
    made_for = (recipe, file, file and file.stat().st_mtime_ns, processor, cache_folder)
    if last.frozen is None or last.made_for != made_for:
        learnt = data.crops[data.on("train", "validation")]
        last.frozen = FrozenBackbone(recipe, frozen_weights(recipe, file), processor, cache_folder, learnt)
        last.preparation = None
        last.made_for = made_for
    before = last.preparation
    folds = _folds(data, recipe.seed, last)
    fitted, last.preparation = yield from fit_quick(last.frozen, data, before, folds)
    is_checked = before is not None and before.landmarks is last.preparation.landmarks
    if is_checked or not last.frozen.features.is_int8:
        return fitted
    yield Progress("Checking the faster arithmetic")
    if _int8_error(recipe, fitted, data, processor) > INT8_TOLERANCE:
        last.frozen = last.frozen.in_float32()
        fitted, last.preparation = yield from translated(fit_quick(last.frozen, data, folds=folds), without_curves)
    return fitted


def _folds(data: CropSet, seed: int, last: LastFit) -> Integers:
    """Dealing the patients anew moves the out-of-fold figures by chance, and a sound retrain could then seem worse."""
    cells = data.on("train", "validation")
    keys = [digest(data.crops[cell]) for cell in cells]
    known = np.array([last.folds.get(key, -1) for key in keys])
    if (known >= 0).sum() >= max(_FOLDS_KEPT_FROM, _FOLDS_KEPT_SHARE * len(cells)):
        folds = kept_folds(data.patients[cells], known)
    else:
        folds = patient_folds(data.patients[cells], data.labels[cells], FOLDS, seed)
    last.folds = dict(zip(keys, folds.tolist(), strict=True))
    return folds


def fit_quick(
    frozen: FrozenBackbone, data: CropSet, last: Preparation | None = None, folds: Integers | None = None
) -> Work[tuple[FittedNetwork, Preparation]]:
    """The held-out logits are out of fold."""
    recipe = frozen.recipe
    cells = data.on("train", "validation")
    test = data.on("test")
    views = training_views(recipe, len(cells))
    frozen.cache.begin_run()
    by_view = yield from frozen.look(data.crops[cells], views, "Looking at the cells")
    scoring = np.empty((recipe.test_views, len(data.crops), by_view.shape[2]), np.float32)
    scoring[:, cells] = by_view[: recipe.test_views]
    scoring[:, test] = yield from frozen.look(data.crops[test], views[: recipe.test_views], "Looking at the test cells")
    frozen.cache.save()

    labels = data.labels[cells]
    if folds is None:
        folds = patient_folds(data.patients[cells], labels, FOLDS, recipe.seed)
    judged = predictable_out_of_fold(folds, labels) & ~np.isin(cells, data.suggested)
    fit = yield from fit_kernel_exits(frozen, by_view, _targets(data, cells), folds, judged, last)
    logits = FittedLogits(cells[judged], fit.held_out, logits_from_features(frozen, fit.weights, scoring))
    if not recipe.pixel_features:
        return FittedNetwork(fit.weights, logits), fit.preparation
    columns = slice(WIDTHS[STATISTICS])
    varied = [by_view[number, :, columns] for number, view in enumerate(views) if view.is_varied]
    return FittedNetwork(fit.weights, logits, scoring[0, :, columns], varied), fit.preparation


def training_views(recipe: Recipe, cells: int) -> list[View]:
    """Those that score come first."""
    views = [View(number) for number in range(recipe.test_views)]
    if recipe.varied:
        count = min(max(_VARIED_ROWS // cells, _FEWEST_VARIED_VIEWS), _MOST_VARIED_VIEWS)
        views += [View(number, is_varied=True) for number in range(count)]
    return views


def logits_from_features(frozen: FrozenBackbone, weights: Weights, by_view: Array) -> Array:
    """For (views, cells, features)."""
    network = MultiExit(frozen.recipe, weights, features=frozen.features)
    work = Processor(threads=frozen.processor.threads).in_batches(
        lambda rows: network.from_features(by_view[:, rows]), by_view.shape[1], "", _CELLS_AT_ONCE
    )
    return np.concatenate(finish(work))


def _targets(data: CropSet, cells: Integers) -> list[Targets]:
    classes = data.classes
    targets = [Targets(np.arange(len(cells)), np.eye(len(classes.names))[data.labels[cells]])]
    if classes.grades:
        graded = np.flatnonzero(data.grades[cells] >= 0)
        targets.append(Targets(graded, np.eye(len(classes.grades))[data.grades[cells][graded]]))
    return targets


def _int8_error(recipe: Recipe, fitted: FittedNetwork, data: CropSet, processor: Processor) -> float:
    cells = data.on("train", "validation")
    cells = cells[:: max(len(cells) // _CHECKED_CELLS, 1)]
    logits = fitted.logits.final[cells, :, : len(data.classes.names)]
    return int8_error(recipe, fitted.weights, data.crops[cells], logits, processor)


def int8_error(recipe: Recipe, weights: Weights, crops: Crops, class_logits: Array, processor: Processor) -> float:
    """The mean total variation distance between the classes' probabilities in int8, as given, and in float32."""
    exact = MultiExit(recipe, {name: each for name, each in weights.items() if not name.startswith(INT8)})
    work = processor.in_batches(lambda rows: exact.logits({"crops": crops[rows]}), len(crops), "")
    in_float32 = softmax(np.concatenate(finish(work))[:, -1, : class_logits.shape[2]])
    return float(np.abs(in_float32 - softmax(class_logits[:, -1])).sum(1).mean() / 2)
