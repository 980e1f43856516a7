"""serve, follow and login-link: running the dashboard."""

import os
import signal
import sys
import threading

import click
lazy from django.conf import settings

from dashboard.cli import options
from scheduling.engine.errors import InputError
lazy from dashboard.access.secrets import owner_login_url
lazy from dashboard.celery import nudge_worker
lazy from dashboard.cli import addresses, server
lazy from dashboard.cli.reading import read_dump
lazy from dashboard.ops import database
lazy from scheduling.collection import runner, snapshots
lazy from scheduling.collection.demo import load_demo
lazy from scheduling.sources.kube.target import Target

_LOOPBACK = "127.0.0.1"
_LOOPBACK_HOSTS = (_LOOPBACK, "::1", "localhost")
_interval = click.option(
    "--interval", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="Between snapshots; 60 by default."
)


def _prepare_database(interval: float | None = None) -> None:
    if interval:
        os.environ["PODFIT_INTERVAL"] = str(interval)
    database.prepare()


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--host", default=_LOOPBACK, show_default=True, help="The address to listen on, or * for all.")
@options.demo
@options.dump
@_interval
@options.cluster_name
@options.live
def serve(
    port: int,
    host: str,
    demo: bool,
    paths: tuple[str, ...],
    interval: float | None,
    name: str,
    kubeconfig: str,
    context: str,
) -> None:
    """Collect, and serve the dashboard. Prints a one-time sign-in URL.

    With REDIS_URL set, collecting is left to Celery and podfit follow.

    \b
    Examples:
      podfit serve                     follows the current kube context
      podfit serve --demo
      podfit serve --from dump.json --port 8080
    """
    listener = server.listen(host, port)
    url = os.environ.get("PODFIT_URL", "").rstrip("/") or server.local_url(listener, host)
    is_private = host in _LOOPBACK_HOSTS
    if is_private:
        os.environ["PODFIT_URL"] = url
    _prepare_database(interval)
    addresses.announce(url)

    clusters = []
    if paths:
        clusters.append(snapshots.import_dump(read_dump(paths), name))
    if demo:
        clusters.append(load_demo())
    collector = None
    if not settings.CELERY_BROKER_URL:
        targets = {} if clusters else snapshots.register(Target(kubeconfig, context), name)
        clusters.extend(targets)
        contexts = [target.context for target in targets.values()]
        collector = server.Companion(_collector_command(kubeconfig, contexts, name))
    if is_private:
        landing = f"?cluster={clusters[0].slug}" if len(clusters) == 1 else ""
        click.echo(f"Sign in (the link works once): {owner_login_url(settings.PODFIT_URL)}{landing}")
    else:
        # Here the output is a container's log, which more people can read than should be administrators.
        click.echo("Run podfit login-link for a one-time sign-in URL.", err=True)
    server.run(listener, on_exit=collector.stop if collector else None)


def _collector_command(kubeconfig: str, contexts: list[str], name: str) -> list[str]:
    command = [sys.executable, "-P", "-m", "dashboard.cli", "follow", "--embedded"]
    if not contexts:
        return [*command, "--no-clusters"]
    # By a restart, another context may be the current one. Several come only from PODFIT_CONTEXTS, which it inherits.
    context = contexts[0] if len(contexts) == 1 else ""
    return [*command, "--kubeconfig", kubeconfig, "--context", context, "--cluster", name]


@click.command()
@options.cluster_name
@options.live
@_interval
@click.option("--embedded", is_flag=True, hidden=True)
@click.option("--no-clusters", is_flag=True, hidden=True)
def follow(name: str, kubeconfig: str, context: str, interval: float | None, embedded: bool, no_clusters: bool) -> None:
    """Hold the watches, and store changes as they come.

    For where web and workers run apart. Start several, and they share the clusters evenly.

    \b
    Examples:
      podfit follow --context prod
      PODFIT_CONTEXTS='*' podfit follow
    """
    stop = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop.set())
    if embedded:
        threading.Thread(target=_stop_with_parent, args=(os.getppid(), stop), daemon=True).start()
    _prepare_database(interval)

    targets = {} if no_clusters else snapshots.register(Target(kubeconfig, context), name)
    if not (targets or embedded):
        raise InputError("No kube context is set: pass --kubeconfig or --context, or set PODFIT_CONTEXTS.")
    nudge = nudge_worker if settings.CELERY_BROKER_URL else None
    runner.run({stored.name: target for stored, target in targets.items()}, stop, nudge, with_periodic_work=embedded)


def _stop_with_parent(parent: int, stop: threading.Event) -> None:
    while os.getppid() == parent and not stop.wait(1):
        pass
    stop.set()


@click.command("login-link")
def login_link() -> None:
    """Print a new one-time URL that signs the owner in."""
    _prepare_database()

    url = settings.PODFIT_URL
    if not os.environ.get("PODFIT_URL"):
        if served := addresses.being_served():
            url = served[0]
        else:
            click.echo("No podfit serve is running here. The link is for one on the default port.", err=True)
    click.echo(owner_login_url(url))
