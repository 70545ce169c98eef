"""The details of patients and specimens, from the patients table."""

from datetime import date, datetime

import openpyxl
import pytest

from cytoreview.errors import UserError
from cytoreview.project.cases import Notes
from cytoreview.project.details import Details, Patient, Specimen
from cytoreview.review.cases.signed import key_of, read_changed_cases
from cytoreview.workflows.importing.records.vocabulary import read_category, read_specimen_type
from cytoreview.workflows.importing.report import DateQuestion, ImportOptions
from cytoreview.workflows.importing.run import import_paths
from tests.support.small_projects import bring_in, picture, table
from training.events import Progress


@pytest.fixture(autouse=True)
def _fields(project, tmp_path):
    for seed, name in enumerate("abc"):
        picture(tmp_path / "fields" / f"{name}.png", seed)
    bring_in(project, tmp_path / "fields")


@pytest.fixture
def load(project, tmp_path):
    return lambda *lines, **options: bring_in(project, table(tmp_path / "t.csv", *lines), **options)


def cases(project):
    return {image.name[0]: key_of(image) for image in project.images().values() if image.patient}


def column(project, detail):
    return [getattr(specimen, detail) for specimen in project.details().specimens.values()]


def sign(project, key):
    project.cases.set_role("Reader A", may_sign=True)
    project.cases.add(key, "sign", "Reader A", Notes(adequacy="adequate", category="nhguc"), b"%PDF")


def test_a_lab_systems_export(project, load):
    lines = [
        "FILE;MRN;Accession No.;Surname;First name;D.O.B.;Date collected;Sample type;Volume (mL);Prep;"
        "Clinical details;Priority;Follow-up;Follow-up type;Follow-up date;Paris category",
        'a.png;P1;C24-1;MARKER;One;25.03.1954;03.04.2024 09:15;Left ureteric washing;12,5;Cytospin;"BCG;\nTURBT";STAT;'
        "Pos;Biopsy;2 May 2024;Suspicious (SHGUC)",
        "b.png;P1;c24-1;;;;;;;;;;;;;",
        ";P1;C23-9;;;;13.10.2023;Voided urine;30 ml;;;routine;;;;Negative",
    ]
    report = load(*lines)
    assert (report.problems, report.warnings) == ([], [])
    assert (
        report.summary == "Imported the patients of 2 images, the details of 1 patient and the details of 2 specimens."
    )
    assert cases(project) == {"a": ("P1", "C24-1"), "b": ("P1", "C24-1")}
    today = Specimen(
        accession="C24-1",
        collected=date(2024, 4, 3),
        specimen_type="upper-left",
        volume_ml=12.5,
        preparation="Cytospin",
        history="BCG;\nTURBT",
        is_urgent=True,
        outcome="positive",
        outcome_source="histology",
        outcome_date=date(2024, 5, 2),
        reported="shguc",
    )
    earlier = Specimen("C23-9", date(2023, 10, 13), "voided", 30, reported="nhguc")
    patients = {"P1": Patient("MARKER, One", date(1954, 3, 25))}
    assert project.details() == Details(patients, {("P1", "C24-1"): today, ("P1", "C23-9"): earlier})
    assert load(*lines).summary == "Nothing new was imported."
    project.reverse("undo", "Reader A")
    assert project.details() == Details()


def test_a_workbooks_dates_and_serial_numbers(project, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["image", "patient", "accession", "birth_date", "collected", "volume"])
    book.active.append(["a.png", "P1", 2400017, date(1954, 3, 4), datetime(2024, 4, 3, 9, 15), 12.5])
    book.active.append(["b.png", "P2", 2400018, 19787, 45385.4, 30])
    book.save(tmp_path / "t.xlsx")
    assert bring_in(project, patients_table=tmp_path / "t.xlsx").problems == []
    assert [each.birth_date for each in project.details().patients.values()] == [date(1954, 3, 4)] * 2
    assert column(project, "collected") == [date(2024, 4, 3)] * 2
    assert column(project, "accession") == ["2400017", "2400018"]


