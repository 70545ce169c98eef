"""Trains a whole network, backbone included: the `standard` and `paper` presets."""

import math
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.parallel import DistributedDataParallel

from training.crop_set import CropSet
from training.device import abandon_step, half_precision, mixed_precision
from training.errors import NotANumberError, OutOfMemoryError
from training.events import Epoch, Notice, Progress, Work, finish
from training.fitting.checkpoint import Checkpoint, RunState
from training.fitting.cuda_graph import GraphedStep, graphs_are_allowed
from training.fitting.losses import focal_loss, graded_loss
from training.memory import halved, memory_explained
from training.networks.augment import corner, randomly_oriented, restained, shifted
from training.networks.exits import PooledExits
from training.networks.inference import network_logits
from training.networks.multi_exit import MultiExitNetwork
from training.networks.variation import sometimes_varied
from training.recipe import Recipe
from training.stats.calibration import Integers, fit_temperature, softmax
from training.stats.metrics import accuracy, nll

_HEAD_LEARNING_RATE = 1e-3
_BIAS_LEARNING_RATE = 2e-2  # a bias must travel several logits in a few hundred steps
_WEIGHT_DECAY = 0.05
_WARM_UP_SHARE = 0.1
_WARM_UP_START = 0.02  # of the peak learning rate
_SETTLING_CELLS = 384
_CURVE_CELLS = 200
_SHOWN_TWICE_BELOW = 575  # cells: fewer give too few steps, and leave the time for more
_SMALLEST_BATCH = 2  # batch norm needs two cells
_SMALLEST_LOSS_SCALE = 1.0  # gradients that overflow even unscaled will not be mended by scaling
_BROKE_DOWN = (
    "Training broke down: the loss is no longer a number. Try again with another seed, or with the quick preset."
)
_IN_FLOAT32 = "The graphics card failed in half precision (float16), so training goes on, more slowly, in float32."


class _Validation(NamedTuple):
    loss: float
    accuracy: float
    calibrated_nll: float  # the cross-entropy that temperature scaling would leave


