"""Each plugin's score for every node, against the real scheduler's log. benchmarks/scores.py tries more pods."""

import pytest

from scheduling.engine.plugins.registry import SCORING_PLUGINS
from tests.support.score_trial import compare_scores


@pytest.mark.parametrize(("seed", "strategy"), [(1, "LeastAllocated"), (2, "MostAllocated")])
def test_every_score_is_the_schedulers(seed, strategy):
    pairs = compare_scores(seed, strategy)

    assert len(pairs) > 50
    assert {plugin for logged, _ in pairs.values() for plugin, _ in logged} == {each.name for each in SCORING_PLUGINS}
    for pod, (logged, own) in pairs.items():
        assert own == logged, pod
