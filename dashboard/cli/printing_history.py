"""What `podfit history` prints."""

from dashboard.cli.terminal import say, table
from scheduling.engine.wording import listing
from scheduling.store.history_records import ChangeRecord, Harm


def changes(found: list[ChangeRecord], harm: list[Harm]) -> None:
    def when(each: ChangeRecord) -> str:
        return f"{each.after[:19]}Z to {each.at[:19]}Z" if each.after else f"{each.at[:19]}Z"

    rows = [
        (when(each), each.node, each.change, f"{each.previous} → {each.taint}" if each.previous else each.taint)
        for each in found
    ]
    table([("WHEN", "NODE", "CHANGE", "TAINT"), *rows])
    together: dict[tuple[int, str], list[Harm]] = {}
    for each in harm:
        together.setdefault((each.action, each.kind), []).append(each)
    if together:
        say()
    for first, *others in together.values():
        names = listing(dict.fromkeys(each.subject for each in (first, *others)), 5)
        say(f"{first.at[:19]}Z  {first.taint} {first.kind} {names}.", "red")
