"""Whole commands beside the last release, from cold caches. Each side uses a model that it has trained itself.

    python -m tests.benchmarks.against_release DATA WORK [PART...]

DATA holds `cric` and `urine-labs`. The release is taken from git. Every third field of CRIC is kept out of the models'
training, and is what `predict` scores. The parts are `train`, `predict`, `screen`, `savings`, `growth` and `window`.
`student` takes an hour, unless WORK holds `standard`: a project with a `standard` model of those training fields.
"""

import io
import json
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import imagecodecs
import numpy as np
import psutil
import tifffile
from scipy.spatial import KDTree
from sklearn.metrics import roc_auc_score

from tests.benchmarks.other_labs import are_abnormal, numbers, read
from tests.benchmarks.screening_speed import memory
from tests.support.altered_labs import write_lab
from tests.support.small_projects import REPOSITORY
from tests.support.urine_slides import urine_slide

RELEASE = "5e64b7a"
PARTS = ("train", "predict", "screen", "savings", "growth", "window")
SAME_CELL_WITHIN = 6  # pixels
WITH_THE_PLAIN_FINDER = """
from cytoreview.analysis import detector, finding
from cytoreview.cli.entry import main
detector.Detector.in_int8 = property(lambda self: self)
finding._is_glass = lambda *_: False
finding._scores_off_the_glass = detector.Detector.finder_scores
main()
"""


class Side:
    """One version of CytoReview, with a folder of its own."""

    def __init__(self, name, code, work):
        self.name = name
        self.code = code
        self.folder = work / name
        self.folder.mkdir(exist_ok=True)
        self.peak_memory = 0

    def run(self, *arguments):
        """Its seconds, and what it printed."""
        environment = {**os.environ, "PYTHONPATH": str(self.code), "QT_QPA_PLATFORM": "offscreen"}
        printed = self.folder / "printed"
        self.peak_memory = 0
        started = time.perf_counter()
        with printed.open("w") as output, (self.folder / "errors").open("w") as errors:
            command = [sys.executable, *map(str, arguments)]
            process = psutil.Popen(command, cwd=self.folder, env=environment, stdout=output, stderr=errors)
            while not psutil.wait_procs([process], timeout=0.5)[0]:
                self.peak_memory = max(self.peak_memory, memory(process))
        seconds = time.perf_counter() - started
        if process.returncode:
            sys.exit((self.folder / "errors").read_text())
        return seconds, json.loads(printed.read_text())

    def command(self, *words):
        return self.run("-m", "cytoreview", *words, "--json")

    def new_project(self, name, source):
        project = self.folder / name
        shutil.rmtree(project, ignore_errors=True)
        self.command("import", project, source / "images", source / "cells.csv")
        return project

    def scored(self, source, model):
        """The seconds of the whole command and of its scoring, and the cell table."""
        project = self.new_project("scored", source)
        seconds, answer = self.command("predict", project, "--model", model)
        self.command("export", project, "cells.csv")
        return seconds, answer["seconds"], read(self.folder / "cells.csv")

    def screened(self, slide, model, *flags, program=("-m", "cytoreview")):
        out = self.folder / "screened"
        shutil.rmtree(out, ignore_errors=True)
        seconds, _ = self.run(*program, "screen", slide, "--model", model, "--out", out, *flags, "--json")
        return seconds, read(out / read(out / "summary.csv")[0]["table"])


