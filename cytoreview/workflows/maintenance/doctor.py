"""Examines this computer: it tries the libraries, the GPU and the pretrained weights. It never uses the network.

It needs only the standard library, and asks a child process, which a broken library is free to crash.
"""

import json
import platform
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from cytoreview import __version__
from cytoreview.system.fault_log import log_path
from cytoreview.system.processes import NO_CONSOLE, child_environment, module_command
from cytoreview.system.qt_libraries import install_command, missing_libraries_message
from cytoreview.workflows.maintenance.bounds import is_older, lower_bounds
from training.networks.weights import weights_folder
from training.recipe import DINO, RESNET

# Each package, and the module whose import shows that it works. Those that others need come first.
LIBRARIES = {
    "numpy": "numpy",
    "scipy": "scipy.optimize",
    "pillow": "PIL.Image",
    "PySide6-Essentials": "PySide6.QtWidgets",
    "pyqtgraph": "pyqtgraph",
    "qtawesome": "qtawesome",
    "opencv-python-headless": "cv2",
    "onnxruntime": "onnxruntime",
    "threadpoolctl": "threadpoolctl",
    "imagecodecs": "imagecodecs",
    "tifffile": "tifffile",
    "openslide-bin": "openslide_bin",
    "openslide-python": "openslide",
    "pi-heif": "pi_heif",
    "pylibCZIrw": "pylibCZIrw.czi",
    "roifile": "roifile",
    "shapely": "shapely",
    "safetensors": "safetensors",
    "huggingface-hub": "huggingface_hub",
    "torch": "torch",
    "torchvision": "torchvision",
    "timm": "timm",
    "scikit-learn": "sklearn",
    "pyyaml": "yaml",
    "argon2-cffi": "argon2",
    "cachetools": "cachetools",
    "chardet": "chardet",
    "dask": "dask.distributed",
    "defusedxml": "defusedxml",
    "jinja2": "jinja2",
    "markdown-it-py": "markdown_it",
    "msgspec": "msgspec",
    "openpyxl": "openpyxl",
    "platformdirs": "platformdirs",
    "rich": "rich",
    "typer": "typer",
    "font-roboto": "font_roboto",
    "fontpkg-noto-sans": "fontpkg_noto_sans",
    "fontpkg-noto-sans-arabic": "fontpkg_noto_sans_arabic",
    "fontpkg-noto-sans-thai": "fontpkg_noto_sans_thai",
    "noto-cjk-sans-otc": "noto_cjk_sans_otc",
}
_TIMEOUT_SECONDS = 300
_WORK = "cytoreview.workflows.maintenance.doctor_trials"
_WINDOW = "cytoreview.gui.qa.trial"
_ON_THE_GPU = "Training on the GPU"


class _Plan(NamedTuple):
    library: str  # which is the first suspect if the trial fails
    module: str
    function: str


TRIALS = {
    "Running a command": _Plan("typer", "cytoreview.cli.main", "command_trial"),
    "Opening JPEG, PNG, BMP, WebP, AVIF and JPEG 2000": _Plan("pillow", _WORK, "camera_pictures"),
    "Opening HEIC": _Plan("pi-heif", _WORK, "heic"),
    "Opening CZI": _Plan("pylibCZIrw", _WORK, "czi"),
    "Opening TIFF": _Plan("tifffile", _WORK, "tiff"),
    "Opening compressed TIFF": _Plan("imagecodecs", _WORK, "compressed_tiff"),
    "Opening a scanner's slide": _Plan("openslide-bin", _WORK, "slide"),
    "Reading an Excel workbook": _Plan("openpyxl", _WORK, "workbook"),
    "Finding and outlining cells": _Plan("onnxruntime", _WORK, "detector"),
    "Finding a minimum": _Plan("scipy", _WORK, "calibration"),
    "Fitting a classifier": _Plan("scikit-learn", _WORK, "classifier"),
    "Running the backbones": _Plan("timm", _WORK, "backbones"),
    "Training on the CPU": _Plan("torch", _WORK, "training_on_the_cpu"),
    _ON_THE_GPU: _Plan("torch", _WORK, "training_on_the_gpu"),
    "Drawing a window": _Plan("PySide6-Essentials", _WINDOW, "window"),
    "Drawing icons": _Plan("qtawesome", _WINDOW, "icons"),
    "Drawing a plot": _Plan("pyqtgraph", _WINDOW, "plot"),
}


