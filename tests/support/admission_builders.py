"""Builders of the objects that admission goes by."""

from tests.support import builders as b

NODE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
DEFAULT_TOLERATIONS = "scheduler.alpha.kubernetes.io/defaultTolerations"
WHITELIST = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"


def quota(name, hard, used=None, namespace="default", **spec):
    status = {"status": {"hard": hard, "used": used}} if used else {}
    return b.resource("v1", "ResourceQuota", name, namespace, spec={"hard": hard, **spec}, **status)


def limit_range(name, namespace="default", per="Container", **limits):
    return b.resource("v1", "LimitRange", name, namespace, spec={"limits": [{"type": per, **limits}]})


def priority_class(name, value, **more):
    return b.resource("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **more)


def runtime_class(name, **more):
    return b.resource("node.k8s.io/v1", "RuntimeClass", name, handler=name, **more)


def annotated_namespace(name, annotations):
    return b.resource("v1", "Namespace", name, annotations=annotations)


def sized(name="main", requests=None, limits=None, **more):
    """A container with exactly these resources."""
    return b.container(name, resources={"requests": requests or {}, "limits": limits or {}}, **more)
