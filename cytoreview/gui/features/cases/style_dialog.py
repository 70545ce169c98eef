"""The lab's letterhead, paper, appendix and stock phrases."""

from PySide6.QtCore import QBuffer, QSize, Qt
from PySide6.QtGui import QImage, QImageReader, QPixmap
from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QFormLayout, QLabel, QLineEdit, QPlainTextEdit, QWidget

from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import STRETCH, button, row, text
from cytoreview.gui.widgets.messages import Dialog
from cytoreview.project.report_style import ReportStyle

_STORED_LOGO = QSize(720, 240)  # at most, which is sharp at the size that it is printed in
_SHOWN_LOGO = QSize(150, 40)
_ABOUT = "These settings apply to this project, from the next report on. Signed reports stay as they are."


class StyleDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, style: ReportStyle) -> None:
        super().__init__(parent, "Letterhead and stock phrases", "Save")
        self._context = context
        self._logo = style.logo
        self.lab_name = QLineEdit(style.lab_name)
        self.address = QPlainTextEdit(style.address, tabChangesFocus=True)
        self.address.setFixedHeight(64)
        self._shown_logo = QLabel()
        self.choose_logo = button("Choose…", self._choose_logo)
        self.remove_logo = button("Remove", lambda: self._set_logo(b""))
        self.paper = QComboBox()
        self.paper.addItems(["A4", "Letter"])
        self.paper.setCurrentText(style.paper)
        self.has_appendix = QCheckBox("Add the measurements, the model and its warnings")
        self.has_appendix.setChecked(style.has_appendix)
        self.phrases = QPlainTextEdit("\n".join(style.phrases), tabChangesFocus=True)
        self.phrases.setFixedHeight(150)
        self.problem = text(role="danger", wrap=True)
        form = QFormLayout()
        form.addRow("Laboratory", self.lab_name)
        form.addRow("Address", self.address)
        form.addRow("Logo", row(self._shown_logo, self.choose_logo, self.remove_logo, STRETCH))
        form.addRow("Paper", self.paper)
        form.addRow("Appendix", self.has_appendix)
        form.addRow("Stock phrases,\none to a line", self.phrases)
        self.accepted.connect(self._save)
        self.present(text(_ABOUT, "muted", wrap=True), form, self.problem, width=680)
        self._set_logo(style.logo)

    def _choose_logo(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "The lab's logo", "", "Pictures (*.png *.jpg *.jpeg *.svg)")
        if not name:
            return
        reader = QImageReader(name)
        reader.setScaledSize(reader.size().scaled(_STORED_LOGO, Qt.AspectRatioMode.KeepAspectRatio))
        logo = reader.read()
        if logo.isNull():
            self.problem.setText(f"{name} cannot be read as a picture. Save the logo as PNG, and choose that.")
            return
        self.problem.clear()
        buffer = QBuffer()
        logo.save(buffer, "PNG")  # type: ignore[call-overload]  # QImage's stub wrongly asks for bytes
        self._set_logo(bytes(buffer.data().data()))

    def _set_logo(self, logo: bytes) -> None:
        self._logo = logo
        if logo:
            keep_shape = Qt.AspectRatioMode.KeepAspectRatio
            small = QImage.fromData(logo).scaled(_SHOWN_LOGO, keep_shape, Qt.TransformationMode.SmoothTransformation)
            self._shown_logo.setPixmap(QPixmap.fromImage(small))
        self._shown_logo.setVisible(bool(logo))
        self.remove_logo.setVisible(bool(logo))

    def _save(self) -> None:
        lines = [line.strip() for line in self.phrases.toPlainText().splitlines()]
        style = ReportStyle(
            lab_name=self.lab_name.text().strip(),
            address=self.address.toPlainText().strip(),
            logo=self._logo,
            paper="Letter" if self.paper.currentText() == "Letter" else "A4",
            has_appendix=self.has_appendix.isChecked(),
            phrases=tuple(filter(None, lines)),
        )
        self._context.editor.save("Change the letterhead and phrases", lambda edit: edit.set_report_style(style))
