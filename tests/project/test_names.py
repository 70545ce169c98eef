from pathlib import Path

import pytest

from cytoreview.errors import UserError
from cytoreview.project.labels import LabelScheme
from cytoreview.project.paths import reading_order, unique_names


def test_a_name_has_only_as_much_folder_as_makes_it_unique():
    paths = ["lab/a/1.png", "lab/x/b/1.png", "lab/y/b/1.png", "lab/a/2.png"]
    names = unique_names({key: Path(path) for key, path in enumerate(paths)})
    assert names == {0: "a/1.png", 1: "x/b/1.png", 2: "y/b/1.png", 3: "2.png"}


def test_numbers_sort_as_numbers():
    assert sorted(["field10", "Field2", "3", "field1"], key=reading_order) == ["3", "field1", "Field2", "field10"]


@pytest.mark.parametrize(
    ("text", "name"),
    [("Can’t tell", "cant-tell"), ("NOT_UROTHELIAL", "not-urothelial"), (" High - grade ", "high-grade")],
)
def test_a_label_is_found_however_it_is_spelt(text, name):
    assert LabelScheme().find(text).name == name


@pytest.mark.parametrize("classes", [("-1", "1"), ("-", "+"), ("HPV-", "HPV", "HPV+"), ("1-2", "12")])
def test_a_minus_sign_tells_classes_apart(classes):
    scheme = LabelScheme.with_classes(classes)
    assert tuple(scheme.find(f" {name.lower()}").name for name in classes) == classes


def test_minus_one_is_not_one():
    assert LabelScheme.with_classes(["0", "1"]).find("-1") is None


@pytest.mark.parametrize("classes", [["benign"], ["benign", "Benign"], ["benign", "", "can't tell"]])
def test_own_classes_must_be_two_different_ones(classes):
    with pytest.raises(UserError, match="two or more"):
        LabelScheme.with_classes(classes)