@dataclass(frozen=True)
class Library:
    name: str
    version: str | None
    problem: str | None


@dataclass(frozen=True)
class Trial:
    name: str
    library: str
    problem: str | None = None


@dataclass(frozen=True)
class Gpu:
    device: str | None = None  # that training would take; None if torch does not work
    description: str = "Unknown"
    cuda: str | None = None  # the version that torch was built for
    advice: str | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Weights:
    name: str
    file: str | None = None
    problem: str | None = None
    warning: str | None = None

    @property
    def state(self) -> str:
        if self.problem:
            return "unusable"
        return self.file or "not there"


@dataclass(frozen=True)
class Findings:
    version: str
    python: str
    system: str
    gpu: Gpu
    libraries: list[Library]
    weights_folder: str | None
    weights: list[Weights]
    log: str | None
    warnings: list[str]
    problems: list[str]
    trials: list[Trial] = field(default_factory=list)  # none while a library cannot be loaded

    def as_text(self) -> str:
        lines = [
            f"CytoReview {self.version}, Python {self.python}, {self.system}",
            f"Training runs on: {self.gpu.description}",
            f"Log of faults: {self.log or 'none'}",
            "",
            f"Pretrained weights, in {self.weights_folder or 'the download cache'}",
        ]
        lines += [f"  {each.name}: {each.state}" for each in self.weights]
        lines += ["", "Tried" if self.trials else "Nothing is tried until every library can be loaded."]
        lines += [f"  {each.name}: {'FAILED' if each.problem else 'works'}" for each in self.trials]
        lines += ["", "Libraries"]
        lines += [f"  {each.name} {each.version or '(no version)'}: {self._state(each)}" for each in self.libraries]
        return "\n".join(lines)

    def _state(self, library: Library) -> str:
        if library.problem:
            return "BROKEN"
        return "works" if any(trial.library == library.name for trial in self.trials) else "loads"


def examine(folder: Path | None = None, remembered_folder: Callable[[], str] = str) -> Findings:
    """`remembered_folder` gives the weights folder that was chosen in the window. It is asked only if Qt loads."""
    load_problems, gpu, trials = _try_everything()
    loaded = {name for name, problem in load_problems.items() if not problem}
    if folder is None and "PySide6-Essentials" in loaded:
        remembered = remembered_folder()
        folder = Path(remembered) if remembered else None
    folder = weights_folder(folder)
    weights = _try_weights(folder)

    problems = []
    if command := install_command(for_window=True):
        problems.append(missing_libraries_message(command))
    libraries = []
    bounds = lower_bounds()
    for name, load_problem in load_problems.items():
        library, advice = _judge(name, bounds.get(name.lower()), load_problem, trials)
        libraries.append(library)
        problems += advice
    # Where a library is broken, what depends on it fails too, and that is no news.
    if "torch" in loaded and gpu.problem:
        problems.append(f"Asking for the GPU failed ({gpu.problem}). Update the NVIDIA driver.")
    problems += _failed_gpu_trials(trials)
    if {"numpy", "safetensors", "huggingface-hub"} <= loaded:
        problems += _unusable_weights(weights)
    warnings = [gpu.advice] if gpu.advice else []
    warnings += _weights_warnings(weights, folder)
    return Findings(
        version=__version__,
        python=f"{platform.python_version()} ({sys.executable})",
        system=platform.platform(),
        gpu=gpu,
        libraries=libraries,
        weights_folder=str(folder) if folder else None,
        weights=weights,
        log=str(log_path()) if "platformdirs" in loaded else None,
        warnings=warnings,
        problems=problems,
        trials=trials,
    )


def _try_weights(folder: Path | None) -> list[Weights]:
    names = (RESNET, DINO)
    answers = _ask([["weights", name, str(folder or "")] for name in names])
    return [Weights(name, **answer) for name, answer in zip(names, answers, strict=True)]


