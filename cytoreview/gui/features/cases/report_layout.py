"""Lays a case's report out on pages. Safe on any thread, once Qt has started."""

import unicodedata
from dataclasses import replace

import msgspec
from PySide6.QtCore import QBuffer, QMarginsF, QPointF, QRectF, QSize, QSizeF, Qt, QUrl
from PySide6.QtGui import QColor, QImage, QPageSize, QPainter, QPdfWriter, QTextDocument, QTextLayout

from cytoreview import DISCLAIMER
from cytoreview.gui.cells.scale_bar import draw_scale_bar
from cytoreview.gui.state.image_cache import to_qimage
from cytoreview.gui.widgets.theme import font, load_fonts
from cytoreview.workflows.cases.report import CaseReport, ReportCell, Signature
from cytoreview.workflows.cases.report_html import (
    DRAFT,
    LOGO_URL,
    MUTED_COLOUR,
    PICTURE_SIDE,
    picture_url,
    report_html,
)
from cytoreview.workflows.cases.signing import Pdf

_DOTS_PER_INCH = 96
_MARGIN = 52
_FOOTER_HEIGHT = 34
_FOOTER_GAP = 12
_FOOTER_LINE_HEIGHT = 14
_WIDEST_CASE_NAME = 480
_LOGO_ROOM = QSizeF(150, 52)
_PAPERS = {"A4": QPageSize.PageSizeId.A4, "Letter": QPageSize.PageSizeId.Letter}
_TOO_LONG = (
    "The clinician's part takes more than one page. Shorten the comment or the history, or take the pictures off."
)
_FONT_SIZE = 13
_FOOTER_FONT_SIZE = 10
_VISIBLE_CATEGORIES = "LNPS"  # Unicode's letters, numbers, punctuation and symbols
_PICTURE_PLACEHOLDER = "\ufffc"
_MISSING_GLYPH = 0


def render_report(report: CaseReport, signature: Signature | None) -> Pdf:
    """Without a signature it is a draft."""
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = _writer(buffer, report)
    document = _laid_out(report, signature, writer)
    with QPainter(writer) as painter:
        for page in range(document.pageCount()):
            if page > 0:
                writer.newPage()
            _draw_page(painter, document, page, report, signature)
    return Pdf(
        bytes(buffer.data().data()), _describe_unprintable(document.toPlainText()), _describe_length(report, writer)
    )


def render_pages(report: CaseReport, pixel_ratio: float) -> tuple[list[QImage], list[str]]:
    """A draft's pages as pictures, laid out as its PDF is, and what is wrong with them."""
    buffer = QBuffer()
    writer = _writer(buffer, report)
    document = _laid_out(report, None, writer)
    pages = []
    for page in range(document.pageCount()):
        picture = QImage(QSize(writer.width(), writer.height()) * pixel_ratio, QImage.Format.Format_RGB32)
        picture.setDevicePixelRatio(pixel_ratio)
        picture.fill(QColor("white"))
        with QPainter(picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            _draw_page(painter, document, page, report, None)
        pages.append(picture)
    warnings = [_describe_unprintable(document.toPlainText()), _describe_length(report, writer)]
    return pages, [each for each in warnings if each]


def _writer(buffer: QBuffer, report: CaseReport) -> QPdfWriter:
    load_fonts()
    writer = QPdfWriter(buffer)
    writer.setPageSize(QPageSize(_PAPERS[report.style.paper]))
    writer.setPageMargins(QMarginsF())
    writer.setResolution(_DOTS_PER_INCH)
    writer.setTitle("Urine cytology report")
    writer.setCreator("CytoReview")
    return writer


def _laid_out(report: CaseReport, signature: Signature | None, writer: QPdfWriter) -> QTextDocument:
    document = QTextDocument()
    document.documentLayout().setPaintDevice(writer)
    document.setDefaultFont(font(_FONT_SIZE))
    document.setDocumentMargin(0)
    document.setPageSize(QSizeF(writer.width() - 2 * _MARGIN, writer.height() - 2 * _MARGIN - _FOOTER_HEIGHT))
    kind = QTextDocument.ResourceType.ImageResource
    for number, cell in enumerate(report.cells):
        document.addResource(kind, QUrl(picture_url(number)), _picture(cell))
    logo = QImage.fromData(report.style.logo)
    logo_size = QSizeF(logo.size()).scaled(_LOGO_ROOM, Qt.AspectRatioMode.KeepAspectRatio).toSize()
    document.addResource(kind, QUrl(LOGO_URL), logo)
    document.setHtml(report_html(report, signature, (logo_size.width(), logo_size.height())))
    return document


def _describe_length(report: CaseReport, writer: QPdfWriter) -> str | None:
    without_appendix = replace(report, style=msgspec.structs.replace(report.style, has_appendix=False))
    return _TOO_LONG if _laid_out(without_appendix, None, writer).pageCount() > 1 else None


def _draw_page(
    painter: QPainter, document: QTextDocument, page: int, report: CaseReport, signature: Signature | None
) -> None:
    body = document.pageSize()
    _draw_body(painter, document, page)
    _draw_footer(
        painter,
        QRectF(_MARGIN, _MARGIN + body.height() + _FOOTER_GAP, body.width(), _FOOTER_HEIGHT),
        case_name=_identify(report),
        state="Signed" if signature else DRAFT,
        page_number=f"Page {page + 1} of {document.pageCount()}",
    )


def _identify(report: CaseReport) -> str:
    """So that a page which has come loose finds its patient again."""
    case = report.case
    patient_id, _ = case.key
    if not patient_id:
        return case.name
    return " · ".join(filter(None, [case.patient.name, patient_id, report.history.present.name]))


def _draw_body(painter: QPainter, document: QTextDocument, page: int) -> None:
    top = page * document.pageSize().height()
    painter.save()
    painter.translate(_MARGIN, _MARGIN - top)
    document.drawContents(painter, QRectF(QPointF(0, top), document.pageSize()))
    painter.restore()


def _draw_footer(painter: QPainter, area: QRectF, *, case_name: str, state: str, page_number: str) -> None:
    painter.setFont(font(_FOOTER_FONT_SIZE))
    painter.setPen(QColor(MUTED_COLOUR))
    name = painter.fontMetrics().elidedText(case_name, Qt.TextElideMode.ElideMiddle, _WIDEST_CASE_NAME)
    painter.drawText(area, Qt.AlignmentFlag.AlignTop, f"{name} · {state}")
    painter.drawText(area, Qt.AlignmentFlag.AlignRight, page_number)
    second_line = area.translated(0, _FOOTER_LINE_HEIGHT)
    painter.drawText(second_line, Qt.AlignmentFlag.AlignTop, f"This report is decision support. {DISCLAIMER}")


def _picture(cell: ReportCell) -> QImage:
    if cell.pixels is None:
        blank = QImage(8, 8, QImage.Format.Format_RGB32)
        blank.fill(QColor("#e4e4e4"))
        return blank
    picture = to_qimage(cell.pixels)
    scale = picture.width() / PICTURE_SIDE
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(scale, scale)
        draw_scale_bar(painter, QPointF(4, PICTURE_SIDE - 4), PICTURE_SIDE / cell.side, cell.mpp, PICTURE_SIDE / 2.8)
    return picture


def _describe_unprintable(text: str) -> str | None:
    missing = [letter for letter in sorted(set(text)) if _prints_as_a_box(letter)]
    if not missing:
        return None
    codes = " ".join(f"U+{ord(letter):04X}" for letter in missing)
    return f"No font on this computer has {codes}, so that prints as a box. Install a font that has it, such as Noto."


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
