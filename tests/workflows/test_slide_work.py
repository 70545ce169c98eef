"""What works on a camera field gives the same on a slide, and on each plane of a stack."""

import hashlib
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from cytoreview.errors import UserError
from cytoreview.project.records import ImageFile, Layout
from cytoreview.project.store import Project
from cytoreview.workflows.common import cropping
from cytoreview.workflows.common.images import load_image
from cytoreview.workflows.common.mask_files import export_masks
from cytoreview.workflows.detection import measure
from cytoreview.workflows.detection.detect import detect
from cytoreview.workflows.detection.spec import DetectRequest
from cytoreview.workflows.exporting.annotations import export_annotations, export_folders
from cytoreview.workflows.exporting.cell_table import export_table
from cytoreview.workflows.models.predict import predict
from tests.support import drawn_slides as drawn
from tests.support.small_projects import bring_in, marks, read_rows, table
from training.events import finish
from training.model import Model

FIELD = drawn.field()


def worked(folder, image, model):
    with Project.create(folder, synthetic=True) as project:
        assert not bring_in(project, image, mpp=0.5).problems
        problems = finish(detect(project, DetectRequest(measure=True, reader="A"))).problems
        problems += finish(predict(project, model)).problems
        export_table(project, folder / "cells.csv")
    return read_rows(folder / "cells.csv"), problems


@pytest.fixture
def model(trained_project):
    with Project(trained_project) as project:
        return project.models()[0].path


def test_a_slide_gives_the_cells_scores_and_ratios_of_the_same_camera_field(tmp_path, model, monkeypatch):
    for module in (cropping, measure):
        monkeypatch.setattr(module, "PART_SIDE", 400)
    Image.fromarray(FIELD.pixels).save(tmp_path / "a.png")
    field, _ = worked(tmp_path / "field", tmp_path / "a.png", model)
    slide, _ = worked(tmp_path / "slide", drawn.ome_pyramid(tmp_path / "a.tif", [FIELD.pixels], factors=(4, 8)), model)
    assert len(field) > 40
    for column in ("x", "y", "p_abnormal", "nc_ratio"):
        np.testing.assert_allclose(
            *([float(row[column] or "nan") for row in rows] for rows in (field, slide)), atol=2e-3
        )


def test_cells_on_a_bad_tile_get_no_number_and_the_rest_do(tmp_path, model):
    drawn.spoil_tile(path := drawn.ome_pyramid(tmp_path / "a.tif", [FIELD.pixels], tile=256), 0)
    with Project.create(tmp_path / "p", synthetic=True) as project:
        bring_in(project, path, table(tmp_path / "t.csv", "image,x,y,label", "a.tif,100,100,abnormal"))
        problems = (
            finish(detect(project, DetectRequest(measure=True, reader="A"))).problems
            + finish(predict(project, model)).problems
        )
        export_table(project, tmp_path / "cells.csv")
        with pytest.raises(UserError, match=r"has only \d+ of the \d+ cells"):
            finish(export_folders(project, tmp_path / "crops"))
    assert len(list((tmp_path / "crops").rglob("*.png"))) > 30
    lost, *rest = read_rows(tmp_path / "cells.csv")
    assert (lost["label"], lost["p_abnormal"], lost["nc_ratio"]) == ("abnormal", "", "")
    assert len(problems) == 3 and all("cannot be read around (0, 0)" in each for each in problems)
    far = [row for row in rest if row["cell_type"] == "urothelial" and max(float(row["x"]), float(row["y"])) > 400]
    assert len(far) > 30 and all(row["p_abnormal"] and row["nc_ratio"] for row in far)


