"""The views of one open project, and the inspector that two of them share."""

from PySide6.QtWidgets import QStackedWidget, QWidget

from cytoreview.gui.calibration.view import CalibrationView
from cytoreview.gui.context import Context
from cytoreview.gui.gallery.view import GalleryView
from cytoreview.gui.inspector.panel import Inspector
from cytoreview.gui.models_view import ModelsView
from cytoreview.gui.slide.view import SlideView
from cytoreview.gui.study.view import StudyView
from cytoreview.gui.training.view import TrainingView
from cytoreview.gui.widgets import ActionButton, EmptyState, row


class Views(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self._name = "slide"
        self.slide, self.gallery, self.inspector = (
            SlideView(context),
            GalleryView(context),
            Inspector(context),
        )
        self.training, self.calibration = TrainingView(context), CalibrationView(context)
        self.models, self.study = ModelsView(context), StudyView(context)
        self.no_images = EmptyState(
            "image-multiple-outline",
            "Add your microscope images",
            "Drop JPEG, PNG, BMP or TIFF files or whole folders here. A table of marked cells or of patients can come "
            "with them. Your files stay where they are.",
            ActionButton(context.actions["import_files"], "Choose images…", "primary"),
            ActionButton(context.actions["import_folder"], "Choose a folder…"),
        )
        self._pages = QStackedWidget()
        for page in (
            self.no_images,
            self.slide,
            self.gallery,
            self.training,
            self.calibration,
            self.models,
            self.study,
        ):
            self._pages.addWidget(page)
        self.setLayout(row(self._pages, self.inspector, spacing=0))
        self.gallery.cell_opened.connect(context.actions["view:slide"].trigger)
        self.calibration.cells_chosen.connect(self._open_in_gallery)
        context.session.project_changed.connect(self._turn_page)

    def show_view(self, name: str) -> None:
        self._name = name
        self._turn_page()

    def _turn_page(self) -> None:
        shows_cells = self._name in ("slide", "gallery")
        page = (
            self.no_images if shows_cells and not self._context.session.snapshot.images else getattr(self, self._name)
        )
        self.inspector.setVisible(shows_cells and page is not self.no_images)
        if page is not self._pages.currentWidget():
            self._pages.setCurrentWidget(page)
            page.setFocus()

    def _open_in_gallery(self, cell_ids: list[int], description: str) -> None:
        self._context.actions["view:gallery"].trigger()
        self.gallery.show_only(cell_ids, description)
