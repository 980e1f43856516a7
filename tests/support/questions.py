"""Short ways to put a question to the engine about objects from the builders."""

import io
import json

from scheduling.engine.audit.assessment import assess
from scheduling.engine.audit.finding import Clock
from scheduling.engine.diagnosis.diagnose import diagnose_pods
from scheduling.engine.diagnosis.document import for_viewer
from scheduling.sources.files.manifests import read_manifests
from tests.support.builders import NOW, cluster


def explain(*objects, name="app", **facts):
    """The diagnosis of one pod of the default namespace."""
    built = cluster(*objects, **facts)
    return for_viewer(diagnose_pods(built, [built.objects.pods[f"default/{name}"]], NOW)[0])


def reasons(diagnosis):
    """The evidence against each rejected node."""
    return {node: [each.text for each in group.reasons] for group in diagnosis.rejections for node in group.nodes}


def audit(*objects, first_seen=None, **facts):
    return assess(cluster(*objects, **facts), Clock(NOW, first_seen or {})).findings


def manifest(*objects):
    text = "\n".join(map(json.dumps, objects))
    return read_manifests([("app.json", io.BytesIO(text.encode()))], "default")


def table(cases):
    """Arguments for pytest.mark.parametrize from {sentence: values}."""
    return {"argvalues": list(cases.values()), "ids": list(cases)}


def as_dumped(control_plane, **facts):
    return cluster(control_plane.dump()["items"], version=control_plane.get("/version")["gitVersion"], **facts)
