"""Clauses for what is wrong although no pod waits and none is refused. An all-clear that has any is not green."""

from scheduling.engine.diagnosis.standing import Standing
from scheduling.engine.wording import count, listing


def caveats(standings: list[Standing]) -> list[str]:
    clauses = []
    if unexplained := [standing.workload.key for standing in standings if standing.is_unexplained]:
        clauses.append(f"{of_unexplained(len(unexplained))} ({listing(unexplained)})")
    if suspended := sum(standing.has_held_job and not standing.is_blocked for standing in standings):
        clauses.append(of_suspended(suspended))
    return clauses


def of_unexplained(number: int) -> str:
    verb = "lacks" if number == 1 else "lack"
    return f"{count(number, 'workload')} {verb} pods for no reason that podfit can see"


def of_suspended(number: int) -> str:
    verb = "is" if number == 1 else "are"
    return f"{count(number, 'Job')} {verb} suspended"
