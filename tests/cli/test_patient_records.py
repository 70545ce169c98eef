"""The details in a patients table, through the commands."""

import shutil
from datetime import date
from pathlib import Path

from cytoreview.project.details import Patient, Specimen
from cytoreview.project.store import Project
from cytoreview.review.cases.signed import key_of, read_changed_cases
from tests.support.drawn_cells import field_mask, painted, save
from tests.support.small_projects import REPOSITORY, image_named, picture, read_rows, table


def test_a_command_never_asks_about_a_date_but_names_the_flag(run):
    picture(Path("a.png"), 0)
    table(Path("t.csv"), "image,patient,collected", "a.png,P1,03/04/2024")
    for line in ("import p a.png --patients t.csv", "inspect t.csv"):
        refused = run(line)
        assert refused.status == 1
        assert all(each in " ".join(refused.err.split()) for each in ("row 2", "03/04/2024", "--dates day-first"))
    assert run("info p --json").json["images"] == 0
    assert run("inspect t.csv --dates day-first").status == 0
    assert run("import p a.png --patients t.csv --dates day-first --json").json["specimen_details"] == 1
    with Project(Path("p")) as project:
        assert project.details().specimen(("P1", "")).collected == date(2024, 4, 3)


def test_a_project_that_the_release_signed_takes_a_second_specimen(run):
    shutil.copytree(REPOSITORY / "tests/fixtures/project-v3", "p")
    picture(Path("new.png"), 0)
    table(
        Path("t.csv"),
        "IMAGE;Patient;Accession;NAME;Birth Date;Collected;Specimen Type;History",
        "SYNTH-04_field1.jpg;SYNTH-04;A1;MARKER;25.03.1954;03.04.2024;VOIDED;",
        "new.png;SYNTH-04;A2;Marker;25 Mar 1954;14.10.2024 09:15;Bladder Washing;After BCG",
    )
    assert run("import p new.png --patients t.csv").status == 0
    with Project(Path("p")) as project:
        assert read_changed_cases(project) == {}
        assert key_of(image_named(project, "new.png")) == ("SYNTH-04", "A2")
        assert project.details().patients == {"SYNTH-04": Patient("MARKER", date(1954, 3, 25))}
        assert project.details().specimens == {
            ("SYNTH-04", "voided"): Specimen("A1", date(2024, 4, 3), "voided"),
            ("SYNTH-04", "A2"): Specimen("A2", date(2024, 10, 14), "washing", history="After BCG"),
        }


def test_an_accession_names_the_same_specimen_through_screening(run, cascade_file):
    picture(Path("old.png"), 0)
    table(Path("old.csv"), "image,patient,specimen,accession", "old.png,P1,first,A1")
    run("import p old.png --patients old.csv")
    for seed, name in enumerate("ab"):
        save(Path(f"slides/{name}.png"), painted(field_mask([(50, 50, 9, 22)], 160, 120), seed=seed))
    rows = ["a.png,P1,A1,MARKER,", "b.png,P1,A2,MARKER,", "gone.png,P1,a1,,", ",P1,A0,,HGUC"]
    table(Path("t.csv"), "image,patient,accession,name,reported", *rows)

    screened = run(f"screen slides --patients t.csv --mpp 0.5 --model {cascade_file} --out out --json")
    assert any("import that table" in each for each in screened.json["warnings"])
    specimens = {row["image"]: row["specimen"] for row in read_rows(Path("out/summary.csv"))}
    assert specimens == {"a.png": "A1", "b.png": "A2", "gone.png": "A1"}
    assert not any(b"MARKER" in path.read_bytes() for path in Path("out").rglob("*") if path.is_file())

    run("import p out/summary.csv --patients t.csv")
    with Project(Path("p")) as project:
        assert [image_named(project, name).specimen for name in ("a.png", "b.png")] == ["first", "A2"]
        assert project.cases.record(("P1", "first")).notes.unscreened == ("gone.png",)
        accessions = {key[1]: each.accession for key, each in project.details().specimens.items()}
        assert accessions == {"first": "A1", "A2": "A2", "A0": "A0"}


def test_the_table_of_a_batch_takes_no_picture_from_an_earlier_case(run, cascade_file):
    for seed, name in enumerate(["old/same", "old/gone", "old/original", "slides/same"]):
        save(Path(f"{name}.png"), painted(field_mask([(50, 50, 9, 22)], 160, 120), seed=seed))
    shutil.copy("old/original.png", "slides/copy.png")
    table(Path("old.csv"), "image,patient", "same.png,P1", "gone.png,P2", "original.png,P3")
    run("import p old --patients old.csv")
    table(Path("t.csv"), "image,patient,accession", "same.png,P4,A4", "gone.png,P5,A5", "copy.png,P6,A6")
    run(f"screen slides --patients t.csv --mpp 0.5 --model {cascade_file} --out out")

    warnings = run("import p out/summary.csv --patients t.csv --json").json["warnings"]
    assert any("the rows of gone.png and copy.png were skipped" in each for each in warnings)
    with Project(Path("p")) as project:
        owners = {(image.path.parent.name, image.path.stem): image.patient for image in project.images().values()}
        assert owners == {
            ("old", "same"): "P1",
            ("old", "gone"): "P2",
            ("old", "original"): "P3",
            ("slides", "same"): "P4",
        }
        assert project.details().specimen(("P4", "A4")).accession == "A4"
        assert project.cases.record(("P5", "A5")).notes.unscreened
        assert project.cases.record(("P6", "A6")).notes.unscreened
