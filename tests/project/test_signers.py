"""Passwords and the lab's rules, as the store enforces them."""

import random
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from argon2 import PasswordHasher, Type, extract_parameters
from scipy.stats import binomtest

from cytoreview.errors import UserError
from cytoreview.project import signers
from cytoreview.project.cases import CaseRecord, Notes
from cytoreview.project.copies.restoring import restore, restore_latest
from cytoreview.project.passwords import HASHER
from cytoreview.project.signers import PasswordError
from cytoreview.project.signing_policy import SigningPolicy
from cytoreview.project.storage.backups import back_up_if_due
from cytoreview.project.store import DATABASE_NAME, Project
from cytoreview.review.cases.second_reading import reading_status
from cytoreview.review.cases.signed import read_changed_cases
from cytoreview.review.cases.worklist import worklist
from cytoreview.workflows.cases.merging import merge_copy
from tests.support.signing import add_signers, password_of, step
from tests.support.small_projects import add_field
from training.events import finish

pytestmark = pytest.mark.usefixtures("cheap_hashes")

A = "Reader A"
B = "Reader B"
KEY = ("P1", "")
BY_A = {"by": A, "password": password_of(A)}
READY = Notes(adequacy="adequate", category="nhguc", amendment="A typo")
STRICT = SigningPolicy(requires_password=True, second_reader_for=("hguc",), reread_percent=10)


@pytest.fixture
def later(monkeypatch):
    """Sets the clock that waiting goes by."""

    def set_clock(**ahead):
        class Ahead(datetime):
            @classmethod
            def now(cls, zone=UTC):
                return datetime.now(zone) + timedelta(**ahead)

        monkeypatch.setattr(signers, "datetime", Ahead)

    return set_clock


def status(project, key=KEY):
    return reading_status(project.snapshot().signing_policy, project.cases.record(key))


def test_only_a_salted_hash_is_stored(project):
    codes = add_signers(project, A, B)
    project.signers.set_password(B, password_of(A), by=B, password=password_of(B))
    stored = (project.folder / DATABASE_NAME).read_bytes()
    assert b"secret of" not in stored and codes[A].replace("-", "").encode() not in stored
    first, second = (each.facts.password_hash for each in project.signers.read().passwords.values())
    assert first != second and PasswordHasher().verify(first, password_of(A))
    assert extract_parameters(first).type is Type.ID and HASHER.memory_cost >= 19 * 1024


@pytest.mark.parametrize("password", [None, "", "wrong", password_of(B)])
def test_whatever_is_guarded_is_refused_without_the_right_password(project, later, password):
    add_signers(project, A, B)
    step(project, ("P2", ""), "sign", A)
    before = (project.signers.read(), project.cases.records())
    attempts = [
        lambda: project.cases.add(KEY, "sign", A, READY, b"%PDF", password=password),
        lambda: project.cases.add(KEY, "second", A, READY, password=password),
        lambda: project.cases.add(("P2", ""), "amend", A, READY, password=password),
        lambda: project.cases.set_role("Reader C", may_sign=True, by=A, password=password),
        lambda: project.cases.set_role(B, may_sign=False),
        lambda: project.signers.set_policy(STRICT, by=A, password=password),
        lambda: project.signers.set_password(A, "another one", by=A, password=password),
        lambda: project.signers.set_password(B, "another one", by=A, password=password, reason="Lost"),
        lambda: project.signers.set_password("Reader C", "another one", by="Reader C", password=password),
        lambda: project.signers.remove_password(A, password),
    ]
    later(hours=1)
    for attempt in attempts:
        with pytest.raises(PasswordError):
            attempt()
    assert (project.signers.read(), project.cases.records()) == before


def test_a_lab_that_requires_passwords_cannot_shut_itself_out(project):
    project.cases.set_role(B, may_sign=True)
    with pytest.raises(UserError, match="No signer has a password"):
        project.signers.set_policy(STRICT, by=B)
    add_signers(project, A)
    project.signers.set_policy(STRICT, **BY_A)
    with pytest.raises(PasswordError, match="requires a password"):
        project.cases.add(KEY, "sign", B, READY, b"%PDF")
    with pytest.raises(UserError, match="only signer"):
        project.cases.set_role(A, may_sign=False, **BY_A)
    with pytest.raises(UserError, match="not removed"):
        project.signers.remove_password(A, password_of(A))
    project.signers.set_policy(SigningPolicy(), **BY_A)
    project.signers.remove_password(A, password_of(A))
    project.cases.add(KEY, "sign", A, READY, b"%PDF")
    assert project.cases.record(KEY).signed


