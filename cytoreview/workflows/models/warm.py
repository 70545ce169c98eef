"""What the process that retrains `quick` keeps in memory, so that the next run looks only at what is new."""

from dataclasses import dataclass, field

from cytoreview.workflows.common.crop_cache import CropsInMemory
from training.events import Work
from training.fitting.feature_cache import View
from training.fitting.quick import LastFit, logits_from_features
from training.model import SCORING, Model, Opinions, comparable_darkness
from training.recipe import Recipe
from training.runtime.pixel_features import STATISTICS, WIDTHS, Crops

MOST_CELLS = 30_000  # besides the labelled ones. Their crops and features take 0.6 GB.


@dataclass
class WarmState:
    recipe: Recipe
    last_fit: LastFit = field(default_factory=LastFit)
    crops: CropsInMemory = field(default_factory=lambda: CropsInMemory(MOST_CELLS))

    def examine(self, model: Model, crops: Crops) -> Work[Opinions]:
        """As `model.examine`, for the model of the last fit."""
        frozen = self.last_fit.frozen
        assert frozen is not None and model.familiarity is not None
        by_view = yield from frozen.look(crops, [View(number) for number in range(self.recipe.test_views)], SCORING)
        unfamiliar = model.familiarity.are_unfamiliar(by_view[0, :, : WIDTHS[STATISTICS]])
        logits = logits_from_features(frozen, model.weights, by_view)
        return Opinions.of_logits(model.card, logits, unfamiliar, comparable_darkness(crops, unfamiliar))
