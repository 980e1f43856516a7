"""What `explain --at` reads in place of a live cluster."""

from dataclasses import asdict, dataclass
from datetime import datetime

from django.contrib.auth.models import User

from dashboard.access.scope import Viewer
from dashboard.cli.common_flags import CommonFlags
from dashboard.cli.terminal import tell
from dashboard.services import caveats
from dashboard.services.scoped_cluster import ScopedCluster, TooOld
from scheduling.engine.errors import InputError
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.wording import moment
from scheduling.models import StoredCluster


@dataclass(frozen=True)
class StoredFlags(CommonFlags):
    scoped: ScopedCluster

    def usual_namespace(self) -> str:
        return self.only_namespace or "default"

    def read_cluster(self) -> Cluster:
        tell(f"Reading {self.scoped.stored.name} as of the snapshot of {moment(self.scoped.now)}.")
        return self.scoped.cluster

    def caveats(self, cluster: Cluster) -> list[str]:
        return caveats.of_snapshot(self.scoped)


def looking_back(flags: CommonFlags, stored: StoredCluster, at: datetime) -> StoredFlags:
    if not stored.head:
        raise InputError(f"There is no snapshot of {stored.name} yet.")
    # Whoever can open the database can see all that is in it.
    viewer = Viewer(User(is_superuser=True))
    try:
        return StoredFlags(**asdict(flags), scoped=ScopedCluster(viewer, stored.slug, at))
    except TooOld as error:
        raise InputError(str(error)) from None
