"""Lays rich text out on the pages of a PDF. Safe on any thread, once Qt has started."""

import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from PySide6.QtCore import QBuffer, QMarginsF, QPointF, QRectF, QSize, QSizeF, Qt, QUrl
from PySide6.QtGui import (
    QColor,
    QImage,
    QPageSize,
    QPainter,
    QPdfWriter,
    QTextDocument,
    QTextFormat,
    QTextLayout,
    QTextTable,
)

from cytoreview.gui.widgets.theme import font, load_fonts
from cytoreview.workflows.cases.report_html import MUTED_COLOUR

_DOTS_PER_INCH = 96
_MARGIN = 52
_FOOTER_HEIGHT = 34
_FOOTER_GAP = 12
_FOOTER_LINE_HEIGHT = 14
_WIDEST_SUBJECT = 480
_ROOM_FOR_A_HEADING = 120  # with the first lines under it
_LOGO_ROOM = QSizeF(150, 52)
_PAPERS = {"A4": QPageSize.PageSizeId.A4, "Letter": QPageSize.PageSizeId.Letter}
_FONT_SIZE = 13
_FOOTER_FONT_SIZE = 10
_VISIBLE_CATEGORIES = "LNPS"  # Unicode's letters, numbers, punctuation and symbols
_PICTURE_PLACEHOLDER = "\ufffc"
_MISSING_GLYPH = 0


class Footer(NamedTuple):
    subject: str  # so that a page which has come loose finds its place again
    state: str
    notice: str


class Pages:
    def __init__(self, title: str, paper: str, html: str, pictures: Mapping[str, QImage]) -> None:
        """`pictures` are by the addresses that the text has for them."""
        load_fonts()
        self._buffer = QBuffer()
        self._writer = QPdfWriter(self._buffer)
        self._writer.setPageSize(QPageSize(_PAPERS[paper]))
        self._writer.setPageMargins(QMarginsF())
        self._writer.setResolution(_DOTS_PER_INCH)
        self._writer.setTitle(title)
        self._writer.setCreator("CytoReview")
        self._size = QSize(self._writer.width(), self._writer.height())
        self._document = QTextDocument()
        self._document.documentLayout().setPaintDevice(self._writer)
        self._document.setDefaultFont(font(_FONT_SIZE))
        self._document.setDocumentMargin(0)
        self._document.setPageSize(QSizeF(self._size) - QSizeF(2 * _MARGIN, 2 * _MARGIN + _FOOTER_HEIGHT))
        for address, picture in pictures.items():
            self._document.addResource(QTextDocument.ResourceType.ImageResource, QUrl(address), picture)
        self._document.setHtml(html)

    @property
    def count(self) -> int:
        return self._document.pageCount()

    def keep_boxes_whole(self) -> None:
        """A table of one cell, such as a heading, moves to the next page rather than end this one or be cut."""
        page_height = self._document.pageSize().height()
        for box in self._document.rootFrame().childFrames():
            if isinstance(box, QTextTable) and box.rows() == 1 and box.columns() == 1:
                area = self._document.documentLayout().frameBoundingRect(box)
                if area.top() % page_height + max(area.height(), _ROOM_FOR_A_HEADING) > page_height:
                    form = box.format()
                    form.setPageBreakPolicy(QTextFormat.PageBreakFlag.PageBreak_AlwaysBefore)
                    box.setFormat(form)

    def as_pdf(self, footer: Footer) -> bytes:
        self._buffer.open(QBuffer.OpenModeFlag.WriteOnly)
        with QPainter(self._writer) as painter:
            for page in range(self.count):
                if page > 0:
                    self._writer.newPage()
                self._draw(painter, page, footer)
        return bytes(self._buffer.data().data())

    def as_pictures(self, footer: Footer, pixel_ratio: float) -> list[QImage]:
        pictures = []
        for page in range(self.count):
            picture = QImage(self._size * pixel_ratio, QImage.Format.Format_RGB32)
            picture.setDevicePixelRatio(pixel_ratio)
            picture.fill(QColor("white"))
            with QPainter(picture) as painter:
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
                self._draw(painter, page, footer)
            pictures.append(picture)
        return pictures

    def describe_unprintable(self) -> str | None:
        missing = [letter for letter in sorted(set(self._document.toPlainText())) if _prints_as_a_box(letter)]
        if not missing:
            return None
        codes = " ".join(f"U+{ord(letter):04X}" for letter in missing)
        return (
            f"No font on this computer has {codes}, so that prints as a box. Install a font that has it, such as Noto."
        )

    def _draw(self, painter: QPainter, page: int, footer: Footer) -> None:
        body = self._document.pageSize()
        top = page * body.height()
        painter.save()
        painter.translate(_MARGIN, _MARGIN - top)
        self._document.drawContents(painter, QRectF(QPointF(0, top), body))
        painter.restore()

        area = QRectF(_MARGIN, _MARGIN + body.height() + _FOOTER_GAP, body.width(), _FOOTER_HEIGHT)
        painter.setFont(font(_FOOTER_FONT_SIZE))
        painter.setPen(QColor(MUTED_COLOUR))
        subject = painter.fontMetrics().elidedText(footer.subject, Qt.TextElideMode.ElideMiddle, _WIDEST_SUBJECT)
        painter.drawText(area, Qt.AlignmentFlag.AlignTop, f"{subject} · {footer.state}")
        painter.drawText(area, Qt.AlignmentFlag.AlignRight, f"Page {page + 1} of {self.count}")
        painter.drawText(area.translated(0, _FOOTER_LINE_HEIGHT), Qt.AlignmentFlag.AlignTop, footer.notice)


def logo_size(logo: QImage) -> tuple[int, int]:
    """On the page."""
    size = QSizeF(logo.size()).scaled(_LOGO_ROOM, Qt.AspectRatioMode.KeepAspectRatio).toSize()
    return size.width(), size.height()


def _prints_as_a_box(letter: str) -> bool:
    if letter.isascii() or letter == _PICTURE_PLACEHOLDER:
        return False
    if unicodedata.category(letter)[0] not in _VISIBLE_CATEGORIES:
        return False
    layout = QTextLayout(letter, font(_FONT_SIZE))
    layout.beginLayout()
    layout.createLine()
    layout.endLayout()
    return any(_MISSING_GLYPH in run.glyphIndexes() for run in layout.glyphRuns())
