"""Fills a project with plain drawn fields, whose cells and labels are the generator's own."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image as PillowImage

from cytoreview.errors import UserError
from cytoreview.project.store import Project
from cytoreview.synthetic import SyntheticField, SyntheticPatient, make_field, make_patients
from cytoreview.workflows.common.images import describe_file, read_ahead
from training.events import Progress, Work

_READER = "synthetic generator"
_JPEG_QUALITY = 93
_ROW_HEIGHT = 160  # pixels


class _FieldPlan(NamedTuple):
    patient: SyntheticPatient
    number: int
    is_labelled: bool


def add_synthetic_fields(project: Project, patients: int, fields_each: int, **size: float) -> Work[None]:
    """Every third patient's last field is left unlabelled. `size` goes to `make_field`."""
    folder = project.folder / "images"
    folder.mkdir(exist_ok=True)
    plans = []
    for index, patient in enumerate(make_patients(patients, seed=0)):
        leaves_one_unlabelled = index % 3 == 0 and fields_each > 1
        for number in range(1, fields_each + 1):
            is_unlabelled = leaves_one_unlabelled and number == fields_each
            plans.append(_FieldPlan(patient, number, is_labelled=not is_unlabelled))

    def draw(plan: _FieldPlan) -> tuple[Path, SyntheticField]:
        field = make_field(plan.patient, plan.number, **size)
        path = folder / f"{plan.patient.name}_field{plan.number}.jpg"
        PillowImage.fromarray(np.asarray(field.pixels)).save(path, quality=_JPEG_QUALITY)
        return path, field

    drawn = []
    for result in read_ahead(draw, plans):
        if isinstance(result, UserError):
            raise result
        path, field = result
        drawn.append((describe_file(path), field.mpp, field.cells))
        yield Progress("Drawing synthetic fields", len(drawn), len(plans))
    with project.edit("Import synthetic fields", _READER) as edit:
        for plan, (file, mpp, cells) in zip(plans, drawn, strict=True):
            image_id = edit.add_image(file, "field")
            edit.set_mpp(image_id, mpp)
            edit.set_patient(image_id, plan.patient.name, "voided")
            in_reading_order = sorted(cells, key=lambda cell: (cell.y // _ROW_HEIGHT, cell.x))
            for cell in in_reading_order:
                cell_id = edit.add_cell(image_id, round(cell.x, 1), round(cell.y, 1))
                if plan.is_labelled:
                    edit.set_label(cell_id, cell.label, "synthetic")
                    edit.set_features(cell_id, cell.features)
