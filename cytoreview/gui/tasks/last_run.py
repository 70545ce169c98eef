"""How a job ended, in the window's words. A job is called finished only if it said so itself, and had no problems."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic

from cytoreview.wording import counted
from cytoreview.workflows.jobs.job import Failure, Job, OutcomeT

_UNCHANGED = "Your labels and the last model are as they were."
_MODEL_SAVED = "It had already saved a model. The list of models shows which one is in use."
_MOST_PROBLEMS = 4


@dataclass(frozen=True)
class LastRun(Generic[OutcomeT]):
    headline: str
    details: tuple[str, ...] = ()
    failed: bool = False  # wholly or in part
    needs_weights: bool = False
    is_news: bool = False  # the details are shown nowhere else
    outcome: OutcomeT | None = None  # None if the job failed wholly, or was cancelled

    @property
    def line(self) -> str:
        """For the status bar."""
        return " ".join([self.headline.rstrip(".") + ".", *self.details[:1]])


def describe_outcome(job: Job[Any, OutcomeT], outcome: OutcomeT, notices: Sequence[str]) -> LastRun[OutcomeT]:
    summary = outcome.describe()
    details = tuple(summary.details)
    if summary.is_news:
        details += tuple(each for each in notices if each not in details)
    if not summary.problems:
        headline = summary.headline or f"{job.title} finished"
        return LastRun(headline, details, is_news=summary.is_news, outcome=outcome)
    headline = ". ".join(filter(None, [f"{job.title} partly failed", summary.headline]))
    details = (*_first_problems(summary.problems), *details)
    return LastRun(headline, details, failed=True, is_news=summary.is_news, outcome=outcome)


def describe_interruption(job: Job[Any, Any], failure: Failure | None, *, has_new_model: bool) -> LastRun[Any]:
    """`failure` is None for a job that was cancelled. `has_new_model` says whether one was listed while it ran."""
    has_saved_a_model = job.saves == "a model" and has_new_model
    if failure:
        details = (failure.text, _MODEL_SAVED if has_saved_a_model else _UNCHANGED)
        return LastRun(f"{job.title} failed", details, failed=True, needs_weights=failure.needs_weights)
    if has_saved_a_model:
        return LastRun(f"{job.title} was stopped. {_MODEL_SAVED}")
    if job.saves == "as it goes":
        return LastRun(f"{job.title} was stopped. What it had already saved is kept")
    return LastRun(f"{job.title} was cancelled. {_UNCHANGED}")


def _first_problems(problems: Sequence[str]) -> tuple[str, ...]:
    """As many as a message has room for, and how many more there are."""
    shown = tuple(problems[:_MOST_PROBLEMS])
    if len(problems) > _MOST_PROBLEMS:
        return (*shown, f"And {counted(len(problems) - _MOST_PROBLEMS, 'more problem')}.")
    return shown
