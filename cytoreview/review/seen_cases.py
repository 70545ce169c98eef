"""Which of a project's cases a model has trained or calibrated on, wherever that happened."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cytoreview.project.details import CaseKey
from cytoreview.project.records import Image
from cytoreview.project.snapshot import Snapshot
from cytoreview.review.cases.signed import images_by_case
from cytoreview.review.recalibration import checksums_of
from training.card import ModelCard
from training.seen import picture_digest


def cases_seen_by(card: ModelCard, snapshot: Snapshot) -> set[CaseKey]:
    """Every case of a patient counts, if the model has trained or calibrated on any of their pictures.

    A model of an earlier release or from a server has no record of its training. It is taken to have seen this
    project's training and validation patients.
    """
    digests = {*(card.trained_on or ()), *card.calibrated_on}
    seen = [image for image in snapshot.images.values() if picture_digest(image.pixel_hash) in digests]
    if card.trained_on is None:
        seen += [image for image in snapshot.images.values() if image.split in ("train", "validation")]
    if card.recalibration and not card.calibrated_on:
        seen += _with_any_of(snapshot, card.recalibration.cells)
    groups = {image.group for image in seen}
    return {key for key, images in images_by_case(snapshot).items() if images[0].group in groups}


def as_trained_on(card: ModelCard, snapshot: Snapshot, images: Iterable[Image]) -> ModelCard:
    return replace(card, trained_on=tuple(sorted(_digests_of_patients(snapshot, images))))


def as_calibrated_on(card: ModelCard, snapshot: Snapshot, images: Iterable[Image]) -> ModelCard:
    """Besides those that it was calibrated on before."""
    return replace(card, calibrated_on=tuple(sorted({*card.calibrated_on, *_digests_of_patients(snapshot, images)})))


def _digests_of_patients(snapshot: Snapshot, images: Iterable[Image]) -> set[str]:
    """With their patients' other pictures, which may be all that another copy of the project holds of them."""
    images = list(images)
    groups = {image.group for image in images}
    images += [image for image in snapshot.images.values() if image.group in groups]
    return {picture_digest(image.pixel_hash) for image in images}


def _with_any_of(snapshot: Snapshot, cell_checksums: tuple[int, ...]) -> list[Image]:
    ids = snapshot.cells.ids
    ids = ids[np.isin(checksums_of(snapshot, ids), cell_checksums)]
    return [snapshot.images[image_id] for image_id in np.unique(snapshot.columns.image[ids]).tolist()]
