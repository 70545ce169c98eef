"""The demo's invented cases, and the pictures of them."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import msgspec
from PIL import Image

from cytoreview.project.details import Specimen, SpecimenType
from cytoreview.synthetic import Finding, SyntheticField, make_specimen, make_urine_field
from training.events import Progress, Work
from training.io.atomic import replacing

PRACTICE_SPECIMEN = make_specimen("SYNTH-PRACTICE", "high-grade")

_PRACTICE_FIELDS = 3
_JPEG_QUALITY = 93
_FINDINGS: tuple[Finding, ...] = ("high-grade", "inflamed", "atypical", "clean")
_SPECIMEN_TYPES: tuple[SpecimenType, ...] = ("voided", "voided", "voided", "washing", "voided", "catheterised")
_HISTORIES = ("Surveillance after resection of a bladder tumour.", "Dysuria and frequency.", "Microscopic haematuria.")
_ONE_UNREAD_IN = 7


class DemoPlan(msgspec.Struct, frozen=True):
    """Of 30 patients 26 are labelled, which leaves the 5 that an honest test needs."""

    patients: int = 30
    fields_each: int = 2
    width: int = 1280
    height: int = 960
    with_model: bool = True


@dataclass(frozen=True)
class DemoCase:
    """`earlier` are the patient's other specimens by their ids, which are known only by their reports."""

    patient: str
    specimen: str
    finding: Finding
    is_labelled: bool
    details: Specimen
    earlier: dict[str, Specimen]


def demo_case(index: int, plan: DemoPlan) -> DemoCase:
    """The first are left unread, so that the window opens on something to label."""
    unread = max(plan.patients // _ONE_UNREAD_IN, 1)
    is_labelled = index >= unread
    turn = index - unread if is_labelled else index  # so that even a small demo has high-grade cells to learn from
    collected = date.today() - timedelta(days=1 + index // 6)  # the worklist shows how long each has waited
    details = Specimen(
        accession=f"DEMO-{2000 - 13 * index}",
        collected=collected,
        specimen_type=_SPECIMEN_TYPES[index % len(_SPECIMEN_TYPES)],
        volume_ml=30 + 10 * (index % 4),
        history=_HISTORIES[index % len(_HISTORIES)],
    )
    earlier = {}
    if index == 0:
        earlier["urine 1"] = Specimen("DEMO-0412", collected - timedelta(weeks=52), "voided", reported="nhguc")
        earlier["urine 2"] = Specimen("DEMO-1187", collected - timedelta(weeks=26), "voided", reported="auc")
    return DemoCase(
        patient=f"SYNTH-{index + 1:02d}",
        specimen=f"urine {len(earlier) + 1}",
        finding=_FINDINGS[turn % len(_FINDINGS)],
        is_labelled=is_labelled,
        details=details,
        earlier=earlier,
    )


def images_folder(folder: Path) -> Path:
    return folder / "images"


def draw_fields(folder: Path, case: DemoCase, plan: DemoPlan) -> dict[Path, SyntheticField]:
    specimen = make_specimen(case.patient, case.finding)
    fields = {}
    for number in range(1, plan.fields_each + 1):
        path = images_folder(folder) / f"{case.patient}_field{number}.jpg"
        fields[path] = make_urine_field(specimen, number, plan.width, plan.height)
        _save(fields[path], path)
    return fields


def has_practice_fields(folder: Path) -> bool:
    return all(path.exists() for path in _practice_paths(folder).values())


def draw_practice_fields(folder: Path) -> Work[None]:
    """Of one more patient, for the user to import."""
    for number, path in _practice_paths(folder).items():
        if not path.exists():
            yield Progress("Drawing practice fields", number - 1, _PRACTICE_FIELDS)
            _save(make_urine_field(PRACTICE_SPECIMEN, number), path)


def _practice_paths(folder: Path) -> dict[int, Path]:
    return {number: folder / "practice" / f"field{number}.jpg" for number in range(1, _PRACTICE_FIELDS + 1)}


def _save(field: SyntheticField, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as draft:
        Image.fromarray(field.pixels).save(draft, "JPEG", quality=_JPEG_QUALITY)
