"""A node selector that admission gave the pod. Its author looks for it in the template, and does not find it."""

from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.admission.namespaces import namespace_of
from scheduling.engine.admission.webhooks import mutators_of, named
from scheduling.engine.diagnosis.document import Cause, Fix
from scheduling.engine.diagnosis.fixes import commands
from scheduling.engine.diagnosis.fixes.commands import kubectl
from scheduling.engine.diagnosis.fixes.edit import live_template
from scheduling.engine.diagnosis.roots.root import Root
from scheduling.engine.indexes.owners import controllers_of
from scheduling.engine.model.namespace_annotations import UPSTREAM_SELECTOR, selector_annotation_of
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.selectors import Selector, describe
from scheduling.engine.plugins.evaluation import Evaluation, evaluate
from scheduling.engine.plugins.in_tree.node_affinity import NodeAffinity
from scheduling.engine.workloads.revisions import revision_name, revisions_of

_KINDS_THAT_KEEP_OLD_PODS = ("CronJob", "ReplicaSet", "ReplicationController")


class _Addition(Struct, frozen=True):
    selector: Selector
    origin: str  # a clause: who added it
    annotation: str = ""  # of the namespace, which takes it away when set to nothing
    runtime_class: str = ""
    may_be_stale: bool = False  # the pod may simply come from an earlier template


def find(evaluation: Evaluation, cause: Cause | None, now: float) -> Root | None:
    if not cause or evaluation.fits or not evaluation.incoming.shape.node_selector:
        return None
    if not (addition := _addition(evaluation)):
        return None
    shape = evaluation.incoming.shape
    authored = tuple(entry for entry in shape.node_selector if entry not in addition.selector)
    without = evaluate(evaluation.cluster, replace(evaluation.incoming, shape=replace(shape, node_selector=authored)))
    has_template = live_template(evaluation.cluster, evaluation.incoming) is not None
    finding = "is not in the template" if has_template else "comes from admission"
    origin = f"The selector {describe(addition.selector)} {finding}: {addition.origin}."
    if _selected(evaluation):
        # What is wrong on the selected nodes stays the cause. This only says why it is held to them.
        is_confined = without.fits and not addition.runtime_class
        return Root(replace(cause, text=f"{origin} {cause.text}"), list) if is_confined else None
    if not _selected(without):
        return None
    text = f"{origin} {_mismatch(evaluation, addition, has_own_terms=bool(authored or shape.node_terms))}"
    return Root(Cause(rule=NodeAffinity.name, text=text), partial(_fixes, without, addition))


def _selected(evaluation: Evaluation) -> NodeSet:
    return evaluate(evaluation.cluster, evaluation.incoming, (NodeAffinity,)).fits


def _mismatch(evaluation: Evaluation, addition: _Addition, *, has_own_terms: bool) -> str:
    labels = "that label" if len(addition.selector) == 1 else "those labels"
    if pin := evaluation.incoming.pod.pin:
        return f"Its node {pin} does not have {labels}."
    return f"No node that the pod itself selects has {labels}." if has_own_terms else f"No node has {labels}."


def _addition(evaluation: Evaluation) -> _Addition | None:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    shape = incoming.shape
    template = live_template(cluster, incoming)
    written = template.node_selector if template else ()
    candidates = tuple(entry for entry in shape.node_selector if entry not in written)
    namespace = namespace_of(cluster, shape)
    if added := tuple(entry for entry in candidates if entry in namespace.node_selector):
        annotation = namespace.selector_annotation
        return _Addition(added, f"the namespace's annotation {annotation} adds it to every pod", annotation)
    runtime_class = cluster.objects.runtime_classes.get(shape.runtime_class)
    imposed = runtime_class.node_selector if runtime_class else ()
    if added := tuple(entry for entry in candidates if entry in imposed):
        return _Addition(added, f"its RuntimeClass {shape.runtime_class} adds it", runtime_class=shape.runtime_class)
    if not (template and candidates) or _may_predate_the_template(evaluation):
        return None
    addition = _unattributed(evaluation, candidates)
    if controllers_of(cluster, shape)[-1].kind in _KINDS_THAT_KEEP_OLD_PODS:
        return replace(addition, origin=f"unless the pod is older than the template, {addition.origin}")
    # Nothing points to admission, and no hash says that the pod is of the newest revision.
    is_stateful = shape.owner is not None and shape.owner.kind == "StatefulSet"
    if is_stateful and addition.annotation == UPSTREAM_SELECTOR.key and not revision_name(cluster, shape):
        origin = "the pod is probably older than the template, or else admission added it"
        return replace(addition, origin=origin, may_be_stale=True)
    return addition


