from collections import Counter

from tests.support.drain_trial import compare, run_drains
from tests.support.random_drains import random_case


def test_drains_end_as_they_do_with_the_real_controllers_scheduler_and_kubectl():
    outcomes = run_drains([random_case(seed) for seed in range(16)], by_kubectl=3, quiet_seconds=3)
    judged = [(outcome, outcome.forecast()) for outcome in outcomes]
    wrong = [(each.name, each.end, forecast.end) for each, forecast in judged if compare(forecast, each) == "wrong"]
    assert wrong == []
    assert [outcome.way_out for outcome in outcomes if not outcome.way_out_works] == []

    hangs = Counter(outcome.hangs for outcome, forecast in judged if not forecast.is_hedged)
    assert min(hangs[True], hangs[False]) >= 2
    assert any(outcome.way_out for outcome in outcomes)
