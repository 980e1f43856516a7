"""Seeded random clusters that are hard on DynamicResources. The API server needs devices.API_SERVER_FLAGS."""

from tests.support import builders as b
from tests.support import devices as d
from tests.support.devices import ATTRIBUTES, DRIVER

from .dice import Dice

NIC = "nic.example.com"
RESOURCE = "example.com/gpu"
MEMORY = f"device.capacity['{DRIVER}'].memory"
MODELS = {"small": "16Gi", "mid": "40Gi", "big": "80G"}
TAINTS = [
    "example.com/reserved=ml:NoSchedule",
    "example.com/unhealthy:NoExecute",
    "example.com/reserved=ops:NoSchedule",
]
TOLERATIONS = [
    *("example.com/reserved=ml:NoSchedule", "example.com/reserved", "example.com/reserved=ml:NoExecute", "*"),
    *("example.com/unhealthy:NoExecute:60", "example.com/unhealthy:NoSchedule", "example.com/maintenance"),
]
SELECTORS = [
    f"{ATTRIBUTES}.model == 'big'",
    f"{ATTRIBUTES}.model in ['big', 'mid']",
    f"{ATTRIBUTES}.model.upperAscii().startsWith('S')",
    f"{ATTRIBUTES}.model.matches('^(mid|small)$')",
    f"{ATTRIBUTES}.numa == 0",
    f"{ATTRIBUTES}.numa != 'zero' && {ATTRIBUTES}.numa < 0.5",
    f"{ATTRIBUTES}.uuid.endsWith('1')",
    f"{ATTRIBUTES}['uu' + 'id'].contains('-0')",
    f"has({ATTRIBUTES}.link) && {ATTRIBUTES}.link",
    f"{ATTRIBUTES}.link || {ATTRIBUTES}.numa >= 0",
    f"{ATTRIBUTES}.?link.orValue(false)",
    f"!{ATTRIBUTES}[?'link'].hasValue()",
    f"!('link' in {ATTRIBUTES})",
    "!has(device.attributes['other.example.com'].model)",
    f"cel.bind(gpu, {ATTRIBUTES}, gpu.numa == 1 || gpu.model == 'mid')",
    f"['mid', 'big'].exists(model, model == {ATTRIBUTES}.model)",
    f"{ATTRIBUTES}.driverVersion.isGreaterThan(semver('1.9.0'))",
    f"{ATTRIBUTES}.driverVersion.compareTo(semver('2.0.0')) < 0",
    f"{ATTRIBUTES}.driverVersion.major() == 1",
    f"{ATTRIBUTES}.driverVersion == semver('1.10.0')",
    f"{MEMORY}.compareTo(quantity('40Gi')) >= 0",
    f"{MEMORY} == quantity('16384Mi')",
    f"{MEMORY}.sub(quantity('10Gi')).isLessThan(quantity('70Gi'))",
]
# Each fails on some device.
FAILING_SELECTORS = [f"{ATTRIBUTES}.link", f"{ATTRIBUTES}.model > 1", "device.attributes['other.example.com'].x == 1"]


def random_device_cluster(seed, version, *, nodes=14, waiting=250):
    dice = Dice(seed, version)
    names = [f"n{number:02}" for number in range(nodes)]
    objects = [
        d.device_class("gpu", extendedResourceName=RESOURCE),
        d.device_class("big", f"device.driver == '{DRIVER}'", f"{ATTRIBUTES}.model == 'big'"),
        d.device_class("nic", f"device.driver == '{NIC}'"),
        d.taint_rule("one", "example.com/maintenance:NoSchedule", pool=dice.choice(names), device="gpu-0"),
        d.taint_rule("pool", "example.com/maintenance:NoExecute", driver=DRIVER, pool=dice.choice(names)),
        d.taint_rule("class", TAINTS[0], deviceClassName="big", selectors=d.selectors(f"{ATTRIBUTES}.numa == 1")),
        _nics("rack-a", nodeSelector=b.node_terms("rack In a")),
        _nics("anywhere", allNodes=True),
    ]
    held = []
    for name in names:
        has = dice.maybe(0.25, **{RESOURCE: dice.pick("0", "1", "2")})
        taints = ["dedicated=gpu:NoSchedule"] if dice.chance(0.3) else []
        objects.append(b.node(name, *taints, labels={"rack": dice.pick("a", "b")}, has=has))
        if dice.chance(0.8):
            devices = _gpus(dice, name)
            objects += _slices(dice, name, devices)
            held += [_held(dice, name, each["name"]) for each in devices if dice.chance(0.25)]
    objects += held
    for number in range(waiting):
        objects += _waiting(dice, f"waiting-{number}", names, held)
    return objects


