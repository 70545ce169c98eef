"""A model's figures in words, the same in the window and on the command line."""

from dataclasses import dataclass

from cytoreview.review.calibration import Review
from cytoreview.review.outcome_text import describe_interval, describe_learning
from cytoreview.wording import counted, duration, threshold_percent
from training.card import ModelCard, Source
from training.cascade.card import STUDENT, CascadeCard, MethodResult, Outcome
from training.outcomes.card import OutcomeCard
from training.recipe import FROZEN_MEMBER
from training.stats.case_figures import Separation
from training.stats.comparison import Comparison
from training.study.results import Variant


@dataclass(frozen=True)
class FigureText:
    title: str
    value: str
    interval: str
    meaning: str


_FIGURES = (
    (
        "accuracy",
        "Accuracy",
        ".1%",
        "How often the class that the model finds most likely agrees with the reader's label.",
    ),
    (
        "sensitivity",
        "Sensitivity",
        ".1%",
        "Of the cells labelled {0}, the share for which the model also finds that class the most likely.",
    ),
    (
        "specificity",
        "Specificity",
        ".1%",
        "Of the cells not labelled {0}, the share that the model does not put in that class either.",
    ),
    (
        "roc_auc",
        "ROC AUC",
        ".3f",
        "How often a cell labelled {0} scores above one that is not. 0.5 is chance, and 1 is perfect.",
    ),
    (
        "ece",
        "ECE",
        ".1%",
        "Expected calibration error: the average gap between how sure the model is and how often it is right. "
        "Even a perfect model shows some gap on this many cells, which is the noise floor. An ECE near it is as good "
        "as this test can show.",
    ),
    (
        "nll",
        "NLL",
        ".3f",
        "Negative log-likelihood: a measure of error in which a confident mistake counts far more than a hesitant "
        "one. Lower is better.",
    ),
    (
        "brier",
        "Brier score",
        ".3f",
        "How far the probabilities are from the right answers, as a mean squared error. 0 is perfect, and lower is "
        "better.",
    ),
)
_TEMPERATURE = (
    "The correction that calibrates the model: one number, fitted on the validation cells. Above 1 it makes every "
    "answer less sure (softer), and below 1 more sure (sharper). It never changes which class is the most likely."
)


_OF_CASES = {
    "accuracy": "How often a positive case has a probability over 50%, or a negative case one under 50%.",
    "sensitivity": "Of the positive cases, how many have a probability over 50%.",
    "specificity": "Of the negative cases, how many have a probability under 50%.",
    "roc_auc": "How often a positive case ranks above a negative one. 0.5 is chance.",
}


def figure_texts(card: ModelCard) -> list[FigureText]:
    classes = card.classes
    subject = "as a class (averaged over classes)" if classes.positive is None else classes.names[classes.positive]
    texts = []
    for key, title, style, meaning in _FIGURES:
        value = getattr(card.test, key)
        bounds = card.test_intervals.get(key)
        interval = f"{bounds[0]:{style}} to {bounds[1]:{style}}" if bounds else "no interval"
        shown = "n/a" if value is None else f"{value:{style}}"
        if key == "ece":
            title = f"ECE (noise floor {card.test_ece_floor:.1%})"
        elif key in ("sensitivity", "specificity", "roc_auc") and classes.positive is None:
            title += ", class mean"
        elif key in ("sensitivity", "specificity") and len(classes.names) == 2:
            title += " at 50%"  # and not at the threshold, whose own figures are given beside these
        if card.is_tested_by_case:
            meaning = _OF_CASES.get(key, meaning.replace("cells", "cases"))
        texts.append(FigureText(title, shown, interval, meaning.format(subject)))
    return texts


def outcome_figures(outcomes: OutcomeCard) -> list[FigureText]:
    ranks = "How often a positive case ranks above a negative one, where 0.5 is chance."
    learnt = outcomes.sides["train"].cases + outcomes.sides["validation"].cases
    return [
        _separation_text(
            f"ROC AUC in cross-validation, {counted(learnt, 'case')}",
            outcomes.cross_validation,
            f"{ranks} In cross-validation, each case is judged by a version of the model that was trained without its "
            "patient.",
        ),
        _separation_text(
            f"ROC AUC in the test, {counted(outcomes.sides['test'].cases, 'case')}",
            outcomes.test,
            f"{ranks} These patients had no part in the training.",
        ),
        _separation_text(
            "ROC AUC of background and stain alone",
            outcomes.background,
            "How well the lighting, the stain and the focus predict the outcome, without looking at any nucleus. It "
            "should be near 0.5. If it is high, the model may have learnt how the slides were made.",
        ),
    ]


