"""Looks ahead to the next drain, the next rollout and the loss of a zone."""

from collections.abc import Callable

from msgspec import Struct

from scheduling.engine.audit.ahead.blind_spot import BlindSpot
from scheduling.engine.audit.ahead.tight_rollout import tight_rollouts
from scheduling.engine.audit.ahead.undrainable import undrainable
from scheduling.engine.audit.ahead.zone_loss import zone_loss
from scheduling.engine.audit.finding import Finding, most_severe_first
from scheduling.engine.model.cluster import Cluster

_CHECKS = (undrainable, zone_loss, tight_rollouts)


class Forecast(Struct):
    findings: list[Finding] = []
    blind_spots: list[BlindSpot] = []

    def caveats(self, may_see: Callable[[str], bool]) -> list[str]:
        visible = (spot.clause for spot in self.blind_spots if not spot.namespace or may_see(spot.namespace))
        return list(dict.fromkeys(visible))


def look_ahead(cluster: Cluster, now: float) -> Forecast:
    results = [result for check in _CHECKS for result in check(cluster, cluster.facts.made_at or now)]
    return Forecast(
        most_severe_first(result for result in results if isinstance(result, Finding)),
        list(dict.fromkeys(result for result in results if isinstance(result, BlindSpot))),
    )
