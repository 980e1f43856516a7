"""Starts Django for a command, with the database's tables in place."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import django
from django.core.management import call_command
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.migrations.executor import MigrationExecutor

from dashboard.ops import sql_views
from dashboard.ops.home import home
lazy from scheduling.store.history.entries import backfill

# Not the key of 0.1.0's session lock, which a pooler's connection may hold for as long as it lives.
_MIGRATION_LOCK = 0x706F6466697432
_RETRY_SECONDS = 0.2
# A small store has all its rows by then. The periodic work reads the rest of a large one.
_BACKFILL_SECONDS = 2


def prepare() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"
    django.setup()
    if connection.vendor == "sqlite":
        # Even a first look can collide, as it switches a new file's write-ahead log on.
        with _file_lock():
            _migrate()
    elif is_behind():
        with _postgres_lock():
            _migrate()


def _migrate() -> None:
    if is_behind():
        call_command("migrate", verbosity=0, skip_checks=True)
        backfill.run(_BACKFILL_SECONDS)


def is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes())) or not sql_views.are_attached()


@contextmanager
def _postgres_lock() -> Iterator[None]:
    """Held by a transaction of its own: behind PgBouncer, nothing else stays on one of the server's connections."""
    with closing(connections.create_connection(DEFAULT_DB_ALIAS)) as holder, holder.cursor() as cursor:
        holder.set_autocommit(False)
        while True:
            cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
            if cursor.fetchone()[0]:
                break
            # Those who wait must leave the pool's connections to the one who migrates.
            holder.rollback()
            time.sleep(_RETRY_SECONDS)
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield
        holder.rollback()


@contextmanager
def _file_lock() -> Iterator[None]:
    with (home() / "migration.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
