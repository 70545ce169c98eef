"""CVAT, Label Studio, ImageJ and NDP.view."""

import math
import zipfile

import numpy as np
import pytest
import tifffile
from roifile import ROI_SUBTYPE, ROI_TYPE, ImagejRoi, roiwrite

from cytoreview.project.labels import LabelScheme
from cytoreview.project.store import Project
from cytoreview.workflows.importing.inspection import inspect_file
from tests.support.drawn_annotations import (
    CELLS,
    PIXELS,
    cells_of,
    circle,
    field,
    rectangle,
    says,
    three_cells,
    written,
)
from tests.support.drawn_slides import ome_pyramid
from tests.support.small_projects import bring_in, marks, picture

ONE_CELL = [(80, 60, "abnormal")]


def cvat(*shapes):
    image = f'<image id="0" name="a.png" width="400" height="300">{"".join(shapes)}</image>'
    return f"<annotations><version>1.1</version>{image}</annotations>"


@pytest.mark.parametrize(
    "shapes",
    [
        '<box label="abnormal" xtl="66" ytl="50" xbr="94" ybr="70" rotation="35"/>',
        '<ellipse label="abnormal" cx="80" cy="60" rx="14" ry="9" rotation="10"/>',
        '<polygon label="abnormal" points="70,50;90,50;90,70;70,70"/>',
        '<polyline label="abnormal" points="70,50;90,50;90,70;70,70;70,52"/>',
        '<mask label="abnormal" rle="5, 2, 2, 2, 1" left="78" top="58" width="4" height="3"/>',
        '<skeleton label="abnormal"><points label="rim" points="99,60"/><points label="nucleus" points="80,60"/>'
        "</skeleton>",
        '<box label="abnormal" xtl="60" ytl="40" xbr="120" ybr="90" group_id="3"/>'
        '<points label="N" points="80,60" group_id="3"/>',
        '<points label="cell" points="80,60"><attribute name="grade">Abnormal</attribute></points>',
    ],
)
def test_cvats_shapes(project, tmp_path, shapes):
    field(tmp_path / "a.png")
    assert bring_in(project, written(tmp_path / "annotations.xml", cvat(shapes))).problems == []
    assert cells_of(project) == ONE_CELL


def test_cvats_regions_lines_tags_and_predictions(project, tmp_path):
    field(tmp_path / "a.png")
    document = cvat(
        '<box label="normal" xtl="40" ytl="20" xbr="340" ybr="130"/><polyline label="normal" points="9,280;99,280"/>',
        '<tag label="abnormal"/><points label="abnormal" source="auto" points="80,60;300,90;200,220"/>',
    )
    report = bring_in(project, written(tmp_path / "annotations.xml", document))
    assert cells_of(project) == three_cells(None)
    assert says(report, "around cells", "object 1") and says(report, "lines", "object 2")
    assert says(report, "tags", "object 3")


def test_cvats_tracks_are_refused_with_the_way_out(project, tmp_path):
    path = written(tmp_path / "a.xml", '<annotations><track label="normal"><box frame="0"/></track></annotations>')
    assert "CVAT for images" in bring_in(project, path).problems[0]


