import pytest

from scheduling.engine.release import diagnose_manifest
from tests.support import builders as b
from tests.support.drain_builders import app
from tests.support.questions import manifest

NODES = b.nodes("n", 3)
BOUND = [b.claim("files", "disk"), b.volume("disk")]
LIVE = app("web", "n-1", claims=["files"], cpu="1")
RECREATE = {"strategy": {"type": "Recreate"}}


def web(replicas, **spec):
    return b.deployment("web", claims=["files"], cpu="2", spec={"replicas": replicas, **spec})


@pytest.mark.parametrize(
    ("objects", "written", "is_doubted"),
    [
        (BOUND, web(1), False),
        (BOUND, web(3), True),
        ([BOUND, LIVE], web(1), True),
        ([BOUND, LIVE], web(1, **RECREATE), False),
        (
            [b.claim("files", "disk", mode="ReadWriteMany"), b.volume("disk", accessModes=["ReadWriteMany"])],
            web(3),
            False,
        ),
        ([b.claim("files", storageClassName="disks"), b.storage_class("disks")], web(3), True),
    ],
)
def test_a_read_write_once_claim_on_several_nodes_is_not_green(objects, written, is_doubted):
    [diagnosis] = diagnose_manifest(b.cluster(NODES, objects), manifest(written)).diagnoses
    assert any("files is ReadWriteOnce" in entry.text for entry in diagnosis.unchecked) == is_doubted
    assert diagnosis.verdict == ("unknown" if is_doubted else "fits")


def test_a_manifest_that_has_a_workload_and_its_own_pods():
    """As `kubectl get all -o yaml` writes."""
    objects = app("web", "n-1", "n-2", cpu="500m")
    diagnoses = diagnose_manifest(b.cluster(NODES, objects), manifest(*objects)).diagnoses
    assert (diagnoses[0].placed, diagnoses[0].verdict) == ("2 of 2 placed", "fits")
