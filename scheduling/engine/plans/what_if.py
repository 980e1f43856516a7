"""Previews a scenario, as a plan of one step."""

from scheduling.engine.errors import InputError
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.plans.plan import StepError
from scheduling.engine.plans.preview import Preview
from scheduling.engine.plans.runner import run_plan
from scheduling.engine.plans.scenario import Scenario


def what_if(cluster: Cluster, scenario: Scenario) -> Preview:
    try:
        return run_plan(cluster, scenario.as_plan())
    except StepError as error:
        raise InputError(error.problem) from error
