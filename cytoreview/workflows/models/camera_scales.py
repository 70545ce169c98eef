"""Judges the scale of fields that have no pixel size, so that a model can crop their cells at its own physical size.

One field's estimate is off by a tenth or so, which a model would take for larger or smaller nuclei. So the fields of
one camera share their mean.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean, median_low

from cytoreview.analysis.detector import Detector
from cytoreview.analysis.scale import estimate_typical
from cytoreview.errors import UserError
from cytoreview.project.records import Image, Settings
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.workflows.common.images import read_ahead
from cytoreview.workflows.detection.detect import read_sample
from cytoreview.workflows.detection.detectors import named_detector
from training.card import Source
from training.events import Progress, Work

_SAME_OBJECTIVE_WITHIN = 1.5  # times larger or smaller. Objectives differ by that much at least.


def with_scales(project: Project, crop: Settings | Source | None = None) -> Work[Snapshot]:
    """The project, once each field with cells has a scale, if `crop` follows that. By default it is the project's own.

    A scale is stored and then stands, so that later fields do not outdate the scores of earlier ones.
    """
    snapshot = project.snapshot()
    if not (crop or snapshot.settings).crop_nuclei:
        return snapshot
    fields = [image for image in snapshot.images.values() if image.kind == "field" and not image.mpp]
    new = [image for image in fields if not image.camera_size and snapshot.cells_of(image.id)]
    estimates = yield from _own_estimates(new)
    if not estimates:
        return snapshot
    by_camera: dict[tuple[Path, int], dict[int, float]] = defaultdict(dict)
    for image in fields:
        if size := image.camera_size or estimates.get(image.id):
            by_camera[image.camera][image.id] = size
    shared: dict[int, float] = {}
    for sizes in by_camera.values():
        shared |= shared_by_objective(sizes)
    project.store_camera_sizes({image_id: shared[image_id] for image_id in estimates})
    return project.snapshot()


def shared_by_objective(sizes: Mapping[int, float]) -> dict[int, float]:
    """Each of one camera's fields gets the mean of those that seem to be from the same objective."""
    left = dict(sizes)
    shared: dict[int, float] = {}
    while left:
        middle = median_low(left.values())
        alike = [key for key, size in left.items() if max(size / middle, middle / size) < _SAME_OBJECTIVE_WITHIN]
        mean = geometric_mean([left.pop(key) for key in alike])
        shared |= dict.fromkeys(alike, round(mean, 1))
    return shared


def _own_estimates(images: Sequence[Image]) -> Work[dict[int, float]]:
    """A field that cannot be read is left out. Whatever needs its cells reports that."""
    estimates = {image.id: image.found_size for image in images if image.found_size}
    unsearched = [image for image in images if not image.found_size]
    if not unsearched:
        return estimates
    detector = Detector(named_detector(None), threads=1)  # each field has a core to itself
    judged = read_ahead(lambda image: estimate_typical(detector, [read_sample(image)]), unsearched)
    for done, (image, estimate) in enumerate(zip(unsearched, judged, strict=True)):
        yield Progress("Judging the scale", done, len(unsearched))
        if not isinstance(estimate, UserError):
            estimates[image.id] = estimate
    return estimates
