"""Which of a custom object's live pods come from one of its several templates."""

import re

from msgspec import Struct

from scheduling.engine.model.cluster import Cluster
from scheduling.engine.model.objects import Pod

_FIELD_SUFFIX = re.compile(r"(template|spec)+$")


class Group(Struct, frozen=True):
    owner: str  # the object's name
    name: str
    all_names: tuple[str, ...]  # of the object's groups

    def has(self, cluster: Cluster, pod: Pod) -> bool:
        """Operators label each pod with its group. One that names none, or two, is left where it is."""
        values = {value.lower() for value in cluster.shape_of(pod).labels.values()}
        named = [name for name in self.all_names if _FIELD_SUFFIX.sub("", name.lower()) in values]
        return named == [self.name]
