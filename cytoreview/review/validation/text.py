"""A validation in words and rows, which the document, the view and the command share."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from cytoreview.review.cases.suggestion import SHORT_CATEGORIES
from cytoreview.review.cases.terms import SPECIMEN_TYPES, describe_date, describe_follow_up
from cytoreview.review.model_text import FigureText
from cytoreview.review.validation.cases import REASONS, Entry, Result
from cytoreview.review.validation.performance import FEWEST_IN_A_GROUP, FEWEST_OF_A_KIND, Performance
from cytoreview.review.validation.readers import Concordance
from cytoreview.review.validation.validation import PROBABILITY, USUAL_CASES, Validation
from cytoreview.wording import counted, flag_hint, not_across
from training.stats.case_rates import Rate
from training.stats.evaluation import Interval

NO_FIGURE = "–"
_TOO_FEW = (
    f"A group gets figures only if it has {FEWEST_IN_A_GROUP} cases or more, of which {FEWEST_OF_A_KIND} must be "
    f"positive and {FEWEST_OF_A_KIND} negative. Periods go by the date of collection."
)
_USUAL_CONCORDANCE = 0.95
_FEW_OF_A_KIND = 20
_ABOUT = ("Specimen", "Follow-up", "Signed")


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


def share_text(share: float | None, decimals: int = 0) -> str:
    """Only all cases read 100%."""
    return NO_FIGURE if share is None else f"{not_across(share * 100, decimals, [100])}%"


def rate_text(rate: Rate) -> str:
    """Such as "93% (81–99%)"."""
    if rate.interval is None:
        return NO_FIGURE
    return f"{share_text(rate.share)} ({_shares(rate.interval)})"


def _shares(interval: Interval) -> str:
    low, high = interval
    return f"{low * 100:.0f}–{high:.0%}"


def _number_text(value: float | None, interval: Interval | None) -> str:
    if value is None:
        return NO_FIGURE
    shown = not_across(value, 2, [1])
    return f"{shown} ({interval[0]:.2f} to {interval[1]:.2f})" if interval else shown


def figure_texts(performance: Performance) -> list[FigureText]:
    area = performance.roc_auc
    interval = performance.roc_auc_interval
    figures = [
        FigureText(
            "ROC AUC",
            NO_FIGURE if area is None else not_across(area, 3, [1]),
            f"{interval[0]:.2f} to {interval[1]:.2f}" if interval else "No interval",
            "How often a positive case scores higher than a negative one. 0.5 is chance.",
        )
    ]
    for title, rate, meaning in (
        ("Sensitivity", performance.sensitivity, "The share of the positive cases that the model sends to a reader."),
        ("Specificity", performance.specificity, "The share of the negative cases that the model calls negative."),
        (
            "Positive predictive value",
            performance.ppv,
            "Of the cases that the model sends to a reader, the share that are positive.",
        ),
        (
            "Negative predictive value",
            performance.npv,
            "Of the cases that the model calls negative, the share that are negative.",
        ),
    ):
        counts = f"{_shares(rate.interval)} · {rate.count:,} of {rate.total:,}" if rate.interval else "No case"
        figures.append(FigureText(title, share_text(rate.share, 1), counts, meaning))
    return figures


def describe_cases(validation: Validation) -> str:
    left_out = len(validation.entries) - len(validation.counted)
    return (
        f"{counted(len(validation.counted), 'case')} of {counted(validation.patients, 'patient')}: "
        f"{validation.positive:,} positive and {validation.negative:,} negative by follow-up. "
        f"{counted(left_out, 'other is', 'others are')} left out."
    )


def describe_enough(validation: Validation) -> str:
    cases = len(validation.counted)
    if not cases:
        return "No case can be counted. A case needs a follow-up and scores, and its patient must be new to the model."
    if validation.performance.separation is None:
        lacking = "negative" if validation.positive else "positive"
        return f"There are not enough cases: none is {lacking}. The usual minimum is {USUAL_CASES}, of both kinds."
    if not validation.has_enough_cases:
        return f"There are not enough cases: {cases}, where {USUAL_CASES} is the usual minimum."
    return f"There are enough cases: {cases:,}, where {USUAL_CASES} is the usual minimum."


def describe_in_short(validation: Validation) -> str:
    performance = validation.performance
    return (
        f"On {counted(len(validation.counted), 'case')}: ROC AUC "
        f"{_number_text(performance.roc_auc, performance.roc_auc_interval)}, sensitivity "
        f"{rate_text(performance.sensitivity)}, specificity {rate_text(performance.specificity)}."
    )


def describe_threshold(validation: Validation) -> str:
    scale = validation.scale
    rule = f"A case counts as positive from a {scale.title.lower()} of {scale.format(validation.threshold)}"
    if validation.threshold == scale.threshold:
        return f"{rule} ({scale.meaning}). That was fixed beforehand, and not chosen on these cases."
    return f"{rule}, as a user has set."


def describe_scale(validation: Validation) -> str:
    if validation.scale is PROBABILITY:
        return "Each case is judged by the model's probability that it is positive."
    return (
        "This model gives no probability for a case. Each is judged by its suspicion: the sum of its ten highest cell "
        "scores, from 0 to 10. Unlike in the worklist, readers' labels add nothing to it."
    )


def describe_reliability(validation: Validation) -> str:
    if validation.scale is PROBABILITY:
        return f"A dot is its bar's mean probability, and the mean gap is {validation.reliability.gap:.1%}"
    return "Suspicion is not a probability, so no ideal line is drawn"


def describe_read_last(validation: Validation) -> str:
    chosen = validation.read_last
    if chosen is None:
        return "No case can be read last, since the model has judged no positive case."
    held_out = chosen.held_out_sensitivity
    return (
        f"At a sensitivity of {chosen.wanted * 100:g}%, {rate_text(chosen.cases)} of the cases could be read last. "
        "That cut-off was chosen on these same cases, so it looks better than it is. When each patient was judged by a "
        f"cut-off chosen on the others, {held_out.count:,} of {counted(held_out.total, 'positive case')} stayed out of "
        f"those read last: {rate_text(held_out)}."
    )


def limits_of(validation: Validation) -> list[str]:
    """What the cases themselves warn of, the weightiest first."""
    limits = [] if validation.has_enough_cases else [describe_enough(validation)]
    separation = validation.performance.separation
    if separation and not separation.is_above_chance:
        limits.append("These cases do not show that the model tells positive from negative better than chance.")
    if unscored := validation.left_out("no score"):
        limits.append(
            f"The model gave no score to {_with_positives(unscored)}. They are in no figure, and none counts as "
            f"negative. If that is not done yet, find and score their cells{flag_hint('detect, then predict')}. A case "
            "in which no epithelial cell is found never gets a score, and needs a reader."
        )
    if validation.not_judged:
        limits.append(
            f"The model cannot judge {_with_positives(validation.not_judged)}. None counts as negative or is read "
            "last: all go to a reader, which raises the sensitivity and lowers the specificity. The ROC AUC and the "
            "reliability diagram take their scores as they are."
        )
    if validation.threshold != validation.scale.threshold:
        limits.append(
            "A user has set the threshold for a case. If it was chosen by looking at these cases, the sensitivity and "
            "the specificity look better than they are."
        )
    for kind, count in (("positive", validation.positive), ("negative", validation.negative)):
        if validation.has_enough_cases and count < _FEW_OF_A_KIND:
            limits.append(
                f"Only {counted(count, 'case is', 'cases are')} {kind}, so the figures are uncertain: look at their "
                "intervals."
            )
    if nameless := sum(not each.key[0] for each in validation.counted):
        limits.append(
            f"{counted(nameless, 'case has', 'cases have')} no patient id, and may come from a patient who trained "
            "the model. Each image counts as a patient."
        )
    if worked_on := sum(each.is_worked_on for each in validation.counted):
        limits.append(
            f"In {counted(worked_on, 'case')}, people have marked cells or changed their types. The model may do "
            "less well on the cells that the detector finds by itself."
        )
    reported = validation.readings.against_reported.agreeing.share
    if reported is not None and reported < _USUAL_CONCORDANCE:
        limits.append(
            f"The signed categories agree with those reported earlier in {share_text(reported, 1)} of the cases. "
            f"Under {_USUAL_CONCORDANCE:.0%}, it is usual to look for the causes."
        )
    return limits


def _with_positives(entries: Sequence[Entry]) -> str:
    positive = sum(each.is_positive for each in entries)
    return f"{counted(len(entries), 'case')} ({positive:,} positive by follow-up)"


def results_table(validation: Validation) -> Table:
    counts = Counter((each.result(validation.threshold), each.is_positive) for each in validation.counted)
    results: Sequence[Result] = ("positive", "not judged", "negative")
    rows = [[each.capitalize(), f"{counts[each, True]:,}", f"{counts[each, False]:,}"] for each in results]
    return Table(["Model", "Follow-up positive", "Follow-up negative"], rows)


def groups_table(validation: Validation) -> Table:
    headings = ["Cases", "Pos.", "Neg.", "ROC AUC", "Sensitivity", "Specificity", "PPV", "NPV"]
    rows = []
    for group in validation.groups:
        figures = ["Too few cases", "", "", "", ""]
        if found := group.performance:
            rates = (found.sensitivity, found.specificity, found.ppv, found.npv)
            figures = [_number_text(found.roc_auc, found.roc_auc_interval), *map(rate_text, rates)]
        rows.append([group.name, f"{group.positive:,}", f"{group.negative:,}", *figures])
    return Table(headings, rows)


def describe_groups(validation: Validation) -> str:
    kinds = {group.by for group in validation.groups}
    sentences = [_TOO_FEW]
    if "specimen type" not in kinds:
        sentences.append("No counted case has a specimen type.")
    if "period" not in kinds:
        sentences.append("No counted case has a date of collection.")
    return " ".join(sentences)


def read_last_table(validation: Validation) -> Table:
    headings = [
        "Sensitivity",
        f"{validation.scale.title} under",
        "Cases read last",
        "Their share",
        "Positives missed",
        "Sensitivity, held out",
    ]
    rows = [
        [
            f"{each.wanted * 100:g}%",
            validation.scale.format(each.cut_off),
            f"{each.cases.count:,}",
            rate_text(each.cases),
            f"{each.sensitivity.total - each.sensitivity.count:,}",
            rate_text(each.held_out_sensitivity),
        ]
        for each in validation.sensitivities
    ]
    return Table(headings, rows)


def missed_table(validation: Validation) -> Table:
    rows = []
    for entry in validation.missed:
        ways = ["called negative"] if entry.is_under(validation.threshold) else []
        if validation.is_read_last(entry):
            ways.append("read last")
        rows.append([entry.name, _score(validation, entry), ", ".join(ways).capitalize(), *_about(entry)])
    return Table(["Case", validation.scale.title, "Missed as", *_ABOUT], rows)


def not_judged_table(validation: Validation) -> Table:
    rows = [
        [each.name, _score(validation, each), ", ".join(each.doubts), *_about(each)] for each in validation.not_judged
    ]
    return Table(["Case", validation.scale.title, "Why", *_ABOUT], rows)


def _about(entry: Entry) -> list[str]:
    specimen = entry.specimen
    words = [SPECIMEN_TYPES.get(specimen.specimen_type), describe_date(specimen.collected)]
    return [", ".join(filter(None, words)), describe_follow_up(specimen), SHORT_CATEGORIES.get(entry.signed, "")]


def _score(validation: Validation, entry: Entry) -> str:
    return NO_FIGURE if entry.score is None else validation.scale.format(entry.score)


def left_out_in_order(validation: Validation) -> list[Entry]:
    """The model's own patients come last. They are many and expected, and would bury the cases to look into."""
    reasons = sorted(REASONS, key=lambda reason: reason == "seen")
    return [entry for reason in reasons for entry in validation.left_out(reason)]