def _may_predate_the_template(evaluation: Evaluation) -> bool:
    cluster, incoming = evaluation.cluster, evaluation.incoming
    if any(controller.rollout or controller.partition for controller in controllers_of(cluster, incoming.shape)):
        return True
    revisions = revisions_of(cluster, incoming.shape)
    return revisions is not None and incoming.pod.shape in revisions.old


def _unattributed(evaluation: Evaluation, added: Selector) -> _Addition:
    """No object in the snapshot holds this selector."""
    cluster, shape = evaluation.cluster, evaluation.incoming.shape
    namespace = namespace_of(cluster, shape)
    if shape.runtime_class and shape.runtime_class not in cluster.objects.runtime_classes:
        origin = f"its RuntimeClass {shape.runtime_class} probably adds it"
        return _Addition(added, origin, runtime_class=shape.runtime_class)
    # A namespace's own annotation, even an empty one, overrides the cluster's default.
    if namespace.distribution and not namespace.selector_annotation:
        origin = f"admission added it, most likely as {namespace.distribution}'s default node selector"
        return _Addition(added, origin, selector_annotation_of(namespace.distribution))
    if mutators := mutators_of(cluster, shape.owner.kind if shape.owner else "Pod", shape):
        return _Addition(added, f"admission added it, perhaps the {named(mutators, conjunction='or')}")
    if namespace.selector_annotation:
        return _Addition(added, "admission added it, perhaps a mutating webhook or policy")
    origin = "admission added it, as the cluster's default node selector or through a webhook"
    return _Addition(added, origin, UPSTREAM_SELECTOR.key)


def _fixes(without: Evaluation, addition: _Addition) -> list[Fix]:
    cluster, pod = without.cluster, without.incoming.pod
    selector = describe(addition.selector)
    if addition.runtime_class:
        return [
            Fix(
                f"Add nodes that have this runtime and the label {selector}, or correct the RuntimeClass's selector.",
                [kubectl(cluster, "get", "runtimeclass", addition.runtime_class, "-o", "yaml")],
            )
        ]
    if addition.annotation:
        fix = Fix(
            f'Annotate the namespace {pod.namespace} with {addition.annotation}="", so that its pods get no selector.',
            [kubectl(cluster, "annotate", "--overwrite", "namespace", pod.namespace, f"{addition.annotation}=")],
            notes=[f"Every later pod in {pod.namespace} is then free to run on nodes without {selector}."],
        )
        if pod.shape and without.incoming.shape.owner and pod.unscheduled:
            waiting = sorted(each.name for each in cluster.pods_by_shape[pod.shape].values() if each.unscheduled)
            fix.commands.append(commands.delete_pod(cluster, pod.namespace, *waiting))
            fix.notes.append("A waiting pod keeps its selector, so it is deleted for its controller to make it anew.")
    else:
        fix = Fix(
            f"Exempt this workload from the webhook or policy that adds {selector}, and then delete its waiting pods.",
            [kubectl(cluster, "get", "mutatingwebhookconfigurations")],
        )
    if not without.fits:
        fix.notes.append("That alone is not enough: the nodes that it opens refuse the pod for other reasons.")
    if addition.may_be_stale and pod.unscheduled:
        text = "Delete the pod: a StatefulSet does not replace one that is stuck, even once its template is mended."
        note = "If the next pod has the selector too, admission adds it."
        return [Fix(text, [commands.delete_pod(cluster, pod.namespace, pod.name)], notes=[note]), fix]
    return [fix]
