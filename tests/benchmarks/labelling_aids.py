"""The queue against random order, and "check these labels" against flipped ones, with a project's labels as the reader.

    python -m tests.benchmarks.labelling_aids PROJECT [SEEDS]

Each seed draws a new split. The queue starts from 50 cells chosen by variety, and retrains `quick` after every 50.
Accuracy is on the test patients, whose labels neither side pays for.
"""

import sys
from pathlib import Path

import numpy as np

from cytoreview.project.store import Project
from cytoreview.workflows.models.crop_sets import build_crop_set
from cytoreview.workflows.models.plan import plan_training
from training.events import finish
from training.fitting.frozen import FrozenBackbone, frozen_weights
from training.fitting.learning_curve import Learner
from training.fitting.run import pretrained_weights
from training.recipe import PRESETS
from training.runtime.pixel_features import GROUPS
from training.runtime.processor import Processor
from training.stats.active_learning import most_contradicted, most_instructive
from training.stats.splits import patient_folds

if __name__ == "__main__":
    with Project(Path(sys.argv[1])) as project:
        snapshot, recipe = project.snapshot(), PRESETS["quick"]
    data = finish(build_crop_set(snapshot, plan_training(snapshot), recipe.input_size))
    classes = len(data.classes.names)
    weights = frozen_weights(recipe, finish(pretrained_weights(recipe)))
    learner = Learner(FrozenBackbone(recipe, weights, Processor(), project.cache_folder, data.crops), data)
    figures = []
    looks = np.hstack([take(data.crops) for take in GROUPS.values()])
    looks = (looks - looks.mean(0)) / (looks.std(0) + 1e-3)
    for seed in range(int(sys.argv[2]) if sys.argv[2:] else 5):
        random, tested = np.random.default_rng(seed), patient_folds(data.patients, data.labels, 5, seed) == 0
        pool = random.permutation(np.flatnonzero(~tested))

        def accuracy(answers, tested=tested):
            return (answers[tested, -1].argmax(1) == data.labels[tested]).mean()

        by_chance = [accuracy(finish(learner.fit(pool[:count]))[0]) for count in (500, 1000)]
        labelled, answers = pool[:0], None
        while len(labelled) < 500:
            left = pool[~np.isin(pool, labelled)]
            exits = np.zeros((len(left), 1, 1)) if answers is None else answers[left, :-1]
            disagreement = np.abs(exits - exits.mean(1, keepdims=True)).sum(2).mean(1) / 2
            picks = most_instructive(
                None if answers is None else answers[left, -1], disagreement, looks[left], data.patients[left], 50
            )
            labelled = np.append(labelled, left[picks])
            answers = finish(learner.fit(labelled))[0]
        flipped, noisy = pool[: len(pool) // 20], data.labels.copy()
        noisy[flipped] = (noisy[flipped] + random.integers(1, classes, len(flipped))) % classes
        _, cells, held_out = finish(learner.fit(pool, noisy))
        listed = cells[most_contradicted(held_out, noisy[cells])[: len(pool) // 10]]
        figures.append([*by_chance, accuracy(answers), np.isin(flipped, listed).mean()])
        print(f"seed {seed}:", np.round(figures[-1], 3), flush=True)
    print("random at 500, random at 1,000, queue at 500, flips in the first tenth:", np.mean(figures, 0).round(3))