def test_wrong_tries_are_slowed_across_a_restart_and_a_restore(project, later):
    add_signers(project, A)
    backup = back_up_if_due(project.folder)
    for expected in (r"A\.$", r"A\.$", "Try again in 5 s"):
        with pytest.raises(PasswordError, match=expected):
            project.signers.check_password(A, "wrong")
    later(seconds=6)
    with pytest.raises(PasswordError, match="not the password"):
        project.signers.check_password(A, "wrong")
    restore(project.folder, backup)
    with Project(project.folder) as reopened:
        with pytest.raises(PasswordError, match="too many"):
            reopened.signers.check_password(A, password_of(A))
        later(seconds=11)
        assert reopened.signers.check_password(A, password_of(A))
        assert [each.action for each in reopened.signers.events()].count("wrong try") == 4


def test_a_recovery_code_works_once_and_another_signer_needs_a_reason(project):
    code = add_signers(project, A, B)[B]
    project.signers.recover_with_code(B, f" {code.lower().replace('-', ' ')}", "pass\u0301word 2", "Forgot it")
    assert project.signers.check_password(B, "pas\u015bword 2")
    with pytest.raises(PasswordError):
        project.signers.recover_with_code(B, code, "password 3", "Again")
    with pytest.raises(UserError, match="reason"):
        project.signers.set_password(B, "password 3", **BY_A)
    project.signers.set_password(B, "password 3", reason="On leave", **BY_A)
    resets = [(each.reader, each.facts.way, each.facts.reason) for each in project.signers.events() if each.facts.way]
    assert resets == [(B, "code", "Forgot it"), (A, "signer", "On leave")]


def test_an_unaided_reset_waits_a_week_and_any_signers_password_drops_it(project, later):
    add_signers(project, A, B)
    project.signers.ask_for_reset(A, "Lost", by=A)
    project.signers.check_password(B, password_of(B))
    later(days=8)
    with pytest.raises(UserError, match="no open request to reset"):
        project.signers.recover_after_waiting(A, "password 2", by=A)
    project.signers.ask_for_reset(A, "Lost", by=A)
    later(days=6)
    with pytest.raises(UserError, match="asked to reset"):
        project.signers.recover_after_waiting(A, "password 2", by=A)
    later(days=8)
    project.signers.recover_after_waiting(A, "password 2", by=A)
    assert project.signers.check_password(A, "password 2")


def test_a_chosen_category_is_signed_only_once_another_signer_agrees(project):
    add_signers(project, A, B)
    project.signers.set_policy(STRICT, **BY_A)
    step(project, KEY, "note", A, "hguc")
    assert status(project) == "Needs 2nd reader"
    step(project, KEY, "second", B, "auc")
    assert status(project) == "Readers differ" and project.cases.record(KEY).notes.category == "hguc"
    with pytest.raises(UserError, match="second reader must agree"):
        step(project, KEY, "sign", A, "hguc")
    step(project, KEY, "second", B, "hguc")
    with pytest.raises(UserError, match="another signer must sign"):
        step(project, KEY, "sign", B, "hguc")
    step(project, KEY, "sign", A, "hguc")
    assert status(project) == "" and project.cases.record(KEY).second_reading.reader == B
    step(project, KEY, "amend", A, "hguc")
    assert status(project) == "Needs 2nd reader" and project.cases.record(KEY).second_reading is None


def test_a_drawn_negative_waits_for_another_signer_whatever_its_own_does(project):
    add_signers(project, A, B)
    backup = back_up_if_due(project.folder)
    project.signers.set_policy(SigningPolicy(reread_percent=100), **BY_A)
    step(project, ("P2", ""), "sign", A, "auc")
    step(project, KEY, "sign", A)
    project.signers.set_policy(SigningPolicy(), **BY_A)
    step(project, KEY, "amend", A)
    step(project, KEY, "sign", A)
    restore(project.folder, backup)
    assert (status(project), status(project, ("P2", ""))) == ("To be read again", "")
    listed = [(case.status, case.readers) for case in worklist(project.snapshot(), None, project.cases.records())]
    assert listed == [("To be read again", (A,)), ("Signed", (A,))]
    with pytest.raises(UserError, match="Another signer"):
        step(project, KEY, "reread", A)
    step(project, KEY, "reread", B, "auc")
    assert status(project) == "Re-reading differs" and project.cases.record(KEY).notes.category == "nhguc"
    step(project, KEY, "amend", A)
    step(project, KEY, "sign", A)
    assert status(project) == ""


