import pytest

from scheduling.engine.admission.manifest_lint import mistakes_in
from tests.support.builders import cron_job, deployment, pod
from tests.support.mistaken_manifests import MISTAKES
from tests.support.questions import table


@pytest.mark.parametrize(("written", "words"), **table(MISTAKES))
def test_a_mistake_is_named_with_its_place_and_cure(written, words):
    [mistake] = mistakes_in(written)
    assert words in mistake


SOUND = {
    "a pod": pod("app", "*", "a=b:NoExecute:5", "a>1"),
    "a CronJob": cron_job("app", "gpu:NoSchedule", pool="gpu"),
    "a label named like a field": deployment("app", labels={"affinity": "high"}),
    "what a chart leaves empty": deployment("app", tolerations=None, spec={"nodeSelector": None}),
}


@pytest.mark.parametrize("written", **table(SOUND))
def test_this_is_no_mistake(written):
    assert list(mistakes_in(written)) == []
