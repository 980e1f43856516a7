"""Tiny builders of Kubernetes objects. What they make suits both `cluster()` and a real API server.

    cluster(node("gpu-1", "gpu=true:NoSchedule", pool="gpu"), pod("web", "gpu:NoSchedule", cpu="2"))

Keywords that a builder does not name go into the spec (a workload's pod spec) under their Kubernetes names.
"""

import io
import json
import re
from datetime import UTC, datetime

from msgspec.structs import replace

from scheduling.engine.model.cluster import Cluster
from scheduling.sources.files.dumps import Dump

NOW = 1_800_000_000
MINUTE, HOUR, DAY = 60, 3600, 86400
POOL = "eks.amazonaws.com/nodegroup"
ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"
_TOLERATION = re.compile(r"([^=<>:]*)(?:([=<>])([^:]*))?(?::(\w+))?(?::(-?\d+))?")
_OPERATORS = {None: "Exists", "=": "Equal", ">": "Gt", "<": "Lt"}


def cluster(*objects, version="v1.34.3", policy=None, **facts):
    """Nothing is unknown unless `unknown={kind: why}` or `partial_pods=why` says so. Lists are flattened."""
    dump = Dump()
    dump.add_file("dump.json", io.BytesIO(dump_text(*objects).encode()))
    known = replace(dump.facts(), **{"version": version, "unknown": {}, "partial_pods": "", **facts})
    return Cluster.of(dump.objects, known, policy)


