"""What `podfit what-if` prints."""

from dashboard.cli.printing.common import Row, print_all_clear, print_section
from dashboard.cli.terminal import say
from scheduling.engine.plans.preview import Affected, Preview


def print_preview(preview: Preview, scope: str, caveats: list[str], *, verbose: bool) -> None:
    say(preview.summary, bold=True)
    for title, colour, rows in (
        ("Evicted", "red", _eviction_rows(preview)),
        ("Preempted to make room", "red", _preemption_rows(preview)),
        ("Left with no node", "red", _workload_rows(preview.stranded)),
        ("DaemonSets that lose coverage", "yellow", _workload_rows(preview.daemonset_gaps)),
        ("Unblocked", "green", _workload_rows(preview.unblocked)),
    ):
        if rows:
            say()
            print_section(title, colour, rows, verbose=verbose)
    notes = [note for note in (preview.room, *preview.reservations, *preview.notes) if note]
    if notes or not preview.is_harmful:
        say()
    if not preview.is_harmful:
        print_all_clear(f"Nothing{scope} is evicted or left with no node", caveats)
    for note in notes:
        say(note, dim=True)


def _eviction_rows(preview: Preview) -> list[Row]:
    rows: list[Row] = []
    destinations = preview.destinations
    for eviction in preview.evicted:
        when = f"after {eviction.after_seconds:,} s" if eviction.after_seconds else "at once"
        remarks = filter(None, (destinations.get(eviction.pod), eviction.note))
        rows.append((eviction.pod, eviction.node, when, "; ".join(remarks)))
    return rows


def _preemption_rows(preview: Preview) -> list[Row]:
    return [(move.pod, move.source, f"moves to {move.to}" if move.to else "no new node") for move in preview.preempted]


def _workload_rows(workloads: list[Affected]) -> list[Row]:
    return [(workload.kind, workload.subject, workload.text) for workload in workloads]
