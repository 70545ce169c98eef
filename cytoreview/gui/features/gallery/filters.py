"""The controls above the gallery, which together make a query."""

from collections.abc import Collection, Mapping

from PySide6.QtCore import QRegularExpression, Qt, Signal
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from cytoreview.gui.cells.other_types import OtherTypesLink
from cytoreview.gui.cells.tools import inspector_switch, tile_tools
from cytoreview.gui.features.gallery.query import OPINIONS, ORDERS, OUTLINES, UNLABELLED, Query
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import STRETCH, column, described, row, text
from cytoreview.measurements import MEASUREMENTS
from cytoreview.project.paths import reading_order
from cytoreview.project.records import Image
from training.detector.cell_types import TYPE_TITLES

_NEED_A_MODEL = ("high", "low", "unsure")
_ABOUT_SCORES = (
    "Flagged: the cell's score reaches the threshold.\n"
    "Unfamiliar: the cell is unlike any that the model learnt from.\n"
    "Model disagrees: the model's most likely class differs from the label.\n"
    "Test patients: those that the model is tested on, and does not learn from."
)
_ABOUT_ORDERS = (
    "Priority comes from a cell's measurements alone, and the score from the model. The value is that of the "
    "measurement chosen below."
)
_ABOUT_MEASUREMENTS = "The measurement that From and To limit, and by which the cells can be sorted."
_ABOUT_OUTLINES = (
    "An outline is unreliable if, for example, the cell overlaps another, is cut by the edge or is out of focus. Its "
    "measurements may then be wrong."
)


class _Bound(QLineEdit):
    """A number, with a comma or a point, or nothing."""

    def __init__(self, name: str) -> None:
        super().__init__(placeholderText=name)
        self.setAccessibleName(name)
        self.setFixedWidth(75)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setValidator(QRegularExpressionValidator(QRegularExpression(r"[0-9]{0,7}([.,][0-9]{0,4})?"), self))

    @property
    def value(self) -> float | None:
        return float(self.text().replace(",", ".")) if self.text().strip(".,") else None


class Filters(QWidget):
    changed = Signal()
    entered = Signal()

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._session = context.session
        self.label = _chooser("Label", width=190)
        self.patient = _chooser("Patient")
        self.opinion = _chooser("Score", hint=_ABOUT_SCORES)
        self.order = _chooser("Order", hint=_ABOUT_ORDERS)
        self.quantity = _chooser("Measurement", width=190, hint=_ABOUT_MEASUREMENTS)
        self.outline = _chooser("Outline", hint=_ABOUT_OUTLINES)
        self.cell_type = _chooser("Cell type", width=145)
        if not context.session.scheme.is_paris:
            self.cell_type.hide()
        self.other_types = OtherTypesLink(context)
        self._is_order_chosen = False
        self.order.activated.connect(self._keep_order)
        self.least = _Bound("From")
        self.most = _Bound("To")
        self.quantity.activated.connect(self.least.clear)
        self.quantity.activated.connect(self.most.clear)
        for chooser in (
            self.label,
            self.patient,
            self.opinion,
            self.order,
            self.quantity,
            self.outline,
            self.cell_type,
        ):
            chooser.activated.connect(self.changed)
        for bound in (self.least, self.most):
            bound.textEdited.connect(self.changed)
            bound.returnPressed.connect(self.entered)
        self.count = text(role="muted")
        self.plot = QCheckBox("Scatter plot")
        self.plot.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.plot.toggled.connect(self.changed)
        tools = row(tile_tools(context), inspector_switch(context), spacing=1)
        upper = row(self.label, self.patient, self.opinion, self.order, self.cell_type, STRETCH, self.count)
        lower = row(self.quantity, self.least, self.most, self.outline, self.plot, STRETCH, tools)
        self.setLayout(column(upper, lower, spacing=6))

    def reset(self) -> None:
        for chooser in (self.label, self.patient, self.opinion, self.outline, self.cell_type):
            chooser.setCurrentIndex(0)
        self._is_order_chosen = False
        self.least.clear()
        self.most.clear()

    def query(self, among: tuple[int, ...] | None) -> Query:
        """Also brings the choices up to date with the project."""
        snapshot = self._session.snapshot
        has_model = self._session.model.scores is not None
        labels = {label.name: label.title for label in snapshot.settings.scheme.labels}
        patients = {name: name for name in sorted(snapshot.patients, key=reading_order)}
        _offer(self.label, {"": "All labels", UNLABELLED: "Unlabelled", **labels})
        _offer(self.patient, {"": "All patients", **patients})
        _offer(self.opinion, OPINIONS)
        self._offer_orders(has_model=has_model, is_listed=among is not None)
        _offer(self.cell_type, {"": "Filter by type", **{str(name): title for name, title in TYPE_TITLES.items()}})
        _offer(self.quantity, _measurements_for(snapshot.images.values()))
        _offer(self.outline, OUTLINES)
        self.patient.setEnabled(bool(snapshot.patients))
        self.opinion.setEnabled(has_model)
        return Query(
            label=self.label.currentData(),
            patient=self.patient.currentData(),
            opinion=self.opinion.currentData(),
            order=self.order.currentData(),
            among=among,
            quantity=self.quantity.currentData(),
            least=self.least.value,
            most=self.most.value,
            outline=self.outline.currentData(),
            cell_type=self.cell_type.currentData() or None,
        )

    def _keep_order(self) -> None:
        self._is_order_chosen = True

    def _offer_orders(self, *, has_model: bool, is_listed: bool) -> None:
        """Until there is a model, the worst cells come first. A blind reader gets no such hint."""
        has_priority = self._session.scheme.is_paris and not self._session.is_blind
        orders = {key: title for key, title in ORDERS.items() if has_model or key not in _NEED_A_MODEL}
        if not has_priority:
            del orders["priority"]
        _offer(self.order, orders)
        if not self._is_order_chosen:
            usual = "priority" if has_priority and not has_model and not is_listed else "image"
            self.order.setCurrentIndex(self.order.findData(usual))


def _chooser(name: str, width: int = 158, hint: str = "") -> QComboBox:
    chooser = described(QComboBox(), name, hint)
    chooser.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    chooser.setFixedWidth(width)
    return chooser


def _measurements_for(images: Collection[Image]) -> dict[str, str]:
    """Sizes are offered in µm if an image has a pixel size, and in pixels if one has none."""
    unused_units = set()
    if not any(image.mpp for image in images):
        unused_units |= {"µm", "µm²"}
    if all(image.mpp for image in images):
        unused_units.add("pixels")
    return {name: each.heading for name, each in MEASUREMENTS.items() if each.unit not in unused_units}


def _offer(chooser: QComboBox, choices: Mapping[str, str]) -> None:
    """Fill the box, keeping its choice if that is still on offer."""
    if list(choices) != [chooser.itemData(index) for index in range(chooser.count())]:
        chosen = chooser.currentData()
        chooser.clear()
        for key, title in choices.items():
            chooser.addItem(title, key)
        chooser.setCurrentIndex(max(chooser.findData(chosen), 0))
