import subprocess

import pytest
import torch

from training.device import find_hardware, half_precision
from training.errors import TrainingError

CARD = "NVIDIA GeForce RTX 4060"


@pytest.fixture(autouse=True)
def card_with_cpu_only_torch(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr("shutil.which", lambda name: name)
    answer = subprocess.CompletedProcess([], 0, stdout=f"{CARD}\nNVIDIA T400\n")
    monkeypatch.setattr(subprocess, "run", lambda *arguments, **options: answer)


def failing(error):
    def function(*arguments, **options):
        raise error

    return function


def test_a_card_with_cpu_only_torch_is_told_how_to_reinstall():
    hardware = find_hardware()
    assert hardware.device == "cpu"
    assert f"{CARD}, but" in hardware.advice
    assert "pip uninstall torch torchvision" in hardware.advice
    with pytest.raises(TrainingError, match="pip uninstall"):
        find_hardware("cuda")


def test_choosing_the_cpu_brings_no_advice():
    hardware = find_hardware("cpu")
    assert (hardware.device, hardware.advice) == ("cpu", None)


def test_a_listed_card_that_cannot_compute_is_told_about_the_driver(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "12.8")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", failing(RuntimeError("no kernel image is available")))
    hardware = find_hardware()
    assert hardware.device == "cpu"
    assert "CUDA 12.8" in hardware.advice
    assert "Update the NVIDIA driver" in hardware.advice


@pytest.mark.parametrize(
    ("name", "stand_in"),
    [
        ("shutil.which", lambda name: None),
        ("subprocess.run", failing(subprocess.CalledProcessError(9, "nvidia-smi"))),
        ("subprocess.run", failing(subprocess.TimeoutExpired("nvidia-smi", 10))),
        ("subprocess.run", failing(PermissionError())),
    ],
)
def test_with_no_card_that_answers_there_is_no_advice(monkeypatch, name, stand_in):
    monkeypatch.setattr(name, stand_in)
    assert find_hardware().advice is None
    with pytest.raises(TrainingError, match="no NVIDIA card"):
        find_hardware("cuda")


@pytest.mark.parametrize(("native", "expected"), [(True, torch.bfloat16), (False, torch.float16)])
def test_bfloat16_is_used_only_where_the_card_has_it(monkeypatch, native, expected):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: native or including_emulation)
    assert half_precision(torch.device("cuda")) == expected
    assert half_precision(torch.device("cpu")) is None
