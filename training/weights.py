"""Finds pretrained weights: in a folder, in the download cache, or by downloading them once."""

import os
from pathlib import Path

from training.errors import WeightsUnavailableError
from training.events import Progress, Work

FOLDER_VARIABLE = "CYTOREVIEW_WEIGHTS"
_FILE_NAME = "model.safetensors"


def find_weights(hub_name: str, folder: Path | None = None) -> Work[Path]:
    """The safetensors file of `hub_name`. With a folder, given or in the environment, nothing is fetched."""
    if folder is None and os.environ.get(FOLDER_VARIABLE):
        folder = Path(os.environ[FOLDER_VARIABLE])
    short_name = hub_name.rpartition("/")[2]
    remedy = (
        f"On another computer, download https://huggingface.co/{hub_name}/resolve/main/{_FILE_NAME}, save it "
        f"as {short_name}.safetensors and choose its folder as the weights folder (--weights). Or train the "
        "paper preset, which starts from scratch (--preset paper --width 0.125)."
    )
    if folder is not None:
        places = (f"{short_name}.safetensors", f"{short_name}/{_FILE_NAME}", f"{hub_name}/{_FILE_NAME}")
        for place in (*places, _FILE_NAME):
            if (folder / place).is_file():
                return folder / place
        raise WeightsUnavailableError(f"{folder} holds no pretrained weights for {hub_name}. {remedy}")

    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(hub_name, _FILE_NAME)
    if isinstance(cached, str):
        return Path(cached)
    yield Progress("Downloading pretrained weights (only this once)")
    try:
        return Path(hf_hub_download(hub_name, _FILE_NAME))
    except Exception as error:  # the hub passes on the errors of whichever HTTP library it uses
        raise WeightsUnavailableError(
            f"The pretrained weights of {hub_name} are not on this computer and cannot be downloaded. {remedy}"
        ) from error
