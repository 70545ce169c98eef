"""A model's figures in words, the same in the window and on the command line."""

from dataclasses import dataclass

from cytoreview.wording import counted
from training.card import ModelCard


@dataclass(frozen=True)
class FigureText:
    title: str
    value: str
    interval: str
    meaning: str


_FIGURES = (
    ("accuracy", "Accuracy", ".1%", "How often the most likely class is the label."),
    (
        "sensitivity",
        "Sensitivity",
        ".1%",
        "Of the cells labelled {0}, how many have that as their most likely class.",
    ),
    ("specificity", "Specificity", ".1%", "Of the cells not labelled {0}, how many are not called so."),
    (
        "roc_auc",
        "ROC AUC",
        ".3f",
        "How often a cell labelled {0} scores above one that is not. 0.5 is chance.",
    ),
    (
        "ece",
        "ECE",
        ".1%",
        "Expected calibration error: the average gap between how sure the model is and how often it is right. "
        "Even a perfect model shows some gap on this many cells, which is the noise floor.",
    ),
    ("nll", "NLL", ".3f", "Negative log-likelihood: it punishes confident mistakes. Lower is better."),
    ("brier", "Brier score", ".3f", "The mean squared error of the probabilities. Lower is better."),
)


def figure_texts(card: ModelCard) -> list[FigureText]:
    classes = card.classes
    subject = "as a class (averaged over classes)" if classes.positive is None else classes.names[classes.positive]
    texts = []
    for key, title, style, meaning in _FIGURES:
        value, bounds = getattr(card.test, key), card.test_intervals.get(key)
        interval = f"{bounds[0]:{style}} to {bounds[1]:{style}}" if bounds else "no interval"
        shown = "n/a" if value is None else f"{value:{style}}"
        if key == "ece":
            title = f"ECE (noise floor {card.test_ece_floor:.1%})"
        texts.append(FigureText(title, shown, interval, meaning.format(subject)))
    return texts


def test_size(card: ModelCard) -> str:
    test = card.sides["test"]
    return f"{counted(sum(test.cells), 'cell')} from {counted(test.patients, 'unseen ' + card.source.grouped_by)}"


def describe_test(card: ModelCard) -> list[str]:
    return [
        f"Tested on {test_size(card)}, with 95% intervals:",
        *(f"  {text.title:<25}{text.value:>7}  ({text.interval})" for text in figure_texts(card)),
        f"Temperature: {card.temperature:.2f}",
    ]
