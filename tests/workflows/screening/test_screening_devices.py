"""Screening on graphics cards, with stand-ins for them."""

import lzma
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from distributed import Client, LocalCluster
from PIL import Image

from cytoreview.workflows.screening.screen import screen
from cytoreview.workflows.screening.spec import ScreenRequest
from tests.support import drawn_slides as drawn
from tests.training.memory_errors import run_out
from training import device, hardware
from training.events import finish
from training.networks.scoring import TorchBackbone

MODEL = Path(__file__).parents[2] / "fixtures/models-v1/paper.safetensors.xz"


@pytest.fixture
def request_(tmp_path):
    Image.fromarray(drawn.field(400, 300).pixels).save(tmp_path / "field.png")
    model = tmp_path / "model.safetensors"
    model.write_bytes(lzma.decompress(MODEL.read_bytes()))
    return ScreenRequest((str(tmp_path / "field.png"),), str(model), str(tmp_path / "out"), mpp=0.5)


@pytest.fixture
def two_cards(monkeypatch):
    """They answer when asked, and networks note where they were sent, but stay on the CPU."""
    ones = torch.ones
    build = TorchBackbone.__init__
    sent_to = []

    def on_card_or_not(*shape, device=None, **options):
        return ones(*shape, **options)

    def build_on_the_cpu(backbone, recipe, weights, place):
        sent_to.append(place)
        build(backbone, recipe, weights, "cpu")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda card: None)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "NVIDIA T400")
    monkeypatch.setattr(torch, "ones", on_card_or_not)
    monkeypatch.setattr(hardware, "has_nvidia_driver", lambda: True)
    monkeypatch.setattr(TorchBackbone, "__init__", build_on_the_cpu)
    return sent_to


def about_the_cpu(outcome):
    return [each for each in outcome.warnings if "CPU" in each]


def test_the_workers_of_one_computer_take_its_cards_in_turn(request_, two_cards, tmp_path):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        for number, address in enumerate(client.nthreads()):
            # Workers in one process share their model, so each gets a screening of its own.
            request = replace(request_, out=str(tmp_path / f"out{number}"), scheduler=cluster.scheduler_address)
            with pytest.MonkeyPatch.context() as patch:
                executor = client.get_executor(pure=False, workers=[address])
                patch.setattr(Client, "get_executor", lambda *_, executor=executor, **__: executor)
                outcome = finish(screen(request))
            assert outcome.cells and not about_the_cpu(outcome)
    assert sorted(two_cards) == ["cuda:0", "cuda:1"]


def test_a_card_that_cannot_be_used_is_named_in_the_outcome(request_, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(device, "nvidia_card", lambda: "NVIDIA T400")
    monkeypatch.setattr(hardware, "has_nvidia_driver", lambda: True)
    assert ["NVIDIA T400" in each for each in about_the_cpu(finish(screen(request_)))] == [True]


def test_a_computer_without_a_card_is_told_nothing(request_, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(device, "nvidia_card", lambda: None)
    assert not about_the_cpu(finish(screen(request_)))


def test_a_model_that_does_not_fit_on_the_card_runs_on_the_cpu_unless_the_card_was_demanded(
    request_, two_cards, monkeypatch, tmp_path
):
    monkeypatch.setattr(TorchBackbone, "__init__", lambda *_: run_out("runtime"))
    outcome = finish(screen(request_))
    assert outcome.cells and not outcome.failed
    assert ["too little free memory" in each for each in about_the_cpu(outcome)] == [True]
    demanded = finish(screen(replace(request_, out=str(tmp_path / "demanded"), device="cuda")))
    assert demanded.failed == 1 and "ran out of memory" in demanded.problems[0]


@pytest.mark.parametrize("fault", ["memory", "not numbers"])
def test_cells_that_the_card_fails_on_are_scored_on_the_cpu(request_, two_cards, monkeypatch, tmp_path, fault):
    finish(screen(replace(request_, out=str(tmp_path / "sound"), device="cpu")))

    advance = TorchBackbone.advance

    def spoil(backbone, stage, state):
        following, features = advance(backbone, stage, state)
        if stage > 0 or not state.any():  # the trial on a blank crop goes well
            return following, features
        return run_out() if fault == "memory" else (following, features * np.nan)

    monkeypatch.setattr(TorchBackbone, "advance", spoil)
    outcome = finish(screen(request_))
    assert [fault in each for each in about_the_cpu(outcome)] == [True]
    assert (tmp_path / "out/field.csv").read_bytes() == (tmp_path / "sound/field.csv").read_bytes()
