"""Tables as ImageJ, QuPath, detectors and spreadsheets write them, through the command line."""

import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import tifffile
from PIL import Image

from cytoreview.project.store import Project
from tests.support.small_projects import bring_in, marks, picture, table

CELLS = [(80, 60), (300, 90), (200, 220)]
LABELS = ["normal", "abnormal", "abnormal"]


def field():
    rows, columns = np.ogrid[:300, :400]
    pixels = np.full((300, 400, 3), 235, np.uint8)
    for x, y in CELLS:
        pixels[np.hypot(columns - x, rows - y) < 12] = (85, 50, 130)
    return pixels


@pytest.fixture(autouse=True)
def _field(run):
    Image.fromarray(field()).save("f.png")


def imagej_tiff(unit="micron", pixels_per_unit=4):
    tifffile.imwrite("f.tif", field(), imagej=True, resolution=(pixels_per_unit,) * 2, metadata={"unit": unit})


def cell_table(header, row):
    """`row` makes the text of one from a cell's x, y and label."""
    return table(Path("t.csv"), header, *(row(x, y, label) for (x, y), label in zip(CELLS, LABELS, strict=True)))


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("t.xlsx")
    return book


def stored():
    with Project(Path("p")) as project:
        return [(round(x), round(y), label) for _, x, y, label in marks(project)]


def expected(labels=LABELS):
    return [(*cell, label) for cell, label in zip(CELLS, labels, strict=True)]


def cases():
    with Project(Path("p")) as project:
        return [(image.patient, image.specimen) for image in project.images().values()]


def pictures(count):
    for number in range(count):
        picture(Path(f"in/{number}.png"), number)


@pytest.mark.parametrize(
    ("column", "text", "cause"),
    [
        ("patient", "4.02611E+12", "scientific notation"),
        ("patient", "4,02611E+12", "scientific notation"),
        ("patient", "4e+12", "scientific notation"),
        ("specimen", "2.4E11", "scientific notation"),
        ("image", "1.20E+04", "scientific notation"),
        ("patient", "03-Dec", "is a date"),
        ("patient", "Mar-24", "is a date"),
        ("patient", "#####", "cannot show"),
        ("specimen", "#BEZUG!", "formula"),
    ],
)
def test_ids_that_a_spreadsheet_destroyed_are_refused(run, column, text, cause):
    row = {"image": "f.png", "patient": "P1", "specimen": "S1", column: text}
    table(Path("t.csv"), ";".join(row), ";".join(row.values()))
    for command in ("import p f.png --patients t.csv", "inspect t.csv"):
        result = run(command)
        assert result.status == 1
        assert "row 2" in result.err and text in result.err and cause in result.err
    assert not any(patient for patient, _ in cases())


@pytest.mark.parametrize(
    ("value", "cause"),
    [(4026110000123450, "15 digits"), (4.02611000012345e18, "rounded"), (datetime.date(2026, 12, 3), "is a date")],
)
def test_ids_that_a_workbook_destroyed_are_refused(run, value, cause):
    workbook(["image", "patient"], ["f.png", value])
    result = run("import p f.png --patients t.xlsx")
    assert result.status == 1 and cause in result.err


def test_screening_refuses_rounded_ids_too(run, trained_project):
    table(Path("t.csv"), "image,patient", "f.png,4.02611E+12")
    (model,) = trained_project.glob("models/*.safetensors")
    result = run(f"screen f.png --model {model} --out out --patients t.csv")
    assert result.status == 1 and "scientific notation" in result.err


def test_true_ids_that_resemble_destroyed_ones_come_in_without_a_word(run):
    ids = ["12E3", "24E1234", "MAR-24", "3-12", "4026110000123450", "4026110000123457", "#12", "1.2.840", "E+12"]
    pictures(len(ids))
    table(Path("t.csv"), "image,patient,specimen", *(f"{n}.png,{each},2026-03-12" for n, each in enumerate(ids)))
    result = run("import p in --patients t.csv --mpp 0.25")
    assert result.status == 0 and "Warning" not in result.err
    assert cases() == [(each, "2026-03-12") for each in ids]