def _separation_text(title: str, separation: Separation | None, meaning: str) -> FigureText:
    if separation is None:
        return FigureText(title, "n/a", "it needs cases of both outcomes", meaning)
    return FigureText(title, f"{separation.roc_auc:.3f}", describe_interval(separation, ".3f"), meaning)


def glossary() -> dict[str, str]:
    return {
        "Calibrated": "A model is calibrated if its probabilities can be taken at face value: of the cells that score "
        "80%, about 80% are abnormal. That is true only for slides like the training slides, with the same share of "
        "abnormal cells.",
        **{title: meaning.format("abnormal") for _, title, _, meaning in _FIGURES},
        "Temperature": _TEMPERATURE,
        "95% interval": "The range under each figure. With other patients like these, the figure could be anywhere "
        "in it.",
        "Validation, test": "Two groups of patients that are set aside from the training patients. The model's "
        "settings are chosen on the validation patients, and its figures are measured on the test patients.",
        "Drift": "Calibration is checked again on the cases that you review. It has drifted when ECE there is "
        "clearly worse.",
        "Flagged": "A cell whose probability reaches the threshold. A model chooses its own threshold so that few "
        "abnormal cells are missed, which is usually far under 50%. You can set another.",
        "Unfamiliar": "A cell unlike any that the model learnt from. Its score cannot be trusted, so it has a light "
        "blue mark, and never counts as benign.",
        "Score": "What a model that learnt from outcomes gives a cell, until labelled cells calibrate it. It ranks the "
        "cells, and 80% does not mean that 8 in 10 are abnormal.",
        "Prevalence": "The share of cells that are abnormal. Where it is lower than in the training cells, the model's "
        "probabilities are too high. Set the prevalence to correct them.",
        "Cascade": "A faster way to score cells. Quick checks set the plainly benign cells aside, and only the rest go "
        "through the whole network.",
        "Suspicion": "The sum of a case's ten highest cell scores, from 0 to 10. It ranks cases, and is not a "
        "probability. In the worklist, a confirmed abnormal cell counts as 1.",
        "Kappa": "How well two sets of answers agree, beyond what chance would give. 0 is chance, and 1 is perfect.",
        "Exit": "An answer that the network gives after one of its stages. The last exit is that of the main network, "
        "which is called the backbone. A cell's score combines all the exits.",
    }


def describe_temperature(temperature: float) -> FigureText:
    shown = round(temperature, 2)
    if shown == 1:
        effect = "no change"
    elif shown > 1:
        effect = "answers softened"
    else:
        effect = "answers sharpened"
    return FigureText("Temperature", f"{shown:.2f}", effect, _TEMPERATURE)


def in_plain_words(card: ModelCard) -> str:
    test = card.test
    if test.sensitivity is None or card.classes.positive is None:
        errors = f"It was wrong on {1 - test.accuracy:.0%} of the cells."
    else:
        errors = f"{1 - test.sensitivity:.0%} of the {card.classes.positive_name} cells scored under 50%."
    return (
        f"{errors} Probabilities were off by {test.ece * 100:.1f} points on average, where chance alone gives "
        f"{card.test_ece_floor * 100:.1f}."
    )


def test_size(card: ModelCard) -> str:
    if card.outcomes and card.is_tested_by_case:
        cases = card.outcomes.sides["test"]
        return f"{counted(cases.cases, 'case')} from {counted(cases.patients, 'unseen patient')}"
    test = card.sides["test"]
    return f"{counted(sum(test.cells), 'cell')} from {counted(test.patients, 'unseen ' + card.source.grouped_by)}"


def describe_test(card: ModelCard) -> list[str]:
    lines = [
        f"Tested on {test_size(card)}, with 95% intervals:",
        *(f"  {text.title:<25}{text.value:>7}  ({text.interval})" for text in figure_texts(card)),
    ]
    if card.outcomes:
        lines += [f"{heading}: {fact}" for heading, fact in describe_learning(card.outcomes).items()]
    else:
        lines.append(f"Temperature: {card.temperature:.2f}")
    return [*lines, *filter(None, [describe_threshold(card)])]


