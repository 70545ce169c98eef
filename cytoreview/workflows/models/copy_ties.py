"""Keeps every copy of a picture on one side of the split, by tying patients together or by leaving a copy out."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cytoreview.project.records import Image
from cytoreview.wording import counted
from training.stats.splits import SIDES, Side

_LARGEST_UNIT = 0.7  # of the pictures. A larger one would leave too little for validation and the test.


@dataclass(frozen=True)
class CopyTies:
    """A unit is the groups (patients, or else images) that copies tie together. It goes by the name of one of them."""

    sets: Sequence[Sequence[Image]] = ()  # each shows one picture, with its original first
    units: Mapping[str, str] = field(default_factory=dict)  # by group, for those in another's unit
    settled: Mapping[str, Side] = field(default_factory=dict)  # by unit
    left_out: frozenset[int] = frozenset()  # the ids of copies whose patient cannot follow the original

    def unit_of(self, group: str) -> str:
        return self.units.get(group, group)

    def warnings(self) -> list[str]:
        """They go into the model file, so they count images and patients but name none."""
        if not self.sets:
            return []
        copies = sum(len(each) - 1 for each in self.sets)
        warnings = [
            f"{counted(copies, 'image is a copy', 'images are copies')} of another: saved again, resized, flipped, "
            "turned or photographed twice. A copy is kept in the same group as its original (training, validation or "
            "test), so that the test holds no picture that was trained on."
        ]
        patients = [{image.patient for image in each if image.patient} for each in self.sets]
        if mixed := sum(len(each) > 1 for each in patients):
            warnings.append(
                f"{counted(mixed, 'picture is', 'pictures are')} filed under more than one patient. Check those "
                "patient ids: a picture can come from one patient only."
            )
        if self.left_out:
            warnings.append(
                f"{counted(len(self.left_out), 'copy is', 'copies are')} left out of training and the test, because "
                "the patient's other images could not be put in the same group as the original."
            )
        return warnings


def tie_copies(images: Sequence[Image], sets: Sequence[Sequence[Image]], settled: Mapping[str, Side]) -> CopyTies:
    """`images` are those to be split, and `settled` holds the sides that their groups have already.

    `sets` may hold other images too, which were placed once and have lost their labels since.
    """
    used = {image.id for image in images}
    sets = [each for each in sets if any(image.id in used for image in each)]
    sets = [sorted(each, key=_precedence) for each in sets]
    if not sets:
        return CopyTies(settled=settled)
    originals = {copy.id: each[0] for each in sets for copy in each[1:]}
    originals_by_group = defaultdict(list)
    for image in images:
        originals_by_group[image.group].append(originals.get(image.id, image))
    not_copies = [image for image in images if image.id not in originals]
    all_groups = set(originals_by_group)
    groups_of_copies_alone = all_groups - {image.group for image in not_copies}
    settled = dict(settled)
    for group in groups_of_copies_alone:
        if all(was_trained_on(original) for original in originals_by_group[group]):
            settled.pop(group, None)  # the patient has nothing unseen to keep for a test

    ties = _tie(sets, used, settled, movable=all_groups)
    if _leaves_no_split(ties, not_copies):
        # One picture in every patient's folder, such as a control, must not make them all one patient.
        return _tie(sets, used, settled, movable=groups_of_copies_alone)
    return ties


def was_trained_on(image: Image) -> bool:
    """Validation images count, since most models learn from them too."""
    return image.side in ("train", "validation")


def _precedence(image: Image) -> tuple[int, int]:
    """What was trained on cannot be unseen again, so it counts as the original. After that, what came first does."""
    return (SIDES.index(image.side) if image.side else len(SIDES), image.id)


def _tie(sets: Sequence[Sequence[Image]], used: set[int], settled: Mapping[str, Side], movable: set[str]) -> CopyTies:
    units = _Units(settled)
    left_out: set[int] = set()
    for each in sets:
        first, *others = (image for image in each if image.id in used)
        original = each[0]
        # An original that has lost its labels has still been seen.
        if original.id not in used and was_trained_on(original):
            is_outside_the_test = units.keep_from_the_test(first.group)
            if not is_outside_the_test:
                left_out.update(image.id for image in (first, *others))
                continue
        for copy in others:
            if copy.group == first.group:
                continue
            is_joined = copy.group in movable and units.join(first.group, copy.group)
            if not is_joined:
                left_out.add(copy.id)
    return CopyTies(sets, units.by_group(), units.sides, frozenset(left_out))


def _leaves_no_split(ties: CopyTies, originals: Sequence[Image]) -> bool:
    by_unit = Counter(ties.unit_of(image.group) for image in originals)
    by_group = Counter(image.group for image in originals)
    if len(by_unit) < len(SIDES):
        return True
    too_many = _LARGEST_UNIT * len(originals)
    was_too_large_before = max(by_group.values()) > too_many
    return max(by_unit.values()) > too_many and not was_too_large_before


class _Units:
    """Groups that are joined, never across sides."""

    def __init__(self, settled: Mapping[str, Side]) -> None:
        self.sides = dict(settled)
        self._joined_to: dict[str, str] = {}

    def unit_of(self, group: str) -> str:
        while group in self._joined_to:
            group = self._joined_to[group]
        return group

    def by_group(self) -> dict[str, str]:
        return {group: self.unit_of(group) for group in self._joined_to}

    def join(self, group: str, other: str) -> bool:
        """False if they are settled on different sides."""
        unit = self.unit_of(group)
        other_unit = self.unit_of(other)
        if unit == other_unit:
            return True
        if other_unit in self.sides:
            side = self.sides[other_unit]
            if unit in self.sides and self.sides[unit] != side:
                return False
            self.sides[unit] = side
            del self.sides[other_unit]
        self._joined_to[other_unit] = unit
        return True

    def keep_from_the_test(self, group: str) -> bool:
        """False if it is there already."""
        side = self.sides.setdefault(self.unit_of(group), "train")
        return side != "test"
