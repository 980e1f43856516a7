"""What a finder is given, and what it gives back."""

from collections.abc import Callable

from msgspec import Struct

from scheduling.engine.diagnosis.document import Cause, Fix
from scheduling.engine.plugins.evaluation import Evaluation


class Root(Struct, frozen=True):
    cause: Cause  # it takes the place of the filters' own
    # They lead, and are worked out only when asked for: the Overview needs the cause alone.
    fixes: Callable[[], list[Fix]]
    keeps_other_fixes: bool = True
    # Where the filters pass and the pod still cannot run, this says so, and the verdict is "blocked".
    headline: str = ""


# It is given the filters' own cause, if they reject the pod, and the time.
Finder = Callable[[Evaluation, Cause | None, float], Root | None]
