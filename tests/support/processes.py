"""Starts, awaits and ends child processes."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.programs import REPOSITORY

PODFIT = [sys.executable, "-m", "dashboard.cli"]
_INHERITED_VARIABLES = ("PATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "TMPDIR")
_ports_handed_out = set()


def free_port():
    """A free loopback port, never the same twice: a stopped server may want its own back."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        if port not in _ports_handed_out:
            _ports_handed_out.add(port)
            return port


def wait_until(condition, what="the condition", *, timeout=90, interval=0.05, ignoring=()):
    """The first truthy result of condition(). Exceptions of the types in `ignoring` mean "not yet"."""
    deadline = time.monotonic() + timeout
    last_error = None
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except ignoring as error:
            last_error = error
        time.sleep(interval)
    raise TimeoutError(f"Waited {timeout} s for {what}") from last_error


class Process:
    """A background program in a process group of its own, with stdout and stderr appended to a log file."""

    def __init__(self, command, log, **popen_options):
        self.command = [str(word) for word in command]
        self.log = Path(log)
        with self.log.open("ab") as output:
            self._popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                process_group=0,
                **popen_options,
            )
        self.pid = self._popen.pid
        self._stopped = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    @property
    def returncode(self):
        return self._popen.poll()

    def wait_until(self, condition, what="it to be ready", **options):
        """Like wait_until, but gives up as soon as the program exits, and shows the end of its log."""

        def condition_while_alive():
            if self.returncode is not None:
                raise RuntimeError(f"{self.command[0]} exited with {self.returncode}:\n{self.output[-3000:]}")
            return condition()

        try:
            return wait_until(condition_while_alive, what, **options)
        except TimeoutError as error:
            error.add_note(f"{self.command[0]} logged:\n{self.output[-3000:]}")
            raise

    def stop(self, first_signal=signal.SIGTERM, patience=15):
        """Signals the program, then kills whatever is left of its group. Returns its exit code."""
        if not self._stopped:
            self._stopped = True
            self._popen.send_signal(first_signal)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._popen.wait(patience)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        return self._popen.wait()

    def kill(self):
        return self.stop(signal.SIGKILL)


def freeze_for_minutes(process, heartbeat_file):
    """Stops the process, and ages its heartbeat as two minutes of that would."""
    os.kill(process.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    os.utime(heartbeat_file, (time.time() - 120,) * 2)


def clean_environment(home, extra=None):
    """An environment through which a child cannot reach the developer's own cluster, database or settings."""
    return {
        **{name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ},
        "HOME": str(home),
        "PODFIT_HOME": str(Path(home) / "podfit"),
        "PYTHONPATH": str(REPOSITORY),
        **{name: str(value) for name, value in (extra or {}).items()},
    }


def podfit(*args, env=None, stdin=None, timeout=180):
    """Runs the command line to its end, in a throwaway home. Pass PODFIT_HOME in `env` to keep state between runs."""
    with tempfile.TemporaryDirectory(prefix="podfit-home-") as home:
        return subprocess.run(
            [*PODFIT, *map(str, args)],
            env=clean_environment(home, env),
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=timeout,
        )
