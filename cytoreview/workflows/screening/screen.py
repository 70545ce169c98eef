"""Hands out the images and their blocks, and keeps what comes back. Only this process writes."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from cytoreview.errors import UserError, explain
from cytoreview.imaging.scanner_slide import SLIDE_SUFFIXES
from cytoreview.wording import counted
from cytoreview.workflows.detectors import named_detector
from cytoreview.workflows.models import copy_model
from cytoreview.workflows.outcomes import ScreeningOutcome, ScreenRequest
from cytoreview.workflows.scores import mismatch_warnings
from cytoreview.workflows.screening import tables, tasks
from cytoreview.workflows.screening.listing import list_images
from cytoreview.workflows.screening.records import SUMMARY, Block, Result, ResultsFolder, Settings, Survey
from cytoreview.workflows.screening.workers import pool_of
from training.card import ModelCard
from training.events import Notice, Progress, Work
from training.model import Model

_SAMPLED_FIELDS = 5
_SECONDS_BETWEEN_SUMMARIES = 60
_STEPS = 1000  # of the progress, for one image

_Task = tuple[Callable[[], Any], Callable[["Future[Any]"], None]]  # what a worker runs, and what then happens here


def screen(request: ScreenRequest) -> Work[ScreeningOutcome]:
    started, out = time.perf_counter(), ResultsFolder(Path(request.out).resolve())
    outcome = ScreeningOutcome(str(out.folder / SUMMARY))
    yield Progress("Loading the model")
    card, detector = (
        Model.load(Path(request.model)).card,
        named_detector(Path(request.detector) if request.detector else None),
    )
    settings = Settings(card.uid, detector.card.uid, request.mpp, request.sensitivity, request.nucleus_px)
    earlier = {each.path: each for each in out.results()}
    if out.settings != settings and any(each.survey for each in earlier.values()):
        raise UserError(f"{out.folder} holds results of another model or of other settings. Choose another folder.")
    wanted = yield from list_images(request, earlier, outcome)
    if not out.is_started and (
        theirs := [name for name in (SUMMARY, *(e.table for e in wanted)) if (out.folder / name).exists()]
    ):
        raise UserError(f"{out.folder} holds another file called {theirs[0]}. Choose another folder.")
    if out.settings != settings:
        out.clear()
    copy_model(Path(request.model), out.model_path)
    detector.save(out.detector_path)
    out.start(settings)
    if card.source.synthetic:
        yield Notice("This model learnt from synthetic cells. Its probabilities mean nothing on real ones.")

    run = _Run(out, tasks.Job(str(out.folder), settings, request.device), card, earlier, wanted)
    try:
        with pool_of(request.workers, request.scheduler) as (executor, capacity):
            yield from run.on(executor, capacity)
    finally:
        tables.write_summary(out, run.results.values())
    results = [run.results[each.path] for each in wanted]
    images = [tables.image_of(each.path, each.survey) for each in results if each.survey]
    outcome.images, outcome.resumed, outcome.failed = (
        len(results),
        run.resumed,
        sum(bool(each.problem) for each in results),
    )
    outcome.cells, outcome.flagged = sum(each.cells for each in results), sum(each.flagged or 0 for each in results)
    outcome.problems += [each.problem for each in results if each.problem]
    outcome.warnings += mismatch_warnings(card, images)
    if unscaled := sum(each.mpp is None for each in images) * (not request.nucleus_px):
        outcome.warnings.append(
            f"The scale of {counted(unscaled, 'image')} was estimated. If you know it, give it (--mpp)."
        )
    if unlike := sum(bool(each.survey and each.survey.unlike) for each in results):
        outcome.warnings.append(
            f"Unlike the model's training images in stain, scale or focus: {counted(unlike, 'image')}."
        )
    if empty := sum(bool(each.survey) and not each.cells for each in results):
        outcome.warnings.append(f"No cell was found on {counted(empty, 'image')}. That is no negative result.")
    outcome.seconds = time.perf_counter() - started
    return outcome


@dataclass
class _Run:
    out: ResultsFolder
    job: tasks.Job
    card: ModelCard
    earlier: dict[str, Result]
    wanted: list[Result]
    resumed: int = 0
    _ready: deque[_Task] = field(default_factory=deque)
    _missing: dict[str, set[int]] = field(default_factory=dict)  # the blocks of each slide that is under way
    _done: float = 0.0

    def __post_init__(self) -> None:
        self.results = {**self.earlier, **{each.path: each for each in self.wanted}}

    def on(self, executor: Executor, capacity: Callable[[], int]) -> Work[None]:
        """Few tasks are out at a time, so memory does not grow with the archive, and slides finish in turn."""
        running: dict[Future[Any], Callable[[Future[Any]], None]] = {}
        starts, summarised, slots, asked = self._starts(), -float("inf"), 0, -float("inf")
        while True:
            if time.monotonic() - asked > 5:
                slots, asked = capacity(), time.monotonic()
            if time.monotonic() - summarised > _SECONDS_BETWEEN_SUMMARIES:
                tables.write_summary(self.out, self.results.values())
                summarised = time.monotonic()
            while len(running) < 2 * max(slots, 1) and (
                task := self._ready.popleft() if self._ready else next(starts, None)
            ):
                running[executor.submit(task[0])] = task[1]
            if not running:
                return
            yield Progress(
                "Screening" if slots else "Waiting for a worker", round(self._done * _STEPS), len(self.wanted) * _STEPS
            )
            for future in wait(running, 0.5, FIRST_COMPLETED).done:
                running.pop(future)(future)

    def _starts(self) -> Iterator[_Task]:
        folders, settings = defaultdict(list), self.job.settings
        for each in self.wanted:
            folders[Path(each.path).parent].append(each)
        for members in folders.values():
            fields = [each.path for each in members if Path(each.path).suffix.lower() not in SLIDE_SUFFIXES]
            if len(fields) < 2 or settings.mpp or settings.nucleus_px:
                yield from (self._survey(each, {}) for each in members)
            else:
                some = fields[:: max(len(fields) // _SAMPLED_FIELDS, 1)][:_SAMPLED_FIELDS]
                yield partial(tasks.guess_scales, self.job, some), partial(self._guessed, members)

    def _guessed(self, members: list[Result], future: "Future[tasks.Guesses]") -> None:
        guesses = {} if future.exception() else future.result()
        self._ready += [self._survey(each, guesses) for each in members]

    def _survey(self, image: Result, guesses: tasks.Guesses) -> _Task:
        before = self.earlier.get(image.path)
        finished = before.survey.file_hash if before and before.survey and not before.problem else ""
        return partial(tasks.survey_image, self.job, image.path, guesses, finished), partial(
            self._surveyed, image, guesses
        )

    def _surveyed(
        self, image: Result, guesses: tasks.Guesses, future: "Future[tuple[Survey, Block | None] | None]"
    ) -> None:
        if error := future.exception():
            self._fail(image, error)
            self._done += 1
        elif (answer := future.result()) is None:
            self._take_over(image, guesses)
        elif answer[1]:
            self._finish(image, answer[0], [answer[1]])
            self._done += 1
        else:
            survey = answer[0]
            kept = (self.out.block(image.path, survey, number) for number in range(survey.blocks))
            missing = self._missing[image.path] = {number for number, block in enumerate(kept) if block is None}
            self._done += 1 - len(missing) / survey.blocks
            self._ready.extendleft(
                (
                    partial(tasks.screen_block, self.job, image.path, survey, number),
                    partial(self._screened, image, survey, number),
                )
                for number in sorted(missing, reverse=True)
            )
            self._finish_if_whole(image, survey)

    def _take_over(self, image: Result, guesses: tasks.Guesses) -> None:
        """An earlier run finished it. Its table is written again only if that is gone, or the patient has changed."""
        before = self.earlier.pop(image.path)
        is_same = (before.patient, before.specimen) == (image.patient, image.specimen)
        if is_same and (self.out.folder / before.table).is_file():
            self.results[image.path] = before
        elif before.survey and (cells := self.out.cells(image.path)):
            self._finish(image, before.survey, [cells])
        else:
            self._ready.append(self._survey(image, guesses))
            return
        self._done, self.resumed = self._done + 1, self.resumed + 1

    def _screened(self, image: Result, survey: Survey, number: int, future: "Future[Block]") -> None:
        self._done += 1 / survey.blocks
        if error := future.exception():
            self._fail(image, error)
        else:
            self.out.keep_block(image.path, survey, number, future.result())
            self._missing[image.path].discard(number)
            self._finish_if_whole(image, survey)

    def _finish_if_whole(self, image: Result, survey: Survey) -> None:
        if not self._missing[image.path]:
            del self._missing[image.path]
            blocks = [block for number in range(survey.blocks) if (block := self.out.block(image.path, survey, number))]
            if len(blocks) < survey.blocks:
                self._fail(
                    image,
                    UserError(f"Part of the work on {image.path} vanished from {self.out.folder}. Screen it again."),
                )
            else:
                self._finish(image, survey, blocks)

    def _finish(self, image: Result, survey: Survey, blocks: list[Block]) -> None:
        cells = tables.joined(blocks, survey)
        self.out.keep_cells(image.path, cells)
        self.results[image.path] = tables.write_results(self.out, image, survey, cells, self.card)
        self.out.keep(self.results[image.path])
        self.out.drop_blocks(image.path)

    def _fail(self, image: Result, error: BaseException) -> None:
        problem = explain(error)
        if type(error).__name__ == "KilledWorker":
            problem = "it stopped several workers, perhaps for lack of memory. Screen it again, with fewer workers."
        elif isinstance(error, ImportError):
            problem = f"a worker lacks a library ({error}). Install the same CytoReview on every worker."
        self.results[image.path] = replace(
            image, problem=problem if image.path in problem else f"{image.path}: {problem}"
        )
        if (
            image.path not in self.earlier or self.earlier[image.path].survey is None
        ):  # a drive that is away costs no result
            self.out.keep(self.results[image.path])
