"""Divides work on many cells among the CPU's cores, or into batches that fit on a graphics card."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from training.cpu import cpu_cores
from training.errors import NotANumberError
from training.events import Progress, Work
from training.memory import halved
from training.runtime.graph import Array

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_CELLS_ON_A_CORE = 32  # few enough to stay in its cache
_CELLS_ON_A_CARD = 256
_MOST_THREADS = 8  # beyond which they wait for Python's lock


@dataclass(frozen=True)
class Processor:
    device: str = "cpu"
    threads: int = field(default_factory=lambda: min(cpu_cores(), _MOST_THREADS))

    @property
    def batch_size(self) -> int:
        return _CELLS_ON_A_CORE if self.device == "cpu" else _CELLS_ON_A_CARD

    def in_batches(
        self, work: Callable[[slice], _Result], cells: int, step: str, size: int | None = None
    ) -> Work[list[_Result]]:
        """`work` of one run of rows after another. The runs are the same on any number of threads."""
        size = size or self.batch_size
        if self.device != "cpu" or self.threads == 1:
            return (yield from _one_at_a_time(work, cells, step, size))
        results = []
        with closing(self.map(work, (slice(start, start + size) for start in range(0, cells, size)))) as answers:
            for answer in answers:
                results.append(answer)
                yield Progress(step, min(len(results) * size, cells), cells)
        return results

    def map(self, work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Generator[_Result, None, None]:
        """In order, with only a few items under way. Each keeps to one core, or their threads would fight."""
        if self.threads == 1:
            yield from map(work, items)
            return
        pending: deque[Future[_Result]] = deque()
        with matrix_library().limit(limits=1, user_api="blas"), ThreadPoolExecutor(self.threads) as pool:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > 2 * self.threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()


@cache
def matrix_library() -> ThreadpoolController:
    """Sets how many threads numpy multiplies matrices on."""
    return ThreadpoolController()


def _one_at_a_time(work: Callable[[slice], _Result], cells: int, step: str, size: int) -> Work[list[_Result]]:
    """The batches shrink when torch runs out of memory."""
    results = []
    done = 0
    while done < cells:
        count = min(size, cells - done)
        try:
            results.append(work(slice(done, done + count)))
        except RuntimeError as error:
            size = halved(count, error)
        else:
            done += count
            yield Progress(step, done, cells)
            continue
        from training.device import release_memory

        release_memory()  # only now, since the error held on to the batch's tensors
    return results


def require_numbers(answer: Array, device: str) -> Array:
    if np.isfinite(answer).all():
        return answer
    if device == "cpu":
        remedy = "The model may be damaged: copy it again, or train it again."
    else:
        remedy = "The graphics card or its driver may be faulty: choose the CPU as device."
    raise NotANumberError(f"The network's answer for some cells is not a number, so no score was kept. {remedy}")
