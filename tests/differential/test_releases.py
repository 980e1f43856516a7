from collections import Counter

from tests.support.random_releases import random_case
from tests.support.release_trial import compare, run_releases


def test_releases_end_as_they_do_with_the_real_controllers_and_scheduler():
    tally = Counter()
    wrong = []
    for outcome in run_releases([random_case(seed) for seed in range(20)]):
        for diagnosis, placed in zip(outcome.diagnoses(), outcome.placed, strict=True):
            agreement = compare(diagnosis, placed)
            if agreement == "wrong":
                wrong.append(f"{diagnosis.subject} had {placed} placed, not: {diagnosis.headline}")
            if "one possible end" not in diagnosis.headline:
                tally["whole" if placed == diagnosis.replicas.wanted else "short"] += 1
    assert wrong == []
    assert min(tally["whole"], tally["short"]) >= 5
