"""A cell's measurements against the Paris criteria. It suggests, and never labels."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from cytoreview.outline import Flag, Measurements
from cytoreview.project.labels import ABNORMAL, FEATURES, NORMAL
from cytoreview.project.records import Cell, Image, Snapshot
from cytoreview.workflows.paris import Grade, ParisRules

FLAG_TITLES: dict[Flag, str] = {
    "overlap": "overlap",
    "edge": "cut by the edge",
    "blurred": "out of focus",
    "uncertain": "hard to see",
    "no-nucleus": "no nucleus",
}
_BENIGN_NC_BELOW = 0.5
_FAINTEST_REFERENCE = 0.02  # a ratio to less than this would be noise


@dataclass(frozen=True)
class Worksheet:
    measured: Measurements
    mpp: float | None
    reference: Cell | None
    rules: ParisRules

    @property
    def hyperchromasia(self) -> float | None:
        benign = self.reference.measurements if self.reference else None
        if self.measured.density is None or benign is None or not benign.density:
            return None
        return self.measured.density / benign.density

    @property
    def feature_values(self) -> dict[str, float | None]:
        values = self.hyperchromasia, self.measured.coarseness, self.measured.irregularity
        return dict(zip(FEATURES, values, strict=True))

    @property
    def features_met(self) -> list[str]:
        limits = {name: feature.measured_from or 0 for name, feature in self.rules.features.items()}
        return [name for name, value in self.feature_values.items() if value is not None and value >= limits[name]]

    @property
    def suggestion(self) -> Grade | None:
        """None without a nucleus to judge."""
        if self.measured.nc_ratio is None or self.measured.density is None:
            return None
        return self.rules.grade_of(self.measured.nc_ratio, len(self.features_met))

    def in_microns(self, pixels: float, power: int = 1) -> float | None:
        return pixels * self.mpp**power if self.mpp else None


@dataclass(frozen=True)
class Quantity:
    """One measurement, as a column of the cell table and as a choice in the gallery."""

    column: str
    title: str
    decimals: int
    of: Callable[[Worksheet], float | None]


QUANTITIES = {
    each.column: each
    for each in (
        Quantity("nc_ratio", "N:C ratio", 2, lambda w: w.measured.nc_ratio),
        Quantity("nuclear_diameter_um", "Nuclear diameter, µm", 1, lambda w: w.in_microns(w.measured.nucleus_diameter)),
        Quantity("nuclear_area_um2", "Nuclear area, µm²", 0, lambda w: w.in_microns(w.measured.nucleus_area, 2)),
        Quantity("cell_area_um2", "Cell area, µm²", 0, lambda w: w.in_microns(w.measured.cell_area, 2)),
        Quantity("nuclear_diameter_px", "Nuclear diameter, pixels", 1, lambda w: w.measured.nucleus_diameter),
        Quantity("nuclear_area_px", "Nuclear area, pixels", 0, lambda w: w.measured.nucleus_area),
        Quantity("cell_area_px", "Cell area, pixels", 0, lambda w: w.measured.cell_area),
        Quantity("nuclear_density", "Nuclear optical density", 2, lambda w: w.measured.density),
        Quantity("hyperchromasia", "Hyperchromasia", 2, lambda w: w.hyperchromasia),
        Quantity("chromatin_coarseness", "Chromatin coarseness", 3, lambda w: w.measured.coarseness),
        Quantity("membrane_irregularity", "Membrane irregularity", 3, lambda w: w.measured.irregularity),
    )
}


class Worksheets:
    def __init__(self, snapshot: Snapshot, rules: ParisRules) -> None:
        self._snapshot, self._rules = snapshot, rules
        self._references: dict[object, Cell | None] = {}

    def forget_references(self) -> None:
        """After the snapshot's cells have changed."""
        self._references.clear()

    def of(self, cell: Cell) -> Worksheet | None:
        if cell.measurements is None:
            return None
        image = self._snapshot.images[cell.image_id]
        return Worksheet(cell.measurements, image.mpp, self.reference_on(image), self._rules)

    def cells_on_slide(self, image: Image) -> list[Cell]:
        return [cell for each in self._slides[image.slide] for cell in self._snapshot.cells_of(each).values()]

    def may_be_reference(self, cell: Cell) -> bool:
        is_measured = cell.measurements is not None and (cell.measurements.density or 0) > _FAINTEST_REFERENCE
        return is_measured and self._snapshot.settings.scheme.trains_as(cell.label) != ABNORMAL

    def reference_on(self, image: Image) -> Cell | None:
        if image.slide not in self._references:
            self._references[image.slide] = self._choose(self.cells_on_slide(image))
        return self._references[image.slide]

    @cached_property
    def _slides(self) -> dict[object, list[int]]:
        slides: dict[object, list[int]] = defaultdict(list)
        for image in self._snapshot.images.values():
            slides[image.slide].append(image.id)
        return dict(slides)

    def _choose(self, cells: list[Cell]) -> Cell | None:
        """The reader's choice. Or else the one of median density, among the best cells that there are."""
        measured = [(cell, m) for cell in cells if (m := cell.measurements) and (m.density or 0) > _FAINTEST_REFERENCE]
        chosen = [(cell, m) for cell, m in measured if cell.is_reference and self.may_be_reference(cell)]
        normal = [(cell, m) for cell, m in measured if cell.label == NORMAL]
        bland = [(cell, m) for cell, m in measured if cell.label is None and (m.nc_ratio or 1) < _BENIGN_NC_BELOW]
        for pool in (chosen, normal, bland if len(measured) > 1 else []):
            if pool := [(cell, m) for cell, m in pool if not m.flags] or pool:
                return sorted(pool, key=lambda each: each[1].density or 0)[(len(pool) - 1) // 2][0]
        return None
