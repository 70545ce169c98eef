"""Files written by other programs. They are kept outside the repository, so this skips without them."""

import csv
import json
from pathlib import Path

import pytest

from cytoreview.imaging.opening import open_image

SAMPLES = Path(__file__).resolve().parents[3] / "shared" / "data" / "formats"


@pytest.mark.skipif(not (SAMPLES / "MANIFEST.tsv").exists(), reason="the format samples are not here")
def test_sizes_planes_and_scales_match_the_manifest() -> None:
    with (SAMPLES / "MANIFEST.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    images = {row["file"]: json.loads(row["expect"]) for row in rows if row["file"].startswith(("images/", "slides/"))}
    assert images
    for name, expected in images.items():
        image = open_image(SAMPLES / name)
        for key in ("width", "height", "planes", "mpp"):
            assert getattr(image, key) == pytest.approx(expected[key]), f"{key} of {name}"
        assert image.overview(256).shape[2] == 3
