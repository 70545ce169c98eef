"""Composing a field that looks like urine: groups and single cells, among blood, pus and debris."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cytoreview.synthetic import debris, groups
from cytoreview.synthetic.field import (
    CELL_DEFOCUS_UM,
    DEBRIS_DEFOCUS_UM,
    SPECKS_PER_MM2,
    SyntheticCell,
    SyntheticField,
    field_generator,
    require_a_size,
)
from cytoreview.synthetic.layout import Layout
from cytoreview.synthetic.microscope import MARK_SIZE, Microscope
from cytoreview.synthetic.morphology import Grade, Label, Morphology, sample_morphology
from cytoreview.synthetic.other_cells import draw_neutrophil, draw_red_cell, draw_squamous
from cytoreview.synthetic.patch import DrawnCell, Patch
from cytoreview.synthetic.specimens import SyntheticSpecimen
from cytoreview.synthetic.urothelial import draw_degenerate, draw_urothelial

_BLOOD_CELLS_DRAWN = 24  # of each kind on a field. The rest are these, turned round.
_NUCLEUS_CLEARANCE_UM = 10.0
_FLOATERS_PER_MM2 = 45
_SQUAMOUS_WIDTH_UM = 36.0
# Between the nuclei of a group.
_SHEET_SPACING_UM = 11.8
_BENIGN_BALL_SPACING_UM = 9.5
_ABNORMAL_BALL_SPACING_UM = 11.8
_PUS_SPACING_UM = 7.0
_SQUAMOUS_SPACING_UM = 27.0
# In the order of `Patch.dyes`.
_MUCUS_DYES = (0.16, 0.13, 0.03, 0.0)
_BACTERIA_DYES = (0.6, 0.15, 0.0, 0.0)
_HAZE_DYES = (0.6, 0.75, 0.12, 0.05)


def make_urine_field(
    specimen: SyntheticSpecimen, seed: int, width: int = 1280, height: int = 960, mpp: float = 0.25
) -> SyntheticField:
    """The same arguments always give the same field. It lists the epithelial cells whose nuclei are in view."""
    require_a_size(width, height, mpp)
    rng = field_generator(specimen.name, seed)
    sediment = _Sediment(specimen, width, height, mpp, rng)
    # The large things come first, while there is room.
    sediment.add_groups()
    sediment.add_squamous_cells()
    sediment.add_single_cells()
    sediment.add_blood_cells()
    sediment.add_debris()
    return sediment.photograph()


def _with_nucleus_scaled(morphology: Morphology, factor: float) -> Morphology:
    nucleus = morphology.nucleus
    return replace(morphology, nucleus=replace(nucleus, radius_um=factor * nucleus.radius_um))


class _Sediment:
    def __init__(
        self, specimen: SyntheticSpecimen, width: int, height: int, mpp: float, rng: np.random.Generator
    ) -> None:
        self._specimen = specimen
        self._width = width
        self._height = height
        self._mpp = mpp
        self._rng = rng
        self._layout = Layout(width, height, mpp, MARK_SIZE, rng)
        self._microscope = Microscope(width, height, mpp, specimen.stain, rng)
        self._cells: list[SyntheticCell] = []

    def add_groups(self) -> None:
        urothelium = self._specimen.urothelium
        for _ in self._each_of(urothelium.abnormal_balls):
            count = int(self._rng.integers(6, 20))
            self._add_ball(count, _ABNORMAL_BALL_SPACING_UM, self._abnormal_grade, self._rng.uniform(0.15, 0.5))
        for _ in self._each_of(urothelium.benign_balls):
            self._add_ball(int(self._rng.integers(7, 15)), _BENIGN_BALL_SPACING_UM, lambda: "normal", redness=0.08)
        for _ in self._each_of(urothelium.benign_sheets):
            seats = groups.sheet(int(self._rng.integers(5, 15)), _SHEET_SPACING_UM, self._rng)
            middle = self._layout.claim(groups.radius_of(seats, _SHEET_SPACING_UM))
            if middle is not None:
                for seat in seats:
                    self._lay_cell(self._draw_in_group("normal", 0.85), "normal", middle + seat.offset, seat.defocus_um)

    def add_squamous_cells(self) -> None:
        """They are shed in twos and threes as often as alone."""
        remaining = len(self._each_of(self._specimen.background.squamous))
        while remaining:
            seats = groups.sheet(min(int(self._rng.integers(1, 4)), remaining), _SQUAMOUS_SPACING_UM, self._rng)
            remaining -= len(seats)
            middle = self._layout.claim(groups.radius_of(seats, _SQUAMOUS_WIDTH_UM))
            if middle is not None:
                for seat in seats:
                    drawn = draw_squamous(self._mpp, self._rng)
                    drawn.patch.crumple(0.55, grain_um=3.5)
                    drawn.patch.dyes *= self._rng.uniform(0.65, 1.0)
                    self._lay_cell(drawn, "not-urothelial", middle + seat.offset, seat.defocus_um)

    def add_single_cells(self) -> None:
        urothelium = self._specimen.urothelium
        grades = [self._abnormal_grade() for _ in self._each_of(urothelium.abnormal_cells)]
        grades += ["normal" for _ in self._each_of(urothelium.benign_cells)]
        for grade in grades:
            morphology = sample_morphology(grade, self._rng, in_cluster=False)
            if grade == "high-grade":  # alone, it lies flat, and its nucleus spreads
                morphology = _with_nucleus_scaled(morphology, self._rng.uniform(1.05, 1.3))
            self._add_single(draw_urothelial(morphology, self._mpp, self._rng), grade)
        for _ in self._each_of(self._specimen.background.degenerate):
            self._add_single(draw_degenerate(self._mpp, self._rng), "normal")

    def add_blood_cells(self) -> None:
        background = self._specimen.background
        neutrophils = [self._draw_neutrophil() for _ in range(_BLOOD_CELLS_DRAWN)]
        red_cells = [self._draw_red_cell() for _ in range(_BLOOD_CELLS_DRAWN)]
        for _ in self._each_of(background.neutrophil_clumps):
            middle = self._layout.anywhere()
            self._microscope.lay(debris.draw_granular_debris(self._mpp, self._rng), middle, DEBRIS_DEFOCUS_UM)
            for offset in groups.packed(int(self._rng.integers(4, 22)), _PUS_SPACING_UM, self._rng):
                self._lay_one_of(neutrophils, middle + offset, self._rng.normal(0.0, 0.35))
        for patches, per_mm2, spacing_um in (
            (neutrophils, background.neutrophils, 9.0),
            (red_cells, background.red_cells, 5.5),
        ):
            remaining = len(self._each_of(per_mm2))
            while remaining:  # mostly alone, but some stick together
                count = min(int(self._rng.geometric(0.6)), remaining)
                remaining -= count
                middle = self._layout.anywhere()
                for offset in groups.packed(count, spacing_um, self._rng):
                    self._lay_one_of(patches, middle + offset, self._rng.normal(0.0, 0.2))
        for _ in self._each_of(_FLOATERS_PER_MM2):  # in the mountant, far above the rest
            self._lay_one_of(neutrophils, self._layout.anywhere(), defocus_um=self._rng.uniform(1.2, 3.0))

    def add_debris(self) -> None:
        background = self._specimen.background
        microscope = self._microscope
        for draw, per_mm2 in ((debris.draw_crystal, background.crystals), (debris.draw_necrosis, background.necrosis)):
            for _ in self._each_of(per_mm2):
                position = self._layout.claim(radius_um=8.0)
                if position is not None:
                    microscope.lay(draw(self._mpp, self._rng), position, DEBRIS_DEFOCUS_UM)
        for draw, per_mm2 in (
            (debris.draw_granular_debris, background.granular_debris),
            (debris.draw_speck, SPECKS_PER_MM2),
        ):
            for _ in self._each_of(per_mm2):
                microscope.lay(draw(self._mpp, self._rng), self._layout.anywhere(), DEBRIS_DEFOCUS_UM)
        size = (self._height, self._width, self._mpp)
        if strands := len(self._each_of(background.mucus_strands)):
            microscope.wash(debris.draw_mucus(*size, strands, self._rng), _MUCUS_DYES)
        if colonies := len(self._each_of(background.bacterial_colonies)):
            microscope.wash(debris.draw_bacteria(*size, colonies, self._rng), _BACTERIA_DYES)
        microscope.wash(background.haze * debris.draw_haze(*size, self._rng), _HAZE_DYES)

    def photograph(self) -> SyntheticField:
        self._microscope.clear_the_mark()
        return SyntheticField(self._microscope.photograph(), self._mpp, tuple(self._cells))

    def _each_of(self, per_mm2: float) -> range:
        """Rounded by chance, so that a field is seldom without what its specimen has much of."""
        area_mm2 = self._width * self._height * (self._mpp / 1000) ** 2
        return range(int(per_mm2 * area_mm2 * self._rng.uniform(0.8, 1.2) + self._rng.random()))

    def _abnormal_grade(self) -> Grade:
        shares = self._specimen.urothelium.grades
        return list(shares)[self._rng.choice(len(shares), p=list(shares.values()))]

    def _add_ball(self, count: int, spacing_um: float, grade_of: Callable[[], Grade], redness: float) -> None:
        upper, lower = groups.ball(count, spacing_um, self._rng)
        radius_um = groups.radius_of(upper, spacing_um)
        middle = self._layout.claim(radius_um, margin_um=0.8 * radius_um)  # as whoever took the picture would frame it
        if middle is None:
            return
        core = groups.draw_core(upper, spacing_um, redness, self._mpp, self._rng)
        self._microscope.lay(core, middle, CELL_DEFOCUS_UM)
        for seat in upper:
            grade = grade_of()
            self._lay_cell(self._draw_in_group(grade, 0.6), grade, middle + seat.offset, seat.defocus_um)
        for seat in lower:
            shadow = self._draw_in_group(grade_of(), 0.4).patch
            shadow.dyes *= 0.36
            self._microscope.lay_at_depth(shadow, middle + seat.offset, seat.defocus_um)

    def _draw_in_group(self, grade: Grade, green: float) -> DrawnCell:
        """Squeezed by its neighbours. It keeps only the share `green` of that dye, or the heap would be black."""
        morphology = sample_morphology(grade, self._rng, in_cluster=True)
        if grade != "normal":  # anisonucleosis
            morphology = _with_nucleus_scaled(morphology, self._rng.lognormal(-0.08, 0.12))
        morphology = replace(morphology, nc_ratio=max(morphology.nc_ratio, 0.3))
        drawn = draw_urothelial(morphology, self._mpp, self._rng)
        drawn.patch.crumple(0.25 if grade == "normal" else 0.5, grain_um=3.5)
        drawn.patch.light_green *= green
        drawn.patch.haematoxylin *= 0.8
        return drawn

    def _add_single(self, drawn: DrawnCell, label: Label) -> None:
        position = self._layout.claim(drawn.radius_um + 2, margin_um=11.0)
        if position is not None:
            drawn.patch.crumple(0.25, grain_um=3.0)
            self._lay_cell(drawn, label, position, self._rng.normal(0.0, CELL_DEFOCUS_UM))

    def _lay_cell(self, drawn: DrawnCell, label: Label, position: complex, defocus_um: float) -> None:
        drawn.patch.eosin += self._specimen.violet * drawn.patch.haematoxylin
        x, y = self._microscope.lay_at_depth(drawn.patch, position, defocus_um)
        is_under_the_mark = x < MARK_SIZE[0] and y < MARK_SIZE[1]
        if 0 <= x < self._width and 0 <= y < self._height and not is_under_the_mark:
            self._cells.append(SyntheticCell(float(x), float(y), label, drawn.nc_ratio, drawn.features))

    def _draw_neutrophil(self) -> Patch:
        patch = draw_neutrophil(self._mpp, self._rng).patch
        patch.crumple(0.25, grain_um=2.0)
        patch.eosin += self._specimen.violet * patch.haematoxylin
        return patch

    def _draw_red_cell(self) -> Patch:
        patch = draw_red_cell(self._mpp, self._rng).patch
        patch.crumple(0.25, grain_um=1.8)
        patch.light_green += 0.15 * patch.eosin
        patch.dyes *= 0.85
        return patch

    def _lay_one_of(self, patches: list[Patch], position: complex, defocus_um: float) -> None:
        """Unless it would hide a nucleus."""
        nuclei = (complex(cell.x, cell.y) * self._mpp for cell in self._cells)
        if all(abs(position - nucleus) > _NUCLEUS_CLEARANCE_UM for nucleus in nuclei):
            patch = patches[self._rng.integers(len(patches))]
            patch.dyes[:] = np.rot90(patch.dyes, axes=(1, 2))
            self._microscope.lay_at_depth(patch, position, defocus_um)
