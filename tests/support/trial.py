"""One random cluster, put to both podfit and the real scheduler."""

import json
from dataclasses import dataclass
from subprocess import CompletedProcess

from tests.support import devices
from tests.support.control_plane import ControlPlane
from tests.support.processes import podfit
from tests.support.random_clusters import random_cluster
from tests.support.random_clusters.devices import random_device_cluster
from tests.support.referee import Ruling, judge, pod_key


@dataclass(repr=False)
class Trial:
    seed: int
    version: tuple[int, ...]
    dump: dict
    explained: CompletedProcess
    rulings: dict[str, Ruling]

    def disagreements(self):
        """A report by pod, for each on which podfit's nodes or reason counts differ from the scheduler's."""
        if self.explained.returncode not in (0, 1) or not self.explained.stdout:
            raise RuntimeError(f"podfit explain failed on seed {self.seed}:\n{self.explained.stderr}")
        diagnoses = {each["subject"]: each for each in json.loads(self.explained.stdout)["diagnoses"]}
        return {
            name: self._report(name, diagnoses.get(name, {}))
            for name, ruling in self.rulings.items()
            if name not in diagnoses or not _agrees(diagnoses[name], ruling)
        }

    def _report(self, name, diagnosis):
        pod = next(each for each in self.dump["items"] if each["kind"] == "Pod" and pod_key(each) == name)
        ruling = self.rulings[name]
        return (
            f"seed {self.seed}, pod {name}\n"
            f"  scheduler: fits {ruling.fits}, {ruling.message}\n"
            f"  podfit:    fits {diagnosis.get('fits')}, {diagnosis.get('scheduler_reasons')}\n"
            f"  labels:    {json.dumps(pod['metadata'].get('labels'))}\n"
            f"  spec:      {json.dumps(pod['spec'])}"
        )


def run_trial(seed):
    with ControlPlane() as control_plane:
        return _put_to_both(control_plane, seed, random_cluster)


def run_device_trial(seed):
    with ControlPlane(devices.API_SERVER_FLAGS) as control_plane:
        control_plane.kubectl("label", "namespace", "default", "resource.kubernetes.io/admin-access=true")
        return _put_to_both(control_plane, seed, random_device_cluster, flags=[devices.GATES], errors_expected=True)


def _put_to_both(control_plane, seed, make_objects, **judging):
    version = control_plane.version
    control_plane.create_all(make_objects(seed, version))
    # Both are taken before the scheduler starts, so that neither holds its answers.
    dump = control_plane.dump()
    explained = podfit("explain", "-A", "-o", "json", "--kubeconfig", control_plane.kubeconfig)
    return Trial(seed, version, dump, explained, judge(control_plane, **judging))


def _agrees(diagnosis, ruling):
    if sorted(diagnosis["fits"]) != ruling.fits:
        return False
    return bool(ruling.fits) or diagnosis["scheduler_reasons"] == ruling.reason_counts
