"""Sets up the interpreter for a process that holds clusters for long, and has several threads."""

import gc
import sys


def tune_interpreter() -> None:
    # A request or a taint change that meets a busy thread should wait a millisecond for its turn, not five.
    sys.setswitchinterval(0.001)
    # A cluster is a great many small objects with no cycles, which frequent collections would only walk in vain.
    gc.freeze()
    gc.set_threshold(50_000, 20, 50)
