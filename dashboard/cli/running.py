"""serve, follow and login-link: running the dashboard."""

import os
import signal
import sys
import threading

import click

from dashboard.cli import options
from scheduling.engine.errors import InputError

_LOOPBACK = "127.0.0.1"
_interval = click.option(
    "--interval", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="Between snapshots; 60 by default."
)


def _prepare(interval: float | None) -> None:
    from dashboard import database

    if interval:
        os.environ["PODFIT_INTERVAL"] = str(interval)
    database.prepare()


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--host", default=_LOOPBACK, show_default=True, help="The address to listen on.")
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
    from dashboard.cli import server
    from dashboard.home import home

    listener = server.listen(host, port)
    url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}"
    if not os.environ.get("PODFIT_URL") and host == _LOOPBACK:
        os.environ["PODFIT_URL"] = url
        (home() / "url").write_text(url)
    _prepare(interval)
    from django.conf import settings

    from dashboard.access.secrets import owner_login_url
    from dashboard.cli.reading import read_dump
    from scheduling.collection import snapshots
    from scheduling.collection.demo import load_demo
    from scheduling.sources.credentials import Target

    shown = [snapshots.import_dump(read_dump(paths), name)] if paths else []
    shown += [load_demo()] if demo else []
    collector = None
    if not settings.CELERY_BROKER_URL:
        targets = {} if shown else snapshots.register(Target(kubeconfig, context), name)
        shown += targets
        flags = ["--kubeconfig", kubeconfig, "--context", context, "--cluster", name] if targets else ["--no-clusters"]
        collector = server.Companion([sys.executable, "-P", "-m", "dashboard.cli", "follow", "--embedded", *flags])
    if host == _LOOPBACK:
        landing = f"?cluster={shown[0].slug}" if len(shown) == 1 else ""
        click.echo(f"Sign in (the link works once): {owner_login_url(settings.PODFIT_URL)}{landing}")
    else:
        # Here the output is a container's log, which more people can read than should be administrators.
        click.echo("Run podfit login-link for a one-time sign-in URL.", err=True)
    server.run(listener, on_exit=collector.stop if collector else None)


@click.command()
@options.cluster_name
@options.live
@_interval
@click.option("--embedded", is_flag=True, hidden=True)
@click.option("--no-clusters", is_flag=True, hidden=True)
def follow(name: str, kubeconfig: str, context: str, interval: float | None, embedded: bool, no_clusters: bool) -> None:
    """Hold the watches, and store changes as they come.

    For where web and workers run apart. Start several: one follows each cluster, and the rest stand by.

    \b
    Examples:
      podfit follow --context prod
      PODFIT_CONTEXTS='*' podfit follow
    """
    stop = threading.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda *_: stop.set())
    if embedded:
        threading.Thread(target=_stop_with_parent, args=(os.getppid(), stop), daemon=True).start()
    _prepare(interval)
    from scheduling.collection import runner, snapshots
    from scheduling.sources.credentials import Target

    targets = {} if no_clusters else snapshots.register(Target(kubeconfig, context), name)
    if not (targets or embedded):
        raise InputError("No kube context is set: pass --kubeconfig or --context, or set PODFIT_CONTEXTS.")
    runner.run({stored.name: target for stored, target in targets.items()}, stop, with_chores=embedded)


def _stop_with_parent(parent: int, stop: threading.Event) -> None:
    while os.getppid() == parent and not stop.wait(1):
        pass
    stop.set()


@click.command("login-link")
def login_link() -> None:
    """Print a new one-time URL that signs the owner in."""
    _prepare(None)
    from django.conf import settings

    from dashboard.access.secrets import owner_login_url
    from dashboard.home import home

    url = settings.PODFIT_URL
    if not os.environ.get("PODFIT_URL") and (last_served := home() / "url").exists():
        url = last_served.read_text()
    click.echo(owner_login_url(url))
