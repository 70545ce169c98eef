"""The doctor and the launchers."""

import configparser
import json
import os
import plistlib
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from cytoreview.errors import UserError
from cytoreview.workflows.maintenance import doctor, launcher
from tests.support.small_projects import REPOSITORY

NO_SOCKETS = """import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
"""


def test_the_doctor_knows_every_dependency():
    wanted = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    assert {re.match(r"[\w-]+", each)[0] for each in wanted} == set(doctor.LIBRARIES)


def test_the_doctor_reports_the_gpu_and_the_weights_without_the_network(run, tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(NO_SOCKETS, "utf-8")
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr(doctor, "LIBRARIES", {name: name for name in ("numpy", "safetensors", "platformdirs")})
    monkeypatch.delenv("CYTOREVIEW_WEIGHTS", raising=False)
    monkeypatch.setattr("cytoreview.cli.doctor._chosen_in_the_window", str)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    found = run("doctor --json")
    assert (found.status, found.json["problems"]) == (0, [])
    assert found.json["gpu"]["device"] in ("cpu", "cuda")
    assert found.json["libraries"][0] == {"name": "numpy", "version": np.__version__, "problem": None}
    assert [each["file"] for each in found.json["weights"]] == [None, None]
    assert "dinov2-small.safetensors is not on this computer" in found.err


def test_the_doctor_tells_sound_weights_from_damaged_and_wrong_ones(tmp_path):
    for name in ("sound", "cut"):
        (tmp_path / name).mkdir()
        save_file({"conv1.weight": np.zeros(99)}, tmp_path / name / "model.safetensors")
    os.truncate(tmp_path / "cut/model.safetensors", 200)
    cases = (doctor.RESNET, "sound"), (doctor.DINO, "sound"), (doctor.RESNET, "cut")
    sound, wrong, cut = doctor._ask([["weights", name, str(tmp_path / folder)] for name, folder in cases])
    assert "not the published file" in sound.pop("warning")
    assert sound == {"file": str(tmp_path / "sound/model.safetensors"), "problem": None}
    assert "another network" in wrong["problem"] and "damaged" in cut["problem"]


def test_the_doctor_passes_over_what_start_up_scripts_print(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('Welcome', 7, '{}', sep='\\n', end='', flush=True)", "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    working, missing = doctor._ask([["library", "json"], ["library", "no_such_library"]])
    assert working == {} and "no_such_library" in missing["problem"]


def test_the_doctor_works_when_libraries_fail_or_crash(tmp_path):
    for name in ("numpy", "typer", "PySide6", "platformdirs", "dask", "openpyxl"):
        (tmp_path / f"{name}.py").write_text("print('noise'); raise ImportError('DLL load failed')", "utf-8")
    (tmp_path / "torch.py").write_text("import os; os._exit(132)", "utf-8")

    def cytoreview(*arguments):
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), str(REPOSITORY)])}
        command = [sys.executable, "-m", "cytoreview", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    result = cytoreview("doctor", "--weights", str(tmp_path), "--json")
    problems = {each["name"]: each["problem"] for each in json.loads(result.stdout)["libraries"]}
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "DLL load failed" in problems["numpy"] and "status 132" in problems["torch"] and problems["rich"] is None
    other = cytoreview("info", "project")
    assert other.returncode == 1 and "cytoreview doctor" in other.stderr and "Traceback" not in other.stderr


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setattr(launcher, "user_data_path", lambda *_: tmp_path / "data")
    monkeypatch.setenv("APPDATA", str(tmp_path / "Roaming"))
    return tmp_path


@pytest.mark.skipif(sys.platform == "win32", reason="it would run PowerShell")
def test_the_command_adds_and_removes_a_launcher(run, home):
    path = Path(run("launcher --json").json["launcher"])
    assert path.exists() and path.is_relative_to(home)
    assert run("launcher --remove").status == 0 and not path.exists()
    assert Path(run("launcher --dir Desktop --json").json["launcher"]).parent == home / "Desktop"


def test_the_linux_launcher_quotes_its_command(home, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/lab tools/100% $é/python")
    entry = configparser.ConfigParser(interpolation=None)
    entry.read(launcher.add_launcher(system="linux"), "utf-8")
    assert entry["Desktop Entry"]["Exec"] == r'"/lab tools/100%% \\$é/python" "-P" "-m" "cytoreview.cli.entry" %f'
    assert Path(entry["Desktop Entry"]["Icon"]).is_file()


def test_the_macos_launcher_is_a_bundle_with_an_icon(home, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/lab's tools/python")
    contents = launcher.add_launcher(system="darwin") / "Contents"
    facts = plistlib.loads((contents / "Info.plist").read_bytes())
    script = contents / "MacOS" / facts["CFBundleExecutable"]
    assert contents == home / "Applications/CytoReview.app/Contents" and os.access(script, os.X_OK)
    assert shlex.split(script.read_text("utf-8"), comments=True)[:2] == ["exec", sys.executable]
    with Image.open(contents / "Resources" / facts["CFBundleIconFile"]) as icon:
        assert icon.format == "ICNS"
    assert not launcher.remove_launcher(system="darwin").exists()


@pytest.mark.parametrize("processor", ["arm64", "x86_64"])
def test_the_macos_launcher_starts_python_on_the_processor_that_it_was_installed_for(home, monkeypatch, processor):
    monkeypatch.setattr("platform.machine", lambda: processor)
    monkeypatch.setattr(launcher, "sys", MagicMock(platform="darwin", executable="python"))
    facts = plistlib.loads((launcher.add_launcher(system="darwin") / "Contents/Info.plist").read_bytes())
    assert facts.get("LSArchitecturePriority", [None])[0] == processor


def test_the_windows_launcher_starts_python_without_a_console(home, monkeypatch):
    (home / "pythonw.exe").touch()
    monkeypatch.setattr(sys, "executable", str(home / "python.exe"))
    given = {}
    monkeypatch.setattr(subprocess, "run", lambda _, env, **__: given.update(env))
    path = launcher.add_launcher(system="win32")
    assert str(path) == given["LINK_FILE"] and path.is_relative_to(home / "Roaming/Microsoft/Windows/Start Menu")
    assert given["LINK_TARGET"] == str(home / "pythonw.exe")
    with Image.open(given["LINK_ICON"]) as icon:
        assert {(16, 16), (256, 256)} <= icon.info["sizes"]

    def refuse(*_, **__):
        raise subprocess.CalledProcessError(1, "powershell")

    monkeypatch.setattr(subprocess, "run", refuse)
    with pytest.raises(UserError, match=r"New, Shortcut.*pythonw"):
        launcher.add_launcher(system="win32")
