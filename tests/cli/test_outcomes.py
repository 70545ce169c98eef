import pytest


def test_cases_gives_p_positive_and_asks_for_labels(run, outcomes_project):
    listed = run(f"cases {outcomes_project} --json").json
    probabilities = [each["p_positive"] for each in listed["cases"]]
    assert probabilities == sorted(probabilities, reverse=True) and probabilities[0] > 0.9 > 0.1 > probabilities[-1]
    assert listed["no_p_positive"] is None
    printed = run(f"cases {outcomes_project}").out
    assert "p_positive" in printed and "are not probabilities. About 100 labelled cells" in printed
    assert "are not probabilities" in run(f"export {outcomes_project} cells.csv").err


def test_without_outcomes_p_positive_is_null_and_training_says_what_it_needs(run, labelled_project):
    listed = run(f"cases {labelled_project} --json").json
    assert {each["p_positive"] for each in listed["cases"]} == {None} and "needs 40 more" in listed["no_p_positive"]
    refused = run(f"train {labelled_project} --from outcomes")
    assert refused.status == 1 and "needs 8 patients" in refused.err
    assert "holds no results" in run(f"train {labelled_project} --from outcomes --screened .").err


@pytest.mark.parametrize("flags", ["--from outcomes --preset paper", "--screened x", "--from outcomes --patients x"])
def test_flags_that_would_be_ignored_are_refused(run, flags):
    assert run(f"train project {flags}").status == 2
