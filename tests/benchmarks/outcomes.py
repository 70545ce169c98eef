"""Learning from outcomes, through the commands, with each CRIC field as a case.

    python -m tests.benchmarks.outcomes DATA FOLDER [accuracy] [cells] [labels] [shuffled] [growth]

A quarter of the fields is kept apart, and no setting was chosen on it. FOLDER keeps the projects for the next run.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.metrics import roc_auc_score

from cytoreview.project.paths import reading_order

SEEDS = 5
LABELS = 100


def cytoreview(*arguments):
    done = subprocess.run([sys.executable, "-m", "cytoreview", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout) if "--json" in arguments else None


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


class Cric:
    def __init__(self, data, folder):
        self.images = data / "cric" / "images"
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.marks = read_rows(data / "cric" / "cells.csv")
        abnormal = {each["image"] for each in self.marks if each["label"] == "abnormal"}
        self.outcomes = {
            name: name in abnormal for name in sorted({each["image"] for each in self.marks}, key=reading_order)
        }
        random = np.random.default_rng(2024)
        self.kept_apart = []
        for outcome in (False, True):
            names = [name for name, is_positive in self.outcomes.items() if is_positive == outcome]
            self.kept_apart += random.permutation(names)[: round(len(names) / 4)].tolist()
        self.archive = [name for name in self.outcomes if name not in self.kept_apart]

    def table(self, outcomes, patients=None):
        rows = [
            {
                "image": name,
                "patient": (patients or {}).get(name, Path(name).stem),
                "outcome": "positive" if is_positive else "negative",
            }
            for name, is_positive in outcomes.items()
        ]
        return write_rows(self.folder / "patients.csv", rows)

    def detected(self, name, fields, patients=None):
        """A project of these fields, with their outcomes and the detector's cells."""
        project = self.folder / name
        if not project.exists():
            table = self.table({field: self.outcomes[field] for field in fields}, patients)
            cytoreview("import", project, *(self.images / field for field in fields), "--patients", table)
            cytoreview("detect", project)
        return project

    def fresh_archive(self):
        """A copy with no model or split. It has the cached features of an earlier run, which saves time."""
        archive = self.detected("archive", self.archive)
        if not (archive / "cache" / "outcomes").exists():
            self.train(self.copy_of(archive), "--from", "outcomes")
            shutil.copytree(self.folder / "copy" / "cache", archive / "cache", dirs_exist_ok=True)
        return self.copy_of(archive)

    def marked(self, name, fields):
        project = self.folder / name
        if not project.exists():
            cells = write_rows(self.folder / "cells.csv", self.marks_on(fields))
            cytoreview("import", project, *(self.images / field for field in fields), cells)
        return project

    def marks_on(self, fields):
        return [each for each in self.marks if each["image"] in fields]

    def copy_of(self, project):
        shutil.rmtree(self.folder / "copy", ignore_errors=True)
        return shutil.copytree(project, self.folder / "copy")

    def train(self, project, *flags):
        model = self.folder / "model.safetensors"
        return model, cytoreview("train", project, "--out", model, "--json", *flags)

    def by_cell(self, model, project):
        """The marked cells' labels, scores and flags."""
        cytoreview("predict", project, "--model", model)
        cytoreview("export", project, self.folder / "scores.csv")
        rows = read_rows(self.folder / "scores.csv")
        is_abnormal = np.array([each["label"] == "abnormal" for each in rows])
        scores = np.array([float(each["p_abnormal"]) for each in rows])
        return is_abnormal, scores, np.array([each["flagged"] == "1" for each in rows])

    def by_case(self, model, project):
        cytoreview("predict", project, "--model", model)
        return {each["case"]: each["p_positive"] for each in cytoreview("cases", project, "--json")["cases"]}

    def case_auc(self, probabilities):
        return roc_auc_score([self.outcomes[f"{name}.jpg"] for name in probabilities], list(probabilities.values()))


