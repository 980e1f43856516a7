"""Fixes for a claim that has no volume."""

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Fix
from scheduling.engine.diagnosis.fixes import commands, pod_spec
from scheduling.engine.diagnosis.fixes.commands import kubectl
from scheduling.engine.diagnosis.roots import csi_drivers
from scheduling.engine.indexes.near_miss import looks_like
from scheduling.engine.indexes.node_index import HOSTNAME
from scheduling.engine.indexes.owners import POD_SPEC_PATHS, owner_chain
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Owner
from scheduling.engine.model.references import ObjectRef
from scheduling.engine.model.selectors import Requirement
from scheduling.engine.model.storage import Claim, StorageClass
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.wording import listing

_MAKE_DEFAULT = "storageclass.kubernetes.io/is-default-class=true"
_RECREATE = "A claim's class cannot be changed, and it holds no data yet. Change it where the claim comes from too."


def select_the_node(evaluation: Evaluation, node: str) -> list[Fix]:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    pod = incoming.pod
    labels = cluster.objects.nodes[node].labels if node in cluster.bit else {}
    host = labels.get(HOSTNAME, node)
    selector = (*incoming.shape.node_selector, Requirement(HOSTNAME, "In", (host,)))
    after = replace(incoming.shape, node_name="", node_selector=selector)
    opened = evaluate(cluster, replace(incoming, shape=after, node_name="")).fits

    owners = [owner for owner in owner_chain(cluster, incoming.shape) if owner.kind in POD_SPEC_PATHS]
    target = owners[-1] if owners else Owner("Pod", pod.name)
    spec = {"nodeName": None, "nodeSelector": {HOSTNAME: host}}
    notes = [] if opened else [f"That alone is not enough: the scheduler would refuse {node}, which nodeName hides."]
    if not incoming.applied:
        steps = []
    elif target.kind in ("Pod", "Job"):
        steps = [commands.recreate(cluster, pod.namespace, target, spec)]
        notes.append(f"The command deletes and recreates the {target.kind}.")
    else:
        steps = [commands.patch(cluster, pod.namespace, target, pod_spec.within(target.kind, spec))]
        if target.kind == "StatefulSet" and pod.shape:
            steps.append(commands.delete_pod(cluster, pod.namespace, pod.name))
    fix = Fix(
        text=f"Replace nodeName with the nodeSelector {HOSTNAME}={host}.",
        commands=steps,
        opens=cluster.names_in(opened),
        checked=bool(opened),
        snippet=pod_spec.snippet(target.kind, spec, after),
        notes=notes,
    )
    return [fix]


def give_a_class(cluster: Cluster, ref: ObjectRef, claim: Claim, *, is_made: bool) -> list[Fix]:
    working = _working_classes(cluster)
    if claim.storage_class:
        alike = [name for name in working if looks_like(name, claim.storage_class)]
        create = Fix(f"Create the storage class {claim.storage_class}.")
        return [*_change_class(ref, alike or working, is_made=is_made), create]
    if not working:
        return [Fix("Install a provisioner and give it a default storage class."), *make_a_volume(ref)]
    has_default = any(storage_class.is_default for storage_class in cluster.objects.storage_classes.values())
    if claim.declines_class or has_default:
        return [*_change_class(ref, working, is_made=is_made), *make_a_volume(ref)]
    make_default = Fix(
        f"Make a storage class the default, such as {working[0]}.",
        [kubectl(cluster, "annotate", "storageclass", working[0], _MAKE_DEFAULT, "--overwrite")],
        notes=["Every claim with no class then gets it. Before Kubernetes 1.26, recreate the claim as well."],
    )
    return [make_default, *_change_class(ref, working, is_made=is_made)]


def make_a_volume(ref: ObjectRef) -> list[Fix]:
    return [Fix(f"Create or correct a PersistentVolume, so that it matches claim {ref.name}.")]


def use_another_driver(cluster: Cluster, ref: ObjectRef, driver: str, *, is_made: bool) -> list[Fix]:
    install = Fix(f"Install the CSI driver {driver}.")
    if working := _working_classes(cluster):
        return [*_change_class(ref, working, is_made=is_made), install]
    if others := csi_drivers.registered_drivers(cluster):
        which = listing(others, conjunction="or")
        create = f"Create a storage class with the provisioner {which}"
        if not is_made:
            return [Fix(f"{create}, and name it where the manifest asks for claim {ref.name}."), install]
        return [Fix(f"{create}, and recreate claim {ref.name} with it.", notes=[_RECREATE]), install]
    return [install]


def ask_the_provisioner(cluster: Cluster, ref: ObjectRef, storage_class: StorageClass | None) -> list[Fix]:
    which = f" {csi_drivers.provisioner_of(storage_class)}" if storage_class else ""
    text = f"Act on the claim's Events, and check that its provisioner{which} is installed and what its logs say."
    return [Fix(text, [kubectl(cluster, "-n", ref.namespace, "describe", "pvc", ref.name)])]


def _change_class(ref: ObjectRef, classes: list[str], *, is_made: bool) -> list[Fix]:
    if not classes:
        return []
    choices = listing(classes, conjunction="or")
    if not is_made:
        return [Fix(f"Set storageClassName to {choices} where the manifest asks for claim {ref.name}.")]
    text = f"Recreate claim {ref.name} with the storage class {choices}."
    return [Fix(text, notes=[_RECREATE])]


def _working_classes(cluster: Cluster) -> list[str]:
    """Those that can make a volume, as far as can be seen, with the default first."""
    classes = cluster.objects.storage_classes
    working = [name for name, storage_class in classes.items() if _can_provision(cluster, storage_class)]
    return sorted(working, key=lambda name: (not classes[name].is_default, name))


def _can_provision(cluster: Cluster, storage_class: StorageClass) -> bool:
    driver = csi_drivers.provisioner_of(storage_class)
    return storage_class.provisions and not csi_drivers.is_on_no_node(cluster, driver)