def test_a_spreadsheet_that_swapped_some_dates_is_noticed(project, tmp_path):
    book = openpyxl.Workbook()
    for row in (["image", "patient", "collected"], ["a.png", "P1", date(2024, 3, 4)], ["b.png", "P2", "25/03/2024"]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert "swapped the day and the month" in bring_in(project, tmp_path / "t.xlsx").warnings[0]


@pytest.mark.parametrize(
    ("heading", "other", "order", "expected"),
    [
        ("collected", "25/03/2024", None, date(2024, 4, 3)),
        ("collected", "03/25/2024", None, date(2024, 3, 4)),
        ("collected", "03/25/2024", "day-first", date(2024, 3, 4)),
        ("collected", "2024-03-25", "month-first", date(2024, 3, 4)),
        ("Collected (dd/mm/yyyy)", "05/05/2024", None, date(2024, 4, 3)),
    ],
)
def test_what_settles_a_date(project, load, heading, other, order, expected):
    load(f"image,patient,{heading}", "a.png,P1,03/04/2024", f"b.png,P2,{other}", dates=order)
    assert column(project, "collected")[0] == expected


def test_a_date_that_nothing_settles_is_asked_about(project, load):
    with pytest.raises(DateQuestion, match='row 3: "03/04/2024" under "collected"') as asked:
        load("image,patient,collected", "a.png,P1,2024-03-25", "b.png,P2,03/04/2024")
    assert asked.value.readings == {"day-first": date(2024, 4, 3), "month-first": date(2024, 3, 4)}
    assert cases(project) == {}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["b.png,P2,X1,", "c.png,P3, x1,"], 'row 2 and row 3 give one accession number to two patients, "P2" and "P3"'),
        (["b.png,P2,X1,", "gone.png,P3,X1,"], "row 2 and row 3 give one accession"),
        (["b.png,P2,X1,1960-01-02", "c.png,P2,X2,1960-02-01"], 'row 2 and row 3 give the patient "P2" two dates'),
        (["b.png,P2,X1,", "c.png,P3,a1,"], 'row 3 gives the patient "P3" an accession number .* under "P1"'),
        (["b.png,P2,X1,", "c.png,P1,A2,1954-03-26"], "row 3 .* another date of birth than the project has"),
        (["b.png,P2,2.40001E+11,"], "row 2: the accession number .* is in scientific notation"),
        (["b.png,P2,X1,13/01/1960", "c.png,P3,X2,01/13/1960", "a.png,P1,A1,02/03/1960"], "Row 2 is day-first"),
    ],
)
def test_refusals_name_the_rows_and_leave_nothing_behind(project, load, tmp_path, lines, message):
    header = "image,patient,accession,birth_date"
    load(header, "a.png,P1,A1,1954-03-25")
    before = project.snapshot()
    with pytest.raises(UserError, match=message) as refusal:
        bring_in(project, picture(tmp_path / "d.png", 9), patients_table=table(tmp_path / "t.csv", header, *lines))
    assert project.snapshot() == before
    assert "1954" not in str(refusal.value).replace(str(tmp_path), "")


def test_unknown_values_are_named_and_blanks_erase_nothing(project, load):
    header = "image,patient,name,specimen_type,outcome,reported,volume,collected"
    load(header, "a.png,P1,MARKER,voided,positive,HGUC,30,2024-03-25")
    before = project.details()
    report = load(header, "a.png,P1,#REF!,sputum,no carcinoma?,not HGUC,lots,spring", "a.png,P1,,,pending,,,")
    assert project.details() == before
    for value, problem in zip(
        ["#REF!", "spring", "sputum", "lots", "no carcinoma?", "not HGUC"], report.problems, strict=True
    ):
        assert f'"{value}" (row 2)' in problem
    assert '"outcome" says that nothing is known in row 3' in report.warnings[0]


def test_rows_that_disagree_record_neither_value(project, load):
    (problem,) = load("image,patient,outcome", "a.png,P1,positive", "b.png,P1,negative").problems
    assert "row 2 and row 3 disagree on the follow-up" in problem
    assert project.details() == Details()


def test_one_name_may_be_spelt_in_several_ways(project, load):
    assert load("image,patient,name", 'a.png,P1,"O\'MARKER, One"', "b.png,P1,One O\u2019Marker").warnings == []
    assert "row 2 and row 3 disagree" in load("image,patient,name", "a.png,P1,MARKER", "b.png,P1,OTHER").warnings[0]
    assert project.details().patient("P1").name == "O'MARKER, One"


def test_a_signed_case_gains_its_accession_and_is_found_by_it(project, load):
    load("image,patient", "a.png,P1")
    sign(project, ("P1", ""))
    load("image,patient,accession", "b.png,P1,A2", "a.png,P1,A1")
    assert cases(project) == {"a": ("P1", ""), "b": ("P1", "A2")}
    assert load("Accession,Outcome", "a1,negative").problems == []
    assert project.details().specimen(("P1", "")) == Specimen("A1", outcome="negative")
    assert read_changed_cases(project) == {}
    load("image,accession", "c.png,A1")
    assert cases(project)["c"] == ("P1", "")


def test_a_repeat_urine_that_fell_into_a_signed_case_leaves_it_by_its_accession(project, load):
    load("image,patient", "a.png,P1")
    sign(project, ("P1", ""))
    (problem,) = load("image,patient,history", "b.png,P1,MARKER").problems
    assert "not clear which" in problem
    load("image,patient,accession", "b.png,P1,A2", "a.png,P1,A1")
    assert cases(project) == {"a": ("P1", ""), "b": ("P1", "A2")}
    assert read_changed_cases(project) == {}


def test_accessions_never_split_what_was_signed(project, load):
    load("image,patient", "a.png,P1", "b.png,P1")
    sign(project, ("P1", ""))
    with pytest.raises(
        UserError, match="row 3 gives an image of the signed case P1 another accession number than row 2"
    ):
        load("image,patient,accession", "a.png,P1,A1", "b.png,P1,A2")


