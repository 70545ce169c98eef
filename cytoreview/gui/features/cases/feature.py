"""The case view, and what the Case menu does: pass a case on, sign it, amend it, and save its report."""

from functools import partial

from cytoreview.gui.feature import Command, Feature, Host, Menu, Need, Scene
from cytoreview.gui.features.cases.audit import sample_audit, show_case_audit
from cytoreview.gui.features.cases.changed_banner import ChangedBanner
from cytoreview.gui.features.cases.new_specimen import NewSpecimenDialog, offer_new_specimen, watch_for_new_specimens
from cytoreview.gui.features.cases.open_case import CASES
from cytoreview.gui.features.cases.recording import (
    add_earlier_specimen,
    edit_details,
    listen_for_barcodes,
)
from cytoreview.gui.features.cases.reporting import edit_style, preview_open_case, save_report, toggle_picture
from cytoreview.gui.features.cases.second_reading import sample_second_reading, second_reading
from cytoreview.gui.features.cases.signing import amend, ask_before_reopening, pass_on, sign, signing_scene
from cytoreview.gui.tasks.latest import ignore
from cytoreview.project.fingerprint import Fingerprint
from cytoreview.review.cases.signed import Change


def _watch(host: Host) -> None:
    host.project.signatures.consent_wanted.connect(partial(ask_before_reopening, host))
    watch_for_new_specimens(host)
    listen_for_barcodes(host)


def _sample_new_specimen(host: Host) -> None:
    images = tuple(host.project.session.snapshot.images.values())[:1]
    change = Change((), images, Fingerprint())
    NewSpecimenDialog(host.widget, {("P017", ""): change}, [], ignore).specimen.setText("B")


# fmt: off
FEATURE = Feature(
    views=[CASES],
    commands=[
        Command("edit_case", Menu.CASE, 0, "Go to the case's form", lambda host: host.page(CASES).go_to_form(), "C",
                view=CASES.name),
        Command("toggle_group", Menu.CASE, 5, "Open or close the group", lambda host: host.page(CASES).toggle_group(),
                "J", view=CASES.name),
        Command("details", Menu.CASE, 6, "Details of the patient and specimen…", edit_details, "Shift+E",
                view=CASES.name),
        Command("earlier_specimen", Menu.CASE, 7, "Add an earlier specimen…", add_earlier_specimen, view=CASES.name),
        Command("pass_on", Menu.CASE, 10, "Pass the case on", pass_on, "Ctrl+P", view=CASES.name),
        Command("second_reading", Menu.CASE, 15, "Second reading…", second_reading, view=CASES.name),
        Command("sign", Menu.CASE, 20, "Sign…", sign, "Ctrl+Return", view=CASES.name),
        Command("amend", Menu.CASE, 30, "Amend…", amend, view=CASES.name),
        Command("report", Menu.CASE, 100, "Save the report…", save_report, "Ctrl+R", view=CASES.name),
        Command("preview", Menu.CASE, 101, "Preview the report", preview_open_case, "Ctrl+Shift+R", view=CASES.name),
        Command("report_picture", Menu.CASE, 102, "Put this cell on the report, or take it off", toggle_picture,
                "Shift+A", [Need.ONE_CELL], view=CASES.name),
        Command("report_style", Menu.CASE, 103, "Letterhead and stock phrases…", edit_style),
        Command("audit", Menu.CASE, 200, "Audit trail…", show_case_audit, view=CASES.name),
    ],
    scenes={
        "new-specimen": Scene([_sample_new_specimen]),
        "case-details": Scene([lambda host: host.action("details").trigger()], "details", CASES.name),
        "letterhead": Scene.of_command("report_style"),
        "report-preview": Scene([lambda host: host.action("preview").trigger()], "preview", CASES.name, writes=True),
        "second-reading": Scene([sample_second_reading]),
        "audit": Scene([sample_audit]),
        "sign": signing_scene("sign"),
        "amend": signing_scene("amend"),
    },
    banner=lambda host: ChangedBanner(host.project, lambda: offer_new_specimen(host, host.project.signatures.changes)),
    on_open=_watch,
)
# fmt: on
