"""When a model's answers cannot be taken at their word."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from cytoreview.project.cell_columns import Ids
from cytoreview.project.snapshot import Snapshot
from cytoreview.wording import listed, threshold_percent
from training.card import ModelCard

CELLS = "cells"  # the aspect in which an image with many unfamiliar cells is unlike the training images
UNFAMILIAR_CELL = "Unfamiliar: unlike any cell that the model learnt from. Judge it yourself."
DRAWN_MODEL = "This model learnt from synthetic cells. Its probabilities mean nothing on real ones."
LEARNT_NOTHING = "The model has learnt nothing from the outcomes"
NOT_PROBABILITIES = "This model learnt from outcomes, so its scores rank the cells and are not probabilities."
ONLY_SCORES = (
    f'{NOT_PROBABILITIES} About 100 labelled cells would calibrate them: "Recalibrate" in the window\'s Model menu '
    "picks them for you."
)

# In the lab that trained a model, a few cells in a hundred are unfamiliar, and they tend to lie on the same fields.
_MANY_SHARE = 0.3
_FEWEST_OF_MANY = 3


def score_word(card: ModelCard | None) -> str:
    """What the number is called that this model gives a cell."""
    return "probability" if card is None or card.gives_probabilities else "score"


def about_scores(card: ModelCard) -> list[str]:
    """A warning, if they are no probabilities."""
    if card.outcomes and not card.outcomes.has_learnt:
        return [f"{LEARNT_NOTHING}, and gives every cell the same score."]
    return [] if card.gives_probabilities else [ONLY_SCORES]


def describe_aspects(aspects: Iterable[str]) -> str:
    """To follow "Unlike the model's training images in"."""
    return listed(["the look of the cells" if each == CELLS else each for each in aspects])


def are_many(unfamiliar: int, scored: int) -> bool:
    """Whether so many cells are unfamiliar that the scores of the others are in doubt too."""
    return unfamiliar > 0 and unfamiliar >= max(_MANY_SHARE * scored, min(_FEWEST_OF_MANY, scored))


def images_with_many(snapshot: Snapshot, scored: Ids, unfamiliar: Ids) -> set[int]:
    """The ids of the images on which many epithelial cells are unfamiliar."""

    def count_by_image(ids: Ids) -> Counter[int]:
        images, counts = np.unique(snapshot.columns.image[ids[snapshot.are_epithelial(ids)]], return_counts=True)
        return Counter(dict(zip(images.tolist(), counts.tolist(), strict=True)))

    totals = count_by_image(scored)
    return {image for image, count in count_by_image(unfamiliar).items() if are_many(count, totals[image])}


def is_drawn_model_on_real_cells(card: ModelCard, snapshot: Snapshot) -> bool:
    return card.source.synthetic and not snapshot.settings.synthetic


def describe_flags(flagged: int, unfamiliar: int, cells: int, *, is_drawn_model: bool) -> str:
    """It never says "0 flagged" of cells that the model cannot judge."""
    parts = []
    if flagged or not (is_drawn_model or are_many(unfamiliar, cells)):
        parts.append(f"{flagged:,} of {cells:,} flagged")
    if unfamiliar:
        parts.append(f"{unfamiliar:,} unfamiliar")
    return ", ".join(parts) or "The model cannot judge these cells"


def describe_other_threshold(card: ModelCard, threshold: float | None, prevalence: float | None = None) -> list[str]:
    """A warning, if a user's threshold asks for flags that the model's cascade was not fitted to keep."""
    if card.cascade is None or threshold is None:
        return []
    kept_from = card.threshold_at(prevalence)
    if np.isclose(threshold, kept_from):
        return []
    if threshold > kept_from and card.cascade.student:
        return [
            f"The cascade was fitted for a threshold of {threshold_percent(kept_from)}, but the threshold is "
            f"{threshold_percent(threshold)}. It may miss cells that the whole network would flag: fit the cascade "
            "again."
        ]
    if threshold > kept_from:
        return []
    return [
        f"The cascade keeps the cells that score {threshold_percent(kept_from)} or more, but the threshold is "
        f"{threshold_percent(threshold)}. It may miss cells in between: fit the cascade again."
    ]
