"""The calibration view, and the prevalence that probabilities are corrected to."""

from cytoreview.gui.feature import Command, Feature, Host, Menu, Need, Scene, View
from cytoreview.gui.features.calibration.recalibrating import recalibrate
from cytoreview.gui.features.calibration.view import CalibrationView
from cytoreview.gui.widgets.basic import DecimalBox, text
from cytoreview.gui.widgets.messages import Dialog


def _build(host: Host) -> CalibrationView:
    def show_cells(cell_ids: list[int], description: str) -> None:
        scores = host.project.session.model.scores
        if scores and scores.prevalence:
            description += " The scores below are corrected for prevalence, so they differ from the chart's."
        host.show_cells(cell_ids, description)

    view = CalibrationView(host.project)
    view.cells_chosen.connect(show_cells)
    return view


def set_prevalence(host: Host) -> None:
    context = host.project
    scores = context.session.model.scores
    if scores and not scores.card.gives_probabilities:
        host.say(
            "This model's scores are not probabilities, so a prevalence cannot correct them. Recalibrate it first."
        )
        return
    if scores is None or scores.card.prevalence is None or scores.classes.positive is None:
        host.say("A prevalence needs a model with two classes, or with a class called abnormal.")
        return
    name = scores.classes.names[scores.classes.positive]
    dialog = Dialog(host.widget, f"How many of your marked cells are {name}?", "Set")
    share = DecimalBox(decimals=2, maximum=99, suffix=" %")
    share.setAccessibleName("Prevalence")
    share.setSpecialValueText("As in training")
    share.setValue((scores.prevalence or 0) * 100)

    def save() -> None:
        prevalence = round(share.value() / 100, 6) or None
        context.editor.save("Set the prevalence", lambda edit: edit.set_prevalence(prevalence))

    dialog.accepted.connect(save)
    about = (
        f"Of this model's training cells, {scores.card.prevalence:.0%} were {name}. Where such cells are rarer, its "
        "probabilities are too high. Give their share in your lab (the prevalence), and every score that is shown or "
        "exported is corrected. The model's own threshold is corrected too, but one that you have set is not."
    )
    dialog.present(text(about, "muted", wrap=True), share)
    share.selectAll()


CALIBRATION = View(
    "calibration",
    "Calibration",
    "How far the model can be trusted on patients that it has never seen",
    _build,
    tab=60,
    key="Ctrl+4",
    hidden_when_blind=True,
    is_built_early=True,
)

FEATURE = Feature(
    views=[CALIBRATION],
    commands=[
        Command("prevalence", Menu.MODEL, 30, "Set the prevalence…", set_prevalence, needs=[Need.MODEL]),
        Command(
            "recalibrate",
            Menu.MODEL,
            35,
            "Recalibrate…",
            recalibrate,
            needs=[Need.NO_JOB, Need.MODEL],
            hidden_when_blind=True,
        ),
    ],
    scenes={"prevalence": Scene.of_command("prevalence"), "recalibrate": Scene.of_command("recalibrate")},
)
