"""A suggestion rests on decided cells, and a case that could not be judged says so."""

import unicodedata
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader

from cytoreview.project.cases import Notes
from cytoreview.project.store import Project
from tests.support.signing import sign
from tests.support.small_projects import table

KEY = ("P1", "")


def suggestion(run, project="lab", case="P1"):
    run(f"report {project} --case {case} --draft --out draft.pdf")
    words = " ".join(" ".join(page.extract_text() for page in PdfReader("draft.pdf").pages).split())
    words = unicodedata.normalize("NFKC", words)  # which takes ligatures apart
    return words.partition("Suggested category")[2].partition("MODEL")[0].strip()


def field_with(run, marks, nuclei=None):
    """`marks` are x and label. Nuclei of 64 pixels lie at `nuclei`, or under the marks."""
    pixels = np.full((240, 900, 3), 240, np.uint8)
    centres = nuclei or [x for x, _ in marks]
    for radius, colour in ((42, (170, 200, 210)), (31, (70, 50, 120))):
        for x in centres:
            cv2.circle(pixels, (x, 120), radius, colour, -1)
    noisy = cv2.GaussianBlur(pixels, (0, 0), 1) + np.random.default_rng(0).normal(0, 4, pixels.shape)
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save("a.png")
    table(Path("cells.csv"), "image,x,y,label,patient", *(f"a.png,{x},120,{label},P1" for x, label in marks))
    run("import lab a.png cells.csv --mpp 0.25")
    with Project(Path("lab")) as project:
        project.cases.add(KEY, "note", "Sam", Notes("voided", adequacy="adequate"))


def label(cell_ids, name, origin, reader):
    with Project(Path("lab")) as project, project.edit("Label", reader) as edit:
        for cell_id in cell_ids:
            edit.set_label(cell_id, name, origin)


def test_cells_that_nobody_could_tell_are_no_negative(run, qapp):
    field_with(run, [(100, "cant-tell"), (300, "normal")])
    assert suggestion(run).startswith("None.") and "Can't tell" in suggestion(run)
    label([1], "normal", "window", "Sam")
    assert suggestion(run).startswith("NHGUC.")


def test_a_trainees_blind_answers_are_none_and_a_signers_count(run, qapp):
    field_with(run, [(100, ""), (300, "")])
    for name in ("normal", "high-grade"):
        label([1, 2], name, "blind", "Trainee")
        assert suggestion(run).startswith("None.")
    with Project(Path("lab")) as project:
        project.cases.set_role("Sam", may_sign=True)
    label([1, 2], "high-grade", "blind", "Sam")
    label([1, 2], "high-grade", "blind", "Second trainee")
    assert suggestion(run).startswith("SHGUC. 2 confirmed")


def test_a_trainee_who_agrees_leaves_the_pathologists_label_and_signature_alone(run, qapp):
    field_with(run, [(100, "high-grade")])
    sign(Path("lab"), "P1", category="shguc")
    label([1], "abnormal", "blind", "Trainee")
    assert suggestion(run).startswith("SHGUC.")
    assert run("cases lab --json").json["cases"][0]["state"] == "signed"


@pytest.mark.parametrize("offset", [8, 16, 23])
def test_five_marks_on_three_nuclei_are_three_cells(run, qapp, offset):
    marks = [100 - offset, 100 + offset, 300 - offset, 300 + offset, 500]
    field_with(run, [(x, "high-grade") for x in marks], nuclei=[100, 300, 500])
    assert suggestion(run).startswith("SHGUC. 3 confirmed") and "2 duplicates" in suggestion(run)


def test_five_nuclei_that_touch_are_five_cells(run, qapp):
    field_with(run, [(100 + 64 * number, "high-grade") for number in range(5)])
    assert suggestion(run).startswith("HGUC. 5 confirmed")


def test_a_case_that_has_lost_its_images_is_no_negative(run, qapp):
    field_with(run, [(100, "normal")])
    sign(Path("lab"), "P1")
    with Project(Path("lab")) as project, project.edit("Assign", "Sam") as edit:
        edit.set_patient(1, "P2")
    assert suggestion(run).startswith("None.")
    assert run("cases lab --json").json["cases"][0]["cautions"] == ["No image"]


def test_a_blurred_field_has_that_reason_beside_its_count(run, qapp, trained_project):
    with Project(trained_project) as project:
        source = next(iter(project.images().values()))
        cells = list(project.snapshot().cells_of(source.id).values())
    Image.fromarray(cv2.GaussianBlur(np.asarray(Image.open(source.path)), (0, 0), 5)).save("blurred.png")
    table(Path("cells.csv"), "image,x,y,label,patient", *(f"blurred.png,{c.x},{c.y},normal,New" for c in cells))
    run("import trained blurred.png cells.csv --mpp 0.5")
    run("predict trained")
    with Project(trained_project) as project:
        project.cases.add(("New", ""), "note", "Sam", Notes(adequacy="adequate"))
    (line,) = (each for each in run("cases trained").out.splitlines() if each.startswith("New"))
    assert "focus" in line
    assert suggestion(run, "trained", "New").startswith("None.")
    sharp = [each for each in run("cases trained --json").json["cases"] if each["case"] != "New"]
    assert not any("focus" in caution for each in sharp for caution in each["cautions"])
