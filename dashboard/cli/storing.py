"""snapshot, history and forget: the commands that work on what is stored."""

from typing import TYPE_CHECKING

import click

from dashboard.cli import options
from scheduling.engine.errors import InputError

if TYPE_CHECKING:
    from scheduling.models import StoredCluster


@click.command()
@options.cluster_name
@options.dump
@options.live
@options.output
def snapshot(name: str, paths: tuple[str, ...], kubeconfig: str, context: str, output: str) -> None:
    """Store one snapshot.

    \b
    Examples:
      podfit snapshot --context prod
      podfit snapshot --cluster customer-a --from support-bundle/
    """
    from dashboard import database

    database.prepare()
    from dashboard.cli import printing, reading
    from scheduling.collection.snapshots import import_dump, take_snapshot
    from scheduling.sources.credentials import Target
    from scheduling.store.states import newest_assessment

    stored: StoredCluster | None
    if paths:
        stored = import_dump(reading.read_dump(paths), name)
    else:
        target = Target(kubeconfig, Target(kubeconfig, context).required_context())
        with reading.progress() as progress:
            stored = take_snapshot(target, name, wait=True, progress=progress)
    assert stored
    printing.stored(stored.name, stored.head, newest_assessment(stored), output)


@click.command()
@options.cluster_name
@click.option("--node", default="", help="List only this node's changes.")
@click.option("--pool", default="", help="List only this pool's changes.")
@click.option("--key", default="", help="List only changes of taints with this key.")
@options.live
@options.output
def history(name: str, node: str, pool: str, key: str, kubeconfig: str, context: str, output: str) -> None:
    """List stored taint changes, oldest first.

    \b
    Examples:
      podfit history --cluster prod --pool spot
    """
    from dashboard import database

    database.prepare()
    from dashboard.cli import printing
    from dashboard.shapes import History
    from scheduling.store import history as stored_history

    rows = stored_history.changes(_find(name or context, kubeconfig), stored_history.Filters(node, pool, key))
    changes = list(stored_history.records(rows))
    if output == "json":
        printing.as_json(History(changes))
    else:
        printing.changes(changes)


@click.command()
@click.argument("name")
@click.confirmation_option(prompt="Delete this cluster's snapshots, history and links from podfit?")
def forget(name: str) -> None:
    """Delete everything that podfit has stored of a cluster.

    \b
    Examples:
      podfit forget kind-dev --yes
    """
    from dashboard import database

    database.prepare()
    from scheduling.store.clusters import clear

    stored = _find(name, "")
    clear(stored)
    stored.delete()


def _find(name: str, kubeconfig: str) -> "StoredCluster":
    """With no name: the only one stored, or else the current context's."""
    from scheduling.engine.wording import listing
    from scheduling.models import StoredCluster
    from scheduling.sources.credentials import Target

    known = {stored.name: stored for stored in StoredCluster.objects.all()}
    if not known:
        raise InputError("Nothing is stored yet: run podfit snapshot or podfit serve first.")
    chosen = name or (next(iter(known)) if len(known) == 1 else Target(kubeconfig).context_name())
    if chosen not in known:
        problem = f"No cluster is stored as {name}" if name else "Several clusters are stored"
        raise InputError(f"{problem}: name {listing(known, 20, 'or')}.")
    return known[chosen]
