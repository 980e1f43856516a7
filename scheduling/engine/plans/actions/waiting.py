"""The command that waits until a workload is whole."""

from scheduling.engine.diagnosis.fixes.commands import kubectl
from scheduling.engine.model.controllers import Controller
from scheduling.engine.plans.scene import Scene

TIMEOUT = "--timeout=30m"


def wait_for(scene: Scene, controller: Controller) -> None:
    """kubectl can tell only of these kinds, and only where they roll by themselves."""
    if controller.kind in ("Deployment", "StatefulSet", "DaemonSet") and controller.rollout != "OnDelete":
        words = ["-n", controller.namespace, "rollout", "status", controller.kind.lower(), controller.name, TIMEOUT]
        scene.command(kubectl(scene.before, *words), controller.namespace)
