"""A cell's measurements against the Paris criteria, and what they suggest."""

from collections.abc import Mapping

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from cytoreview.gui.state.session import Session
from cytoreview.gui.widgets.basic import STRETCH, ElidedText, column, restyle, row, section, text, tooltip
from cytoreview.gui.widgets.theme import colours, font
from cytoreview.measurements import MEASUREMENTS
from cytoreview.project.labels import FEATURES
from cytoreview.review.paris_rules import describe_grade
from cytoreview.review.worksheet import CANNOT_BE_MEASURED, FLAG_TITLES, MEASURED_BY, Worksheet
from cytoreview.wording import not_across

_ORIGINS = {"model": "automatic", "window": "corrected", "import": "imported"}
_ABOUT_THE_RATIO = "The N:C ratio is the nucleus's share of the whole cell's area. It guides; you decide."
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class _Gauge(QWidget):
    """N:C from 0 to 1, with the rules' marks."""

    def __init__(self, marks: list[float]) -> None:
        super().__init__()
        self._marks = marks
        self.value: float | None = None
        self.is_unsure = False
        self.setFixedHeight(25)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = colours()
        ink = QColor(theme.muted if self.is_unsure else theme.accent_text)
        track = QRectF(5, 15, self.width() - 10, 5)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(track, QColor(theme.border))
            painter.fillRect(QRectF(5, 15, track.width() * (self.value or 0), 5), ink)
            painter.setFont(font(10))
            painter.setPen(QPen(QColor(theme.muted), 1))
            for mark in self._marks:
                x = track.left() + track.width() * mark
                painter.drawLine(QPointF(x, 12), QPointF(x, 23))
                painter.drawText(QRectF(x - 20, 0, 40, 12), Qt.AlignmentFlag.AlignCenter, f"{mark:g}")
            if self.value is not None:
                painter.setPen(QPen(QColor(theme.panel), 1.5))
                painter.setBrush(ink)
                painter.drawEllipse(QPointF(track.left() + track.width() * self.value, 17.5), 5, 5)


