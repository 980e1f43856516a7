"""A diagnosis's table of nodes: the groups that fit, and why each of the others refuses."""

from dashboard.cli.printing.common import Row, shortened
from dashboard.cli.terminal import say, table
from dashboard.services.presenting import Layout
from scheduling.engine.diagnosis.document import Diagnosis, RejectedNodes
from scheduling.engine.indexes.pools import NO_POOL
from scheduling.engine.wording import count, duration, listing

_MOST_GROUPS = 4
_SHORT_NAME = 12


def print_node_table(diagnosis: Diagnosis, layout: Layout, *, verbose: bool) -> None:
    fitting = _fitting_groups(diagnosis, verbose=verbose)
    refusing = _refusing_groups(diagnosis.rejections if verbose else layout.rejections, verbose=verbose)
    if len(refusing) == 1 and diagnosis.cause and not verbose:
        refusing = [_without_the_cause(refusing[0], diagnosis.cause.text)]
    # A short table shows some of both kinds.
    leading = fitting[:_MOST_GROUPS] + refusing[:_MOST_GROUPS]
    remaining = fitting[_MOST_GROUPS:] + refusing[_MOST_GROUPS:]
    groups = fitting + refusing if verbose else leading + remaining
    with shortened(groups, len(leading), "more group", verbose=verbose) as first_groups:
        table([row for group in first_groups for row in group], indent=2)
    if layout.unwanted and not verbose:
        say(f"– {layout.unwanted_line}: -v says why", indent=2, dim=True)


def _without_the_cause(rows: list[Row], cause: str) -> list[Row]:
    """The cause is printed just above the table."""
    glyph, how_many, where, text = rows[0]
    if len(rows) == 1 and text.lower() in cause.lower():
        return [(glyph, how_many, where, "as above")]
    return rows


def _fitting_groups(diagnosis: Diagnosis, *, verbose: bool) -> list[list[Row]]:
    groups = []
    for group in diagnosis.fitting:
        limits = []
        if group.seconds is not None:
            limits.append(f"fits for {duration(group.seconds)}")
        if group.avoided:
            limits.append(f"avoided for {listing(group.avoided)}")
        passes = "passes the filters" if diagnosis.verdict == "blocked" else "fits"
        text = ", ".join(limits) or passes
        groups.append(_rows("✓", group.nodes, group.pools, [text], verbose=verbose))
    return groups


def _refusing_groups(rejections: list[RejectedNodes], *, verbose: bool) -> list[list[Row]]:
    groups = []
    for group in rejections:
        glyph = "?" if group.is_unjudged else "✕"
        texts = [reason.text for reason in group.reasons]
        groups.append(_rows(glyph, group.nodes, group.pools, texts, verbose=verbose))
    return groups


def _rows(glyph: str, nodes: list[str], pools: list[str], texts: list[str], *, verbose: bool) -> list[Row]:
    """A row for each text. Only the first says which nodes they are about."""
    first_text, *other_texts = texts
    if verbose and len(nodes) > 1:
        other_texts.append(f"nodes: {', '.join(nodes)}")
    rows: list[Row] = [(glyph, count(len(nodes), "node"), _where(nodes, pools), first_text)]
    rows += [("", "", "", text) for text in other_texts]
    return rows


def _where(nodes: list[str], pools: list[str]) -> str:
    if len(nodes) > 1 and NO_POOL not in pools:
        return f"in {listing(pools, 2)}"
    # Cloud nodes' names are long, and would leave the reasons no room.
    most_named = 2 if len(nodes[0]) <= _SHORT_NAME else 1
    return listing(nodes, most_named)
