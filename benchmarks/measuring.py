"""Timing commands and printing figures."""

import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from os import environ
from pathlib import Path
from typing import Any, NamedTuple


class Run(NamedTuple):
    seconds: float
    megabytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,} MB"


def report(what: str, figure: object, baseline: object = "") -> None:
    print(f"  {what:<52} {figure!s:<40} {baseline}".rstrip(), flush=True)


def run(command: Sequence[object], environment: Mapping[str, str]) -> Run:
    """Wall time and peak resident memory of a command, whose output is thrown away."""
    began, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([str(word) for word in command], env=environment, **quiet) as process:  # type: ignore[call-overload]
        while process.poll() is None:
            # getrusage would also count the memory of this process, from before the child's exec.
            peak = max(peak, peak_megabytes(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.02)
        seconds, errors = time.perf_counter() - began, process.stderr.read().decode()
    if process.returncode not in (0, 1) or "Traceback" in errors:
        sys.exit(f"{command} failed:\n{errors}")
    return Run(seconds, peak)


def peak_megabytes(pid: int) -> int:
    with suppress(OSError):
        if found := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) // 1024
    return 0


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


def in_own_process[T](environment: Mapping[str, str], function: Callable[..., T], *arguments: Any) -> T:
    """Runs a function with cold caches and a deployment's settings."""
    with ProcessPoolExecutor(1, get_context("spawn"), initializer=_adopt, initargs=(dict(environment),)) as pool:
        return pool.submit(function, *arguments).result()


def _adopt(environment: dict[str, str]) -> None:
    environ.update(environment)
    from dashboard.ops import database

    database.prepare()
