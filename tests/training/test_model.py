import json
import re
from dataclasses import replace

import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.training.crops import PRESETS
from training.card import FORMAT_VERSION, read_card
from training.errors import TrainingError
from training.events import finish
from training.io.checksum import checksum
from training.model import Model


@pytest.fixture
def saved(trained, tmp_path):
    path = tmp_path / "model.safetensors"
    trained("paper")[1].model.save(path)
    return path


def rewrite(path, state=None, metadata=None, card=None):
    old = read_card(path).metadata()
    del old["card_sha256"]
    old["card"] = json.dumps(json.loads(old["card"]) | (card or {}))
    tensors = {name: each.clone() for name, each in (load_file(path) | (state or {})).items() if each is not None}
    save_file(
        tensors,
        path,
        old | {"sha256": checksum({name: each.numpy() for name, each in tensors.items()})} | (metadata or {}),
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_a_saved_model_gives_the_same_probabilities(trained, tmp_path, preset):
    data, result = trained(preset)
    path = tmp_path / "new folder" / "modèle.safetensors"
    result.model.save(path)
    loaded = Model.load(path)
    assert loaded.card == result.model.card
    expected = result.model.card.probabilities(result.logits)
    np.testing.assert_allclose(finish(loaded.predict(data.crops[:20])), expected[:20], atol=1e-4)
    np.testing.assert_allclose(finish(loaded.predict(data.crops[33:34])), expected[33:34], atol=1e-4)
    assert list(path.parent.iterdir()) == [path]


def test_a_failed_save_keeps_the_earlier_file(trained, saved, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        trained("quick")[1].model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("kept", [0, 5, 200, -1])
def test_a_file_cut_short_is_damaged(saved, kept):
    saved.write_bytes(saved.read_bytes()[:kept])
    with pytest.raises(TrainingError, match="is damaged"):
        Model.load(saved)


def test_a_copy_whose_end_was_never_written_is_damaged(saved):
    content = saved.read_bytes()
    saved.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(TrainingError, match="is damaged"):
        Model.load(saved)


def test_rewriting_alone_does_no_damage(saved):
    card = read_card(saved)
    rewrite(saved)
    assert Model.load(saved).card == card


@pytest.mark.skipif(not hasattr(psutil.Process, "memory_maps"), reason="macOS lists no mapped files")
def test_a_loaded_cascade_keeps_no_hold_on_its_file(small_cascade, tmp_path):
    """Windows would refuse to replace it."""
    (path := tmp_path / "held.safetensors").write_bytes(small_cascade[1].read_bytes())
    model = Model.load(path)
    assert model.shortcuts
    assert not [each for each in psutil.Process().memory_maps() if each.path.endswith(path.name)]


DAMAGE = {
    "missing tensor": {"state": {"combination.weights": None}},
    "wrong shape": {"state": {"combination.weights": torch.ones(2)}},
    "NaN weights": {"state": {"combination.weights": torch.full((6,), torch.nan)}},
    "unreadable card": {"metadata": {"card": "{"}},
    "unreadable version": {"metadata": {"cytoreview_model_format": "one"}},
    "zero temperature": {"card": {"temperature": 0}},
    "bad id": {"card": {"uid": "not an id"}},
    "too few temperatures": {"card": {"exit_temperatures": [1, 1]}},
    "no such class": {"card": {"classes": {"names": ["a", "b", "c"], "positive": 3, "grades": ["d", "e"]}}},
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_contents_that_do_not_fit_are_damaged(saved, damage):
    rewrite(saved, **DAMAGE[damage])
    with pytest.raises(TrainingError, match="is damaged"):
        Model.load(saved)


def test_a_newer_format_asks_for_an_update(saved):
    rewrite(saved, metadata={"cytoreview_model_format": str(FORMAT_VERSION + 1), "card": "another layout"})
    with pytest.raises(TrainingError, match="newer CytoReview"):
        Model.load(saved)


def test_foreign_and_missing_files_are_named(resnet_weights, tmp_path):
    torch.save({"weight": torch.ones(3)}, tmp_path / "pickled.pt")
    for path, message in {
        resnet_weights: "not made by CytoReview",
        tmp_path / "pickled.pt": "CytoReview",
        tmp_path / "absent.safetensors": "no model file",
        tmp_path: "no model file",
    }.items():
        with pytest.raises(TrainingError, match=message) as raised:
            Model.load(path)
        assert str(path) in str(raised.value)


def test_one_changed_digit_of_the_temperature_is_damage(saved):
    content = bytearray(saved.read_bytes())
    place = re.search(rb'temperature\\":\d+\.', content).end()
    content[place] ^= 1  # still a digit
    saved.write_bytes(content)
    with pytest.raises(TrainingError, match="is damaged"):
        read_card(saved)


def test_a_cascades_warnings_are_its_own_list_or_in_an_older_file_those_that_name_it(small_cascade):
    older = replace(read_card(small_cascade[1]), warnings=("Few patients.", "The cascade rests on few cells."))
    assert older.cascade_warnings == ("The cascade rests on few cells.",)
    assert replace(older, cascade=replace(older.cascade, warnings=())).cascade_warnings == ()
    assert replace(older, cascade=None).cascade_warnings == ()


def test_no_crops_give_no_answers_and_crops_of_another_size_a_sentence(small_cascade):
    model = Model.load(small_cascade[1])
    assert finish(model.predict(np.zeros((0, 32, 32, 3), np.uint8))).shape == (0, 5)
    with pytest.raises(TrainingError, match=r"shape \(cells, 32, 32, 3\)"):
        finish(model.predict(np.zeros((1, 40, 40, 3), np.uint8)))
