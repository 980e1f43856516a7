"""Which stored cluster a command is about, and at what time."""

import re
from datetime import UTC, datetime, timedelta

from scheduling.engine.errors import InputError
from scheduling.engine.wording import listing
lazy from dashboard.services.times import parse_time
lazy from scheduling.models import StoredCluster
lazy from scheduling.sources.kube.target import Target

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_TO_THE_SECOND = re.compile(r":\d\d:\d\d(?![.,\d])")


def time_of(text: str) -> datetime | None:
    """A time, an age such as 2h, or now."""
    if age := re.fullmatch(r"([0-9]{1,5})([smhd])", "0s" if text == "now" else text):
        number, unit = age.groups()
        return datetime.now(UTC) - timedelta(seconds=int(number) * _SECONDS_IN[unit])
    return parse_time(text)


def end_of(text: str) -> datetime | None:
    """A whole second takes in all that the history prints as happening in it."""
    time = time_of(text)
    return time.replace(microsecond=999_999) if time and _TO_THE_SECOND.search(text) else time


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
