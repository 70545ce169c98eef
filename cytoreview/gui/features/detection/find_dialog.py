"""The settings for finding cells, with their effect shown at once on the open image."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QComboBox, QFormLayout, QSlider, QSpinBox, QWidget

from cytoreview.errors import explain
from cytoreview.gui.cells.marks import INK
from cytoreview.gui.state.context import Context
from cytoreview.gui.state.image_cache import to_qimage
from cytoreview.gui.state.preferences import project_key
from cytoreview.gui.tasks.latest import Question, ignore
from cytoreview.gui.widgets.basic import described, row, text
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.gui.widgets.outline_shapes import NUCLEUS_COLOUR
from cytoreview.gui.widgets.theme import colours
from cytoreview.project.records import Image
from cytoreview.project.store import Project
from cytoreview.wording import counted, local_time
from cytoreview.workflows.detection.detectors import STANDARD, detector_file
from cytoreview.workflows.detection.spec import DetectRequest
from training.detector.file import DetectorCard, DetectorFile
from training.events import finish

if TYPE_CHECKING:
    from cytoreview.analysis.detector import Detector
    from cytoreview.analysis.finding import Nucleus
    from cytoreview.imaging.source import ImageSource

_STEPS = 20
_ABOUT_SENSITIVITY = "Further right, fewer cells are missed, but more things that are not cells are marked too."
_SMALLEST_NUCLEUS = 6
_NUCLEI_ACROSS = 48  # the size of the part that is tried, in typical nuclei
_NUCLEI_DOWN = 31


@dataclass(frozen=True)
class _Trial:
    """Part of an image, with all that the highest sensitivity finds on it."""

    picture: QImage
    typical: float
    nuclei: list["Nucleus"]
    card: DetectorCard


def _search_part(
    image: Image, nucleus_px: float | None, typed: bool, detector: "Detector", source: "ImageSource"
) -> _Trial:
    """Runs on a worker, which also pays for the imports."""
    from cytoreview.analysis.finding import find_nuclei
    from cytoreview.analysis.scale import estimate_typical, sample_of
    from cytoreview.workflows.detection.measure import known_typical

    typical = known_typical(image, nucleus_px) or estimate_typical(detector, [sample_of(source)])
    part = sample_of(source, round(_NUCLEI_ACROSS * typical), round(_NUCLEI_DOWN * typical))
    picture = to_qimage(part.read_region(0, 0, part.width, part.height))
    card = detector.file.card
    nuclei = finish(find_nuclei(detector, part, typical, card.threshold_at(1), typed=typed))
    return _Trial(picture, typical, [each for each in nuclei if each.is_epithelial], card)


class _Preview(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.trial: _Trial | None = None
        self.shown: list[Nucleus] = []
        self.setMinimumHeight(380)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours().canvas))
            if self.trial is None:
                return
            picture = self.trial.picture
            zoom = min(self.width() / picture.width(), self.height() / picture.height())
            area = QRectF(0, 0, picture.width() * zoom, picture.height() * zoom)
            area.moveCenter(QRectF(self.rect()).center())
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(area, picture)
            painter.setClipRect(area)
            radius = self.trial.typical * zoom / 2 + 2
            for pen in (QPen(INK, 2.6), QPen(NUCLEUS_COLOUR, 1.3)):
                painter.setPen(pen)
                for x, y, *_ in self.shown:
                    painter.drawEllipse(area.topLeft() + QPointF(x, y) * zoom, radius, radius)


class FindDialog(Dialog):
    def __init__(
        self,
        parent: QWidget,
        context: Context,
        image: Image,
        detectors: Sequence[DetectorCard],
        on_accept: Callable[[DetectRequest], object],
    ) -> None:
        super().__init__(parent, "Find cells", "Find and measure")
        self._context = context
        self._image = image
        self._on_accept = on_accept
        snapshot = context.session.snapshot
        fields = [each for each in snapshot.images.values() if each.kind == "field"]
        without_cells = [each for each in fields if not snapshot.cells_of(each.id)]
        self.scope = QComboBox()
        self.scope.addItem("This image", [image.id])
        for title, images in (("Images with no cells", without_cells), ("All images", fields)):
            if images:
                self.scope.addItem(f"{title} ({len(images):,})", [each.id for each in images])
        self.detector = QComboBox()
        self.detector.addItem("Standard", None)
        for card in detectors:
            self.detector.addItem(f"Adapted on {local_time(card.created)}", card.uid)
        self.detector.setCurrentIndex(max(self.detector.findData(snapshot.settings.detector), 0))
        self.sensitivity = described(QSlider(Qt.Orientation.Horizontal), "Sensitivity", _ABOUT_SENSITIVITY)
        self.sensitivity.setRange(0, _STEPS)
        self.sensitivity.setValue(_STEPS // 2)
        self.sensitivity.setPageStep(2)
        self.nucleus = QSpinBox(minimum=_SMALLEST_NUCLEUS - 1, maximum=400, suffix=" pixels wide")
        self.nucleus.setKeyboardTracking(False)
        self.nucleus.setSpecialValueText("Estimate it")
        self.nucleus.setToolTip(
            "For images without a pixel size. The rings should be about as wide as a benign nucleus."
        )
        self._key = project_key("finding", context.session.folder)
        if remembered := re.fullmatch(r"(\d{1,3}) (\d{1,3})", context.preferences.get(self._key)):
            self.sensitivity.setValue(int(remembered[1]))
            self.nucleus.setValue(int(remembered[2]))
        self.preview = _Preview()
        self.count = text(role="small", wrap=True)
        form = QFormLayout()
        form.addRow("Sensitivity", row(text("Fewer extras", "small"), self.sensitivity, text("Fewer misses", "small")))
        form.addRow("Search", self.scope)
        form.addRow("Typical nucleus", self.nucleus)
        form.setRowVisible(self.nucleus, any(each.mpp is None for each in fields))
        form.addRow("Detector", self.detector)
        form.setRowVisible(self.detector, bool(detectors or snapshot.settings.detector))
        self.sensitivity.valueChanged.connect(self._show)
        self.nucleus.valueChanged.connect(self._try)
        self.detector.activated.connect(self._try)
        self.accepted.connect(self._start)
        about = "Cells that anyone has added, labelled, moved, outlined or deleted stay as they are."
        self._try()
        self.present(self.preview, self.count, form, text(about, "small", wrap=True), width=680)
        self.sensitivity.setFocus()

    @property
    def _nucleus_px(self) -> float | None:
        return self.nucleus.value() if self.nucleus.value() >= _SMALLEST_NUCLEUS else None

    def _try(self) -> None:
        image = self._image
        middle_plane = (image.layout.depth or 1) // 2
        uid = self.detector.currentData()
        self.count.setText(f"Trying it on {image.name}…")

        def choose(project: Project) -> DetectorFile:
            return detector_file(project, project.detector_path(uid) if uid else Path(STANDARD))

        search = partial(_search_part, image, self._nucleus_px, self._context.session.scheme.is_paris)
        question = Question(self)
        self._context.outlines.with_detector(
            image, middle_plane, choose, search, question.guard(self._tried), question.guard(self._failed)
        )

    def _tried(self, trial: _Trial) -> None:
        self.preview.trial = trial
        if not self._nucleus_px and not self._image.mpp:
            self.nucleus.setSpecialValueText(f"Estimate it (about {trial.typical:.0f} pixels wide here)")
        self._show()

    def _failed(self, error: Exception) -> None:
        self.count.setText(explain(error))

    def _show(self) -> None:
        if trial := self.preview.trial:
            threshold = trial.card.threshold_at(self.sensitivity.value() / _STEPS)
            self.preview.shown = [each for each in trial.nuclei if each.score >= threshold]
            whole = (trial.picture.width(), trial.picture.height()) == (self._image.width, self._image.height)
            place = self._image.name if whole else f"this part of {self._image.name}"
            self.count.setText(f"{counted(len(self.preview.shown), 'cell')} on {place}")
            self.preview.update()

    def _start(self) -> None:
        session = self._context.session
        uid = self.detector.currentData()
        if uid != session.snapshot.settings.detector:
            session.read(lambda project: project.use_detector(uid), ignore, "That detector cannot be used")
        self._context.preferences.set(self._key, f"{self.sensitivity.value()} {self.nucleus.value()}")
        request = DetectRequest(
            nucleus_px=self._nucleus_px,
            images=tuple(self.scope.currentData()),
            sensitivity=self.sensitivity.value() / _STEPS,
            measure=True,
        )
        self._on_accept(request)
