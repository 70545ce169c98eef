"""Patient ids: reading them out of images' paths, and what can go wrong in giving them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from pathlib import Path

from cytoreview.project.cases import CaseKey
from cytoreview.project.file_names import folded
from cytoreview.project.records import Image
from cytoreview.review.cases.signed import describe_key, describe_reopening, key_of
from cytoreview.wording import listed

Assignments = dict[int, tuple[str, str | None]]  # by image: the patient and the specimen
SEPARATORS = r"[_\s.]+"
SEPARATORS_WITH_HYPHEN = r"[_\s.-]+"
_MOST_RISKS = 5


def from_folder(path: Path, levels_up: int = 1) -> str | None:
    """The name of the folder that holds the file, or of one further up."""
    if levels_up > len(path.parents):
        return None
    return path.parents[levels_up - 1].name or None


def from_name_parts(path: Path, first: int, last: int, separators: str = SEPARATORS) -> str | None:
    """Parts `first` to `last` of the file's name, counted from 1: part 1 of P07_field3.jpg is P07."""
    pieces = re.split(f"({separators})", path.stem)  # a part, a separator, a part, and so on
    if not 1 <= first <= last <= (len(pieces) + 1) // 2:
        return None
    return "".join(pieces[2 * first - 2 : 2 * last - 1]) or None


@cache
def _plain_id(patient: str) -> tuple[str, ...]:
    """Its words and numbers, without letter case, punctuation and leading zeros."""
    parts = re.findall(r"\d+|[^\W\d_]+", folded(patient))
    return tuple(part.lstrip("0") for part in parts)


def ids_that_look_alike(patients: Iterable[str]) -> list[list[str]]:
    """Groups such as P07, p07 and P-7, which are probably one patient."""
    groups = defaultdict(list)
    for name in sorted(set(patients)):
        groups[_plain_id(name)].append(name)
    return [names for names in groups.values() if len(names) > 1]


def describe_ids_that_look_alike(patients: Iterable[str]) -> list[str]:
    warnings = []
    for names in ids_that_look_alike(patients):
        quoted = listed([f'"{name}"' for name in names])
        warnings.append(
            f"The patient ids {quoted} look alike, and are separate cases. If they are one patient, give their images "
            "one id."
        )
    return warnings


def describe_ids_like(patient: str, patients: Iterable[str]) -> list[str]:
    """One sentence, or none."""
    if not patient:
        return []
    plain = _plain_id(patient)
    return describe_ids_that_look_alike(each for each in patients if each and _plain_id(each) == plain)


def describe_risks(images: Sequence[Image], assignments: Assignments, signed: Collection[CaseKey]) -> list[str]:
    """What these assignments would do that nobody is likely to mean. `images` are all of the project's."""
    sources: dict[str, set[str]] = defaultdict(set)  # for each patient afterwards, whose images they would have
    left: dict[CaseKey, None] = {}  # the cases that would lose an image, as a set that keeps its order
    joined: dict[CaseKey, None] = {}  # and those that would gain one
    for image in images:
        patient, specimen = assignments.get(image.id, (image.patient, image.specimen))
        if patient and image.patient:
            sources[patient].add(image.patient)
        if patient and (patient, specimen or "") != key_of(image):
            left[key_of(image)] = None
            joined[patient, specimen or ""] = None
    risks = []
    if mixed := [each for each in sources.values() if len(each) > 1]:
        patients = sorted(set().union(*mixed))
        risks.append(f"This joins the images of {len(patients):,} patients into {len(mixed):,}: {listed(patients, 4)}.")
    if reopened := [key for key in left | joined if key in signed]:
        risks.append(describe_reopening(reopened))
    if grown := [describe_key(key) for key in joined if key in signed]:
        risks.append(f"For a new specimen of {listed(grown, 4)}, type the patient's id and a new specimen id.")
    new_ids = {patient for patient, _ in joined}
    for names in ids_that_look_alike(new_ids | sources.keys()):
        if new_ids.intersection(names):
            risks += describe_ids_that_look_alike(names)
    return risks[:_MOST_RISKS]


def describe_patient(image: Image) -> str:
    return " · ".join(filter(None, [image.patient or "No patient id", image.specimen]))


def cases_moved_whole(images: Sequence[Image], assignments: Assignments) -> dict[CaseKey, CaseKey]:
    """The new key of each case whose images all get one other patient or specimen id, which no other image has."""
    destinations: dict[CaseKey, set[CaseKey]] = defaultdict(set)
    origins: dict[CaseKey, set[CaseKey]] = defaultdict(set)
    for image in images:
        before = (image.patient or "", image.specimen or "")
        patient, specimen = assignments.get(image.id, before)
        after = (patient or "", specimen or "")
        destinations[before].add(after)
        origins[after].add(before)
    moves = {before: min(keys) for before, keys in destinations.items() if len(keys) == 1 and before not in keys}
    return {before: after for before, after in moves.items() if before[0] and after[0] and len(origins[after]) == 1}
