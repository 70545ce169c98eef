"""What a job is: long work that the window runs in a child process, and a command in its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, Protocol, TypeVar


@dataclass(frozen=True)
class Summary:
    """An outcome in words."""

    headline: str
    details: Sequence[str] = ()
    problems: Sequence[str] = ()  # with any, the job has partly failed
    is_news: bool = False  # the details are shown nowhere else, so they get a dialog


class Outcome(Protocol):
    def describe(self) -> Summary: ...


RequestT = TypeVar("RequestT")
OutcomeT = TypeVar("OutcomeT", bound=Outcome)


@dataclass(frozen=True)
class Job(Generic[RequestT, OutcomeT]):
    """Declared in its package's `spec` module, which the window imports. Only the child imports `run`."""

    title: str  # the subject of a sentence, as in "Training failed"
    request: type[RequestT]
    outcome: type[OutcomeT]
    run: str  # "module:function". It takes the project and the request, yields events, and returns the outcome.
    saves: Literal["at the end", "as it goes", "a model"] = "at the end"  # which decides what a stopped run has left
    needs_project: bool = True  # otherwise `run` takes the request alone
    converses: tuple[type, ...] = ()  # the types of questions and answers. `run` then also takes the questions.
    # Whether its process stays alive after this request, to take the next with all that it has in memory.
    stays_warm: Callable[[Any], bool] = lambda request: False
    warm_imports: tuple[str, ...] = ()  # slow modules that the next request may need, loaded while it waits
    is_urgent: bool = False  # a person waits for each of its answers, so it does not give way to other programs


@dataclass(frozen=True)
class Done:
    """The outcome of a job that has no result to show."""

    problems: tuple[str, ...] = ()

    def describe(self) -> Summary:
        return Summary("", problems=self.problems)


@dataclass(frozen=True)
class Failure:
    text: str
    needs_weights: bool = False
