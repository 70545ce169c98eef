"""Finds pretrained weights: in a folder, in the download cache, or by downloading them once."""

import os
from pathlib import Path

from training.errors import WeightsUnavailableError
from training.events import Progress, Work

FOLDER_VARIABLE = "CYTOREVIEW_WEIGHTS"
_FILE_NAME = "model.safetensors"


def weights_folder(given: Path | None = None) -> Path | None:
    if given is None and os.environ.get(FOLDER_VARIABLE):
        return Path(os.environ[FOLDER_VARIABLE])
    return given


def weights_on_disk(hub_name: str, folder: Path | None) -> Path | None:
    """In the folder, or without one in the download cache. It never uses the network."""
    if folder is not None:
        short_name = hub_name.rpartition("/")[2]
        places = (f"{short_name}.safetensors", f"{short_name}/{_FILE_NAME}", f"{hub_name}/{_FILE_NAME}", _FILE_NAME)
        return next((folder / place for place in places if (folder / place).is_file()), None)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(hub_name, _FILE_NAME)
    return Path(cached) if isinstance(cached, str) else None


def find_weights(hub_name: str, folder: Path | None = None) -> Work[Path]:
    """The safetensors file of `hub_name`. With a folder, given or in the environment, nothing is fetched."""
    folder = weights_folder(folder)
    if found := weights_on_disk(hub_name, folder):
        return found
    short_name = hub_name.rpartition("/")[2]
    remedy = (
        f"On another computer, download https://huggingface.co/{hub_name}/resolve/main/{_FILE_NAME}, save it "
        f"as {short_name}.safetensors and choose its folder as the weights folder (--weights). Or train the "
        "paper preset, which starts from scratch (--preset paper --width 0.125)."
    )
    if folder is not None:
        raise WeightsUnavailableError(f"{folder} holds no pretrained weights for {hub_name}. {remedy}")
    from huggingface_hub import hf_hub_download

    yield Progress("Downloading pretrained weights (only this once)")
    try:
        return Path(hf_hub_download(hub_name, _FILE_NAME))
    except Exception as error:  # the hub passes on the errors of whichever HTTP library it uses
        raise WeightsUnavailableError(
            f"The pretrained weights of {hub_name} are not on this computer and cannot be downloaded. {remedy}"
        ) from error
