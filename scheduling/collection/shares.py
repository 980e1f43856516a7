"""Divides the clusters evenly among the followers that are running, moving as few as it can.

Every follower works out the same division from the same rows. Should two disagree, the lease keeps one out.
"""

import time
from datetime import timedelta
from uuid import uuid4

from django.conf import settings
from django.db.models.functions import Now

from scheduling.models import Follower

# A follower that cannot read a cluster for this long leaves it to others for a while. One of them may have a route.
_FAILING_AFTER_SECONDS = 60
_TRY_AGAIN_AFTER_SECONDS = 3600


def divide(followers: list[Follower]) -> dict[str, Follower]:
    """By cluster's name, who is to follow it."""
    candidates = {name: _candidates(name, followers) for follower in followers for name in follower.offered}
    chosen: dict[str, Follower] = {}
    load = dict.fromkeys(followers, 0)

    def give(name: str, follower: Follower) -> None:
        if name in chosen:
            load[chosen[name]] -= 1
        chosen[name] = follower
        load[follower] += 1

    def idlest(name: str) -> Follower:
        return min(candidates[name], key=load.__getitem__)

    names = sorted(candidates)
    for name in names:
        if holder := next((follower for follower in candidates[name] if name in follower.share), None):
            give(name, holder)
    for name in names:
        if name not in chosen:
            give(name, idlest(name))
    while movable := [name for name in names if load[chosen[name]] - load[idlest(name)] > 1]:
        name = max(movable, key=lambda name: load[chosen[name]])
        give(name, idlest(name))
    return chosen


def _candidates(name: str, followers: list[Follower]) -> list[Follower]:
    offering = [follower for follower in followers if name in follower.offered]
    return [follower for follower in offering if name not in follower.failing] or offering


class Membership:
    """This process's place among the followers. It lapses, like a lease, unless `share` is called in time."""

    def __init__(self, offered: list[str]) -> None:
        self._id = uuid4()
        self._offered = offered
        self._share: list[str] = []
        self._failures: dict[str, tuple[float, float]] = {}  # by name: the first and last of an unbroken run

    def share(self) -> list[str]:
        """The names of the clusters to follow now."""
        until = Now() + timedelta(seconds=settings.PODFIT_LEASE_SECONDS)
        fields = {"alive_until": until, "offered": self._offered, "failing": self._failing()}
        alive = Follower.objects.filter(alive_until__gte=Now())
        if not alive.filter(pk=self._id).update(share=self._share, **fields):
            # It is new, or was away for so long that others may have taken its share.
            Follower.objects.filter(alive_until__lt=Now()).delete()
            Follower.objects.create(pk=self._id, **fields)
        division = divide(list(alive.order_by("pk")))
        self._share = [name for name, follower in division.items() if follower.pk == self._id]
        return self._share

    def leave(self) -> None:
        Follower.objects.filter(pk=self._id).delete()

    def note_failure(self, name: str) -> None:
        now = time.monotonic()
        first, _ = self._failures.get(name, (now, now))
        self._failures[name] = first, now

    def note_success(self, name: str) -> None:
        self._failures.pop(name, None)

    def _failing(self) -> list[str]:
        now = time.monotonic()
        return [
            name
            for name, (first, last) in self._failures.copy().items()
            if last - first >= _FAILING_AFTER_SECONDS and now - last < _TRY_AGAIN_AFTER_SECONDS
        ]
