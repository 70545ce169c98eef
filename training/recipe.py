"""Every setting of a training run, and the three presets."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from training.errors import TrainingError

Preset = Literal["quick", "standard", "paper"]
Loss = Literal["focal", "ce"]
Combiner = Literal["weights", "conv"]
DeviceChoice = Literal["auto", "cpu", "cuda"]

RESNET = "timm/resnet18.a1_in1k"
DINO = "facebook/dinov2-small"
VGG = "vgg16"
DINO_PATCH_PIXELS = 14
# What model files and reports call an ensemble's frozen member, as an exit and as a stage of a cascade.
FROZEN_MEMBER = "partner"
DEFAULT_FLAG_SENSITIVITY = 0.95


@dataclass(frozen=True)
class Recipe:
    """Stored in model files: a new field needs a default that leaves earlier models as they were."""

    preset: Preset
    backbone: str
    epochs: int
    loss: Loss
    input_size: int = 128
    width: float = 1.0
    depth: int | None = None  # blocks of a transformer that are kept
    multi_exit: bool = True
    combiner: Combiner = "weights"
    gamma: float = 2.0
    alpha: float = 1.0
    beta: float = 1.0
    decreasing_exit_weights: bool = False
    four_crop: bool = False
    batch_size: int = 32
    learning_rate: float = 1e-3
    frozen_layers: int = 0
    stain_jitter: float = 0.0
    test_views: int = 1
    seed: int = 0
    shift: float = 0.0  # of the crop's side, by which training moves it at most
    patch_dropout: float = 0.0  # share of a transformer's outer patches that each training step leaves out
    partner: str | None = None  # the backbone of a frozen ensemble member, whose answer is averaged with this one's
    stages: int | None = None  # of a timm backbone that are kept
    varied: bool = False  # it trains on other labs' stain, lamp, focus, compression and scale, and divides by the white
    sensitivity: float = DEFAULT_FLAG_SENSITIVITY  # that its threshold is chosen for
    pixel_features: bool = False  # a frozen backbone's exits also see the pixel statistics and the morphometry

    @property
    def focal_gamma(self) -> float:
        return self.gamma if self.loss == "focal" else 0.0

    @property
    def is_pretrained(self) -> bool:
        return self.backbone != VGG

    @property
    def is_sound(self) -> bool:
        """Whether its network is one that a computer could hold and run."""
        return (
            0 < self.input_size <= 4096
            and 0 < self.width <= 2
            and 0 <= (self.depth or 0) <= 12
            and 0 <= (self.stages or 0) <= 12
            and 0 <= self.test_views <= 64
            and self.seed >= 0
        )


PRESETS: dict[Preset, Recipe] = {
    "quick": Recipe("quick", RESNET, epochs=5, loss="ce", input_size=64, stages=4, varied=True, pixel_features=True),
    "standard": Recipe(
        "standard", DINO, epochs=6, loss="ce", learning_rate=5e-4, test_views=2, partner=RESNET, varied=True
    ),
    "paper": Recipe("paper", VGG, epochs=20, loss="focal"),
}
# What a backbone changes in a preset.
_BACKBONE_SETTINGS: dict[str, dict[str, Any]] = {
    DINO: {"input_size": 112, "depth": 12, "learning_rate": 7e-5, "frozen_layers": 3, "patch_dropout": 0.67},
}


def make_recipe(preset: Preset, **changes: Any) -> Recipe:
    """A preset with some fields changed. A change of None keeps the preset's own value."""
    given = {name: value for name, value in changes.items() if value is not None}
    backbone = given.get("backbone", PRESETS[preset].backbone)
    settings = _BACKBONE_SETTINGS.get(backbone, {}) | given
    if backbone != RESNET:  # which does as well without its last stage, and on few pixels. Of others that is not known.
        settings.setdefault("stages", None)
        if preset == "quick":
            settings.setdefault("input_size", 96)
    recipe = replace(PRESETS[preset], **settings)
    _require_valid(recipe)
    return recipe


def _require_valid(recipe: Recipe) -> None:
    preset = recipe.preset
    needs_pretrained = preset != "paper"
    if recipe.is_pretrained != needs_pretrained:
        raise TrainingError(
            "The paper preset always trains VGG-16 from scratch, and the other presets need a pretrained "
            "backbone. Leave the backbone out, or choose another preset."
        )
    if recipe.width != 1 and preset != "paper":
        raise TrainingError("Only the paper preset has a width. Leave it out, or choose that preset.")
    if preset == "quick" and (recipe.four_crop or recipe.combiner != "weights" or not recipe.multi_exit):
        raise TrainingError("The paper's design options need the standard or the paper preset.")
    if recipe.stain_jitter and (preset == "quick" or not 0 < recipe.stain_jitter <= 0.5):
        raise TrainingError("Stain augmentation runs from 0 to 0.5, and needs the standard or the paper preset.")
    if not 0 < recipe.width <= 2:
        raise TrainingError("The width must be above 0 and at most 2. At 1 it is the whole VGG-16.")
    if recipe.epochs < 1 or recipe.seed < 0 or not min(recipe.gamma, recipe.alpha, recipe.beta) >= 0:
        raise TrainingError("Epochs must be 1 or more. The seed, gamma, alpha and beta cannot be negative.")
    if not 0 < recipe.sensitivity <= 1:
        raise TrainingError("The sensitivity must be above 0 and at most 1, such as 0.95.")
    if recipe.alpha + recipe.beta == 0:
        raise TrainingError("With alpha and beta both 0 there is nothing to learn. Raise one of them.")


def frozen_member_recipe(recipe: Recipe) -> Recipe:
    member = make_recipe("quick", backbone=recipe.partner, input_size=recipe.input_size, seed=recipe.seed)
    member = replace(member, test_views=2, pixel_features=False)  # model files rely on these
    if not recipe.varied:  # as in model formats 2 and 3
        return replace(member, stages=None, test_views=1, varied=False)
    return member
