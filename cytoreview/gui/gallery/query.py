"""Which cells the gallery shows, and in what order."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from cytoreview.gui.context import Context
from cytoreview.project.records import Cell
from cytoreview.workflows.worksheet import QUANTITIES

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
    "largest": "Largest value first",
    "smallest": "Smallest value first",
}
OUTLINES = {
    "any": "Any outline",
    "reliable": "Reliable outline",
    "unreliable": "Unreliable outline",
    "own": "Outlined by people",
    "cluster": "In a cluster",
    "alone": "Not in a cluster",
}


@dataclass(frozen=True)
class Query:
    """An empty text matches everything. A label also matches its grades."""

    label: str = ""
    patient: str = ""
    opinion: str = "any"
    order: str = "image"
    among: frozenset[int] | None = None
    quantity: str = "nc_ratio"
    least: float | None = None
    most: float | None = None
    outline: str = "any"

    @property
    def uses_quantity(self) -> bool:
        return self.order in ("largest", "smallest") or self.least is not None or self.most is not None

    def value(self, cell: Cell, context: Context) -> float | None:
        sheet = context.session.worksheets.of(cell)
        return QUANTITIES[self.quantity].of(sheet) if sheet else None

    def run(self, context: Context) -> list[int]:
        cells = context.session.snapshot.cells_in_image_order()
        if self != Query(order=self.order, quantity=self.quantity):
            cells = [cell for cell in cells if self._matches(cell, context) and self._measures_up(cell, context)]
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

    def _measures_up(self, cell: Cell, context: Context) -> bool:
        if self.least is not None or self.most is not None:
            value = self.value(cell, context)
            if value is None or not (self.least or 0) <= value <= (math.inf if self.most is None else self.most):
                return False
        if self.outline == "any" or (measured := cell.measurements) is None:
            return self.outline == "any"
        kinds = ("unreliable" if measured.flags else "reliable", "cluster" if measured.in_cluster else "alone")
        return self.outline in kinds or (self.outline == "own" and cell.outline_origin != "model")

    def _ranking(self, context: Context) -> Callable[[Cell], float]:
        """Cells with no label, score or measurement come last."""
        session, scores = context.session, context.session.model.scores
        places = {label.name: place for place, label in enumerate(session.scheme.labels)}

        def rank(cell: Cell) -> float:
            if self.order == "label":
                return places.get(cell.label or "", len(places))
            if self.order in ("largest", "smallest"):
                value = self.value(cell, context)
                return math.inf if value is None else -value if self.order == "largest" else value
            if self.order == "unsure":
                probabilities = session.probabilities(cell)
                return (
                    2 if scores is None or probabilities is None else probabilities[scores.most_likely(probabilities)]
                )
            score = context.overlay.score(cell)
            return 2 if score is None else score.probability * (-1 if self.order == "high" else 1)

        return rank
