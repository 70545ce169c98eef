"""The Help menu."""

from cytoreview.gui.feature import Command, Feature, Host, Menu, Need, Scene
from cytoreview.gui.features.help.manual_window import show_manual
from cytoreview.gui.features.help.pages import Glossary, show_about
from cytoreview.gui.features.help.this_computer import DoctorDialog, add_to_applications, show_log
from cytoreview.manual import TUTORIAL
from cytoreview.workflows.maintenance.spec import CARD_CHECK, CardCheckRequest


def check_this_computer(host: Host) -> None:
    DoctorDialog(host.widget).start(host.preferences)


def check_graphics_card(host: Host) -> None:
    host.project.jobs.start(CARD_CHECK, CardCheckRequest())


def _sample_findings(host: Host) -> None:
    DoctorDialog(host.widget).show_findings("Nothing is broken.", "Training runs on the CPU.")


# fmt: off
FEATURE = Feature(
    commands=[
        Command("manual", Menu.HELP, 3, "The manual", lambda host: show_manual(host.widget), "Shift+F1", needs=[]),
        Command("tutorial", Menu.HELP, 6, "The tutorial", lambda host: show_manual(host.widget, TUTORIAL), needs=[]),
        Command("glossary", Menu.HELP, 10, "What the figures mean", lambda host: Glossary(host.widget), needs=[]),
        Command("doctor", Menu.HELP, 20, "Check this computer", check_this_computer, needs=[]),
        Command("check_card", Menu.HELP, 25, "Check the graphics card", check_graphics_card, needs=[Need.NO_JOB]),
        Command("log", Menu.HELP, 30, "Show the log", lambda host: show_log(host.widget), needs=[]),
        Command("launcher", Menu.HELP, 40, "Add to my applications", lambda host: add_to_applications(host.widget),
                needs=[]),
        Command("about", Menu.HELP, 50, "About CytoReview", lambda host: show_about(host.widget), needs=[]),
    ],
    scenes={
        "manual": Scene.of_command("manual"),
        "glossary": Scene.of_command("glossary"),
        "about": Scene.of_command("about"),
        "doctor": Scene([_sample_findings]),
    },
)
# fmt: on
