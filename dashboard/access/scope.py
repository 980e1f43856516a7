"""What a viewer may see. Every read of cluster data takes a Scope."""

from functools import cached_property

from django.contrib.auth.models import User
from django.db.models import Model, Q, QuerySet
from msgspec import Struct

from dashboard.models import Grant
from scheduling.engine.model.references import WorkloadRef
from scheduling.models import StoredCluster


class Scope(Struct, frozen=True):
    """Within one cluster. Its nodes, with their labels and taints, are visible under any scope."""

    namespaces: frozenset[str] | None = None  # None: all

    @property
    def is_whole(self) -> bool:
        return self.namespaces is None

    def sees(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces

    def sees_key(self, key: str) -> bool:
        return self.sees(WorkloadRef.parse(key).namespace)

    def narrow[M: Model](self, rows: QuerySet[M]) -> QuerySet[M]:
        return rows if self.namespaces is None else rows.filter(namespace__in=self.namespaces)


def display_name(user: User) -> str:
    return user.first_name or user.username


def account_label(user: User) -> str:
    """Two people can share a name, or choose each other's, and a grant must go to the right one."""
    if user.email:
        return f"{display_name(user)} ({user.email}, account {user.pk})"
    return f"{display_name(user)} (account {user.pk})"


class Viewer:
    def __init__(self, user: User) -> None:
        self.user = user

    @property
    def is_administrator(self) -> bool:
        return self.user.is_superuser

    @cached_property
    def _grants(self) -> list[Grant]:
        return list(Grant.objects.filter(Q(user=self.user) | Q(group__in=self.user.groups.values("name"))))

    def scope(self, stored: StoredCluster) -> Scope | None:
        if self.is_administrator:
            return Scope()
        granted = [grant for grant in self._grants if grant.opens(stored)]
        if not granted:
            return None
        namespaces = frozenset(name for grant in granted for name in grant.namespace_names)
        return Scope() if Grant.EVERY in namespaces else Scope(namespaces)

    @cached_property
    def clusters(self) -> list[StoredCluster]:
        return [stored for stored in StoredCluster.objects.all() if self.scope(stored)]
