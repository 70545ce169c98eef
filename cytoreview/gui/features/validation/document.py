"""Lays the validation document out on pages, with its two plots. Safe on any thread, once Qt has started."""

from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from cytoreview import DISCLAIMER
from cytoreview.gui.widgets.pdf_pages import Footer, Pages, logo_size
from cytoreview.gui.widgets.theme import font, load_fonts
from cytoreview.review.validation.validation import PROBABILITY, Validation
from cytoreview.wording import local_time
from cytoreview.workflows.cases.report_html import LOGO_URL, MUTED_COLOUR
from cytoreview.workflows.cases.signing import Pdf
from cytoreview.workflows.validation.document import (
    PLOT_HEIGHT,
    PLOT_WIDTH,
    RELIABILITY_URL,
    ROC_URL,
    TITLE,
    document_html,
)
from cytoreview.workflows.validation.validate import ValidationReport
from training.stats.case_figures import CASE_BINS

_SHARPNESS = 4  # picture pixels for each of the page's
_AXES = QRectF(52, 18, PLOT_WIDTH - 72, PLOT_HEIGHT - 54)
_PERCENTS = [f"{each}%" for each in range(0, 101, 20)]
# Paper is white whatever the window's theme.
_SERIES = QColor("#2b7bba")
_MARK = QColor("#d98500")
_GRID = QColor("#e3e8ed")
_MUTED = QColor(MUTED_COLOUR)


def render_document(report: ValidationReport) -> Pdf:
    load_fonts()
    pictures = {
        LOGO_URL: QImage.fromData(report.style.logo),
        ROC_URL: _roc_curve(report.validation),
        RELIABILITY_URL: _reliability_diagram(report.validation),
    }
    pages = Pages(TITLE, report.style.paper, document_html(report, logo_size(pictures[LOGO_URL])), pictures)
    pages.keep_boxes_whole()
    footer = Footer(f"Validation of model {report.validated.model}", local_time(report.time), DISCLAIMER)
    return Pdf(pages.as_pdf(footer), pages.describe_unprintable())


def _roc_curve(validation: Validation) -> QImage:
    picture = _blank()
    with _axes(picture, "False alarms (1 − specificity)", "Sensitivity", _PERCENTS) as painter:
        _draw_diagonal(painter)
        if validation.roc_curve is None:
            _write(painter, "It needs cases of both kinds.", _at(0.5, 0.8))
            return picture
        painter.setPen(QPen(_SERIES, 2))
        painter.drawPolyline([_at(x, y) for x, y in zip(*validation.roc_curve, strict=True)])
        performance = validation.performance
        _draw_dot(painter, _at(1 - (performance.specificity.share or 0), performance.sensitivity.share or 0))
    return picture


def _reliability_diagram(validation: Validation) -> QImage:
    scale = validation.scale
    ticks = _PERCENTS if scale is PROBABILITY else [f"{scale.top * step / 5:g}" for step in range(6)]
    picture = _blank()
    with _axes(picture, f"{scale.title} of the case", "Positive cases", ticks) as painter:
        for each in validation.reliability.bins:
            share = each.positive / each.cases
            centre = (each.number + 0.5) / CASE_BINS
            half_width = 0.46 / CASE_BINS
            painter.fillRect(QRectF(_at(centre - half_width, share), _at(centre + half_width, 0)), _SERIES)
            top = share
            if scale is PROBABILITY:
                _draw_dot(painter, _at(centre, each.probability))
                top = max(share, each.probability + 0.02)
            _write(painter, f"{each.positive:,} of {each.cases:,}", _at(centre, top) - QPointF(0, 8))
        if scale is PROBABILITY:
            _draw_diagonal(painter)
    return picture


def _blank() -> QImage:
    picture = QImage(QSize(PLOT_WIDTH, PLOT_HEIGHT) * _SHARPNESS, QImage.Format.Format_RGB32)
    picture.fill(QColor("white"))
    return picture


@contextmanager
def _axes(picture: QImage, x_title: str, y_title: str, x_ticks: list[str]) -> Iterator[QPainter]:
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(_SHARPNESS, _SHARPNESS)
        painter.setFont(font(10))
        for step, (x_tick, y_tick) in enumerate(zip(x_ticks, _PERCENTS, strict=True)):
            place = step / (len(_PERCENTS) - 1)
            painter.setPen(QPen(_GRID, 0.7))
            painter.drawLine(_at(place, 0), _at(place, 1))
            painter.drawLine(_at(0, place), _at(1, place))
            _write(painter, x_tick, _at(place, 0) + QPointF(0, 10))
            _write(painter, y_tick, _at(0, place) - QPointF(18, 0))
        _write(painter, x_title, _at(0.5, 0) + QPointF(0, 26))
        painter.save()
        painter.translate(_at(0, 0.5) - QPointF(44, 0))
        painter.rotate(-90)
        _write(painter, y_title, QPointF())
        painter.restore()
        yield painter


def _at(x: float, y: float) -> QPointF:
    """Both run from 0 to 1."""
    return _AXES.bottomLeft() + QPointF(x * _AXES.width(), -y * _AXES.height())


def _write(painter: QPainter, words: str, centre: QPointF) -> None:
    area = QRectF(0, 0, PLOT_WIDTH, 20)
    area.moveCenter(centre)
    painter.setPen(_MUTED)
    painter.drawText(area, Qt.AlignmentFlag.AlignCenter, words)


def _draw_diagonal(painter: QPainter) -> None:
    painter.setPen(QPen(_MUTED, 1, Qt.PenStyle.DashLine))
    painter.drawLine(_at(0, 0), _at(1, 1))


def _draw_dot(painter: QPainter, centre: QPointF) -> None:
    painter.setPen(QPen(QColor("white"), 1))
    painter.setBrush(_MARK)
    painter.drawEllipse(centre, 4.5, 4.5)
