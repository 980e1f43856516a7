"""What `podfit history` prints."""

from collections import defaultdict

from dashboard.cli.terminal import say, table
from dashboard.services.json_shapes import LostTaint
from scheduling.engine.wording import listing
from scheduling.store.history.records import GONE, ChangeRecord, DeviceChangeRecord, Harm

_MOST_NAMED = 5


def print_changes(changes: list[ChangeRecord]) -> None:
    rows = [("WHEN", "NODE", "CHANGE", "TAINT")]
    for change in changes:
        rows.append((_when(change), change.node, change.change, _taint(change)))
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


def _when(record: ChangeRecord | DeviceChangeRecord | Harm) -> str:
    if record.after:
        return f"{_to_the_second(record.after)} to {_to_the_second(record.at)}"
    return _to_the_second(record.at)


def _to_the_second(time: str) -> str:
    whole_seconds, _, _ = time.partition(".")
    return f"{whole_seconds}Z"