def test_cvats_zip(project, tmp_path):
    field(tmp_path / "in/a.png")
    with zipfile.ZipFile(tmp_path / "in/job_7.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("annotations.xml", cvat('<points label="abnormal" points="80,60"/>'))
    assert bring_in(project, tmp_path / "in").problems == []
    assert cells_of(project) == ONE_CELL


def test_namesakes_in_cvats_subsets_keep_their_own_marks(project, tmp_path):
    images = [
        f'<image name="a.png" subset="{subset}"><points label="normal" points="{at}"/></image>'
        for subset, at in (("Train", "80,60"), ("Test", "30,20"))
    ]
    path = written(tmp_path / "export/annotations.xml", f"<annotations>{''.join(images)}</annotations>")
    assert "Train/a.png" in bring_in(project, field(tmp_path / "a.png"), path).problems[0]
    assert cells_of(project) == []
    field(tmp_path / "export/images/Train/a.png")
    picture(tmp_path / "export/images/Test/a.png", 0)
    assert bring_in(project, tmp_path / "export").problems == []
    snapshot = project.snapshot()
    assert {(snapshot.images[each.image_id].width, each.x) for each in snapshot.cells.values()} == {(400, 80), (60, 30)}


def result(label="abnormal", id=None, **value):
    return {"id": id, "original_width": 400, "original_height": 300, "value": {"labels": [label], **value}}


def task(*results, image="/data/upload/1/0a1b2c3d-a%20b.png", **others):
    return {"data": {"image": image}, "annotations": [{"result": list(results)}], **others}


def brushed(bitmap):
    """Runs of up to 65,536 values, each written as a repeat with the widest of four lengths."""
    values = np.repeat(bitmap.ravel() * 255, 4)
    bits = f"{len(values):032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    for run in np.split(values, np.flatnonzero(np.diff(values)) + 1):
        for start in range(0, len(run), 65536):
            bits += f"111{len(run[start : start + 65536]) - 1:016b}{run[0]:08b}"
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


@pytest.mark.parametrize(
    "document",
    [
        [task(result(x=16.5, y=46 / 3, width=7, height=28 / 3, rotation=0))],
        # 40 by 20 pixels, and a quarter turn about its first corner at 90, 40
        [task(result(x=22.5, y=40 / 3, width=10, height=20 / 3, rotation=90) | {"image_rotation": 90})],
        task(result(x=20, y=20, radiusX=4, radiusY=3, rotation=20), image="/data/local-files/?d=lab%5Ca%20b.png"),
        [task(result(points=[[x / 4, y / 3] for x, y in circle(80, 60, 14)]), image="s3://lab/a b.png")],
        [task(result("cell", "r", x=20, y=20, width=0.3), {"id": "r", "value": {"choices": ["abnormal"]}})],
        [{"image": "a b.png", "id": 1, "kp": [{"x": 20, "y": 20, "keypointlabels": ["abnormal"], **result()}]}],
        [task(result(x=20, y=20), image="/data/upload/1/0a1b2c3d-a_b.png")],
        {"result": [result(x=20, y=20)], "task": {"data": {"image": "s3://lab/a b.png"}}},
    ],
    ids=["rectangle", "turned", "ellipse", "polygon", "choice", "JSON-MIN", "renamed on upload", "target storage"],
)
def test_label_studios_shapes(project, tmp_path, document):
    assert bring_in(project, field(tmp_path / "a b.png"), written(tmp_path / "project.json", document)).problems == []
    assert cells_of(project) == ONE_CELL


def test_label_studios_brush_over_three_cells(project, tmp_path):
    bitmap = np.zeros((300, 400), int)
    for x, y in CELLS:
        bitmap[y - 9 : y + 9, x - 9 : x + 9] = 1
    document = [task(result(format="rle", rle=brushed(bitmap)))]
    bring_in(project, field(tmp_path / "a b.png"), written(tmp_path / "project.json", document))
    assert cells_of(project) == three_cells()


def test_of_label_studios_readings_one_is_taken_and_a_prediction_is_no_label(project, tmp_path):
    wrong = [result("normal", x=22, y=22)]
    readings = [{"result": wrong, "was_cancelled": True}, {"result": [result(x=20, y=20)]}, {"result": wrong}]
    predicted = {"data": {"image": "b.png"}, "predictions": [{"result": [{"value": {"x": 50, "y": 50}}]}]}
    predicted["predictions"][0]["result"][0]["value"]["keypointlabels"] = ["abnormal"]
    document = [task(annotations=readings, predictions=[17]), predicted]
    pictures = field(tmp_path / "a b.png"), picture(tmp_path / "b.png", 0)
    report = bring_in(project, *pictures, written(tmp_path / "project.json", document))
    assert marks(project) == [("a b.png", 80, 60, "abnormal"), ("b.png", 30, 20, None)]
    assert says(report, "cancelled", "object 1") and says(report, "further annotation", "object 3")


def test_json_min_gives_each_cell_once_although_two_readers_marked_it(project, tmp_path):
    def reading(number, x, label):
        point = {"x": x, "y": 20, "keypointlabels": [label], "original_width": 400, "original_height": 300}
        return {"image": "a.png", "id": 1, "annotation_id": number, "kp": [point]}

    path = written(tmp_path / "min.json", [reading(1, 20, "abnormal"), reading(2, 21, "normal")])
    report = bring_in(project, field(tmp_path / "a.png"), path)
    assert cells_of(project) == ONE_CELL and says(report, "further annotation", "object 2")


def test_two_uploads_of_one_name_are_not_put_on_one_picture(project, tmp_path):
    document = [task(result(x=20, y=20), image=f"/data/upload/1/{digit * 8}-a.png") for digit in "12"]
    report = bring_in(project, field(tmp_path / "a.png"), written(tmp_path / "project.json", document))
    assert cells_of(project) == [] and "11111111-a.png" in report.problems[0]


def cell_counter(name, slice_number=1):
    marker = f"<Marker><MarkerX>80</MarkerX><MarkerY>60</MarkerY><MarkerZ>{slice_number}</MarkerZ></Marker>"
    return (
        f"<CellCounter_Marker_File><Image_Properties><Image_Filename>{name}</Image_Filename></Image_Properties>"
        f"<Marker_Data><Marker_Type><Type>1</Type></Marker_Type><Marker_Type><Type>2</Type>{marker}</Marker_Type>"
        "</Marker_Data></CellCounter_Marker_File>"
    )


def selection(points, name, kind=ROI_TYPE.POLYGON, **others):
    roi = ImagejRoi.frompoints(np.array(points), name=name, **others)
    roi.roitype = kind
    return roi


def test_imagejs_slices_count_from_one(project, tmp_path):
    stack = ome_pyramid(tmp_path / "a.ome.tif", [PIXELS, PIXELS[::-1], PIXELS], factors=(2,))
    counted = written(tmp_path / "counted.xml", cell_counter("Counter Window - a.ome.tif", 3))
    selection(circle(300, 90, 12), "normal", z=1).tofile(tmp_path / "one.roi")
    report = bring_in(project, stack, counted, tmp_path / "one.roi", label_map={"Type 2": "abnormal"})
    cells = [(round(each.x), each.label, each.plane) for each in project.snapshot().cells.values()]
    assert (cells, report.problems) == ([(80, "abnormal", 2), (300, "normal", 1)], [])


@pytest.mark.parametrize(("depth", "slice_number", "plane"), [(1, 2, 0), (4, 4, 1), (4, 12, 3)])
def test_imagej_counts_each_channel_of_a_composite_as_a_slice(project, tmp_path, depth, slice_number, plane):
    channels = np.stack([np.moveaxis(PIXELS, 2, 0)] * depth)
    tifffile.imwrite(tmp_path / "a.tif", channels, imagej=True, metadata={"axes": "ZCYX", "mode": "composite"})
    written(tmp_path / "counted.xml", cell_counter("a.tif", slice_number))
    selection(circle(300, 90, 12), "normal", c=1, z=plane, t=0).tofile(tmp_path / "a.roi")
    paths = [tmp_path / name for name in ("a.tif", "counted.xml", "a.roi")]
    assert bring_in(project, *paths, label_map={"Type 2": "abnormal"}).problems == []
    assert [each.plane for each in project.snapshot().cells.values()] == [plane, plane]


@pytest.mark.parametrize("name", ["H&E.png", "H&amp;E.png"])
def test_the_cell_counter_does_not_escape_names(project, tmp_path, name):
    document = cell_counter(name).replace("<Type>2</Type>", "<Type>2</Type><Name>N/C <0.5</Name>")
    path = written(tmp_path / "counted.xml", document)
    report = bring_in(project, field(tmp_path / "H&E.png"), path, label_map={"N/C <0.5": "abnormal"})
    assert (cells_of(project), report.problems) == (ONE_CELL, [])


@pytest.mark.parametrize("name", ["RoiSet.zip", "a_RoiSet.zip", "a_rois.zip"])
def test_a_roi_set(project, tmp_path, name):
    field(tmp_path / "in/a.png")
    written(tmp_path / "in/another.xml", cvat())
    rois = [
        ImagejRoi(roitype=ROI_TYPE.OVAL, name="abnormal-1", left=66, top=46, right=94, bottom=74),
        ImagejRoi(roitype=ROI_TYPE.RECT, name="Abnormal 2", left=290, top=80, right=310, bottom=100),
        selection([[200, 220]], "0220-0200", ROI_TYPE.POINT),
        selection(rectangle(40, 20, 340, 130), "normal"),
        ImagejRoi(roitype=ROI_TYPE.LINE, name="ruler", x1=9, y1=280, x2=99, y2=280),
        ImagejRoi(roitype=ROI_TYPE.LINE, subtype=ROI_SUBTYPE.ARROW, name="look", x1=9, y1=180, x2=99, y2=180),
    ]
    roiwrite(tmp_path / "in" / name, rois)
    report = bring_in(project, tmp_path / "in")
    assert (cells_of(project), report.problems) == ([*ONE_CELL, (200, 220, None), (300, 90, "abnormal")], [])
    assert says(report, "around cells", "object 4") and says(report, "lines", "object 5")
    assert says(report, "arrows", "object 6")


def test_the_counters_of_the_multi_point_tool_are_classes(project, tmp_path):
    points = selection(CELLS, "0140-0190", ROI_TYPE.POINT)
    points.counters = np.array([0, 1, 1], np.uint8)
    points.counter_positions = np.zeros(3, np.uint32)
    points.tofile(tmp_path / "a.roi")
    names = {"Counter 0": "abnormal", "Counter 1": "normal"}
    bring_in(project, field(tmp_path / "a.png"), tmp_path / "a.roi", label_map=names)
    assert cells_of(project) == [*ONE_CELL, (200, 220, "normal"), (300, 90, "normal")]


def test_a_roi_set_is_not_guessed_onto_one_of_two_pictures_and_another_zip_is_none(project, tmp_path):
    field(tmp_path / "in/a.png")
    picture(tmp_path / "in/b.png", 0)
    roiwrite(tmp_path / "in/RoiSet.zip", [selection([[9, 9]], "normal", ROI_TYPE.POINT)])
    with zipfile.ZipFile(tmp_path / "in/letters.zip", "w") as archive:
        archive.writestr("letter.doc", "Dear")
    report = bring_in(project, tmp_path / "in")
    assert cells_of(project) == []
    assert any("RoiSet.zip" in each and "--image" in each for each in report.problems)
    assert "letters.zip" in " ".join(report.warnings + report.problems)


def ndpa(offset=(0, 0)):
    """On the field at 0.25 µm per pixel, whose centre lies so many nanometres from the slide's."""

    def at(x, y, end=""):
        return f"<x{end}>{(x - 200) * 250 + offset[0]:.0f}</x{end}><y{end}>{(y - 150) * 250 + offset[1]:.0f}</y{end}>"

    def outline(points):
        return "<closed>1</closed><pointlist>" + "".join(f"<point>{at(*p)}</point>" for p in points) + "</pointlist>"

    shapes = [
        ("pin", at(80, 60)),
        ("circle", at(300, 90) + "<radius>3500</radius>"),
        ("freehand", outline(circle(200, 220, 14))),
        ("freehand", outline(rectangle(40, 20, 340, 130))),
        ("linearmeasure", at(9, 280, 1) + at(99, 280, 2)),
        ("pointer", at(9, 180, 1) + at(99, 180, 2)),
    ]
    view = "<title>abnormal</title><coordformat>nanometers</coordformat><x>5</x><y>5</y>"
    views = [f'<ndpviewstate>{view}<annotation type="{k}">{body}</annotation></ndpviewstate>' for k, body in shapes]
    return f"<annotations>{''.join(views)}</annotations>"


def test_ndpa_needs_the_pixel_size_and_counts_from_the_middle(project, tmp_path):
    path = written(tmp_path / "a.ndpi.ndpa", ndpa())
    refused = bring_in(project, field(tmp_path / "a.png"), path)
    assert cells_of(project) == [] and "--mpp" in refused.problems[0]
    report = bring_in(project, tmp_path / "a.png", path, mpp=0.25)
    assert (cells_of(project), report.problems) == (three_cells(), [])
    assert says(report, "around cells", "object 4") and says(report, "rulers", "object 5")


def test_ndpa_honours_where_the_slide_was_scanned(project, tmp_path):
    offsets = [(65422, "i", 1, 12_000_000), (65423, "i", 1, -96_000)]
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, extratags=offsets)
    bring_in(project, tmp_path / "a.tif", written(tmp_path / "a.tif.ndpa", ndpa((12_000_000, -96_000))), mpp=0.25)
    assert cells_of(project) == three_cells()


