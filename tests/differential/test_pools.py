"""Template nodes against the real kube-scheduler and DaemonSet controller."""

from tests.support.pool_trial import run_pool_trials


def test_the_scheduler_takes_the_node_that_podfit_expects_and_refuses_the_others():
    trials = run_pool_trials(range(80))
    assert [trial.name for trial in trials if trial.prospect.grows != trial.fits] == []

    assert 20 < sum(trial.fits for trial in trials) < 60
    rules = {reason.rule for trial in trials if trial.prospect.nearest for reason in trial.prospect.nearest[0]}
    assert rules >= {"TaintToleration", "NodeAffinity", "NodeResourcesFit", "VolumeBinding", "InterPodAffinity"}
