"""A drawn archive: cases with an outcome and marked cells, of which none is labelled."""

from dataclasses import replace

from PIL import Image

from cytoreview.project.store import Project
from cytoreview.synthetic.field import make_field
from cytoreview.synthetic.patients import make_patients
from cytoreview.workflows.common.images import describe_file
from cytoreview.workflows.models.spec import TrainRequest
from training.recipe import make_recipe

MPP = 0.6
REQUEST = TrainRequest(make_recipe("quick", input_size=32), from_outcomes=True)


def draw_archive(folder, cases, first=0):
    """Every second case is positive. Returns each one's patient, picture, outcome and cells."""
    folder.mkdir(parents=True, exist_ok=True)
    drawn = []
    for number, patient in enumerate(make_patients(first + cases, seed=1)[first:]):
        is_positive = number % 2 == 0
        field = make_field(replace(patient, abnormal_share=0.6 if is_positive else 0.0), 1, 320, 256, MPP)
        path = folder / f"{patient.name}.png"
        Image.fromarray(field.pixels).save(path)
        drawn.append((patient.name, path, "positive" if is_positive else "negative", field.cells))
    return drawn


def make_archive(folder, drawn):
    """Returns the true label of each cell, by its id."""
    with Project.create(folder, synthetic=True) as project:
        return add_drawn_cases(project, drawn)


def add_drawn_cases(project, drawn):
    truth = {}
    with project.edit("Import", "Reader A") as edit:
        for patient, path, outcome, cells in drawn:
            image_id = edit.add_image(describe_file(path), "field")
            edit.set_mpp(image_id, MPP)
            edit.set_patient(image_id, patient, "")
            edit.set_specimen_details((patient, ""), outcome=outcome)
            for cell in cells:
                truth[edit.add_cell(image_id, round(cell.x, 1), round(cell.y, 1))] = cell.label
    return truth
