"""Regions, pinned notes and stars are stored, undone, merged and backed up as labels are."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cytoreview.project.copies.merging import merge
from cytoreview.project.copies.restoring import restore
from cytoreview.project.notebook import Note, Region, Star
from cytoreview.project.search_area import SearchArea
from cytoreview.project.storage.backups import back_up_if_due
from cytoreview.project.store import Project
from tests.support.small_projects import add_field
from training.events import finish

SQUARE = ((0, 0), (50, 0), (50, 40), (0, 40))
CONTENTS = [Region("leave out", SQUARE), Note("Ask O'Neil; <b>細胞</b>", 10, 20), Star("Decoy cells", is_group=True)]


def fill(project):
    with project.edit("Import", "Ana") as edit:
        edit.add_cell(add_field(project, edit, "a.png"), 10, 20)


def add(project, content, cell_id=1):
    with project.edit("Add", "Ana") as edit:
        return edit.add_entry(1, content, None if isinstance(content, Region) else cell_id)


def remove(project, uid):
    with project.edit("Remove", "Bo") as edit:
        edit.remove_entry(uid)


def standing(project):
    notebook = project.notebook()
    return {each.uid: each.content for each in (*notebook.regions, *notebook.notes, *notebook.stars)}


@pytest.mark.parametrize("content", CONTENTS)
def test_an_entry_is_stored_undone_and_restored(project, content):
    fill(project)
    uid = add(project, content)
    backup = back_up_if_due(project.folder)
    remove(project, uid)
    assert standing(project) == {}
    assert project.reverse("undo", "Bo").notebook
    with Project(project.folder) as again:
        assert standing(again) == {uid: content}
    project.reverse("undo", "Bo")
    assert standing(project) == {}
    restore(project.folder, backup)
    assert standing(project) == {uid: content}


def test_a_note_outlasts_its_cell_and_a_star_comes_back_with_it(project):
    fill(project)
    add(project, CONTENTS[1])
    add(project, CONTENTS[2])
    with project.edit("Delete", "Ana") as edit:
        edit.delete_cell(1)
    assert [note.cell_id for note in project.notebook().notes] == [None] and not project.notebook().stars
    project.reverse("undo", "Ana")
    assert project.notebook().cell_ids == {1} and len(project.notebook().stars) == 1


def test_a_merged_star_lands_on_the_same_nucleus_and_goes_with_an_undo(project, tmp_path):
    fill(project)
    with Project(shutil.copytree(project.folder, tmp_path / "laptop")) as other:
        with project.edit("Mark", "Ana") as edit:
            edit.add_cell(1, 90, 70)
            ours = edit.add_cell(1, 60, 60)
        with other.edit("Mark", "Bo") as edit:
            theirs = edit.add_cell(1, 61, 60)
        add(other, CONTENTS[2], theirs)
        assert finish(merge(project, other, "Ana")).notebook_entries == 1
        assert [star.cell_id for star in project.notebook().stars] == [ours] != [theirs]
        project.reverse("undo", "Ana")
        assert not project.notebook().stars
        finish(merge(project, other, "Ana"))
        assert len(project.notebook().stars) == 1


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from(["add", "remove", "merge"]), st.integers(0, 2), st.integers(0, 2)), max_size=12)
)
def test_copies_end_with_all_that_was_added_and_not_removed(steps):
    with tempfile.TemporaryDirectory() as scratch:
        with Project.create(Path(scratch) / "0") as first:
            fill(first)
        copies = [Project(shutil.copytree(first.folder, Path(scratch) / name)) for name in "abc"]
        expected = {}
        for action, which, choice in steps:
            copy = copies[which]
            if action == "add":
                expected[add(copy, CONTENTS[choice])] = CONTENTS[choice]
            elif action == "remove" and standing(copy):
                uid = list(standing(copy))[choice % len(standing(copy))]
                remove(copy, uid)
                expected.pop(uid, None)
            elif action == "merge" and choice != which:
                finish(merge(copy, copies[choice], "Ana"))
        for into, source in ((0, 1), (0, 2), (1, 0), (2, 1)):
            finish(merge(copies[into], copies[source], "Ana"))
        assert not finish(merge(copies[0], copies[2], "Ana")).has_changed
        for copy in copies:
            assert standing(copy) == expected
            copy.close()


@pytest.mark.parametrize(
    ("regions", "left_out", "holds"),
    [
        ([], 0, [True, True]),
        ([Region("leave out", SQUARE)], 0.25, [False, True]),
        ([Region("search", SQUARE)], 0.75, [True, False]),
        ([Region("leave out", SQUARE), Region("leave out", SQUARE)], 0.25, [False, True]),
        ([Region("search", SQUARE), Region("leave out", ((0, 0), (25, 0), (25, 40), (0, 40)))], 0.875, [False, False]),
        ([Region("leave out", ((0, 0), (100, 80), (100, 0), (0, 80)))], 0.5, [False, False]),  # a figure of eight
        ([Region("leave out", ((-50, -50), (1, -50), (1, 1), (-50, 1)))], 0.001, [True, True]),
    ],
)
def test_the_search_area_follows_the_regions(project, regions, left_out, holds):
    fill(project)
    for region in regions:
        add(project, region)
    area = SearchArea(project.images()[1], project.notebook())
    assert area.left_out == left_out
    assert [area.holds(10, 20), area.holds(90, 40)] == holds
