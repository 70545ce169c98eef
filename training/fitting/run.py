"""From a crop set to a calibrated, tested model, by any preset."""

import shutil
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from training.card import ModelCard, SideCounts, Source
from training.crop_set import CropSet
from training.errors import WeightsUnavailableError
from training.events import Epoch, Event, Hardware, Notice, Progress, Work, finish, observed, translated
from training.familiarity import Familiarity, cells_to_learn_from, fit_familiarity
from training.fitting.darkness import DarknessEvidence
from training.fitting.ensemble import ensemble_of
from training.fitting.feature_cache import FeatureCache, View
from training.fitting.frozen import FrozenBackbone, frozen_weights
from training.fitting.logits import FittedNetwork, without_curves
from training.fitting.quick import LastFit, fit_quick, train_quick, training_views
from training.memory import memory_explained
from training.model import Model, Opinions, comparable_darkness
from training.networks.weights import PUBLISHED, find_weights
from training.recipe import Recipe, frozen_member_recipe
from training.runtime.graph import Array
from training.runtime.pixel_features import ring_statistics
from training.runtime.processor import Processor
from training.stats.calibration import Integers, fit_temperature, is_at_bound, softmax
from training.stats.evaluation import Figures, HeldOut, Results, figures, intervals
from training.stats.flagging import choose_threshold
from training.stats.metrics import ece_noise_floor
from training.stats.splits import SIDES, Side

_FEWEST_PATIENTS_PER_GRADE = 2
# A test ECE is too high above this multiple of what chance alone gives, plus this margin.
_ECE_FLOOR_MULTIPLE = 2
_ECE_MARGIN = 0.02


@dataclass(frozen=True)
class Fitted:
    model: Model
    results: Results
    logits: NDArray[np.float32]  # the finished network's, for every cell of the crop set
    opinions: Opinions  # likewise


@dataclass(frozen=True)
class _Temperatures:
    exits: tuple[float, ...]
    combined: float
    grades: float


def pretrained_weights(recipe: Recipe, folder: str | None = None) -> Work[Path | None]:
    if not recipe.is_pretrained:
        return None
    name = recipe.backbone
    if name not in PUBLISHED:
        from training.networks.backbones import hub_name  # which asks timm

        name = hub_name(name)
    return (yield from find_weights(name, Path(folder) if folder else None))


def frozen_member_weights(recipe: Recipe, folder: str | None = None) -> Work[Path | None]:
    """A lab that has only the main backbone's weights can still train."""
    if recipe.partner is None:
        return None
    missing = f"The weights of {recipe.partner} are missing. This model trains without it, and may be less accurate."
    try:
        weights = yield from pretrained_weights(frozen_member_recipe(recipe), folder)
        # A folder's lone model.safetensors is found for any backbone, and then it is the main one's.
        if recipe.partner == recipe.backbone or weights != finish(pretrained_weights(recipe, folder)):
            return weights
    except WeightsUnavailableError as error:
        missing += f" {error.cause}"
    yield Notice(missing)
    return None


def fit(
    data: CropSet,
    recipe: Recipe,
    hardware: Hardware,
    source: Source,
    weights: Path | None = None,
    cache_folder: Path | None = None,
    warnings: tuple[str, ...] = (),
    member_weights: Path | None = None,
    last: LastFit | None = None,
) -> Work[Fitted]:
    """Train, calibrate and test. `warnings` about the data go on the model's card, with those raised here.

    `member_weights` are those of an ensemble's frozen member, which is left out without them. A `quick` fit starts from
    the `last`, and leaves itself there.
    """
    started = time.monotonic()
    data = _without_unlearnable_grades(data)
    if not member_weights:
        recipe = replace(recipe, partner=None)
    processor = Processor(hardware.device)
    checkpoints = None
    if cache_folder and recipe.preset != "quick":
        checkpoints = cache_folder / "checkpoints"
    events: list[Event] = []  # the card keeps the curves and the notices among them
    with memory_explained():
        if recipe.preset == "quick":
            work = train_quick(recipe, weights, data, processor, cache_folder, last)
        else:
            work = _train_with_backbone(recipe, weights, member_weights, data, processor, cache_folder, checkpoints)
        network = yield from observed(work, events.append)
    logits = network.logits
    familiarity, unfamiliar = yield from _learn_familiar_cells(recipe, network, data)

    yield Progress("Calibrating and testing")
    validation = _held_out(data, logits.held_out_cells, logits.held_out)
    test = _held_out(data, data.on("test"), logits.final[data.on("test")])
    temperatures = yield from observed(_calibrate(validation, data), events.append)
    classes = len(data.classes.names)
    positive = data.classes.positive
    darkness = comparable_darkness(data.crops, unfamiliar)
    hyperchromasia = None
    threshold = None
    if positive is not None:
        evidence = DarknessEvidence(data, darkness, temperatures.combined)
        if recipe.varied:
            hyperchromasia = evidence.fit(validation)
        if hyperchromasia:
            validation = evidence.added_to(validation, hyperchromasia)
            test = evidence.added_to(test, hyperchromasia)
        threshold = choose_threshold(evidence.positive(validation), validation.labels == positive, recipe.sensitivity)
    probabilities = softmax(test.logits[:, -1, :classes] / temperatures.combined)
    test_figures = figures(probabilities, test.labels, positive)
    ece_floor = ece_noise_floor(probabilities)
    yield from observed(_warn_of_a_poor_model(test_figures, ece_floor, test.labels), events.append)
    distinct_notices = dict.fromkeys(event.text for event in events if isinstance(event, Notice))
    card = ModelCard(
        uid=str(uuid.uuid4()),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        recipe=recipe,
        classes=data.classes,
        source=source,
        temperature=temperatures.combined,
        exit_temperatures=temperatures.exits,
        grade_temperature=temperatures.grades,
        prevalence=_training_prevalence(recipe, data),
        sides={side: _count(data, side) for side in SIDES},
        test=test_figures,
        test_intervals=intervals(probabilities, test.labels, test.patients, positive),
        test_ece_floor=ece_floor,
        curves=tuple(event for event in events if isinstance(event, Epoch)),
        device=hardware.description,
        seconds=time.monotonic() - started,
        warnings=(*warnings, *distinct_notices),
        knows_familiar_cells=True,
        threshold=threshold,
        hyperchromasia=hyperchromasia,
    )
    if checkpoints:
        shutil.rmtree(checkpoints, ignore_errors=True)
    model = Model(network.weights, card, familiarity=familiarity, processor=processor)
    final = logits.final
    return Fitted(model, Results(validation, test), final, Opinions.of_logits(card, final, unfamiliar, darkness))


