"""What a pod demands of other pods: topology spread, affinity and anti-affinity."""

from .vocabulary import HOSTNAME, NAMESPACES, POD_LABELS, POD_NAME, ZONE, requirement, set_requirement

STATEFUL_NAMES = [f"db-{n}" for n in range(8)]
_TOPOLOGY_KEYS = [ZONE, ZONE, HOSTNAME, HOSTNAME, "rack", "disk"]


def pod_labels(dice):
    labels = {key: dice.choice(values) for key, values in POD_LABELS.items() if dice.chance(0.85)}
    return labels | ({POD_NAME: dice.choice(STATEFUL_NAMES)} if dice.chance(0.2) else {})


def spread_constraints(dice, labels):
    constraints = dice.several(lambda: _spread_constraint(dice, labels))
    return list({(each["topologyKey"], each["whenUnsatisfiable"]): each for each in constraints}.values())


def pod_affinity(dice, labels):
    """Serves as either podAffinity or podAntiAffinity."""
    if dice.chance(0.1):
        preference = {"weight": 10, "podAffinityTerm": _term(dice, labels)}
        return {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}
    terms = [_term(dice, labels) for _ in range(dice.pick(1, 1, 1, 2))]
    return {"requiredDuringSchedulingIgnoredDuringExecution": terms}


def narrow_anti_affinity(dice):
    """For pods already placed, a few of which would otherwise close the whole cluster."""
    term = {
        "labelSelector": {"matchLabels": {"app": dice.choice(POD_LABELS["app"])}},
        "topologyKey": dice.pick(HOSTNAME, HOSTNAME, "rack", ZONE),
    }
    if dice.chance(0.25):
        term["labelSelector"] = _stateful_selector(dice)
    term |= _namespaces(dice) | _label_keys(dice, term)
    return {"requiredDuringSchedulingIgnoredDuringExecution": [term]}


def _spread_constraint(dice, labels):
    constraint = {
        "maxSkew": dice.pick(1, 1, 1, 2, 4),
        "topologyKey": _topology_key(dice),
        "whenUnsatisfiable": "DoNotSchedule" if dice.chance(0.85) else "ScheduleAnyway",
        **dice.maybe(0.95, labelSelector=_selector(dice, labels)),
        **dice.maybe(0.4, nodeAffinityPolicy=dice.pick("Honor", "Ignore")),
        **dice.maybe(0.4, nodeTaintsPolicy=dice.pick("Honor", "Ignore")),
    }
    if constraint["whenUnsatisfiable"] == "DoNotSchedule":
        constraint |= dice.maybe(0.25, minDomains=dice.pick(2, 3, 4, 30))
    if "labelSelector" in constraint:
        constraint |= dice.maybe(0.25, matchLabelKeys=dice.some(["revision", "absent"]))
    return constraint


def _term(dice, labels):
    term = {"topologyKey": _topology_key(dice), **dice.maybe(0.96, labelSelector=_selector(dice, labels))}
    return term | _namespaces(dice) | _label_keys(dice, term)


def _topology_key(dice):
    return "absent" if dice.chance(0.03) else dice.choice(_TOPOLOGY_KEYS)


def _selector(dice, labels):
    """Never mentions `revision`: a key may not be both here and in matchLabelKeys."""
    selectable = {key: POD_LABELS[key] for key in ("app", "tier")}
    own = {key: labels[key] for key in dice.some(selectable) if key in labels}
    selectors = [
        (9, {"matchLabels": own}),
        (3, {"matchLabels": {"app": dice.pick(*POD_LABELS["app"], "nobody")}}),
        (4, {"matchExpressions": [set_requirement(dice, selectable)], **dice.maybe(0.3, matchLabels=own)}),
        (2, _stateful_selector(dice)),
        (1, {}),
    ]
    weights, options = zip(*selectors, strict=True)
    return dice.choices(options, weights)[0]


def _stateful_selector(dice):
    return dice.pick(
        {"matchLabels": {POD_NAME: dice.choice(STATEFUL_NAMES)}},
        {"matchExpressions": [requirement(POD_NAME, "In", dice.some(STATEFUL_NAMES, 3))]},
        {"matchExpressions": [requirement(POD_NAME, "Exists")]},
    )


def _namespaces(dice):
    selector = dice.pick(
        {},
        {"matchLabels": {"env": "prod"}},
        {"matchLabels": {"kubernetes.io/metadata.name": "lab"}},
        {"matchExpressions": [set_requirement(dice, {"team": ["retail", "money"]})]},
    )
    return dice.maybe(0.2, namespaces=dice.some([*NAMESPACES, "gone"])) | dice.maybe(0.25, namespaceSelector=selector)


def _label_keys(dice, term):
    if dice.version >= (1, 31) and "labelSelector" in term and dice.chance(0.2):
        return {dice.pick("matchLabelKeys", "mismatchLabelKeys"): dice.some(["revision", "absent"])}
    return {}
