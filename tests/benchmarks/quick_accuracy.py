"""The `quick` preset on several fresh splits, beside a linear model on the backbone's last stage.

    python tests/benchmarks/quick_accuracy.py PROJECT [SPLITS]

It ignores the project's stored split and changes nothing but its cache.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from cytoreview.project.store import Project
from cytoreview.workflows.models.camera_scales import with_scales
from cytoreview.workflows.models.crop_sets import build_crop_set
from cytoreview.workflows.models.plan import plan_training
from training.events import finish
from training.fitting.run import fit, pretrained_weights
from training.hardware import choose_hardware
from training.recipe import make_recipe
from training.stats.evaluation import figures


def main(folder, splits):
    with Project(folder) as project:
        snapshot = finish(with_scales(project))
        cache = project.cache_folder
    snapshot.images = {key: replace(image, side=None, patient_side=None) for key, image in snapshot.images.items()}
    rows = []
    print("seed  accuracy  ROC AUC  ECE    floor  | last stage alone: accuracy  ROC AUC")
    for seed in range(splits):
        recipe = make_recipe("quick", seed=seed)
        plan = plan_training(snapshot, seed).prepared_for(recipe)
        data = finish(build_crop_set(snapshot, plan, recipe.input_size))
        fitted = finish(fit(data, recipe, choose_hardware(), plan.source, finish(pretrained_weights(recipe)), cache))
        card, test = fitted.model.card, fitted.results.test
        plain = figures(card.class_probabilities(test.logits)[:, -2], test.labels, card.classes.positive)
        ours = card.test
        rows.append([ours.accuracy, ours.roc_auc, ours.ece, card.test_ece_floor, plain.accuracy, plain.roc_auc])
        print(f"{seed:4}", *(f"{value:8.3f}" for value in rows[-1]), flush=True)
    means = np.mean(rows, axis=0)
    print("mean", *(f"{value:8.3f}" for value in means))
    print(f"errors, ours over the last stage's: {(1 - means[0]) / (1 - means[4]):.2f}x")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 5)
