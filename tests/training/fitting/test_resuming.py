"""Checkpoints, and the same trainer in two processes."""

import json
import subprocess
import sys

import numpy as np
import pytest

from tests.training.crops import CPU, make_crops, tiny_recipe
from training.card import Source
from training.errors import TrainingError
from training.events import Epoch, Progress, finish
from training.fitting.run import fit
from training.io.crop_file import load_crop_set, save_crop_set
from training.model import Model


def interrupt_after_one_epoch(work):
    next(event for event in work if isinstance(event, Epoch))
    work.close()


@pytest.mark.parametrize("preset", ["paper", "standard"])
def test_an_interrupted_run_goes_on_to_the_very_same_model(preset, resnet_weights, tmp_path):
    data, recipe = make_crops(sides=(0, 0, 1, 2), cells_each=6), tiny_recipe(preset, epochs=3, batch_size=4)

    def run(cache):
        return fit(data, recipe, CPU, Source(), resnet_weights if recipe.is_pretrained else None, cache)

    all_events, events = [], []
    whole = finish(run(None), all_events.append)
    interrupt_after_one_epoch(run(tmp_path))
    resumed = finish(run(tmp_path), events.append)
    assert [type(each) for each in events[:2]] == [Progress, Epoch] != [type(each) for each in all_events[:2]]
    np.testing.assert_array_equal(resumed.logits, whole.logits)
    assert resumed.model.card.curves == whole.model.card.curves
    assert not list(tmp_path.rglob("*.safetensors"))


@pytest.mark.parametrize("change", ["a label", "the seed", "damage"])
def test_only_an_intact_checkpoint_of_the_same_run_is_resumed(change, tmp_path):
    data = make_crops(sides=(0, 1, 2), cells_each=6)
    interrupt_after_one_epoch(fit(data, tiny_recipe("paper", epochs=2), CPU, Source(), cache_folder=tmp_path))
    data, events = make_crops(sides=(0, 1, 2), cells_each=6), []
    if change == "a label":
        data.labels[0] = 1 - data.labels[0]
    elif change == "damage":
        next(tmp_path.rglob("*.safetensors")).write_bytes(b"cut short")
    recipe = tiny_recipe("paper", epochs=2, seed=int(change == "the seed"))
    finish(fit(data, recipe, CPU, Source(), cache_folder=tmp_path), events.append)
    assert events[0].step == "Training"


def test_a_crop_file_reads_back_and_damage_is_named(tmp_path):
    data, path = make_crops(), tmp_path / "crops.npz"
    save_crop_set(path, data, Source(crop_px=96), ("A warning.",))
    loaded, source, warnings = load_crop_set(path, data.crops.shape[1])
    assert (loaded.fingerprint, source.crop_px, warnings) == (data.fingerprint, 96, ("A warning.",))
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(TrainingError, match="damaged"):
        load_crop_set(path, 32)


def test_two_processes_under_torchrun_learn_one_model(tmp_path):
    data = make_crops(sides=(0, 0, 0, 0, 1, 2), cells_each=16)
    save_crop_set(tmp_path / "crops.npz", data, Source())
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--standalone"]
    options = ["--preset", "paper", "--width", "0.06", "--epochs", "25", "--input-size", "32", "--device", "cpu"]
    command = [*launch, "--local-addr", "127.0.0.1", "-m", "training", "crops.npz", "--out", "model.safetensors"]
    result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    model = Model.load(tmp_path / "model.safetensors")
    assert json.loads(result.stdout.splitlines()[-1])["uid"] == model.card.uid
    assert model.card.test.accuracy >= 0.9
    # 64 training cells make one step of two batches, where a lone process would take two steps.
    steps = model.weights["backbone.stages.0.1.num_batches_tracked"]
    assert steps <= 25 and len(model.card.curves) == 25
