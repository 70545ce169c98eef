"""Files that say two things about a label or a picture, or say it in an unusual place."""

import base64
import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from cytoreview.imaging.opening import open_image
from tests.support.drawn_annotations import (
    CELLS,
    PIXELS,
    cells_of,
    circle,
    feature,
    field,
    labelme,
    rectangle,
    says,
    three_cells,
    written,
)
from tests.support.small_projects import bring_in, marks, picture, table

BOX = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format


@pytest.fixture
def drawn(project, tmp_path):
    """Imports a file that was drawn on the field."""

    def bring(content, name="a.json", **options):
        return bring_in(project, field(tmp_path / "a.png"), written(tmp_path / name, content), **options)

    return bring


def label_studio(*labels, further=None, **result):
    region = {"id": "r", "value": {"x": 20, "y": 20, "keypointlabels": labels}, **result}
    results = [region, {"id": "r", "value": further}] if further else [region]
    return [{"data": {"image": "a.png"}, "annotations": [{"result": results}]}]


def coco(*objects, images=((1, "a.png"),), categories=((1, "normal"),)):
    return {
        "images": [{"id": key, "file_name": name} for key, name in images],
        "categories": [{"id": key, "name": name} for key, name in categories],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [70, 50, 20, 20], **each} for each in objects],
    }


def labelme_point(label, **others):
    return {"shapes": [{"label": label, "shape_type": "point", "points": [[80, 60]], **others}]}


def geojson(**properties):
    return [{"type": "Feature", "geometry": {"type": "Point", "coordinates": [80, 60]}, "properties": properties}]


def voc(inside):
    return f"<annotation><object><name>normal</name>{BOX(70, 50, 90, 70)}{inside}</object></annotation>"


VOC_ATTRIBUTE = "<attributes><attribute><name>grade</name><value>atypical</value></attribute></attributes>"


@pytest.mark.parametrize(
    ("document", "label", "warning"),
    [
        (label_studio("normal", "abnormal"), None, 'disagree: 1 object (a.json object 1: "normal" and "abnormal")'),
        (label_studio("abnormal", "high-grade"), "high-grade", ""),
        (label_studio("cell", "normal"), "normal", ""),
        (label_studio("normal", "HGUC"), "normal", '"HGUC" came in as "normal"'),
        (label_studio("normal", further={"choices": ["atypical"]}), "normal", '"normal" against "atypical"'),
        (label_studio("cell", further={"choices": ["atypical", "suspicious"]}), None, "disagree"),
        (label_studio(further={"taxonomy": [["abnormal", "atypical"]]}), "atypical", ""),
        (labelme_point("cell", flags={"normal": True, "abnormal": True}), None, "disagree"),
        (labelme_point("HGUC", flags={"normal": True, "abnormal": False}), "normal", '"HGUC" came in as'),
        (coco({"attributes": {"diagnosis": "abnormal"}}), "normal", '"normal" against "abnormal"'),
        (coco({"attributes": {"abnormal": True}}), "normal", "against"),
        (coco({"attributes": {"predicted": "abnormal", "abnormal": False}}), "normal", ""),
        (coco({"attributes": {"grade": "atypical"}}, categories=[(1, "cell")]), "atypical", ""),
        (voc(VOC_ATTRIBUTE), "normal", "against"),
        (geojson(label="abnormal"), "abnormal", ""),
        (geojson(name="Abnormal 12", label=12), "abnormal", ""),
        (geojson(name="abnormal", classification={"name": "normal"}), "normal", "against"),
        (geojson(name="HGUC"), None, 'No object in a.json has a class, so those cells came in unlabelled. If "HGUC"'),
        (geojson(label="abnormal", score=0.9), None, "prediction"),
        (labelme_point("abnormal", score=0.9), None, "prediction"),
        (labelme_point("abnormal", description='{"score": 0.9, "text": "cell"}'), None, "prediction"),
        (labelme_point("abnormal", score=None), "abnormal", ""),
        (coco({"score": None}), "normal", ""),
        (voc("<confidence>0.8</confidence>"), None, "prediction"),
        (label_studio("normal", score=0.9, origin="prediction"), None, "prediction"),
        (label_studio("normal", score=0.9, origin="prediction-changed"), "normal", ""),
    ],
)
def test_the_label_is_right_or_the_doubt_is_named(project, drawn, document, label, warning):
    report = drawn(document, "a.xml" if isinstance(document, str) else "a.json")
    assert (cells_of(project), report.problems) == ([(80, 60, label)], [])
    told = [each for each in report.warnings if "pixel size" not in each and "patient id" not in each]
    assert [warning in each for each in told] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("label_map", "cells"), [({"normal: abnormal": "atypical"}, [(80, 60, "atypical")]), ({"abnormal": "skip"}, [])]
)
def test_a_map_settles_several_labels(project, drawn, label_map, cells):
    assert not says(drawn(label_studio("normal", "abnormal"), label_map=label_map), "a.json")
    assert cells_of(project) == cells


