"""podfit against the real scheduler's DefaultPreemption. `python -m benchmarks.preemption` runs more of the same."""

from collections import Counter

from tests.support.preemption_trial import run_preemptions


def test_the_node_and_the_victims_are_the_real_schedulers(shared_plane):
    total = Counter()
    for tally, reports in run_preemptions(shared_plane, labs=20, rounds=4):
        assert [(report["scheduler"], report["podfit"]) for report in reports] == []
        total += tally
    assert total["same node and victims"] >= 30
    assert total["no preemption"] >= 5
