"""Every foreseeable failure ends in one sentence and an exit code, never a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from scheduling.engine.errors import InputError

FOUND_SOMETHING, BAD_INPUT, UNREACHABLE = 1, 2, 3


def printable(text: str) -> str:
    """A name or message must not be able to move the cursor or retitle the terminal."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)


@contextmanager
def reporting_failures() -> Iterator[None]:
    try:
        yield
    except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
        raise
    except Exception as error:
        if not (failure := _explain(error)):
            raise
        click.echo(f"podfit: {printable(failure[0])}", err=True)
        sys.exit(failure[1])


def _explain(error: Exception) -> tuple[str, int] | None:
    from django.db import Error as DatabaseError

    from scheduling.engine.errors import Conflict
    from scheduling.sources.credentials import ClusterError

    if isinstance(error, ClusterError):
        return str(error), UNREACHABLE
    if isinstance(error, InputError | Conflict):
        return str(error), BAD_INPUT
    if isinstance(error, DatabaseError):
        cause = str(error).strip().partition("\n")[0]
        return f"The database cannot be used ({cause}): check DATABASE_URL, or PODFIT_HOME and its disk.", BAD_INPUT
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}. Check PODFIT_HOME and its permissions.", BAD_INPUT
    return None
