"""The dialogs in which a signer locks the validated model, and unlocks it."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QLineEdit, QWidget

from cytoreview.gui.state.passwords import Attempt, AttemptDialog, captioned, password_field
from cytoreview.gui.state.session import Session
from cytoreview.gui.widgets.basic import Banner, described
from cytoreview.project.model_lock import lock_model, unlock_model
from cytoreview.project.storage.signer_rows import Validated

_MOST_LIMITS = 4


def as_signer(session: Session, then: Callable[[bool], object]) -> None:
    """`then` learns whether the reader has a password. It is not called for one who may not sign."""
    reader = session.reader
    session.read(lambda project: project.signers.check_signer(reader), then, "That needs a signer")


def ask_to_lock(
    parent: QWidget, session: Session, validated: Validated, limits: Sequence[str], *, has_password: bool
) -> None:
    reader = session.reader
    password = password_field()

    def prepare() -> Attempt:
        typed = password.text()
        return lambda project: lock_model(project.database, validated, by=reader, password=typed)

    message = (
        f"{validated.summary}\n\nNo retrain, recalibration or loaded file will replace it until a signer unlocks it. "
        f"The lock is recorded under the name {reader}."
    )
    shown = list(limits[:_MOST_LIMITS])
    if len(limits) > len(shown):
        shown.append("The view and the document list further warnings.")
    banner = Banner(folds=False)
    fields = captioned(password) if has_password else captioned()
    dialog = AttemptDialog(
        parent,
        session,
        "Lock this model?",
        message,
        "Lock",
        banner,
        fields,
        prepare=prepare,
        then=lambda _: session.reload(),
    )
    banner.show_messages(shown)
    dialog.fit_height()
    if has_password:
        password.setFocus()


def ask_to_unlock(parent: QWidget, session: Session, *, has_password: bool) -> None:
    reader = session.reader
    reason = described(QLineEdit(), "Reason")
    password = password_field()

    def prepare() -> Attempt:
        why = reason.text()
        typed = password.text()
        return lambda project: unlock_model(project.database, why, by=reader, password=typed)

    message = (
        "It stays in use, but the next retrain may replace it with a model that nobody has validated. The reason is "
        f"recorded under the name {reader}."
    )
    fields = captioned(reason, password) if has_password else captioned(reason)
    AttemptDialog(
        parent,
        session,
        "Unlock the model?",
        message,
        "Unlock",
        fields,
        prepare=prepare,
        then=lambda _: session.reload(),
    )
    reason.setFocus()
