"""Shows a report's pages as they will print."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QLabel, QWidget

from cytoreview.gui.widgets.basic import Banner, column, described, private, scrolled
from cytoreview.gui.widgets.messages import Dialog

_BESIDE_THE_PAGES = 150  # pixels of the window's height, for the heading and the button


class PreviewDialog(Dialog):
    def __init__(self, parent: QWidget, pages: Sequence[QImage], warnings: Sequence[str]) -> None:
        super().__init__(parent, "The report, as it would be signed now", "Close", can_cancel=False)
        self.banner = Banner()
        self.pages: list[QLabel] = []
        sheets = column(spacing=12)
        for number, page in enumerate(pages, start=1):
            sheet = private(described(QLabel(), f"Page {number}"))
            sheet.setPixmap(QPixmap.fromImage(page))
            sheet.setAlignment(Qt.AlignmentFlag.AlignHCenter)
            sheets.addWidget(sheet)
            self.pages.append(sheet)
        area = described(scrolled(sheets), "The report's pages")
        area.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        area.setMinimumHeight(max(parent.window().height() - _BESIDE_THE_PAGES - 80, 300))
        self.present(self.banner, area, width=round(pages[0].deviceIndependentSize().width()) + 60)
        self.banner.show_messages(warnings)
        area.setFocus()
