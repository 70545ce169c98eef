"""The words behind the model's figures, for readers who are not statisticians."""

from cytoreview.workflows.model_text import _FIGURES, FigureText

TEMPERATURE = (
    "One number, fitted on validation cells, that makes every answer more or less sure. Above 1 it softens the "
    "answers, "
    "and below 1 it sharpens them. It never changes which class is the most likely."
)


def glossary() -> dict[str, str]:
    return {
        "Calibrated": "Of the cells that score 80%, about 80% are abnormal. That holds for slides like the training "
        "slides, with as many abnormal cells.",
        **{title: meaning.format("abnormal") for _, title, _, meaning in _FIGURES},
        "Temperature": TEMPERATURE,
        "95% interval": "The range under each figure. With other patients like these, the figure could be anywhere "
        "in it.",
        "Validation, test": "Two groups of patients that the model does not learn from. Settings are chosen on the "
        "first, and the figures come from the second.",
        "Exit": "An answer that the network gives after one of its stages. The score on a cell combines them all.",
    }


def describe_temperature(temperature: float) -> FigureText:
    shown = round(temperature, 2)
    effect = "no change" if shown == 1 else "answers softened" if shown > 1 else "answers sharpened"
    return FigureText("Temperature", f"{shown:.2f}", effect, TEMPERATURE)
