"""What `podfit history` prints."""

from dashboard.cli.terminal import say, table
from scheduling.engine.wording import listing
from scheduling.store.history.records import GONE, ChangeRecord, Harm

_MOST_NAMED = 5


def _when(each: ChangeRecord | Harm) -> str:
    return f"{each.after[:19]}Z to {each.at[:19]}Z" if each.after else f"{each.at[:19]}Z"


def changes(found: list[ChangeRecord], harm: list[Harm]) -> None:
    rows = [
        (_when(each), each.node, each.change, f"{each.previous} → {each.taint}" if each.previous else each.taint)
        for each in found
    ]
    table([("WHEN", "NODE", "CHANGE", "TAINT"), *rows])
    together: dict[tuple[int, str], list[Harm]] = {}
    for each in harm:
        together.setdefault((each.action, each.kind), []).append(each)
    if together:
        say()
    is_cut = False
    for first, *others in together.values():
        subjects = dict.fromkeys(each.subject for each in (first, *others))
        is_cut = is_cut or len(subjects) > _MOST_NAMED
        names, time = listing(subjects, _MOST_NAMED), _when(first)
        if first.kind == GONE:
            say(f"{time}  Found gone: {names}. {first.taint} may be why, but podfit saw no eviction.", "yellow")
        else:
            say(f"{time}  {first.taint} {first.kind} {names}.", "red")
    if is_cut:
        say("-o json names them all.", dim=True)
