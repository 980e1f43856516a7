"""Where this PODFIT_HOME is being served, for `login-link`.

Each server keeps its address in a file, and holds a lock on it. The lock goes with the server, however that ends.
"""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

from dashboard.ops.home import home


def announce(url: str) -> None:
    # A deployment on Postgres need not have a home that it can write to.
    with suppress(OSError):
        folder = home() / "servers"
        folder.mkdir(exist_ok=True)
        being_served()  # Clears away the files of servers that have ended.
        # It is never closed.
        descriptor = os.open(folder / f"{time.time_ns()}-{os.getpid()}", os.O_CREAT | os.O_WRONLY, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        os.write(descriptor, url.encode())


def being_served() -> list[str]:
    """The newest server first. The files of those that have ended are removed."""
    paths = sorted((home() / "servers").glob("*"), reverse=True)
    return [url for url in map(_address_if_alive, paths) if url]


def _address_if_alive(path: Path) -> str:
    with suppress(FileNotFoundError), path.open() as file:
        url = file.read()
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return url
        # An empty one is about to be locked.
        if url:
            path.unlink()
    return ""
