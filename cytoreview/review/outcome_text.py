"""A model that learnt from outcomes in words, the same in the window and on the command line."""

import numpy as np

from cytoreview.project.snapshot import Snapshot
from cytoreview.review.cases.probability import case_probability_of
from cytoreview.review.outcomes import REPORTED_RULE, count_outcomes
from cytoreview.review.trust import LEARNT_NOTHING, about_scores
from cytoreview.wording import counted, flag_hint, listed
from training.card import ModelCard
from training.outcomes.card import CaseCounts, OutcomeCard
from training.outcomes.case_probability import FEWEST_CASES, FEWEST_OF_AN_OUTCOME
from training.stats.case_figures import Separation
from training.stats.evaluation import varies
from training.stats.splits import SIDES

_SHORTCUT_FROM = 0.7  # the ROC AUC of background and stain alone
_FEW_TEST_CASES = 60


def describe_cases(counts: CaseCounts) -> str:
    return f"{counts.positive:,} positive and {counts.negative:,} negative"


def describe_interval(separation: Separation, style: str) -> str:
    """Cases that are perfectly separated give the same figure in every draw, which proves no certainty."""
    if not varies(np.array(separation.interval)):
        return "no interval"
    low, high = separation.interval
    return f"{low:{style}} to {high:{style}}"


def describe_separation(separation: Separation) -> str:
    return f"{separation.roc_auc:.2f} ({describe_interval(separation, '.2f')})"


def has_shortcut(outcomes: OutcomeCard) -> bool:
    return outcomes.background.is_above_chance and outcomes.background.roc_auc >= _SHORTCUT_FROM


def warnings_of(outcomes: OutcomeCard) -> list[str]:
    """They go into the model file, so they name no case."""
    warnings = []
    if not outcomes.has_learnt:
        separation = outcomes.cross_validation
        warnings.append(
            f"{LEARNT_NOTHING}. On cases that it had not seen, its ROC AUC was {separation.roc_auc:.2f}, where chance "
            f"alone reaches up to {separation.chance:.2f}. So it gives every cell the same score. Check that the "
            "outcomes belong to these cases, and add more cases."
        )
    if has_shortcut(outcomes):
        warnings.append(
            f"Background and stain alone predict the outcome, with a ROC AUC of {outcomes.background.roc_auc:.2f} "
            f"against the model's {outcomes.cross_validation.roc_auc:.2f}. Positive and negative cases may differ in "
            "year, stain or scanner, and the model may have learnt that shortcut. Add cases of both outcomes from the "
            "same periods, and validate it on new ones."
        )
    test = outcomes.sides["test"]
    if outcomes.has_learnt and (
        test.cases < _FEW_TEST_CASES or min(test.positive, test.negative) < FEWEST_OF_AN_OUTCOME
    ):
        warnings.append(f"The test has only {describe_cases(test)} cases, so its figures are rough.")
    return warnings


def advice_on(card: ModelCard) -> list[str]:
    """What a model that has learnt from outcomes still lacks."""
    if card.outcomes is None or not card.outcomes.has_learnt:
        return []
    advice = about_scores(card)
    if card.outcomes.probability is None:
        advice.append(_too_few_cases(*_all_cases(card.outcomes)))
    return advice


def cases_needed(positive: int, negative: int) -> int:
    """How many more a probability for the case needs."""
    of_an_outcome = max(FEWEST_OF_AN_OUTCOME - positive, 0) + max(FEWEST_OF_AN_OUTCOME - negative, 0)
    return max(FEWEST_CASES - positive - negative, of_an_outcome)


def why_no_probability(card: ModelCard | None, snapshot: Snapshot) -> str:
    """Empty if this model gives cases a probability."""
    if card and case_probability_of(card):
        return ""
    outcomes = card.outcomes if card else None
    if outcomes and not outcomes.has_learnt:
        return f"{LEARNT_NOTHING}, so cases have no probability."
    if outcomes and outcomes.probability:
        return "Cases have no probability, since the cascade was fitted to a higher threshold than the model's own."
    positive, negative = count_outcomes(snapshot)
    if cases_needed(positive, negative):
        return _too_few_cases(positive, negative)
    how = flag_hint("train --from outcomes")
    return f"Cases have no probability yet. The project has enough outcomes: train a model from them{how}."


def _too_few_cases(positive: int, negative: int) -> str:
    return (
        f"Cases have no probability yet. That needs a model trained from the outcomes of {FEWEST_CASES} cases, with "
        f"{FEWEST_OF_AN_OUTCOME} positive and {FEWEST_OF_AN_OUTCOME} negative at least. There are {positive:,} "
        f"positive and {negative:,} negative, so it needs {cases_needed(positive, negative):,} more."
    )


def _all_cases(outcomes: OutcomeCard) -> tuple[int, int]:
    sides = outcomes.sides.values()
    return sum(each.positive for each in sides), sum(each.negative for each in sides)


def describe_sources(outcomes: OutcomeCard) -> str:
    """What its weights were fitted to."""
    cases = outcomes.sides["train"].cases + outcomes.sides["validation"].cases
    sources = [f"the outcomes of {counted(cases, 'case')}"]
    if outcomes.labelled_cells:
        sources.append(counted(outcomes.labelled_cells, "labelled cell"))
    return listed(sources)


def describe_learning(outcomes: OutcomeCard) -> dict[str, str]:
    """By heading."""
    facts = {"Learnt from": describe_sources(outcomes)}
    if outcomes.by_report:
        facts["By their report"] = f"{counted(outcomes.by_report, 'case')}. {REPORTED_RULE}"
    for side in SIDES:
        counts = outcomes.sides[side]
        facts[f"{side.title()} cases"] = f"{describe_cases(counts)}, from {counted(counts.patients, 'patient')}"
    facts["Cross-validation"] = f"ROC AUC {describe_separation(outcomes.cross_validation)} by case"
    facts["Background and stain alone"] = f"ROC AUC {describe_separation(outcomes.background)} by case"
    return facts
