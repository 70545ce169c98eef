"""Lays a case's report out on pages. Safe on any thread, once Qt has started."""

from dataclasses import replace

import msgspec
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QImage, QPainter

from cytoreview import DISCLAIMER
from cytoreview.gui.cells.scale_bar import draw_scale_bar
from cytoreview.gui.state.image_cache import to_qimage
from cytoreview.gui.widgets.pdf_pages import Footer, Pages, logo_size
from cytoreview.gui.widgets.theme import load_fonts
from cytoreview.workflows.cases.report import CaseReport, ReportCell, Signature
from cytoreview.workflows.cases.report_html import DRAFT, LOGO_URL, PICTURE_SIDE, picture_url, report_html
from cytoreview.workflows.cases.signing import Pdf

_TOO_LONG = (
    "The clinician's part takes more than one page. Shorten the comment or the history, or take the pictures off."
)


def render_report(report: CaseReport, signature: Signature | None) -> Pdf:
    """Without a signature it is a draft."""
    pages = _laid_out(report, signature)
    return Pdf(pages.as_pdf(_footer(report, signature)), pages.describe_unprintable(), _describe_length(report))


def render_pages(report: CaseReport, pixel_ratio: float) -> tuple[list[QImage], list[str]]:
    """A draft's pages as pictures, laid out as its PDF is, and what is wrong with them."""
    pages = _laid_out(report, None)
    warnings = [pages.describe_unprintable(), _describe_length(report)]
    return pages.as_pictures(_footer(report, None), pixel_ratio), [each for each in warnings if each]


def _laid_out(report: CaseReport, signature: Signature | None) -> Pages:
    load_fonts()  # for the scale bars
    pictures = {picture_url(number): _picture(cell) for number, cell in enumerate(report.cells)}
    pictures[LOGO_URL] = QImage.fromData(report.style.logo)
    html = report_html(report, signature, logo_size(pictures[LOGO_URL]))
    return Pages("Urine cytology report", report.style.paper, html, pictures)


def _describe_length(report: CaseReport) -> str | None:
    without_appendix = replace(report, style=msgspec.structs.replace(report.style, has_appendix=False))
    return _TOO_LONG if _laid_out(without_appendix, None).count > 1 else None


def _footer(report: CaseReport, signature: Signature | None) -> Footer:
    return Footer(_identify(report), "Signed" if signature else DRAFT, f"This report is decision support. {DISCLAIMER}")


def _identify(report: CaseReport) -> str:
    case = report.case
    patient_id, _ = case.key
    if not patient_id:
        return case.name
    return " · ".join(filter(None, [case.patient.name, patient_id, report.history.present.name]))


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
