"""The doctor's child process. It reads a JSON list of questions, and answers each with a line."""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from training.networks.weights import differs_from_published, own_weights_warning, weights_on_disk
from training.recipe import DINO, RESNET

_Answer = dict[str, str | None]
_TELLING_TENSOR = {RESNET: "conv1.weight", DINO: "embeddings.cls_token"}


def _library(module: str) -> _Answer:
    if module == "onnxruntime":
        import_module("training.runtime.session")  # which turns its telemetry off first
    import_module(module)
    return {}


def _trial(module: str, function: str) -> _Answer:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # Windows keeps a file that is open
        getattr(import_module(module), function)(Path(scratch))
    return {}


def _gpu() -> _Answer:
    import torch

    from training.device import find_hardware

    found = find_hardware()
    return {
        "device": found.device,
        "description": found.description,
        "advice": found.advice,
        "cuda": torch.version.cuda,
    }


def _weights(name: str, folder: str) -> _Answer:
    from safetensors import SafetensorError, safe_open

    file = weights_on_disk(name, Path(folder) if folder else None)
    if file is None:
        return {}
    try:
        with safe_open(file, "np") as tensors:
            problem = None if _TELLING_TENSOR[name] in set(tensors.keys()) else f"{file} is of another network"
    except SafetensorError:
        problem = f"{file} is damaged or incomplete"
    if problem or not differs_from_published(name, file):
        return {"file": str(file), "problem": problem}
    if folder:
        return {"file": str(file), "problem": None, "warning": own_weights_warning(name, file)}
    return {"file": str(file), "problem": f"{file} is not the published file: its checksum differs"}


def main() -> None:
    probes: dict[str, Callable[..., _Answer]] = {"library": _library, "gpu": _gpu, "trial": _trial, "weights": _weights}
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # for whatever the libraries print
    for kind, *arguments in json.load(sys.stdin):
        try:
            answer = probes[kind](*arguments)
        except Exception as error:  # a broken library can raise anything
            answer = {"problem": f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"}
        answers.write(b"\n" + json.dumps({"answer": answer}).encode() + b"\n")
    os._exit(0)  # torch takes a second to shut down


if __name__ == "__main__":
    main()
