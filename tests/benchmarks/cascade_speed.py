"""A cascade against its whole model, on a project's test patients: as they are, and thinned to 2% abnormal.

    python -m tests.benchmarks.cascade_speed PROJECT CASCADE

The project's model in use is the whole one. Each run is the `predict` command on a new project, with no cache.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from cytoreview.project.store import Project
from cytoreview.review.scores import scores_in_use
from tests.support.small_projects import bring_in, table


def timed(folder, model):
    shutil.rmtree(folder / "cache", ignore_errors=True)
    command = [sys.executable, "-m", "cytoreview", "predict", folder, "--model", model, "--json"]
    started = time.perf_counter()
    seconds = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["seconds"]
    in_all = time.perf_counter() - started
    with Project(folder) as project:
        snapshot = project.snapshot()
    scores = scores_in_use(snapshot)
    return (
        seconds,
        in_all,
        scores.table(snapshot, snapshot.cells.ids)[scores.classes.positive] >= scores.card.flagged_from,
    )


if __name__ == "__main__":
    with Project(Path(sys.argv[1])) as original:
        whole = original.snapshot()
    tested = [cell for cell in whole.labelled_in_image_order() if whole.images[cell.image_id].split == "test"]
    abnormal = np.array([whole.settings.scheme.trains_as(cell.label) == "abnormal" for cell in tested])
    few = np.random.default_rng(0).permutation(np.flatnonzero(abnormal))[: round((~abnormal).sum() * 2 / 98)]
    for name, chosen in (
        ("as marked", np.ones_like(abnormal)),
        ("2% abnormal", ~abnormal | np.isin(range(len(tested)), few)),
    ):
        cells, truth = [cell for cell, keep in zip(tested, chosen, strict=True) if keep], abnormal[chosen]
        with tempfile.TemporaryDirectory() as scratch:
            folder, images = Path(scratch) / "project", [whole.images[cell.image_id] for cell in cells]
            rows = (f"{image.path},{cell.x},{cell.y}" for image, cell in zip(images, cells, strict=True))
            with Project.create(folder) as project:
                bring_in(
                    project,
                    *dict.fromkeys(each.path for each in images),
                    table(folder / "t.csv", "image,x,y", *rows),
                    mpp=images[0].mpp,
                )
            runs = [[timed(folder, model) for model in (whole.model_in_use.path, sys.argv[2])] for _ in range(3)]
        slow, fast = (statistics.median(run[which][0] for run in runs) for which in (0, 1))
        slow_in_all, fast_in_all = (statistics.median(run[which][1] for run in runs) for which in (0, 1))
        (*_, before), (*_, after) = runs[0]
        print(
            f"{name}, {len(cells)} cells: {slow:.2f} s against {fast:.2f} s, {slow / fast:.2f} times as fast; kept "
            f"{(before & after & truth).sum()} of {(before & truth).sum()}; "
            f"false alarms {(after & ~truth).sum()} against {(before & ~truth).sum()}; "
            f"the whole command {slow_in_all:.1f} s against {fast_in_all:.1f} s"
        )
