"""The manual's backup and restore, with podfit running during the backup."""

import re

import psycopg
import pytest
import requests

from tests.support import builders as b
from tests.support.deployment import Deployment
from tests.support.manual import example, run
from tests.support.programs import program
from tests.support.site import two_teams

TAINTS = "SELECT * FROM podfit_taints ORDER BY node, key"
COMMANDS = {
    "postgres": ("pg_dump", example('pg_dump --format=custom "$DATABASE_URL"'), example("pg_restore --no-owner")),
    "sqlite": ("sqlite3", example(".backup podfit"), example(".restore")),
}


def signed_in(web):
    browser = requests.Session()
    browser.get(web.login_url, timeout=60).raise_for_status()
    return browser


def pin(browser, web):
    form = {
        "kind": "Pod",
        "subject": "shop/proxy",
        "snapshot": 2,
        "csrfmiddlewaretoken": browser.cookies["podfit_csrf"],
    }
    return re.search(r"/d/\w+/", browser.post(f"{web.url}/c/prod/pin/", form, timeout=60).text)[0]


def kept(browser, web, link):
    """The history, and the pinned diagnosis as its Markdown."""
    history = browser.get(f"{web.url}/c/prod/history.csv", timeout=60).text
    page = browser.get(web.url + link, timeout=60).text
    return history, re.search(r"<(textarea|pre)[^>]*hidden.*?</\1>", page, re.DOTALL)[0]


@pytest.mark.parametrize("engine", COMMANDS)
def test_a_restored_database_has_the_same_history_and_pinned_diagnoses(engine, tmp_path, request):
    needed, backup, restore = COMMANDS[engine]
    program(needed)
    postgres = request.getfixturevalue("postgres") if engine == "postgres" else None

    def new_site(name):
        (tmp_path / name).mkdir()
        return Deployment(tmp_path / name, database_url=postgres and postgres.create_database())

    for name, tainted in (("before", False), ("after", True), ("later", False)):
        (tmp_path / f"{name}.json").write_text(b.dump_text(two_teams(tainted=tainted)))
    with new_site("old") as old:
        old.podfit("snapshot", "--cluster=prod", "--from", tmp_path / "before.json").check_returncode()
        web = old.web("--cluster=prod", "--from", tmp_path / "after.json")
        browser = signed_in(web)
        link = pin(browser, web)
        history, diagnosis = kept(browser, web, link)
        taints = old.query(TAINTS)
        run(backup, tmp_path, **old.environment)
    assert "dedicated=pci:NoSchedule" in history
    assert "private-holder" in diagnosis
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("podfit.*")] == [0o600]

    with new_site("new") as new:
        run(restore, tmp_path, **new.environment)
        assert new.query(TAINTS) == taints != []
        web = new.web("--cluster=prod", "--from", tmp_path / "after.json")
        assert kept(signed_in(web), web, link) == (history, diagnosis)
        assert new.cluster("prod")["head"] == 2
        new.podfit("snapshot", "--cluster=prod", "--from", tmp_path / "later.json").check_returncode()
        assert new.cluster("prod")["head"] == 3


def test_the_compose_commands_replace_the_database_with_its_backup(postgres, tmp_path):
    def in_place_of_the_container(commands):
        script = "\n".join(line for line in commands.splitlines() if "exec -T postgres" in line)
        run(script.replace("docker compose exec -T postgres", ""), tmp_path, PGHOST="127.0.0.1", PGPORT=postgres.port)

    def sql(statement, database="podfit"):
        with psycopg.connect(postgres.url, dbname=database, autocommit=True) as connection:
            return connection.execute(statement)

    program("pg_dump")
    sql("CREATE DATABASE podfit", "postgres")
    sql("CREATE TABLE kept AS SELECT 'before' AS state")
    in_place_of_the_container(example("postgres pg_dump"))
    sql("UPDATE kept SET state = 'after'")
    in_place_of_the_container(example("postgres pg_restore"))
    assert sql("SELECT state FROM kept").fetchall() == [("before",)]
