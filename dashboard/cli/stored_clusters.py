"""Which stored cluster a command is about, and at what time."""

lazy from django.contrib.auth.models import User

from scheduling.engine.errors import InputError
from scheduling.engine.wording import listing
lazy from dashboard.access.scope import Viewer
lazy from dashboard.services.questions.stored_vantage import StoredVantage
lazy from dashboard.services.scoped_cluster import ScopedCluster, TooOld
lazy from dashboard.services.times import end_of
lazy from scheduling.models import StoredCluster
lazy from scheduling.sources.kube.target import Target


def vantage_on(stored: StoredCluster, at: str) -> StoredVantage:
    # Whoever can open the database can see all that is in it.
    viewer = Viewer(User(is_superuser=True))
    try:
        return StoredVantage(ScopedCluster(viewer, stored.slug, end_of(at)))
    except TooOld as error:
        raise InputError(str(error)) from None


def chosen_cluster(name: str, kubeconfig: str, context: str) -> StoredCluster:
    return stored_cluster(name or context or _usual_name(kubeconfig))


def _stored_clusters() -> dict[str, StoredCluster]:
    if by_name := {stored.name: stored for stored in StoredCluster.objects.all()}:
        return by_name
    raise InputError("Nothing is stored yet: run podfit snapshot or podfit serve first.")


def _usual_name(kubeconfig: str) -> str:
    """That of the only cluster stored, or else the current context's."""
    names = list(_stored_clusters())
    name = names[0] if len(names) == 1 and not kubeconfig else Target(kubeconfig).context_name()
    if name not in names:
        raise InputError(f"Say which cluster: pass --cluster with {listing(names, 20, 'or')}.")
    return name


def stored_cluster(name: str) -> StoredCluster:
    by_name = _stored_clusters()
    if name not in by_name:
        raise InputError(f"No cluster is stored as {name!r}: name {listing(by_name, 20, 'or')}.")
    return by_name[name]
