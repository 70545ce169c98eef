"""Looks after a project's model files."""

import shutil
from pathlib import Path

from training.files import replacing


def copy_model(source: Path, destination: Path) -> None:
    with replacing(destination) as draft:
        shutil.copyfile(source, draft)
