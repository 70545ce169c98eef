"""Why a case with few flagged cells may still not be negative."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from cytoreview.project.cases import Notes
from cytoreview.project.records import Image
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.cases.contents import unreadable_shares
from cytoreview.review.cases.unscreened import names_of_unscreened
from cytoreview.review.trust import DRAWN_MODEL, are_many, is_drawn_model_on_real_cells
from cytoreview.wording import counted, listed
from training.card import ModelCard

Kind = Literal[
    "no image",
    "not screened",
    "blurred",
    "obscured",
    "left out",
    "unfamiliar",
    "unfamiliar cells",
    "drawn model",
    "unreadable",
    "no cells",
    "no urothelial",
    "unscored",
    "unchecked",
    "checking",
]

_NO_NEGATIVE = "That is no negative result."
_FEWEST_FOR_FOCUS = 3  # measured cells
_BLURRED_SHARE = 0.5
_OBSCURED_SHARE = 0.5


@dataclass(frozen=True)
class Caution:
    kind: Kind
    title: str  # short enough for the worklist
    sentence: str
    images: tuple[Image, ...] = ()

    @property
    def is_about_the_images(self) -> bool:
        """No work in the project mends it: an image is lacking, or cannot be judged."""
        return self.doubts_the_scores or self.kind in ("no image", "not screened", "obscured", "unreadable", "left out")

    @property
    def doubts_the_scores(self) -> bool:
        """Then a count of no flags, or an estimate of what remains, would be a false comfort."""
        return self.kind in ("blurred", "unfamiliar", "unfamiliar cells", "drawn model")


@dataclass
class ImageChecks:
    """How images compare with those that the model in use learnt from, by their ids."""

    unlike: dict[int, Sequence[str]] = field(default_factory=dict)  # the aspects that differ, for each one checked
    unreadable: set[int] = field(default_factory=set)
    is_possible: bool = True  # a model that learnt from very few images has no record of them


def cautions_of(
    snapshot: Snapshot, images: Sequence[Image], notes: Notes, checks: ImageChecks | None, unscored: int
) -> tuple[Caution, ...]:
    """The weightiest first. Where there is no model, `checks` is None and `unscored` is 0."""
    cautions = []
    if notes.unscreened:
        names = listed(names_of_unscreened(notes.unscreened, images), 3)
        sentence = f"Not screened, or only in part: {names}. {_NO_NEGATIVE}"
        cautions.append(Caution("not screened", "Not screened", sentence))
    elif not images:
        cautions.append(Caution("no image", "No image", f"This case has no image. {_NO_NEGATIVE}"))
    blurred = tuple(image for image in images if is_out_of_focus(snapshot, image))
    if blurred:
        sentence = f"Most cells are out of focus on {_names(blurred)}, so abnormal ones may be missed."
        cautions.append(Caution("blurred", "Out of focus", sentence, blurred))
    obscured, _ = unreadable_shares(images)
    if obscured and obscured >= _OBSCURED_SHARE:
        sentence = f"{obscured:.0%} of the area is obscured, as by blood, inflammation or mucus, which may hide cells."
        cautions.append(Caution("obscured", "Mostly obscured", sentence))
    searched_in_part = tuple(image for image in images if image.search and image.search.left_out)
    if searched_in_part:
        shares = [f"{each.search.left_out:.1%} of {each.name}" for each in searched_in_part if each.search]
        sentence = f"Drawn regions left {listed(shares, 3)} out of the search for cells."
        cautions.append(Caution("left out", "Searched in part", sentence, searched_in_part))
    if checks:
        cautions += _unfamiliar(images, checks.unlike)
        unreadable = tuple(image for image in images if image.id in checks.unreadable)
        if unreadable:
            sentence = f"{_names(unreadable)} cannot be read, so its stain and focus were not checked."
            cautions.append(Caution("unreadable", "Image cannot be read", sentence, unreadable))
    empty = tuple(image for image in images if _is_empty(snapshot, image))
    if empty:
        sentence = f"No cell is marked or found on {_names(empty)}. {_NO_NEGATIVE}"
        cautions.append(Caution("no cells", f"{counted(len(empty), 'image')} without cells", sentence, empty))
    if len(empty) < len(images) and not any(_has_urothelial_cells(snapshot, image) for image in images):
        cautions.append(Caution("no urothelial", "No urothelial cell", f"No urothelial cell was found. {_NO_NEGATIVE}"))
    if unscored:
        sentence = f"The model has not scored {counted(unscored, 'cell')}, so too few may be flagged."
        cautions.append(Caution("unscored", f"{unscored:,} unscored", sentence))
    if checks and images and not checks.is_possible:
        sentence = "This model has no record of its training images, so stain and focus were not checked."
        cautions.append(Caution("unchecked", "Focus not checked", sentence))
    elif checks and any(is_worth_checking(image) and not _is_checked(image, checks) for image in images):
        cautions.append(Caution("checking", "Checking the focus…", "Stain and focus are still being checked."))
    return tuple(cautions)


def model_cautions(
    snapshot: Snapshot, card: ModelCard, images: Sequence[Image], unfamiliar: int, scored: int
) -> tuple[Caution, ...]:
    """Where the model does not know the case's cells."""
    if is_drawn_model_on_real_cells(card, snapshot):
        return (Caution("drawn model", "Model knows only drawn cells", DRAWN_MODEL, tuple(images)),)
    if are_many(unfamiliar, scored):
        sentence = (
            f"{unfamiliar:,} of {counted(scored, 'cell')} are unlike any that the model learnt from, so it cannot "
            "judge this case. Read its cells yourself."
        )
        return (Caution("unfamiliar cells", "Many unfamiliar cells", sentence),)
    return ()


