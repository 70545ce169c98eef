"""What the watcher makes of the ways in which cameras' programs write."""

import io
import os

import pytest
import tifffile

from cytoreview.errors import UserError
from cytoreview.workflows.camera.folders import waiting_pictures
from cytoreview.workflows.camera.spec import Destination
from cytoreview.workflows.camera.timeline import Span, Timeline
from cytoreview.workflows.camera.watching import PATIENCE_SECONDS, FolderWatcher, first_listing
from tests.support.camera_fields import encoded, field


class Bench:
    """A watched folder, and a clock that the test turns."""

    def __init__(self, root):
        self.folder = root / "camera"
        self.folder.mkdir()
        self.project = root / "project"
        self.now = 0.0

    def start(self):
        self.watcher = FolderWatcher(first_listing(self.folder, self.project), self.project, lambda: self.now)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        self.now += 0.01
        os.utime(path, (self.now, self.now))  # a file system's own clock may be too coarse for a test

    def wait(self, seconds=1.0):
        """The pictures that come in this time."""
        pictures = []
        for _ in range(4):
            self.look = self.watcher.look()
            pictures += self.look.pictures
            self.now += seconds / 3
        return pictures

    def contents(self, seconds=1.0):
        return [each.copy.read_bytes() for each in self.wait(seconds)]

    @property
    def warnings(self):
        return [each.sentence for each in self.look.remarks if each.is_warning]


@pytest.fixture
def bench(tmp_path):
    made = Bench(tmp_path)
    made.write("old.png", encoded(9))
    made.start()
    return made


def tiff(**options):
    content = io.BytesIO()
    pixels = field(0).transpose(2, 0, 1) if "planarconfig" in options else field(0)
    tifffile.imwrite(content, pixels, photometric="rgb", **options)
    return content.getvalue()


def jpeg_with_thumbnail():
    thumbnail = encoded(1, ".jpg", quality=1)
    picture = encoded(0, ".jpg", quality=95)
    return picture[:2] + b"\xff\xe5" + (len(thumbnail) + 2).to_bytes(2) + thumbnail + picture[2:] + b"maker's notes"


FORMATS = {
    "plain.jpg": lambda: encoded(0, ".jpg"),
    "progressive.jpg": lambda: encoded(0, ".jpg", progressive=True),
    "thumbnail.jpg": jpeg_with_thumbnail,
    "plain.png": lambda: encoded(0),
    "plain.bmp": lambda: encoded(0, ".bmp"),
    "plain.tif": tiff,
    "planar.tif": lambda: tiff(planarconfig="separate"),
    "strips.tif": lambda: tiff(compression="lzw", rowsperstrip=16),
    "tiled.tif": lambda: tiff(compression="zlib", tile=(64, 64)),
}


@pytest.mark.parametrize("is_sized_first", [False, True])
@pytest.mark.parametrize("name", FORMATS)
def test_a_picture_that_stalls_comes_only_when_it_is_whole(bench, name, is_sized_first):
    whole = FORMATS[name]()
    for share in (0, 0.3, 0.7, 0.97):
        part = whole[: int(share * len(whole))]
        bench.write(name, part.ljust(len(whole), b"\0") if is_sized_first else part)
        assert not bench.wait(6), share
        assert bench.look.being_written == (name,) and not bench.warnings
    bench.write(name, whole)
    assert bench.contents() == [whole]
    assert [each.name for each in waiting_pictures(bench.project)] == [name]
    assert not bench.look.being_written and not bench.wait()


def test_a_round_field_on_black_is_whole(bench):
    pixels = field(0).copy()
    pixels[:10] = 0
    pixels[-10:] = 0
    tifffile.imwrite(bench.folder / "round.tif", pixels)
    assert len(bench.wait()) == 1


def test_a_file_that_never_becomes_readable_is_reported_and_still_tried(bench):
    bench.write("cut.jpg", encoded(0, ".jpg")[:2000])
    assert not bench.wait(PATIENCE_SECONDS + 1)
    assert bench.warnings == ["Left out: cut.jpg is cut short. Take the picture again."]
    assert not bench.look.being_written
    bench.write("cut.jpg", encoded(0, ".jpg"))
    (picture,) = bench.wait()
    assert not bench.warnings
    assert picture.taken.latest - picture.taken.earliest > PATIENCE_SECONDS


