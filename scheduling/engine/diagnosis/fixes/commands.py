"""Writes kubectl commands. podfit prints them and never runs them."""

import json
import shlex
from collections.abc import Mapping

from scheduling.engine.diagnosis.fixes.pod_spec import Json
from scheduling.engine.indexes.node_index import nodes_by_label_value
from scheduling.engine.indexes.owners import POD_SPEC_PATHS
from scheduling.engine.indexes.pools import pool_by_node
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.node_sets import NodeSet
from scheduling.engine.model.objects import Owner

_MOST_NODES_NAMED = 20
_WITHOUT_JOB_LABELS = {"labels": {"controller-uid": None, "batch.kubernetes.io/controller-uid": None}}


def nameable(cluster: Cluster, nodes: NodeSet) -> NodeSet:
    """As many of these nodes as one readable command can address."""
    if nodes.bit_count() <= _MOST_NODES_NAMED or _pool_selector(cluster, nodes):
        return nodes
    return cluster.node_set(cluster.names_in(nodes)[:_MOST_NODES_NAMED])


def on_nodes(cluster: Cluster, nodes: NodeSet, verb: str, *rest: str) -> str:
    words = [verb] if verb == "uncordon" else [verb, "nodes"]
    if nodes.bit_count() > _MOST_NODES_NAMED:
        words += ["-l", _pool_selector(cluster, nodes)]
    else:
        words += cluster.names_in(nodes)
    return kubectl(cluster, *words, *rest)


def patch(cluster: Cluster, namespace: str, target: Owner, body: Json) -> str:
    return kubectl(cluster, "-n", namespace, "patch", target.kind.lower(), target.name, "-p", _compact(body))


def json_patch(cluster: Cluster, namespace: str, target: Owner, operations: list[Json]) -> str:
    words = ["-n", namespace, "patch", target.kind.lower(), target.name]
    return kubectl(cluster, *words, *_json_patch_flags(target, operations))


def _json_patch_flags(target: Owner, operations: list[Json]) -> list[str]:
    """The operations' paths start from the pod's spec."""
    root = "/".join(POD_SPEC_PATHS[target.kind])
    rooted = [operation | {"path": f"/{root}{operation['path']}"} for operation in operations]
    return ["--type=json", "-p", _compact(rooted)]


def patch_pods(cluster: Cluster, namespace: str, names: list[str], body: Json) -> str:
    return kubectl(cluster, "-n", namespace, "patch", "pod", *names, "-p", _compact(body))


def rename_topology_keys(cluster: Cluster, namespace: str, target: Owner, renamed: Mapping[str, str]) -> str:
    pipeline = [*_read(cluster, namespace, target, renamed), kubectl(cluster, "replace", "-f", "-")]
    return " | ".join(pipeline)


def recreate(
    cluster: Cluster,
    namespace: str,
    target: Owner,
    spec: Json,
    renamed_keys: Mapping[str, str] | None = None,
    operations: list[Json] | None = None,
) -> str:
    """Replaces a Job or a pod by a copy that has these changes to its pod's spec."""
    body: Json
    if target.kind == "Job":
        # The old Job's generated selector would be refused on the new one.
        template = {"metadata": _WITHOUT_JOB_LABELS, "spec": spec}
        body = {"metadata": _WITHOUT_JOB_LABELS, "spec": {"selector": None, "template": template}}
    else:
        body = {"spec": spec | {"nodeName": None}}
    patch_locally = ("patch", "--local", "-f", "-", "-o", "json")
    pipeline = _read(cluster, namespace, target, renamed_keys or {})
    if operations:
        pipeline.append(kubectl(cluster, *patch_locally, *_json_patch_flags(target, operations)))
    pipeline += [
        kubectl(cluster, *patch_locally, "-p", _compact(body)),
        kubectl(cluster, "replace", "--force", "-f", "-"),
    ]
    return " | ".join(pipeline)


def delete_pod(cluster: Cluster, namespace: str, *names: str) -> str:
    return kubectl(cluster, "-n", namespace, "delete", "pod", *names)


def rerun_job(cluster: Cluster, namespace: str, job: str, cron_job: str) -> list[str]:
    return [
        kubectl(cluster, "-n", namespace, "delete", "job", job),
        kubectl(cluster, "-n", namespace, "create", "job", job, f"--from=cronjob/{cron_job}"),
    ]


def scale(cluster: Cluster, namespace: str, target: Owner, replicas: int) -> str:
    return kubectl(cluster, "-n", namespace, "scale", target.kind.lower(), target.name, f"--replicas={replicas}")


def create_priority_class(cluster: Cluster, name: str, value: int) -> str:
    return kubectl(cluster, "create", "priorityclass", name, f"--value={value}")


def undo_rollout(cluster: Cluster, namespace: str, target: Owner, revision: str) -> str:
    """With no revision, to the one before."""
    words = ["-n", namespace, "rollout", "undo", target.kind.lower(), target.name]
    if revision:
        words.append(f"--to-revision={revision}")
    return kubectl(cluster, *words)


def resume_rollout(cluster: Cluster, namespace: str, deployment: str) -> str:
    return kubectl(cluster, "-n", namespace, "rollout", "resume", "deployment", deployment)


def _read(cluster: Cluster, namespace: str, target: Owner, renamed_keys: Mapping[str, str]) -> list[str]:
    """The start of a pipeline: the object as JSON, with these topology keys corrected."""
    steps = [kubectl(cluster, "-n", namespace, "get", target.kind.lower(), target.name, "-o", "json")]
    for wrong, right in renamed_keys.items():
        steps.append(shlex.join(["sed", f's#"topologyKey": "{wrong}"#"topologyKey": "{right}"#']))
    return steps


def kubectl(cluster: Cluster, *words: str) -> str:
    context = [f"--context={cluster.facts.context}"] if cluster.facts.context else []
    return shlex.join(["kubectl", *words, *context])


def _compact(body: Json | list[Json]) -> str:
    return json.dumps(body, separators=(",", ":"))


def _pool_selector(cluster: Cluster, nodes: NodeSet) -> str:
    """The label selector of a pool that is exactly these nodes, if there is one."""
    pool = pool_by_node(cluster)[cluster.first_in(nodes).name]
    if pool.label and nodes_by_label_value(cluster, pool.label)[pool.name] == nodes:
        return f"{pool.label}={pool.name}"
    return ""
