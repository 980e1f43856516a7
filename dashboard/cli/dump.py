"""dump: a cluster as a file, for --from and the upload page."""

import sys
import time

import click
lazy from msgspec.structs import replace

from dashboard.cli import options
lazy from dashboard.cli.reading import read_cluster
lazy from scheduling.sources.files.own_dumps import write_own_dump
lazy from scheduling.sources.kube.target import Target


@click.command(short_help="Write what podfit reads of a cluster, and nothing else.")
@options.dump
@options.live
def dump(paths: tuple[str, ...], kubeconfig: str, context: str) -> None:
    """Write what podfit reads of a cluster, and nothing else, to standard output.

    It holds no Secret, and no value of a variable or an argument. With --from, it shrinks a dump of kubectl's.

    \b
    Examples:
      podfit dump > dump.json
      podfit dump --context prod | gzip > prod.json.gz
    """
    began = int(time.time())
    cluster = read_cluster(paths, Target(kubeconfig, context))
    facts = cluster.facts if paths else replace(cluster.facts, made_at=began)
    sys.stdout.buffer.write(write_own_dump(cluster.objects, facts))
    sys.stdout.buffer.flush()