def test_a_picture_that_is_deleted_half_written_is_reported(bench):
    bench.write("cut.jpg", encoded(0, ".jpg")[:2000])
    bench.wait()
    (bench.folder / "cut.jpg").unlink()
    bench.wait()
    assert bench.warnings == ["Left out: cut.jpg was deleted before it could be read."]


@pytest.mark.parametrize("temporary", ["a.png.part", "a.tmp", ".a.png", "~a.png"])
def test_a_temporary_name_waits_for_the_real_one_and_keeps_its_time(bench, temporary):
    bench.write(temporary, encoded(0))
    assert not bench.wait(5)
    (bench.folder / temporary).rename(bench.folder / "a.png")
    for name in ("0.xml", "a.xml", "z.xml"):
        bench.write(name, b"<exposure>3</exposure>")
    (picture,) = bench.wait()
    assert picture.copy.name == "a.png" and picture.taken.latest < 1
    assert not bench.warnings


def test_pictures_saved_under_one_name_are_all_kept(bench):
    for seed in range(3):
        bench.write("snap.png", encoded(seed))
        assert bench.contents() == [encoded(seed)]
    assert {each.name: each.read_bytes() for each in waiting_pictures(bench.project)} == {
        "snap.png": encoded(0),
        "snap-2.png": encoded(1),
        "snap-3.png": encoded(2),
    }
    assert not bench.look.remarks


def test_an_old_picture_stays_out_when_moved_and_is_queried_when_saved_again(bench):
    (bench.folder / "done").mkdir()
    (bench.folder / "old.png").rename(bench.folder / "done" / "P1.png")
    assert not bench.wait()
    bench.write("old.png", encoded(0))
    assert bench.contents() == [encoded(0)]
    assert bench.warnings[0].startswith("old.png was in the folder at the start")


def test_subfolders_are_watched_and_other_files_are_listed(bench):
    bench.write("today/a.png", encoded(0))
    bench.write("today/a.xml", b"<exposure>3</exposure>")
    bench.write("Thumbs.db", b"\0")
    bench.write(".DS_Store", b"\0")
    bench.write("scan.svs", tiff())
    assert bench.contents(PATIENCE_SECONDS + 1) == [encoded(0)]
    assert sorted(bench.look.remarks) == [
        ("Left out: a.xml is not a picture.", False),
        ("Left out: scan.svs is a scanned slide, and no camera field. Add it with File, Import files.", True),
    ]


def test_a_folder_that_comes_back_gives_only_what_is_new(bench):
    away = bench.folder.rename(bench.folder.with_name("away"))
    (away / "new.png").write_bytes(encoded(0))
    assert not bench.wait(60) and not bench.look.is_reachable
    away.rename(bench.folder)
    (picture,) = bench.wait()
    assert bench.look.is_reachable and picture.copy.name == "new.png"
    assert picture.taken.earliest < 1 and picture.taken.latest > 60


def test_the_projects_own_copies_are_never_watched(tmp_path):
    bench = Bench(tmp_path)
    bench.project = bench.folder / "project"
    bench.start()
    bench.write("a.png", encoded(0))
    assert len(bench.wait(3)) == 1
    for folder in (bench.project, bench.project / "fields" / "waiting"):
        with pytest.raises(UserError, match="project's own folder"):
            first_listing(folder, bench.project)
    with pytest.raises(UserError, match="cannot be read"):
        first_listing(tmp_path / "absent", bench.project)


def test_a_picture_has_a_case_only_where_its_time_leaves_no_doubt():
    first = Destination("P1")
    second = Destination("P2")
    timeline = Timeline()
    timeline.set(0, first)
    timeline.set(100, None)
    timeline.set(110, second)
    assert timeline.destination_during(Span(10, 99)) == first
    assert timeline.destination_during(Span(99.9, 100.1)) is None
    assert timeline.destination_during(Span(109.9, 110.1)) == second
    assert timeline.destination_during(Span(90, 120)) is None
