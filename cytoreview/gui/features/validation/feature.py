"""The validation view, and the dialogs of its lock."""

from typing import TYPE_CHECKING

from cytoreview.gui.feature import Command, Feature, Host, Menu, Scene, View
from cytoreview.gui.features.validation.locking import as_signer, ask_to_lock, ask_to_unlock
from cytoreview.project.details import CaseKey
from cytoreview.project.storage.signer_rows import Validated
from cytoreview.review.cases.signed import images_by_case

if TYPE_CHECKING:
    from cytoreview.gui.features.validation.view import ValidationView

_SAMPLE = Validated(
    "", "", "On 48 cases: ROC AUC 0.93 (0.85 to 0.98), sensitivity 90% (70–99%), specificity 82% (63–94%)."
)
_SAMPLE_LIMITS = ["There are not enough cases: 48, where 60 is the usual minimum."]


def _build(host: Host) -> "ValidationView":
    from cytoreview.gui.features.validation.view import ValidationView  # which would slow the window's start

    def show_case(key: CaseKey) -> None:
        images = images_by_case(host.project.session.snapshot).get(key)
        if images is None:
            host.say("This specimen has no image.")
            return
        host.project.selection.open_image(images[0].id)
        host.show_view("case")
        host.project.selection.case_wanted.emit(key)

    view = ValidationView(host.project)
    view.case_chosen.connect(show_case)
    view.said.connect(host.say)
    return view


def unlock(host: Host) -> None:
    """It needs no validation, so a locked model whose file is damaged can still be replaced."""
    session = host.project.session
    if any(each.is_locked for each in session.snapshot.models):
        as_signer(session, lambda has_password: ask_to_unlock(host.widget, session, has_password=has_password))
    else:
        host.say("No model is locked. A signer can lock one in the Validation view.")


def _sample_lock(host: Host) -> None:
    ask_to_lock(host.widget, host.project.session, _SAMPLE, _SAMPLE_LIMITS, has_password=True)


VALIDATION = View(
    "validation",
    "Validation",
    "How the model does on whole cases that it has never seen, for the lab's director to sign",
    _build,
    tab=70,
    hidden_when_blind=True,
)

FEATURE = Feature(
    views=[VALIDATION],
    commands=[Command("unlock_model", Menu.MODEL, 38, "Unlock the model…", unlock, hidden_when_blind=True)],
    scenes={
        "lock-model": Scene([_sample_lock]),
        "unlock-model": Scene([lambda host: ask_to_unlock(host.widget, host.project.session, has_password=True)]),
    },
)
