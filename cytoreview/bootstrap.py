"""Sets a checkout up in `.venv`, then runs a command there. Needs nothing but Python.

python -m cytoreview.bootstrap demo     any `cytoreview` command, or none for the window
python -m cytoreview.bootstrap test     the tests; further arguments go to pytest
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

from cytoreview.system.qt_libraries import install_command, missing_libraries_message

_CHECKOUT = Path(__file__).resolve().parent.parent
_ENVIRONMENT = _CHECKOUT / ".venv"
_PYTHON = _ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# Python compiles each module when it is first used, and most of these libraries' modules never are.
_PIP_INSTALL = [str(_PYTHON), "-m", "pip", "install", "--no-compile"]
_CPU_BUILDS = "https://download.pytorch.org/whl/cpu"
_ON_SEVERAL_CORES = ["--numprocesses=2", "--dist=worksteal"]


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("CytoReview needs Python 3.11 or later. Get it from https://www.python.org/downloads.")
    testing = arguments[:1] == ["test"]
    _install_system_libraries(for_window=not testing)
    _install_packages(for_tests=testing)
    command = ["cytoreview", *arguments]
    if testing:
        command = ["pytest", *(arguments[1:] or _ON_SEVERAL_CORES)]
    # Many containers set this. Nothing was compiled on installing, so each start would then take twice as long.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with subprocess.Popen([str(_PYTHON), "-m", *command], cwd=_CHECKOUT if testing else None) as child:
        try:
            return child.wait()
        except KeyboardInterrupt:  # the child got it too, and `subprocess.call` would kill it as it tidies up
            return child.wait()


def _install_system_libraries(*, for_window: bool) -> None:
    command = install_command(for_window=for_window)
    if not command:
        return
    # Only an administrator, as in a container, can install them. Anyone else is told how.
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        _say(f"Installing the system libraries that Qt needs: {' '.join(command)}")
        if command[0] == "apt-get":
            _succeeds("apt-get", "update")
        if _succeeds(*command):
            return
    sys.exit(missing_libraries_message(command))


def _install_packages(*, for_tests: bool) -> None:
    marker = _ENVIRONMENT / "installed.txt"  # says what was installed, and from which pyproject.toml
    requirements = hashlib.sha256((_CHECKOUT / "pyproject.toml").read_bytes()).hexdigest()
    alone = f"{_CHECKOUT} {requirements}"
    with_tests = f"{alone} test"
    wanted = with_tests if for_tests else alone
    if _PYTHON.exists() and marker.is_file() and marker.read_text("utf-8") in (wanted, with_tests):
        return
    _say(f"Installing CytoReview and its libraries in {_ENVIRONMENT}. This takes some minutes, once.")
    if not _succeeds(sys.executable, "-m", "venv", str(_ENVIRONMENT)):
        sys.exit(f"Python could not make {_ENVIRONMENT}. On Debian or Ubuntu: sudo apt-get install python3-venv")
    _take_the_cpu_build()
    package = f"{_CHECKOUT}[test]" if for_tests else str(_CHECKOUT)
    if not _succeeds(*_PIP_INSTALL, "--editable", package):
        sys.exit("The installation failed, as shown above. Check the network and the free disk space, and try again.")
    marker.write_text(wanted, "utf-8")


def _take_the_cpu_build() -> None:
    """On Linux alone, PyTorch's usual build brings 5 GB of libraries that only an NVIDIA card can use."""
    from training.hardware import has_nvidia_driver  # which an old Python could not import

    if sys.platform != "linux" or has_nvidia_driver():
        return
    index = os.environ.get("CYTOREVIEW_TORCH_INDEX") or _CPU_BUILDS
    _say(f"This computer has no NVIDIA driver, so PyTorch's small CPU build is taken from {index}.")
    # pip's own settings are left out: torch from one source and torchvision from another do not load together.
    from_there_alone = ["--isolated", "--index-url", index, "--no-deps", "--only-binary", ":all:"]
    without_settings = {**os.environ, "PIP_CONFIG_FILE": os.devnull}
    if not _succeeds(*_PIP_INSTALL, *from_there_alone, "--retries", "1", "torch", "torchvision", env=without_settings):
        _say("The CPU build cannot be had, so the usual one is installed. It works as well, and takes 5 GB more.")


def _succeeds(*command: str, env: dict[str, str] | None = None) -> bool:
    try:
        return subprocess.call(command, stdout=sys.stderr, env=env) == 0
    except OSError:
        return False


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
