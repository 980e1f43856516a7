"""The files that ship beside the code must agree with it."""

import re
import tomllib

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from scheduling.collection import periodic
from tests.support import manual, site
from tests.support.programs import REPOSITORY

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
METRIC = r"\bpodfit_\w+"


def text_under(*names):
    paths = [path for name in names for path in [REPOSITORY / name, *(REPOSITORY / name).rglob("*")]]
    return "\n".join(path.read_text() for path in paths if path.is_file() and path.suffix != ".pyc")


@pytest.fixture
def labels_by_metric(client, settings, db):
    site.store_two_teams()
    periodic.look_ahead_where_due()
    settings.PODFIT_METRICS_TOKEN = "token"
    families = text_string_to_metric_families(client.get("/metrics", headers={"Authorization": "Bearer token"}).text)
    return {sample.name: set(sample.labels) for family in families for sample in family.samples}


def test_alerts_name_only_metrics_and_labels_that_exist(labels_by_metric):
    (group,) = yaml.safe_load(text_under("deploy/alerts.yaml"))["groups"]
    named = [(metric, rule) for rule in group["rules"] for metric in re.findall(METRIC, rule["expr"])]
    assert {metric for metric, _ in named} <= labels_by_metric.keys()
    assert named
    for metric, rule in named:
        grouped = set(re.search(r"by \((.*?)\)", rule["expr"])[1].split(", "))
        assert grouped | set(re.findall(r'(\w+)!?="', rule["expr"])) <= labels_by_metric[metric]
        assert set(re.findall(r"\$labels\.(\w+)", rule["annotations"]["summary"])) <= grouped


def test_the_manual_lists_the_metrics(labels_by_metric):
    assert set(re.findall(METRIC, manual.page("deploying"))) == labels_by_metric.keys()


def test_every_setting_that_is_named_is_read():
    named = set(
        re.findall(r"PODFIT_\w+", text_under("deploy", "Dockerfile", "docker-compose.yml") + manual.page("deploying"))
    )
    read = re.findall(r'"(PODFIT_\w+)"', text_under("dashboard", "scheduling"))
    interpolated = re.findall(r"\$\{(\w+)", text_under("docker-compose.yml"))
    assert {name.removesuffix("_FILE") for name in named - {*read}} - {*read, *interpolated} == set()


def test_the_image_is_built_from_the_wheels_sources_and_nothing_else():
    wheel = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {*wheel["packages"], *wheel["force-include"], PROJECT["project"]["readme"]}
    rules = text_under(".dockerignore").splitlines()
    assert "*" in rules
    assert {rule[1:] for rule in rules if rule.startswith("!")} == needed | {"pyproject.toml", "requirements.txt"}


@pytest.mark.parametrize("dockerfile", ["Dockerfile", "deploy/cloud-cli/Dockerfile"])
def test_an_image_runs_as_the_charts_user(dockerfile):
    context = yaml.safe_load(text_under("deploy/helm/podfit/values.yaml"))["podSecurityContext"]
    assert re.findall(r"USER (\S+)", text_under(dockerfile))[-1] == "{runAsUser}:{runAsGroup}".format(**context)


def test_the_chart_installs_this_version():
    assert yaml.safe_load(text_under("deploy/helm/podfit/Chart.yaml"))["appVersion"] == PROJECT["project"]["version"]
