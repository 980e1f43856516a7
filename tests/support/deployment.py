"""podfit's processes for real, on Postgres and Redis or, given neither, on SQLite.

with Deployment(tmp_path, control_plane.kubeconfig, postgres.create_database(), redis_server.url) as site:
    site.worker(), site.beat()
    site.wait_until(lambda: site.cluster()["head"])
"""

import json
import re
import sqlite3
import sys
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from itertools import count

import psycopg
from celery import Celery
from django.conf import settings as product

from tests.support.processes import PODFIT, Process, clean_environment, podfit, wait_until

_CELERY = [sys.executable, "-m", "celery", "-A", "dashboard"]
_TIME_COLUMNS = {"at", "after", "start", "end", "seen_at", "taken_at"}


class Deployment:
    """`settings` are environment variables. `name` is the cluster that the readers mean: the context's, by default."""

    def __init__(self, folder, kubeconfig=None, database_url=None, redis_url=None, name="test", **settings):
        self.folder, self.name = folder, name
        self.database_url, self.redis_url = database_url, redis_url
        given = {"KUBECONFIG": kubeconfig, "DATABASE_URL": database_url, "REDIS_URL": redis_url}
        quick = {"PODFIT_INTERVAL": 1, "PODFIT_LEASE_SECONDS": 3, "PODFIT_WEB_WORKERS": 1}
        self.environment = clean_environment(folder, quick | {k: v for k, v in given.items() if v} | settings)
        self._processes, self._numbers, self._cleanup = [], count(1), ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def migrate(self):
        """Followers and the web server do this by themselves; workers do not."""
        if not self._has_tables():
            command = [sys.executable, "-c", "from dashboard.ops import database; database.prepare()"]
            process = self.start("migrate", command)
            wait_until(lambda: process.returncode is not None, "the migration")
            assert process.returncode == 0, process.output

    def worker(self, **settings):
        self.migrate()
        options = ["--hostname", f"worker-{next(self._numbers)}", "--without-mingle", "--without-gossip"]
        return self.start("worker", [*_CELERY, "worker", *options], **settings)

    def beat(self, **settings):
        return self.start("beat", [*_CELERY, "beat"], **settings)

    def follower(self, *args, **settings):
        return self.start("follower", [*PODFIT, "follow", *args], **settings)

    def web(self, *args, **settings):
        """`podfit serve`, with `url` and a one-time `login_url`. Its port is open, so a request waits for it."""
        process = self.start("web", [*PODFIT, "serve", "--port", 0, *args], **settings)
        printed = process.wait_until(lambda: re.search(r"(http://[^/\s]+)\S*/login/\S+\n", process.output))
        process.login_url, process.url = printed[0].strip(), printed[1]
        return process

    def start(self, role, command, **settings):
        """Any program, with the deployment's environment. It is killed at the end."""
        environment = self.environment | {name: str(value) for name, value in settings.items()}
        process = Process(command, self.folder / f"{role}-{next(self._numbers)}.log", cwd=self.folder, env=environment)
        self._cleanup.callback(process.kill)
        self._processes.append(process)
        return process

    def podfit(self, *args):
        """Runs a command to its end."""
        return podfit(*args, env=self.environment)

    def send(self, task, *args, times=1):
        """Queues one of scheduling.tasks under one id, as a broker that delivers it again would."""
        with self._celery() as app:
            task_id = f"task-{next(self._numbers)}"
            for _ in range(times):
                app.send_task(f"scheduling.tasks.{task}", args, task_id=task_id)

    def worker_count(self):
        """How many workers answer just now."""
        with self._celery() as app:
            return len(app.control.ping(timeout=0.5))

    def _celery(self):
        app = Celery(broker=self.redis_url, set_as_current=False)
        app.conf.task_default_queue = product.CELERY_TASK_DEFAULT_QUEUE
        app.conf.broker_transport_options = product.CELERY_BROKER_TRANSPORT_OPTIONS
        return app

    def query(self, sql, *parameters):
        """Rows as dicts. Parameters are written %s."""
        if self.database_url:
            with psycopg.connect(self.database_url, row_factory=psycopg.rows.dict_row) as connection:
                return connection.execute(sql, parameters).fetchall()
        path = f"file:{self.environment['PODFIT_HOME']}/podfit.sqlite3?mode=rw"
        with closing(sqlite3.connect(path, uri=True, timeout=30)) as connection:
            connection.row_factory = _sqlite_row
            return connection.execute(sql.replace("%s", "?"), parameters).fetchall()

    def cluster(self, name=None):
        """The stored cluster's row. It raises IndexError until there is one."""
        return self.query("SELECT * FROM scheduling_storedcluster WHERE name = %s", name or self.name)[0]

    def rows(self, model, name=None):
        """A cluster's rows of a model of `scheduling`, such as "gap", in the order written."""
        sql = f"SELECT * FROM scheduling_{model} WHERE cluster_id = %s ORDER BY id"
        return self.query(sql, self.cluster(name)["id"])

    def changes(self, name=None):
        """(node, change, taint) for each stored change, oldest first."""
        return [(row["node"], row["change"], row["taint"]) for row in self.rows("taintchange", name)]

    def wait_until(self, condition, what="the condition", **options):
        """Waits also for the database and its rows to be there, and shows every log on giving up."""
        try:
            return wait_until(
                condition, what, ignoring=(IndexError, psycopg.Error, sqlite3.Error), **{"interval": 0.1, **options}
            )
        except TimeoutError as error:
            for process in self._processes:
                error.add_note(f"{process.log.name} (exit code {process.returncode}):\n{process.output[-2000:]}")
            raise

    def _has_tables(self):
        try:
            return bool(self.query("SELECT 1 FROM django_migrations WHERE app = 'sessions'"))
        except psycopg.Error, sqlite3.Error:
            return False


def _sqlite_row(cursor, values):
    return {
        name: datetime.fromisoformat(value).replace(tzinfo=UTC) if value and name in _TIME_COLUMNS else value
        for (name, *_), value in zip(cursor.description, values, strict=True)
    }


def merge_kubeconfigs(path, contexts):
    """Writes a kubeconfig with a context for each name, copied from a one-context file. The first is current."""
    config = {"apiVersion": "v1", "kind": "Config", "current-context": next(iter(contexts))}
    config["contexts"] = [{"name": name, "context": {"cluster": name, "user": name}} for name in contexts]
    for section in ("clusters", "users"):
        config[section] = [
            {**json.loads(each.read_text())[section][0], "name": name} for name, each in contexts.items()
        ]
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(config))
    return draft.replace(path)
