import pytest
import yaml

from scheduling.engine.plans.plan import Plan
from scheduling.engine.plans.runner import run_plan


@pytest.fixture
def run():
    """Takes each step as a line of YAML."""

    def run(cluster, *steps, **options):
        return run_plan(cluster, Plan.from_data({"steps": [yaml.safe_load(step) for step in steps]}), **options)

    return run
