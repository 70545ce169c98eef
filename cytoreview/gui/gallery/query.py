"""Which cells the gallery shows, and in what order."""

from collections.abc import Callable
from dataclasses import dataclass

from cytoreview.gui.context import Context
from cytoreview.project.records import Cell

UNLABELLED = "-"  # no class can be called this
OPINIONS = {
    "any": "Any score",
    "flagged": "Flagged",
    "unflagged": "Not flagged",
    "disagrees": "Model disagrees",
    "test": "Test patients",
}
ORDERS = {
    "image": "Image order",
    "high": "Highest score first",
    "low": "Lowest score first",
    "unsure": "Least certain first",
    "label": "By label",
}


@dataclass(frozen=True)
class Query:
    """An empty text matches everything. A label also matches its grades."""

    label: str = ""
    patient: str = ""
    opinion: str = "any"
    order: str = "image"
    among: frozenset[int] | None = None

    def run(self, context: Context) -> list[int]:
        cells = context.session.snapshot.cells_in_image_order()
        if self != Query(order=self.order):
            cells = [cell for cell in cells if self._matches(cell, context)]
        if self.order != "image":
            cells.sort(key=self._ranking(context))
        return [cell.id for cell in cells]

    def _matches(self, cell: Cell, context: Context) -> bool:
        session = context.session
        image, trains_as = session.image_of(cell), session.scheme.trains_as(cell.label)
        if self.among is not None and cell.id not in self.among:
            return False
        if self.label not in ("", cell.label or UNLABELLED, trains_as) or self.patient not in (
            "",
            image.patient,
        ):
            return False
        if self.opinion == "any":
            return True
        if self.opinion == "test":
            return image.split == "test"
        scores, probabilities = session.model.scores, session.probabilities(cell)
        if scores is None or probabilities is None:
            return False
        if self.opinion == "disagrees":
            return trains_as in scores.classes.names and trains_as != scores.columns[scores.most_likely(probabilities)]
        score = context.overlay.score(cell)
        return score is not None and score.flagged == (self.opinion == "flagged")

    def _ranking(self, context: Context) -> Callable[[Cell], float]:
        """Cells with no label, or no score, come last."""
        session, scores = context.session, context.session.model.scores
        places = {label.name: place for place, label in enumerate(session.scheme.labels)}

        def rank(cell: Cell) -> float:
            if self.order == "label":
                return places.get(cell.label or "", len(places))
            if self.order == "unsure":
                probabilities = session.probabilities(cell)
                return (
                    2 if scores is None or probabilities is None else probabilities[scores.most_likely(probabilities)]
                )
            score = context.overlay.score(cell)
            return 2 if score is None else score.probability * (-1 if self.order == "high" else 1)

        return rank
