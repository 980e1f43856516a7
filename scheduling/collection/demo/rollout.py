"""A deploy that drops a toleration, and the rollback that ends the shortage."""

from collections.abc import Iterator
from datetime import timedelta

from scheduling.collection.demo.world import World

MAILER = "Deployment/batch/mailer"
_REPLACED_AT_ONCE = 3


def toleration_is_dropped(world: World) -> Iterator[None]:
    spec = world.owners[MAILER]["spec"]["template"]["spec"]
    old_pods = [pod for pod in world.pods if pod["metadata"]["labels"]["app"] == "mailer"][:_REPLACED_AT_ONCE]
    tolerations = spec.pop("tolerations")
    world.number(MAILER, revision=7)
    world.pods = [pod for pod in world.pods if pod not in old_pods]
    world.run(MAILER, [""] * _REPLACED_AT_ONCE)
    new_pods = world.pods[-_REPLACED_AT_ONCE:]
    for pod in new_pods:
        meta = pod["metadata"]
        old_hash, new_hash = meta["labels"]["pod-template-hash"], "7c9d5b6f4"
        meta["name"] = meta["name"].replace(old_hash, new_hash)
        meta["labels"] = meta["labels"] | {"pod-template-hash": new_hash}
        meta["ownerReferences"] = [meta["ownerReferences"][0] | {"name": f"mailer-{new_hash}"}]
    yield
    world.now += timedelta(minutes=38)
    spec["tolerations"] = tolerations
    world.number(MAILER, revision=8)
    world.pods = [pod for pod in world.pods if pod not in new_pods]
    world.run(MAILER, [pod["spec"]["nodeName"] for pod in old_pods])
    yield
