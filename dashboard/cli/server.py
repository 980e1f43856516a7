"""gunicorn, started from inside the process."""

import os
import socket
import subprocess
import threading
from collections.abc import Callable
from typing import Any

from gunicorn.app.base import BaseApplication
lazy from django.db import connections

from scheduling import environment
from scheduling.engine.errors import InputError
lazy from dashboard.services import long_work, preloading
lazy from dashboard.wsgi import application

_RESTART_SECONDS = 5
_EVERY_ADDRESS = "*"


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = _bind(host, port)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "there is no such address"
        raise InputError(f"Cannot listen on {host} port {port} ({cause}): choose another with --port.") from error
    # gunicorn does this only for sockets of its own. Without it every response waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _bind(host: str, port: int) -> socket.socket:
    if host != _EVERY_ADDRESS:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    if socket.has_dualstack_ipv6():
        return socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True)
    return socket.create_server(("0.0.0.0", port))


def local_url(listener: socket.socket, host: str) -> str:
    """Where a browser on this machine reaches it."""
    address, port = listener.getsockname()[:2]
    if host == _EVERY_ADDRESS or address == "0.0.0.0":
        return f"http://127.0.0.1:{port}"
    if address == "::":
        return f"http://[::1]:{port}"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host or address}:{port}"


class Companion:
    """A process that runs beside the server, and is started again if it dies."""

    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._stopping = threading.Event()
        self._process = subprocess.Popen(command)
        threading.Thread(target=self._keep_alive, daemon=True).start()

    def _keep_alive(self) -> None:
        while True:
            self._process.wait()
            if self._stopping.wait(_RESTART_SECONDS):
                return
            self._process = subprocess.Popen(self._command)

    def stop(self) -> None:
        self._stopping.set()
        self._process.terminate()


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._settings.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        preloading.load_code()
        return application


def run(listener: socket.socket, on_exit: Callable[[], None] | None) -> None:
    connections.close_all()
    _Server(
        {
            "bind": f"fd://{listener.detach()}",
            "workers": int(environment.number("PODFIT_WEB_WORKERS", 2)),
            "worker_class": "gthread",
            # A request that waits for long work holds a thread.
            "threads": 4 + long_work.MOST_AT_ONCE,
            "limit_request_line": 8190,
            "preload_app": True,
            "timeout": 300,
            "graceful_timeout": 5,
            "loglevel": "warning",
            "control_socket_disable": True,
            "post_worker_init": lambda worker: preloading.start(),
            "on_exit": lambda server: on_exit() if on_exit else None,
        }
    ).run()
