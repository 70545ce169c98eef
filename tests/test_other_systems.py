"""What Windows and macOS do differently, as far as it can be imitated."""

import sys
from pathlib import Path

import pytest

from cytoreview.cli.entry import prepare_process
from cytoreview.workflows.export_annotations import folder_name
from training import files


@pytest.mark.parametrize("refusals", [2, 9])
def test_a_file_that_another_program_has_open_is_waited_for(refusals, tmp_path, monkeypatch):
    path, replace, left = tmp_path / "scores.npz", Path.replace, iter(range(refusals, -1, -1))

    def like_windows(draft, target):
        if next(left):
            raise PermissionError
        replace(draft, target)

    monkeypatch.setattr(files, "_PAUSES_SECONDS", (0, 0, 0))
    monkeypatch.setattr(Path, "replace", like_windows)
    path.write_bytes(b"old")
    try:
        with files.replacing(path) as draft:
            draft.write_bytes(b"new")
    except PermissionError:
        assert (refusals, path.read_bytes()) == (9, b"old")
    else:
        assert (refusals, path.read_bytes()) == (2, b"new")
    assert list(tmp_path.iterdir()) == [path]


def test_a_class_gets_a_folder_that_windows_can_make():
    names = {"Con": "Con_", "aux.b": "aux_.b", "susp.": "susp_", "..": "__", "a/b": "a_b", "control": "control"}
    assert {name: folder_name(name) for name in names} == names


def test_without_a_console_there_is_still_somewhere_to_print(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    prepare_process()
    with sys.stderr as stream:
        stream.write("Łódź")
