import cv2
import numpy as np
import pytest

from cytoreview.analysis.appearance import appearance_of, familiar_from, unlike
from cytoreview.imaging.opening import open_image
from cytoreview.project.store import Project


@pytest.mark.parametrize(
    ("change", "aspect"),
    [
        (np.copy, None),
        (lambda pixels: pixels[..., [1, 2, 0]], "stain"),
        (lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 3), "focus"),
        (lambda pixels: cv2.resize(pixels, None, fx=3, fy=3), "scale"),
    ],
)
def test_an_unseen_image_is_unlike_the_others_only_in_what_was_changed(labelled_project, tmp_path, change, aspect):
    with Project(labelled_project) as project:
        *seen, unseen = sorted((labelled_project / "images").iterdir())
        patients = sorted(each.group for each in project.snapshot().images.values())[:-1]
    familiar = familiar_from([appearance_of(open_image(each)) for each in seen], patients)
    cv2.imwrite(tmp_path / "new.png", change(cv2.imread(unseen)))
    found = unlike(appearance_of(open_image(tmp_path / "new.png")), familiar)
    assert aspect in found if aspect else not found
