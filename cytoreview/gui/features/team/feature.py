"""The agreement view, and what the Project menu does about readers and copies."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog

from cytoreview.errors import UserError
from cytoreview.gui.feature import Command, Feature, Host, Menu, Scene, View
from cytoreview.gui.features.team.reader_dialog import ReaderDialog
from cytoreview.gui.features.team.signer_changes import SignerChanges, show_recovery_code
from cytoreview.gui.features.team.signers_dialog import SignersDialog
from cytoreview.gui.features.team.view import AgreementView
from cytoreview.gui.state.modal_work import ModalWork
from cytoreview.gui.widgets.messages import FindingsDialog, confirm
from cytoreview.project.copies.merge_report import MergeReport
from cytoreview.project.copies.other_stores import conflicted_copies, unmerged_work
from cytoreview.project.signers import Signers
from cytoreview.project.signing_policy import SigningPolicy
from cytoreview.project.storage import backups
from cytoreview.project.storage.signer_rows import Facts, SignerEvent
from cytoreview.project.store import Project
from cytoreview.workflows.cases.merging import merge_copy


def choose_reader(host: Host) -> None:
    session = host.project.session

    def ask(signers: Signers) -> None:
        def chosen() -> None:
            name = dialog.name.currentText().strip()
            may_sign = dialog.may_sign.isChecked()
            host.preferences.set("reader", name)
            session.set_reader(name)
            if may_sign == signers.roles.get(name, False):
                return
            if signers.approvers:
                SignerChanges(host.widget, session, signers).role(name, may_sign=may_sign)
            else:
                session.record(
                    lambda project: project.signers.set_role(name, may_sign=may_sign, by=name), session.reload
                )

        # The login stands in until somebody gives a name, but is no name for a report.
        has_name = host.preferences.get("reader") or session.reader in signers.roles
        dialog = ReaderDialog(host.widget, session.reader if has_name else "", signers.roles)
        dialog.accepted.connect(chosen)

    session.read(lambda project: project.signers.read(), ask, "The readers cannot be listed")


def show_signers(host: Host) -> None:
    session = host.project.session
    show = partial(SignersDialog, host.widget, session)
    session.read(lambda project: project.signers.read(), show, "The signers cannot be listed")


def _sample_signers() -> Signers:
    roles = {"Reader A": True, "Reader B": False, "Reader C": True}
    set_on = "2025-03-04T09:00:00+00:00"
    passwords = {
        name: SignerEvent("", "password", name, name, set_on, Facts(), False) for name in ("Reader A", "Reader C")
    }
    return Signers(roles, passwords, SigningPolicy(True, ("shguc", "hguc"), 10), {})


def _sample_changes(host: Host) -> SignerChanges:
    return SignerChanges(host.widget, host.project.session, _sample_signers())


def toggle_blind(host: Host) -> None:
    session = host.project.session

    def done() -> None:
        host.say(
            "You see only your own labels, and a score only once you have answered."
            if session.is_blind
            else "All labels and scores are shown again."
        )
        if session.is_blind and (image := host.project.selection.image):
            host.project.selection.open_image(image.id)

    if not session.is_blind:
        host.action("view:slide").trigger()
    session.set_blind(not session.is_blind, done)


def merge(host: Host) -> None:
    if folder := QFileDialog.getExistingDirectory(host.widget, "The other copy's folder"):
        _merge(host, Path(folder))


def merge_backup(host: Host) -> None:
    folder = host.project.session.folder / backups.FOLDER_NAME
    file, _ = QFileDialog.getOpenFileName(host.widget, "The backup to merge", str(folder), "Backups (*.sqlite)")
    if file:
        _merge(host, Path(file))


def look_for_conflicted_copies(host: Host) -> None:
    session = host.project.session

    def look(project: Project) -> list[tuple[Path, str]]:
        found = []
        for path in conflicted_copies(project.folder):
            with suppress(UserError):  # "Check for damage" names one that cannot be read
                if work := unmerged_work(project, path):
                    found.append((path, work))
        return found

    def offer(found: list[tuple[Path, str]]) -> None:
        if found:
            path, work = found[0]
            about = (
                f"{path.name} is a second copy of the project's labels. A cloud folder makes such a copy when two "
                f"computers save at once. It holds {work} that this project lacks. Merging adds that work to this "
                "project, and loses nothing here."
            )
            confirm(host.widget, "Some work is in a conflicted copy", about, "Merge it", lambda: _merge(host, path))

    session.read(look, offer, lambda _: None)


def _merge(host: Host, other: Path) -> None:
    session = host.project.session

    def merged(report: MergeReport | None) -> None:
        session.reload()
        if report:
            title = "Merged, with something to settle" if report.problems else "The merge finished"
            dialog = FindingsDialog(host.widget, title, report.summary, [*report.problems, *report.warnings])
            dialog.finished.connect(lambda: _after_merge(host, other))

    modal = ModalWork(host.widget, session, "Merging", "Nothing was merged")
    modal.run(lambda project: merge_copy(project, other, session.reader), merged)


def _after_merge(host: Host, other: Path) -> None:
    if host.context:
        host.context.signatures.look_for_new_images()
        if other.is_file():  # there may be more
            look_for_conflicted_copies(host)


def _build(host: Host) -> AgreementView:
    view = AgreementView(host.project)
    view.tiles.opened.connect(host.show_selected_cell)
    view.listed.connect(host.refresh)
    return view


AGREEMENT = View(
    "agreement",
    "Agreement",
    "How well readers agree, and the cells on which they differ",
    _build,
    tab=85,
    key="Ctrl+9",
    shows_cells=True,
    hidden_when_blind=True,
    wants_inspector=lambda view: len(view.tiles.order) > 0,
    focus=lambda view: view.tiles,
    zoom=lambda view, steps: view.tiles.zoom(steps),
)

FEATURE = Feature(
    views=[AGREEMENT],
    commands=[
        Command("reader", Menu.PROJECT, 100, "Readers…", choose_reader, "Ctrl+U"),
        Command("signers", Menu.PROJECT, 105, "Signers and passwords…", show_signers, hidden_when_blind=True),
        Command("blind", Menu.PROJECT, 110, "Start or stop reading blind", toggle_blind, "Ctrl+B"),
        Command("merge", Menu.PROJECT, 120, "Merge another copy…", merge, hidden_when_blind=True),
        Command("merge_backup", Menu.PROJECT, 122, "Merge a backup…", merge_backup, hidden_when_blind=True),
    ],
    scenes={
        "readers": Scene.of_command("reader"),
        "signers": Scene([lambda host: SignersDialog(host.widget, host.project.session, _sample_signers())]),
        "signer-role": Scene([lambda host: _sample_changes(host).role("Reader B", may_sign=True)]),
        "password": Scene([lambda host: _sample_changes(host).first_password("Reader B")]),
        "lost-password": Scene([lambda host: _sample_changes(host).lost_password("Reader A")]),
        "recovery-code": Scene([lambda host: show_recovery_code(host.widget, "ABCDE-FGHJK-LMNPQ-23456")]),
        "signing-rules": Scene([lambda host: _sample_changes(host).rules()]),
    },
    on_open=look_for_conflicted_copies,
)
