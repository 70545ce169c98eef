"""From a crop set to a calibrated, tested model, by any preset."""

import shutil
import time
import uuid
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from training.card import ModelCard, SideCounts, Source
from training.crop_set import CropSet
from training.errors import WeightsUnavailableError
from training.events import Epoch, Event, Hardware, Notice, Progress, Work, finish, observed
from training.familiarity import fit_familiarity
from training.fitting.darkness import DarknessEvidence
from training.fitting.ensemble import fit_ensemble
from training.fitting.fine_tune import fit_whole_network
from training.fitting.logits import FittedLogits
from training.fitting.quick import fit_quick
from training.memory import memory_explained
from training.model import Model, Opinions
from training.networks.backbones import hub_name
from training.networks.ensemble import Ensemble, Network, build_network
from training.networks.feature_cache import FeatureCache
from training.networks.multi_exit import MultiExitNetwork
from training.networks.weights import find_weights
from training.recipe import Recipe, frozen_member_recipe
from training.stats.calibration import Integers, fit_temperature, is_at_bound, softmax
from training.stats.evaluation import Figures, HeldOut, Results, figures, intervals
from training.stats.flagging import choose_threshold
from training.stats.hyperchromasia import nuclear_darkness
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
    return (yield from find_weights(hub_name(recipe.backbone), Path(folder) if folder else None))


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
) -> Work[Fitted]:
    """Train, calibrate and test. `warnings` about the data go on the model's card, with those raised here.

    `member_weights` are those of an ensemble's frozen member, which is left out without them.
    """
    started = time.monotonic()
    torch.manual_seed(recipe.seed)
    data = _without_unlearnable_grades(data)
    if not member_weights:
        recipe = replace(recipe, partner=None)
    network = build_network(recipe, data.classes.outputs, weights, member_weights)
    checkpoints = None
    if cache_folder and recipe.preset != "quick":
        checkpoints = cache_folder / "checkpoints"
    events: list[Event] = []  # the card keeps the curves and the notices among them
    with memory_explained():
        network.to(hardware.device)
        logits = yield from observed(_fit_network(network, data, cache_folder, checkpoints), events.append)

    learnt = data.on("train", "validation")
    familiarity = yield from fit_familiarity(data.crops[learnt], data.patients[learnt], is_varied=recipe.varied)

    yield Progress("Calibrating and testing")
    validation = _held_out(data, logits.held_out_cells, logits.held_out)
    test = _held_out(data, data.on("test"), logits.final[data.on("test")])
    temperatures = yield from observed(_calibrate(validation, data), events.append)
    classes = len(data.classes.names)
    positive = data.classes.positive
    unfamiliar = familiarity.are_unfamiliar(data.crops)
    darkness = nuclear_darkness(data.crops)
    hyperchromasia = None
    threshold = None
    if positive is not None:
        evidence = DarknessEvidence(data, np.where(unfamiliar, np.nan, darkness), temperatures.combined)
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
    model = Model(network, card, familiarity=familiarity)
    final = logits.final.numpy()
    return Fitted(model, Results(validation, test), final, Opinions.of_logits(card, final, unfamiliar, darkness))


def _without_unlearnable_grades(data: CropSet) -> CropSet:
    """A grade that one training patient has, or none, can be neither learnt nor calibrated."""
    train = data.on("train")
    for grade in range(len(data.classes.grades)):
        cells = train[data.grades[train] == grade]
        if len(set(data.patients[cells])) < _FEWEST_PATIENTS_PER_GRADE:
            return data.without_grades()
    return data


def _fit_network(
    network: Network, data: CropSet, cache_folder: Path | None, checkpoints: Path | None
) -> Work[FittedLogits]:
    def cache_for(frozen: MultiExitNetwork) -> FeatureCache | None:
        return FeatureCache(cache_folder, frozen) if cache_folder else None

    if isinstance(network, Ensemble):
        return fit_ensemble(network, data, cache_for(network.frozen), checkpoints)
    if network.recipe.preset == "quick":
        return fit_quick(network, data, cache_for(network))
    return fit_whole_network(network, data, checkpoints)


def _held_out(data: CropSet, cells: Integers, logits: torch.Tensor) -> HeldOut:
    return HeldOut(cells, data.patients[cells], data.labels[cells], logits.numpy())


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
