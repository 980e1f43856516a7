"""The kubectl commands and YAML that carry out a change. podfit prints them and never runs them."""

import json
import shlex
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from scheduling.engine.indexes.node_index import nodes_by_label_value
from scheduling.engine.indexes.owners import POD_SPEC_PATHS, controllers_of, find_controller, owner_chain, template_of
from scheduling.engine.indexes.pools import pool_by_node
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.default_tolerations import is_added_by_kubernetes, is_default
from scheduling.engine.model.incoming_pod import IncomingPod
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Owner, PodShape
from scheduling.engine.model.taints import Toleration

Json = dict[str, Any]

_MOST_NODES_NAMED = 20
_JOB_LABELS = {"labels": {"controller-uid": None, "batch.kubernetes.io/controller-uid": None}}


class Patch(Struct):
    commands: list[str] = []
    snippet: str = ""
    notes: list[str] = []


def _kubectl(cluster: Cluster, *words: str) -> str:
    context = [f"--context={cluster.facts.context}"] if cluster.facts.context else []
    return shlex.join(["kubectl", *words, *context])


def _pool_selector(cluster: Cluster, nodes: NodeSet) -> str:
    pool = pool_by_node(cluster)[cluster.first_in(nodes).name]
    return (
        f"{pool.label}={pool.name}"
        if pool.label and nodes_by_label_value(cluster, pool.label)[pool.name] == nodes
        else ""
    )


def nameable(cluster: Cluster, nodes: NodeSet) -> NodeSet:
    """As many of these nodes as one readable command can address."""
    if nodes.bit_count() <= _MOST_NODES_NAMED or _pool_selector(cluster, nodes):
        return nodes
    return cluster.node_set(cluster.names_in(nodes)[:_MOST_NODES_NAMED])


def on_nodes(cluster: Cluster, nodes: NodeSet, verb: str, *rest: str) -> str:
    many = nodes.bit_count() > _MOST_NODES_NAMED
    targets = ["-l", _pool_selector(cluster, nodes)] if many else cluster.names_in(nodes)
    return _kubectl(cluster, verb, *([] if verb == "uncordon" else ["nodes"]), *targets, *rest)


def patch(cluster: Cluster, incoming: IncomingPod, after: PodShape) -> Patch:
    """Aims the edit at the workload that owns the pod."""
    before, pod = incoming.shape, incoming.pod
    if after == before:
        return Patch()
    chain = owner_chain(cluster, before)
    target = next((owner for owner in reversed(chain) if owner.kind in POD_SPEC_PATHS), Owner("Pod", pod.name))
    template = template_of(cluster, before) if incoming.applied else None
    spec = _spec_changes(before, after, _authored(before, template, target))
    # A patch lists what changes, but a person pastes the snippet over the whole selector.
    selector = {each.key: each.values[0] for each in after.node_selector}
    shown = _without_nulls(spec | {"nodeSelector": selector} if "nodeSelector" in spec else spec)
    result = Patch(snippet=yaml.safe_dump(_nested(POD_SPEC_PATHS[target.kind], shown), sort_keys=False))
    if pod.static or not incoming.applied:
        result.notes.append(f"Make this edit in the manifest{f' on node {pod.node}' if pod.static else ''}.")
        return result
    added = [each for each in after.tolerations if each not in before.tolerations]
    # A pod that exists can gain tolerations, and nothing else.
    can_patch_pod = bool(pod.shape) and spec.keys() == {"tolerations"}
    patch_pod = _patch_command(
        cluster, pod.namespace, Owner("Pod", pod.name), _tolerating([*before.tolerations, *added])
    )
    if target.kind == "Pod" and can_patch_pod:
        result.commands.append(patch_pod)
        result.notes.append("A pod's tolerations can only be added to. Make the same edit where the pod comes from.")
    elif target.kind == "Job" and can_patch_pod and not pod.node:
        result.commands.append(patch_pod)
        result.notes.append("This patches the waiting pod. A Job's template is fixed: recreate the Job for later pods.")
    elif target.kind == "Job" or (target.kind == "Pod" and not chain):
        result.commands.append(_recreate_command(cluster, pod.namespace, target, spec))
        result.notes.append(f"This part of a {target.kind} cannot be changed, so the command deletes and recreates it.")
    elif target.kind != "Pod":
        result.commands.append(_patch_command(cluster, pod.namespace, target, spec))
        result.notes.append(_after_patching(cluster, incoming, target))
    result.notes += _ownership_notes(cluster, before, chain, target)
    return result


