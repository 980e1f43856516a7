"""Everything that can be timed without a control plane, for one shape and size of cluster."""

import sys
from datetime import UTC
from pathlib import Path

import msgspec

from benchmarks import stored
from benchmarks.browsing import Reader
from benchmarks.measuring import in_own_process, report, run
from benchmarks.shapes import Generator
from tests.support.deployment import Deployment
from tests.support.processes import PODFIT

_JSON_LOAD = "import json, sys; json.load(open(sys.argv[1]))"


def write_dump(shape: str, size: int, path: Path, seed: int) -> None:
    with path.open("wb") as file:
        file.write(b'{"apiVersion":"v1","items":[')
        for position, item in enumerate(Generator(shape, size, seed).objects()):
            file.write(b","[: bool(position)] + msgspec.json.encode(item))
        file.write(b'],"kind":"List"}')


def time_commands(dump: Path, site: Deployment) -> None:
    def podfit(*words: str) -> object:
        return run([*PODFIT, *words, "--from", dump], site.environment)

    loading = run([sys.executable, "-c", _JSON_LOAD, dump], site.environment)
    report(
        f"explain -A --from ({dump.stat().st_size / 10**6:,.0f} MB)", podfit("explain", "-A"), f"json.load: {loading}"
    )
    report("explain -A -o json --from", podfit("explain", "-A", "-o", "json"))
    report("audit --from", podfit("audit"))
    report("what-if drain --pool spot --from", podfit("what-if", "drain", "--pool", "spot"))


def time_through_server(site: Deployment, url: str) -> None:
    """Whole commands, each the median of five."""
    token, pod = in_own_process(site.environment, stored.token_and_pod)
    environment = site.environment | {"PODFIT_SERVER": url, "PODFIT_TOKEN": token}
    for title, words in {"explain POD": ["explain", pod], "explain": ["explain"], "audit": ["audit"]}.items():
        runs = sorted(run([*PODFIT, *words, "--cluster", "test"], environment) for _ in range(5))
        report(f"{title} --server", runs[2])


def time_store_and_pages(dump: Path, site: Deployment, verbose: bool) -> None:
    site.migrate()
    report("snapshot --from", run([*PODFIT, "snapshot", "--cluster", "test", "--from", dump], site.environment))
    judging, auditing, workloads = in_own_process(site.environment, stored.evaluation)
    report(f"all rules, {workloads:,} workloads; with the audit", f"{judging:.2f} s; {auditing:.2f} s")
    seconds, snapshots, rows = in_own_process(site.environment, stored.daily_storage, 10)
    report("later snapshot, 1% of pods changed and a deploy", f"{seconds:.2f} s")
    report("storage at 1% churn and a deploy a minute", f"{snapshots + rows:,.1f} MB a day", f"rows: {rows:,.1f} MB")
    web = site.web()
    reader = Reader(web.login_url, "test")
    reader.time_pages(20, verbose)
    reader.time_what_if()
    time_through_server(site, web.url)
    past = site.rows("snapshot")[1]["taken_at"].astimezone(UTC).strftime("%FT%T.%fZ")
    report("a past snapshot's matrix, cold", f"{reader.fetch(f'matrix/?at={past}')[0]:.2f} s")
    web.stop()
