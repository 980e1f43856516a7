"""Each plugin's score for every node, against the real scheduler's log. benchmarks/scores.py tries more pods."""

import pytest

from scheduling.engine.plugins.registry import SCORING_PLUGINS
from tests.support.score_trial import compare_scores

# These pods claim no volume or device.
SCORING_ONLY_CLAIMS = {"VolumeBinding", "DynamicResources"}


@pytest.mark.parametrize(("seed", "strategy"), [(1, "LeastAllocated"), (2, "MostAllocated")])
def test_every_score_is_the_schedulers(seed, strategy):
    pairs = compare_scores(seed, strategy)

    assert len(pairs) > 50
    scored = {plugin for logged, _ in pairs.values() for plugin, _ in logged}
    assert scored == {each.name for each in SCORING_PLUGINS} - SCORING_ONLY_CLAIMS
    for pod, (logged, own) in pairs.items():
        assert own == logged, pod
