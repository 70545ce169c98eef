"""Compares the project's images with those that the model learnt from, a few at a time, in the background."""

import time
from collections.abc import Sequence
from itertools import islice

from PySide6.QtCore import QObject, Signal

from cytoreview.gui.state.context import Context
from cytoreview.project.records import Image
from cytoreview.review.cases.cautions import ImageChecks, is_worth_checking
from training.events import finish

_AT_ONCE = 12  # images. Outlines wait on the same thread.
_SECONDS_BETWEEN_NEWS = 2


class ImageChecker(QObject):
    progressed = Signal()

    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self._context = context
        self._model_uid: str | None = None
        self._checked: dict[int, Image] = {}
        self._checks = ImageChecks()
        self._waiting: dict[int, Image] = {}
        self._is_busy = False
        self._told_at = 0.0
        context.session.project_changed.connect(self._forget_what_has_changed)

    def checks(self) -> ImageChecks | None:
        """A copy, for another thread to read. None without a model."""
        scores = self._context.session.model.scores
        if scores is None:
            return None
        self._forget_another_models()
        return ImageChecks(dict(self._checks.unlike), set(self._checks.unreadable), bool(scores.card.familiar))

    def check(self, images: Sequence[Image]) -> None:
        """Those that are not checked yet wait in this order, until `check_first` starts the work."""
        self._waiting = {each.id: each for each in images if each.id not in self._checked and is_worth_checking(each)}

    def check_first(self, images: Sequence[Image]) -> None:
        """Before the others that wait."""
        first = {each.id: each for each in images if each.id not in self._checked and is_worth_checking(each)}
        if first:
            self._waiting = first | self._waiting
        self._check_some()

    def _check_some(self) -> None:
        session = self._context.session
        scores = session.model.scores
        if self._is_busy or not self._waiting or scores is None or not scores.card.familiar:
            return
        images = list(islice(self._waiting.values(), _AT_ONCE))

        def work() -> tuple[str, list[Image], ImageChecks]:
            from cytoreview.workflows.models.domain_shift import check_images

            try:
                found = finish(check_images(session.folder / "cache", scores.card, images))
            except (OSError, MemoryError):
                found = ImageChecks(unreadable={each.id for each in images})
            return scores.card.uid, images, found

        self._is_busy = True
        self._context.outlines.worker.run(work, self._take, self._give_up)

    def _take(self, answer: tuple[str, list[Image], ImageChecks]) -> None:
        model_uid, images, found = answer
        self._is_busy = False
        self._forget_another_models()
        if model_uid == self._model_uid:
            self._checks.unlike |= found.unlike
            self._checks.unreadable |= found.unreadable
            for image in images:
                self._checked[image.id] = image
                self._waiting.pop(image.id, None)
        self._check_some()
        if not self._is_busy or time.monotonic() - self._told_at > _SECONDS_BETWEEN_NEWS:
            self._told_at = time.monotonic()
            self.progressed.emit()

    def _give_up(self, error: Exception) -> None:
        """The worker reports the fault, and the cases go on saying that they are not checked."""
        self._waiting.clear()

    def _forget_another_models(self) -> None:
        scores = self._context.session.model.scores
        model_uid = scores.card.uid if scores else None
        if model_uid != self._model_uid:
            self._model_uid = model_uid
            self._checked = {}
            self._checks = ImageChecks()

    def _forget_what_has_changed(self) -> None:
        """A missing image may be back, and another pixel size changes the comparison."""
        images = self._context.session.snapshot.images
        for key, image in list(self._checked.items()):
            now = images.get(key)
            if (
                key in self._checks.unreadable
                or now is None
                or (now.mpp, now.estimated_size, now.pixel_hash) != (image.mpp, image.estimated_size, image.pixel_hash)
            ):
                del self._checked[key]
                self._checks.unlike.pop(key, None)
                self._checks.unreadable.discard(key)
