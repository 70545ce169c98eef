import shutil
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import MagicMock

import numpy as np
import psutil
import pytest
from distributed import KilledWorker, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from cytoreview.errors import UserError
from cytoreview.project.store import Project
from cytoreview.review.cases.suggestion import findings_of
from cytoreview.review.cases.unscreened import names_of_unscreened
from cytoreview.review.cases.worklist import worklist
from cytoreview.review.project_view import ProjectView
from cytoreview.workflows.cases.report import case_report
from cytoreview.workflows.detection.detect import detect
from cytoreview.workflows.detection.spec import DetectRequest
from cytoreview.workflows.exporting.cell_table import export_table
from cytoreview.workflows.models.predict import predict
from cytoreview.workflows.screening import screen as screening
from cytoreview.workflows.screening import tasks
from cytoreview.workflows.screening.records import ResultsFolder
from cytoreview.workflows.screening.screen import screen
from cytoreview.workflows.screening.spec import ScreenRequest
from tests.support import drawn_slides as drawn
from tests.support.small_projects import bring_in, read_rows, table
from tests.training.fuzzing import spoilt_bytes
from training.events import Notice, Progress, finish
from training.io import atomic as files


@pytest.fixture(scope="module")
def archive(tmp_path_factory, cascade_file):
    """A slide of four blocks, two fields of one name, a blank field and a broken slide, screened once."""
    root = tmp_path_factory.mktemp("archive")
    glass, cells = np.full((1700, 3200, 3), 240, np.uint8), drawn.field(800, 600).pixels
    glass[850:1450, 900:1700] = cells
    for folder in ("in/a", "in/b"):
        (root / folder).mkdir(parents=True)
    drawn.ome_pyramid(root / "in/slide.ome.tif", [glass], factors=(4, 8), tile=256)
    for name, pixels in (("a/f.png", cells[:300, :400]), ("b/f.png", cells[300:]), ("summary.png", glass[:200, :200])):
        Image.fromarray(pixels).save(root / "in" / name)
    (root / "in/broken.svs").write_bytes(b"II*\0" + bytes(99))
    patients = table(root / "patients.csv", "image,patient,specimen", "slide.ome.tif,007,S1", "a/f.png,P2,")
    request = ScreenRequest((str(root / "in"),), str(cascade_file), str(root / "out"), str(patients), 0.5)
    return root, request, finish(screen(request))


