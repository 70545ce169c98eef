"""Whatever a file or a pipe holds, its reader gives something sound, or a `UserError` that says where."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as array_strategies

from cytoreview.errors import UserError
from cytoreview.project.predictions import Predictions
from cytoreview.project.store import Project
from cytoreview.qa.contact_sheet import pictures_of
from cytoreview.review.crop_boxes import crop_boxes
from cytoreview.review.label_choice import CellAppearance
from cytoreview.review.paris_rules import load_rules
from cytoreview.review.scores import Scores, ScoreTable
from cytoreview.system.resource_files import resource_path
from cytoreview.workflows.common.crop_cache import CropCache
from cytoreview.workflows.common.image_lookup import ImageLookup
from cytoreview.workflows.jobs import protocol as jobs
from cytoreview.workflows.maintenance import doctor
from cytoreview.workflows.models import domain_shift
from cytoreview.workflows.models.spec import HeatMapRequest, HeatMaps, ScoringOutcome
from training.card import Source
from training.events import Epoch, Progress

RULES = resource_path("paris_rules.toml").read_text("utf-8")
SETTINGS = list(re.finditer(r"(?m)^(\w+) = (.*)$", RULES))
TOML_VALUES = st.sampled_from(["nan", "inf", "-inf", "true", "[]", "{}", '""', "2026-01-01", "[" * 999])
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["step", "text", "answer"]), inner),
    max_leaves=5,
)
ARRAYS = array_strategies.arrays(
    st.sampled_from([np.uint8, np.int64, np.float64, "U1"]),
    array_strategies.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3),
)
DAMAGE = st.lists(st.tuples(st.integers(-260, 400), st.binary(max_size=3), st.integers(0, 3)), min_size=1, max_size=3)
DEEP = b"[" * 100_000


def damaged(content, damage):
    """Near its start and its end, where the headers are."""
    for place, junk, length in damage:
        place %= len(content)
        content = content[:place] + junk + content[place + length :]
    return content


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzing")


@pytest.fixture(scope="module")
def snapshot(_trained_original):
    with Project(_trained_original) as project:
        return project.snapshot()


@given(
    st.sampled_from(SETTINGS),
    TOML_VALUES | st.integers().map(str) | st.floats().map(str) | st.text(max_size=4),
    st.just([]) | DAMAGE,
)
def test_paris_rules(folder, setting, value, damage):
    text = RULES[: setting.start(2)] + value + RULES[setting.end(2) :]
    (folder / "paris_rules.toml").write_bytes(damaged(text.encode(), damage))
    try:
        rules = load_rules(folder)
    except UserError as error:
        assert "paris_rules.toml" in str(error)
    else:
        assert all(grade.fits(grade.nc_from or 0, 3) for grade in rules.grades)
        assert all(0 <= mark <= 1 for mark in rules.nc_marks) and math.isfinite(rules.case.least_voided_ml)
        assert all(math.isfinite(feature.measured_from) for feature in rules.features.values())


@given(st.binary() | st.tuples(st.sampled_from(list(jobs._KINDS)) | JSON, JSON).map(lambda x: json.dumps(x).encode()))
@example(DEEP)
def test_the_childs_lines(line):
    try:
        assert type(jobs.decode(line)) in jobs._KINDS.values()
    except UserError as error:
        assert "background work" in str(error)


@settings(max_examples=30)
@given(st.text(st.characters() | st.just("\udce9")), st.floats(), st.binary())
@example("caf\udce9.png\n", math.nan, b"\n")
def test_every_message_arrives_as_one_line_and_unchanged(text, number, content):
    maps = HeatMaps(HeatMapRequest(1, (1.0, 2.0, 3.0), 0), 1, [content])
    for message in (Progress(text), Epoch(1, 2, *[number] * 4), ScoringOutcome(1, 0.5, [], [text]), maps):
        line = jobs.encode(message)
        assert line.count(b"\n") == 1 and repr(jobs.decode(line)) == repr(message)


@given(st.lists(st.binary(max_size=9) | JSON.map(lambda value: json.dumps([value]).encode()), max_size=3))
@example([DEEP])
def test_the_doctors_lines(noise):
    assert doctor._answers_in(b"\n".join([*noise, b'{"answer": {"file": "a"}}', b'{"ans'])) == [{"file": "a"}]


@given(DAMAGE, st.dictionaries(st.sampled_from(["boxes", "crops"]), ARRAYS, max_size=1))
@example([(-22 - 55 + 10, b"\x63", 1)], {})  # an unknown kind of compression
def test_the_crop_cache(folder, snapshot, damage, other):
    cache, image = CropCache(folder, 40), snapshot.images[1]
    sound = {"boxes": np.arange(6.0).reshape(2, 3), "crops": np.arange(9600).astype(np.uint8).reshape(2, 40, 40, 3)}
    cache.put(image, (0,), **sound | other)
    (path,) = (folder / "crops").iterdir()
    path.write_bytes(damaged(path.read_bytes(), [] if other else damage))
    crops = cache.get(image, (0,), sound["boxes"])
    assert crops is None or np.array_equal(crops, sound["crops"])


@given(DAMAGE, st.dictionaries(st.sampled_from(["ids", "boxes", "features"]), ARRAYS, max_size=1))
def test_stored_looks(folder, snapshot, damage, other):
    ids, path = snapshot.cells.ids[:3], folder / "looks.npz"
    sound = CellAppearance(ids, crop_boxes(snapshot, ids, snapshot.settings), np.ones((3, 2)))
    replace(sound, **other).save(folder)
    path.write_bytes(damaged(path.read_bytes(), [] if other else damage))
    looks = CellAppearance.load(folder, snapshot)
    assert set(looks.ids) <= set(ids) and looks.features.ndim == 2 and len(looks.features) == len(looks.ids)
    assert other or (looks.features == 1).all()


@settings(max_examples=30)
@given(st.integers(0, 4), st.integers(0, 9))
def test_stored_scores_of_another_shape_count_as_none(snapshot, cells, columns):
    model, ids = snapshot.model_in_use, snapshot.cells.ids[:3]
    card = Scores(model).card
    stored = Predictions(ids, crop_boxes(snapshot, ids, card.source), np.full((cells, columns), 0.5))
    table = ScoreTable(Scores(model, 0.1, stored), snapshot)
    assert np.isnan(table.positive(ids)).tolist() == [(cells, columns) != (3, card.classes.outputs)] * 3


@pytest.fixture(scope="module")
def appearance(folder, snapshot):
    numbers = domain_shift.appearance(folder, Source(), snapshot.images[1])
    return numbers, next((folder / "appearance").iterdir())


def test_a_stored_appearance_spares_the_image(folder, snapshot, appearance):
    with patch.object(domain_shift, "load_image", side_effect=AssertionError):
        assert domain_shift.appearance(folder, Source(), snapshot.images[1]) == appearance[0]


@given(DAMAGE)
def test_a_stored_appearance(folder, snapshot, appearance, damage):
    sound, path = appearance
    path.write_bytes(damaged(json.dumps(sound).encode(), damage))
    with patch.multiple(domain_shift, load_image=lambda *_: None, appearance_of=lambda *_: sound):
        found = domain_shift.appearance(folder, Source(), snapshot.images[1])
    assert {name: len(each) for name, each in found.items()} == {name: len(each) for name, each in sound.items()}


@given(st.binary() | JSON.map(lambda value: json.dumps({"pictures": value}).encode()))
@example(DEEP)
@example(json.dumps({"pictures": ["x" * 999, "\0", "..", "../a.png"]}).encode())
def test_a_contact_sheets_list(folder, content):
    (folder / "pictures.json").write_bytes(content)
    try:
        assert set(pictures_of(folder)) <= {path.name for path in folder.iterdir()}
    except UserError as error:
        assert str(folder) in str(error)


@given(st.lists(st.text("aA1./\\: \0\xa0") | st.sampled_from(["a/1.png", "//lab/a/1", "C:/b/1.PNG"]), max_size=3))
def test_a_tables_image_names(names):
    found, loose = ImageLookup({Path("/in/a/1.png"): 1, Path("/in/b/1.png"): 2}).find_all(names, Path("/in"))
    assert found.keys() == set(names) >= set(loose)
    assert all("1" in name for name, images in found.items() if images)