class WorksheetPanel(QWidget):
    def __init__(self, session: Session, ticks: Mapping[str, QWidget] | None = None) -> None:
        """`ticks` take the place of the features' names, for the reader's own findings."""
        super().__init__()
        self._rules = session.rules
        self._is_paris = session.scheme.is_paris
        self.nc_ratio = text(role="strong")
        self.nucleus = text()
        self._gauge = _Gauge(self._rules.nc_marks)
        self._origin = ElidedText(role="small")
        self.suggestion = ElidedText(role="strong", keep_end=False)
        self.caution = text(role="small", wrap=True)
        name = text("N:C")
        for part in (name, self._gauge, self.nc_ratio):
            part.setToolTip(tooltip(_ABOUT_THE_RATIO))
        self.nc_ratio.setFixedWidth(40)
        self.nc_ratio.setAlignment(_RIGHT)
        ratio = row(name, self._gauge, self.nc_ratio, spacing=6)
        ratio.setStretch(1, 1)
        self.features: dict[str, tuple[QLabel, QLabel]] = {}  # the value and the verdict of each
        self.other_values: dict[str, QLabel] = {}  # of the measurements that are no Paris feature
        grid = QGridLayout()
        grid.setVerticalSpacing(2)
        grid.setColumnStretch(0, 1)
        self._add_features(grid, ticks)
        self._add_other_measurements(grid)
        heading = row(section("Paris worksheet" if self._is_paris else "Measurements"), STRETCH, self._origin)
        size = row(text("Nucleus"), STRETCH, self.nucleus)
        self.setLayout(column(heading, ratio, size, grid, 2, self.suggestion, self.caution, spacing=2))
        self.suggestion.setVisible(self._is_paris)
        self.show_sheet(None)

    def _add_features(self, grid: QGridLayout, ticks: Mapping[str, QWidget] | None) -> None:
        for line, name in enumerate(FEATURES):
            feature = self._rules.features[name]
            meaning = MEASUREMENTS[MEASURED_BY[name]].meaning
            value = text()
            verdict = text(role="small")
            verdict.setFixedWidth(46)
            self.features[name] = (value, verdict)
            grid.addWidget(ticks[name] if ticks else ElidedText(feature.title), line, 0)
            for position, part in enumerate((value, verdict), start=1):
                part.setAlignment(_RIGHT)
                part.setToolTip(tooltip(f"{meaning} The feature counts as met at {feature.measured_from:g} or more."))
                grid.addWidget(part, line, position)

    def _add_other_measurements(self, grid: QGridLayout) -> None:
        others = [each for each in MEASUREMENTS.values() if each.has_own_line and each.name not in MEASURED_BY.values()]
        for line, measurement in enumerate(others, start=len(FEATURES)):
            value = text()
            value.setAlignment(_RIGHT)
            if measurement.meaning:
                value.setToolTip(tooltip(measurement.meaning))
            self.other_values[measurement.name] = value
            grid.addWidget(ElidedText(measurement.title), line, 0)
            grid.addWidget(value, line, 1)

    def show_sheet(self, sheet: Worksheet | None, origin: str | None = None, absence: str = "") -> None:
        """`absence` says why there is no sheet."""
        self._origin.setText(_ORIGINS.get(origin or "", ""))
        self._show_ratio(sheet)
        self.nucleus.setText(_describe_size(sheet) if sheet else "")
        self._show_features(sheet)
        for name, label in self.other_values.items():
            value = sheet.value(name) if sheet else None
            label.setText("" if value is None else MEASUREMENTS[name].text(value))
        self._show_suggestion(sheet)
        self._show_caution(sheet, absence)

    def _show_ratio(self, sheet: Worksheet | None) -> None:
        ratio = sheet.measured.nc_ratio if sheet else None
        is_unsure = bool(sheet and sheet.measured.flags)
        self._gauge.value = ratio
        self._gauge.is_unsure = is_unsure
        self._gauge.update()
        if ratio is None:
            self.nc_ratio.setText("")
        else:
            number = not_across(ratio, 2, self._rules.nc_marks)
            self.nc_ratio.setText(f"{number}?" if is_unsure else number)

    def _show_features(self, sheet: Worksheet | None) -> None:
        for name, (value_label, verdict_label) in self.features.items():
            feature = self._rules.features[name]
            value = sheet.feature_values[name] if sheet else None
            is_met = feature.is_met_by(value)
            if sheet is None or value is None:
                value_label.setText("")
                verdict_label.setText("n/a" if sheet else "")
            else:
                measurement = MEASUREMENTS[MEASURED_BY[name]]
                number = not_across(value, measurement.decimals, [feature.measured_from or 0])
                value_label.setText(number + measurement.suffix)
                verdict_label.setText(_describe_verdict(sheet, name))
            restyle(verdict_label, f"color: {colours().warning}; font-weight: 700" if is_met else "")

    def _show_suggestion(self, sheet: Worksheet | None) -> None:
        self.suggestion.setText(_describe_suggestion(sheet) if sheet else "")
        grade = sheet.suggestion if sheet else None
        criteria = [describe_grade(each) for each in self._rules.grades]
        hint = grade.hint if grade else ""
        self.suggestion.setToolTip(
            tooltip("\n".join([*criteria, hint, "The worksheet only suggests. It never labels a cell for you."]))
        )

    def _show_caution(self, sheet: Worksheet | None, absence: str) -> None:
        flags = [FLAG_TITLES[flag] for flag in sheet.measured.flags] if sheet else []
        if sheet and sheet.remarks and self._is_paris:
            self.caution.setText(" ".join(f"{each}." for each in sheet.remarks))
        elif flags:
            self.caution.setText(f"Unreliable: {', '.join(flags)}.")
        elif sheet and sheet.suggestion and self._is_paris:
            self.caution.setText(_describe_features_met(sheet))
        else:
            self.caution.setText(absence)
        restyle(self.caution, f"color: {colours().warning}" if flags else "")


def _describe_verdict(sheet: Worksheet, feature: str) -> str:
    is_met = feature in sheet.features_met
    if sheet.is_in_doubt(feature):
        return "met?" if is_met else "unsure"
    return "met" if is_met else "not met"


def _describe_features_met(sheet: Worksheet) -> str:
    count = f"{len(sheet.features_met)} of {len(FEATURES)} features met"
    if sheet.hyperchromasia is None:
        return f"{count}; no reference cell."
    return f"{count}."


def _describe_suggestion(sheet: Worksheet) -> str:
    grade = sheet.suggestion
    if sheet.verdict == CANNOT_BE_MEASURED:  # which alone would deny the figures above it
        if sheet.measured.flags or sheet.measured.density is None:
            return "No grade: the outline is unreliable"
        return "No grade: darkness cannot be judged"
    if grade is None:
        return sheet.verdict
    if grade.fits(sheet.measured.nc_ratio or 0, len(sheet.features_met)):
        return f"Suggests: {grade.title}"
    return f"Suggests: {grade.title}, despite the N:C"


def _describe_size(sheet: Worksheet) -> str:
    measured = sheet.measured
    if not measured.nucleus_area:
        return "none outlined"
    if not sheet.mpp:
        return f"{measured.nucleus_diameter:.0f} px wide, {measured.nucleus_area:,} px²"
    return f"{sheet.value('nucleus_diameter_um'):.1f} µm wide, {sheet.value('nucleus_area_um2'):.0f} µm²"
