"""How often the atlas's four cells have the label of the cell that they stand beside, against chance.

    python -m tests.benchmarks.atlas_agreement PROJECT

The project must be labelled, measured and trained. Only its test patients' cells are looked up, since the model has
learnt the others' labels. Chance is the share of that label among the confirmed cells of other patients.
"""

import sys
from pathlib import Path

import numpy as np

from cytoreview.project.store import Project
from cytoreview.review.project_view import ProjectView
from cytoreview.review.teaching.atlas import similar_cells

TILES = 4


def main(folder):
    with Project(folder) as project:
        view = ProjectView.read(project)
    snapshot = view.snapshot
    cells = [cell for cell in snapshot.cells.values() if cell.is_confirmed]
    labels = np.array([cell.label for cell in cells])
    patients = np.array([snapshot.images[cell.image_id].group for cell in cells])
    is_tested = np.array([snapshot.images[cell.image_id].split == "test" for cell in cells])
    shares = []
    for row in np.flatnonzero(is_tested):
        cell = cells[row]
        shares.append([np.mean(labels[patients != patients[row]] == cell.label)])
        for use_model in (False, True):
            matches = similar_cells(view, cell, TILES, use_model=use_model).matches
            shares[-1].append(sum(match.cell.label == cell.label for match in matches) / TILES)
    shares = np.array(shares)
    print(f"{len(set(patients[is_tested]))} test patients. By chance, by measurements, and with the model:")
    print(f"all {len(shares):,}:", shares.mean(axis=0).round(3))
    for label in np.unique(labels[is_tested]):
        own = shares[labels[is_tested] == label]
        print(f"{len(own):,} {label}:", own.mean(axis=0).round(3))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