@pytest.mark.parametrize(
    ("row", "doubt"),
    [("4026110000000,S1", "rounded"), ("P1,03-Dec", "dates"), ("NA,S1", "no patient"), ("MÃ¼ller,S1", "garbled")],
)
def test_ids_that_may_be_destroyed_are_queried(run, row, doubt):
    table(Path("t.csv"), "image,patient,specimen", f"f.png,{row}")
    result = run("import p f.png --patients t.csv")
    assert result.status == 0 and doubt in result.err and "row 2" in result.err


@pytest.mark.parametrize("heading", ["class", "Classification", "Category", "className", "diagnosis", "Type"])
def test_labels_under_another_heading(run, heading):
    cell_table(f"image,x,y,{heading}", lambda x, y, label: f"f.png,{x},{y},{label}")
    assert run("import p f.png t.csv").status == 0
    assert stored() == expected()


def test_labels_in_a_column_that_is_not_read_are_pointed_out(run):
    cell_table("image,x,y,type,Befund", lambda x, y, label: f"f.png,{x},{y},point,{label}")
    result = run("import p f.png t.csv")
    assert result.status == 0 and stored() == expected([None] * 3)
    assert '"Befund" holds labels' in result.err and '"type" holds none' in result.err


def test_a_patients_diagnosis_labels_no_cell_and_unread_columns_are_named(run):
    table(Path("t.csv"), "image,Patient ID,diagnosis,ward,empty,", "f.png,P1,suspicious,4,,note")
    result = run("import p f.png t.csv")
    assert (result.status, cases(), stored()) == (0, [("P1", None)], [])
    assert 'not read: "diagnosis", "ward" and column F (no heading).' in result.err


def test_our_own_export_comes_back_without_a_word(run, trained_project):
    assert run(f"export {trained_project} out.csv").status == 0
    result = run(f"import {trained_project} out.csv")
    assert result.status == 0 and "Warning" not in result.err


def test_every_sheet_that_is_not_read_is_named(run):
    book = workbook(["image", "patient"], ["f.png", "P1"])
    book.create_sheet("Notes").append(["Ask the ward"])
    book.create_sheet("Old").append(["image", "patient"])
    book["Old"].sheet_state = "hidden"
    book.create_sheet("Blank")
    book.save("t.xlsx")
    result = run("import p f.png --patients t.xlsx")
    assert result.status == 0
    assert '"Notes"' in result.err and '"Old" is hidden' in result.err and "Blank" not in result.err


def test_rows_sorted_above_the_header_are_named(run):
    table(Path("t.csv"), "f.png,P1", "image,patient", "z.png,P2")
    assert "above the header were left out: 1" in run("inspect t.csv").err


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (" ,Label,Area,Mean,X,Y", "1,f.tif,38.5,84.2,{x},{y}"),
        (" ,Image,Area,Mean,X,Y", "1,f.tif,38.5,84.2,{x},{y}"),
        (" ,Image,Label,Area,X,Y", "1,f.tif,f.tif:0060-0080,38.5,{x},{y}"),
        (" ,Image,X,Y", "1,f.tif,{x},{y}"),
        (" ,label,area,mean,x,y", "1,f.tif - f.tif #1:0060-0080,38.5,84.2,{x},{y}"),
        ("LABEL,xm,ym", "f.tif,{x},{y}"),
        ("Label,XM,YM,Slice", "f.tif:0001-0060:c:1/3,{x},{y},1"),
        (" ,Label,BX,BY,Width,Height", "1,f.tif,{left},{top},{side},{side}"),
    ],
)
@pytest.mark.parametrize(("unit", "scale"), [("micron", 4), ("mm", 4000), ("nm", 0.004)])
def test_imagejs_results_are_in_the_unit_of_the_picture(run, header, row, unit, scale):
    imagej_tiff(unit, scale)

    def measured(x, y, _):
        return row.format(x=x / scale, y=y / scale, left=(x - 12) / scale, top=(y - 12) / scale, side=24 / scale)

    cell_table(header, measured)
    assert run("import p f.tif t.csv").status == 0
    assert stored() == expected([None] * 3)


