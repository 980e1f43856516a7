"""Which workloads' tolerations, selectors or affinity differ between two states, and what that did to them."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.history.steering import SteeringChange, steering_change
from scheduling.engine.history.templates import KINDS_OF_LIKE_PODS, Template, Templates, Variant, is_among
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.delta import Delta
from scheduling.engine.model.incoming_pod import IncomingPod, by_node
from scheduling.engine.model.objects import PodShape
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.taints import Toleration
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.workloads.additions import appended_tolerations
from scheduling.engine.workloads.grouping import STANDING_KINDS
from scheduling.engine.workloads.incoming import incoming_for_template
from scheduling.engine.workloads.replicas import shows_pods_of

_SHORT_LIFE_SECONDS = 600


class TemplateDifference(Struct):
    workload: str
    owner: str  # the topmost
    change: SteeringChange
    revision: str  # empty until its controller has numbered it
    previous_revision: str


class TemplateComparison:
    """It looks only at the workloads that the delta touches. One that changes the facts may touch any."""

    def __init__(self, before: Cluster, after: Cluster, delta: Delta) -> None:
        self._before = Templates(before)
        self._after = Templates(after)
        self.is_whole = delta.facts is not None
        if self.is_whole:
            keys = self._before.keys() | self._after.keys()
        else:
            keys = self._before.touched_by(delta) | self._after.touched_by(delta)
        self._pairs = {key: (self._before.get(key), self._after.get(key)) for key in sorted(keys)}

    def controller(self, key: str) -> Controller | None:
        return self._after.cluster.objects.controllers.get(key)

    def differences(self) -> Iterator[TemplateDifference]:
        """A workload that comes or goes has not changed, and nor has one that is read in another way than before."""
        for key, (old, new) in self._pairs.items():
            # A queue edits a Job's template as it lets the Job go.
            if not (old and new and old.is_readable and new.is_readable) or key.startswith("Job/"):
                continue
            if old.controller and new.controller:
                found = _of_controller(old.controller, new.controller)
            elif not (old.controller or new.controller) and self._reads_alike(old.variants + new.variants):
                found = _of_pods(old.variants, new.variants)
            else:
                continue
            for change, previous, revision in found:
                numbered = "" if revision == previous else revision
                yield TemplateDifference(key, self._after.top_owner(key), change, numbered, previous)

    def _reads_alike(self, variants: list[Variant]) -> bool:
        """What a pod's owner and its RuntimeClass are decides what counts as its own. No other kind matters."""
        kinds = {variant.shape.owner.kind for variant in variants if variant.shape.owner}
        if any(variant.shape.runtime_class for variant in variants):
            kinds.add("RuntimeClass")
        read_once = self._before.cluster.facts.unknown.keys() ^ self._after.cluster.facts.unknown.keys()
        return kinds.isdisjoint(read_once)

    def new_revisions(self) -> dict[str, tuple[str, str]]:
        """The revisions before and after. A controller numbers a template a moment after it changes."""
        return {
            key: (old.controller.revision, new.controller.revision)
            for key, (old, new) in self._pairs.items()
            if old and new and old.controller and new.controller and old.controller.revision != new.controller.revision
        }

    def tolerations(self) -> dict[str, set[Toleration]]:
        """All that each workload has now, for those where that may be other than it was."""
        found: dict[str, set[Toleration]] = {}
        for key, (old, new) in self._pairs.items():
            if new is None and self.is_surely_gone(key):
                found[key] = set()
            elif new and new.is_readable and not self._has_lost_its_template(key, old, new):
                is_as_before = old and old.is_readable and old.tolerations == new.tolerations
                if self.is_whole or not is_as_before:
                    found[key] = new.tolerations
        return found

    def _has_lost_its_template(self, key: str, old: Template | None, new: Template) -> bool:
        is_unread = WorkloadRef.parse(key).kind in self._after.cluster.facts.unknown
        return is_unread and old is not None and old.controller is not None and new.controller is None

    def is_surely_gone(self, key: str) -> bool:
        if self._after.get(key):
            return False
        cluster, workload = self._after.cluster, WorkloadRef.parse(key)
        old, _ = self._pairs.get(key, (None, None))
        if old and (not old.controller or self._before.pods_of(key)) and shows_pods_of(cluster, workload.namespace):
            return True  # its pods have gone too
        if workload.kind == "Job":
            # A dump has no Jobs at all once the last is over.
            return _shows_namespace(cluster, workload.namespace)
        return not may_be_unseen(cluster, key)

    def was_short_lived(self, key: str, first_seen: float, now: float) -> bool:
        old, new = self._pairs.get(key, (None, None))
        kind = WorkloadRef.parse(key).kind
        if new or not old or kind in STANDING_KINDS:
            return False
        created = first_seen if kind == "Job" and not old.created else old.created
        return now - created < _SHORT_LIFE_SECONDS

    def fitted(self, difference: TemplateDifference) -> tuple[int, int]:
        """How many nodes would take its pod without the change and with it, both in the cluster as it is now."""
        cluster = self._after.cluster
        incoming = self._incoming(difference)
        earlier = replace(incoming, shape=difference.change.undone(incoming.shape))
        return evaluate(cluster, earlier).fits.bit_count(), evaluate(cluster, incoming).fits.bit_count()

    def _incoming(self, difference: TemplateDifference) -> IncomingPod:
        """All its pods make way, or one that is kept from its own siblings would fit nowhere either way."""
        cluster = self._after.cluster
        template = self._pairs[difference.workload][1]
        assert template
        pods = self._after.pods_of(difference.workload)
        placed = [pod for pod in pods if pod.node]
        if not template.controller:
            changed = [each for each in template.variants if not steering_change(each.shape, difference.change.after)]
            pod = (changed or template.variants)[-1].pods[0]
            return IncomingPod(replace(pod, node="", pin=""), cluster.shape_of(pod), by_node(placed))
        incoming = incoming_for_template(cluster, template.controller, placed)
        if not pods:
            return incoming
        # What a webhook gave its pods it will give the next.
        given = appended_tolerations(cluster.shape_of(pods[0]), difference.change.before)
        tolerations = (*incoming.shape.tolerations, *sorted(given.difference(incoming.shape.tolerations), key=str))
        return replace(incoming, shape=replace(incoming.shape, tolerations=tolerations))