class Trainer:
    """`paper` is Adam at a fixed rate and keeps its best epoch on validation cells.

    `standard` is AdamW with warm-up and cosine decay, and keeps its last epoch. Under `torchrun`, each
    process takes a batch of its own at every step.
    """

    def __init__(
        self,
        network: MultiExitNetwork,
        data: CropSet,
        train: Integers,
        checkpoints: Path | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        """A `recipe` other than the network's own goes on from weights that are trained already."""
        self._is_trained = recipe is not None
        recipe = recipe or network.recipe
        device = network.device
        self.network = network
        self.recipe = recipe
        self.device = device
        self.batch_size = recipe.batch_size
        self._data = data
        self._showings = _showings_per_epoch(recipe, data)
        self._classes = len(data.classes.names)
        self._labels = torch.from_numpy(data.labels[train]).to(device)
        self._grades = torch.from_numpy(data.grades[train]).to(device)
        self._crops = _on_device_if_it_fits(torch.from_numpy(data.crops[train]), device)
        self._frozen = network.backbone.layers()[: recipe.frozen_layers]
        for layer in self._frozen:
            layer.requires_grad_(False)
        self._checkpoint = Checkpoint(checkpoints, network, data, train) if checkpoints else None
        self._rank = 0
        self._processes = 1
        self._forward: nn.Module = network
        if distributed.is_available() and distributed.is_initialized():
            self._rank = distributed.get_rank()
            self._processes = distributed.get_world_size()
            self._forward = DistributedDataParallel(network, find_unused_parameters=recipe.is_pretrained)
        self._alpha, self._beta = _loss_weights(network)
        self._optimizer = self._make_optimizer()
        self._peak_rates = [float(group["lr"]) for group in self._optimizer.param_groups]
        self._is_mixed = True
        self._scaler = self._make_scaler()
        self.graph: GraphedStep | None = None

    def run(self, validation: Integers) -> Work[None]:
        """Train for the recipe's epochs. The validation cells are only ever scored."""
        if graphs_are_allowed(self.device) and self._crops.device == self.device and self._forward is self.network:
            self.graph = GraphedStep(self._gradients)
        try:
            with memory_explained():
                yield from self._epochs(validation)
        finally:
            # Left to the garbage collector, a graph would keep its memory, or be freed while the next is recorded.
            self.graph = None
            self._optimizer.zero_grad()

    def _epochs(self, validation: Integers) -> Work[None]:
        if self.recipe.preset == "standard":  # here they only draw the curves, for which a sample will do
            validation = validation[:: max(len(validation) // _CURVE_CELLS, 1)]
        state = RunState()
        best: dict[str, Tensor] = {}
        if self._checkpoint:
            state, best = self._checkpoint.restore(self.network, self._optimizer)
        if state.epochs_done:
            yield Progress(f"Going on after epoch {state.epochs_done} of an interrupted run", phase="training")
            yield from state.curves
        for epoch in range(state.epochs_done, self.recipe.epochs):
            train_loss, train_accuracy = yield from self._epoch(epoch)
            state.epochs_done = epoch + 1
            if self.recipe.preset == "paper" or state.epochs_done == self.recipe.epochs:
                yield from self._settle_batch_norm()
            if len(validation):
                validated = self._validate(validation)
                point = Epoch(
                    number=epoch + 1,
                    total=self.recipe.epochs,
                    train_loss=train_loss,
                    train_accuracy=train_accuracy,
                    validation_loss=validated.loss,
                    validation_accuracy=validated.accuracy,
                )
                state.curves.append(point)
                is_best = state.best_score is None or validated.calibrated_nll < state.best_score
                if self.recipe.preset == "paper" and is_best:
                    state.best_score = validated.calibrated_nll
                    best = {name: each.to("cpu", copy=True) for name, each in self.network.state_dict().items()}
            if self._checkpoint:
                self._checkpoint.save(state, self.network, self._optimizer, best)
            yield from state.curves[epoch:]
        if best:
            self.network.load_state_dict(best)
        self.network.eval()

    def _settle_batch_norm(self) -> Work[None]:
        """The running statistics lag behind the weights, by enough to cost several points of accuracy."""
        self.network.eval()
        norms = self._learning_norms()
        momenta = [layer.momentum for layer in norms]
        cells = torch.randperm(len(self._crops), generator=torch.Generator().manual_seed(0))[:_SETTLING_CELLS]
        while True:
            for layer in norms:
                layer.train().reset_running_stats()
                layer.momentum = None
            try:
                self._show(cells)
                break
            except RuntimeError as error:
                self._halve_batches(error)
            yield self._make_room()
        for layer, momentum in zip(norms, momenta, strict=True):
            layer.momentum = momentum

    @torch.no_grad()
    def _show(self, cells: Tensor) -> None:
        whole_batches = max(len(cells) // self.batch_size, 1)
        for batch in cells.split(self.batch_size)[:whole_batches]:
            crops = self._crops[batch].to(self.device)
            self.network(corner(crops) if self.recipe.four_crop else crops)

    def _learning_norms(self) -> list[_BatchNorm]:
        frozen = {layer for part in self._frozen for layer in part.modules()}
        return [each for each in self.network.modules() if isinstance(each, _BatchNorm) and each not in frozen]

    def _enter_training_mode(self) -> None:
        self.network.train()
        for layer in self._frozen:
            layer.eval()

    def _validate(self, cells: Integers) -> _Validation:
        crops = torch.from_numpy(self._data.crops[cells])
        labels = self._data.labels[cells]
        try:
            logits = finish(network_logits(self.network, crops, "", views=1))[:, -1, : self._classes]
        except NotANumberError as error:
            raise NotANumberError(_BROKE_DOWN) from error
        loss = float(focal_loss(logits, torch.from_numpy(labels), self.recipe.focal_gamma).mean())
        _require_finite(loss)
        calibrated = softmax(logits.numpy() / fit_temperature(logits.numpy(), labels))
        return _Validation(loss, accuracy(calibrated, labels), nll(calibrated, labels))

    def _epoch(self, epoch: int) -> Work[tuple[float, float]]:
        """Returns the mean loss and the accuracy on the training cells."""
        self._enter_training_mode()
        # Seeded by epoch, so that a resumed run repeats an uninterrupted one, and all processes agree on the order.
        seed = int(np.random.SeedSequence([self.recipe.seed, epoch]).generate_state(1)[0])
        order = torch.randperm(len(self._labels) * self._showings, generator=torch.Generator().manual_seed(seed))
        order = (order % len(self._labels)).to(self.device)
        torch.manual_seed(seed + 1 + self._rank)
        total = len(order) * self.recipe.epochs
        sums = torch.zeros(2, device=self.device)
        done = 0
        while done < len(order):
            # A short last batch is topped up from the start, which keeps batch norm steady.
            batch = order.roll(-done - self._rank * self.batch_size)[: self.batch_size]
            taken = min(len(batch) * self._processes, len(order) - done)
            self._set_learning_rate((epoch * len(order) + done) / total)
            figures = yield from self._try_step(batch)
            if figures is None:
                continue
            sums += figures * taken
            done += taken
            yield Progress("Training", epoch * len(order) + done, total, phase="training")
        loss, share_right = (sums / len(order)).tolist()
        _require_finite(loss)
        return loss, share_right

    def _try_step(self, batch: Tensor) -> Work[Tensor | None]:
        """None if it taught nothing, and its cells are to be shown again."""
        try:
            scale = self._scaler.get_scale()
            figures = self._step(batch)
        except RuntimeError as error:
            self._halve_batches(error)
        else:
            if self._scaler.is_enabled() and self._scaler.get_scale() < scale:  # it overflowed, and was skipped
                yield from self._recover_from_overflow(figures)
                return None
            return figures
        yield self._make_room()  # only now, since the error held on to the step's tensors
        return None

    def _step(self, batch: Tensor) -> Tensor:
        figures = self.graph(batch) if self.graph else self._gradients(batch)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        return figures

    def _halve_batches(self, error: RuntimeError) -> None:
        # Several processes must keep to one batch size, and cannot agree on another in the middle of a step.
        smallest = self.batch_size if self._processes > 1 else _SMALLEST_BATCH
        self.batch_size = halved(self.batch_size, error, smallest)

    def _make_room(self) -> Notice:
        """Frees what can be spared, and clears up after a step that ran out of memory half way."""
        self._crops = self._crops.cpu()
        self.graph = None
        self._scaler = self._make_scaler()
        abandon_step(self._optimizer)
        return Notice(f"Training ran out of memory, so batches now hold {self.batch_size} cells.")

    def _recover_from_overflow(self, figures: Tensor) -> Work[None]:
        """Gradients that overflow float16 may fit at the smaller scale. A loss that does needs float32.

        So do some cards, such as the GTX 16 series, which give NaN in float16 whatever the numbers.
        """
        for layer in self._learning_norms():
            if layer.running_var is not None and not layer.running_var.isfinite().all():
                layer.reset_running_stats()
        # Several processes share their gradients, and so their scale, but each has a loss of its own.
        loss_overflowed = self._processes == 1 and not figures.isfinite().all()
        if loss_overflowed or self._scaler.get_scale() < _SMALLEST_LOSS_SCALE:
            self._is_mixed = False
            self._scaler = self._make_scaler()
            self.graph = None  # which was recorded in float16
            yield Notice(_IN_FLOAT32)

    def _make_scaler(self) -> torch.amp.GradScaler:
        in_float16 = self._is_mixed and half_precision(self.device) == torch.float16
        return torch.amp.GradScaler(self.device.type, enabled=in_float16)

    def _gradients(self, batch: Tensor) -> Tensor:
        """Returns the combination's mean loss and accuracy. Nothing here may wait for the device."""
        crops = randomly_oriented(self._crops[batch.to(self._crops.device)].to(self.device))
        labels = self._labels[batch]
        grades = self._grades[batch]
        gamma = self.recipe.focal_gamma
        if self.recipe.four_crop:
            crops = randomly_oriented(corner(crops))
        if self.recipe.varied:
            crops = sometimes_varied(crops)
        if self.recipe.shift:
            crops = shifted(crops, self.recipe.shift)
        if self.recipe.stain_jitter:
            crops = restained(crops, self.recipe.stain_jitter)
        self._optimizer.zero_grad()
        with mixed_precision(self.device) if self._is_mixed else nullcontext():
            logits = self._forward(crops)
        loss = graded_loss(logits, labels, grades, self._classes, gamma, self._alpha, self._beta)
        self._scaler.scale(loss).backward()
        combined = logits.detach()[:, -1, : self._classes]
        mean_loss = focal_loss(combined, labels, gamma).mean()
        share_right = (combined.argmax(1) == labels).float().mean()
        return torch.stack([mean_loss, share_right])

    def _make_optimizer(self) -> torch.optim.Optimizer:
        def trainable(*modules: nn.Module) -> list[nn.Parameter]:
            return [each for module in modules for each in module.parameters() if each.requires_grad]

        network = self.network
        rate = self.recipe.learning_rate
        biases = network.exits.biases() if isinstance(network.exits, PooledExits) else []
        bias_ids = {id(bias) for bias in biases}
        heads = [each for each in trainable(network.exits, network.combination) if id(each) not in bias_ids]
        groups = [{"params": trainable(network.backbone), "lr": rate}, {"params": heads, "lr": _HEAD_LEARNING_RATE}]
        if biases:
            if not self._is_trained:
                self._start_at_class_shares(biases)
            groups.append({"params": biases, "lr": _BIAS_LEARNING_RATE, "weight_decay": 0.0})
        decay = 0.0 if self.recipe.preset == "paper" else _WEIGHT_DECAY  # with no decay, AdamW is the paper's Adam
        return torch.optim.AdamW(groups, weight_decay=decay, fused=True)

    def _start_at_class_shares(self, biases: list[nn.Parameter]) -> None:
        log_counts = (torch.bincount(self._labels, minlength=self._classes) + 1.0).log()
        for bias in biases:
            bias.data[: self._classes] = log_counts - log_counts.mean()

    def _set_learning_rate(self, progress: float) -> None:
        if self.recipe.preset == "paper":
            return
        warm_up = min(_WARM_UP_START + progress / _WARM_UP_SHARE, 1)
        decay = (1 + math.cos(math.pi * progress)) / 2
        factor = warm_up * decay
        for group, peak in zip(self._optimizer.param_groups, self._peak_rates, strict=True):
            group["lr"] = peak * factor


def _showings_per_epoch(recipe: Recipe, data: CropSet) -> int:
    """How often each training cell is shown."""
    if recipe.four_crop:
        return 4
    if recipe.preset == "standard" and len(data.on("train", "validation")) < _SHOWN_TWICE_BELOW:
        return 2
    return 1


def _loss_weights(network: MultiExitNetwork) -> tuple[float, Tensor]:
    """Alpha, for the combination's loss, and a beta for each exit's."""
    recipe = network.recipe
    exits = network.exit_count
    if exits == 1:  # a lone exit is its own combination, and must not count twice
        return 1.0, torch.zeros(1).to(network.device)
    weights = torch.arange(exits, 0, -1) / exits if recipe.decreasing_exit_weights else torch.ones(exits)
    return recipe.alpha, (recipe.beta * weights).to(network.device)


def _on_device_if_it_fits(crops: Tensor, device: torch.device) -> Tensor:
    if device.type == "cuda" and crops.nbytes > torch.cuda.mem_get_info(device)[0] // 3:
        return crops
    with suppress(OutOfMemoryError), memory_explained():  # another program may have taken the room meanwhile
        return crops.to(device)
    return crops


def _require_finite(loss: float) -> None:
    if not math.isfinite(loss):
        raise NotANumberError(_BROKE_DOWN)
