"""The chain of signatures shows any change to what was signed, and nothing else."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cytoreview.project import chain
from cytoreview.project.copies.restoring import restore
from cytoreview.project.storage.backups import back_up_if_due, list_backups
from cytoreview.project.store import DATABASE_NAME, Project
from cytoreview.workflows.cases.merging import merge_copy
from cytoreview.workflows.maintenance.checking import check_project
from tests.support.signing import sign, step
from training.events import finish

FIXTURES = Path(__file__).parents[1] / "fixtures"
A = "Reader A"
MIDDLE = ("P-middle", "S2")
COLUMNS = [
    *(("case_events", name) for name in ("uid", "patient", "specimen", "action", "reader", "time", "notes")),
    *(("signatures", name) for name in ("uid", "fingerprint", "report_checksum", "report_data")),
    *(("chain", name) for name in ("hash", "event", "link")),
]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    with Project.create(tmp_path_factory.mktemp("chain") / "sound") as project:
        project.cases.set_role(A, may_sign=True)
        step(project, ("P-first", ""), "sign", A)
        for action in ("sign", "amend", "sign"):
            step(project, MIDDLE, action, A)
        step(project, ("P-last", ""), "sign", A)
    return project.folder


@pytest.fixture
def lab(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "lab")


def opened_raw(folder):
    raw = sqlite3.connect(folder / DATABASE_NAME, isolation_level=None)
    raw.executescript(
        "PRAGMA synchronous = OFF; DROP TRIGGER IF EXISTS case_events_never_change;"
        "DROP TRIGGER IF EXISTS case_events_never_vanish"
    )
    return closing(raw)


def alter_notes(folder):
    with opened_raw(folder) as raw:
        raw.execute("UPDATE case_events SET notes = replace(notes, 'nhguc', 'shguc') WHERE patient = 'P-middle'")


def problems(folder):
    return finish(check_project(folder)).problems


def faults(folder):
    with Project(folder) as project:
        return chain.verify(project.database).faults


def test_each_link_is_the_sha256_of_its_text_and_names_the_one_before(lab):
    with opened_raw(lab) as raw:
        rows = raw.execute("SELECT hash, link FROM chain ORDER BY rowid").fetchall()
    before = []
    for stored_hash, link in rows:
        assert stored_hash == hashlib.sha256(link.encode()).hexdigest()
        assert [each["hash"] for each in json.loads(link)["previous"]] == before
        before = [stored_hash]
    report = finish(check_project(lab))
    assert (report.signatures, report.problems) == (5, []) and "record of signatures is intact" in report.summary


@pytest.mark.parametrize(("table", "column"), COLUMNS)
@settings(max_examples=6, deadline=None, derandomize=True)
@given(place=st.integers(0, 2000), bits=st.integers(1, 255))
def test_one_changed_byte_of_a_signing_fails_the_check_and_names_the_case(sound, table, column, place, bits):
    folder = shutil.copytree(sound, sound.with_name("spoilt"), dirs_exist_ok=True)
    with opened_raw(folder) as raw:
        (uid,) = raw.execute("SELECT uid FROM case_events WHERE patient = 'P-middle' ORDER BY time").fetchone()
        row = f"WHERE {'event' if table == 'chain' else 'uid'} = ?"
        value = bytearray(raw.execute(f"SELECT CAST({column} AS BLOB) FROM {table} {row}", [uid]).fetchone()[0])
        value[place % len(value)] ^= bits
        raw.execute(f"UPDATE {table} SET {column} = CAST(? AS TEXT) {row}", [bytes(value), uid])
    found = " ".join(problems(folder))
    assert "P-middle (specimen S2): a signing" in found and "P-first" not in found and "P-last" not in found


def test_a_byte_changed_in_the_file_itself_names_the_case(lab):
    stored = (lab / DATABASE_NAME).read_bytes()
    (lab / DATABASE_NAME).write_bytes(stored.replace(b"P-lastsign", b"P-lostsign"))
    assert any(each.startswith("P-last: ") for each in problems(lab))


@pytest.mark.parametrize("place", ["reports", "backups/reports"])
def test_a_changed_byte_of_a_report_is_named_though_its_other_copy_is_sound(lab, place):
    (path,) = [each for each in (lab / place).iterdir() if b"P-last" in each.read_bytes()]
    path.write_bytes(path.read_bytes().replace(b"nhguc", b"shguc"))
    (problem,) = problems(lab)
    assert problem.startswith(f"P-last: The signed report {path} has been altered")


@pytest.mark.parametrize("patient", ["P-first", "P-last"])
@pytest.mark.parametrize("tables", [["chain"], ["signatures", "case_events"], ["chain", "signatures", "case_events"]])
def test_a_deleted_signing_or_link_is_named_even_after_further_signings(lab, patient, tables):
    with opened_raw(lab) as raw:
        (uid,) = raw.execute("SELECT uid FROM case_events WHERE patient = ?", [patient]).fetchone()
        for table in tables:
            raw.execute(f"DELETE FROM {table} WHERE {'event' if table == 'chain' else 'uid'} = ?", [uid])
    assert list(faults(lab)) == [(patient, "")]
    sign(lab, "P-new")
    assert list(faults(lab)) == [(patient, "")]


def test_the_chain_survives_merging_both_ways_and_restoring(lab, tmp_path):
    backup = back_up_if_due(lab)
    other = shutil.copytree(lab, tmp_path / "other")
    for round_number in range(2):
        sign(lab, f"P-here-{round_number}")
        sign(other, f"P-there-{round_number}")
        for ours, theirs in ((lab, other), (other, lab)):
            with Project(ours) as project:
                assert not finish(merge_copy(project, theirs, A)).problems
    restore(lab, backup)
    for folder in (lab, other):
        report = finish(check_project(folder))
        assert (report.signatures, report.problems) == (9, [])


def test_a_merge_does_not_make_an_altered_signing_look_sound(lab, project):
    alter_notes(lab)
    with Project(lab) as other:
        project.cases.take(other.cases)
    assert faults(project.folder) == {MIDDLE: "altered"}


def test_restoring_an_earlier_backup_mends_an_altered_signing(lab):
    backup = back_up_if_due(lab)
    alter_notes(lab)
    restore(lab, backup)
    assert not problems(lab)


def test_the_signings_of_a_read_only_copy_of_format_3_stay_sound_in_a_merge(project, tmp_path, monkeypatch):
    archive = shutil.copytree(FIXTURES / "signatures-v3", tmp_path / "archive")
    connect = sqlite3.connect

    def read_only(path, **options):  # file permissions do not bind an administrator
        return connect(f"{path.as_uri()}?mode=ro" if isinstance(path, Path) else path, uri=True, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    with Project(archive) as other:
        assert other.database.is_in_memory
        project.cases.take(other.cases)
        found = chain.verify(other.database)
    assert found.sound and not found.faults and chain.verify(project.database) == found


@pytest.mark.parametrize("fixture", ["signatures-v3", "project-v6"])
def test_earlier_signings_join_the_chain_at_the_upgrade_and_only_then(tmp_path, fixture):
    lab, other = (shutil.copytree(FIXTURES / fixture, tmp_path / name) for name in ("lab", "other"))
    sign(other, "P-new")
    with Project(lab) as project:
        finish(merge_copy(project, other, A))
        signed = {key for key, record in project.cases.records().items() if record.signings}
    (before_upgrade,) = [each.path for each in list_backups(lab) if each.kind == "before-upgrade"]
    restore(lab, before_upgrade)
    assert len(signed) > 1 and not faults(lab)
    with opened_raw(lab) as raw:
        raw.execute("DELETE FROM chain")
    assert set(faults(lab)) == signed
