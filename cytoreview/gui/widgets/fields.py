"""Fields that several forms have."""

from collections.abc import Mapping, Sequence
from typing import Any

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QPlainTextEdit, QWidget

from cytoreview.gui.widgets.basic import DecimalBox, PathField, column, described, tooltip
from cytoreview.project.edit import MPP_RANGE

TABLE_FILTER = "Tables (*.csv *.tsv *.txt *.xlsx)"
_ENCODINGS = {
    "Automatic": None,
    "Unicode (UTF-8)": "utf-8",
    "Western European (Windows-1252)": "windows-1252",
    "Central European (Windows-1250)": "windows-1250",
    "Cyrillic (Windows-1251)": "windows-1251",
    "Greek (Windows-1253)": "windows-1253",
    "Turkish (Windows-1254)": "windows-1254",
    "Hebrew (Windows-1255)": "windows-1255",
    "Arabic (Windows-1256)": "windows-1256",
    "Baltic (Windows-1257)": "windows-1257",
    "Thai (Windows-874)": "cp874",
    "Chinese, simplified (GB 18030)": "gb18030",
    "Chinese, traditional (Big5)": "cp950",
    "Japanese (Shift JIS)": "cp932",
    "Korean (Windows-949)": "cp949",
    "Mac Roman": "mac-roman",
}

ABOUT_WIDTH = (
    "The size of the network. 1 is the whole VGG-16, which needs a graphics card. 0.125 suits a computer without one."
)
ABOUT_GAMMA = "How much extra weight focal loss gives to difficult cells."


class PixelSizeBox(DecimalBox):
    def __init__(self, when_empty: str) -> None:
        super().__init__(decimals=4, maximum=MPP_RANGE[1], singleStep=0.05, suffix=" µm per pixel")
        self.setSpecialValueText(when_empty)
        self.setToolTip(tooltip("How much of the slide one pixel covers. Sizes in µm are worked out from it."))

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Typing replaces the words that stand for no value. The click that gave the focus comes first."""
        super().focusInEvent(event)
        QTimer.singleShot(0, self, self.selectAll)

    @property
    def mpp(self) -> float | None:
        return self.value() or None


class DesignOptions(QWidget):
    """The alternatives that Lilli et al. describe, for training and for the study."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.four_crop = QCheckBox("Four crops of each cell")
        self.convolution = QCheckBox("Combine by 1×1 convolutions")
        self.decreasing = QCheckBox("Later exits count less")
        for box, hint in (
            (self.four_crop, "Trains on the four quarters of each cell's picture, as the paper does."),
            (self.convolution, "Combines the exits' answers as the paper does, and not with one weight for each."),
            (self.decreasing, "In training, the mistakes of the network's later stages count less."),
        ):
            box.setToolTip(tooltip(hint))
            box.toggled.connect(self.changed)
        self.setLayout(column(self.four_crop, self.convolution, self.decreasing, spacing=6))

    @property
    def changes(self) -> dict[str, Any]:
        """Fields of a recipe."""
        return {
            "four_crop": self.four_crop.isChecked(),
            "combiner": "conv" if self.convolution.isChecked() else "weights",
            "decreasing_exit_weights": self.decreasing.isChecked(),
        }


def patients_field(parent: QWidget) -> PathField:
    return PathField(
        "Patients table",
        "Optional: image, patient, accession and more",
        lambda: QFileDialog.getOpenFileName(parent, "Patients table", "", TABLE_FILTER)[0],
    )


def details_box(name: str, blocks: Mapping[str, Sequence[str]]) -> QPlainTextEdit:
    """Every message under its block's title, however many there are."""
    paragraphs = []
    for title, messages in blocks.items():
        if messages:
            paragraphs += [title.upper(), *messages]
    box = QPlainTextEdit(readOnly=True)
    box.setAccessibleName(name)
    box.setPlainText("\n\n".join(paragraphs))
    count = sum(len(messages) for messages in blocks.values())
    box.setMinimumHeight(min(90 + 55 * count, 260))
    return box


def encoding_box() -> QComboBox:
    hint = "Choose one only if accented letters in a table came out wrong."
    return described(choices(_ENCODINGS), "Encoding of tables", hint)


def choices(values: Mapping[str, str | None]) -> QComboBox:
    box = QComboBox()
    for title, value in values.items():
        box.addItem(title, value)
    return box