def accuracy(cric):
    for seed in range(SEEDS):
        model, result = cric.train(cric.fresh_archive(), "--from", "outcomes", "--seed", seed)
        is_abnormal, scores, flagged = cric.by_cell(model, cric.marked("apart-marked", cric.kept_apart))
        by_case = cric.case_auc(cric.by_case(model, cric.detected("apart", cric.kept_apart)))
        outcomes = result["outcomes"]
        print(
            f"seed {seed}: by case {by_case:.3f}, by cell {roc_auc_score(is_abnormal, scores):.3f};",
            f"flags {flagged[is_abnormal].mean():.2f} of abnormal and {flagged[~is_abnormal].mean():.2f} of normal;",
            f"cross-validation {outcomes['cross_validation']['roc_auc']:.3f},",
            f"background {outcomes['background']['roc_auc']:.3f}",
            flush=True,
        )


def cells(cric):
    """The negative fields that were kept apart, one by one and as a single case; and the same with a cascade."""
    project = cric.fresh_archive()
    model, _ = cric.train(project, "--from", "outcomes")
    negative = [name for name in cric.kept_apart if not cric.outcomes[name]]
    alone = cric.by_case(model, cric.detected("apart", cric.kept_apart))
    together = cric.by_case(model, cric.detected("one-case", negative, patients=dict.fromkeys(negative, "all")))
    print("one by one:", sorted(round(alone[Path(name).stem], 2) for name in negative), "as one case:", together)
    cytoreview("cascade", project, "--out", cric.folder / "cascade.safetensors")
    cascaded = cric.by_case(cric.folder / "cascade.safetensors", cric.folder / "apart")
    print(f"a cascade moves p_positive by at most {max(abs(cascaded[name] - alone[name]) for name in alone):.3f}")


def labels(cric):
    marks = cric.marks_on(cric.archive)
    marked = cric.marked("apart-marked", cric.kept_apart)
    areas = []
    for seed in range(SEEDS):
        chosen = [marks[row] for row in np.random.default_rng(seed).permutation(len(marks))[:LABELS]]
        row = []
        for source in ("labels", "outcomes"):
            project = cric.fresh_archive()
            cytoreview("import", project, write_rows(cric.folder / "cells.csv", chosen))
            model, _ = cric.train(project, "--from", source, "--seed", seed)
            is_abnormal, scores, _ = cric.by_cell(model, marked)
            row.append(roc_auc_score(is_abnormal, scores))
        areas.append(row)
        print(f"seed {seed}: labels alone {row[0]:.3f}, with outcomes {row[1]:.3f}", flush=True)
    print("mean:", np.mean(areas, axis=0).round(3))


def shuffled(cric):
    for seed in range(SEEDS):
        outcomes = np.random.default_rng(seed).permutation([cric.outcomes[name] for name in cric.archive])
        project = cric.fresh_archive()
        cytoreview("import", project, "--patients", cric.table(dict(zip(cric.archive, outcomes, strict=True))))
        _, result = cric.train(project, "--from", "outcomes", "--seed", seed)
        found = result["outcomes"]["cross_validation"]
        says_so = any("learnt nothing" in each for each in result["warnings"])
        print(
            f"seed {seed}: {found['roc_auc']:.3f}, chance up to {found['chance']:.3f}; says so: {says_so}", flush=True
        )


def growth(cric):
    """The larger archive has each field ten times, trimmed and flipped in other ways."""
    larger = cric.folder / "tenfold"
    if not larger.exists():
        pictures = cric.folder / "tenfold-images"
        pictures.mkdir(exist_ok=True)
        outcomes = {}
        for name, is_positive in cric.outcomes.items():
            field = np.asarray(Image.open(cric.images / name))
            for copy in range(10):
                flipped = field[:: 1 if copy % 2 else -1, :: 1 if copy % 4 < 2 else -1]
                Image.fromarray(flipped[copy:, copy:]).save(pictures / f"{copy}-{name}", quality=92)
                outcomes[f"{copy}-{name}"] = is_positive
        cytoreview("import", larger, pictures, "--patients", cric.table(outcomes))
        cytoreview("detect", larger)
    for project in (cric.detected("all", list(cric.outcomes)), larger):
        command = [sys.executable, "-m", "cytoreview", "train", cric.copy_of(project), "--from", "outcomes"]
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        print(
            f"{project.name}: {time.perf_counter() - started:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of CPU,",
            f"{usage.ru_maxrss / 1e6:.2f} GB, exit status {status}",
            flush=True,
        )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (accuracy, cells, labels, shuffled, growth)}
    for part in sys.argv[3:] or parts:
        print(part, flush=True)
        parts[part](Cric(Path(sys.argv[1]), Path(sys.argv[2])))
