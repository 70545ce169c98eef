"""torch takes seconds to load, so the commands that only run networks must do without it on the CPU."""

import lzma
import subprocess
import sys

import pytest

from tests.support.small_projects import REPOSITORY
from training.hardware import has_nvidia_driver

SCRIPT = """
import sys
from cytoreview.cli.main import app

project, cascade, older, out = sys.argv[1:]
for command in (
    ["detect", project],
    ["measure", project],
    ["predict", project, "--device", "cpu"],
    ["screen", f"{project}/images/SYNTH-01_field1.jpg", "--device", "cpu", "--model", older, "--out", f"{out}2"],
    ["screen", f"{project}/images", "--device", "cpu", "--model", cascade, "--out", out],
):
    assert not app(command, standalone_mode=False), command
print(sorted({"torch", "timm", "sklearn", "onnx"} & sys.modules.keys()))
"""


def test_detect_measure_predict_and_screen_never_import_it(trained_project, cascade_file, tmp_path):
    older = tmp_path / "older.safetensors"
    older.write_bytes(lzma.decompress((REPOSITORY / "tests/fixtures/models-v1/paper.safetensors.xz").read_bytes()))
    command = [sys.executable, "-c", SCRIPT, trained_project, cascade_file, older, tmp_path / "out"]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1:] == ["[]"], done.stderr


@pytest.mark.skipif(has_nvidia_driver(), reason="the check would run")
def test_the_check_of_the_graphics_card_fails_with_a_sentence_where_there_is_none():
    for module in (["cytoreview", "doctor", "--gpu"], ["training.gpu_check"]):
        done = subprocess.run([sys.executable, "-m", *module], cwd=REPOSITORY, capture_output=True, text=True)
        assert done.returncode == 1 and "no NVIDIA card" in done.stderr and "Traceback" not in done.stderr
