"""What came of one pod's turn with the scheduler."""

from msgspec import Struct

from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Pod
from scheduling.engine.plugins.base import Unchecked


class Placement(Struct, frozen=True, gc=False):
    pod: Pod  # with its node, where it found one
    incoming: IncomingPod
    is_tie: bool = False  # the scheduler could as well have chosen another node, or other victims
    is_sampled: bool = False  # the scheduler looks at only some of the nodes that podfit compared
    is_hopeless: bool = False  # no node would take it, wherever the other pods were
    unchecked: tuple[Unchecked, ...] = ()
    victims: tuple[Pod, ...] = ()