@pytest.mark.parametrize(
    ("image", "scale", "unit"), [("f.tif", 1, "pixels"), ("f.png", 4, "µm"), ("f.png", 1, "pixels")]
)
def test_a_scale_that_was_set_or_removed_in_imagej_shows_in_the_picture(run, image, scale, unit):
    imagej_tiff()
    cell_table(" ,Label,Area,X,Y", lambda x, y, _: f"1,{image},9,{x / scale},{y / scale}")
    result = run(f"import p {image} t.csv --mpp 0.25")
    assert result.status == 0 and f"taken to be in {unit}" in result.err
    assert stored() == expected([None] * 3)


@pytest.mark.parametrize("name", ["Results.xls", "f.txt", "Results of f.csv"])
def test_imagejs_results_without_a_label_go_to_the_picture_beside_them(run, name):
    imagej_tiff()
    Path("in").mkdir()
    Path("f.tif").rename("in/f.tif")
    table(Path("in", name), " \tArea\tX\tY", *(f"1\t9\t{x / 4:.3f}\t{y / 4:.3f}" for x, y in CELLS))
    result = run("import p in")
    assert result.status == 0 and "all its rows went to f.tif" in result.err
    assert stored() == expected([None] * 3)


def test_imagejs_results_without_a_label_are_not_guessed_onto_one_of_two_pictures(run):
    imagej_tiff()
    table(Path("Results.csv"), " ,Area,X,Y", "1,9,20,15")
    result = run("import p f.tif Results.csv")
    assert result.status == 1 and "Display label" in result.err and stored() == []


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (" ,Label,X,Y", "1,f.png:{label}-7,{x},{y}"),
        (" ,Label,X,Y,Counter,Count", "1,f.png,{x},{y},{number},1"),
        ("Image,Type,Slice,X,Y,Value,C-pos,Z-pos", "f.png,{number},2,{x},{y},80,2,1"),
    ],
    ids=["ROI Manager", "multi-point tool", "Cell Counter"],
)
def test_the_classes_in_imagejs_results(project, header, row):
    path = cell_table(header, lambda x, y, label: row.format(x=x, y=y, label=label, number=LABELS.index(label)))
    names = {"Counter 0": "normal", "Counter 1": "abnormal", "0": "normal", "1": "abnormal"}
    assert bring_in(project, Path("f.png"), path, label_map=names).problems == []
    assert [each[1:] for each in marks(project)] == expected()


@pytest.mark.parametrize(("in_qupath", "in_project", "whose"), [(0.25, 0.26, "file's"), (0.5, 0.5, "project's")])
def test_qupaths_micrometres_go_by_the_pixel_size_that_qupath_had(run, in_qupath, in_project, whose):
    imagej_tiff()
    header = "Image,Classification,Centroid X µm,Centroid Y µm"
    cell_table(header, lambda x, y, label: f"f.tif - Series 0,{label},{x * in_qupath},{y * in_qupath}")
    result = run(f"import p f.tif t.csv --mpp {in_project}")
    assert result.status == 0 and f"converted with the {whose}" in result.err
    assert stored() == expected()


