"""The choices for the next training run."""

from typing import Any, get_args

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QFormLayout, QFrame, QRadioButton, QSpinBox

from cytoreview.gui.features.training.source_choice import SourceChoice
from cytoreview.gui.state.context import Context
from cytoreview.gui.widgets.basic import (
    STRETCH,
    ActionButton,
    Banner,
    DecimalBox,
    ElidedText,
    button,
    column,
    frame,
    row,
    scrolled,
    section,
    text,
    tooltip,
)
from cytoreview.gui.widgets.fields import ABOUT_GAMMA, ABOUT_WIDTH, DesignOptions, choices
from training.recipe import DEFAULT_FLAG_SENSITIVITY, DINO, PRESETS, RESNET, DeviceChoice, Preset

_PRESETS: dict[Preset, tuple[str, str]] = {
    "quick": ("Quick", "Seconds to two minutes, between rounds of labelling."),
    "standard": ("Standard", "About 20 minutes on a CPU for 4,000 cells. The whole network learns."),
    "paper": (
        "Paper: from scratch",
        "The VGG-16 of Lilli et al. It needs no download, but many cells and much time.",
    ),
}
_WIDTH_ON_A_CPU = 0.125


class SetupPanel(QFrame):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._settings = context.training
        self.setObjectName("leftPanel")
        self.setFixedWidth(330)
        self.presets = {name: QRadioButton(_PRESETS[name][0]) for name in get_args(Preset)}
        kinds = column(spacing=2)
        for name, choice in self.presets.items():
            _, about = _PRESETS[name]
            choice.setChecked(name == self._settings.preset)
            choice.toggled.connect(self._preset_changed)
            kinds.addWidget(choice)
            kinds.addLayout(row(22, text(about, "small", wrap=True), spacing=0, margins=(0, 0, 0, 6)))

        self._kinds = frame(column(6, section("Kind of model"), kinds))
        self.source = SourceChoice(self._settings)

        self.backbone = QComboBox(editable=True)
        self.backbone.addItems([RESNET, DINO])
        self.backbone.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.loss = choices({"Cross-entropy": "ce", "Focal": "focal"})
        self.device = choices({"GPU if there is one": "auto", "CPU": "cpu", "GPU only": "cuda"})
        self.epochs = QSpinBox(minimum=1, maximum=1000)
        self.seed = QSpinBox(maximum=999_999)
        self.vgg_width = DecimalBox(decimals=3, minimum=0.03, maximum=2, singleStep=0.125)
        self.gamma = DecimalBox(decimals=1, maximum=10, singleStep=0.5)
        self.alpha = DecimalBox(decimals=1, maximum=10, singleStep=0.5)
        self.beta = DecimalBox(decimals=1, maximum=10, singleStep=0.5)
        self.stain = DecimalBox(decimals=2, maximum=0.5, singleStep=0.02)
        self.sensitivity = DecimalBox(decimals=1, minimum=50, maximum=100, suffix=" %")
        self.sensitivity.setValue(DEFAULT_FLAG_SENSITIVITY * 100)
        self._form = QFormLayout()
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setVerticalSpacing(4)
        for title, field, hint in (
            (
                "Backbone",
                self.backbone,
                "The ready-made network that training starts from. Choose one of these, or type the name of any "
                "network in the timm library.",
            ),
            ("Width", self.vgg_width, ABOUT_WIDTH),
            ("Epochs", self.epochs, "How many times training goes through the cells."),
            (
                "Loss",
                self.loss,
                "How mistakes are counted in training. Focal gives more weight to difficult cells than cross-entropy "
                "does.",
            ),
            ("Gamma", self.gamma, ABOUT_GAMMA),
            ("Alpha", self.alpha, "How much the mistakes of the network's combined answer count in training."),
            (
                "Beta",
                self.beta,
                "How much the mistakes of each exit (the answer after one stage of the network) count in training.",
            ),
            (
                "Stain",
                self.stain,
                "How much more to vary the stain in training. 0.04 is mild. At 0, it is not varied for the paper's "
                "network.",
            ),
            ("Sensitivity", self.sensitivity, "The share of abnormal cells that the model's threshold should flag."),
            (
                "Seed",
                self.seed,
                "Another number gives other random choices in training. It moves no patient between training, "
                "validation and the test.",
            ),
            (
                "Device",
                self.device,
                "Whether training runs on the graphics card (GPU), which is faster, or on the processor (CPU).",
            ),
        ):
            field.setToolTip(tooltip(hint))
            self._form.addRow(title, field)
        self.design = DesignOptions()
        self.design.changed.connect(self._store)
        self._form.addRow(self.design)
        self._weights = ElidedText(role="small")
        weights = row(ActionButton(context.actions["weights_folder"], "Weights folder…", "link"), self._weights)
        self._advanced = frame(column(self._form, weights))
        self._advanced.hide()
        self.more = button("More settings", self._toggle_advanced, "link")
        self.hardware = text(wrap=True)
        self.advice = Banner(folds=False)
        self.advice.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.start = ActionButton(context.actions["train"], "Train", "primary")
        settings = column(
            self.source,
            self._kinds,
            self.more,
            self._advanced,
            6,
            section("Runs on"),
            self.hardware,
            self.advice,
            6,
            self.start,
            STRETCH,
            margins=14,
        )
        self.setLayout(column(scrolled(settings), margins=(0, 0, 1, 0)))

        self._preset_changed()
        self._source_changed()
        self.source.changed.connect(self._source_changed)
        for spin in (self.vgg_width, self.epochs, self.gamma, self.alpha, self.beta, self.stain, self.seed):
            spin.valueChanged.connect(self._store)
        self.sensitivity.valueChanged.connect(self._store)
        for box in (self.backbone, self.loss, self.device):
            box.currentTextChanged.connect(self._store)
        self._settings.changed.connect(self._show_state)
        self._show_state()

    def _toggle_advanced(self) -> None:
        self._advanced.setVisible(self._advanced.isHidden())
        self.more.setText("More settings" if self._advanced.isHidden() else "Fewer settings")

    def _source_changed(self) -> None:
        self._kinds.setVisible(not self._settings.from_outcomes)
        if self._settings.from_outcomes:
            self.presets["quick"].setChecked(True)
        self._store()

    def _preset_changed(self) -> None:
        self._settings.preset = next(name for name, choice in self.presets.items() if choice.isChecked())
        recipe = PRESETS[self._settings.preset]
        hardware = self._settings.hardware
        if recipe.is_pretrained:
            self.backbone.setCurrentText(recipe.backbone)
        self.vgg_width.setValue(1 if hardware and hardware.device == "cuda" else _WIDTH_ON_A_CPU)
        self.loss.setCurrentIndex(self.loss.findData(recipe.loss))
        self.epochs.setValue(recipe.epochs)
        self.gamma.setValue(recipe.gamma)
        self.alpha.setValue(recipe.alpha)
        self.beta.setValue(recipe.beta)
        self._store()

    def _store(self) -> None:
        self._show_fields_of(self._settings.preset)
        self._settings.changes = self._recipe_changes(self._settings.preset)
        device: DeviceChoice = self.device.currentData()
        self._settings.device = device

    def _show_fields_of(self, preset: Preset) -> None:
        from_labels = not self._settings.from_outcomes
        for field, applies in (
            (self.backbone, preset != "paper" and (from_labels or not self._settings.screened)),
            (self.epochs, from_labels),
            (self.loss, from_labels),
            (self.vgg_width, preset == "paper"),
            (self.gamma, from_labels and self.loss.currentData() == "focal"),
            (self.alpha, preset != "quick"),
            (self.beta, preset != "quick"),
            (self.stain, preset != "quick"),
            (self.design, preset != "quick"),
        ):
            self._form.setRowVisible(field, applies)

    def _recipe_changes(self, preset: Preset) -> dict[str, Any]:
        changes = {
            "epochs": self.epochs.value(),
            "loss": self.loss.currentData(),
            "gamma": self.gamma.value(),
            "alpha": self.alpha.value(),
            "beta": self.beta.value(),
            "seed": self.seed.value(),
            "sensitivity": round(self.sensitivity.value() / 100, 3),
        }
        if preset == "paper":
            changes["width"] = self.vgg_width.value()
        else:
            changes["backbone"] = self.backbone.currentText().strip()
        if preset != "quick":
            changes["stain_jitter"] = self.stain.value()
            changes.update(self.design.changes)
        return changes

    def _show_state(self) -> None:
        hardware = self._settings.hardware
        self.hardware.setText(hardware.description if hardware else "Looking for a graphics card…")
        self.advice.show_messages([hardware.advice] if hardware and hardware.advice else [])
        self._weights.setText(self._settings.weights_folder or "none: they are downloaded")
