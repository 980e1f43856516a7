"""snapshot, history and forget: the commands that work on what is stored."""

import re
from datetime import UTC, datetime, timedelta

import click

from dashboard.cli import options
from dashboard.cli.terminal import progress, say, tell
from scheduling.engine.errors import InputError
from scheduling.engine.wording import count, listing, moment
lazy from dashboard.cli import reading
lazy from dashboard.cli.printing.common import print_json
lazy from dashboard.cli.printing.history import print_changes, print_device_changes, print_harm, print_lost
lazy from dashboard.ops import database
lazy from dashboard.services import freshness
lazy from dashboard.services.choices import check_filters
lazy from dashboard.services.json_shapes import History
lazy from dashboard.services.lost_taints import lost_taints
lazy from dashboard.services.times import parse_time
lazy from scheduling.collection.snapshots import import_dump, take_snapshot
lazy from scheduling.models import StoredCluster
lazy from scheduling.sources.kube.target import Target
lazy from scheduling.store.history import queries
lazy from scheduling.store.snapshots.assessments import newest_assessment
lazy from scheduling.store.snapshots.clusters import clear

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}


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
    database.prepare()

    stored: StoredCluster | None
    if paths:
        stored = import_dump(reading.read_dump(paths), name)
    else:
        context = Target(kubeconfig, context).required_context()
        target = Target(kubeconfig, context)
        with progress() as report:
            stored = take_snapshot(target, name, wait=True, progress=report)
    assert stored
    assessment = newest_assessment(stored)
    nodes = assessment.node_count
    pods = sum(pod_count for _, pod_count in assessment.sizes.values())
    if output == "json":
        print_json({"cluster": stored.name, "snapshot": stored.head, "nodes": nodes, "pods": pods})
    else:
        say(f"Stored snapshot {stored.head} of {stored.name}: {count(nodes, 'node')}, {count(pods, 'live pod')}.")


@click.command()
@options.cluster_name
@click.option("--node", default="", help="List only this node's changes.")
@click.option("--pool", default="", help="List only this pool's changes.")
@click.option("--key", default="", help="List only changes of taints with this key.")
@click.option(
    "--since", default="", metavar="WHEN", help="A time such as 2027-01-31T03:00, in UTC, or an age such as 2h."
)
@options.live
@options.output
def history(name: str, node: str, pool: str, key: str, since: str, kubeconfig: str, context: str, output: str) -> None:
    """List stored taint changes, oldest first, and whom they hurt.

    \b
    Examples:
      podfit history --cluster prod --pool spot
      podfit history --since 12h
    """
    database.prepare()

    stored = _stored_cluster(name or context or _usual_name(kubeconfig))
    filters = queries.Filters(node, pool, key, since=_time_of(since))
    rows = queries.changes(stored, filters)
    answer = History(
        list(queries.records(rows)),
        queries.harm_done(rows),
        freshness.of_newest(stored),
        lost=lost_taints(stored, filters),
        device_changes=queries.device_records(queries.device_changes(stored, filters)),
        device_harm=list(map(queries.harm_record, queries.device_harm(stored, filters))),
    )
    if stored.head and not (answer.changes or answer.device_changes):
        check_filters(stored, filters)
    if output == "json":
        print_json(answer)
        return
    if answer.changes:
        tell(f"Taint changes in {stored.name}:")
        print_changes(answer.changes)
        print_harm(answer.harm)
        say()
    if answer.device_changes:
        tell(f"Changes to device taints in {stored.name}:")
        print_device_changes(answer.device_changes)
        print_harm(answer.device_harm)
        say()
    if not (answer.changes or answer.device_changes):
        say(f"No {'such ' if node or pool or key or since else ''}taint change is stored for {stored.name}.")
    print_lost(answer.lost)
    began = queries.began(stored)
    if filters.since and began and filters.since < began:
        say(f"The history begins at {moment(began.timestamp())}: what happened before that is unknown.")
    say(freshness.in_words(answer.snapshot), "yellow" if answer.snapshot.stale else None)


@click.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def forget(name: str, yes: bool) -> None:
    """Delete everything that podfit has stored of a cluster.

    \b
    Examples:
      podfit forget kind-dev --yes
    """
    database.prepare()

    stored = _stored_cluster(name)
    if not yes:
        click.confirm(f"Delete the snapshots, history, links and grants of {name} from podfit?", abort=True, err=True)
    clear(stored)
    stored.delete()
    say(f"Forgot {name}.")


def _time_of(text: str) -> datetime | None:
    if age := re.fullmatch(r"([0-9]{1,5})([smhd])", text):
        number, unit = age.groups()
        return datetime.now(UTC) - timedelta(seconds=int(number) * _SECONDS_IN[unit])
    return parse_time(text)


def _stored_clusters() -> dict[str, StoredCluster]:
    if by_name := {stored.name: stored for stored in StoredCluster.objects.all()}:
        return by_name
    raise InputError("Nothing is stored yet: run podfit snapshot or podfit serve first.")


def _usual_name(kubeconfig: str) -> str:
    """That of the only cluster stored, or else the current context's."""
    names = list(_stored_clusters())
    name = names[0] if len(names) == 1 and not kubeconfig else Target(kubeconfig).context_name()
    if name not in names:
        raise InputError(f"Say which cluster: pass --cluster with {listing(names, 20, 'or')}.")
    return name


def _stored_cluster(name: str) -> StoredCluster:
    by_name = _stored_clusters()
    if name not in by_name:
        raise InputError(f"No cluster is stored as {name!r}: name {listing(by_name, 20, 'or')}.")
    return by_name[name]
