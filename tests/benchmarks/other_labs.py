"""How a model that trained on CRIC does in other labs, from pixels, on foreign cells, and once recalibrated.

    python -m tests.benchmarks.other_labs DATA WORK [PART...]

DATA holds `cric`, `bccd` and `urine-labs`. Every third field of CRIC is kept out of the training project, and all
figures are on those. No pixel size is given. The parts are `labs`, `pixels`, `foreign`, `recalibrate` and `cascade`.
Delete WORK to train again, or put another model there as `model.safetensors`.
"""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from tests.support.altered_labs import LABS, write_lab
from training.card import read_card
from training.recalibrated import recalibrated
from training.stats.metrics import ece, ece_noise_floor

FOUND_WITHIN = 20  # pixels
PARTS = ("labs", "pixels", "foreign", "recalibrate", "cascade")


def command(*words):
    done = subprocess.run([sys.executable, "-m", "cytoreview", *map(str, words), "--json"], capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return json.loads(done.stdout)


def read(table):
    with table.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def numbers(rows, name):
    return np.array([float(row[name] or 0) for row in rows])


def are_abnormal(rows):
    return np.array([row["label"] == "abnormal" for row in rows])


def two_columns(scores):
    return np.column_stack([1 - scores, scores])


class Trial:
    def __init__(self, data, work):
        self.data = data
        self.work = work
        self.model = work / "model.safetensors"
        self.marks = read(data / "cric" / "cells.csv")
        images = sorted((data / "cric" / "images").iterdir())
        self.kept_apart = images[::3]
        if not (work / "trained").exists():
            write_lab("unaltered", sorted(set(images) - set(self.kept_apart)), self.marks, work / "training")
            command("import", work / "trained", work / "training" / "images", work / "training" / "cells.csv")
        if not self.model.exists():
            print("threshold", command("train", work / "trained", "--out", self.model)["threshold"])

    def lab(self, name):
        folder = self.work / name
        if not folder.exists():
            write_lab(name, self.kept_apart, self.marks, folder)
        return folder

    def scored(self, *files, model=None, detect=False):
        """The cell table of a new project of these files, and the warnings of its scoring."""
        project = self.work / "project"
        shutil.rmtree(project, ignore_errors=True)
        command("import", project, *files)
        if detect:
            command("detect", project)
        warnings = command("predict", project, "--model", model or self.model)["warnings"]
        command("export", project, self.work / "cells.csv")
        return read(self.work / "cells.csv"), warnings

    def scored_lab(self, name, model=None):
        return self.scored(self.lab(name) / "images", self.lab(name) / "cells.csv", model=model)

    def labs(self):
        print(f"{'lab':20}sensitivity at 0.5, ROC AUC, ECE, abnormal flagged, normal flagged, unfamiliar")
        for name in LABS:
            rows, warnings = self.scored_lab(name)
            truth = are_abnormal(rows)
            scores = numbers(rows, "p_abnormal")
            flagged = numbers(rows, "flagged")
            figures = [(scores[truth] >= 0.5).mean(), roc_auc_score(truth, scores), ece(two_columns(scores), truth)]
            figures += [flagged[truth].mean(), flagged[~truth].mean(), numbers(rows, "unfamiliar").mean()]
            unlike = [each.split(" (")[0] for each in warnings if each.startswith("Unlike")]
            print(f"{name:20}", *(f"{each:.3f}" for each in figures), *unlike, flush=True)

    def pixels(self):
        rows, _ = self.scored(self.lab("unaltered") / "images", detect=True)
        marks = read(self.lab("unaltered") / "cells.csv")
        abnormal = [mark for mark in marks if mark["label"] == "abnormal"]

        def is_near(mark, row):
            distance = np.hypot(float(mark["x"]) - float(row["x"]), float(mark["y"]) - float(row["y"]))
            return distance <= FOUND_WITHIN

        nearby = [[row for row in rows if row["image"] == mark["image"] and is_near(mark, row)] for mark in abnormal]
        malignant_fields = {mark["image"] for mark in abnormal}
        benign = [row for row in rows if row["image"] not in malignant_fields]
        epithelial = [row for row in benign if row["cell_type"] in ("urothelial", "squamous")]
        print(
            f"from pixels: abnormal cells found {np.mean([bool(each) for each in nearby]):.3f},",
            f"flagged {np.mean([numbers(each, 'flagged').any() for each in nearby]):.3f};",
            f"flagged on benign fields {numbers(benign, 'flagged').mean():.3f} of all rows,",
            f"{numbers(epithelial, 'flagged').mean():.3f} of the epithelial",
        )

    def foreign(self):
        blood = self.data / "bccd"
        rows, _ = self.scored(blood / "JPEGImages", self.unlabelled(blood / "white_cells.csv"))
        print(f"white blood cells: {numbers(rows, 'unfamiliar').mean():.3f} of {len(rows)} unfamiliar")
        for name in ("urine/field.jpg", "urine-labs/camera"):
            rows, _ = self.scored(self.data / name, detect=True)
            for kind, some in (("rows", rows), ("urothelial", [r for r in rows if r["cell_type"] == "urothelial"])):
                either = numbers(some, "flagged") + numbers(some, "unfamiliar") > 0
                print(f"{name}: {either.mean():.3f} of {len(some)} {kind} flagged or unfamiliar")

    def unlabelled(self, table):
        path = self.work / "unlabelled.csv"
        path.write_text("image,x,y\n" + "".join(f"{row['image']},{row['x']},{row['y']}\n" for row in read(table)))
        return path

    def recalibrate(self):
        """Each draw labels 100 cells of a lab with a fifth of the prevalence, and is judged on its other cells."""
        card = read_card(self.model)
        for name in ("unaltered", "teal stain"):
            rows, _ = self.scored_lab(name)
            labels = are_abnormal(rows).astype(np.int64)
            probabilities = two_columns(numbers(rows, "p_abnormal"))
            patients = np.unique([row["image"] for row in rows], return_inverse=True)[1]
            share = labels.mean() / 5
            kept_share = share / (1 - share) * (1 - labels.mean()) / labels.mean()
            random = np.random.default_rng(0)
            gaps = []
            while len(gaps) < 30:
                lab = random.permutation(np.flatnonzero((labels == 0) | (random.random(len(labels)) < kept_share)))
                labelled, others = lab[:100], lab[100:]
                if labels[labelled].sum() < 2:
                    continue
                new = recalibrated(card, probabilities[labelled], labels[labelled], patients[labelled], probabilities)
                after = new.combined_probabilities(card.logits_giving(probabilities[others]))
                gaps.append(
                    [ece(each, labels[others]) - ece_noise_floor(each) for each in (probabilities[others], after)]
                )
            before, after = np.transpose(gaps)
            print(
                f"{name}: ECE over its floor {before.mean():.3f} before, {after.mean():.3f} after;",
                f"within 0.02 in {(after <= 0.02).sum()} of {len(after)} draws",
            )

    def cascade(self):
        whole, _ = self.scored_lab("unaltered")
        caught = are_abnormal(whole) & (numbers(whole, "flagged") > 0)
        for share in (0.95, 0.99):
            fast = self.work / "cascade.safetensors"
            command("cascade", self.work / "trained", "--model", self.model, "--sensitivity", share, "--out", fast)
            rows, _ = self.scored_lab("unaltered", fast)
            stages = numbers(rows, "cascade_stage")
            print(
                f"set to {share}: kept {numbers(rows, 'flagged')[caught].sum():.0f} of {caught.sum()};",
                f"{(stages < stages.max()).mean():.2f} of all cells left early",
            )


if __name__ == "__main__":
    trial = Trial(Path(sys.argv[1]), Path(sys.argv[2]))
    for part in sys.argv[3:] or PARTS:
        getattr(trial, part)()