def may_be_unseen(cluster: Cluster, key: str) -> bool:
    """Whether a workload that this state lacks may be there all the same."""
    workload = WorkloadRef.parse(key)
    if workload.kind in cluster.facts.unknown:
        return True
    if workload.kind in STANDING_KINDS:
        return not _shows_namespace(cluster, workload.namespace)
    return not shows_pods_of(cluster, workload.namespace)


def _shows_namespace(cluster: Cluster, namespace: str) -> bool:
    """A dump may have a namespace's controllers, and none of its pods."""
    controllers = cluster.objects.controllers.values()
    return shows_pods_of(cluster, namespace) or any(each.namespace == namespace for each in controllers)


_Found = Iterator[tuple[SteeringChange, str, str]]  # with the revisions before and after


def _of_controller(old: Controller, new: Controller) -> _Found:
    assert old.template
    assert new.template
    if old.template != new.template and (change := steering_change(old.template, new.template)):
        yield change, old.revision, new.revision


def _of_pods(old: list[Variant], new: list[Variant]) -> _Found:
    """The newest pods of each role speak for its template."""
    earlier_roles = _by_role(old)
    for role, later in _by_role(new).items():
        if not (earlier := earlier_roles.get(role)):
            continue
        was, now = earlier[-1], later[-1]
        # Whoever gates a pod may steer it before letting it go.
        if was.shape.gates or not (change := steering_change(was.shape, now.shape)):
            continue
        # Otherwise two lasting sorts of pod have only taken turns at being the newest.
        if not (is_among(now, earlier) and is_among(was, later)):
            yield change, was.revision, now.revision


def _by_role(variants: list[Variant]) -> dict[frozenset[str], list[Variant]]:
    by_role = defaultdict(list)
    for variant in variants:
        by_role[_role(variant.shape)].append(variant)
    return by_role


def _role(shape: PodShape) -> frozenset[str]:
    """A driver and its workers have one owner, but containers of other names."""
    if not shape.owner or shape.owner.kind in KINDS_OF_LIKE_PODS:
        return frozenset()
    return frozenset(container.name for container in shape.containers if container.role == "app")