@pytest.mark.parametrize("other", ["data.yaml", "labels/data.yaml", "labels/obj.names"])
def test_yolo_takes_neither_of_two_lists_that_disagree(project, drawn, tmp_path, other):
    written(tmp_path / "labels/classes.txt", "normal\nabnormal\n")
    written(tmp_path / other, "names: [abnormal, normal]" if other.endswith("yaml") else "abnormal\nnormal")
    report = drawn("1 0.2 0.2 0.05 0.05", "labels/a.txt")
    assert cells_of(project) == [(80, 60, None)]
    assert report.problems and says(report, "classes.txt and", other.removeprefix("labels/"), "disagree")


def test_yolos_lists_may_differ_in_spelling(project, drawn, tmp_path):
    written(tmp_path / "classes.txt", "\nnormal\nHigh grade\n")
    written(tmp_path / "data.yaml", "names: [normal, high-grade, atypical]")
    written(tmp_path / "coco.yaml", "names: [person, bicycle]")
    drawn("1 0.2 0.2 0.05 0.05", "a.txt")
    assert cells_of(project) == [(80, 60, "high-grade")]


def naming(path, image):
    if path.suffix == ".json":
        return written(path, labelme(("normal", "point", [[30, 20]])) | {"imagePath": image})
    item = f"<object><name>normal</name>{BOX(25, 15, 35, 25)}</object>"
    return written(path, f"<annotation><filename>{image}</filename>{item}</annotation>")


@pytest.mark.parametrize("name", ["images/a.json", "images/a.xml", "annotations/a.xml"])
def test_a_renamed_file_goes_to_the_picture_of_its_own_name(project, tmp_path, name):
    picture(tmp_path / "set/images/a.png", 0)
    picture(tmp_path / "set/images/b.png", 1)
    naming(tmp_path / "set" / name, "b.png")
    report = bring_in(project, tmp_path / "set")
    assert marks(project) == [("a.png", 30, 20, "normal")]
    assert says(report, "to a.png instead of b.png")


def test_a_renamed_file_brings_its_own_picture(project, tmp_path):
    picture(tmp_path / "a.png", 0)
    picture(tmp_path / "b.png", 1)
    assert bring_in(project, naming(tmp_path / "a.json", "b.png")).images == 1
    assert marks(project) == [("a.png", 30, 20, "normal")]


def test_a_copied_folder_keeps_its_marks(project, tmp_path):
    picture(tmp_path / "set/first/1.png", 0)
    picture(tmp_path / "set/second/1.png", 1)
    naming(tmp_path / "set/second/1.json", "../first/1.png")
    bring_in(project, tmp_path / "set")
    assert marks(project) == [("second/1.png", 30, 20, "normal")]


def test_a_file_far_from_both_pictures_needs_to_be_told(project, tmp_path):
    bring_in(project, picture(tmp_path / "far/away/a.png", 0), picture(tmp_path / "far/away/b.png", 1))
    file = naming(tmp_path / "a.xml", "b.png")
    (problem,) = bring_in(project, file).problems
    assert "names the picture b.png, but has the name of a.png" in problem and not marks(project)
    bring_in(project, file, image="b.png")
    assert marks(project) == [("b.png", 30, 20, "normal")]


@pytest.mark.parametrize(("embedded", "count"), [(PIXELS, 1), (PIXELS[::-1], 0)])
def test_an_embedded_picture_shows_whether_the_name_is_stale(project, drawn, embedded, count):
    jpeg = io.BytesIO()
    Image.fromarray(embedded).save(jpeg, "JPEG")
    stated = {"imagePath": "a.png", "imageData": base64.b64encode(jpeg.getvalue()).decode()}
    report = drawn(labelme_point("normal") | stated, "renamed.json")
    assert len(cells_of(project)) == count
    assert any("which is not a.png" in each for each in report.problems) == (count == 0)


def test_cocos_images_that_share_an_id_get_no_marks(project, drawn, tmp_path):
    picture(tmp_path / "b.png", 0, 400, 300)
    document = coco({}, {"image_id": 2}, images=[(1, "b.png"), (1, "c.png"), (2, "a.png"), (2, "a.png")])
    (problem,) = drawn(document).problems
    assert "1 (b.png and c.png)" in problem
    assert marks(project) == [("a.png", 80, 60, "normal")]