def describe_threshold(card: ModelCard) -> str:
    """The model's own, and what it costs. Empty for a model that flags nothing."""
    if card.classes.positive is None:
        return ""
    words = f"The model flags cells that score {threshold_percent(card.flagged_from)} or more."
    threshold = card.threshold
    if threshold is None or threshold.false_alarm_rate is None:
        return words
    if threshold.sensitivity is None:
        words += (
            f" In negative cases that it had not seen, {threshold.false_alarm_rate * 1000:.0f} of every 1,000 cells "
            "reached that."
        )
        return words if card.recalibration else f"{words} How many abnormal cells it catches was not measured."
    where = "In the validation of the lab that trained it" if card.recalibration else "In validation"
    return (
        f"{words} {where}, that caught {threshold.sensitivity:.0%} of the {card.classes.positive_name} cells, and "
        f"left {threshold.false_alarm_rate * 1000:.0f} of every 1,000 other cells to review."
    )


def describe_recalibration(review: Review) -> str:
    before = review.before
    after = review.after
    words = (
        f"The calibration error (ECE) went from {before.ece:.1%} to {after.ece:.1%}, where chance alone gives "
        f"{after.ece_floor:.1%}. For this check, each cell was judged by a correction that was worked out without it."
    )
    positive = review.card.classes.positive
    if positive is None:
        return words
    flagged = after.probabilities[:, positive] >= review.card.flagged_from
    caught = flagged[after.labels == positive]
    others = flagged[after.labels != positive]
    return (
        f"{words} Of these cells, the model's threshold flags {caught.sum():,} of {len(caught):,} "
        f"{review.card.classes.positive_name} ones, and {others.sum():,} of {len(others):,} others."
    )


def describe_comparison(comparison: Comparison | None, in_use: bool) -> str:
    if comparison is None:
        return "The new model is in use." if in_use else "The new model is not in use."
    verdict = "worse than" if comparison.is_worse else "not clearly worse than"
    return (
        f"The new model is {verdict} the last, and {'is' if in_use else 'is not'} in use. In validation, on "
        f"{counted(comparison.cells, 'held-out cell')} outside the test, accuracy went from "
        f"{comparison.old_accuracy:.1%} to {comparison.new_accuracy:.1%}, and the Brier score (lower is better) "
        f"from {comparison.old_brier:.3f} to {comparison.new_brier:.3f}."
    )


def describe_settings(card: ModelCard) -> dict[str, str]:
    """What a model was made from, and how, by heading."""
    recipe = card.recipe
    source = card.source
    loss = f"focal loss (gamma {recipe.gamma:g})" if recipe.loss == "focal" else "cross-entropy"
    settings = {
        "Network": _describe_network(card),
        "Training": f"{counted(recipe.epochs, 'epoch')}, {loss}, seed {recipe.seed}",
        "Took": f"{duration(card.seconds)} on the {card.device}",
        "Crop": _describe_crop(source),
    }
    if card.outcomes:
        settings["Training"] = f"self-training on whole cases, seed {recipe.seed}"
        settings |= describe_learning(card.outcomes)
        settings["Cells get"] = "probabilities" if card.gives_probabilities else "scores, which are not calibrated"
    else:
        settings |= _describe_sides(card)
    if card.classes.grades:
        settings["Grades"] = ", ".join(card.classes.grades)
    if source.divides_by_white:
        settings["Other labs"] = (
            "each field's colours are corrected by its background; stain, lamp, focus and scale were varied in training"
        )
    if card.hyperchromasia:
        settings["Darkness"] = "a nucleus that is darker than its slide's benign ones scores higher"
    if card.threshold:
        settings["Threshold"] = describe_threshold(card)
    if card.recalibration:
        cells = counted(len(card.recalibration.labels), "cell")
        settings["Recalibrated"] = f"on {cells}, from model {card.recalibration.parent}"
    settings |= describe_cascade(card)
    settings["Temperature"] = f"{card.temperature:.2f}"
    settings["Id"] = f"{card.uid} ({source.software})"
    return settings


def _describe_sides(card: ModelCard) -> dict[str, str]:
    sides = {}
    for side, counts in card.sides.items():
        cells = ", ".join(f"{count:,} {name}" for count, name in zip(counts.cells, card.classes.names, strict=True))
        sides[f"{side.title()} cells"] = f"{cells}, from {counted(counts.patients, card.source.grouped_by)}"
    return sides


def _describe_network(card: ModelCard) -> str:
    recipe = card.recipe
    network = f"{recipe.backbone}"
    if recipe.width != 1:
        network += f" at width {recipe.width:g}"
    if recipe.partner:
        network += f" together with {recipe.partner}"
    return f"{network}, {counted(len(card.exit_temperatures), 'exit')}"


