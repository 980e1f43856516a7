"""Deployments with one mistake each, and the words in which podfit names it."""

from tests.support.builders import deployment

HOME = "spec.template.spec"


def _tolerating(**fields):
    return deployment("app", {"key": "gpu", **fields})


MISTAKES = {
    "Exist": (
        _tolerating(operator="Exist"),
        "tolerations[0].operator is Exist, which Kubernetes refuses: write Exists.",
    ),
    "Equals": (_tolerating(operator="Equals", value="a"), "write Equal."),
    "NO_SCHEDULE": (_tolerating(effect="NO_SCHEDULE"), "write NoSchedule."),
    "PrefereNoSchedule": (_tolerating(effect="PrefereNoSchedule"), "write PreferNoSchedule."),
    "an unquoted true": (_tolerating(value=True), "value is an unquoted true"),
    "an unquoted number in a selector": (deployment("app", selector={"gen": 5}), 'write "5".'),
    "a value with Exists": (_tolerating(operator="Exists", value="a"), "has a value with operator Exists"),
    "seconds without NoExecute": (_tolerating(tolerationSeconds=5), "needs effect NoExecute"),
    "a mistyped field": (_tolerating(efect="NoSchedule"), "efect is not a field: write effect."),
    "a whole taint for a key": (_tolerating(key="gpu=true:NoSchedule"), "each have their own field"),
    "one toleration split in two": (deployment("app", {"key": "a"}, {"value": "b"}), "tolerations[1] has no key"),
    "no list": (deployment("app", tolerations={"key": "gpu"}), "tolerations is not a list"),
    "a list of texts": (deployment("app", tolerations=["gpu"]), "tolerations[0] is not a toleration"),
    "the singular": (deployment("app", toleration=[{"key": "gpu"}]), "toleration is not a field: write tolerations."),
    "beside replicas": (deployment("app", spec={"tolerations": [{"key": "gpu"}]}), f"move it to {HOME}."),
    "inside a container": (
        deployment("app", containers=[{"name": "main", "image": "app", "tolerations": [{"key": "gpu"}]}]),
        f"{HOME}.containers[0].tolerations is at the wrong level",
    ),
    "lower case": (deployment("app", nodeselector={"a": "b"}), "nodeselector is not a field: write nodeSelector."),
    "IgnoreDuringExecution": (
        deployment("app", affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoreDuringExecution": []}}),
        "write requiredDuringSchedulingIgnoredDuringExecution.",
    ),
    "request": (
        deployment("app", containers=[{"name": "main", "image": "app", "resources": {"request": {"cpu": "64"}}}]),
        "resources.request is not a field: write requests.",
    ),
    "resource": (
        deployment("app", containers=[{"name": "main", "image": "app", "resource": {"requests": {"cpu": "64"}}}]),
        "resource is not a field: write resources.",
    ),
    "node affinity outside affinity": (deployment("app", nodeAffinity={}), f"move it to {HOME}.affinity."),
}
