"""Records a further reader's category: a second reading before signing, or a re-reading after it."""

from PySide6.QtWidgets import QLineEdit

from cytoreview.gui.feature import Host
from cytoreview.gui.features.cases.open_case import open_case, record_step
from cytoreview.gui.state.passwords import signer_dialog
from cytoreview.gui.widgets.basic import described
from cytoreview.gui.widgets.fields import choices
from cytoreview.project.cases import Action, CaseKey, Notes
from cytoreview.project.store import Project
from cytoreview.review.cases.suggestion import CATEGORIES

_BEFORE_SIGNING = "Give your own category. It is recorded under your name, and another signer then signs the case."
_AFTER_SIGNING = (
    "Give your own category. The signed report stays as it is. If you differ, the case is marked for its signer."
)


def second_reading(host: Host) -> None:
    case = open_case(host)
    if case is None:
        return
    reader = host.project.session.reader

    def read(project: Project) -> tuple[Action, bool]:
        record = project.cases.record(case.key)
        action: Action = "reread" if record.is_frozen else "second"
        project.cases.check(case.key, action, reader, record.notes)
        return action, project.signers.check_signer(reader)

    def ask(found: tuple[Action, bool]) -> None:
        action, has_password = found
        _ask(host, case.key, case.name, action, has_password=has_password)

    host.project.session.read(read, ask, "No further reading can be recorded")


def _ask(host: Host, key: CaseKey, name: str, action: Action, *, has_password: bool) -> None:
    session = host.project.session
    reader = session.reader
    # It starts blank, so that Enter cannot agree by habit.
    titles = {"Choose one": "", **{title: category for category, title in CATEGORIES.items()}}
    category = described(choices(titles), "Your category")
    comment = described(QLineEdit(placeholderText="Optional, and not on the report"), "Comment")

    def record(password: str | None) -> None:
        notes = Notes(category=category.currentData(), chosen_by=reader, comment=comment.text().strip())
        record_step(host, lambda project: project.cases.add(key, action, reader, notes, password=password))

    if action == "second":
        title = f"Second reading of {name} by {reader}"
        about = _BEFORE_SIGNING
    else:
        title = f"Re-reading of {name} by {reader}"
        about = _AFTER_SIGNING
    fields = (category, comment)
    dialog = signer_dialog(
        host.widget, session, title, about, "Record", *fields, has_password=has_password, then=record
    )
    dialog.accept_button.setEnabled(False)
    category.currentIndexChanged.connect(lambda: dialog.accept_button.setEnabled(bool(category.currentData())))
    category.setFocus()


def sample_second_reading(host: Host) -> None:
    _ask(host, ("P017", ""), "P017", "second", has_password=True)
