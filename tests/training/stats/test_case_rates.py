import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_curve
from statsmodels.stats.proportion import proportion_confint

from training.stats.case_rates import Rate, ReadLast


@pytest.mark.parametrize(("count", "total"), [(0, 7), (1, 2), (19, 21), (59, 59), (1, 1)])
def test_with_one_case_for_each_patient_the_interval_is_the_exact_one(count, total):
    rate = Rate.of(np.arange(total) < count, np.arange(total))
    assert rate.share == count / total
    assert rate.interval == pytest.approx(proportion_confint(count, total, method="beta"))


@pytest.mark.parametrize("count", [8, 10])
def test_a_patients_cases_that_all_agree_are_worth_one(count):
    rate = Rate.of(np.repeat(np.arange(10) < count, 6), np.repeat(np.arange(10), 6))
    assert rate.interval == pytest.approx(proportion_confint(count, 10, method="beta"))


def test_the_interval_covers_the_truth_though_a_patients_cases_are_alike():
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(30), 5)
    intervals = [
        Rate.of(random.random(150) < random.beta(2, 0.5, 30)[patients], patients).interval for _ in range(1000)
    ]
    assert np.mean([low <= 0.8 <= high for low, high in intervals]) > 0.94


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.integers(0, 12), st.booleans()), max_size=40),
    st.sampled_from([0.5, 0.8, 0.9, 0.95, 1.0]),
)
def test_the_cut_off_is_the_highest_that_keeps_the_sensitivity(cases, wanted):
    scores, is_positive = map(np.array, zip((6, True), (5, False), *cases, strict=True))
    found = ReadLast.of(scores.astype(float), is_positive, np.arange(len(scores)), wanted)
    _, sensitivities, thresholds = roc_curve(is_positive, scores, drop_intermediate=False)
    first = np.flatnonzero(sensitivities >= wanted - 1e-9)[0]
    assert found.cut_off == thresholds[first]
    assert found.sensitivity.share == pytest.approx(sensitivities[first])
    assert found.cases.count == (scores < thresholds[first]).sum()


def test_a_cut_off_that_misses_nobody_here_misses_its_lowest_patient_when_held_out():
    scores = np.array([0.2, 0.3, 0.8, 0.9, np.inf, 0.1])
    found = ReadLast.of(scores, np.arange(6) < 5, np.array([0, 0, 1, 2, 3, 4]), 1.0)
    assert (found.sensitivity.count, found.held_out_sensitivity.count, found.cases.count) == (5, 3, 1)
    assert ReadLast.of(scores[-2:], np.array([True, False]), np.arange(2), 1.0) is None
