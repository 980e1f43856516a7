"""Sets up the interpreter for a process that holds clusters for long."""

import gc


def collect_garbage_rarely() -> None:
    # A cluster is a great many small objects with no cycles, which frequent collections would only walk in vain.
    gc.freeze()
    gc.set_threshold(50_000, 20, 50)
