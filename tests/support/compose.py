"""docker-compose.yml without a container engine."""

import json
from pathlib import Path

import psycopg

from tests.support.manual import run
from tests.support.programs import REPOSITORY, program


def resolve(folder):
    """The services, for someone whose home and project are this folder."""
    command = [program("docker-compose"), "-f", REPOSITORY / "docker-compose.yml", "--project-directory", folder]
    return json.loads(run([*command, "config", "--format=json"], folder).replace("$$", "$"))["services"]


def generate_secrets(services, folder):
    folder.mkdir(exist_ok=True)
    run([*services["secrets"]["entrypoint"], *services["secrets"]["command"]], folder)
    return {path.name: path.read_text() for path in folder.iterdir()}


def initialise_as_its_image_would(postgres, environment):
    password = Path(environment["POSTGRES_PASSWORD_FILE"]).read_text()
    with psycopg.connect(postgres.url, autocommit=True) as sql:
        sql.execute(f"CREATE DATABASE {environment['POSTGRES_DB']}")
        sql.execute(f"ALTER ROLE {environment['POSTGRES_USER']} PASSWORD '{password}'")
        (postgres.folder / "data/pg_hba.conf").write_text("host all all all scram-sha-256\n")
        sql.execute("SELECT pg_reload_conf()")