def allow_unavailable(cluster: Cluster, incoming: IncomingPod, deployment: Owner) -> Patch:
    body = {"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}}
    result = Patch(snippet=yaml.safe_dump(body), notes=["It then runs one replica short during each rollout."])
    if incoming.applied:
        words = ("-n", incoming.pod.namespace, "patch", "deployment", deployment.name, "-p", _compact(body))
        result.commands.append(_kubectl(cluster, *words))
        result.notes += _ownership_notes(cluster, incoming.shape, [deployment], deployment)
    return result


def _authored(shape: PodShape, template: PodShape | None, target: Owner) -> list[Toleration]:
    """The tolerations that the owner's template has, as against those that admission added."""
    if template:
        return list(template.tolerations)
    is_added = is_added_by_kubernetes if target.kind == "DaemonSet" else is_default
    return [each for each in shape.tolerations if not is_added(each)]


def _tolerating(tolerations: list[Toleration]) -> Json:
    return {"tolerations": msgspec.to_builtins(tolerations)}


def _spec_changes(before: PodShape, after: PodShape, authored: list[Toleration]) -> Json:
    spec: Json = {}
    if after.tolerations != before.tolerations:
        # kubectl replaces this list whole, so the patch repeats the entries that stay.
        dropped = set(before.tolerations) - set(after.tolerations)
        added = [each for each in after.tolerations if each not in (*before.tolerations, *authored)]
        spec |= _tolerating([each for each in authored if each not in dropped] + added)
    if after.node_selector != before.node_selector:
        spec["nodeSelector"] = {each.key: None for each in before.node_selector if each not in after.node_selector}
        spec["nodeSelector"] |= {e.key: e.values[0] for e in after.node_selector if e not in before.node_selector}
    if after.node_terms != before.node_terms:
        terms = after.node_terms and {"nodeSelectorTerms": msgspec.json.decode(msgspec.json.encode(after.node_terms))}
        spec["affinity"] = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    for old, new in zip(before.containers, after.containers, strict=True):
        if requests := {r: _quantity(r, m) for r, m in new.request_millis.items() if m != old.request_millis.get(r)}:
            field = "containers" if new.role == "app" else "initContainers"
            spec.setdefault(field, []).append({"name": new.name, "resources": {"requests": requests}})
    return spec


def _quantity(resource: str, millis: int) -> str:
    return f"{millis}m" if resource == "cpu" else f"{millis // 1000 // 2**20}Mi"


def _nested(path: tuple[str, ...], value: Json) -> Json:
    return {path[0]: _nested(path[1:], value)} if path else value


def _without_nulls(value: Json) -> Json:
    return {k: _without_nulls(v) if isinstance(v, dict) else v for k, v in value.items() if v is not None}


def _compact(body: Json) -> str:
    return json.dumps(body, separators=(",", ":"))


def _patch_command(cluster: Cluster, namespace: str, target: Owner, spec: Json) -> str:
    body = _nested(POD_SPEC_PATHS[target.kind], spec)
    return _kubectl(cluster, "-n", namespace, "patch", target.kind.lower(), target.name, "-p", _compact(body))


def _recreate_command(cluster: Cluster, namespace: str, target: Owner, spec: Json) -> str:
    body: Json = {"spec": spec | {"nodeName": None}}
    if target.kind == "Job":
        # The old Job's generated selector would be refused on the new one.
        body = {
            "metadata": _JOB_LABELS,
            "spec": {"selector": None, "template": {"metadata": _JOB_LABELS, "spec": spec}},
        }
    return " | ".join(
        [
            _kubectl(cluster, "-n", namespace, "get", target.kind.lower(), target.name, "-o", "json"),
            _kubectl(cluster, "patch", "--local", "-f", "-", "-o", "json", "-p", _compact(body)),
            _kubectl(cluster, "replace", "--force", "-f", "-"),
        ]
    )


def _after_patching(cluster: Cluster, incoming: IncomingPod, target: Owner) -> str:
    pod = incoming.pod
    delete = _kubectl(cluster, "-n", pod.namespace, "delete", "pod", pod.name)
    if target.kind == "CronJob":
        return "Only later runs get the change: delete the Job that is waiting."
    controller = find_controller(cluster, pod.namespace, target)
    if controller and controller.rollout == "paused":
        resume = _kubectl(cluster, "-n", pod.namespace, "rollout", "resume", "deployment", target.name)
        return f"The Deployment is paused, so nothing changes until you run: {resume}"
    if controller and controller.rollout == "OnDelete":
        return "Its update strategy is OnDelete, so a pod gets the change only once you delete it."
    if target.kind in ("ReplicaSet", "ReplicationController"):
        return f"A {target.kind} does not replace its pods by itself: delete them afterwards."
    if target.kind == "StatefulSet" and pod.shape and not pod.node:
        return f"Patching the template restarts the pods, but a StatefulSet waits on a stuck one. Then run: {delete}"
    return "Patching the template restarts the pods."


def _ownership_notes(cluster: Cluster, shape: PodShape, chain: list[Owner], target: Owner) -> list[str]:
    managers = [each.managed_by for each in controllers_of(cluster, shape) if each.managed_by][-1:]
    if chain and chain[-1] != target:
        managers = [f"An operator, through {chain[-1].kind} {chain[-1].name},"]
    return [f"{manager} manages this workload: make the edit there, or it will be undone." for manager in managers]
