"""Which cells the gallery shows, and in what order."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoreview.gui.state.overlay_settings import OverlaySettings
from cytoreview.project.cell_columns import OUTLINE_ORIGINS, Ids
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.project_view import ProjectView
from training.detector.cell_types import CellType

UNLABELLED = "-"  # no class can be called this
OPINIONS = {
    "any": "Any score",
    "flagged": "Flagged",
    "unflagged": "Not flagged",
    "unfamiliar": "Unfamiliar",
    "disagrees": "Model disagrees",
    "test": "Test patients",
}
ORDERS = {
    "image": "Image order",
    "priority": "Highest priority first",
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
    "cluster": "In a group",
    "alone": "Not in a group",
}


@dataclass(frozen=True)
class Query:
    """An empty text matches everything. A label also matches its grades."""

    label: str = ""
    patient: str = ""
    opinion: str = "any"
    order: str = "image"
    among: tuple[int, ...] | None = None  # whose order takes the place of the images'
    quantity: str = "nc_ratio"  # the name of one of the `MEASUREMENTS`
    least: float | None = None
    most: float | None = None
    outline: str = "any"
    cell_type: CellType | None = None  # None leaves the choice to `Selection.are_shown`

    @property
    def uses_quantity(self) -> bool:
        return self.order in ("largest", "smallest") or self.least is not None or self.most is not None

    def run(self, view: ProjectView, overlay: OverlaySettings) -> Ids:
        """On any thread. Cells with no label, score or measurement come last."""
        snapshot = view.snapshot
        ids = snapshot.ids_in_image_order if self.among is None else snapshot.present(self.among)
        if self.label:
            ids = ids[self._have_label(ids, snapshot)]
        if self.cell_type == "urothelial":
            ids = ids[snapshot.are_urothelial(ids)]
        elif self.cell_type:
            ids = ids[snapshot.columns.are_of_type(ids, self.cell_type)]
        if self.patient:
            ids = ids[snapshot.are_on(ids, lambda image: image.patient == self.patient)]
        if self.opinion != "any":
            ids = ids[self._have_opinion(ids, view, overlay)]
        if self.least is not None or self.most is not None:
            ids = ids[self._are_within_bounds(ids, view)]
        if self.outline != "any":
            ids = ids[self._have_outline(ids, view)]
        if self.order != "image":
            ids = ids[np.argsort(self._ranks(ids, view, overlay), kind="stable")]
        return ids

    def _have_label(self, ids: Ids, snapshot: Snapshot) -> NDArray[np.bool_]:
        scheme = snapshot.settings.scheme
        fits = [self.label in (name or UNLABELLED, scheme.trains_as(name)) for name in snapshot.columns.labels]
        return np.asarray(np.array(fits)[snapshot.columns.label[ids]])

    def _have_opinion(self, ids: Ids, view: ProjectView, overlay: OverlaySettings) -> NDArray[np.bool_]:
        if self.opinion == "test":
            return view.snapshot.are_on(ids, lambda image: image.split == "test")
        table = view.score_table
        if table is None:
            return np.zeros(len(ids), bool)
        if self.opinion == "disagrees":
            labelled = table.classes_of_labels()[view.snapshot.columns.label[ids]]
            predicted, _ = table.most_likely(ids)
            fits = (labelled >= 0) & (labelled != predicted)
        elif self.opinion == "flagged":
            fits = overlay.flagged(ids)
        elif self.opinion == "unfamiliar":
            fits = table.are_unfamiliar(ids)
        else:
            fits = ~overlay.for_the_reader(ids)
        return np.asarray(fits & table.are_scored(ids))

    def _are_within_bounds(self, ids: Ids, view: ProjectView) -> NDArray[np.bool_]:
        values = view.worksheets.values(self.quantity, ids)
        least = self.least or 0
        most = math.inf if self.most is None else self.most
        return (least <= values) & (values <= most)

    def _have_outline(self, ids: Ids, view: ProjectView) -> NDArray[np.bool_]:
        columns = view.snapshot.columns
        if self.outline in ("cluster", "alone"):
            fits = (view.worksheets.cluster_ids(ids) > 0) == (self.outline == "cluster")
        elif self.outline == "own":
            fits = columns.outline_origin[ids] != OUTLINE_ORIGINS.index("model")
        else:
            fits = (columns.flags[ids] == 0) == (self.outline == "reliable")
        return np.asarray(fits & (columns.outline_origin[ids] > 0))

    def _ranks(self, ids: Ids, view: ProjectView, overlay: OverlaySettings) -> NDArray[Any]:
        if self.order == "label":  # 0, for no label, wraps round to the end
            return np.asarray(view.snapshot.columns.label[ids] - 1).astype(np.uint16)
        if self.order == "priority":
            return -view.worksheets.priorities(ids)
        if self.order in ("largest", "smallest"):
            values = view.worksheets.values(self.quantity, ids)
        elif self.order == "unsure" and view.score_table:
            _, values = view.score_table.most_likely(ids)
        else:
            values = overlay.probabilities(ids)
        return -values if self.order in ("largest", "high") else values
