"""Tells when a project's images differ from those that a model learnt from, in a way that harms it."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from cytoreview.analysis.appearance import Appearance, appearance_of, familiar_from, unlike
from cytoreview.errors import UserError
from cytoreview.project.predictions import Predictions
from cytoreview.project.records import Image
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.cases.cautions import ImageChecks, is_worth_checking
from cytoreview.review.crop_boxes import box_at
from cytoreview.review.trust import CELLS, describe_aspects, images_with_many
from cytoreview.wording import counted, listed
from cytoreview.workflows.common.images import load_image, read_ahead
from training.card import ModelCard, ReferenceAppearance, Source
from training.events import Progress, Work
from training.io.atomic import replacing

_MOST_IMAGES = 150
_SOFTENING = 0.011  # of the crop's side: a blur that a varied model still bears
_SOFTENED_ONE_IN = 2
_LEAST_ZOOM = 0.1
_MOST_ZOOM = 10
_LENGTHS = {"stain": 7, "scale": 2, "focus": 2}  # of what `appearance_of` gives


def zoom_to(source: Source, image: Image) -> float:
    """What brings an image to the model's scale, as far as both are known or estimated."""
    if image.mpp and source.mpp:
        zoom = image.mpp / source.mpp
    elif source.crop_nuclei and image.kind == "field":
        zoom = source.crop_px / box_at(0, 0, image, source).side
    else:
        return 1.0
    return round(min(max(zoom, _LEAST_ZOOM), _MOST_ZOOM), 2)


def appearance(cache_folder: Path, source: Source, image: Image, softening: float = 0.0) -> Appearance:
    zoom = zoom_to(source, image)
    key = f"{image.pixel_hash} {zoom} {softening}"
    path = cache_folder / "appearance" / hashlib.sha256(key.encode()).hexdigest()[:32]
    with suppress(OSError, ValueError, msgspec.MsgspecError):
        stored = msgspec.json.decode(path.read_bytes(), type=dict[str, list[float]])
        lengths = {aspect: len(values) for aspect, values in stored.items()}
        if lengths == _LENGTHS:  # an aspect that is missing would never be found to differ
            return stored
    middle_plane = (image.layout.depth or 1) // 2
    numbers = appearance_of(load_image(image, middle_plane), zoom, softening)
    with suppress(OSError), replacing(path, durable=False) as draft:
        draft.write_bytes(msgspec.json.encode(numbers))
    return numbers


def learn_familiar(
    cache_folder: Path, source: Source, images: Sequence[Image], *, is_varied: bool
) -> Work[tuple[ReferenceAppearance, ...]]:
    """How the training images look, for the model's card.

    A model that trained on varied crops bears another stain and a softer focus. Whether a stain is beyond it shows in
    its unfamiliar cells.
    """
    step = math.ceil(len(images) / _MOST_IMAGES)
    sharp = yield from _appearances(cache_folder, source, images[::step])
    patients = [image.group for image in sharp]
    as_they_are = familiar_from(list(sharp.values()), patients)
    if not is_varied or not as_they_are:
        return as_they_are
    softening = _SOFTENING * source.crop_px
    soft = yield from _appearances(cache_folder, source, list(sharp)[::_SOFTENED_ONE_IN], softening)
    patients += [image.group for image in soft]
    return familiar_from([*sharp.values(), *soft.values()], patients, ("scale", "focus"))


def describe_unlike(aspects: Sequence[str], subject: str = "This image") -> str:
    return f"{subject} is unlike the model's training images in {listed(aspects)}. Its scores may be wrong here."


def unfamiliar_images(cache_folder: Path, card: ModelCard, snapshot: Snapshot, scored: Predictions) -> Work[list[str]]:
    """One sentence, or none. Single-cell pictures are sampled."""
    fields = [image for image in snapshot.images.values() if image.kind == "field"]
    singles = [image for image in snapshot.images.values() if image.kind == "cell"]
    step = len(singles) // _MOST_IMAGES + 1
    images = fields + singles[::step]
    found = {}
    if card.familiar:
        found = yield from _appearances(cache_folder, card.source, images)
    with_many = images_with_many(snapshot, scored.cells, scored.cells[scored.unfamiliar])
    differing = {}
    for image in images:
        its_aspects = unlike(found[image], card.familiar) if image in found else []
        if image.id in with_many:
            its_aspects.append(CELLS)
        if its_aspects:
            differing[image.name] = its_aspects
    if not differing:
        return []
    aspects = list(dict.fromkeys(aspect for each in differing.values() for aspect in each))
    return [
        f"Some images are unlike the model's training images in {describe_aspects(aspects)}: {len(differing):,} of "
        f"{counted(len(images), 'image')} ({listed(list(differing), 3)}). Its scores may be wrong there."
    ]


def check_images(cache_folder: Path, card: ModelCard, images: Iterable[Image]) -> Work[ImageChecks]:
    if not card.familiar:
        return ImageChecks(is_possible=False)
    wanted = [image for image in images if is_worth_checking(image)]
    found = yield from _appearances(cache_folder, card.source, wanted)
    return ImageChecks(
        unlike={image.id: unlike(each, card.familiar) for image, each in found.items()},
        unreadable={image.id for image in wanted if image not in found},
    )


def _appearances(
    cache_folder: Path, source: Source, images: Sequence[Image], softening: float = 0.0
) -> Work[dict[Image, Appearance]]:
    found = {}
    appearances = read_ahead(partial(appearance, cache_folder, source, softening=softening), images)
    for done, (image, each) in enumerate(zip(images, appearances, strict=True)):
        yield Progress("Comparing stain, scale and focus", done, len(images))
        if not isinstance(each, UserError):  # whatever needs the image reports that
            found[image] = each
    return found