def _describe_crop(source: Source) -> str:
    if source.mpp:
        return f"{source.crop_um:g} µm, at {source.mpp:.3g} µm per pixel"
    if source.crop_nuclei:
        return f"{source.crop_nuclei:g} typical nuclei wide, at each image's estimated scale"
    if source.kinds == ("cell",):
        return "each picture whole"
    return f"{source.crop_px} pixels"


STUDY_HEADINGS = ("Architecture", "Loss", "Scaled", "Accuracy", "ECE", "Runs")


def study_row(variant: Variant) -> tuple[str, ...]:
    def with_spread(mean: float, spread: float | None) -> str:
        return f"{mean:.2%}" if spread is None else f"{mean:.2%} ± {spread * 100:.2f}"

    return (
        "Multi-exit" if variant.architecture == "multiexit" else "Standard",
        "Cross-entropy" if variant.gamma is None else f"Focal, gamma {variant.gamma:g}",
        "Yes" if variant.temperature_scaling else "No",
        with_spread(variant.accuracy, variant.accuracy_spread),
        with_spread(variant.ece, variant.ece_spread),
        str(variant.runs),
    )


def rounded_down(share: float) -> str:
    return f"{int(share * 1000) / 10:g}%"


def describe_outcome(cascade: CascadeCard, outcome: Outcome, name: str) -> str:
    """`name` is the positive class's."""
    cells = "cells of positive cases" if cascade.has_stand_ins else f"{name} cells"
    words = (
        f"kept {outcome.kept:,} of the {outcome.caught:,} {cells} that the whole network flags (at least "
        f"{rounded_down(outcome.kept_at_least)} on new patients, with 95% confidence), raised "
        f"{counted(outcome.false_alarms, 'false alarm')} where the whole network raised "
        f"{outcome.whole_false_alarms:,}, and was {cascade.whole_seconds / outcome.seconds():.1f} times as fast, going "
        "by the time that each stage takes."
    )
    if cascade.has_stand_ins:
        return words
    return f"{words} The whole network itself misses {outcome.positives - outcome.caught:,} of {outcome.positives:,}."


_STAGE_TITLES = {STUDENT: "Small, fast network", FROZEN_MEMBER: "Pretrained network"}


def stage_title(name: str) -> str:
    """A stage's name is stored in model files, and says little to a reader."""
    if name.startswith("exit "):
        return f"Early {name}"
    return _STAGE_TITLES.get(name, name.capitalize())


def describe_stages(cascade: CascadeCard, outcome: Outcome) -> str:
    """What each adds for a cell that reaches it, and the share of all cells that go on."""
    cells = sum(outcome.leaving)
    going_on = cells
    sentences = []
    for stage, leaving in zip(cascade.stages, outcome.leaving, strict=True):
        going_on -= leaving
        sentence = f"{stage_title(stage.name)}: {stage.seconds * 1000:.2f} ms"
        sentence += " a cell" if stage is cascade.stages[0] else " more"
        if stage is not cascade.stages[-1]:
            sentence += f", and {going_on / cells:.0%} go on"
        sentences.append(f"{sentence}.")
    return " ".join(sentences)


def describe_cascade(card: ModelCard) -> dict[str, str]:
    if card.cascade is None or card.classes.positive is None:
        return {}
    cascade = card.cascade
    name = card.classes.names[card.classes.positive]
    lines = {
        "Cascade": f"Set to keep {cascade.sensitivity * 100:g}%.",
        "Stages": describe_stages(cascade, cascade.setting.validation),
        "In validation": f"It {describe_outcome(cascade, cascade.setting.validation, name)}",
    }
    if cascade.test:
        lines["In the test"] = f"It {describe_outcome(cascade, cascade.test, name)}"
    return lines


METHOD_HEADINGS = ("Method", "Beta", "ROC AUC", "Cost", "Sensitivity at that cost")


def method_row(method: MethodResult) -> tuple[str, ...]:
    return (
        method.name,
        _describe_beta(method.beta),
        f"{method.roc_auc:.3f} ± {method.roc_auc_spread:.3f}",
        f"{method.cost:.2f} ± {method.cost_spread:.2f}",
        f"{method.sensitivity:.3f}",
    )


def _describe_beta(beta: float | None) -> str:
    if beta is None:
        return ""
    return f"{beta:g}N" if beta else "0"