def _without_unlearnable_grades(data: CropSet) -> CropSet:
    """A grade that one training patient has, or none, can be neither learnt nor calibrated."""
    train = data.on("train")
    for grade in range(len(data.classes.grades)):
        cells = train[data.grades[train] == grade]
        if len(set(data.patients[cells])) < _FEWEST_PATIENTS_PER_GRADE:
            return data.without_grades()
    return data


def _train_with_backbone(
    recipe: Recipe,
    weights: Path | None,
    member_weights: Path | None,
    data: CropSet,
    processor: Processor,
    cache_folder: Path | None,
    checkpoints: Path | None,
) -> Work[FittedNetwork]:
    from training.fitting.fine_tune import train_whole_network  # which needs torch

    work = train_whole_network(recipe, weights, data, processor.device, checkpoints)
    if recipe.partner is None:
        return (yield from work)
    member = frozen_member_recipe(recipe)
    backbone = FrozenBackbone(member, frozen_weights(member, member_weights), processor, cache_folder)
    frozen, _ = yield from translated(fit_quick(backbone, data), without_curves)
    return ensemble_of(frozen, (yield from work), data)


def _learn_familiar_cells(
    recipe: Recipe, network: FittedNetwork, data: CropSet
) -> Work[tuple[Familiarity, NDArray[np.bool_]]]:
    """And which of all cells are unfamiliar."""
    learnt = data.on("train", "validation")
    chosen = cells_to_learn_from(len(learnt))
    statistics = network.statistics
    varied: Sequence[Array] = [each[chosen] for each in network.varied_statistics]
    if statistics is None:
        take = partial(
            FeatureCache().features, ring_statistics, processor=Processor(), step="Learning what is familiar"
        )
        (statistics,) = yield from take(data.crops, [View()])
        views = [view for view in training_views(recipe, len(learnt)) if view.is_varied]
        varied = list((yield from take(data.crops[learnt[chosen]], views)))
    familiarity = fit_familiarity([statistics[learnt[chosen]], *varied], data.patients[learnt[chosen]])
    return familiarity, familiarity.are_unfamiliar(statistics)


def _held_out(data: CropSet, cells: Integers, logits: Array) -> HeldOut:
    return HeldOut(cells, data.patients[cells], data.labels[cells], logits)


def _calibrate(held_out: HeldOut, data: CropSet) -> Work[_Temperatures]:
    classes = len(data.classes.names)
    labels = held_out.labels
    *logits_by_exit, combined_logits = held_out.logits[..., :classes].swapaxes(0, 1)
    if len(np.unique(labels)) < 2:
        yield Notice(
            "The probabilities are not calibrated: that needs each class in more patients. Read them as a "
            "ranking only, and label cells of more patients."
        )
        return _Temperatures(exits=(1.0,) * len(logits_by_exit), combined=1.0, grades=1.0)
    combined = fit_temperature(combined_logits, labels)
    made_no_mistake = (combined_logits.argmax(1) == labels).all()
    if is_at_bound(combined) or made_no_mistake:
        yield Notice(
            "The calibration cells were all too easy, or too hard, to calibrate on, so the probabilities are "
            "rough. Label more cells, borderline ones included."
        )
    exits = tuple(fit_temperature(logits, labels) for logits in logits_by_exit)
    return _Temperatures(exits, combined, grades=_grade_temperature(held_out, data))


def _grade_temperature(held_out: HeldOut, data: CropSet) -> float:
    grades = data.grades[held_out.cells]
    graded = grades >= 0
    if not data.classes.grades or not graded.any():
        return 1.0
    classes = len(data.classes.names)
    return fit_temperature(held_out.logits[graded, -1, classes:], grades[graded])


def _warn_of_a_poor_model(test: Figures, ece_floor: float, labels: Integers) -> Work[None]:
    commonest = np.bincount(labels).max() / len(labels)
    has_several_classes = commonest < 1
    if has_several_classes and test.accuracy <= commonest:
        yield Notice(
            f"In the test this model was no more accurate than always naming the commonest class ({commonest:.0%}). "
            "Do not rely on it. Label more cells, from more patients."
        )
    if test.ece > _ECE_FLOOR_MULTIPLE * ece_floor + _ECE_MARGIN:
        yield Notice(
            f"In the test its probabilities were off by {test.ece:.0%} on average, well above chance. Read them as a "
            "ranking, not as risks."
        )


def _training_prevalence(recipe: Recipe, data: CropSet) -> float | None:
    """The positive class's share of the cells that the weights trained on."""
    if data.classes.positive is None:
        return None
    cells = data.on("train") if recipe.preset == "paper" else data.on("train", "validation")
    return float((data.labels[cells] == data.classes.positive).mean())


def _count(data: CropSet, side: Side) -> SideCounts:
    cells = data.on(side)
    return SideCounts.of(data.patients[cells], data.labels[cells], len(data.classes.names))
