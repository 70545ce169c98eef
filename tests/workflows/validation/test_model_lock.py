"""No route replaces a locked model, and only a signer lifts the lock."""

import shutil
import uuid
from pathlib import Path

import pytest

from cytoreview.errors import UserError
from cytoreview.project.copies.restoring import restore
from cytoreview.project.model_lock import lock_model, unlock_model
from cytoreview.project.store import Project
from cytoreview.workflows.cases.audit import audit_trail
from cytoreview.workflows.cases.merging import merge_copy
from cytoreview.workflows.models.library import restore_model
from cytoreview.workflows.models.predict import predict
from cytoreview.workflows.models.spec import TrainRequest
from cytoreview.workflows.models.train import train
from tests.support.followed_cases import change_card, validated
from tests.support.signing import add_signers, password_of
from training.events import finish
from training.recipe import make_recipe

SIGNER = {"by": "Reader A", "password": password_of("Reader A")}


@pytest.fixture
def trained(trained_project, cheap_hashes):
    with Project(trained_project) as project:
        add_signers(project, "Reader A")
        yield project


def lock(project):
    report = validated(project)
    lock_model(project.database, report.validated, **SIGNER)
    return report.model


def in_use(project):
    return project.snapshot().model_in_use


def another_model(project, tmp_path, **changes):
    path = Path(shutil.copy(in_use(project).path, tmp_path / "other.safetensors"))
    change_card(path, **(changes or {"uid": str(uuid.uuid4())}))
    return path


def test_nothing_takes_the_place_of_a_locked_model_until_a_signer_unlocks_it(trained, tmp_path):
    locked = lock(trained)
    retrained = finish(train(trained, TrainRequest(make_recipe("quick", input_size=64), use_even_if_worse=True)))
    assert not retrained.in_use and not retrained.is_set_aside and not retrained.scoring.problems
    assert "Reader A locked" in retrained.describe().details[0]
    loaded = finish(predict(trained, another_model(trained, tmp_path)))
    assert not loaded.in_use and "locked" in loaded.problems[0]
    newest = trained.models()[-1]
    assert validated(trained, model=newest.id).validated.model == newest.uid
    for attempt in (
        lambda: restore_model(trained, newest),
        lambda: trained.use_model(newest.uid),
        lambda: trained.add_model(newest.uid, {}),
        lambda: finish(predict(trained, another_model(trained, tmp_path, temperature=9.0))),
    ):
        with pytest.raises(UserError, match="locked the validated model"):
            attempt()
    assert in_use(trained).uid == locked.uid and in_use(trained).is_locked
    assert finish(predict(trained)).in_use

    unlock_model(trained.database, "A better one is validated", **SIGNER)
    assert restore_model(trained, newest)
    steps = finish(audit_trail(trained)).entries[-2:]
    assert [each.step for each in steps] == ["Model locked", "Model unlocked"]
    assert locked.uid in steps[0].detail and "A better one" in steps[1].detail


def test_locking_and_unlocking_take_a_signer_with_their_password(trained):
    report = validated(trained)
    others = [{"by": "Reader B"}, {"by": "Reader A"}]
    for other in others:
        with pytest.raises(UserError, match=r"may not sign|password"):
            lock_model(trained.database, report.validated, **other)
    lock(trained)
    for other in others:
        with pytest.raises(UserError, match=r"may not sign|password"):
            unlock_model(trained.database, "Why not", **other)
    with pytest.raises(UserError, match="reason"):
        unlock_model(trained.database, " ", **SIGNER)
    with trained.edit("Set the threshold", "Reader B") as edit:
        edit.set_threshold(0.9)
    assert any("since the model was locked: the cell threshold" in each for each in validated(trained).limits)


def test_neither_a_restore_nor_a_merge_lifts_the_lock(trained, tmp_path):
    (trained.folder / "backups").mkdir(exist_ok=True)
    backup = Path(shutil.copy(trained.folder / "project.sqlite", tmp_path / "before.sqlite"))
    finish(predict(trained, another_model(trained, tmp_path)))
    locked = lock(trained)
    with Project(shutil.copytree(trained.folder, tmp_path / "copy")) as copy:
        unlock_model(copy.database, "In a copy", **SIGNER)
    finish(merge_copy(trained, copy.folder, "Reader A"))
    assert in_use(trained).is_locked
    restore(trained.folder, backup)
    assert in_use(trained).uid == locked.uid and in_use(trained).is_locked
