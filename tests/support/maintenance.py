"""A small cluster in which a drain of old-1 completes, one of old-2 hangs, and one of old-3 loses a pod."""

from tests.support import builders as b
from tests.support.drain_builders import app, budget

SCRATCH = [{"name": "scratch", "emptyDir": {}}]
OBJECTS = [
    b.nodes("old", 3),
    b.nodes("new", 2),
    app("web", "old-1", "old-1", "new-1", namespace="shop", cpu="1"),
    budget("web", namespace="shop", maxUnavailable=1),
    app("db", "old-2", "old-2", namespace="shop", selector={b.HOST: "old-2"}),
    budget("db", namespace="shop", minAvailable=1),
    b.pod("private-bare", on="old-3", namespace="private-team", volumes=SCRATCH),
    app("private-api", "new-2", namespace="private-team", pool="new"),
]