def left_out_table(validation: Validation) -> Table:
    entries = left_out_in_order(validation)
    rows = [[each.name, REASONS[each.left_out], describe_follow_up(each.specimen)] for each in entries if each.left_out]
    return Table(["Case", "Why it is left out", "Follow-up"], rows)


def reasons_table(validation: Validation) -> Table:
    rows = []
    for reason, words in REASONS.items():
        if entries := validation.left_out(reason):
            rows.append([words, f"{len(entries):,}", f"{sum(each.is_positive for each in entries):,}"])
    return Table(["Why", "Cases", "Known to be positive"], rows)


def readers_table(validation: Validation) -> Table:
    rows = [_concordance_row(each) for each in validation.readings.concordances]
    return Table(["Signed category against", "Cases", "Concordance", "Kappa"], rows)


def _concordance_row(concordance: Concordance) -> list[str]:
    kappa = _number_text(concordance.kappa, concordance.kappa_interval)
    return [concordance.title, f"{concordance.agreeing.total:,}", rate_text(concordance.agreeing), kappa]


def describe_readers(validation: Validation) -> str:
    readings = validation.readings
    if not readings.by_outcome and not readings.by_reported:
        return "No case that is new to the model has both a signed category and a follow-up or an earlier report."
    sentences = [
        "These are the signed cases that had no part in training. Readers may have seen the model's scores.",
        "Nondiagnostic ones are not compared with the outcome, and low-grade neoplasia counts as NHGUC.",
    ]
    if readings.amended:
        sentences.append(
            f"For {counted(readings.amended, 'amended case')} the last category counts, which may have come after the "
            "follow-up."
        )
    return " ".join(sentences)


def categories_table(validation: Validation) -> Table:
    """Each signed category, by outcome and by the category that was reported earlier."""
    readings = validation.readings
    signed = {category for category, _ in readings.by_outcome + readings.by_reported}
    reported = [each for each in SHORT_CATEGORIES if any(each == then for _, then in readings.by_reported)]
    rows = []
    for category, title in SHORT_CATEGORIES.items():
        if category in signed:
            counts = [readings.by_outcome[category, each] for each in ("positive", "negative")]
            counts += [readings.by_reported[category, each] for each in reported]
            rows.append([title, *(f"{each:,}" for each in counts)])
    earlier = [f"Reported\n{SHORT_CATEGORIES[each]}" for each in reported]
    return Table(["Signed", "Follow-up\npositive", "Follow-up\nnegative", *earlier], rows)
