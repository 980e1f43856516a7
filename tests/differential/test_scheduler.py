"""podfit against the real kube-scheduler, node for node. benchmarks/differential.py does the same on more seeds."""

import re

import pytest

from tests.support.trial import run_trial

SEEDS = [1, 2, 3, 4]

# Three reasons cannot occur. A pod that names its node is never scheduled, no affinity is enforced by default,
# and VolumeZone reports a missing volume in PreFilter before VolumeBinding can do so for each node.
REASONS = [
    "were unschedulable",
    "had untolerated taint",
    "didn't match Pod's node affinity/selector",
    "didn't have free ports",
    "Too many pods",
    "Insufficient cpu",
    "Insufficient memory",
    "Insufficient ephemeral-storage",
    "Insufficient example.com/gpu",
    "Insufficient hugepages-2Mi",
    "had no available disk",
    "ReadWriteOncePod access mode",
    "exceed max volume count",
    "didn't match PersistentVolume's node affinity|had volume node affinity conflict",
    "didn't find available persistent volumes to bind",
    "did not have enough free storage",
    "had no available volume zone",
    "didn't match pod topology spread constraints[,.]",
    r"didn't match pod topology spread constraints \(missing required label\)",
    "didn't match pod affinity rules",
    "didn't match pod anti-affinity rules",
    "didn't satisfy existing pods anti-affinity rules",
    "pod affinity terms conflict",
    "pod has unbound immediate PersistentVolumeClaims",
    'persistentvolumeclaim "[^"]+" not found',
    'persistentvolumeclaim "[^"]+" is being deleted',
    "bound to non-existent persistentvolume",
    'persistentvolume "[^"]+" not found',
    "waiting for ephemeral volume controller",
    "was not created for pod",
]
REASONS_SINCE_1_32 = [r"didn't satisfy plugin\(s\) \[NodeAffinity\]"]


@pytest.fixture(scope="module")
def trials():
    return {seed: run_trial(seed) for seed in SEEDS}


@pytest.fixture
def rulings(trials):
    return [ruling for trial in trials.values() for ruling in trial.rulings.values()]


@pytest.mark.parametrize("seed", SEEDS)
def test_podfit_agrees_with_the_scheduler(trials, seed):
    reports = list(trials[seed].disagreements().values())

    assert not reports, f"{len(reports)} pods disagree; the first of them:\n\n" + "\n\n".join(reports[:5])


def test_the_clusters_draw_every_reason_from_the_scheduler(trials, rulings):
    expected = REASONS + (REASONS_SINCE_1_32 if trials[SEEDS[0]].version >= (1, 32) else [])
    messages = "\n".join(ruling.message for ruling in rulings if ruling.message)

    assert [reason for reason in expected if not re.search(reason, messages)] == []


def test_about_half_of_the_pods_fit_somewhere(rulings):
    assert 0.35 < sum(bool(ruling.fits) for ruling in rulings) / len(rulings) < 0.65
