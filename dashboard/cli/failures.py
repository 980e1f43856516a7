"""Every foreseeable failure ends in one sentence and an exit code, never a traceback."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import click
lazy from django.db import Error as DatabaseError

from dashboard.cli.terminal import printable
from scheduling.engine.errors import Conflict, InputError
lazy from scheduling.sources.kube.target import ClusterError

FOUND_SOMETHING = 1
BAD_INPUT = 2
UNREACHABLE = 3
# As a shell reports a program that the signal ended.
INTERRUPTED = 128 + signal.SIGINT
PIPE_CLOSED = 128 + signal.SIGPIPE


class ServerError(Exception):
    """A podfit server cannot be reached, or will not answer. The message names the cause and the next step."""


class Failure(NamedTuple):
    message: str
    exit_code: int


@contextmanager
def reporting_failures() -> Iterator[None]:
    try:
        yield
    except click.ClickException, click.Abort, click.exceptions.Exit:
        raise
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        # Python flushes stdout once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(PIPE_CLOSED)
    except Exception as error:
        if not (failure := foreseen(error)):
            raise
        for line in failure.message.split("\n"):
            click.echo(f"podfit: {printable(line)}", err=True)
        sys.exit(failure.exit_code)


def foreseen(error: Exception) -> Failure | None:
    if isinstance(error, InputError | Conflict):
        return Failure(str(error), BAD_INPUT)
    if isinstance(error, ServerError):
        return Failure(str(error), UNREACHABLE)
    if isinstance(error, MemoryError):
        return Failure("There is not enough memory for this input: allow about twice its unzipped size.", BAD_INPUT)
    if isinstance(error, OSError) and error.filename:
        return Failure(
            f"Cannot use {error.filename}: {error.strerror}. Check PODFIT_HOME and its permissions.", BAD_INPUT
        )
    if isinstance(error, ClusterError):
        return Failure(str(error), UNREACHABLE)
    if isinstance(error, DatabaseError):
        cause = str(error).strip().partition("\n")[0]
        return Failure(
            f"The database cannot be used ({cause}): check DATABASE_URL, or PODFIT_HOME and its disk.", BAD_INPUT
        )
    return None
