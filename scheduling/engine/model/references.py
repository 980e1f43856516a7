"""References to pods and workloads. Tables, JSON and addresses hold them as text, which is taken apart only here."""

from msgspec import Struct


class ObjectRef(Struct, frozen=True, gc=False):
    """A pod, or anything else that lives in a namespace: shop/web-1."""

    namespace: str
    name: str

    @classmethod
    def parse(cls, key: str) -> ObjectRef:
        namespace, _, name = key.partition("/")
        return cls(namespace, name)

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


class WorkloadRef(Struct, frozen=True, gc=False):
    """Deployment/shop/web. A pod with no owner is a workload of the kind Pod."""

    kind: str
    namespace: str
    name: str

    @classmethod
    def parse(cls, key: str) -> WorkloadRef:
        """The key may have been typed: a part that it lacks is empty."""
        kind, _, subject = key.partition("/")
        return cls.of(kind, subject)

    @classmethod
    def of(cls, kind: str, subject: str) -> WorkloadRef:
        """From the two fields that diagnoses and findings have."""
        namespace, _, name = subject.partition("/")
        return WorkloadRef(kind, namespace, name)

    @property
    def key(self) -> str:
        return f"{self.kind}/{self.namespace}/{self.name}"

    @property
    def subject(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def is_pod(self) -> bool:
        return self.kind == "Pod"
