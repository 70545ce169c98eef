"""Tells running out of memory from other failures. Needs no torch, so that any error can be examined."""

from collections.abc import Iterator
from contextlib import contextmanager

from training.errors import OutOfMemoryError

OUT_OF_MEMORY = "The graphics card ran out of memory. Close other programs that use it, or choose the CPU as device."
CARD_IS_FULL = "The graphics card has too little free memory. Close other programs that use it."
OUT_OF_MAIN_MEMORY = "The computer ran out of memory. Close other programs and try again."

# Only torch's own allocator raises its OutOfMemoryError. The driver, and the libraries that allocate for
# themselves, come as an AcceleratorError or a plain RuntimeError, and differ from other faults only in their words.
_SIGNS_ON_A_CARD = (
    "cudaerrormemoryallocation",
    "out_of_memory",  # the driver's and NVRTC's codes
    "alloc_failed",  # cuBLAS, cuSOLVER, cuFFT, and cuDNN before 9
    "allocation_failed",  # cuDNN 9, and cuRAND
    "cannot allocate memory on gpu",  # MAGMA
)
# cuBLAS and cuDNN say so when they have no room to start or to work in, but also when they do not fit the driver.
_LIKELY_SIGNS_ON_A_CARD = (
    "cublas_status_not_initialized",
    "cudnn_status_not_initialized",
    "unable to find a valid cudnn algorithm",
    "unable to find an engine to execute",
)
_SIGNS_IN_MAIN_MEMORY = ("defaultcpuallocator", "host_allocation_failed", "bad_alloc", "bad allocation")


def memory_problem(error: BaseException) -> str | None:
    """The sentence for the user if `error` says that memory ran out, and otherwise None."""
    if isinstance(error, MemoryError):
        return OUT_OF_MAIN_MEMORY
    if not isinstance(error, RuntimeError):
        return None
    words = str(error).lower()
    if any(sign in words for sign in _SIGNS_IN_MAIN_MEMORY):
        return OUT_OF_MAIN_MEMORY
    if type(error).__name__ == "OutOfMemoryError" or any(sign in words for sign in _SIGNS_ON_A_CARD):
        return OUT_OF_MEMORY
    if "out of memory" in words:
        return OUT_OF_MEMORY if "cuda" in words else OUT_OF_MAIN_MEMORY
    if any(sign in words for sign in _LIKELY_SIGNS_ON_A_CARD):
        return f"{OUT_OF_MEMORY} If the card does have memory free, update its driver."
    return None


def halved(size: int, error: RuntimeError, smallest: int = 1) -> int:
    """The batch size to try after this one failed. An error that is not about memory is raised again."""
    problem = memory_problem(error)
    if problem is None:
        raise error
    if size <= smallest:
        raise OutOfMemoryError(problem) from error
    return max(size // 2, smallest)


@contextmanager
def memory_explained() -> Iterator[None]:
    """For work that has no smaller batch to try."""
    try:
        yield
    except RuntimeError as error:
        if problem := memory_problem(error):
            raise OutOfMemoryError(problem) from error
        raise
