"""Checks that a project's store, signatures, images and models are as they were saved."""

import hashlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open

from cytoreview.errors import UserError
from cytoreview.project import chain
from cytoreview.project.cases import CaseKey, CaseRecord
from cytoreview.project.copies.other_stores import describe_conflicted_copies, open_draft_of
from cytoreview.project.predictions import Predictions
from cytoreview.project.records import Image, StoredModel
from cytoreview.project.signers import describe_reset
from cytoreview.project.storage.backups import contents_of, list_backups
from cytoreview.project.storage.sqlite_copy import verify
from cytoreview.project.storage.sqlite_errors import DamagedStoreError
from cytoreview.project.store import DATABASE_NAME, Project, is_project, project_folder
from cytoreview.review.cases.signed import describe_key
from cytoreview.wording import counted
from cytoreview.workflows.common.images import load_image, read_ahead, true_file
from training.card import damaged_model, read_card
from training.detector.file import read_detector
from training.errors import TrainingError
from training.events import Progress, Work
from training.stats.evaluation import Results


@dataclass
class CheckReport:
    """The counts are of what was found sound."""

    store_is_sound: bool = False
    images: int = 0
    models: int = 0
    backups: int = 0
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    conflicted_copies: int = 0  # of the store, with work that the project lacks
    signatures: int = 0  # signings, amendments and further readings
    broken_signatures: list[str] = field(default_factory=list)  # those of the problems that the chain shows

    @property
    def summary(self) -> str:
        backups = f"The project has {counted(self.backups, 'backup')}."
        if not self.store_is_sound:
            return f"The file of labels is damaged or missing. {backups}"
        files = f"{counted(self.images, 'image')} and {counted(self.models, 'model')}"
        if self.broken_signatures:
            sentences = [f"The record of signatures has been altered or damaged. {files} are sound."]
        elif self.conflicted_copies:
            sentences = [f"Some of the project's work is in a conflicted copy, and must be merged. {files} are sound."]
        else:
            sentences = [f"The labels, {files} are intact."]
        if self.signatures and not self.broken_signatures:
            sentences.append("The record of signatures is intact.")
        if damaged := len(self.problems) - self.conflicted_copies - len(self.broken_signatures):
            sentences.append(f"Missing or damaged: {counted(damaged, 'file')}.")
        return " ".join([*sentences, backups])


def check_project(folder: Path) -> Work[CheckReport]:
    folder = project_folder(folder)
    report = CheckReport()
    yield Progress("Checking the labels")
    for backup in list_backups(folder):
        if contents_of(backup).problem:
            report.warnings.append(f"The backup {backup.path} cannot be read.")
        else:
            report.backups += 1
    try:
        if is_project(folder):
            verify(folder / DATABASE_NAME, thorough=True)
        with Project(folder, upgrade=False) as project:
            snapshot = project.snapshot()  # reading every value shows damage that SQLite cannot see
            records = project.cases.records()
            project.notebook()
            unmerged, merged = describe_conflicted_copies(project)
            lost_reports = _lost_reports(project, records)
            report.warnings += map(describe_reset, project.signers.read().resets_asked.values())
            _check_chain(project, report)
    except DamagedStoreError as error:
        report.problems.append(str(error))
        with suppress(UserError), open_draft_of(folder / DATABASE_NAME) as project:  # the damage may be to a signing
            _check_chain(project, report)
        return report
    report.store_is_sound = True
    report.conflicted_copies = len(unmerged)
    report.problems += unmerged + lost_reports
    report.warnings += merged
    yield from _check_images(snapshot.images.values(), report)
    yield from _check_models(snapshot.models, report)
    if snapshot.settings.detector:
        try:
            read_detector(project.detector_path(snapshot.settings.detector))
        except TrainingError as error:
            report.problems.append(str(error))
    return report


def _check_chain(project: Project, report: CheckReport) -> None:
    found = chain.verify(project.database)
    report.signatures = found.sound
    report.broken_signatures = [chain.describe_fault(key, fault) for key, fault in found.faults.items()]
    if found.has_lost_its_end:
        report.broken_signatures.append(
            "The end of the record of signatures is missing, so the latest signings may be missing. Restore a backup."
        )
    report.problems += report.broken_signatures


def _check_images(images: Collection[Image], report: CheckReport) -> Work[None]:
    for done, result in enumerate(read_ahead(sound_file, images)):
        yield Progress("Checking the images", done, len(images))
        if isinstance(result, UserError):
            report.problems.append(str(result))
        else:
            report.images += 1


def _check_models(models: Collection[StoredModel], report: CheckReport) -> Work[None]:
    for done, model in enumerate(models):
        yield Progress("Checking the models", done, len(models))
        if problem := model_problem(model):
            report.problems.append(problem)
            continue
        report.models += 1
        if model.predictions_path.exists() and not len(Predictions.load(model.predictions_path).cells):
            report.warnings.append(f"{model.predictions_path} holds no scores that can be read. Score the cells again.")


def _lost_reports(project: Project, records: Mapping[CaseKey, CaseRecord]) -> list[str]:
    problems = []
    for key, record in records.items():
        for signing in record.signings:
            try:
                project.cases.report(signing)
            except UserError as error:
                problems.append(f"{describe_key(key)}: {error}")
                continue
            if signing.report_checksum:
                problems += [
                    f"{describe_key(key)}: {each}" for each in project.reports.altered(signing.report_checksum)
                ]
    return problems


def sound_file(image: Image) -> Path:
    """The image's file. Raises `UserError` if that is missing or has changed."""
    file = true_file(image)
    if image.layout.is_slide:  # whose hash says nothing of its other files
        load_image(image)
    return file


def model_problem(model: StoredModel) -> str | None:
    try:
        read_card(model.path)
        if not _matches_its_checksum(model.path):
            raise damaged_model(model.path)
        if model.test_results_path.exists():  # a model that came as a file has none
            Results.load(model.test_results_path)
    except TrainingError as error:
        return f"{error} Once another model is in use, delete model {model.id} from the list of models."
    return None


def _matches_its_checksum(path: Path) -> bool:
    """The sum of `training.io.checksum`, from arrays, so that a check needs no torch."""
    try:
        with safe_open(path, "np") as file:
            digest = hashlib.sha256()
            for name in sorted(file.keys()):
                digest.update(name.encode() + hashlib.sha256(file.get_tensor(name).tobytes()).digest())
            return bool(digest.hexdigest() == file.metadata().get("sha256"))
    except (OSError, SafetensorError, ValueError, TypeError):
        return False
