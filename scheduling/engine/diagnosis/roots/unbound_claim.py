"""Why a claim has no volume."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from msgspec import Struct

from scheduling.engine.diagnosis.document import Cause, Fix
from scheduling.engine.diagnosis.roots import claim_fixes, csi_drivers
from scheduling.engine.diagnosis.roots.free_volumes import has_a_match, nearest_volume
from scheduling.engine.diagnosis.roots.hitches import central_hitch, root_of
from scheduling.engine.diagnosis.roots.root import Root, has_started
from scheduling.engine.model.cluster import Cluster, derived
from scheduling.engine.model.controllers import Event
from scheduling.engine.model.node_sets import NO_NODES
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.storage import Claim, StorageClass
from scheduling.engine.plugins.evaluation import Evaluation
from scheduling.engine.plugins.in_tree.claims import existing_claims
from scheduling.engine.plugins.in_tree.unbound_claims import VOLUME_BINDING
from scheduling.engine.wording import duration, listing, sentence

_HANDED_OVER = "ExternalProvisioning"  # the one Event that a claim which is well has too
_SECONDS_TO_PROVISION = 300


class _Unbound(Struct, frozen=True):
    evaluation: Evaluation
    ref: ObjectRef
    claim: Claim
    storage_class: StorageClass | None
    event: Event | None
    now: float

    @property
    def cluster(self) -> Cluster:
        return self.evaluation.cluster

    @property
    def is_made(self) -> bool:
        """Not so where only a manifest, or a claim template in it, asks for the claim."""
        return self.evaluation.incoming.applied or bool(self.claim.created)

    @property
    def is_late(self) -> bool:
        return bool(self.storage_class and self.storage_class.waits_for_pod)

    @property
    def is_asked_for(self) -> bool:
        """Whether a volume should be on its way. A late-binding claim gets none until its pod has a node."""
        if not self.is_late or self.claim.selected_node:
            return True
        was_tried = self.event or self.evaluation.incoming.pod.refusal
        return bool(self.evaluation.fits and was_tried)


def find(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    cluster, pod = evaluation.cluster, evaluation.incoming.pod
    if not pod.claims or has_started(pod):
        return None
    for use, claim in existing_claims(cluster, evaluation.incoming):
        if claim.volume or claim.terminating or claim.flaw:
            continue
        ref = ObjectRef(pod.namespace, use.name)
        storage_class = cluster.objects.storage_classes.get(claim.storage_class)
        unbound = _Unbound(evaluation, ref, claim, storage_class, _last_word(cluster, ref, claim), now)
        for explain in (_bypassed, _no_class, _no_match, _no_driver, _no_provisioner, _own_event):
            if root := explain(unbound):
                return root
    return None


def _bypassed(unbound: _Unbound) -> Root | None:
    """Only the scheduler chooses a node for a late-binding claim, and it places no pod before the claim is bound."""
    incoming = unbound.evaluation.incoming
    node = incoming.pod.node or incoming.node_name
    if not (node and unbound.is_late) or unbound.claim.selected_node:
        return None
    text = (
        f"nodeName bypasses the scheduler, so claim {unbound.ref.name} is never bound: its class, "
        f"{unbound.claim.storage_class}, is WaitForFirstConsumer and needs the scheduler to choose a node."
    )
    cause = Cause(rule=VOLUME_BINDING, text=text, horizon="no current node")
    fixes = partial(claim_fixes.select_the_node, unbound.evaluation, node)
    return Root(cause, fixes, keeps_other_fixes=False, headline=f"Placed on {node} by nodeName, and will never start.")


def _no_class(unbound: _Unbound) -> Root | None:
    cluster, claim = unbound.cluster, unbound.claim
    classes = cluster.objects.storage_classes
    if unbound.storage_class or has_a_match(cluster, unbound.ref, unbound.claim):
        return None
    are_classes_known = "StorageClass" not in cluster.facts.unknown
    if claim.storage_class and not are_classes_known:
        return None
    if claim.storage_class:
        why = f"its storage class {claim.storage_class} does not exist"
    elif claim.declines_class:
        why = 'it has storageClassName "", so none is made for it'
    elif are_classes_known and all(each.is_default is False for each in classes.values()):
        why = "it names no storage class, and the cluster has no default one"
    else:
        why = "it names no storage class, and was given no default one"
    return _root(
        unbound,
        why + _hint(unbound),
        partial(claim_fixes.give_a_class, cluster, unbound.ref, claim, is_made=unbound.is_made),
    )


def _no_match(unbound: _Unbound) -> Root | None:
    storage_class, cluster = unbound.storage_class, unbound.cluster
    if not storage_class or storage_class.provisions or storage_class.flaw:
        return None
    if "PersistentVolume" in cluster.facts.unknown:
        is_refused = bool(unbound.evaluation.incoming.pod.refusal)
        found = "this snapshot has no PersistentVolume" if is_refused else ""
    else:
        found = "" if has_a_match(cluster, unbound.ref, unbound.claim) else "no free PersistentVolume matches it"
    if not found:
        return None
    why = f"class {unbound.claim.storage_class} provisions none, and {found}{_hint(unbound)}"
    return _root(unbound, why, partial(claim_fixes.make_a_volume, unbound.ref), is_certain=False)


def _no_driver(unbound: _Unbound) -> Root | None:
    cluster = unbound.cluster
    if not unbound.storage_class or has_a_match(cluster, unbound.ref, unbound.claim):
        return None
    driver = csi_drivers.provisioner_of(unbound.storage_class)
    is_bound_to_fail = bool(unbound.evaluation.fits) and driver not in csi_drivers.known_drivers(cluster)
    if not (csi_drivers.is_on_no_node(cluster, driver) and (unbound.is_asked_for or is_bound_to_fail)):
        return None
    why = f"its class {unbound.claim.storage_class} needs the CSI driver {driver}, which no node has"
    if others := csi_drivers.registered_drivers(cluster):
        why += f" (they have {listing(others)})"
    return _root(
        unbound, why, partial(claim_fixes.use_another_driver, cluster, unbound.ref, driver, is_made=unbound.is_made)
    )


def _no_provisioner(unbound: _Unbound) -> Root | None:
    cluster = unbound.cluster
    if not (unbound.storage_class and unbound.is_asked_for) or _has_failed(unbound):
        return None
    agent = csi_drivers.controller_plugin_of(cluster, csi_drivers.provisioner_of(unbound.storage_class))
    hitch = central_hitch(cluster, agent, NO_NODES) if agent else None
    if not (hitch and hitch.is_lasting):
        return None
    cause = Cause(rule=VOLUME_BINDING, text="", horizon="not now")
    symptom = f"claim {unbound.ref.name} has no volume"
    return root_of(hitch, cause, symptom, "what looks like its provisioner", _headline(unbound))


def _own_event(unbound: _Unbound) -> Root | None:
    event = unbound.event
    if not (event and unbound.is_asked_for):
        return None
    quoted = f'{event.reason}: "{event.message}"'
    fixes = partial(claim_fixes.ask_the_provisioner, unbound.cluster, unbound.ref, unbound.storage_class)
    if _has_failed(unbound):
        return _root(unbound, f"its last Event says {quoted}", fixes, horizon="not now")
    asked_at = max(unbound.claim.created, unbound.evaluation.incoming.pod.created)
    waited = unbound.now - asked_at
    if not asked_at or waited < _SECONDS_TO_PROVISION:
        return None
    why = f"no provisioner has answered in {duration(waited)}, and its last Event says {quoted}"
    return _root(unbound, why, fixes, horizon="not now")


def _root(
    unbound: _Unbound,
    why: str,
    fixes: Callable[[], list[Fix]],
    horizon: str = "no current node",
    *,
    is_certain: bool = True,
) -> Root:
    text = sentence(f"claim {unbound.ref.name} has no volume: {why}")
    cause = Cause(rule=VOLUME_BINDING, text=text, horizon=horizon)
    return Root(cause, fixes, keeps_other_fixes=False, headline=_headline(unbound) if is_certain else "")


def _headline(unbound: _Unbound) -> str:
    if node := unbound.evaluation.incoming.pod.node:
        return f"Placed on {node}, and cannot start without its volume."
    return "It passes the filters, but cannot start without its volume." if unbound.evaluation.fits else ""


def _hint(unbound: _Unbound) -> str:
    nearest = nearest_volume(unbound.cluster, unbound.ref, unbound.claim)
    return f"; {nearest}" if nearest else ""


def _has_failed(unbound: _Unbound) -> bool:
    return unbound.event is not None and unbound.event.reason != _HANDED_OVER


def _last_word(cluster: Cluster, ref: ObjectRef, claim: Claim) -> Event | None:
    """A failure, if there is one. An Event that is older than the claim is about an earlier one of its name."""
    events = [event for event in _events_by_claim(cluster).get(ref.key, ()) if not 0 < event.at < claim.created]
    return max(events, key=lambda event: (event.reason != _HANDED_OVER, event.at, event.message), default=None)


@derived("events")
def _events_by_claim(cluster: Cluster) -> dict[str, list[Event]]:
    by_claim = defaultdict(list)
    for event in cluster.objects.events.values():
        if event.kind == "PersistentVolumeClaim":
            by_claim[event.subject].append(event)
    return dict(by_claim)
