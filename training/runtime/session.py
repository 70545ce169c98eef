"""Runs a graph in ONNX Runtime. Import ONNX Runtime through this module alone, which turns its telemetry off.

Every graph is CytoReview's own. A model or a detector file gives only the weights, so it can hold nothing that runs.
"""

import os
from collections.abc import Sequence
from types import ModuleType

from training.runtime.graph import Array, Graph

# ONNX Runtime reports its use to Microsoft, unless this is set when it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

_FATAL_ONLY = 4  # a level of logging. Errors are raised as well, so they need no printing.


def onnx_runtime() -> ModuleType:
    """Imported when it is first needed, since a GPU server does without it."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for Windows' own tracing, which ignores the variable
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    module: ModuleType = onnxruntime
    return module


class Session:
    """Its answers are the same on any number of threads, and several threads may run it at once."""

    def __init__(self, graph: Graph, outputs: Sequence[str], threads: int = 1) -> None:
        runtime = onnx_runtime()
        options = runtime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = threads
        # Idle threads must sleep, and leave their cores to the window.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Inputs come in every size, and a plan of memory would be kept for each.
        options.enable_mem_pattern = False
        self._session = runtime.InferenceSession(graph.encoded(outputs), options, providers=["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name

    def run(self, inputs: Array) -> list[Array]:
        outputs: list[Array] = self._session.run(None, {self._input: inputs})
        return outputs
