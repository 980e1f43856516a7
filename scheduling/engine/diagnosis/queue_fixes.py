"""What lets a suspended Job or a queued pod go."""

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.fixes import commands, pod_spec
from scheduling.engine.diagnosis.fixes.patches import patch_owner
from scheduling.engine.diagnosis.fixes.pod_spec import Json
from scheduling.engine.indexes.owners import find_controller
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.controllers import Controller
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.objects import Owner
from scheduling.engine.model.queues import GROUP, QUEUE_LABEL, ResourceFlavor
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.taints import Taint, Toleration
from scheduling.engine.plugins.evaluation import evaluate
from scheduling.engine.wording import listing
from scheduling.engine.workloads.flavors import with_flavors


def tolerate(cluster: Cluster, incoming: IncomingPod, taints: tuple[Taint, ...], flavors: list[ResourceFlavor]) -> Fix:
    added = [Toleration.of(taint) for taint in taints]
    after = replace(incoming.shape, tolerations=(*incoming.shape.tolerations, *added))
    fix = Fix(f"Add a toleration for {listing(map(str, taints))}.")
    owner = incoming.shape.owner
    job = find_controller(cluster, incoming.pod.namespace, owner) if owner else None
    if job and job.suspended:
        fix = _with_job_patch(cluster, fix, job, added)
    else:
        patch = patch_owner(cluster, incoming, after)
        fix = replace(fix, commands=patch.commands, snippet=patch.snippet, notes=patch.notes)
    if not flavors:
        return fix
    released = evaluate(cluster, replace(incoming, shape=with_flavors(after, flavors)))
    notes = [*fix.notes, "It then waits its turn for the queue's quota, which was not checked."]
    return replace(fix, checked=bool(released.fits), opens=cluster.names_in(released.fits), notes=notes)


def _with_job_patch(cluster: Cluster, fix: Fix, job: Controller, added: list[Toleration]) -> Fix:
    """A Job's template is fixed, except for where it runs while it is suspended."""
    assert job.template
    spec = pod_spec.tolerating([*job.template.tolerations, *added])
    command = commands.patch(cluster, job.namespace, Owner(job.kind, job.name), pod_spec.within(job.kind, spec))
    notes = [f"Make the same edit in {job.owner.kind} {job.owner.name}, which made it."] if job.owner else []
    return replace(fix, commands=[command], snippet=pod_spec.snippet(job.kind, spec, job.template), notes=notes)


def resume(cluster: Cluster, namespace: str, target: Owner) -> Fix:
    command = commands.patch(cluster, namespace, target, {"spec": {"suspend": False}})
    return Fix("If it is meant to run, resume it.", [command])


def choose_queue(cluster: Cluster, namespace: str, absent: str) -> Fix:
    queues = map(ObjectRef.parse, sorted(cluster.objects.local_queues))
    names = [queue.name for queue in queues if queue.namespace == namespace]
    if not names:
        return Fix(f"Create LocalQueue {absent} in namespace {namespace}.")
    return Fix(f"Set its label {QUEUE_LABEL} to {listing(names, conjunction='or')}, or create LocalQueue {absent}.")


def restart(cluster: Cluster, queue: str, namespace: str = "") -> Fix:
    """A LocalQueue, or with no namespace a ClusterQueue."""
    resource = "localqueues" if namespace else "clusterqueues"
    command = _patch_spec(cluster, namespace or "default", resource, queue, {"stopPolicy": "None"})
    return Fix("Ask who stopped the queue, and then start it again.", [command])


def reactivate(cluster: Cluster, namespace: str, name: str) -> Fix:
    command = _patch_spec(cluster, namespace, "workloads", name, {"active": True})
    return Fix("Read the Workload's conditions for why, and then reactivate it.", [command])


def _patch_spec(cluster: Cluster, namespace: str, resource: str, name: str, spec: Json) -> str:
    """A custom kind takes no strategic merge patch."""
    command = commands.patch(cluster, namespace, Owner(f"{resource}.{GROUP}", name), {"spec": spec})
    return f"{command} --type=merge"