def test_ndpa_on_a_real_ndpi(project, tmp_path, real_data):
    import openslide

    slide = real_data / "outside/ndpi/dapi.ndpi"
    with openslide.OpenSlide(slide) as opened:
        x, y = (int(opened.properties[f"hamamatsu.{axis}OffsetFromSlideCentre"]) for axis in "XY")
    pin = f'<annotation type="pin"><x>{x + 22818}</x><y>{y}</y></annotation>'
    path = written(tmp_path / "dapi.ndpi.ndpa", f"<annotations><ndpviewstate>{pin}</ndpviewstate></annotations>")
    bring_in(project, slide, path, mpp=0.25)  # which must not move the pin
    assert math.dist(cells_of(project)[0][:2], (3968 / 2 + 100, 4864 / 2)) < 1


def test_inspect_reads_them_all(tmp_path):
    selection([[9, 9]], "normal-3", ROI_TYPE.POINT).tofile(tmp_path / "a.roi")
    roiwrite(tmp_path / "RoiSet.zip", [selection([[9, 9]], "normal-3", ROI_TYPE.POINT)])
    expected = {
        written(tmp_path / "a.xml", cvat('<points label="normal" points="8,6"/>')): ("cvat", {"normal": 1}),
        written(tmp_path / "a.json", [task(result(x=9, y=9))]): ("labelstudio", {"abnormal": 1}),
        written(tmp_path / "b.xml", cell_counter("a.png")): ("cellcounter", {"Type 2": 1}),
        written(tmp_path / "a.ndpa", ndpa()): ("ndpa", {"abnormal": 6}),
        tmp_path / "a.roi": ("imagej", {"normal": 1}),
        tmp_path / "RoiSet.zip": ("imagej", {"normal": 1}),
    }
    for path, answer in expected.items():
        found = inspect_file(path)
        assert (found["format"], found["classes"]) == answer


def test_a_number_in_a_selections_name_is_part_of_the_class_if_the_project_says_so(tmp_path):
    names = ("grade 2", "grade-7", "grade")
    rois = [selection([at], name, ROI_TYPE.POINT) for at, name in zip(CELLS, names, strict=True)]
    roiwrite(tmp_path / "RoiSet.zip", rois)
    with Project.create(tmp_path / "graded", LabelScheme.with_classes(["grade", "grade 2"])) as project:
        bring_in(project, field(tmp_path / "a.png"), tmp_path / "RoiSet.zip")
        assert [label for _, _, label in cells_of(project)] == ["grade 2", "grade", "grade"]