@pytest.mark.parametrize("percent", [1, 10, 50])
def test_the_lot_draws_the_labs_share(project, monkeypatch, percent):
    monkeypatch.setattr("secrets.randbelow", random.Random(percent).randrange)
    project.signers.set_policy(SigningPolicy(reread_percent=percent), by=A)
    with project.database.reading():
        drawn = sum(project.cases._is_drawn(CaseRecord(), READY) for _ in range(2000))
    assert binomtest(drawn, 2000, percent / 100).pvalue > 0.01


def test_neither_undo_nor_a_restore_lifts_anything(project):
    project.cases.set_role("Reader C", may_sign=True)
    with project.edit("Import", A) as edit:
        add_field(project, edit, "field.png")
    backup = back_up_if_due(project.folder)
    project.database.execute("UPDATE readers SET may_sign = 1")  # as an earlier format did, with no record of it
    add_signers(project, A)
    project.signers.set_policy(STRICT, **BY_A)
    project.cases.set_role("Reader C", may_sign=False, **BY_A)
    standing = project.signers.read()
    project.reverse("undo", A)
    assert project.signers.read() == standing
    restore(project.folder, backup)
    assert project.signers.read() == standing


def test_a_damaged_store_takes_its_passwords_from_the_latest_backup_and_says_so(project):
    add_signers(project, A)
    back_up_if_due(project.folder)
    project.close()
    (project.folder / DATABASE_NAME).write_bytes(b"damaged" * 999)
    assert "passwords" in restore_latest(project.folder).warnings[0]
    with Project(project.folder) as restored:
        assert restored.signers.check_password(A, password_of(A))


def test_damage_to_a_signing_lifts_no_password_that_is_newer_than_the_backup(project):
    backup = back_up_if_due(project.folder)
    add_signers(project, A)
    step(project, KEY, "sign", A)
    project.database.execute("UPDATE signatures SET fingerprint = 'damaged'")
    project.close()
    assert restore(project.folder, backup).was_damaged
    with Project(project.folder) as restored:
        assert restored.signers.read().approvers == [A]


def test_a_restore_keeps_the_details_of_the_cases_that_were_signed_since(project):
    add_signers(project, A)
    with project.edit("Import", A) as edit:
        edit.set_patient(add_field(project, edit, "field.png"), "P1")
        edit.set_specimen_details(KEY, accession="C-1")
    backup = back_up_if_due(project.folder)
    with project.edit("Details", A) as edit:
        edit.set_patient_details("P1", name="MARKER")
        edit.set_specimen_details(KEY, accession="C-2")
        edit.set_specimen_details(("P1", "later"), accession="C-3")
    step(project, KEY, "sign", A)
    restore(project.folder, backup)
    assert project.details().printed(KEY) == {"name": "MARKER", "accession": "C-2"}
    assert list(project.details().specimens) == [KEY] and not read_changed_cases(project)


def test_a_merge_from_a_laxer_copy_lifts_nothing_and_names_what_was_signed_there(project, tmp_path):
    other_folder = shutil.copytree(project.folder, tmp_path / "other")
    add_signers(project, A)
    project.signers.set_policy(STRICT, **BY_A)
    with Project(other_folder) as other:
        other.cases.set_role(A, may_sign=True)
        other.cases.add(KEY, "sign", A, Notes(adequacy="adequate", category="hguc"), b"%PDF")
        add_signers(other, B, A)
        other.signers.set_policy(SigningPolicy(reread_percent=20), by=B, password=password_of(B))
    passwords = project.signers.read().passwords
    warnings = " ".join(finish(merge_copy(project, other_folder, A)).warnings)
    merged = project.signers.read()
    assert merged.passwords == passwords and merged.approvers == [A] and not merged.roles.get(B)
    assert merged.policy == SigningPolicy(True, ("hguc",), 20)
    for words in ("without a password, which this copy asks for: P1", "without a second reader", "are less strict"):
        assert words in warnings
    assert not finish(merge_copy(project, other_folder, A)).has_changed


def test_a_password_that_was_set_in_a_conflicted_copy_comes_in(project, tmp_path):
    with Project(shutil.copytree(project.folder, tmp_path / "other")) as other:
        add_signers(other, A)
    project.cases.set_role(A, may_sign=True)
    finish(merge_copy(project, tmp_path / "other", A))
    assert project.signers.check_password(A, password_of(A))
