"""What one state of a cluster does not tell about the next. It is stored, so fields are only ever added."""

from msgspec import Struct

from scheduling.engine.model.taints import Taint


class Newcomer(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What is still open about a node that joined."""

    expected: list[Taint] = []  # it should have these by the time it is Ready
    lost: list[Taint] = []  # it was reported to lack these, and still does
    born_with: list[Taint] = []  # start-up taints, whose going is no news
    is_starting: bool = False  # it has never been Ready
    on_trial: list[Taint] = []  # it joined with these, which are start-up taints too if they go soon
    held_back: list[Taint] = []  # it joined with these unreported, since they went soon from others of its pool
    trial_ends: float = 0

    def is_trial_over(self, now: float) -> bool:
        return bool(self.on_trial or self.held_back) and self.trial_ends < now


class Departed(Struct, forbid_unknown_fields=True):
    pool: str
    taints: list[Taint]  # the lasting ones


class Machine(Struct, frozen=True, forbid_unknown_fields=True):
    """What kind of node a pool is made of."""

    instance_type: str
    cpu: int
    devices: tuple[str, ...]


class Vanished(Struct, forbid_unknown_fields=True):
    """A tainted pool that has lately lost its last node."""

    at: float
    machine: Machine
    taints: list[Taint]


class Applied(Struct, forbid_unknown_fields=True):
    """A taint that was put on a pool's running nodes, and that no node has joined with since."""

    taint: Taint
    at: float


class Memory(Struct, omit_defaults=True, forbid_unknown_fields=True):
    newcomers: dict[str, Newcomer] = {}
    departed: dict[str, Departed] = {}  # by node name, oldest first
    emptied: dict[str, list[Taint]] = {}  # the usual taints of pools that have no node now
    applied: dict[str, list[Applied]] = {}  # by pool
    start_up: dict[str, list[Taint]] = {}  # by pool: not in the catalogue, but seen to go soon after a node joined
    new_pools: dict[str, float] = {}  # when each recent pool got its very first node
    vanished: dict[str, Vanished] = {}
    mid_edit: dict[str, list[Taint]] = {}  # by pool: put on or taken off some of its running nodes, but not all
    last_read: dict[str, list[Taint]] = {}  # by node name: those that it had before they became unreadable
