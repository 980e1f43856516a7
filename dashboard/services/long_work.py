"""Work that may take seconds, done beside the request that waits for it.

It stays in the web process that has the cluster in memory, and nothing is stored or polled, so any number of processes
and replicas will do. Python runs one thread at a time, so the work rests whenever that process has a page to serve.
"""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any

from django.core.signals import request_finished, request_started
from django.dispatch import receiver
from django.http import HttpRequest

type Report = Callable[[str], None]

MOST_AT_ONCE = 2  # in each process, not counting what is over within QUICK_SECONDS
QUICK_SECONDS = 0.8
RETRY_SECONDS = 5
_UPDATE_SECONDS = 0.5
# On a server that is never idle, the work still gets a fifth of the time.
_TURN_SECONDS = 0.005
_REST_SECONDS = 0.02

_places = threading.BoundedSemaphore(MOST_AT_ONCE)
_threads_serving: set[int] = set()
_work_of_thread: dict[int, LongWork[Any]] = {}


@receiver(request_started)
def _note_serving(**_: object) -> None:
    _threads_serving.add(threading.get_ident())


@receiver(request_finished)
def _end_request(**_: object) -> None:
    """It comes however the request ends, even where its answer could not be sent."""
    _threads_serving.discard(threading.get_ident())
    if work := _work_of_thread.pop(threading.get_ident(), None):
        work.stop()


class Busy(Exception):
    def __init__(self) -> None:
        super().__init__("podfit is busy with other long rehearsals: try again in a few seconds.")


class Abandoned(Exception):
    def __init__(self) -> None:
        super().__init__("The connection was closed, so the rehearsal was stopped.")


class LongWork[T]:
    """`work` must not use the database, and must often call the function that it is given, with how far it is."""

    def __init__(self, work: Callable[[Report], T]) -> None:
        """Returns once the work is done or has proved long. Raises Busy if there is no place for long work."""
        self._outcome: Future[T] = Future()
        self._progress = ""
        self._is_wanted = True
        self._rested_at = time.monotonic()
        # This thread only waits from here on, which is nothing to give way to.
        _threads_serving.discard(threading.get_ident())
        _work_of_thread[threading.get_ident()] = self
        threading.Thread(target=self._run, args=(work,), daemon=True).start()
        if wait([self._outcome], QUICK_SECONDS).done:
            return
        if not _places.acquire(blocking=False):
            raise Busy
        self._outcome.add_done_callback(lambda _: _places.release())

    @property
    def is_done(self) -> bool:
        return self._outcome.done()

    def updates(self, request: HttpRequest) -> Iterator[str]:
        """How far it is, until it is done or the client hangs up."""
        while not self.is_done:
            if _has_hung_up(request):
                self.stop()
                return
            yield self._progress
            wait([self._outcome], _UPDATE_SECONDS)

    def stop(self) -> None:
        self._is_wanted = False

    def wait(self, request: HttpRequest) -> T:
        for _progress in self.updates(request):
            pass
        return self.result()

    def result(self) -> T:
        """Raises what the work raised, or Abandoned if it was stopped."""
        return self._outcome.result()

    def _run(self, work: Callable[[Report], T]) -> None:
        try:
            self._outcome.set_result(work(self._report))
        except Exception as error:
            self._outcome.set_exception(error)

    def _report(self, progress: str) -> None:
        if not self._is_wanted:
            raise Abandoned
        self._progress = progress
        if _threads_serving and time.monotonic() - self._rested_at > _TURN_SECONDS:
            time.sleep(_REST_SECONDS)
            self._rested_at = time.monotonic()


def _has_hung_up(request: HttpRequest) -> bool:
    connection: socket.socket | None = request.META.get("gunicorn.socket")
    if not connection:
        return False
    try:
        return not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except BlockingIOError:
        return False
    except ConnectionError:
        return True
