"""Containers: what they request, the ports that they take, and resizes in flight."""

_MODEST = {
    "cpu": ["0", "1m", "50m", "0.1", "100m"],
    "memory": ["0", "1500m", "1e6", "32Mi", "50M", "0.05Gi"],
}
_GREEDY = {
    "cpu": ["250m", "500m", "1", "1.5", "2", "3920m", "4", "15", "17"],
    "memory": ["512Mi", "1G", "1.5Gi", "2Gi", "4e9", "7901234Ki", "30Gi"],
    "ephemeral-storage": ["0", "1Gi", "6Gi", "10Gi", "50G"],
}
_LIMITED = {"example.com/gpu": ["0", "1", "1", "2", "4"], "hugepages-2Mi": ["2Mi", "64Mi", "512Mi"]}


def container_spec(dice, greed):
    """The part of a pod's spec that takes up room. `greed` is the chance that a container asks for much."""
    pod_level = dice.version >= (1, 34) and dice.chance(0.08)
    greed = 0 if pod_level else greed  # The pod's own requests must cover those of its containers.
    containers = [_container(dice, f"main-{n}", greed) for n in range(dice.pick(1, 1, 1, 2))]
    init_containers = [
        _container(dice, f"init-{n}", greed * 1.5) | dice.maybe(0.5, restartPolicy="Always")
        for n in range(dice.pick(0, 0, 0, 0, 1, 2, 3))
    ]
    spec = {"containers": containers, "initContainers": init_containers}
    if pod_level:
        spec["resources"] = _pod_level_resources(dice)
    if dice.chance(0.25):
        spec |= dice.maybe(0.2, hostNetwork=True)
        for number in dice.some([80, 443, 9100]):
            owner = dice.choice(containers + init_containers)
            owner.setdefault("ports", []).append(_port(dice, number, spec.get("hostNetwork")))
    return spec


def resize_status(dice, spec):
    """The status of a pod whose containers hold other amounts than its spec asks for."""

    def amounts():
        return {name: dice.choice(_MODEST[name] + _GREEDY[name][:5]) for name in dice.some(_MODEST)}

    def statuses(containers):
        return [
            {"name": each["name"], "image": "app", "imageID": "", "ready": True, "restartCount": 0}
            | dice.maybe(0.85, resources={"requests": amounts()})
            | dice.maybe(0.6, allocatedResources=amounts())
            for each in containers
        ]

    pending = {"type": "PodResizePending", "status": "True", "reason": dice.pick("Infeasible", "Deferred")}
    return {
        "containerStatuses": statuses(spec["containers"]),
        "initContainerStatuses": statuses(spec["initContainers"]),
        **dice.maybe(0.6, conditions=[pending]),
    }


def _container(dice, name, greed):
    requests = {resource: dice.choice(amounts) for resource, amounts in _MODEST.items() if dice.chance(0.7)}
    limits = {}
    if dice.chance(greed):
        requests |= {resource: dice.choice(_GREEDY[resource]) for resource in dice.some(_GREEDY)}
    if requests.keys() & _MODEST.keys() and dice.chance(greed / 2):
        limits = {resource: dice.choice(_LIMITED[resource]) for resource in dice.some(_LIMITED)}
    # Requests default to limits.
    resources = {"limits": requests | limits} if dice.chance(0.15) else {"requests": requests, "limits": limits}
    return {"name": name, "image": "app", "resources": resources}


def _pod_level_resources(dice):
    amounts = {"cpu": dice.pick("500m", "1", "2", "4"), "memory": dice.pick("512Mi", "2Gi", "6G")}
    chosen = {resource: amounts[resource] for resource in dice.some(amounts)}
    return dice.pick(
        {"requests": chosen}, {"limits": chosen}, {"requests": chosen, "limits": {"hugepages-2Mi": "64Mi"}}
    )


def _port(dice, number, host_network):
    return {
        "containerPort": number if host_network else 8080,
        **dice.maybe(0.5 if host_network else 0.9, hostPort=number),
        **dice.maybe(0.3, protocol=dice.pick("TCP", "UDP", "SCTP")),
        **dice.maybe(0.4, hostIP=dice.pick("0.0.0.0", "127.0.0.1", "127.0.0.2", "::")),
    }
