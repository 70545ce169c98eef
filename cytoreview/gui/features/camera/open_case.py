"""What the camera needs to know of the project's cases."""

from cytoreview.gui.state.context import Context
from cytoreview.project.cases import CaseKey
from cytoreview.project.records import Image
from cytoreview.review.cases.signed import key_of


def open_case(context: Context) -> CaseKey | None:
    """That of the image which the reader is looking at, in any view."""
    image = context.selection.image
    return key_of(image) if image else None


def is_signed(context: Context, key: CaseKey) -> bool:
    """One that is being amended is open again."""
    record = context.signatures.all_records.get(key)
    return record is not None and record.is_frozen


def fields_of(context: Context, key: CaseKey) -> list[Image]:
    return [image for image in context.session.snapshot.images.values() if key_of(image) == key]