def test_an_accession_can_be_corrected_but_not_taken_over(project, load):
    header = "image,patient,specimen,accession"
    load(header, "a.png,P1,left,A1")
    assert "changed the accession number" in load(header, "a.png,P1,,A7").warnings[0]
    with pytest.raises(UserError, match="another accession number than the project has"):
        load(header, "b.png,P1,left,A8")
    assert project.details().specimens == {("P1", "left"): Specimen("A7")}


def test_two_specimens_may_share_an_accession_if_they_have_ids(project, load):
    load("image,patient,specimen,accession", "a.png,P1,left,A1", "b.png,P1,right,A1")
    with pytest.raises(UserError, match="several specimens"):
        load("accession,outcome", "A1,positive")
    load("accession,specimen,outcome", "A1,right,positive")
    assert column(project, "outcome") == ["", "positive"]


def test_a_follow_up_that_came_first_joins_its_case(project, load):
    load("image,patient", "a.png,P1")
    assert "no such specimen" in load("patient,accession,outcome", "P1,A1,positive").warnings[0]
    load("image,patient,accession", "a.png,P1,A1")
    assert project.details().cases_with_accession("A1") == [("P1", "")]
    assert project.details().specimen(("P1", "")).outcome == "positive"


def test_a_case_that_gets_an_id_takes_its_details_along(project, load):
    load("image,patient,accession,outcome", "a.png,P1,A1,positive")
    load("image,patient,specimen,accession", "a.png,P1,first,A1")
    assert project.details().cases_with_accession("A1") == [("P1", "first")]
    assert project.details().specimen(("P1", "first")).outcome == "positive"


def test_several_accessions_split_an_open_case_and_that_is_said(project, load):
    load("image,patient", "a.png,P1", "b.png,P1")
    (warning,) = load("image,patient,accession", "a.png,P1,A1", "b.png,P1,A2").warnings
    assert "row 3 has left its case" in warning
    assert cases(project) == {"a": ("P1", ""), "b": ("P1", "A2")}


def test_an_earlier_specimens_follow_up_never_falls_to_todays_case(project, load):
    load("image,patient", "a.png,P1")
    (problem,) = load("image,patient,outcome", "a.png,P1,", ",P1,positive").problems
    assert "meant in row 3" in problem
    assert project.details() == Details()


def test_cancelling_while_details_are_recorded_changes_nothing(project, tmp_path):
    patients = table(tmp_path / "t.csv", "image,patient,accession,name", "a.png,P1,A1,MARKER")
    before = project.snapshot()
    work = import_paths(project, [patients], ImportOptions(), "Reader A")
    next(event for event in work if event == Progress("Recording the specimens", 0, 1))
    work.close()
    assert project.snapshot() == before


def test_follow_up_goes_in_after_the_patients_table(project, tmp_path):
    follow_up = table(tmp_path / "follow-up.csv", "accession,outcome", "A1,positive", "A9,negative")
    patients = table(tmp_path / "patients.csv", "image,patient,accession", "a.png,P1,A1")
    (problem,) = bring_in(project, follow_up, patients_table=patients).problems
    assert "row 3 were left out" in problem
    assert column(project, "outcome") == ["positive"]


def test_rows_with_neither_image_nor_accession(project, load):
    load("image,patient", "a.png,P1", "b.png,P2")
    report = load("patient,collected,reported,outcome", "P1,,,positive", "P2,2023-10-13,AUC,", "P1,,HGUC,")
    assert "meant in row 4" in report.problems[0]
    assert project.details().specimens == {
        ("P1", ""): Specimen(outcome="positive"),
        ("P2", "2023-10-13"): Specimen(collected=date(2023, 10, 13), reported="auc"),
    }


@pytest.mark.parametrize(
    "lines",
    [
        ["image,patient,name", "a.png,P1,a"],
        ["image,patient,name", "a.png,P1,scan 12.tif"],
        ["image,x,y,patient,name,accession", "a.png,5,5,P1,nucleus,A1"],
    ],
)
def test_a_name_that_is_not_a_persons_is_not_read(project, load, lines):
    report = load(*lines)
    assert cases(project) == {"a": ("P1", "")}
    assert project.details() == Details()
    assert 'not read: "name"' in report.warnings[0]


def test_images_under_an_unknown_heading_are_not_taken_for_earlier_specimens(load):
    (problem,) = load("scan,patient,outcome", "a.png,P1,positive").problems
    assert 'If "scan" names the images' in problem


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Urine, catheterized", "catheterised"),
        ("BLADDER WASHINGS", "washing"),
        ("upper-right", "upper-right"),
        ("Renal pelvis (L) catheter", "upper-left"),
        ("Ileal conduit urine", "conduit"),
        ("upper tract", None),
        ("peritoneal washing", None),
        ("urine", None),
    ],
)
def test_specimen_types(text, expected):
    assert read_specimen_type(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Negative for high grade urothelial carcinoma", "nhguc"),
        ("AUC - Atypical urothelial cells", "auc"),
        ("Non-diagnostic", "nondiagnostic"),
        ("HGUC?", None),
        ("Negative (HGUC)", None),
        ("positive", None),
    ],
)
def test_reported_categories(text, expected):
    assert read_category(text) == expected