@pytest.mark.parametrize("tiled", [False, True])
def test_each_cell_of_a_stack_is_found_and_scored_where_it_is_sharp_and_keeps_that_plane(tmp_path, model, tiled):
    sharp = FIELD.pixels[:400, :700]
    planes = [cv2.GaussianBlur(sharp, (0, 0), 2.5) for _ in range(3)]
    planes[0][:, :350], planes[2][:, 350:] = sharp[:, :350], sharp[:, 350:]
    path = drawn.ome_pyramid(tmp_path / "a.tif", planes) if tiled else tmp_path / "a.tif"
    if not tiled:
        tifffile.imwrite(path, np.array(planes), photometric="rgb")
    # A score is then of the crop alone, and can be compared exactly with that on the flat picture.
    loaded = Model.load(model)
    card = replace(loaded.card, source=replace(loaded.card.source, divides_by_white=False), hyperchromasia=None)
    model = tmp_path / "model"
    replace(loaded, card=card).save(model)
    rows, _ = worked(tmp_path / "stack", path, model)
    clear = [row for row in rows if abs(float(row["x"]) - 350) > 40]
    assert len(clear) > 10 and all(row["focal_plane"] == ("0" if float(row["x"]) < 350 else "2") for row in clear)

    Image.fromarray(sharp).save(tmp_path / "a.png")
    with Project.create(tmp_path / "flat", synthetic=True) as flat:
        bring_in(
            flat,
            tmp_path / "a.png",
            table(tmp_path / "t.csv", "image,x,y", *(f"a.png,{r['x']},{r['y']}" for r in clear)),
            mpp=0.5,
        )
        finish(predict(flat, model))
        export_table(flat, tmp_path / "flat.csv")
        scores = [float(row["p_abnormal"]) for row in read_rows(tmp_path / "flat.csv")]
        np.testing.assert_allclose([float(row["p_abnormal"]) for row in clear], scores, atol=1e-4)
        assert (
            'no focal plane "2"'
            in bring_in(flat, table(tmp_path / "t.csv", "image,x,y,focal_plane", "a.png,9,9,2")).problems[0]
        )

    with Project(tmp_path / "stack") as project:
        finish(export_annotations(project, tmp_path / "cells.geojson", "geojson"))
        finish(export_masks(project, tmp_path / "masks"))
    with Project.create(tmp_path / "masked") as again:
        bring_in(again, path, masks_folder=tmp_path / "masks", mpp=0.5)
        assert all(c.plane == (c.x > 350) * 2 for c in again.snapshot().cells.values() if abs(c.x - 350) > 40)
    for exported in (tmp_path / "cells.geojson", tmp_path / "stack" / "cells.csv"):
        with Project.create(tmp_path / f"from{exported.suffix}") as again:
            bring_in(again, path, exported)
            assert [str(cell.plane) for cell in again.snapshot().cells.values()] == [row["focal_plane"] for row in rows]


def test_qupath_counts_from_the_scanned_area_and_tables_do_not(project, tmp_path):
    point = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [30, 40]}}
    (tmp_path / "a.geojson").write_text(json.dumps(point))
    bring_in(project, drawn.leica(tmp_path / "a.scn", FIELD.pixels, 1000, 600, 3000, 2000), tmp_path / "a.geojson")
    assert marks(project) == [("a.scn", 1030, 640, None)]
    finish(export_annotations(project, tmp_path / "out.geojson", "geojson"))
    assert json.loads((tmp_path / "out.geojson").read_text())["features"][0]["geometry"] == point["geometry"]


def test_a_moved_slide_is_found_by_content_and_a_namesake_is_not_taken_for_it(project, tmp_path):
    path = drawn.svs(tmp_path / "a.svs", FIELD.pixels)
    bring_in(project, path, table(tmp_path / "t.csv", "image,x,y", "a.svs,5,5"))
    moved = path.rename(tmp_path / "b.svs")
    drawn.svs(path, FIELD.pixels[::-1].copy())
    with pytest.raises(UserError, match="no longer the picture"):
        load_image(project.images()[1])
    path.unlink()
    assert bring_in(project, moved).images == 0
    assert marks(project) == [("b.svs", 5, 5, None)]


def test_a_pyramid_that_an_earlier_release_read_whole_is_still_the_same_image(project, tmp_path):
    path = drawn.ome_pyramid(tmp_path / "a.tif", [FIELD.pixels])
    pixels = hashlib.sha256(b"1100x800" + FIELD.pixels.tobytes()).hexdigest()
    with project.edit("Import", "A") as edit:
        edit.add_image(
            ImageFile(path, hashlib.sha256(path.read_bytes()).hexdigest(), pixels, 1100, 800, 0.5, Layout(None)),
            "field",
        )
    assert load_image(project.images()[1]).is_slide
    report = bring_in(project, path)
    assert (report.images, report.problems, project.images()[1].layout) == (0, [], Layout(1, is_slide=True))
