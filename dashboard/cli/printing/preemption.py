"""Whom a blocked pod would evict."""

from dashboard.cli.printing.common import MOST_ROWS, shortened
from dashboard.cli.terminal import say
from scheduling.engine.diagnosis.document import Preemption


def print_preemption(preemption: Preemption, *, verbose: bool) -> None:
    say(f"{preemption.title}:", bold=True, indent=2)
    with shortened(preemption.fates, MOST_ROWS, "other", verbose=verbose, indent=4) as victims:
        for victim in victims:
            say(victim.line, "yellow" if victim.is_harmed else None, indent=4)
    for note in preemption.notes:
        say(note, indent=4, dim=True)
