"""Tells when a case is no longer what was signed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cytoreview.project.cases import CaseKey, CaseRecord
from cytoreview.project.details import DETAIL_TITLES
from cytoreview.project.fingerprint import Fingerprint
from cytoreview.project.records import Image
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.store import Project
from cytoreview.review.cases.unscreened import names_of_unscreened, newly_unscreened
from cytoreview.wording import counted, listed


@dataclass(frozen=True)
class Change:
    """How a case differs from its last signature."""

    clauses: tuple[str, ...]
    new_images: tuple[Image, ...]
    fingerprint: Fingerprint  # the case's present one

    @property
    def words(self) -> str:
        return "; ".join(self.clauses)


def key_of(image: Image) -> CaseKey:
    if image.patient:
        return image.patient, image.specimen or ""
    return "", image.pixel_hash


def images_by_case(snapshot: Snapshot) -> dict[CaseKey, list[Image]]:
    images = defaultdict(list)
    for image in snapshot.images.values():
        images[key_of(image)].append(image)
    return dict(images)


def change_since_signing(snapshot: Snapshot, images: Sequence[Image], record: CaseRecord) -> Change | None:
    """None for a case that was never signed, or is as it was signed."""
    if not record.signings:
        return None
    signing = record.signings[-1]
    signed = signing.fingerprint
    if signed is None or signed.is_unknown:
        return Change(("its labels are not those that were signed",), (), snapshot.fingerprint(images))
    now = snapshot.fingerprint(images)
    added = [image for image in images if image.pixel_hash not in signed.images]
    kept = [image for image in images if image.pixel_hash in signed.images]
    altered = [image.name for image in kept if signed.images[image.pixel_hash] != now.images[image.pixel_hash]]
    unscreened = newly_unscreened(record.notes.unscreened, signing.notes.unscreened)
    clauses = []
    if added:
        clauses.append(f"it has {counted(len(added), 'new image')} ({listed([each.name for each in added], 3)})")
    if lost := len(signed.images) - len(kept):
        clauses.append(f"it has lost {counted(lost, 'image')}")
    if altered:
        clauses.append(f"cells, labels or outlines have changed on {listed(altered, 3)}")
    elif signed.has_other_ratios(now):
        clauses.append("an abnormal cell has another outline")
    if images and (corrected := _corrected_details(snapshot, key_of(images[0]), signed)):
        clauses.append(f"its report gives another {listed(corrected, len(corrected))}")
    if unscreened:
        clauses.append(f"screening failed or did not finish on {listed(names_of_unscreened(unscreened, images), 3)}")
    if not clauses:
        return None
    return Change(tuple(clauses), tuple(added), now)


def _corrected_details(snapshot: Snapshot, key: CaseKey, signed: Fingerprint) -> list[str]:
    """Their titles, and never their values. A detail that is only added makes no report wrong."""
    now = snapshot.details.printed(key) if signed.details else {}
    return [DETAIL_TITLES[name] for name, value in signed.details.items() if now.get(name) != value]


def keys_with_other_records(now: Mapping[CaseKey, CaseRecord], earlier: Mapping[CaseKey, CaseRecord]) -> set[CaseKey]:
    """The store hands out the very same record for as long as a case gets no new event."""
    return {key for key, record in now.items() if earlier.get(key) is not record}


def changed_cases(snapshot: Snapshot, records: Mapping[CaseKey, CaseRecord]) -> dict[CaseKey, Change]:
    """Of those whose signature stands. A case that is being amended is open anyway."""
    return changes_since_signing(snapshot, {key: record for key, record in records.items() if record.signed})


def changes_since_signing(snapshot: Snapshot, records: Mapping[CaseKey, CaseRecord]) -> dict[CaseKey, Change]:
    signed = {key: record for key, record in records.items() if record.signings}
    if not signed:
        return {}
    images = images_by_case(snapshot)
    changes = {key: change_since_signing(snapshot, images.get(key, []), record) for key, record in signed.items()}
    return {key: change for key, change in changes.items() if change}


def read_changed_cases(project: Project) -> dict[CaseKey, Change]:
    records = project.cases.records()
    if not any(record.signed for record in records.values()):
        return {}
    return changed_cases(project.snapshot(), records)


def describe_key(key: CaseKey) -> str:
    patient, specimen = key
    return f"{patient} (specimen {specimen})" if specimen else patient


def describe_reopening(keys: Sequence[CaseKey]) -> str:
    """For a question before the change."""
    names = listed([describe_key(key) for key in keys], 4)
    return f'That opens {counted(len(keys), "signed case")} again, as "Changed since signing": {names}.'


def describe_changed_cases(changes: Mapping[CaseKey, Change]) -> list[str]:
    warnings = []
    if len(changes) > 1:
        warnings.append(f"{len(changes):,} signed cases have changed, and are open again.")
    for key, change in changes.items():
        warning = f"{describe_key(key)} has changed since signing, and is open again: {change.words}."
        if change.new_images:
            warning += (
                " If that is a new specimen, give it a specimen id, under Assign patients or in the patients table. "
                "Otherwise a signer must amend the case."
            )
        else:
            warning += " A signer must amend the case, unless the change is taken back."
        warnings.append(warning)
    return warnings


class SignedCases:
    """Made before some work on a project, it can say afterwards which signed cases that work has changed."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._before = read_changed_cases(project)

    def warnings(self) -> list[str]:
        after = read_changed_cases(self._project)
        return describe_changed_cases({key: each for key, each in after.items() if each != self._before.get(key)})
