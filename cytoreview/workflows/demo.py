"""Builds a project of synthetic urine in two parts: enough to look at, and then the rest with a trained model."""

from pathlib import Path

import msgspec

from cytoreview.errors import UserError
from cytoreview.project.store import Project, is_project
from cytoreview.workflows.jobs.job import Done
from cytoreview.workflows.maintenance.demo_cases import DemoPlan, draw_practice_fields, has_practice_fields
from cytoreview.workflows.maintenance.demo_intake import add_cases
from cytoreview.workflows.maintenance.spec import DemoOutcome, DemoRequest, FinishDemoRequest, demo_plan_path
from cytoreview.workflows.models.spec import TrainRequest
from training.errors import WeightsUnavailableError
from training.events import Notice, Work
from training.io.atomic import replacing
from training.recipe import make_recipe

_WHOLE_DEMO = DemoPlan()
_FIRST_CASES = 1


def demo_job(request: DemoRequest) -> Work[Done]:
    yield from start_demo(Path(request.folder))
    return Done()


def make_demo(
    folder: Path,
    patients: int = _WHOLE_DEMO.patients,
    fields_each: int = _WHOLE_DEMO.fields_each,
    width: int = _WHOLE_DEMO.width,
    height: int = _WHOLE_DEMO.height,
    *,
    with_model: bool = True,
) -> Work[DemoOutcome]:
    """Both parts. The practice fields are the same whatever the sizes."""
    yield from start_demo(folder, DemoPlan(patients, fields_each, width, height, with_model))
    with Project(folder) as project:
        return (yield from finish_demo(project, FinishDemoRequest()))


def start_demo(folder: Path, plan: DemoPlan = _WHOLE_DEMO) -> Work[None]:
    """A demo that is already there is kept, with whatever its user has done to it."""
    with Project(folder) if is_project(folder) else Project.create(folder, synthetic=True) as project:
        if not project.settings().synthetic:
            raise UserError(f"{folder} holds a real project. Choose another folder for the demo.")
        if not demo_plan_path(project.folder).exists():
            _note_what_is_missing(project, plan)
        if unfinished := _read_plan(project):
            yield from add_cases(project, unfinished, min(_FIRST_CASES, unfinished.patients))


def finish_demo(project: Project, request: FinishDemoRequest) -> Work[DemoOutcome]:
    """It may be stopped at any point, and goes on from there the next time."""
    plan = _read_plan(project)
    if plan is None:
        return DemoOutcome()
    yield from draw_practice_fields(project.folder)
    yield from add_cases(project, plan, plan.patients)
    outcome = DemoOutcome()
    if _has_a_model(project):  # which its user may have trained meanwhile
        outcome = yield from _score_the_rest(project)
    elif plan.with_model:
        outcome = yield from _train(project)
    demo_plan_path(project.folder).unlink(missing_ok=True)
    return outcome


def _has_a_model(project: Project) -> bool:
    return any(model.in_use for model in project.models())


def _note_what_is_missing(project: Project, plan: DemoPlan) -> None:
    has_cases = bool(project.images()) or project.count_edits("demo") > 0
    if has_cases and _has_a_model(project) and has_practice_fields(project.folder):
        return
    if has_cases:  # all of them, or those of an earlier release's demo
        plan = msgspec.structs.replace(plan, patients=0)
    with replacing(demo_plan_path(project.folder)) as draft:
        draft.write_bytes(msgspec.json.encode(plan))


def _read_plan(project: Project) -> DemoPlan | None:
    path = demo_plan_path(project.folder)
    if not path.exists():
        return None
    try:
        return msgspec.json.decode(path.read_bytes(), type=DemoPlan)
    except msgspec.DecodeError as error:
        raise UserError(f"{path} is damaged: {error}. Delete it, and open the demo again.") from error


def _score_the_rest(project: Project) -> Work[DemoOutcome]:
    from cytoreview.workflows.models.predict import predict

    scoring = yield from predict(project, only_unscored=True)
    return DemoOutcome(problems=tuple(scoring.problems))


def _train(project: Project) -> Work[DemoOutcome]:
    from cytoreview.workflows.models.train import train

    try:
        trained = yield from train(project, TrainRequest(make_recipe("quick")))
    except WeightsUnavailableError as error:
        yield Notice(f"{error.cause} So the demo trains a small network from scratch.")
        trained = yield from train(project, TrainRequest(make_recipe("paper", width=0.125, epochs=10, input_size=64)))
        return DemoOutcome(is_from_scratch=True, problems=tuple(trained.scoring.problems))
    return DemoOutcome(problems=tuple(trained.scoring.problems))
