"""The checks themselves. Each runs even if another has failed."""

import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from training.card import Source
from training.events import Hardware, Progress, Work, finish
from training.fitting.run import fit
from training.fitting.trainer import Trainer
from training.gpu_check.cells import generated_cells
from training.gpu_check.results import CardReport, CheckResult
from training.gpu_check.speed import crops_per_second
from training.model import Model
from training.networks.multi_exit import MultiExitNetwork
from training.recipe import Preset, Recipe, make_recipe

_LEAST_ACCURACY = 0.9
_SCORE_TOLERANCE = 0.005
_COMPARED_CELLS = 32
_ROOM_FOR_CELLS = 4
_MORE_THAN_ANY_MEMORY = 1 << 50  # bytes
SPEED_TARGET = 3.0


def _full_size_recipes() -> dict[Preset, Recipe]:
    """The presets' own networks, with random weights, so that nothing has to be downloaded."""
    return {
        "quick": make_recipe("quick"),
        "standard": make_recipe("standard", epochs=2),
        "paper": make_recipe("paper", epochs=4, learning_rate=1e-4),
    }


@dataclass(frozen=True)
class Workload:
    recipes: Mapping[Preset, Recipe] = field(default_factory=_full_size_recipes)
    cells: int = 400
    timed_cells: int = 1024


class CheckFailed(Exception):
    """It ran, and gave a wrong result."""


def check_card(hardware: Hardware, workload: Workload | None = None) -> Work[CardReport]:
    workload = workload or Workload()
    checks: dict[str, Callable[[], str]] = {
        f"Training and scoring with {preset}": partial(_train_and_compare, recipe, workload.cells, hardware)
        for preset, recipe in workload.recipes.items()
    }
    paper = workload.recipes["paper"]
    checks["Running out of memory"] = partial(_run_out_of_memory, paper, hardware.device)
    checks["Timing the trainer"] = partial(_time_the_trainer, paper, workload.timed_cells, hardware.device)
    results = []
    for done, (name, check) in enumerate(checks.items()):
        yield Progress(name, done, len(checks))
        results.append(_result_of(name, check))
    return CardReport(hardware.description, results)


def _result_of(name: str, check: Callable[[], str]) -> CheckResult:
    started = time.perf_counter()
    passed = False
    try:
        found = check()
        passed = True
    except CheckFailed as error:
        found = str(error)
    except Exception as error:  # a card or its driver can raise anything
        on_one_line = " ".join(str(error).split())
        found = f"{type(error).__name__}: {on_one_line[:300]}"
    return CheckResult(name, passed, found, time.perf_counter() - started)


def _train_and_compare(recipe: Recipe, cells: int, hardware: Hardware) -> str:
    data = generated_cells(cells, recipe.input_size)
    model = finish(fit(data, recipe, hardware, Source(synthetic=True))).model
    crops = data.crops[:_COMPARED_CELLS]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.safetensors"
        model.save(path)
        on_the_cpu = finish(Model.load(path).predict(crops))
    difference = np.abs(finish(model.predict(crops)) - on_the_cpu).max()
    accuracy = model.card.test.accuracy
    found = f"Accuracy {accuracy:.0%}. Its probabilities are within {difference:.4f} of the CPU's."
    if accuracy < _LEAST_ACCURACY or difference > _SCORE_TOLERANCE:
        raise CheckFailed(f"{found} A sound card reaches {_LEAST_ACCURACY:.0%}, and stays within {_SCORE_TOLERANCE}.")
    return found


def _run_out_of_memory(recipe: Recipe, device: str) -> str:
    """Each batch that is too large really asks the device for more than it has."""

    def ask_too_much(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if len(inputs[0]) > _ROOM_FOR_CELLS:
            torch.empty(_MORE_THAN_ANY_MEMORY, dtype=torch.uint8, device=device)

    data = generated_cells(2 * recipe.batch_size, recipe.input_size)
    network = MultiExitNetwork(recipe, 2).to(device)
    network.register_forward_pre_hook(ask_too_much)
    trainer = Trainer(network, data, data.on("train"))
    finish(trainer.run(data.on("validation")))
    if trainer.batch_size > _ROOM_FOR_CELLS:
        raise CheckFailed("The batches did not shrink.")
    return f"Training went on with batches of {trainer.batch_size} cells in place of {recipe.batch_size}."


def _time_the_trainer(recipe: Recipe, cells: int, device: str) -> str:
    """A slow card is no faulty one, so this reports and does not judge."""
    plain, ours = crops_per_second(recipe, generated_cells(cells, recipe.input_size), device)
    return (
        f"{ours:,.0f} crops a second, against {plain:,.0f} in a plain float32 loop: {ours / plain:.1f} times as fast. "
        f"The aim on a graphics card is {SPEED_TARGET:g} times."
    )
