"""Where screening's tasks run: on this process's threads, on a local Dask cluster, or on the lab's own."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import cv2

from cytoreview.errors import UserError
from training.runtime.processor import matrix_library

_MOST_THREADS = 4  # beyond which they wait for Python's lock, and workers do better
_LOOPBACK = "127.0.0.1"
_CONNECTING_SECONDS = 15


@contextmanager
def pool_of(workers: int | None, scheduler: str | None) -> Iterator[tuple[Executor, Callable[[], int]]]:
    """With a way to ask how many tasks it can run at once."""
    if not workers and not scheduler:
        threads = min(os.cpu_count() or 1, _MOST_THREADS)
        # Each task has one core. That must not outlast the screening.
        one_thread = matrix_library().limit(limits=1, user_api="blas")
        opencv_threads = cv2.getNumThreads()
        cv2.setNumThreads(1)
        executor = ThreadPoolExecutor(threads, "screening")
        try:
            yield executor, lambda: threads
        finally:
            executor.shutdown(cancel_futures=True)
            one_thread.restore_original_limits()
            cv2.setNumThreads(opencv_threads)
        return
    from distributed import Client, LocalCluster
    from distributed.comm.core import CommClosedError

    with ExitStack() as stack:
        address = scheduler or stack.enter_context(
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=_LOOPBACK,
                dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=None,  # a task's memory is bounded, and Dask would only pause on a small machine
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = stack.enter_context(Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise UserError(
                f"No Dask scheduler answers at {scheduler}. Check the address, such as tcp://server:8786, and that it "
                "runs."
            ) from error
        try:
            yield client.get_executor(pure=False), lambda: sum(client.nthreads().values())
        except Exception as error:
            # Dask cancels every future when the connection breaks, and then fails in whichever call comes next.
            if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
                raise UserError(
                    "Screening has lost its Dask scheduler. Once that runs again, start the same screening: it goes "
                    "on where it stopped."
                ) from error
            raise


def card_of_this_worker() -> int | None:
    """The workers of one computer take its graphics cards in turn. None where there is nothing to share out."""
    import torch

    cards = torch.cuda.device_count()
    if cards < 2:
        return None
    from distributed import get_client, get_worker
    from distributed.comm.addressing import get_address_host

    try:
        own = get_worker().address
    except ValueError:  # a thread of the calling process
        return None
    neighbours = {own} | {each for each in get_client().nthreads() if get_address_host(each) == get_address_host(own)}
    return sorted(neighbours).index(own) % cards