def test_cocos_categories_that_share_an_id_give_no_label(project, drawn):
    (problem,) = drawn(coco({}, categories=[(1, "normal"), (1, "abnormal")])).problems
    assert "1 (abnormal and normal)" in problem
    assert cells_of(project) == [(80, 60, None)]


def test_cocos_other_repeats_lose_nothing_and_are_named(project, drawn):
    second = {"id": 7, "image_id": 2, "bbox": [290, 80, 20, 20]}
    report = drawn(coco({"id": 7}, second, images=[(1, "a.png"), (2, "a.png")]))
    assert says(report, "annotation id 7") and says(report, "a.png under more than one id")
    assert len(cells_of(project)) == 2


@pytest.mark.parametrize("is_alone", [True, False])
def test_a_region_around_nothing_is_no_cell(project, drawn, is_alone):
    cells = [] if is_alone else [feature(circle(x, y, 40)) for x, y in CELLS]
    report = drawn([feature(rectangle(255, 155, 395, 295)), *cells])
    assert cells_of(project) == ([] if is_alone else three_cells())
    assert says(report, "a.json", "around empty background", "object 1")


def test_nor_is_such_a_box_in_a_table(project, drawn):
    report = drawn("image,xmin,ymin,xmax,ymax\na.png,40,20,120,100\na.png,255,155,395,295\n", "boxes.csv")
    assert cells_of(project) == [(80, 60, None)]
    assert says(report, "around empty background", "row 3")


def test_boxes_that_all_miss_their_cells_are_misplaced_and_no_regions(drawn):
    report = drawn([feature(circle(x, 300 - y, 33)) for x, y in CELLS])
    assert says(report, "y counts from the bottom") and not says(report, "taken for regions")


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("label,centroid-0,centroid-1", "on which image"),
        ("area,centroid-0,centroid-1", "on which image"),
        ("label,x,y", "on which image"),
        ("Area,XM,YM", "Display label"),
        ("image,row,col", '"x" and "y"'),
    ],
)
def test_a_table_of_cells_in_a_folder_is_refused_for_what_it_lacks(project, tmp_path, header, cause):
    field(tmp_path / "set/a.png")
    table(tmp_path / "set/cells.csv", header, "1,60,80")
    report = bring_in(project, tmp_path / "set")
    (problem,) = report.problems
    assert "cells.csv" in problem and cause in problem and not report.left_out


@pytest.mark.parametrize("class_column", ["class", "remark"])
def test_regionprops_gives_rows_before_columns_and_numbers_its_objects(project, drawn, class_column):
    rows = [f"a.png,{number:.1f},{y},{x},abnormal" for number, (x, y) in enumerate(CELLS, 1)]
    report = drawn("\n".join([f"image,label,centroid-0,centroid-1,{class_column}", *rows]), "cells.csv")
    assert (cells_of(project), report.problems) == (three_cells("abnormal" if class_column == "class" else None), [])


def test_a_row_of_units_belongs_to_the_header(project, drawn):
    report = drawn("image,x,y,label\n,[µm],[µm],\na.png,20,15,normal\n", "cells.csv", mpp=0.25)
    assert (cells_of(project), report.problems) == ([(80, 60, "normal")], [])


@pytest.mark.parametrize("name", ["a.json", "a.xml"])
def test_the_empty_file_of_a_failed_export_is_a_problem(project, tmp_path, name):
    field(tmp_path / "set/a.png")
    written(tmp_path / "set" / name, "")
    (problem,) = bring_in(project, tmp_path / "set").problems
    assert f"{name} is empty" in problem


def test_imagejs_slices_that_are_labelled_as_colours_are_one_picture(tmp_path):
    stack = np.moveaxis(PIXELS[..., ::-1], 2, 0)
    metadata = {"axes": "ZYX", "Labels": ["Blue", "Green", "Red"]}
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata=metadata)
    image = open_image(tmp_path / "a.tif")
    assert (image.depth, image.left_out) == (1, ())
    np.testing.assert_array_equal(image.read_region(0, 0, 400, 300), PIXELS)


@pytest.mark.parametrize("options", [{"imagej": True, "metadata": {"axes": "ZYX"}}, {"photometric": "minisblack"}])
def test_three_grey_pages_that_may_be_colours_get_a_warning(project, tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(PIXELS, 2, 0), **options)
    assert says(bring_in(project, tmp_path / "a.tif"), "a.tif", "three grey pictures")
