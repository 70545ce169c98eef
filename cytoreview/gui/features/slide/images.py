"""What the Project menu does to images: their patients, their pixel size, the crop size, and removing them."""

from collections.abc import Callable, Sequence
from functools import partial

import msgspec

from cytoreview.gui.feature import Host
from cytoreview.gui.features.slide.patients import PatientsDialog
from cytoreview.gui.features.slide.sizes import CropSizeDialog, ImageScope, PixelSizeDialog, ScaleBarDialog
from cytoreview.gui.widgets.messages import confirm, confirm_risk
from cytoreview.project.details import Specimen
from cytoreview.project.edit import Edit
from cytoreview.project.records import Image
from cytoreview.review.cases.signed import describe_reopening
from cytoreview.review.patients import Assignments, cases_moved_whole
from cytoreview.wording import counted


def assign_patients(host: Host, selected: Sequence[Image]) -> None:
    context = host.project

    def assign(assignments: Assignments) -> None:
        details = context.session.snapshot.details
        moves = cases_moved_whole(_all_images(host), assignments)
        signed = set(context.signatures.keys)

        def steps(edit: Edit) -> None:
            for image_id, (patient, specimen) in assignments.items():
                edit.set_patient(image_id, patient, specimen)
            # A specimen's details go with its images. A name does not, since it may have been another patient's.
            for before, after in moves.items():
                if before not in signed and details.specimen(after) == Specimen():
                    edit.set_specimen_details(after, **msgspec.structs.asdict(details.specimen(before)))
                    edit.set_specimen_details(before, **msgspec.structs.asdict(Specimen()))

        context.editor.save(f"Assign patients to {counted(len(assignments), 'image')}", steps)

    PatientsDialog(host.widget, _all_images(host), selected, context.signatures.keys, assign)


def set_pixel_size(host: Host, selected: Sequence[Image], take_ruler: Callable[[], object]) -> None:
    PixelSizeDialog(host.widget, _scope(host, selected), partial(_save_pixel_size, host), take_ruler, host.preferences)


def name_scale_bar(host: Host, selected: Sequence[Image], pixels: float) -> None:
    ScaleBarDialog(host.widget, pixels, _scope(host, selected), partial(_save_pixel_size, host), host.preferences)


def _scope(host: Host, selected: Sequence[Image]) -> ImageScope:
    return ImageScope(_all_images(host), selected)


def _save_pixel_size(host: Host, images: Sequence[Image], mpp: float | None) -> None:
    def steps(edit: Edit) -> None:
        for image in images:
            edit.set_mpp(image.id, mpp)

    host.project.editor.save(f"Set the pixel size of {counted(len(images), 'image')}", steps)


def set_crop_size(host: Host) -> None:
    def assign(microns: float, pixels: int | None) -> None:
        def steps(edit: Edit) -> None:
            edit.set_crop_um(microns)
            edit.set_crop_px(pixels)

        host.project.editor.save("Set the crop size", steps)

    CropSizeDialog(host.widget, host.project.session.snapshot.settings, assign)


def remove_images(host: Host, images: Sequence[Image]) -> None:
    if not images:
        return
    context = host.project
    what = counted(len(images), "image")
    cells = counted(sum(len(context.session.snapshot.cells_of(image.id)) for image in images), "cell")

    def steps(edit: Edit) -> None:
        for image in images:
            edit.remove_image(image.id)

    detail = f"That takes {cells} out of the project too. No file is deleted, and Undo brings everything back."
    ask = confirm
    if signed := context.signatures.intact_among(image.id for image in images):
        detail += f"\n\n{describe_reopening(signed)}"
        ask = confirm_risk
    ask(host.widget, f"Remove {what}?", detail, "Remove", lambda: context.editor.save(f"Remove {what}", steps))


def _all_images(host: Host) -> list[Image]:
    return list(host.project.session.snapshot.images.values())
