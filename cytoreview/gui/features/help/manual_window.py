"""The manual, in a window of its own, so that it needs neither a network nor a browser."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QColor, QFont, QImage, QKeySequence, QShortcut, QTextCursor, QTextDocument
from PySide6.QtWidgets import QDialog, QLineEdit, QTextBrowser, QTreeWidgetItem, QWidget

from cytoreview import manual
from cytoreview.gui.feature import child_of
from cytoreview.gui.widgets.basic import STRETCH, button, column, described, row, table, text
from cytoreview.gui.widgets.theme import colours, font
from cytoreview.system.resource_files import manual_folder

_LINK = Qt.ItemDataRole.UserRole
_WIDEST_PICTURE = 840  # pixels, which fit beside the contents on the smallest screen
_FOUND_COLOUR = "#ffe082"


def show_manual(window: QWidget, page: str | None = None) -> None:
    """With no `page`, an open manual stays where its reader left it."""
    shown = child_of(window, ManualWindow) or ManualWindow(window)
    if page:
        shown.page.setSource(QUrl(page))
    shown.show()
    shown.raise_()
    shown.activateWindow()


class ManualWindow(QDialog):
    """It does not block the main window, so that a reader can follow a guide step by step."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowFlags(Qt.WindowType.Window)  # a dialog would stay in front of the work that it describes
        self.setWindowTitle("CytoReview manual")
        self.search = QLineEdit(placeholderText="Search the manual", clearButtonEnabled=True)
        described(self.search, "Search the manual")
        self.entries = described(table(""), "The manual's pages, or what was found")
        self.entries.setHeaderHidden(True)
        self.entries.setFixedWidth(290)
        self.search.setFixedWidth(290)
        self.page = described(_Page(), "The open page")
        self.back = button("Back", self.page.backward)
        self.back.setEnabled(False)
        self.count = text(role="muted")
        above = row(self.search, self.count, STRETCH, self.back)
        self.setLayout(column(above, row(self.entries, self.page), margins=12))
        self.resize(1240, 660)

        self.search.textChanged.connect(self._list)
        self.search.returnPressed.connect(self.entries.setFocus)
        self.entries.currentItemChanged.connect(self._open)
        self.page.backwardAvailable.connect(self.back.setEnabled)
        self.page.historyChanged.connect(self._follow_page)
        QShortcut(QKeySequence.StandardKey.Find, self).activated.connect(self.search.setFocus)
        self._list()
        self.page.setSource(QUrl(manual.FRONT_PAGE))

    def _list(self) -> None:
        self.entries.clear()
        if self.search.text().strip():
            self._list_found()
        else:
            self._list_contents()
        self._follow_page()

    def _list_contents(self) -> None:
        self.count.clear()
        for heading, pages in manual.contents().items():
            part = QTreeWidgetItem(self.entries, [heading])
            part.setFlags(Qt.ItemFlag.NoItemFlags)
            part.setFont(0, font(12, QFont.Weight.Bold))
            part.setForeground(0, self.palette().placeholderText())
            for page in pages:
                self._add_entry(f"  {manual.title(page)}", page)

    def _list_found(self) -> None:
        found = manual.search(self.search.text())
        self.count.setText(f"Sections with these words: {len(found)}" if found else "No section has all these words.")
        for section in found:
            self._add_entry(f"{section.heading}\n  in {manual.title(section.page)}", section.link)
        self.entries.setCurrentItem(self.entries.topLevelItem(0))  # type: ignore[arg-type]

    def _add_entry(self, title: str, link: str) -> None:
        QTreeWidgetItem(self.entries, [title]).setData(0, _LINK, link)

    def _open(self, entry: QTreeWidgetItem | None) -> None:
        if entry is None:
            return
        link = QUrl(entry.data(0, _LINK))
        is_open_already = not link.hasFragment() and link.fileName() == self.page.source().fileName()
        if not is_open_already:
            self.page.setSource(link)

    def _follow_page(self) -> None:
        self.page.mark(self.search.text().split())
        for place in range(self.entries.topLevelItemCount()):
            entry = self.entries.topLevelItem(place)
            if entry and entry.data(0, _LINK) == self.page.source().fileName():
                self.entries.setCurrentItem(entry)


class _Page(QTextBrowser):
    def __init__(self) -> None:
        super().__init__()
        self.setOpenExternalLinks(True)
        self.setTabChangesFocus(True)
        self.document().setDocumentMargin(24)
        self.document().setDefaultStyleSheet(_style_sheet())
        self.setFont(font(15))

    def doSetSource(self, name: QUrl | str, type: QTextDocument.ResourceType = ...) -> None:  # type: ignore[assignment]
        super().doSetSource(name, QTextDocument.ResourceType.HtmlResource)  # whatever the file's suffix says

    def loadResource(self, type: int, name: QUrl | str) -> Any:
        path = Path(QUrl(name).path())
        if path.suffix == ".md":
            return manual.as_html(path.name)
        picture = QImage(manual_folder() / "pictures" / path.name)
        # The browser would shrink it by dropping pixels, which garbles the words in it.
        width = round(min(picture.width(), _WIDEST_PICTURE) * self.devicePixelRatioF())
        picture = picture.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
        picture.setDevicePixelRatio(self.devicePixelRatioF())
        return picture

    def mark(self, words: list[str]) -> None:
        marks = []
        for word in words:
            found = self.document().find(word, QTextCursor(self.document()))
            while not found.isNull():
                mark: Any = QTextBrowser.ExtraSelection()
                mark.cursor = found
                mark.format.setBackground(QColor(_FOUND_COLOUR))
                mark.format.setForeground(QColor("black"))
                marks.append(mark)
                found = self.document().find(word, found)
        self.setExtraSelections(marks)


def _style_sheet() -> str:
    chosen = colours()
    return f"""
        h1, h2, h3 {{ font-weight: 500; margin-top: 22px; margin-bottom: 8px; }}
        p {{ margin-top: 8px; margin-bottom: 8px; }}
        li {{ margin-bottom: 5px; }}
        img {{ max-width: 100%; }}
        a {{ color: {chosen.accent_text}; }}
        code, pre {{ background-color: {chosen.hover}; white-space: pre-wrap; }}
        table {{ border-collapse: collapse; margin-top: 8px; margin-bottom: 8px; }}
        th, td {{ border: 1px solid {chosen.border}; padding: 6px; }}
        th {{ background-color: {chosen.hover}; text-align: left; }}
    """
