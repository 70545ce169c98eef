"""`validate` and `quality`, against scikit-learn and against counts made by hand."""

from datetime import date
from pathlib import Path

import numpy as np
import pytest
from pypdf import PdfReader
from sklearn import metrics
from sklearn.calibration import calibration_curve

from cytoreview.project.store import Project
from tests.support.followed_cases import add_cases, followed, validated
from tests.support.signing import sign
from tests.support.small_projects import add_field, read_rows


def figures_by_scikit_learn(rows, score):
    truth = [each["outcome"] == "positive" for each in rows]
    sent_on = [each["result"] != "negative" for each in rows]
    return {
        "roc_auc": metrics.roc_auc_score(truth, [float(each[score]) for each in rows]),
        "sensitivity": metrics.recall_score(truth, sent_on),
        "specificity": metrics.recall_score(truth, sent_on, pos_label=False),
        "ppv": metrics.precision_score(truth, sent_on, zero_division=np.nan),
        "npv": metrics.precision_score(truth, sent_on, pos_label=False, zero_division=np.nan),
    }


def assert_equal_figures(found, rows, score):
    expected = {name: None if np.isnan(each) else each for name, each in figures_by_scikit_learn(rows, score).items()}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-12)


def test_the_figures_are_scikit_learns_on_the_exported_cases(run, trained_project):
    random = np.random.default_rng(0)
    cases = {}
    for number in range(70):
        is_positive = number % 3 == 0
        score = round(float(np.clip(random.normal(0.7 + is_positive, 0.6), 0, 2.9)), 1)  # with ties
        cases[f"<b>{number // 2}", str(number)] = followed(
            score,
            "positive" if is_positive else "negative",
            specimen_type="voided" if number < 60 else "washing",
            collected=date(2024 + number % 2, 5, 1),
            reported=["hguc", "nhguc", "auc"][number % 3],
        )
    cases["Part", ""] = ([0.1, None], {"outcome": "positive"})
    with Project(trained_project) as project:
        add_cases(project, cases)
        with project.edit("Details", "Reader A") as edit:
            edit.set_patient_details("Part", name="NAME-MARKER")
    for key in list(cases)[:12]:
        sign(trained_project, *key, category=str(random.choice(["hguc", "nhguc", "auc"])))

    done = run(f"validate {trained_project} --out v.pdf --table cases.csv --json")
    found = done.json
    rows = [each for each in read_rows(Path("cases.csv")) if each["counted"] == "1"]
    assert (done.status, found["cases"], len(rows), found["patients"], found["enough_cases"]) == (0, 71, 71, 36, True)
    assert_equal_figures(found, rows, "suspicion")
    assert all(
        (each["result"] == "negative") == (float(each["suspicion"]) < 1) for each in rows if not each["cautions"]
    )
    groups = {each["name"]: each["figures"] for each in found["groups"]}
    assert groups["Bladder washing"] is None
    assert_equal_figures(groups["Voided"], [each for each in rows if each["specimen_type"] == "voided"], "suspicion")
    assert_equal_figures(groups["2025"], [each for each in rows if each["collected"].startswith("2025")], "suspicion")
    read_last = np.mean([each["read_last"] == "1" for each in rows])
    assert [each["share"] for each in found["read_last"] if each["wanted_sensitivity"] == 0.95] == [read_last]
    signed = [each for each in rows if each["signed"]]
    kappa = metrics.cohen_kappa_score([each["signed"] for each in signed], [each["reported"] for each in signed])
    assert found["readers"]["reported"]["kappa"] == pytest.approx(kappa)
    calls = [each["signed"] == "hguc" for each in signed]
    kappa = metrics.cohen_kappa_score(calls, [each["outcome"] == "positive" for each in signed])
    assert found["readers"]["outcome"]["kappa"] == pytest.approx(kappa)

    pages = PdfReader("v.pdf").pages
    words = " ".join(" ".join(page.extract_text() for page in pages).split())
    missed = [each["case"] for each in rows if each["outcome"] == "positive" and each["result"] == "negative"]
    assert missed and set(missed) <= set(found["missed"])
    for expected in (
        f"{found['roc_auc']:.3f}",
        found["model"],
        "There are enough cases",
        "Date and signature",
        *missed,
    ):
        assert expected in words
    assert len(pages[0].images) == 2
    assert "NAME-MARKER" not in words + done.out + Path("cases.csv").read_text()


