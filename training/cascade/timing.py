"""Measures what each step of a cascade costs on this computer."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from training.events import finish
from training.runtime.network import Carry, Step
from training.runtime.pixel_features import Crops
from training.runtime.processor import Processor, matrix_library

_TRIES = 3


def time_steps(steps: Sequence[Step], crops: Crops, processor: Processor) -> dict[str, float]:
    """Seconds for one cell, with all cores at work. The best of a few tries counts, since other work only ever adds."""
    sample = crops[np.arange(processor.batch_size) % len(crops)]

    def time_batch(rows: slice) -> list[float]:
        carry: Carry = {"crops": sample[rows]}
        seconds = []
        for step in steps:
            # A step before the network passes nothing on, since the cascade may go without it.
            given = {"crops": sample[rows]} if step.column is None else carry
            started = time.perf_counter()
            step.run(given)
            seconds.append(time.perf_counter() - started)
        return seconds

    alone = replace(processor, threads=1)
    with matrix_library().limit(limits=1, user_api="blas"):
        tries = [np.sum(finish(alone.in_batches(time_batch, len(sample), "")), axis=0) for _ in range(_TRIES)]
    at_once = processor.threads if processor.device == "cpu" else 1
    best = np.min(tries, axis=0) / len(sample) / at_once
    return {step.name: float(seconds) for step, seconds in zip(steps, best, strict=True)}
