"""Prepares a results folder, screens into it, and says how it went."""

import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from cytoreview.analysis.scale import describe_estimates
from cytoreview.errors import UserError
from cytoreview.review.patients import describe_ids_that_look_alike
from cytoreview.review.pixel_sizes import describe_scale_spread
from cytoreview.review.scores import mismatch_warnings
from cytoreview.review.trust import DRAWN_MODEL, about_scores, describe_aspects, describe_other_threshold
from cytoreview.wording import counted, flag_hint, listed
from cytoreview.workflows.detection.detectors import named_detector
from cytoreview.workflows.importing.scales import describe_overridden
from cytoreview.workflows.models.library import copy_model
from cytoreview.workflows.screening import tables, tasks
from cytoreview.workflows.screening.features import keep_features, require_frozen_backbone
from cytoreview.workflows.screening.listing import Listing, list_files
from cytoreview.workflows.screening.records import SUMMARY, Result, ResultsFolder, Settings
from cytoreview.workflows.screening.running import Run
from cytoreview.workflows.screening.spec import ScreeningOutcome, ScreenRequest
from cytoreview.workflows.screening.workers import pool_of
from training.card import ModelCard
from training.events import Notice, Progress, Work
from training.model import Model


def screen(request: ScreenRequest) -> Work[ScreeningOutcome]:
    started = time.perf_counter()
    out = ResultsFolder(Path(request.out).resolve())
    outcome = ScreeningOutcome(str(out.folder / SUMMARY))
    yield Progress("Loading the model")
    card = Model.load(Path(request.model)).card
    if request.keep_features:
        require_frozen_backbone(card, Path(request.model))
    detector = named_detector(Path(request.detector) if request.detector else None)
    settings = Settings(
        model=card.uid,
        detector=detector.card.uid,
        mpp=request.mpp,
        sensitivity=request.sensitivity,
        nucleus_px=request.nucleus_px,
        threshold=request.threshold,
        measures_all=request.measure_all,
    )
    earlier = out.rows()
    if out.settings != settings and any(each.survey for each in earlier):
        raise UserError(f"{out.folder} holds results of {_difference(out.settings, settings)}. Choose another folder.")
    listing = yield from list_files(request, earlier, outcome)
    _refuse_to_overwrite(out, listing.images)
    if out.settings != settings:
        out.clear()
    copy_model(Path(request.model), out.model_path)
    detector.save(out.detector_path)
    out.start(settings)
    standing = _standing_rows(listing, earlier)
    out.keep_listing([*listing.images, *listing.unscreened, *listing.carried])
    out.settle(listing.outdated)
    if card.source.synthetic:
        yield Notice(DRAWN_MODEL)

    job = tasks.Job(str(out.folder), settings, request.device)
    run = Run(out, job, card, earlier=standing, wanted=listing.images)
    try:
        with pool_of(request.workers, request.scheduler) as (executor, capacity):
            yield from run.on(executor, capacity)
            if request.keep_features:
                screened = [run.results[each.path] for each in listing.images]
                outcome.problems += yield from keep_features(out, screened, executor, capacity)
    finally:
        tables.write_summary(out, run.results.values())
    results = [run.results[each.path] for each in listing.images]
    _count(outcome, results + [each for each in listing.unscreened if not each.skipped])
    outcome.resumed = run.resumed
    outcome.warnings += _about_the_rows(listing, list(run.results.values()))
    outcome.warnings += _about_the_scale(request, results)
    outcome.warnings += _about_the_results(card, results)
    outcome.warnings += describe_other_threshold(card, request.threshold)
    outcome.seconds = time.perf_counter() - started
    return outcome


def _difference(earlier: Settings | None, settings: Settings) -> str:
    if earlier and earlier.model != settings.model:
        return "another model"
    if earlier and earlier.detector != settings.detector:
        return "another detector, such as that of an earlier CytoReview"
    if earlier and earlier.measures_all != settings.measures_all:
        return f"a screening that measured other cells{flag_hint('--measure-all')}"
    return "other settings"


