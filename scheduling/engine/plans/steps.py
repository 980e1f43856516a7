"""The steps of a plan, as its file writes them."""

from typing import Annotated, ClassVar, get_args

from msgspec import Meta, Struct, field

type Count = Annotated[int, Meta(ge=1)]
# As in kubectl's patches, a label that is null is taken away.
type LabelChanges = dict[str, str | None]


class _Step(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, rename="kebab"):
    verb: ClassVar[str]


class OnNodes(_Step, frozen=True, kw_only=True):
    """It takes the nodes that meet every one of the names, the selector and the pool that are given."""

    nodes: tuple[str, ...] = ()
    selector: str = ""
    pool: str = ""


class OnWorkloads(_Step, frozen=True, kw_only=True):
    """It changes their templates, and their controllers roll them."""

    workloads: tuple[str, ...] = ()  # Kind/namespace/name
    # Sets a Deployment's strategy along with the change, since a rollout heeds no budget.
    max_unavailable: Annotated[int, Meta(ge=0)] | None = None


class AddNodes(_Step, frozen=True, kw_only=True):
    verb = "add-nodes"
    like: str = ""  # a node, or a pool: then the new nodes take turns among its zones
    pool: str = ""  # by default, that of `like`
    count: Count = 1
    labels: LabelChanges = {}
    taints: tuple[str, ...] = ()  # as for `taint`, on top of those that `like` has
    cpu: str | float = ""  # allocatable
    memory: str | float = ""


class Tolerate(OnWorkloads, frozen=True, kw_only=True):
    verb = "tolerate"
    taints: tuple[str, ...] = ()


class Select(OnWorkloads, frozen=True, kw_only=True):
    """Edits their nodeSelector."""

    verb = "select"
    labels: LabelChanges = {}


class Retarget(OnWorkloads, frozen=True, kw_only=True):
    """Wherever their nodeSelector or node affinity names one value of a label, they name another."""

    verb = "retarget"
    label: str = ""
    old: str = field(default="", name="from")
    new: str = field(default="", name="to")
    keep: bool = False  # the old value stays allowed too


class Apply(_Step, frozen=True, kw_only=True):
    verb = "apply"
    file: str = ""


class SetTaints(OnNodes, frozen=True, kw_only=True):
    verb = "taint"
    taints: tuple[str, ...] = ()  # as kubectl takes them: key=value:Effect adds or changes, key- removes


class TaintDevices(OnNodes, frozen=True, kw_only=True):
    verb = "taint-devices"
    devices: tuple[str, ...] = ()  # by name; by default, all of the nodes' own
    taints: tuple[str, ...] = ()  # as for `taint`


class SetLabels(OnNodes, frozen=True, kw_only=True):
    verb = "label"
    labels: LabelChanges = {}


class Cordon(OnNodes, frozen=True, kw_only=True):
    verb = "cordon"


class Uncordon(OnNodes, frozen=True, kw_only=True):
    verb = "uncordon"


class Drain(OnNodes, frozen=True, kw_only=True):
    verb = "drain"
    at_a_time: Count | None = None  # by default, all at once
    pod_selector: str = ""  # as kubectl's: other pods stay
    uncordon: bool = False  # each batch is cordoned only while it is drained


class Fail(OnNodes, frozen=True, kw_only=True):
    verb = "fail"


class RemoveNodes(OnNodes, frozen=True, kw_only=True):
    verb = "remove-nodes"


Step = (
    AddNodes
    | Tolerate
    | Select
    | Retarget
    | Apply
    | SetTaints
    | SetLabels
    | Cordon
    | Uncordon
    | Drain
    | Fail
    | RemoveNodes
    | TaintDevices
)
STEP_KINDS: dict[str, type[Step]] = {kind.verb: kind for kind in get_args(Step)}
