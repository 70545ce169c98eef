"""Gathers a validation: the cases, the model's scores, and exactly what was tested."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cytoreview import __version__
from cytoreview.errors import UserError
from cytoreview.project.cases import CaseKey, CaseRecord
from cytoreview.project.model_lock import ModelLock, file_checksum
from cytoreview.project.records import Settings, StoredModel
from cytoreview.project.report_style import ReportStyle
from cytoreview.project.snapshot import Snapshot
from cytoreview.project.storage.database import now
from cytoreview.project.storage.signer_rows import Validated
from cytoreview.project.store import Project
from cytoreview.review.cases.probability import case_probability_of
from cytoreview.review.cases.worklist import worklist
from cytoreview.review.outcome_text import has_shortcut
from cytoreview.review.paris_rules import rules_file
from cytoreview.review.scores import Scores, ScoreTable, mismatch_warnings
from cytoreview.review.validation.cases import entries_of, patients_seen, ties_to_training
from cytoreview.review.validation.text import describe_in_short, limits_of
from cytoreview.review.validation.validation import PROBABILITY, SUSPICION, USUAL_SENSITIVITY, Validation
from cytoreview.wording import counted, listed, local_time, threshold_percent
from cytoreview.workflows.detection.detectors import detector_file
from cytoreview.workflows.models.library import find_model
from training.card import ModelCard
from training.errors import TrainingError
from training.events import Progress, Work
from training.seen import picture_digest


@dataclass(frozen=True)
class Request:
    model: int | None = None  # its number in the project's list. None for the one in use.
    threshold: float | None = None
    sensitivity: float = USUAL_SENSITIVITY


@dataclass(frozen=True)
class Stored:
    """What a validation needs of the store. The rest of the work can then run on any thread."""

    cache_folder: Path
    snapshot: Snapshot
    records: Mapping[CaseKey, CaseRecord]
    removed: Mapping[str, str | None]
    model: StoredModel
    lock: ModelLock | None
    detector: str  # in words
    rules: str
    style: ReportStyle

    @classmethod
    def read(cls, project: Project, request: Request) -> "Stored":
        snapshot = project.snapshot()
        model = snapshot.model_in_use if request.model is None else find_model(project, request.model)
        if model is None:
            raise UserError(f"{project.folder} has no model to validate. Train one, or load a model file.")
        rules = rules_file(project.folder)
        whose = "The project's own" if rules.parent == project.folder else "The standard"
        return cls(
            cache_folder=project.cache_folder,
            snapshot=snapshot,
            records=project.cases.records(),
            removed=project.removed_pictures(),
            model=model,
            lock=project.model_lock(),
            detector=_describe_detector(project),
            rules=f"{whose} {rules.name}, SHA-256 {file_checksum(rules)}",
            style=project.report_style(),
        )


@dataclass(frozen=True)
class ValidationReport:
    validation: Validation
    model: StoredModel
    lock: ModelLock | None  # on this model, or on another
    validated: Validated  # as a lock would record it
    tested: dict[str, str]  # by heading
    limits: list[str]  # the weightiest first
    style: ReportStyle
    time: str


def validate(stored: Stored, request: Request) -> Work[ValidationReport]:
    """It changes nothing in the project but its cache."""
    # Here, since they are slow to load, and the window imports this module on its own thread.
    from cytoreview.workflows.models.copies import FoundCopies, find_copies
    from cytoreview.workflows.models.domain_shift import check_images

    yield Progress("Reading the scores")
    snapshot = stored.snapshot
    settings = snapshot.settings
    scores = Scores(stored.model, settings.prevalence)
    card = scores.card
    if card.classes.positive is None:
        raise UserError(
            f"Model {stored.model.id} tells apart {listed(card.classes.names, 10)}, and none of those stands for a "
            "positive case. Validate a model with two classes, or with a class called abnormal."
        )
    scale = PROBABILITY if case_probability_of(card) else SUSPICION
    if request.threshold is not None and request.threshold > scale.top:
        raise UserError(f"This model's {scale.name} runs from 0 to {scale.top:g}. Give a threshold in that range.")
    table = ScoreTable(scores, snapshot)
    seen = patients_seen(card, snapshot, stored.removed)
    followed = [case for case in worklist(snapshot, None, stored.records) if case.specimen.outcome]
    new_patients = {image.group for case in followed for image in case.images} - seen
    candidates = [image for image in snapshot.images.values() if image.group in new_patients]
    seen_images = [image for image in snapshot.images.values() if image.group in seen]
    copies = FoundCopies([], [])
    if candidates and seen_images:
        copies = yield from find_copies(stored.cache_folder, seen_images + candidates)
    checks = yield from check_images(stored.cache_folder, card, candidates)

    yield Progress("Working out the figures")
    cases = worklist(snapshot, table, stored.records, checks)
    ties = ties_to_training(snapshot, seen, copies.sets)
    entries = entries_of(snapshot, table, cases, ties, by_probability=scale is PROBABILITY)
    validation = Validation.of(entries, scale, request.threshold, request.sensitivity)
    validated = Validated(
        model=card.uid,
        checksum=file_checksum(stored.model.path),
        summary=describe_in_short(validation),
        detector=settings.detector,
        threshold=settings.threshold,
        prevalence=settings.prevalence,
    )
    limits = [*_changes_since_locking(stored.lock, validated), *_doubts_of_independence(stored, card)]
    limits += limits_of(validation)
    if card.outcomes and has_shortcut(card.outcomes):
        limits.append(
            "In this model's training cases, background and stain alone predicted the outcome. If these cases come "
            "from the same archive, they share that shortcut, and the figures are too good."
        )
    if unread := {image.id for image in copies.unchecked} | checks.unreadable:
        limits.append(
            f"{counted(len(unread), 'image')} could not be read, and so not checked for focus, or for being a copy."
        )
    if card.source.synthetic or settings.synthetic:
        limits.insert(0, "The model or the cases are synthetic. These figures say nothing about real specimens.")
    limits += mismatch_warnings(card, candidates)
    tested = _tested(stored, scores, validated)
    return ValidationReport(validation, stored.model, stored.lock, validated, tested, limits, stored.style, now())


def _doubts_of_independence(stored: Stored, card: ModelCard) -> list[str]:
    """Where it cannot be known that the model has never seen a counted patient."""
    doubts = []
    if card.trained_on is None and not stored.model.test_results_path.exists():
        doubts.append(
            "It cannot be known whether this model trained on these cases: it came as a file with no record of its "
            "training images. This project's training and validation patients are left out. Confirm with whoever "
            "trained it that the others are new to it."
        )
    pictures = [*stored.removed, *(image.pixel_hash for image in stored.snapshot.images.values())]
    if elsewhere := {*(card.trained_on or ()), *card.calibrated_on} - set(map(picture_digest, pictures)):
        doubts.append(
            f"The model learnt from {counted(len(elsewhere), 'image')} that this project does not hold. It cannot be "
            "known whether their patients have other specimens here, since a model holds no patient id. Confirm that "
            "they have none."
        )
    if stored.snapshot.settings.detector:
        doubts.append("The detector is the project's own, and may have been adapted on some of these cases.")
    return doubts


def _changes_since_locking(lock: ModelLock | None, today: Validated) -> list[str]:
    if lock is None or lock.validated.model != today.model:
        return []
    titles = {
        "checksum": "model's file",
        "detector": "detector",
        "threshold": "cell threshold",
        "prevalence": "prevalence",
    }
    changed = [
        f"the {title}" for name, title in titles.items() if getattr(lock.validated, name) != getattr(today, name)
    ]
    if not changed:
        return []
    return [f"Changed since the model was locked: {listed(changed)}. What is in use is no longer what was validated."]


def _describe_detector(project: Project) -> str:
    try:
        card = detector_file(project).card
    except TrainingError:
        return f"The project's own, {project.settings().detector}, whose file cannot be read"
    whose = "The project's own" if project.settings().detector else "The standard one"
    return f"{whose}, {card.uid}. It is the one in use today: which detector found each cell is not recorded."


def _tested(stored: Stored, scores: Scores, validated: Validated) -> dict[str, str]:
    card = scores.card
    kinds = [card.recipe.preset, "learnt from outcomes" if card.outcomes else "learnt from labelled cells"]
    if card.cascade:
        kinds.append("with a cascade")
    if card.recalibration:
        kinds.append("recalibrated")
    state = "In use" if stored.model.in_use else "Not in use"
    if stored.model.is_locked and stored.lock:
        state += f", and locked by {stored.lock.signer} on {local_time(stored.lock.time)}"
    return {
        "Model": f"Number {stored.model.id} ({', '.join(kinds)}), made on {local_time(card.created)}. {state}.",
        "Model's id": card.uid,
        "Model's file": f"SHA-256 {validated.checksum}",
        "Settings": _describe_settings(scores, stored.snapshot.settings),
        "Detector": stored.detector,
        "Paris rules": stored.rules,
        "Version": f"CytoReview {__version__}",
    }


def _describe_settings(scores: Scores, settings: Settings) -> str:
    whose = "as a user has set" if settings.threshold else "the model's own threshold"
    words = f"Cells are flagged from {threshold_percent(scores.threshold_in(settings))}, {whose}."
    if scores.prevalence:
        words += f" Their probabilities are corrected to a prevalence of {scores.prevalence:.1%}."
    return words