def test_a_model_that_learnt_from_outcomes_is_judged_by_its_probability(run, outcomes_project, from_outcomes):
    found = run(f"validate {outcomes_project} --out v.pdf --table cases.csv --json").json
    rows = [each for each in read_rows(Path("cases.csv")) if each["counted"] == "1"]
    assert sorted(each["patient"] for each in rows) == sorted(from_outcomes[1].split["test"])
    assert (found["score"], found["enough_cases"]) == ("p_positive", False)
    assert_equal_figures(found, rows, "p_positive")
    scores = [float(each["p_positive"]) for each in rows]
    shares, means = calibration_curve([each["outcome"] == "positive" for each in rows], scores, n_bins=5)
    with Project(outcomes_project) as project:
        bins = validated(project).validation.reliability.bins
    assert [each.positive / each.cases for each in bins] == pytest.approx(shares)
    assert [each.probability for each in bins] == pytest.approx(means)


def test_with_nothing_to_validate_it_says_why(run, trained_project, labelled_project):
    done = run(f"validate {trained_project} --out v.pdf --json")
    assert (done.status, done.json["cases"], done.json["roc_auc"], done.json["sensitivity"]) == (1, 0, None, None)
    assert "No follow-up is recorded" in " ".join(PdfReader("v.pdf").pages[0].extract_text().split())
    assert "has no model to validate" in run(f"validate {labelled_project} --out w.pdf").err
    assert "runs from 0 to 10" in run(f"validate {trained_project} --out w.pdf --threshold 50").err
    assert run(f"validate {trained_project} --out {trained_project}/project.sqlite").status == 2


def test_quality_by_month_and_by_reader(run, project, monkeypatch):
    assert "No case is signed" in run(f"quality {project.folder}").err
    signings = [
        ("1", "=Reader A", "2025-01-12", "nhguc", {"collected": date(2025, 1, 10), "outcome": "negative"}),
        ("2", "=Reader A", "2025-01-20", "nhguc", {"collected": date(2025, 1, 14), "outcome": "positive"}),
        ("3", "Reader B", "2025-01-20", "auc", {"collected": date(2025, 3, 1)}),
        ("4", "Reader B", "2025-02-10", "auc", {"collected": date(2025, 1, 31), "outcome": "positive"}),
        ("2", "Reader B", "2025-03-10", "hguc", {}),
    ]
    with project.edit("Import", "Reader A") as edit:
        for patient, *_, details in signings[:4]:
            edit.set_patient(add_field(project, edit, f"{patient}.png"), patient)
            edit.set_specimen_details((patient, ""), **details)
        edit.set_specimen_details(("1", "old"), reported="shguc", collected=date(2019, 7, 1), outcome="positive")
    for patient, reader, day, category, _ in signings:
        monkeypatch.setattr("cytoreview.project.cases.now", lambda day=day: f"{day}T12:00:00+00:00")
        sign(project.folder, patient, category=category, reader=reader)

    found = run(f"quality {project.folder} --out quality.csv --json").json
    rows = {(each["source"], each["month"], each["reader"]): each for each in found["rows"]}
    whole = {"cases": 4, "auc_share": 0.5, "auc_followed_up": 1, "auc_risk": 1, "nhguc_risk": 0, "shguc_risk": None}
    whole |= {"timed": 3, "median_days": 6, "days_for_90_percent": 10, "amended": 1, "category_changed": 1}
    assert whole.items() <= rows["signed", None, None].items()
    assert {"cases": 3, "hguc": 1, "amended": 1}.items() <= rows["signed", "2025-01", None].items()
    assert {"cases": 2, "median_days": 4, "amended_share": 0.5}.items() <= rows["signed", None, "=Reader A"].items()
    assert {"cases": 1, "amended": 0}.items() <= rows["signed", "2025-02", "Reader B"].items()
    assert {"cases": 1, "shguc_risk": 1, "amended": None}.items() <= rows["reported", "2019-07", None].items()
    assert "leaves out 1 case" in found["warnings"][0]
    written = read_rows(Path("quality.csv"))
    assert len(written) == len(rows) and not any(each["reader"].startswith("=") for each in written)