def _nics(pool, **reach):
    return d.resource_slice(pool, d.device("nic-0", numa=0), driver=NIC, **reach)


def _gpus(dice, node):
    model, version = dice.choice(list(MODELS)), dice.pick("1.2.0", "1.10.0", "2.0.0-rc.1", "2.0.0")
    common = {"model": model, "memory": MODELS[model], "version": version, **dice.maybe(0.5, link=dice.chance(0.7))}
    return [
        d.device(f"gpu-{n}", *dice.some(TAINTS) * dice.chance(0.2), numa=n % 2, uuid=f"{node}-{n}", **common)
        for n in range(dice.pick(1, 2, 4, 4, 6))
    ]


def _slices(dice, node, devices):
    """Whole, split in two, with an outdated slice beside it, or with a slice missing."""
    if dice.chance(0.2):
        return [d.resource_slice(node, *devices[n::2], name=f"{node}-{n}", of=2) for n in range(2)]
    if dice.chance(0.2):
        outdated = d.resource_slice(node, *_gpus(dice, node), name=f"{node}-old")
        return [outdated, d.resource_slice(node, *devices, generation=2)]
    return [d.resource_slice(node, *devices, of=2 if dice.chance(0.07) else 1)]


def _held(dice, node, device):
    return d.allocated(d.claim(f"held-{node}-{device}"), node, device, to=["someone"])


def _waiting(dice, name, nodes, held):
    claims = [_claim(dice, f"{name}-{number}") for number in range(dice.pick(0, 1, 1, 1, 1, 1, 1, 2))]
    names = [each["metadata"]["name"] for each in claims + dice.some(held, 1) * dice.chance(0.06)]
    more = d.using(*names)
    if not names or dice.chance(0.05):
        # 1.34 takes a class's implicit resource for present on every node, and allocates nothing.
        implicit = "deviceclass.resource.kubernetes.io/big" if dice.version >= (1, 35) else RESOURCE
        resource = dice.pick(RESOURCE, RESOURCE, "example.com/other", implicit)
        more["needs"] = {resource: dice.pick("1", "2", "3")}
    if dice.chance(0.25):
        more["selector"] = {b.HOST: dice.choice(nodes)}
    return [*claims, b.pod(name, *["dedicated"] * dice.chance(0.6), **more)]


def _claim(dice, name):
    if dice.chance(0.06):
        return d.claim(name, d.ask(dice.choice(FAILING_SELECTORS)))
    asks = [[_ask(dice), _ask(dice)] if dice.chance(0.25) else _ask(dice) for _ in range(dice.pick(1, 1, 1, 1, 2, 3))]
    claim = d.claim(name, *asks, same=dice.pick("numa", "link", "model") if dice.chance(0.25) else None)
    for constraint in claim["spec"]["devices"]["constraints"]:
        constraint |= dice.maybe(0.3, requests=["r0"])
    for request in claim["spec"]["devices"]["requests"]:
        request.get("exactly", {}).update(dice.maybe(0.08, adminAccess=True))
    return claim


def _ask(dice):
    count = "All" if dice.chance(0.12) else None
    tolerating = dice.some(TOLERATIONS) if dice.chance(0.4) else ()
    if dice.chance(0.1):
        return d.ask(of=dice.pick("nic", "nic", "nic", "missing"), count=count or dice.pick(1, 2))
    expressions = dice.some(SELECTORS) if dice.chance(0.6) else ()
    of = dice.pick("gpu", "gpu", "gpu", "gpu", "big")
    return d.ask(*expressions, of=of, count=count or dice.pick(1, 1, 1, 2, 2, 3), tolerating=tolerating)
