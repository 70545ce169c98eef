"""What the camera needs to know of the project's cases."""

from cytoreview.gui.feature import Host
from cytoreview.gui.state.context import Context
from cytoreview.project.cases import CaseKey
from cytoreview.project.records import Image
from cytoreview.review.cases.signed import key_of


def open_case(host: Host) -> CaseKey | None:
    """The one that the reader is looking at, in any view. A case with no cells selects no image."""
    selection = host.project.selection
    if host.view_name == "case" and selection.open_case:
        return selection.open_case
    return key_of(selection.image) if selection.image else None


def is_signed(context: Context, key: CaseKey) -> bool:
    """One that is being amended is open again."""
    record = context.signatures.all_records.get(key)
    return record is not None and record.is_frozen


def fields_of(context: Context, key: CaseKey) -> list[Image]:
    return [image for image in context.session.snapshot.images.values() if key_of(image) == key]
