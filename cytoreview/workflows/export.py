"""Writes a project's cell table."""

from collections.abc import Iterator
from pathlib import Path

from cytoreview.errors import UserError
from cytoreview.exchange.tables import write_table
from cytoreview.project.labels import FEATURES
from cytoreview.project.records import Snapshot
from cytoreview.project.store import DATABASE_NAME, Project
from cytoreview.workflows.scores import Scores, scores_in_use
from training.errors import TrainingError

FORMATS = ("csv", "tsv", "xlsx")
_HUMAN_COLUMNS = ("image", "x", "y", "label", "patient", "specimen", "features", "reader", "label_origin")


def refuse_project_file(project: Project, snapshot: Snapshot, path: Path) -> None:
    """No output may take the place of the labels or of an image."""
    if path.resolve() in {project.folder / DATABASE_NAME, *(image.path for image in snapshot.images.values())}:
        raise UserError(f"{path} is part of the project. Export to another file.")


def export_table(project: Project, path: Path, file_format: str | None = None) -> tuple[int, list[str]]:
    """Returns the number of cells written, and warnings. The format follows the extension unless given."""
    file_format = (file_format or path.suffix.removeprefix(".")).lower()
    if file_format not in FORMATS:
        raise UserError(f'Cannot write {path} as "{file_format}". Choose one of {", ".join(FORMATS)}.')
    snapshot = project.snapshot()
    refuse_project_file(project, snapshot, path)
    warnings = []
    scores: Scores | None = None
    try:
        scores = scores_in_use(snapshot)
    except TrainingError as error:  # a broken model must not lock the labels in
        warnings.append(f"{error} The table has no predictions.")
    model_columns = ["predicted", *([f"p_{name}" for name in scores.columns] if scores else []), "model", "prevalence"]

    def rows() -> Iterator[list[str | float | None]]:
        for cell in snapshot.cells_in_image_order():
            image = snapshot.images[cell.image_id]
            features = " ".join(name for name in FEATURES if name in cell.features)
            answer: list[str | float | None] = [None] * len(model_columns)
            if scores and (probabilities := scores.of(cell, image)) is not None:
                predicted = scores.columns[scores.most_likely(probabilities)]
                answer = [predicted, *probabilities.round(8).tolist(), scores.card.uid, scores.prevalence]
            yield [
                *(image.name, _tidy(cell.x), _tidy(cell.y), cell.label, image.patient, image.specimen),
                *(features, cell.reader, cell.label_origin, *answer, image.split, cell.uid),
            ]

    write_table(path, [*_HUMAN_COLUMNS, *model_columns, "split", "cell_id"], rows(), file_format)
    return len(snapshot.cells), warnings


def _tidy(coordinate: float) -> float:
    return int(coordinate) if coordinate == int(coordinate) else coordinate
