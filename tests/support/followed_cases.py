"""Cases with a follow-up and with scores that a test chooses. Only the store knows of their images."""

from dataclasses import replace

import numpy as np

from cytoreview.project.predictions import Predictions
from cytoreview.review.crop_boxes import crop_boxes
from cytoreview.workflows.validation.validate import Request, Stored, validate
from tests.support.small_projects import add_field
from training.events import finish
from training.model import Model


def add_cases(project, cases):
    """`cases` gives each key its cells' scores, with None for an unscored cell, and its specimen's details.

    Returns the ids of each one's cells.
    """
    cells = {}
    scores = {}
    with project.edit("Import", "Reader A") as edit:
        for key, (its_scores, details) in cases.items():
            image_id = add_field(project, edit, "-".join(key) + ".png")
            edit.set_mpp(image_id, 0.5)
            edit.set_patient(image_id, *key)
            edit.set_specimen_details(key, **details)
            cells[key] = [edit.add_cell(image_id, 5 + 9 * place, 40) for place in range(len(its_scores))]
            scores |= {cell: score for cell, score in zip(cells[key], its_scores, strict=True) if score is not None}
    snapshot = project.snapshot()
    model = snapshot.model_in_use
    card = Model.load(model.path).card
    ids = np.array(list(scores), np.int64)
    probabilities = np.zeros((len(ids), len(card.classes.names) + len(card.classes.grades)))
    probabilities[:, card.classes.positive] = list(scores.values())
    probabilities[:, 1 - card.classes.positive] = 1 - np.array(list(scores.values()))
    new = Predictions(ids, crop_boxes(snapshot, ids, card.source), probabilities)
    Predictions.concatenated([Predictions.load(model.predictions_path), new]).save(model.predictions_path)
    return cells


def followed(score, outcome, **details):
    """Three cells, whose scores add up to this suspicion."""
    return [score / 3] * 3, {"outcome": outcome, **details}


def change_card(path, **changes):
    model = Model.load(path)
    replace(model, card=replace(model.card, **changes)).save(path)


def validated(project, **choices):
    request = Request(**choices)
    return finish(validate(Stored.read(project, request), request))
