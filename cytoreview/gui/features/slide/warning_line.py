"""The line above the slide that says what is wrong with the open image, or with its scores."""

from functools import partial
from pathlib import Path

from cytoreview.gui.features.slide.canvas import Canvas
from cytoreview.gui.state.context import Context
from cytoreview.gui.tasks.latest import latest, withdraw
from cytoreview.gui.widgets.basic import Banner
from cytoreview.project.records import Image
from cytoreview.project.search_area import has_other_regions_than_searched
from cytoreview.project.snapshot import MANY_CELLS
from cytoreview.review.scores import mismatch_warnings
from cytoreview.review.trust import DRAWN_MODEL, are_many, is_drawn_model_on_real_cells
from training.card import ModelCard

_Warning = tuple[str, str | None]  # a sentence, and the command that mends it
_MANY_UNFAMILIAR = "Many of this image's cells are unlike any that the model learnt from. Read them yourself."


class WarningLine(Banner):
    def __init__(self, context: Context, canvas: Canvas) -> None:
        super().__init__()
        self._context = context
        self._canvas = canvas
        self._compared: tuple[object, ...] = ()  # all that the domain shift warnings depend on
        self._shift_warnings: list[str] = []
        canvas.markers.tiles.changed.connect(self._show)
        context.session.notebook_changed.connect(self._show)

    def refresh(self, image: Image) -> None:
        self._check_domain_shift(image)
        self._show()

    def _check_domain_shift(self, image: Image) -> None:
        """Compares the image with the model's training images, once the picture is up."""
        session = self._context.session
        card = session.model.scores.card if session.model.scores else None
        is_up = self._canvas.markers.image is not None
        compared = (image.id, image.mpp, image.estimated_size, card and card.uid, is_up)
        if compared == self._compared:
            return
        self._compared = compared
        self._shift_warnings = []
        if card and card.familiar and is_up:
            check = partial(_domain_shift_warnings, session.folder, card, image)
            latest(self, self._context.outlines.worker, check, self._show_domain_shift)
        else:
            withdraw(self)

    def _show_domain_shift(self, warnings: list[str]) -> None:
        if warnings:
            self._shift_warnings = warnings
            self._show()

    def _show(self) -> None:
        session = self._context.session
        image = self._context.selection.image
        if image is None:
            return
        warnings: list[_Warning] = []
        if session.model.problem:
            warnings.append((session.model.problem, "view:models"))
        if has_other_regions_than_searched(session.notebook, image):
            warnings.append(("The regions have changed. They take effect when the image is searched.", "search_image"))
        pyramid = self._canvas.markers.tiles.pyramid
        if pyramid and pyramid.source.damaged:
            warnings.append(("The parts hatched in red cannot be read. Copy the slide again, or scan it again.", None))
        warnings += self._score_warnings(image)
        remedies = [self._context.actions[command] for _, command in warnings if command]
        self.show_messages([sentence for sentence, _ in warnings], remedies)

    def _score_warnings(self, image: Image) -> list[_Warning]:
        """Why the scores that are shown may be wrong for this image."""
        session = self._context.session
        scores = session.model.scores
        if scores is None or not self._context.overlay.visible:
            return []
        if is_drawn_model_on_real_cells(scores.card, session.snapshot):
            return [(DRAWN_MODEL, "train")]
        lacks_a_scale = scores.card.source.mpp and not image.mpp
        mismatches = mismatch_warnings(scores.card, [image])
        warnings: list[_Warning] = [(each, "pixel_size" if lacks_a_scale else "train") for each in mismatches]
        warnings += [(each, "recalibrate") for each in self._shift_warnings]
        ids = session.snapshot.cells_of(image.id).ids[:MANY_CELLS]  # enough to tell, and quick after each label
        unfamiliar = int(self._context.overlay.unfamiliar(ids).sum())
        if not session.is_blind and are_many(unfamiliar, int(session.snapshot.are_epithelial(ids).sum())):
            warnings.insert(0, (_MANY_UNFAMILIAR, "recalibrate"))
        return warnings


def _domain_shift_warnings(project_folder: Path, card: ModelCard, image: Image) -> list[str]:
    """Runs on a worker, which also pays for the imports."""
    from cytoreview.analysis.appearance import unlike
    from cytoreview.workflows.models.domain_shift import appearance, describe_unlike

    aspects = unlike(appearance(project_folder / "cache", card.source, image), card.familiar)
    return [describe_unlike(aspects)] if aspects else []
