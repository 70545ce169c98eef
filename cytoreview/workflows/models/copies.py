"""Finds which of a project's images are copies of each other, and remembers it by their pixels."""

import uuid
import zlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from cytoreview.analysis.copies.search import search_copies
from cytoreview.analysis.copies.sketch import RINGS, TERMS, THUMBNAIL_SIDE, VIEWS, Sketch, sketch_of
from cytoreview.errors import UserError
from cytoreview.exchange.tables import write_table
from cytoreview.project.records import Image
from cytoreview.project.snapshot import Snapshot
from cytoreview.wording import counted, listed
from cytoreview.workflows.common.images import load_image, read_ahead
from cytoreview.workflows.models.copy_ties import CopyTies
from cytoreview.workflows.models.plan import TrainingPlan, plan_training
from cytoreview.workflows.models.spec import CopyReport
from training.events import Progress, Work
from training.io.atomic import replacing

_FOLDER = "copies-1"  # takes a new number whenever sketches, or the judgement of them, change
_SKETCHES_IN_A_FILE = 500
_NAMED = 3

_Stored = TypeVar("_Stored")
_StoredSketches = dict[str, tuple[bytes, bytes, bytes]]


@dataclass(frozen=True)
class FoundCopies:
    sets: list[list[Image]]  # each shows one picture, and is in the order of import
    unchecked: list[Image]  # which could not be read


@dataclass
class _Searched:
    """By pixel hash. A pair outlives its images, since it may be what ties two others together."""

    pictures: set[str] = field(default_factory=set)
    pairs: list[tuple[str, str]] = field(default_factory=list)


def plan_with_copies(cache_folder: Path, snapshot: Snapshot, seed: int = 0) -> Work[TrainingPlan]:
    """The plan for anything that trains or tests: no picture in it lies on two sides."""
    labelled = {cell.image_id for cell in snapshot.labelled_in_image_order()}
    images = [image for image in snapshot.images.values() if image.id in labelled or image.side]
    found = yield from find_copies(cache_folder, images)
    plan = plan_training(snapshot, seed, found.sets)
    plan.warnings.extend(describe_unchecked(found))
    return plan


def describe_unchecked(found: FoundCopies) -> list[str]:
    if not found.unchecked:
        return []
    return [
        f"{counted(len(found.unchecked), 'image')} could not be read to look for copies. If a test image is a "
        "copy of another, the test figures are too good. Train again once all images can be read."
    ]


def report_copies(cache_folder: Path, ties: CopyTies) -> CopyReport:
    """Names the copies, which a model's own warnings may not. A list too long for a sentence also goes into a table."""
    sets = [[image.name for image in each] for each in ties.sets]
    if not sets:
        return CopyReport()
    left_out = [image.name for each in ties.sets for image in each if image.id in ties.left_out]
    examples = [f"{listed(each, _NAMED)} show the same picture." for each in sets[:_NAMED]]
    note = " ".join(examples)
    if len(sets) > _NAMED or any(len(each) > _NAMED for each in sets):
        with suppress(OSError):
            note += f" All copies are listed in {_write_list(cache_folder, ties)}."
    notes = [note]
    if left_out:
        notes.append(f"Left out as a copy: {listed(left_out)}.")
    return CopyReport(sets, left_out, notes)


def _write_list(cache_folder: Path, ties: CopyTies) -> Path:
    path = cache_folder / "copies.csv"
    rows = [
        [copy.name, copy.patient, original.name, original.patient, int(copy.id in ties.left_out)]
        for original, *copies in ties.sets
        for copy in copies
    ]
    write_table(path, ["image", "patient", "original", "original_patient", "left_out"], rows)
    return path


def find_copies(cache_folder: Path, images: Sequence[Image]) -> Work[FoundCopies]:
    """Only pictures that no earlier call has seen are read and searched for."""
    folder = cache_folder / _FOLDER
    searched = _load(folder / "searched", _Searched) or _Searched()
    if any(image.pixel_hash not in searched.pictures for image in images):
        yield from _search_for_new(folder, images, searched)
    families = DisjointSet(picture for pair in searched.pairs for picture in pair)
    for pair in searched.pairs:
        families.merge(*pair)
    by_family = defaultdict(list)
    for image in sorted(images, key=lambda image: image.id):
        families.add(image.pixel_hash)
        by_family[families[image.pixel_hash]].append(image)
    return FoundCopies(
        sets=[family for family in by_family.values() if len(family) > 1],
        unchecked=[image for image in images if image.pixel_hash not in searched.pictures],
    )


def _search_for_new(folder: Path, images: Sequence[Image], searched: _Searched) -> Work[None]:
    sketches = yield from _sketches(folder, images)
    pictures = sorted(sketches)
    places = {picture: place for place, picture in enumerate(pictures)}
    known = [(places[first], places[second]) for first, second in searched.pairs if {first, second} <= places.keys()]
    is_new = np.array([picture not in searched.pictures for picture in pictures], bool)
    found = yield from search_copies([sketches[picture] for picture in pictures], is_new, known)
    searched.pictures.update(pictures)
    searched.pairs += [(pictures[first], pictures[second]) for first, second in found]
    _store(folder / "searched", searched)


def _sketches(folder: Path, images: Sequence[Image]) -> Work[dict[str, Sketch]]:
    """By pixel hash, of the images that can be read now or could be before. A cancelled run keeps most of its work."""
    sketches = {}
    for path in folder.glob("*.sketches"):
        yield Progress("Looking for copies of pictures")
        sketches.update(_load_sketches(path))
    missing = [image for image in images if image.pixel_hash not in sketches]
    unsaved: _StoredSketches = {}
    for done, (image, sketch) in enumerate(zip(missing, read_ahead(_sketch, missing), strict=True), start=1):
        if not isinstance(sketch, UserError):
            sketches[image.pixel_hash] = sketch
            unsaved[image.pixel_hash] = (sketch.thumbnail, sketch.terms.tobytes(), sketch.places.tobytes())
        if unsaved and (len(unsaved) == _SKETCHES_IN_A_FILE or done == len(missing)):
            _store(folder / f"{uuid.uuid4().hex}.sketches", unsaved)
            unsaved = {}
        yield Progress("Reading new pictures, to look for copies", done, len(missing))
    return {image.pixel_hash: sketches[image.pixel_hash] for image in images if image.pixel_hash in sketches}


def _sketch(image: Image) -> Sketch:
    middle_plane = (image.layout.depth or 1) // 2
    return sketch_of(load_image(image, middle_plane).tolerant().overview(THUMBNAIL_SIDE))


def _store(path: Path, value: object) -> None:
    """The cache is only a shortcut, so one that cannot be written stops nothing."""
    payload = msgspec.msgpack.encode(value)
    with suppress(OSError), replacing(path, durable=False) as draft:
        draft.write_bytes(zlib.compress(payload, level=0))  # for its checksum


def _load(path: Path, kind: type[_Stored]) -> _Stored | None:
    try:
        return msgspec.msgpack.decode(zlib.decompress(path.read_bytes()), type=kind)
    except (OSError, zlib.error, msgspec.MsgspecError):
        return None


def _load_sketches(path: Path) -> dict[str, Sketch]:
    stored = _load(path, _StoredSketches) or {}
    return {
        picture: Sketch(
            thumbnail,
            np.frombuffer(terms, np.complex64).reshape(VIEWS, RINGS, TERMS),
            np.frombuffer(places, np.float32).reshape(VIEWS, 4),
        )
        for picture, (thumbnail, terms, places) in stored.items()
    }
