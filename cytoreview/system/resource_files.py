"""Finds `resources/` and `docs/`, which lie inside the installed package and beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def resource_path(name: str) -> Path:
    return _shipped("resources") / name


def manual_folder() -> Path:
    return _shipped("docs")


def _shipped(folder: str) -> Path:
    installed = _PACKAGE / folder
    return installed if installed.is_dir() else _PACKAGE.parent / folder
