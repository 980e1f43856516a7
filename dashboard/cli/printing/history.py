"""What `podfit history` prints."""

from collections import defaultdict

from dashboard.cli.terminal import say, table, tell
from dashboard.services.json_shapes import History, LostTaint
from scheduling.engine.wording import listing
from scheduling.store.history.records import (
    GONE,
    ChangeRecord,
    DeviceChangeRecord,
    EntryRecord,
    Harm,
    SpellRecord,
    TolerationRecord,
)

_MOST_NAMED = 5


def print_history(history: History, name: str, *, is_filtered: bool) -> None:
    if on_nodes := sorted(history.changes + history.pool_changes, key=lambda change: change.at):
        tell(f"Taint changes in {name}:")
        print_changes(on_nodes)
        print_harm(history.harm)
        say()
    if history.device_changes:
        tell(f"Changes to device taints in {name}:")
        print_device_changes(history.device_changes)
        print_harm(history.device_harm)
        say()
    if not (on_nodes or history.device_changes):
        say(f"No {'such ' if is_filtered else ''}taint change is stored for {name}.")
    print_lost(history.lost)
    if history.entries:
        _print_entries(history.entries)
    elif history.toleration_changes:
        _print_toleration_changes(history.toleration_changes)
    if history.spells:
        _print_spells(history.spells)


def _print_entries(entries: list[EntryRecord]) -> None:
    say("Other changes:")
    for entry in entries:
        say(f"{_when(entry)}  {entry.text}")
        for verb, subjects in entry.impacts.items():
            if subjects:
                say(f"  {verb}: {listing(subjects, _MOST_NAMED)}", "red" if verb in ("stranded", "preempted") else None)
    say()


def _print_toleration_changes(changes: list[TolerationRecord]) -> None:
    """An entry's sentence has these too, so they are printed only for a key."""
    rows = [("WHEN", "WORKLOAD", "CHANGE", "TOLERATION")]
    for change in changes:
        toleration = f"{change.previous} → {change.toleration}" if change.previous else change.toleration
        rows.append((_when(change), change.workload, change.change, toleration))
    table(rows)
    say()


def _print_spells(spells: list[SpellRecord]) -> None:
    say("Short of pods:")
    for spell in spells:
        start = _to_the_second(spell.start)
        say(f"{start}  {spell.workload} lacked {spell.shortfall}. {spell.cause}", None if spell.end else "red")
        say(f"  until {_to_the_second(spell.end)}, when {spell.ended_when}" if spell.end else "  not ended")
    say()


def print_changes(changes: list[ChangeRecord]) -> None:
    rows = [("WHEN", "NODE", "CHANGE", "TAINT")]
    for change in changes:
        rows.append((_when(change), change.node or f"NodePool {change.pool}", change.change, _taint(change)))
    table(rows)


def print_device_changes(changes: list[DeviceChangeRecord]) -> None:
    rows = [("WHEN", "DEVICE", "CHANGE", "TAINT", "SET BY")]
    for change in changes:
        origin = f"rule {change.rule}" if change.rule else "its driver"
        rows.append((_when(change), change.device, change.change, _taint(change), origin))
    table(rows)


def _taint(change: ChangeRecord | DeviceChangeRecord) -> str:
    return f"{change.previous} → {change.taint}" if change.previous else change.taint


def print_harm(harms: list[Harm]) -> None:
    """A line for each action and kind of harm."""
    groups = defaultdict(list)
    for harm in harms:
        groups[harm.action, harm.kind].append(harm)
    if groups:
        say()
    is_cut = False
    for group in groups.values():
        subjects = dict.fromkeys(harm.subject for harm in group)
        _print_harm_to(listing(subjects, _MOST_NAMED), group[0])
        if len(subjects) > _MOST_NAMED:
            is_cut = True
    if is_cut:
        say("-o json names them all.", dim=True)


def print_lost(losses: list[LostTaint]) -> None:
    for loss in losses:
        if loss.pool_gone:
            say(f"Pool {loss.pool} is gone, and no other pool has its taint {loss.taint}.", "yellow")
        else:
            say(f"Pool {loss.pool} has lost {loss.taint} from every node.", "red")


def _print_harm_to(names: str, harm: Harm) -> None:
    if harm.kind == GONE:
        say(f"{_when(harm)}  Found gone: {names}. {harm.taint} may be why, but podfit saw no eviction.", "yellow")
    else:
        say(f"{_when(harm)}  {harm.taint} {harm.kind} {names}.", "red")


def _when(record: ChangeRecord | DeviceChangeRecord | Harm | EntryRecord | TolerationRecord) -> str:
    if record.after:
        return f"{_to_the_second(record.after)} to {_to_the_second(record.at)}"
    return _to_the_second(record.at)


def _to_the_second(time: str) -> str:
    whole_seconds, _, _ = time.partition(".")
    return f"{whole_seconds}Z"
