"""Getting a cluster for a command that needs no database."""

import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from dashboard.cli.failures import printable
from scheduling import environment
from scheduling.engine.cluster import Cluster
from scheduling.sources.credentials import Target
from scheduling.sources.files import Dump
from scheduling.sources.intake import Progress

_QUIET_SECONDS = 2


@contextmanager
def progress() -> Iterator[Progress]:
    """One changing line on a terminal; elsewhere, a line every few seconds once the work has proved long."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as status:
            yield lambda text: status.update(Text(printable(text)))
        return
    last = time.monotonic()

    def report(text: str) -> None:
        nonlocal last
        if time.monotonic() - last > _QUIET_SECONDS:
            last = time.monotonic()
            click.echo(printable(text), err=True)

    yield report


def read_dump(paths: tuple[str, ...]) -> Dump:
    with progress() as report:
        dump = Dump(progress=report).add_paths(paths)
    dump.facts()
    click.echo(printable(dump.summary()), err=True)
    return dump


def read_cluster(paths: tuple[str, ...], target: Target) -> Cluster:
    # The command is over before a collection could pay for its pauses.
    gc.disable()
    policy = environment.policy()
    if paths:
        dump = read_dump(paths)
        return Cluster.of(dump.objects, dump.facts(), policy)
    from scheduling.sources.api import Api
    from scheduling.sources.live import list_cluster

    with progress() as report:
        return Cluster.of(*list_cluster(Api(target, environment.api_timeout()), target.context, report), policy)
