"""What differs between two revisions of a pod, as far as scheduling goes."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from scheduling.engine.model.default_tolerations import OUTAGES, is_added_by_kubernetes
from scheduling.engine.model.objects import PodShape, PodTerm, Spread
from scheduling.engine.model.quantity import readable
from scheduling.engine.model.selectors import describe
from scheduling.engine.model.taints import NO_EXECUTE, Toleration
from scheduling.engine.plugins.base import is_daemon
from scheduling.engine.wording import listing

HASH_LABELS = ("pod-template-hash", "controller-revision-hash")


def differences(old: PodShape, new: PodShape) -> list[str]:
    """Clauses whose subject is the new one, such as "no longer tolerates gpu=true:NoSchedule"."""
    return [
        *_gained_and_lost("tolerates", _tolerations(old), _tolerations(new)),
        *_gained_and_lost("selects", map(str, old.node_selector), map(str, new.node_selector)),
        *_gained_and_lost("requires nodes with", _node_affinity(old), _node_affinity(new)),
        *_changed_requests(old, new),
        *_gained_and_lost("needs host port", _ports(old), _ports(new)),
        *_gained_and_lost("must be near", _pod_terms(old.affinity), _pod_terms(new.affinity)),
        *_gained_and_lost("keeps away from", _pod_terms(old.anti_affinity), _pod_terms(new.anti_affinity)),
        *_gained_and_lost("spreads", _spreads(old), _spreads(new)),
        *_gained_and_lost("needs the node feature", old.required_features, new.required_features),
        *_changed_device_claims(old, new),
        *_changed("priority", _priority(old), _priority(new)),
        *_changed("RuntimeClass", old.runtime_class, new.runtime_class),
        *_changed("scheduler", old.scheduler or "default-scheduler", new.scheduler or "default-scheduler"),
    ]


def lacks_part_of(shape: PodShape, template: PodShape) -> bool:
    """Admission only adds, so a pod that lacks a rule of the template was made from another."""
    has_other_node_affinity = bool(template.node_terms) and not (shape.node_terms or is_daemon(shape))
    return (
        has_other_node_affinity
        or _lacks_any(shape.node_selector, template.node_selector)
        or _lacks_any(shape.ports, template.ports)
        or _lacks_any(_tolerations(shape), _tolerations(replace(template, owner=shape.owner)))
        or _lacks_any(_pod_terms(shape.affinity), _pod_terms(template.affinity))
        or _lacks_any(_pod_terms(shape.anti_affinity), _pod_terms(template.anti_affinity))
        or _lacks_any(_spreads(shape), _spreads(template))
    )


def is_given_to_all(toleration: Toleration, shape: PodShape) -> bool:
    """Whether Kubernetes gives this toleration to every pod of the kind."""
    if is_daemon(shape):
        return is_added_by_kubernetes(toleration)
    return toleration.key in OUTAGES and toleration.effect == NO_EXECUTE


def _lacks_any(present: Iterable[object], wanted: Iterable[object]) -> bool:
    return not set(wanted).issubset(present)


def _gained_and_lost(verb: str, old: Iterable[str], new: Iterable[str]) -> Iterator[str]:
    before, after = dict.fromkeys(old), dict.fromkeys(new)
    gained = listing(text for text in after if text not in before)
    lost = listing(text for text in before if text not in after)
    if gained and lost:
        yield f"{verb} {gained} instead of {lost}"
    elif gained:
        yield f"{verb} {gained}"
    elif lost:
        yield f"no longer {verb} {lost}"


def _changed_device_claims(old: PodShape, new: PodShape) -> Iterator[str]:
    names = [[use.claim or use.template for use in shape.device_claims] for shape in (old, new)]
    return _gained_and_lost("claims devices by", *names)


def _changed(noun: str, old: str, new: str) -> Iterator[str]:
    return _gained_and_lost(f"has the {noun}", filter(None, [old]), filter(None, [new]))


def _changed_requests(old: PodShape, new: PodShape) -> Iterator[str]:
    for resource in sorted(old.requests.keys() | new.requests.keys()):
        before, after = old.requests.get(resource, 0), new.requests.get(resource, 0)
        if not after:
            yield f"no longer requests {resource}"
        elif before != after:
            earlier = readable(resource, before) if before else "none"
            yield f"requests {resource} {readable(resource, after)} instead of {earlier}"


def _tolerations(shape: PodShape) -> list[str]:
    return [str(toleration) for toleration in shape.tolerations if not is_given_to_all(toleration, shape)]


def _node_affinity(shape: PodShape) -> list[str]:
    """A DaemonSet's pods do not keep theirs."""
    if not shape.node_terms or is_daemon(shape):
        return []
    return [" or ".join(map(str, shape.node_terms))]


def _ports(shape: PodShape) -> list[str]:
    return [str(port) for port in shape.ports + shape.sidecar_ports]


def _pod_terms(terms: tuple[PodTerm, ...]) -> list[str]:
    return [f"{_selected_pods(term)} by {term.topology_key}" for term in terms]


def _spreads(shape: PodShape) -> list[str]:
    return [f"{_selected_pods(spread)} over {spread.topology_key} ({_limits(spread)})" for spread in shape.spread]


def _limits(spread: Spread) -> str:
    limits = [f"maxSkew {spread.max_skew}"]
    if spread.min_domains > 1:
        limits.append(f"minDomains {spread.min_domains}")
    if not spread.honours_affinity:
        limits.append("nodeAffinityPolicy Ignore")
    if spread.honours_taints:
        limits.append("nodeTaintsPolicy Honor")
    return ", ".join(limits)


def _selected_pods(term: PodTerm | Spread) -> str:
    """Leaves out the revision's hash, which matchLabelKeys puts in."""
    if term.selector is None:
        return "no pods"
    written = tuple(requirement for requirement in term.selector if requirement.key not in HASH_LABELS)
    return f"pods {describe(written)}" if written else "all pods"


def _priority(shape: PodShape) -> str:
    if shape.priority_class:
        return f"class {shape.priority_class}"
    return str(shape.priority) if shape.priority else ""
