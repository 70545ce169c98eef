"""Looking at a project of an earlier release must not lock that release out."""

import shutil
from pathlib import Path

import pytest

from cytoreview.project.storage.schema import FORMAT_VERSION
from cytoreview.project.store import Project
from cytoreview.workflows.maintenance.checking import check_project
from tests.gui.shell.test_commands import exit_status
from training.events import finish

FIXTURES = Path(__file__).parent / "fixtures"
EARLIER = range(1, FORMAT_VERSION)


def signed_reports(folder):
    with Project(folder) as project:
        signings = [each for record in project.cases.records().values() for each in record.signings]
        return {each.uid: project.cases.report(each) for each in signings}


@pytest.mark.parametrize("version", EARLIER)
def test_commands_that_only_read_do_not_upgrade(qapp, version, tmp_path):
    folder = shutil.copytree(FIXTURES / f"project-v{version}", tmp_path / "project")
    stored = (folder / "project.sqlite").read_bytes()
    for command, *arguments in (
        ["info"],
        ["check"],
        ["cases"],
        ["models"],
        ["agreement"],
        ["audit"],
        ["quality"],
        ["report", "--case", "SYNTH-02", "--out", tmp_path / "report.pdf"],
        ["export", tmp_path / "cells.csv"],
        ["export", tmp_path / "cells.geojson"],
        ["export", tmp_path / "crops", "--format", "folders"],
        ["share", tmp_path / "shared"],
        ["pack", tmp_path / "packed"],
    ):
        assert exit_status(command, folder, *arguments) == 0, command
        assert (folder / "project.sqlite").read_bytes() == stored, command
    exit_status("validate", folder, "--out", tmp_path / "validation.pdf")  # which may have too few cases
    assert (folder / "project.sqlite").read_bytes() == stored
    packed = (tmp_path / "packed" / "project.sqlite").read_bytes()
    assert not finish(check_project(tmp_path / "packed")).problems
    assert (tmp_path / "packed" / "project.sqlite").read_bytes() == packed  # so it opens on a read-only drive
    assert signed_reports(tmp_path / "packed") == signed_reports(folder)


def test_a_crop_set_can_record_its_split_in_an_earlier_project(tmp_path):
    folder = shutil.copytree(FIXTURES / "project-v4", tmp_path / "project")
    assert exit_status("export", folder, tmp_path / "crops.npz") == 0


@pytest.mark.parametrize("version", EARLIER)
def test_a_merge_does_not_upgrade_the_other_copy(version, tmp_path):
    other = shutil.copytree(FIXTURES / f"project-v{version}", tmp_path / "other")
    stored = (other / "project.sqlite").read_bytes()
    shutil.copytree(other, tmp_path / "project")
    assert exit_status("merge", tmp_path / "project", other) == 0
    assert (other / "project.sqlite").read_bytes() == stored
    assert signed_reports(tmp_path / "project") == signed_reports(other)
