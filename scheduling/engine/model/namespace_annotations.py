"""The annotations by which a namespace gives its pods a node selector or tolerations."""

from msgspec import Struct

DEFAULT_TOLERATIONS = "scheduler.alpha.kubernetes.io/defaultTolerations"
TOLERATION_WHITELIST = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"


class SelectorAnnotation(Struct, frozen=True):
    key: str
    distribution: str = ""  # which always honours it; Kubernetes' own needs a plugin that is off by default
    mark: str = ""  # an annotation that this distribution puts on every namespace


UPSTREAM_SELECTOR = SelectorAnnotation("scheduler.alpha.kubernetes.io/node-selector")
PROJECT_SELECTOR = SelectorAnnotation("openshift.io/node-selector", "OpenShift", mark="openshift.io/sa.scc.uid-range")
SELECTOR_ANNOTATIONS = (UPSTREAM_SELECTOR, PROJECT_SELECTOR)  # where a namespace has both, the first counts


def selector_annotation_of(distribution: str) -> str:
    keys = (annotation.key for annotation in SELECTOR_ANNOTATIONS if annotation.distribution == distribution)
    return next(keys, UPSTREAM_SELECTOR.key)