def _failed_gpu_trials(trials: list[Trial]) -> list[str]:
    advice = "Update the NVIDIA driver, and choose the CPU as device meanwhile."
    failed = [trial for trial in trials if trial.problem and trial.name == _ON_THE_GPU]
    return [f"{trial.name} failed ({trial.problem}). {advice}" for trial in failed]


def _unusable_weights(weights: list[Weights]) -> list[str]:
    advice = "Delete the file, and fetch it again."
    return [f"The weights of {each.name} cannot be used ({each.problem}). {advice}" for each in weights if each.problem]


def _weights_warnings(weights: list[Weights], folder: Path | None) -> list[str]:
    warnings = [each.warning for each in weights if each.warning]
    advice = f"Put it in {folder}." if folder else "The first training that needs it downloads it."
    for each in weights:
        if not each.file and not each.problem:
            stem = each.name.rpartition("/")[2]
            warnings.append(f"{stem}.safetensors is not on this computer. {advice}")
    return warnings


def _try_everything() -> tuple[dict[str, str | None], Gpu, list[Trial]]:
    """Why each library cannot be loaded, the GPU, and the trials. One child answers all, as loading takes longest."""
    plans = {name: plan for name, plan in TRIALS.items() if plan.library in LIBRARIES}
    questions = [["library", module] for module in LIBRARIES.values()]
    questions.append(["gpu"])
    questions += [["trial", plan.module, plan.function] for plan in plans.values()]
    answers = iter(_ask(questions))
    load_problems = {name: next(answers).get("problem") for name in LIBRARIES}
    gpu = Gpu(**next(answers))
    if any(load_problems.values()):  # then trials fail too, and would lay the blame on sound libraries
        return load_problems, gpu, []
    trials = [Trial(name, plan.library, next(answers).get("problem")) for name, plan in plans.items()]
    if gpu.device != "cuda":
        trials = [each for each in trials if each.name != _ON_THE_GPU]
    return load_problems, gpu, trials


def _judge(name: str, bound: str | None, load_problem: str | None, trials: list[Trial]) -> tuple[Library, list[str]]:
    """With the sentences that say what is wrong with the library, and what to do."""
    version = _version(name)
    reinstall = (
        f'Run "pip install --force-reinstall {name}" in CytoReview\'s Python environment. If several fail, mend the '
        "first one first."
    )
    if version and bound and is_older(version, bound):
        problem = f"too old: CytoReview needs {bound} or later"
        upgrade = f'Run "pip install --upgrade {name}" in CytoReview\'s Python environment.'
        return Library(name, version, problem), [f"{name} {version} is {problem}. {upgrade}"]
    if load_problem:
        return Library(name, version, load_problem), [f"{name} cannot be loaded ({load_problem}). {reinstall}"]
    failed = [each for each in trials if each.library == name and each.problem and each.name != _ON_THE_GPU]
    advice = [f"{each.name} failed ({each.problem}). The likely cause is {name}. {reinstall}" for each in failed]
    return Library(name, version, failed[0].problem if failed else None), advice


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _answers_in(printed: bytes) -> list[dict[str, Any]]:
    """A computer's own start-up scripts may print before the child has taken its output aside."""
    answers = []
    for line in printed.split(b"\n")[:-1]:
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case {"answer": dict(answer)}:
                    answers.append(answer)
    return answers


def _ask(questions: Sequence[list[str]]) -> list[dict[str, Any]]:
    """When a question ends the child, that is its answer, and another child takes the rest."""
    answers: list[dict[str, Any]] = []
    while len(answers) < len(questions):
        try:
            child = subprocess.run(
                module_command("cytoreview.workflows.maintenance.doctor_probe"),
                input=json.dumps(questions[len(answers) :]).encode(),
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
                env={**child_environment(), "HF_HUB_OFFLINE": "1"},
                creationflags=NO_CONSOLE,
                check=False,
            )
            printed = child.stdout
            ending = f"it crashed, with status {child.returncode}"
        except subprocess.TimeoutExpired as late:
            printed = late.stdout or b""
            ending = f"it gave no answer in {_TIMEOUT_SECONDS} s"
        answers += _answers_in(printed)
        if len(answers) < len(questions):
            answers.append({"problem": ending})
    return answers