class Trial:
    def __init__(self, data, work):
        self.data = data
        self.work = work
        code = work / "release-code"
        if not code.exists():
            archive = subprocess.run(["git", "archive", RELEASE], cwd=REPOSITORY, capture_output=True, check=True)
            with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
                files.extractall(code, filter="data")
            subprocess.run([sys.executable, "-m", "compileall", "-q", code], check=True)
        self.sides = [Side("release", code, work), Side("ours", REPOSITORY, work)]
        self.ours = self.sides[1]
        images = sorted((data / "cric" / "images").iterdir())
        for name, fields in {"kept apart": images[::3], "training": sorted(set(images) - set(images[::3]))}.items():
            if not (work / name).exists():
                write_lab("unaltered", fields, read(data / "cric" / "cells.csv"), work / name)

    def model(self, side, name="quick.safetensors"):
        if not (side.folder / "cascade.safetensors").exists():
            project = side.new_project("trained", self.work / "training")
            side.command("train", project, "--out", "quick.safetensors")
            side.command("cascade", project, "--out", "cascade.safetensors")
        return side.folder / name

    def slide(self, pictures, rows=1, columns=1):
        path = self.work / f"{pictures}-{rows * columns}.ome.tif"
        if not path.exists():
            urine_slide(path, sorted((self.data / "urine-labs" / pictures).rglob("*.jpg")), rows, columns)
        return path

    def train(self):
        cold = []
        again = []
        for side in self.sides:
            project = side.new_project("cric", self.data / "cric")
            cold.append(side.command("train", project, "--preset", "quick")[0])
            seconds, answer = side.command("train", project, "--preset", "quick")
            again.append(seconds)
            print(f"  {side.name}: test ROC AUC {answer['test']['roc_auc']:.4f}")
        compare("train, cold", *cold)
        compare("train, again", *again)

    def predict(self):
        times = []
        for side in self.sides:
            runs = [side.scored(self.work / "kept apart", self.model(side)) for _ in range(3)]
            times.append(statistics.median(seconds for seconds, *_ in runs))
            rows = runs[0][2]
            print(f"  {side.name}: ROC AUC {roc_auc_score(are_abnormal(rows), numbers(rows, 'p_abnormal')):.4f}")
        compare(f"predict, {len(rows):,} cells", *times)

    def screen(self):
        for pictures in ("scanner", "tiles"):
            slide = self.slide(pictures)
            runs = [side.screened(slide, self.model(side, "cascade.safetensors")) for side in self.sides]
            compare(f"screen, {pictures}, {len(runs[0][1]):,} and {len(runs[1][1]):,} cells", runs[0][0], runs[1][0])
            print(f"  decoding alone takes {decoding_seconds(slide):.2f} s of one core")

    def savings(self):
        """Each against a run without it."""
        slide = self.slide("tiles")
        model = self.model(self.ours)
        _, exact = self.ours.screened(slide, model, program=("-c", WITH_THE_PLAIN_FINDER))
        _, whole = self.ours.screened(slide, model, "--measure-all")
        _, fast = self.ours.screened(slide, self.model(self.ours, "cascade.safetensors"))
        print("int8 finding and skipping glass:", kept_flags(exact, whole))
        print("the cascade:", kept_flags(whole, fast))
        pairs = [(one, other) for one, other in zip(fast, whole, strict=True) if one["nc_ratio"]]
        is_same = [abs(float(one["nc_ratio"]) - float(other["nc_ratio"])) < 0.02 for one, other in pairs]
        measured = [bool(row["nc_ratio"]) for row in most_suspicious(fast, 100)]
        print(
            f"outlining fewer: {len(pairs):,} of {len(epithelial(fast)):,} are measured, and {sum(measured)} of the "
            f"100 most suspicious; {np.mean(is_same):.1%} of their N:C ratios are within 0.02"
        )

    def growth(self):
        model = self.model(self.ours, "cascade.safetensors")
        once, _ = self.ours.screened(self.slide("scanner"), model)
        tenfold, rows = self.ours.screened(self.slide("scanner", 2, 5), model)
        print(
            f"ten times the slide, {len(rows):,} cells: {tenfold:.0f} s, {tenfold / once:.1f} times as long,", end=" "
        )
        print(f"in {self.ours.peak_memory / 1e9:.2f} GB")

    def window(self):
        script = Path(__file__).with_name("retrain_in_window.py")
        source = self.work / "partly labelled"
        marks = read(self.data / "cric" / "cells.csv")
        for mark in [each for each in marks if each["label"] == "normal"][::10]:
            mark["label"] = ""
        if not source.exists():
            write_lab("unaltered", sorted((self.data / "cric" / "images").iterdir()), marks, source)
        times = [side.run(script, side.new_project("window", source))[1] for side in self.sides]
        compare("in the window, from 20 labels to new scores", *map(statistics.median, times))

    def student(self):
        project = self.work / "standard"
        if not project.exists():
            self.ours.new_project("standard", self.work / "training").rename(project)
            self.ours.command("train", project, "--preset", "standard")
        teacher = next(each for each in sorted(project.glob("models/*.safetensors"), key=os.path.getmtime))
        self.ours.command("cascade", project, "--model", teacher, "--sensitivity", 0.98, "--out", "student.safetensors")
        _, slow, alone = self.ours.scored(self.work / "kept apart", teacher)
        _, fast, helped = self.ours.scored(self.work / "kept apart", self.ours.folder / "student.safetensors")
        print(f"standard: {slow:.1f} s alone, and {fast:.1f} s with its student, {slow / fast:.1f} times as fast")
        truth = are_abnormal(alone)
        before, after = numbers(alone, "flagged") > 0, numbers(helped, "flagged") > 0
        print(
            f"  kept {(after & before & truth).sum()} of {(before & truth).sum()} abnormal cells, and "
            f"{(after & before).sum()} of all {before.sum()} flags; false alarms {(after & ~truth).sum()} against "
            f"{(before & ~truth).sum()}; ROC AUC",
            *(f"{roc_auc_score(truth, numbers(rows, 'p_abnormal')):.3f}" for rows in (helped, alone)),
        )


def compare(what, release, ours):
    print(f"{what}: {release:.1f} s in {RELEASE}, {ours:.1f} s now, {release / ours:.1f} times as fast", flush=True)


def decoding_seconds(slide):
    with tifffile.TiffFile(slide) as tiff:
        page = tiff.pages[0]
        stored = [each for each, _ in tiff.filehandle.read_segments(page.dataoffsets, page.databytecounts)]
    started = time.perf_counter()
    for tile in stored:
        imagecodecs.jpeg8_decode(tile)
    return time.perf_counter() - started


def epithelial(rows):
    return [row for row in rows if row["cell_type"] in ("urothelial", "squamous")]


def most_suspicious(rows, count):
    return sorted(epithelial(rows), key=lambda row: -float(row["p_abnormal"]))[:count]


def kept_flags(before, after):
    def flagged(rows):
        return [row for row in epithelial(rows) if row["flagged"] == "1"]

    def places(rows):
        return np.column_stack([numbers(rows, "x"), numbers(rows, "y")])

    def share(wanted, found):
        return np.mean(KDTree(places(found)).query(places(wanted))[0] <= SAME_CELL_WITHIN)

    return (
        f"{share(epithelial(before), epithelial(after)):.1%} of {len(epithelial(before)):,} epithelial cells stay, "
        f"{share(flagged(before), flagged(after)):.1%} of the {len(flagged(before)):,} flags ({len(flagged(after)):,} "
        f"now), and {share(most_suspicious(before, 200), flagged(after)):.1%} of the 200 most suspicious"
    )


if __name__ == "__main__":
    folder = Path(sys.argv[2]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    trial = Trial(Path(sys.argv[1]).resolve(), folder)
    for part in sys.argv[3:] or PARTS:
        getattr(trial, part)()
