"""Where a pod would land."""

from dashboard.cli.terminal import say, table
from scheduling.engine.diagnosis.document import Diagnosis, RankedNode

_MOST_NODES = 3


def print_ranking(diagnosis: Diagnosis, *, verbose: bool) -> None:
    say(diagnosis.landing, indent=2)
    if len(diagnosis.ranking) > 1:
        shown = diagnosis.ranking if verbose else diagnosis.ranking[:_MOST_NODES]
        table([_row(ranked) for ranked in shown], indent=4)


def _row(ranked: RankedNode) -> tuple[str, str, str]:
    parts = ", ".join(f"{plugin} {points}" for plugin, points in ranked.by.items())
    return ranked.node, str(ranked.score), parts