def dump_text(*objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": flatten(objects)})


def flatten(objects):
    return [item for each in objects for item in ([each] if isinstance(each, dict) else flatten(each))]


def ago(seconds):
    return datetime.fromtimestamp(NOW - seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def taint(text, age=None):
    """From key=value:Effect."""
    rest, _, effect = text.rpartition(":")
    key, _, value = rest.partition("=")
    return _present(key=key, value=value or None, effect=effect, timeAdded=None if age is None else ago(age))


def toleration(text):
    """From key[=value][:Effect][:seconds]. With no `=`, `>` or `<` it is Exists, and the key `*` is every key."""
    key, sign, value, effect, seconds = _TOLERATION.fullmatch(text).groups()
    return _present(
        key=None if key == "*" else key,
        operator=_OPERATORS[sign],
        value=value or None,
        effect=effect,
        tolerationSeconds=seconds and int(seconds),
    )


def resource(api_version, kind, name, namespace=None, labels=None, annotations=None, owner=None, age=DAY, **body):
    """Any object. Its owner is "Kind/name"."""
    owners = None
    if owner:
        owner_kind, owner_name = owner.split("/")
        group = {"Job": "batch/v1", "CronJob": "batch/v1", "Node": "v1"}.get(owner_kind, "apps/v1")
        owners = [{"apiVersion": group, "kind": owner_kind, "name": owner_name, "controller": True}]
    metadata = _present(
        name=name,
        namespace=namespace,
        labels=labels,
        annotations=annotations,
        ownerReferences=owners,
        creationTimestamp=ago(age),
    )
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def node(name, *taints, pool=None, zone=None, labels=None, cpu="4", memory="16Gi", has=None, conditions=None, **more):
    """`has` is any other allocatable resource; `conditions` is like {"Ready": "False"}."""
    age = more.pop("age", DAY)
    labels = {HOST: name, **_present(**{POOL: pool, ZONE: zone}), **(labels or {})}
    room = {"cpu": cpu, "memory": memory, "pods": "110", **(has or {})}
    states = [
        {"type": kind, "status": status, "lastTransitionTime": ago(age)}
        for kind, status in {"Ready": "True", **(conditions or {})}.items()
    ]
    spec = {"taints": [taint(each) if isinstance(each, str) else each for each in taints], **more}
    status = {"capacity": room, "allocatable": room, "conditions": states}
    return resource("v1", "Node", name, labels=labels, age=age, spec=spec, status=status)


def nodes(pool, how_many, *taints, **more):
    """pool-1, pool-2, …"""
    return [node(f"{pool}-{number}", *taints, pool=pool, **more) for number in range(1, how_many + 1)]


def container(name="main", requests=None, port=None, **more):
    ports = port and [{"containerPort": port, "hostPort": port}]
    # An extended resource is refused without an equal limit.
    limits = {key: amount for key, amount in (requests or {}).items() if "/" in key}
    resources = {"requests": requests or {}, "limits": limits}
    return {"name": name, "image": "app", "resources": resources, **_present(ports=ports), **more}


def pod_spec(*tolerations, pool=None, selector=None, cpu=None, memory=None, needs=None, port=None, claims=(), **spec):
    """`needs` is any other request; `port` is a host port; `claims` are names of PersistentVolumeClaims."""
    return {
        "containers": [container("main", {**_present(cpu=cpu, memory=memory), **(needs or {})}, port)],
        "tolerations": [toleration(each) if isinstance(each, str) else each for each in tolerations],
        "nodeSelector": {**_present(**{POOL: pool}), **(selector or {})},
        "volumes": [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims],
        **spec,
    }


def pod(name, *tolerations, on=None, namespace="default", labels=None, owner=None, said=None, status=None, **more):
    """Running `on` a node, or else Pending. `said` is the scheduler's message."""
    metadata = {"annotations": more.pop("annotations", None), "age": more.pop("age", HOUR)}
    state = {"phase": "Running" if on else "Pending"}
    if said:
        refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": said}
        state["conditions"] = [{**refusal, "lastTransitionTime": ago(metadata["age"])}]
    spec = pod_spec(*tolerations, **_present(nodeName=on), **more)
    body = {"spec": spec, "status": {**state, **(status or {})}}
    return resource("v1", "Pod", name, namespace, labels, owner=owner, **metadata, **body)


def workload(kind, name, *tolerations, namespace="default", labels=None, annotations=None, spec=None, **more):
    """Its pods are labelled app=name. `labels`, `annotations` and `spec` are the workload's own."""
    owner, is_batch = more.pop("owner", None), kind in ("Job", "CronJob")
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(*tolerations, **more)}
    body = {"template": template}
    if is_batch:
        template["spec"]["restartPolicy"] = "Never"
    else:
        body["selector"] = {"matchLabels": {"app": name}}
    if kind == "CronJob":
        body = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": body}}
    api_version = "batch/v1" if is_batch else "apps/v1"
    return resource(api_version, kind, name, namespace, labels, annotations, owner, spec={**body, **(spec or {})})


def deployment(name, *tolerations, **more):
    return workload("Deployment", name, *tolerations, **more)


def stateful_set(name, *tolerations, **more):
    return workload("StatefulSet", name, *tolerations, **more)


def daemon_set(name, *tolerations, **more):
    return workload("DaemonSet", name, *tolerations, **more)


def job(name, *tolerations, **more):
    return workload("Job", name, *tolerations, **more)


def cron_job(name, *tolerations, **more):
    return workload("CronJob", name, *tolerations, **more)


def with_pods(owner, *places, revision="5d8f7c9b6"):
    """The workload and a pod of it on each of these nodes, named name-0, name-1, …. None is a Pending pod."""
    kind, name, namespace = owner["kind"], owner["metadata"]["name"], owner["metadata"]["namespace"]
    template = owner["spec"].get("jobTemplate", owner)["spec"]["template"]
    objects, labels, parent = [owner], template["metadata"]["labels"], f"{kind}/{name}"
    if kind == "Deployment":
        objects.append(workload("ReplicaSet", f"{name}-{revision}", namespace=namespace, owner=parent))
        labels, parent = {**labels, "pod-template-hash": revision}, f"ReplicaSet/{name}-{revision}"
    if kind == "CronJob":
        objects.append(job(f"{name}-29000000", namespace=namespace, owner=parent))
        parent = f"Job/{name}-29000000"
    for number, place in enumerate(places):
        objects.append(
            pod(f"{name}-{number}", on=place, namespace=namespace, labels=labels, owner=parent, **template["spec"])
        )
    return objects


def expression(text):
    """From "key In a,b", "key Exists" and the like."""
    key, operator, *values = text.split()
    return {"key": key, "operator": operator, **({"values": values[0].split(",")} if values else {})}


def node_terms(*terms):
    """Each term is expressions joined by " and ". The key metadata.name makes a matchFields."""
    built = []
    for term in terms:
        parts = [expression(each) for each in term.split(" and ")]
        fields = [each for each in parts if each["key"] == "metadata.name"]
        built.append({"matchExpressions": [each for each in parts if each not in fields], "matchFields": fields})
    return {"nodeSelectorTerms": built}


def node_affinity(*terms):
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": node_terms(*terms)}}


def near(app, key=HOST, **term):
    return {"podAffinity": _required_term(app, key, term)}


def apart_from(app, key=HOST, **term):
    return {"podAntiAffinity": _required_term(app, key, term)}


def spread(app, key=ZONE, **more):
    constraint = {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return [{**constraint, "labelSelector": {"matchLabels": {"app": app}}, **more}]


def namespace(name, labels=None):
    return resource("v1", "Namespace", name, labels={"kubernetes.io/metadata.name": name, **(labels or {})})


def claim(name, volume=None, namespace="default", size="1Gi", mode="ReadWriteOnce", **spec):
    """Bound, if it names a volume."""
    spec = {"accessModes": [mode], "resources": {"requests": {"storage": size}}, **_present(volumeName=volume), **spec}
    annotations = volume and {"pv.kubernetes.io/bind-completed": "yes"}
    body = {"spec": spec, "status": {"phase": "Bound" if volume else "Pending"}}
    return resource("v1", "PersistentVolumeClaim", name, namespace, annotations=annotations, **body)


def volume(name, *terms, labels=None, size="1Gi", driver="disk.example.com", phase="Bound", **spec):
    """Reachable from the nodes that match any of these terms, or from all."""
    spec = {
        "capacity": {"storage": size},
        "accessModes": ["ReadWriteOnce"],
        **({"csi": {"driver": driver, "volumeHandle": name}} if driver else {}),
        **({"nodeAffinity": {"required": node_terms(*terms)}} if terms else {}),
        **spec,
    }
    return resource("v1", "PersistentVolume", name, labels=labels, spec=spec, status={"phase": phase})


def storage_class(name, provisioner="disk.example.com", mode="WaitForFirstConsumer", **more):
    return resource("storage.k8s.io/v1", "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, **more)


def csi_node(name, limit, driver="disk.example.com"):
    drivers = [{"name": driver, "nodeID": name, "allocatable": {"count": limit}}]
    return resource("storage.k8s.io/v1", "CSINode", name, spec={"drivers": drivers})


def node_pool(name, *taints, requirements=(), labels=None, startup_taints=(), status=None, node_class=None, **spec):
    """Karpenter's. `node_class` is like "karpenter.k8s.aws/EC2NodeClass/default"."""
    claim_spec = {
        "taints": [taint(each) for each in taints],
        "startupTaints": [taint(each) for each in startup_taints],
        "requirements": [expression(each) for each in requirements],
    }
    if node_class:
        claim_spec["nodeClassRef"] = dict(zip(("group", "kind", "name"), node_class.split("/"), strict=True))
    template = {"metadata": {"labels": labels or {}}, "spec": claim_spec}
    return resource("karpenter.sh/v1", "NodePool", name, spec={"template": template, **spec}, **_present(status=status))


def event(pod_name, reason, message, namespace="default", age=MINUTE, source="cluster-autoscaler"):
    about = {"kind": "Pod", "namespace": namespace, "name": pod_name}
    body = {"involvedObject": about, "reason": reason, "message": message, "source": {"component": source}}
    return resource("v1", "Event", f"{pod_name}.{reason.lower()}.{age}", namespace, lastTimestamp=ago(age), **body)


def _required_term(app, key, term):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **term}
    return {"requiredDuringSchedulingIgnoredDuringExecution": [term]}


def _present(**fields):
    return {name: value for name, value in fields.items() if value is not None}
