import subprocess
import sys
import zipfile
from unittest.mock import MagicMock

import pytest

from cytoreview import bootstrap


def publish(folder, name, version):
    """An empty wheel, laid out as a package index has it."""
    (folder / name).mkdir(parents=True)
    wheel = f"{name}-{version}-py3-none-any.whl"
    (folder / name / "index.html").write_text(f'<a href="{wheel}">{wheel}</a>')
    with zipfile.ZipFile(folder / name / wheel, "w") as archive:
        info = f"{name}-{version}.dist-info"
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")


@pytest.fixture
def take_cpu_build(tmp_path, monkeypatch):
    """Runs the real pip on an index in `tmp_path`, and returns what it installed."""
    target = tmp_path / "installed"
    pip = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check", "--target", str(target)]
    monkeypatch.setattr(bootstrap, "_PIP_INSTALL", pip)
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv("CYTOREVIEW_TORCH_INDEX", (tmp_path / "cpu").as_uri())

    def take(has_driver=False):
        monkeypatch.setattr("training.hardware.has_nvidia_driver", lambda: has_driver)
        bootstrap._take_the_cpu_build()
        return sorted(each.stem for each in target.glob("*.dist-info"))

    return take


def test_with_no_card_the_cpu_build_is_taken_though_pip_knows_a_newer_one(take_cpu_build, tmp_path, monkeypatch):
    publish(tmp_path / "cpu", "torch", "2.6+cpu")
    publish(tmp_path / "cpu", "torchvision", "0.21+cpu")
    publish(tmp_path / "usual", "torchvision", "0.22")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", (tmp_path / "usual").as_uri())
    assert take_cpu_build(has_driver=True) == []
    assert take_cpu_build() == ["torch-2.6+cpu", "torchvision-0.21+cpu"]


def test_half_of_the_cpu_build_is_not_taken(take_cpu_build, tmp_path, capfd):
    publish(tmp_path / "cpu", "torch", "2.6+cpu")
    assert take_cpu_build() == []
    assert "The CPU build cannot be had, so the usual one is installed." in capfd.readouterr().err


def test_the_tools_for_testing_are_installed_only_for_the_tests_and_only_once(tmp_path, monkeypatch):
    succeeds = MagicMock(return_value=True)
    monkeypatch.setattr(bootstrap, "_succeeds", succeeds)
    monkeypatch.setattr(bootstrap, "_take_the_cpu_build", MagicMock())
    monkeypatch.setattr(bootstrap, "_ENVIRONMENT", tmp_path)
    monkeypatch.setattr(bootstrap, "_PYTHON", tmp_path)
    for for_tests in (False, False, True, False, True):
        bootstrap._install_packages(for_tests=for_tests)
    installed = [call.args[-1] for call in succeeds.call_args_list if "--editable" in call.args]
    assert [package.endswith("[test]") for package in installed] == [False, True]


def test_the_bootstrap_lets_a_command_tidy_up_after_ctrl_c(monkeypatch):
    child = MagicMock(**{"wait.side_effect": [KeyboardInterrupt, 130]})
    child.__enter__.return_value = child
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: child)
    monkeypatch.setattr(bootstrap, "_install_system_libraries", MagicMock())
    monkeypatch.setattr(bootstrap, "_install_packages", MagicMock())
    assert bootstrap.main(["info"]) == 130 and not child.kill.called
