"""Fills the empty database that the environment names, as release 0.1.0 would have left it."""

import json
import os
from pathlib import Path

import django
from django.core.management.color import no_style
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

RELEASED_MIGRATIONS = [
    ("auth", "0012_alter_user_first_name_max_length"),
    ("sessions", "0001_initial"),
    ("scheduling", "0001_initial"),
    ("dashboard", "0001_initial"),
]


def released_rows():
    return [json.loads(line) for line in Path(__file__).with_name("rows.jsonl").read_text().splitlines()]


def _insert(model, row):
    record = model(pk=row["pk"])
    for field in model._meta.concrete_fields:
        if field.name in row["fields"]:
            setattr(record, field.attname, field.to_python(row["fields"][field.name]))
    record.save_base(raw=True)
    for field in model._meta.many_to_many:
        getattr(record, field.name).set(row["fields"][field.name])


def load():
    os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"
    django.setup()
    released = MigrationExecutor(connection).migrate(RELEASED_MIGRATIONS).apps
    for row in released_rows():
        _insert(released.get_model(row["model"]), row)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), released.get_models()):
            cursor.execute(statement)


if __name__ == "__main__":
    load()
