"""The views that people query with SQL: see docs/sql.md.

No database lets a table be altered under a view. So while migrations run, each view reads from no table. Postgres
does that in place, which keeps what has been granted on a view or built on it.
"""

from django.db import connection, transaction

_TEXT, _NUMBER, _TIME = "text", "bigint", "timestamptz"
_CLUSTER = "JOIN scheduling_storedcluster AS stored ON stored.id = span.cluster_id"

Columns = dict[str, tuple[str, str]]  # by name: the type, and the expression


def _views() -> dict[str, tuple[Columns, str]]:
    """By name: the columns, and where they come from."""
    cluster = {"cluster": (_TEXT, "stored.name")}
    times = {"started_at": (_TIME, "span.start"), "ended_at": (_TIME, 'span."end"')}

    def texts(*names: str) -> Columns:
        return {name: (_TEXT, f'span."{name}"') for name in names}

    taints = cluster | texts("node", "pool") | _parts_of_taint() | times
    named = texts("kind", "namespace", "name", "key", "operator", "value", "effect")
    tolerations = cluster | named | {"seconds": (_NUMBER, "span.seconds")} | times
    return {
        "podfit_taints": (taints, f"scheduling_taintspan AS span {_CLUSTER} WHERE span.node <> ''"),
        "podfit_tolerations": (tolerations, f"scheduling_tolerationspan AS span {_CLUSTER}"),
    }


def _parts_of_taint() -> Columns:
    """From key=value:Effect, or key:Effect. Neither a key nor a value may hold either sign."""
    find = "strpos" if connection.vendor == "postgresql" else "instr"
    colon = f"{find}(span.taint, ':')"
    key_and_value = f"substr(span.taint, 1, {colon} - 1)"
    equals = f"{find}({key_and_value} || '=', '=')"
    return {
        "key": (_TEXT, f"substr(span.taint, 1, {equals} - 1)"),
        "value": (_TEXT, f"substr({key_and_value}, {equals} + 1)"),
        "effect": (_TEXT, f"substr(span.taint, {colon} + 1)"),
    }


def are_attached() -> bool:
    """False also where a migration was cut short."""
    if connection.vendor == "postgresql":
        query = "SELECT pg_get_viewdef(to_regclass(%s))"
    else:
        query = "SELECT max(sql) FROM sqlite_master WHERE name = %s"
    with connection.cursor() as cursor:
        for name in _views():
            cursor.execute(query, [name])
            if "scheduling_" not in (cursor.fetchone()[0] or ""):
                return False
    return True


def detach(plan: list[object], **_: object) -> None:
    """Receives `pre_migrate`."""
    if plan:
        for name, (columns, _source) in _views().items():
            _replace(name, {column: (kind, "NULL") for column, (kind, _) in columns.items()}, "WHERE false")


def attach(**_: object) -> None:
    """Receives `post_migrate`."""
    if "scheduling_tolerationspan" in connection.introspection.table_names() and not are_attached():
        for name, (columns, source) in _views().items():
            _replace(name, columns, f"FROM {source}")


@transaction.atomic
def _replace(name: str, columns: Columns, rest: str) -> None:
    is_postgres = connection.vendor == "postgresql"
    # SQLite has no type for a time, and would cast one to a number.
    values = (f"CAST({value} AS {kind})" if is_postgres else value for kind, value in columns.values())
    names = ", ".join(f'"{column}"' for column in columns)
    definition = f"VIEW {name} ({names}) AS SELECT {', '.join(values)} {rest}"
    with connection.cursor() as cursor:
        if is_postgres:
            cursor.execute(f"CREATE OR REPLACE {definition}")
        else:
            cursor.execute(f"DROP VIEW IF EXISTS {name}")
            cursor.execute(f"CREATE {definition}")