def _refuse_to_overwrite(out: ResultsFolder, images: Sequence[Result]) -> None:
    if out.is_started:
        return
    for name in (SUMMARY, *(each.table for each in images)):
        if (out.folder / name).exists():
            raise UserError(f"{out.folder} holds another file called {name}. Choose another folder.")


def _standing_rows(listing: Listing, earlier: Sequence[Result]) -> dict[str, Result]:
    """What the summary holds before any work is done, by path. A patient's row that has no file gets a number."""
    wanted = {each.path for each in listing.images}
    rows = [*(each for each in earlier if each.path in wanted), *listing.carried, *listing.unscreened]
    return {row.path or str(number): row for number, row in enumerate(rows)}


def _count(outcome: ScreeningOutcome, results: Sequence[Result]) -> None:
    outcome.images = len(results)
    outcome.failed = sum(bool(each.problem) for each in results)
    outcome.cells = sum(each.cells for each in results)
    outcome.flagged = sum(each.flagged or 0 for each in results)
    outcome.unfamiliar = sum(each.unfamiliar or 0 for each in results)
    outcome.not_judged = sum(each.is_not_judged for each in results)
    outcome.problems += [each.problem for each in results if each.problem]
    failed = [each for each in results if not each.survey]
    patients = list(dict.fromkeys(each.patient for each in failed if each.patient))
    if patients:
        outcome.warnings.append(
            f"Not screened, or only in part: {counted(len(patients), 'patient')} ({listed(patients, 10)}). That is no "
            "negative result."
        )


def _about_the_rows(listing: Listing, rows: Sequence[Result]) -> list[str]:
    warnings = describe_ids_that_look_alike(each.patient for each in rows if each.patient)
    if skipped := [each.name for each in listing.unscreened if each.skipped]:
        warnings.append(
            f"Skipped, because they are hidden or are not images: {listed(skipped)}. Each has a row in {SUMMARY}."
        )
    if left := [each.name for each in listing.carried if each.status not in ("screened", "skipped")]:
        warnings.append(f"{SUMMARY} also lists what an earlier run left unscreened: {listed(left)}.")
    if shared := tables.shared_pictures(rows):
        names = [f"{each.name} ({each.patient})" for each in rows if each.path in shared]
        warnings.append(
            f"The same picture is filed under different patients: {listed(names, 6)}. Find out whose it is: the "
            "other patient has not been screened."
        )
    return warnings


def _about_the_scale(request: ScreenRequest, results: Sequence[Result]) -> list[str]:
    surveys = {each.name: each.survey for each in results if each.survey}
    warnings = describe_scale_spread([each.mpp for each in surveys.values() if each.mpp])
    if request.mpp:
        stated = {name: each.stated_mpp for name, each in surveys.items() if each.stated_mpp}
        warnings += describe_overridden(stated, request.mpp)
    estimated = [each.typical for each in surveys.values() if each.mpp is None]
    if estimated and not request.nucleus_px:
        warnings.append(describe_estimates(estimated))
    return warnings


def _about_the_results(card: ModelCard, results: Sequence[Result]) -> list[str]:
    images = [tables.image_of(each.path, each.survey) for each in results if each.survey]
    warnings = list(mismatch_warnings(card, images)) + about_scores(card)
    if unlike := [each for each in results if each.unlike]:
        aspects = describe_aspects(sorted({aspect for each in unlike for aspect in each.unlike}))
        warnings.append(
            f"Some images are unlike the model's training images in {aspects}: {counted(len(unlike), 'image')}. Its "
            "scores may be wrong there."
        )
    if empty := sum(1 for each in results if each.survey and not each.cells):
        warnings.append(f"No cell was found on {counted(empty, 'image')}. That is no negative result.")
    if not_measured := sum(each.not_measured or 0 for each in results):
        warnings.append(
            f"Scored, but not measured: {counted(not_measured, 'epithelial cell')}. On a slide, only the most "
            "suspicious cells and a sample of the rest are measured. The window measures any other when you look at "
            f"it, or a screening into another folder can measure all{flag_hint('--measure-all')}."
        )
    for reason, count in Counter(each.cpu_reason for each in results if each.cpu_reason).items():
        warnings.append(f"The CPU scored {counted(count, 'image')}, which is slower. {reason}")
    return warnings