def tables(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


def test_a_broken_slide_is_listed_as_failed_and_the_rest_go_on(archive):
    root, _, outcome = archive
    broken, *rest = read_rows(root / "out/summary.csv")
    assert [broken[key] for key in ("image", "status", "cells", "flagged", "suspicion")] == [
        "broken.svs",
        "failed",
        "",
        "",
        "",
    ]
    assert (outcome.images, outcome.failed, outcome.problems) == (5, 1, [broken["problem"]])
    assert {row["table"] for row in rest} == {"slide.ome.csv", "a_f.csv", "b_f.csv", "summary.png.csv"}
    assert (rest[0]["patient"], rest[-1]["cells"], rest[-1]["flagged"]) == ("007", "0", "") and "no negative" in rest[
        -1
    ]["problem"]
    for row in rest[:-1]:
        cells = read_rows(root / "out" / row["table"])
        scores = [float(cell["p_abnormal"]) for cell in cells if cell["cell_type"] in ("urothelial", "squamous")]
        flagged = sum(each >= float(row["threshold"]) for each in scores)
        assert (len(cells), flagged) == (int(row["cells"]), int(row["flagged"]))
        assert sum(sorted(scores)[-10:]) == pytest.approx(float(row["suspicion"]), abs=1e-3)


def test_it_finds_and_scores_what_a_project_does(archive, project, cascade_file, tmp_path):
    bring_in(project, archive[0] / "in/slide.ome.tif")
    finish(detect(project, DetectRequest(reader="A")))
    finish(predict(project, cascade_file))
    export_table(project, tmp_path / "cells.csv")
    ours, theirs = read_rows(archive[0] / "out/slide.ome.csv"), read_rows(tmp_path / "cells.csv")
    assert len(ours) > 25
    for column in ("x", "y", "p_abnormal", "cascade_stage"):
        np.testing.assert_allclose(*([float(row[column]) for row in rows] for rows in (ours, theirs)), atol=1e-4)


def test_a_stopped_run_goes_on_where_it_was_and_ends_the_same(archive, tmp_path, monkeypatch):
    root, request, _ = archive
    request, screened, block = replace(request, out=str(tmp_path)), [], tasks.screen_block
    monkeypatch.setattr(tasks, "screen_block", lambda *arguments: screened.append(arguments[3]) or block(*arguments))
    work = screen(request)
    while len(kept := list(tmp_path.glob(".screening/*/[!.]*"))) < 2:
        next(work)
    work.close()
    assert "waiting" in {row["status"] for row in read_rows(tmp_path / "summary.csv")}
    kept[0].write_bytes(kept[0].read_bytes()[:-3])
    screened.clear()
    finish(screen(request))
    assert tables(tmp_path) == tables(root / "out")
    assert int(kept[0].name[-1]) in screened and int(kept[1].name[-1]) not in screened
    (tmp_path / "a_f.csv").unlink()
    assert finish(screen(request)).resumed == 4 and tables(tmp_path) == tables(root / "out")
    with pytest.raises(UserError, match="other settings"):
        finish(screen(replace(request, mpp=0.25)))


def test_workers_stay_on_loopback_and_one_that_is_killed_changes_nothing(archive, tmp_path):
    root, request, _ = archive
    killed, addresses = [], set()

    def kill_a_worker(event):
        if not killed and isinstance(event, Progress) and event.step == "Screening" and event.done > 1000:
            family = [psutil.Process(), *psutil.Process().children(recursive=True)]
            listening = {each: {c.laddr.ip for c in each.net_connections() if c.status == "LISTEN"} for each in family}
            addresses.update(*listening.values())
            killed.append(next(each for each in family[1:] if listening[each]))
            killed[0].kill()

    finish(screen(replace(request, out=str(tmp_path), workers=2)), kill_a_worker)
    assert killed and addresses == {"127.0.0.1"}
    assert tables(tmp_path) == tables(root / "out")


def test_other_files_are_not_overwritten(archive, tmp_path):
    table(tmp_path / "a_f.csv", "mine")
    with pytest.raises(UserError, match=r"another file called a_f\.csv"):
        finish(screen(replace(archive[1], out=str(tmp_path))))


def test_results_import_with_patients_outlines_and_scores_and_twice_doubles_nothing(archive, project, tmp_path):
    root, _, outcome = archive
    out = shutil.copytree(root / "out", tmp_path / "moved")
    header, first, *rest = (out / "a_f.csv").read_text("utf-8").splitlines()
    table(out / "a_f.csv", header, first.replace(",,P2", ",atypical,P2"), *rest)
    report = bring_in(project, out)
    assert (report.images, report.cells, report.labels, report.problems) == (4, outcome.cells, 1, [])
    assert any("broken.svs" in each for each in report.warnings)
    assert bring_in(project, out / "slide.ome.csv").cells == 0
    export_table(project, tmp_path / "cells.csv")
    imported = {row["cell_id"]: row for row in read_rows(tmp_path / "cells.csv")}
    for row in read_rows(out / "slide.ome.csv") + read_rows(out / "b_f.csv"):
        assert imported[row["cell_id"]] == row


def test_a_case_with_a_failed_image_is_incomplete_until_that_is_screened(cascade_file, project, tmp_path):
    (folder := tmp_path / "in").mkdir()
    cells = drawn.field(800, 600).pixels
    Image.fromarray(cells[:300]).save(folder / "good.png")
    for name in ("bad.png", "alone.png"):
        (folder / name).write_bytes(b"\x89PNG")
    patients = table(tmp_path / "patients.csv", "image,patient", "good.png,007", "bad.png,007", "alone.png,008")

    def cases():
        finish(screen(ScreenRequest((str(folder),), str(cascade_file), str(tmp_path / "out"), str(patients), 0.5)))
        bring_in(project, tmp_path / "out/summary.csv")
        with project.edit("Label", "A") as edit:
            for cell_id in project.snapshot().cells:
                edit.set_label(cell_id, "normal", "window")
        return {each.name: each for each in worklist(project.snapshot(), None, project.cases.records())}

    def suggested(case):
        notes = replace(case.record.notes, adequacy="adequate")
        return findings_of(project.snapshot(), None, ProjectView.read(project).rules, case, notes).suggestion.category

    found = cases()
    assert [unscreened(project, patient) for patient in ("007", "008")] == [["bad.png"], ["alone.png"]]
    assert suggested(found["007"]) is None and found["008"].state == "new"
    for case in found.values():
        assert any(".png. That is no negative" in each for each in case_report(project, case.key).warnings)
    Image.fromarray(cells[300:]).save(folder / "bad.png")
    assert suggested(cases()["007"]) == "nhguc"


@pytest.fixture(scope="module")
def small_run(tmp_path_factory, cascade_file):
    """Two small fields of one patient, screened once."""
    root = tmp_path_factory.mktemp("small")
    (root / "in").mkdir()
    cells = drawn.field(800, 600).pixels
    for name, pixels in (("one.png", cells[:200, :300]), ("two.png", cells[300:500, :300])):
        Image.fromarray(pixels).save(root / "in" / name)
    patients = table(root / "patients.csv", "image,patient", "one.png,007", "two.png,007")
    request = ScreenRequest((str(root / "in"),), str(cascade_file), str(root / "out"), str(patients), 0.5)
    finish(screen(request))
    return root / "out", request


def test_an_import_says_how_many_cells_the_first_model_leaves_unscored(small_run, project, tmp_path):
    out, _ = small_run
    Image.fromarray(drawn.field(800, 600).pixels[:100, :150]).save(tmp_path / "own.png")
    bring_in(project, tmp_path / "own.png", table(tmp_path / "own.csv", "image,x,y", "own.png,30,40", "own.png,99,60"))

    report = bring_in(project, out)
    assert project.snapshot().model_in_use.uid == ResultsFolder(out).settings.model
    (warning,) = [each for each in report.warnings if "now in use" in each]
    assert "no score for 2 cells" in warning
    assert "Score all cells" in warning

    finish(predict(project, device="cpu"))
    assert not any("no score" in each for each in bring_in(project, out).warnings)


def unscreened(project, patient="007"):
    return names_of_unscreened(project.cases.record((patient, "")).notes.unscreened)


def test_a_case_is_incomplete_until_the_tables_of_all_its_images_are_imported(small_run, project):
    out, _ = small_run
    assert any("two.png" in each for each in bring_in(project, out / "one.csv").warnings)
    assert unscreened(project) == ["two.png"]
    bring_in(project, out / "two.csv")
    assert unscreened(project) == []


def on_pretended_cluster(monkeypatch, fault):
    """Its futures fail with `fault(task)`, unless that is None."""

    class Cluster:
        def submit(self, task):
            future = Future()
            try:
                if error := fault(task):
                    raise error
                future.set_result(task())
            except Exception as error:
                future.set_exception(error)
            return future

    monkeypatch.setattr(screening, "pool_of", lambda *_: nullcontext((Cluster(), lambda: 1)))
    for setter in ("torch.set_num_threads", "cv2.setNumThreads"):  # tasks would keep this process to one core
        monkeypatch.setattr(setter, lambda count: None)


def test_an_image_that_shared_a_worker_with_a_deadly_one_is_screened_alone(small_run, tmp_path, monkeypatch):
    """Dask blames every task that a dying worker was given, and not only the one that it ran."""
    sent = []

    def fault(task):
        sent.append(task.args[1])
        return KilledWorker("task", MagicMock(), 3) if len(sent) <= 2 or sent[-1].endswith("one.png") else None

    on_pretended_cluster(monkeypatch, fault)
    (problem,) = finish(screen(replace(small_run[1], out=str(tmp_path)))).problems
    assert "one.png: it stopped several workers" in problem and len(sent) == 4
    assert tables(tmp_path)["two.csv"] == tables(small_run[0])["two.csv"]


def test_a_scheduler_without_our_code_is_named(small_run, tmp_path, monkeypatch):
    error = RuntimeError("Error during deserialization of the task graph.")
    error.__cause__ = ModuleNotFoundError("No module named 'cytoreview'")
    on_pretended_cluster(monkeypatch, lambda task: error)
    assert "Install the same CytoReview" in finish(screen(replace(small_run[1], out=str(tmp_path)))).problems[0]


def test_a_worker_of_another_release_screens_nothing(small_run, tmp_path, monkeypatch):
    on_pretended_cluster(monkeypatch, lambda task: monkeypatch.setattr(tasks, "__version__", "0.0.1", raising=False))
    outcome = finish(screen(replace(small_run[1], out=str(tmp_path))))
    assert outcome.failed == 2 and "CytoReview 0.0.1" in outcome.problems[0]


def test_losing_the_scheduler_gives_a_message_and_fails_no_image(small_run, tmp_path, monkeypatch):
    monkeypatch.setattr("cytoreview.workflows.screening.workers._CONNECTING_SECONDS", 2)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        work = screen(replace(small_run[1], out=str(tmp_path), scheduler=cluster.scheduler_address))
        next(event for event in work if isinstance(event, Progress) and event.step == "Waiting for a worker")
    with pytest.raises(UserError, match="lost its Dask scheduler"):
        finish(work)
    assert [row["status"] for row in read_rows(tmp_path / "summary.csv")] == ["waiting"] * 2


def test_a_summary_that_is_open_in_excel_does_not_stop_the_run(small_run, tmp_path, monkeypatch):
    events, replace_file = [], files.move_over

    def locked(draft, path):
        if path.name == "summary.csv" and len(list(tmp_path.glob("[ot]*.csv"))) < 2:
            raise PermissionError(13, "Permission denied")
        replace_file(draft, path)

    monkeypatch.setattr(files, "move_over", locked)
    finish(screen(replace(small_run[1], out=str(tmp_path))), events.append)
    assert tables(tmp_path) == tables(small_run[0])
    assert sum(isinstance(each, Notice) and "summary.csv" in each.text for each in events) == 1


def test_a_summary_that_excel_saved_with_semicolons_still_tells_what_is_waiting(small_run, project, tmp_path):
    summary = shutil.copytree(small_run[0], tmp_path / "out") / "summary.csv"
    summary.write_bytes(summary.read_bytes().replace(b",", b";") + "zwölf.png;007;;waiting\r\n".encode("cp1252"))
    bring_in(project, summary)
    assert unscreened(project) == ["zwölf.png"]


@pytest.mark.parametrize("kind", ["result", "cells"])
def test_an_image_whose_details_are_lost_is_a_gap_until_it_is_screened_again(kind, small_run, project, tmp_path):
    out = shutil.copytree(small_run[0], tmp_path / "out")
    next(out.glob(f".screening/*.{kind}")).write_bytes(b"")
    bring_in(project, out / "summary.csv")
    assert len(unscreened(project)) == 1
    assert finish(screen(replace(small_run[1], out=str(out)))).resumed == 1
    bring_in(project, out / "summary.csv")
    assert unscreened(project) == []


def test_damaged_results_import_whole_or_say_what_is_missing(small_run, tmp_path_factory):
    out = shutil.copytree(small_run[0], tmp_path_factory.mktemp("damaged") / "out")
    cells = sum(int(row["cells"]) for row in read_rows(out / "summary.csv"))
    records = sorted(each for each in out.glob(".screening/*") if each.suffix != ".safetensors")

    @settings(max_examples=15)
    @given(st.just(out / "summary.csv") | st.sampled_from(records), st.data())
    def check(path, data):
        sound = path.read_bytes()
        path.write_bytes(data.draw(spoilt_bytes(sound)))
        try:
            with Project.create(tmp_path_factory.mktemp("project") / "p") as project:
                report = bring_in(project, out / "summary.csv")
                assert report.cells == cells > 0 or unscreened(project) or str(path) in report.problems[0]
        finally:
            path.write_bytes(sound)

    check()