def test_imagejs_slices_count_from_one(run):
    stack = np.stack([field(), field() // 2])
    tifffile.imwrite("f.tif", stack, imagej=True, metadata={"axes": "ZYXS"})
    table(Path("t.csv"), " ,Label,X,Y,Slice", "1,f.tif:2,80,60,2")
    assert run("import p f.tif t.csv").status == 0
    with Project(Path("p")) as project:
        assert [cell.plane for cell in project.snapshot().cells.values()] == [1]


@pytest.mark.parametrize(
    ("header", "numbers"),
    [
        ("image,xmin,ymin,xmax,ymax", lambda x, y: (x - 14, y - 15, x + 14, y + 15)),
        ("image,x_min,x_max,y_min,y_max", lambda x, y: (x - 14, x + 14, y - 15, y + 15)),
        ("image,x1,y1,x2,y2", lambda x, y: (x - 14, y - 15, x + 14, y + 15)),
        ("filename,width,height,xmin,ymin,xmax,ymax", lambda x, y: (400, 300, x - 14, y - 15, x + 14, y + 15)),
        ("image,left,top,width,height", lambda x, y: (x - 14, y - 15, 28, 30)),
        ("image,bbox_x,bbox_y,bbox_w,bbox_h", lambda x, y: (x - 14, y - 15, 28, 30)),
        ("image,x,y,w,h", lambda x, y: (x - 14, y - 15, 28, 30)),
        ("image,x,y,w,h", lambda x, y: (x, y, 28, 30)),
        ("image,x,y,width,height", lambda x, y: (x, y, 400, 300)),
        ("image,x,y,w,h", lambda x, y: (x / 400, y / 300, 0.07, 0.1)),
        ("image,x_center,y_center,width,height", lambda x, y: (x / 400, y / 300, 0.07, 0.1)),
        ("image,xmin,ymin,xmax,ymax", lambda x, y: (x / 400 - 0.03, y / 300 - 0.05, x / 400 + 0.03, y / 300 + 0.05)),
        ("image,x,y,x2,y2", lambda x, y: (x - 14, y - 15, x + 14, y + 15)),
        ("image,x (µm),y (µm),width,height", lambda x, y: (x / 4 - 4, y / 4 - 4, 8, 8)),
        ("image,x in µm,y in µm", lambda x, y: (x / 4, y / 4)),
        ("image,x,y,unit", lambda x, y: (x / 4, y / 4, "µm")),
        ("image,X (px),Y (px)", lambda x, y: (x, y)),
        ("image,x_um,y_um", lambda x, y: (x / 4, y / 4)),
        ("image,x [mm],y [mm]", lambda x, y: (x / 4000, y / 4000)),
        ("image,x (%),y (%)", lambda x, y: (x / 4, y / 3)),
    ],
)
def test_boxes_and_units_give_the_cells_centres(run, header, numbers):
    cell_table(f"{header},label", lambda x, y, label: ",".join(map(str, ["f.png", *numbers(x, y), label])))
    assert run("import p f.png t.csv --mpp 0.25").status == 0
    assert stored() == expected()


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        ("xmin,ymin,xmax,ymax", "5,5,390,290", "most of the picture"),
        ("xmin,ymin,xmax,ymax", "66,46,28,28", "a width and a height"),
        ("width,height,xmin,ymin,xmax,ymax", "800,600,66,46,94,74", "800 by 600"),
        ("bbox_x,bbox_y,bbox_width,bbox_height,image_width,image_height", "66,46,28,28,800,600", "800 by 600"),
        ("Area1,X1,Y1,Area2,X2,Y2", "9,80,60,9,300,90", "look like positions"),
        ("x1,y1,x2,y2,x3,y3", "66,46,94,46,80,74", "look like positions"),
        ("Centroid X µm,Centroid Y µm", "20,15", "pixel size of f.png is unknown"),
        ("x,y", "-80,-60", "outside"),
    ],
)
def test_inspect_and_import_agree_on_a_table_that_gives_no_cell(run, header, row, cause):
    table(Path("t.csv"), f"image,{header},label", f"f.png,{row},normal")
    for command in ("import p f.png t.csv", "inspect t.csv"):
        result = run(command)
        assert result.status == 1 and cause in result.err
    assert stored() == []


def test_a_column_of_several_units_stops_the_table(run):
    table(Path("t.csv"), "image,x,y,unit", "f.png,80,60,px", "f.png,75,22.5,µm")
    assert "several units" in run("import p f.png t.csv --mpp 0.25").err
    assert stored() == []


def test_a_detectors_boxes_come_in_unlabelled(run):
    table(Path("t.csv"), "image,xmin,ymin,xmax,ymax,confidence,class", "f.png,66,46,94,74,0.9,abnormal")
    assert "prediction" in run("import p f.png t.csv").err
    assert stored() == [(80, 60, None)]


@pytest.mark.parametrize(("unit", "scale"), [("µm", 4), ("px", 1)])
@pytest.mark.parametrize(
    ("header", "cell", "region"),
    [
        (
            "Object type,Name,Classification,Parent,ROI",
            "Cell,,{},Annotation,Polygon",
            "Annotation,,abnormal,Image,Rectangle",
        ),
        ("Name,Class,Parent,ROI,Num Detections", "{0},{0},Tumor,Polygon,", "Tumor,Tumor,Image,Polygon,3"),
        ("Object type,Classification,Parent,Num Detections", "Annotation,{},Annotation,0", "Annotation,,Image,0"),
        ("Object type,Classification,Parent,ROI", "Annotation,{},Image,Ellipse", "Tile,abnormal,Image,Rectangle"),
    ],
)
def test_qupaths_measurements_without_their_regions(run, header, cell, region, unit, scale):
    imagej_tiff()
    header = f"Image,{header},Centroid X {unit},Centroid Y {unit}"
    path = cell_table(header, lambda x, y, label: f"f.tif - Series 1,{cell.format(label)},{x / scale},{y / scale}")
    table(path, path.read_text("utf-8") + f"f.tif - Series 1,{region},50,37")
    result = run("import p f.tif t.csv")
    assert result.status == 0 and "row 5" in result.err
    assert stored() == expected()