def _is_empty(snapshot: Snapshot, image: Image) -> bool:
    has_carpets = image.search is not None and image.search.inflammatory + image.search.red > 0
    return not snapshot.cells_of(image.id) and not has_carpets


def _has_urothelial_cells(snapshot: Snapshot, image: Image) -> bool:
    return bool(snapshot.are_urothelial_by_type_and_label(snapshot.cells_of(image.id).ids).any())


def is_worth_checking(image: Image) -> bool:
    """Pictures of single cells with no patient come by the thousand, and are no specimens."""
    return image.kind == "field" or image.patient is not None


def is_out_of_focus(snapshot: Snapshot, image: Image) -> bool:
    """By its measured cells, which needs no model."""
    columns = snapshot.columns
    ids = snapshot.cells_of(image.id).ids
    measured = ids[columns.outline_origin[ids] > 0]
    if len(measured) < _FEWEST_FOR_FOCUS:
        return False
    return bool(columns.have_flag(measured, "blurred").mean() > _BLURRED_SHARE)


def _unfamiliar(images: Sequence[Image], unlike: Mapping[int, Sequence[str]]) -> list[Caution]:
    differing = [image for image in images if unlike.get(image.id)]
    groups: dict[Kind, tuple[Image, ...]] = {
        "blurred": tuple(image for image in differing if "focus" in unlike[image.id]),
        "unfamiliar": tuple(image for image in differing if "focus" not in unlike[image.id]),
    }
    cautions = []
    for kind, group in groups.items():
        if group:
            aspects = listed(sorted({aspect for image in group for aspect in unlike[image.id]}))
            sentence = (
                f"The model's scores may be wrong on images that differ from its training images in {aspects}: "
                f"{_names(group)}."
            )
            cautions.append(Caution(kind, f"Unfamiliar {aspects}", sentence, group))
    return cautions


def _is_checked(image: Image, checks: ImageChecks) -> bool:
    return image.id in checks.unlike or image.id in checks.unreadable


def _names(images: Sequence[Image]) -> str:
    return listed([image.name for image in images], 3)
