"""The views of a frozen project look as they did. After a change that is meant: python -m tests.gui.references"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from cytoreview.imaging.difference import compare, difference_path, read_picture
from tests.gui.references import QT_FILE, QT_SERIES, REFERENCES

# Another place, time zone, language, user and desktop than the references were made with.
ELSEWHERE = {"TZ": "Asia/Kathmandu", "LC_ALL": "de_DE.UTF-8", "LOGNAME": "someone", "QT_FONT_DPI": "144"}


@pytest.mark.skipif(sys.platform != "linux", reason="each system draws text in its own way")
@pytest.mark.skipif(QT_FILE.read_text().strip() != QT_SERIES, reason="the references are of another Qt: renew them")
def test_the_views_of_the_frozen_project_look_like_their_references(tmp_path):
    command = [sys.executable, "-m", "tests.gui.references", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[2], env=os.environ | ELSEWHERE, check=True)
    rendered = sorted(tmp_path.glob("*.png"))
    assert [each.name for each in rendered] == sorted(each.name for each in REFERENCES.glob("*.png"))
    changes = []
    for path in rendered:
        found = compare(read_picture(path), read_picture(REFERENCES / path.name))
        found.save(difference_path(path))
        if found.pixels:
            changes.append(f"{difference_path(path)}: {found.summary}")
    assert not changes, "\n".join([*changes, "If that is meant, run: python -m tests.gui.references"])


def test_the_references_stay_small():
    assert sum(each.stat().st_size for each in REFERENCES.iterdir()) < 1_500_000