def test_qupath_counts_from_the_scanned_area(run):
    run("import p f.png")
    with Project(Path("p")) as project, project.database.writing():
        project.database.execute("UPDATE images SET bounds_left = 30, bounds_top = 20")
    header = "Image,Class,ROI,Centroid X px,Centroid Y px"
    cell_table(header, lambda x, y, label: f"f.png,{label},Polygon,{x - 30},{y - 20}")
    assert run("import p t.csv").status == 0
    assert stored() == expected()


@pytest.mark.parametrize(
    ("header", "flag"),
    [("image,label,note,x,y", "--frame stored"), ("Image,Class,ROI,Centroid X px,Centroid Y px", "")],
)
def test_positions_on_a_photograph_as_it_is_stored(run, header, flag):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(field())).save("f.jpg", exif=exif)
    cell_table(header, lambda x, y, label: f"f.jpg,{label},Polygon,{y},{400 - x}")
    result = run(f"import p f.jpg t.csv {flag}")
    assert result.status == 0 and "EXIF" not in result.err
    assert stored() == expected()
    cell_table("image,x,y", lambda x, y, _: f"f.jpg,{x},{y}")
    assert "EXIF" in run("import p t.csv").err


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("windows-1250", ["Wiśniewski", "Dąbrowski", "Kozłowski", "Zając"]),
        ("windows-1251", ["Иванов", "Петрова", "Сидоров", "Кузнецов"]),
        ("windows-1252", ["García", "Muñoz", "Pérez", "Ibáñez"]),
        ("windows-1252", ["Lefèvre", "Hélène", "Søren", "Niccolò"]),
    ],
)
def test_an_old_encoding_is_recognised_and_named(run, encoding, names):
    pictures(len(names))
    rows = [f"{number}.png,{name}" for number, name in enumerate(names)]
    Path("t.csv").write_text("\n".join(["image,patient", *rows]), encoding)
    result = run("import p in --patients t.csv")
    assert [patient for patient, _ in cases()] == names
    assert result.status == 0 and f"read as {encoding.title()}" in result.err and names[0] in result.err


@pytest.mark.parametrize("saved_as", ["windows-1251", "utf-8", "utf-16"])
def test_a_named_encoding_holds_for_all_but_unicode(run, saved_as):
    Path("t.csv").write_text("image,patient\nf.png,П-01\n", saved_as)
    result = run("import p f.png --patients t.csv --encoding windows-1251")
    assert cases() == [("П-01", None)] and "encoding" not in result.err


def test_two_specimens_for_one_image_are_reported(run):
    table(Path("t.csv"), "image,patient,specimen", "f.png,P1,", "f.png,P1,S1", "f.png,P1,S2")
    result = run("import p f.png --patients t.csv")
    assert result.status == 1 and 'row 4: the picture f.png is given to specimen "S2"' in result.err
    assert cases() == [("P1", "S1")]


def test_changed_specimens_and_joined_patients_are_told(run):
    pictures(4)

    def assign(*rows):
        table(Path("t.csv"), "image,patient,specimen", *(f"{number}.png,{row}" for number, row in enumerate(rows)))
        return run("import p in --patients t.csv").err

    assign("A,1", "B,1", "C,1", "D,1")
    assert "joined" not in assign("B,1", "A,1", "C,1", "D,1")
    message = assign("C,1", "C,1", "C,1", "D,2")
    assert "joined the images of 3 patients" in message
    assert 'changed the specimen of 3.png (from "1" to "2")' in message


def test_two_tables_that_disagree_on_a_patient_are_told(run):
    table(Path("a.csv"), "image,x,y,patient", "f.png,80,60,P1")
    table(Path("b.csv"), "image,patient", "f.png,P2")
    assert 'from "P1" to "P2"' in run("import p f.png a.csv --patients b.csv").err
