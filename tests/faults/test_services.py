import subprocess
import sys

import psycopg
import pytest
import redis
from celery import Celery

from tests.faults.staging import first_snapshot, following, signed_in
from tests.support.deployment import Deployment, merge_kubeconfigs
from tests.support.processes import clean_environment, free_port
from tests.support.proxy import hang, lists
from tests.support.services import PgBouncer, TlsRedis


def test_redis_and_postgres_restarted(edits, deploy, database, redis_server):
    polled, followed = deploy(), deploy()
    processes = [polled.worker(), polled.beat(), following(followed)]
    first_snapshot(polled)
    page = signed_in(polled.web())
    for service, complaining in ((redis_server, processes[:2]), (database, processes[::2])):
        logged = {process: process.output for process in complaining}
        service.stop()
        taint = edits.add()
        for process, earlier in logged.items():
            process.wait_until(lambda process=process, earlier=earlier: process.output != earlier, "it to notice")
        service.start()
        edits.assert_all_stored(polled)
        edits.assert_nothing_false_doubled_or_silently_missing(followed)
        edits.assert_all_stored(polled)
        assert taint in page(f"/c/{polled.name}/nodes/{edits.name}/")
    edits.assert_all_stored(followed)


def test_of_20_clusters_on_two_workers_a_dead_and_a_hanging_one_delay_no_other(plane, edits, proxy, deploy):
    dead = plane.kubeconfig_for(plane.token)
    dead.write_text(dead.read_text().replace(plane.url, f"https://127.0.0.1:{free_port()}"))
    proxy.cause(hang(), on=lists("nodes"))
    healthy = [f"healthy-{number}" for number in range(18)]
    site = deploy(PODFIT_CONTEXTS="*", PODFIT_INTERVAL=600, PODFIT_API_TIMEOUT=600, PODFIT_LEASE_SECONDS=60)
    contexts = {"hanging": proxy.kubeconfig, "dead": dead} | dict.fromkeys(healthy, plane.kubeconfig)
    merge_kubeconfigs(site.folder / "kubeconfig", contexts)
    site.worker(), site.worker()
    site.wait_until(lambda: site.worker_count() == 2)

    def rounds_done():
        rows = site.query("SELECT * FROM scheduling_storedcluster WHERE name = ANY(%s)", list(contexts))
        return {row["name"]: (row["head"], row["failures"]) for row in rows if not row["lease_holder"]}

    for number in (1, 2):
        taint = edits.add()
        site.send("snapshot_all")
        expected = {"dead": (0, number)} | dict.fromkeys(healthy, (number, 0))
        site.wait_until(lambda expected=expected: rounds_done() == expected, f"round {number}")
    assert [site.changes(name) for name in healthy] == [[(edits.name, "added", taint)]] * 18
    assert (site.cluster("hanging")["head"], site.cluster("hanging")["failures"]) == (0, 0)
    assert site.wait_until(lambda: sum(map(lists("nodes"), proxy.requests))) == 1
    assert "Cannot reach" in site.cluster("dead")["error"]


def test_on_a_shared_redis_other_applications_are_left_alone(deploy, redis_server):
    with Celery(broker=redis_server.url, set_as_current=False) as other, redis.from_url(redis_server.url) as client:
        other.send_task("shop.send_invoice")
        theirs = set(client.keys())
        site = deploy()
        site.worker(), site.beat()
        first_snapshot(site)
        site.wait_until(lambda: site.worker_count() == 1)
        assert client.llen("celery") == 1
        assert {key.partition(b":")[0] for key in set(client.keys()) - theirs} == {b"podfit"}
        assert other.control.ping(timeout=0.5) == []


@pytest.mark.parametrize(
    ("address", "outcome"),
    [
        ("localhost:{port}/0", "self-signed certificate"),
        ("localhost:{port}/0?ssl_cert_reqs=Required", "must be required or none"),
        ("127.0.0.1:{port}/0?ssl_ca_certs={authority}", "IP address mismatch"),
        ("localhost:{port}/0?ssl_ca_certs={authority}", "connected"),
        ("localhost:{port}/0?ssl_cert_reqs=none", "connected"),
    ],
)
def test_rediss_checks_the_certificate_and_its_host_name(tmp_path, address, outcome):
    code = "from dashboard.celery import app; app.connection_for_write().connect(); print('connected')"
    with TlsRedis() as server:
        url = "rediss://" + address.format(port=server.tls_port, authority=server.certificate)
        environment = clean_environment(tmp_path, {"REDIS_URL": url})
        run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=90)
    assert outcome in (run.stdout or run.stderr.splitlines()[-1])


def test_behind_pgbouncer_in_transaction_mode(plane, edits, database, tmp_path):
    direct = database.create_database()
    with psycopg.connect(direct, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET timezone = 'Asia/Tokyo'")
    with (
        PgBouncer(database, pool_size=2) as pooler,
        Deployment(tmp_path, plane.kubeconfig, direct, DATABASE_URL=pooler.in_front_of(direct)) as site,
    ):
        followers = [site.follower() for _ in range(2)]
        web = site.web()
        site.wait_until(lambda: site.cluster()["was_followed"])
        taint = edits.add()
        edits.remove(taint)
        edits.assert_nothing_false_doubled_or_silently_missing(site)
        assert taint in signed_in(web)("/c/test/history/")
        assert taint in site.podfit("history").stdout
        assert [each.returncode for each in followers] == [None, None]
        assert not [each.output for each in (web, *followers) if "Traceback" in each.output]
        assert site.query("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'") == []


def test_celery_without_redis_says_so(tmp_path):
    for role in ("worker", "beat"):
        # A broker is named all the same, so that a failure here connects to nothing.
        command = [sys.executable, "-m", "celery", "-A", "dashboard", "--broker", "memory://", role]
        run = subprocess.run(command, env=clean_environment(tmp_path), capture_output=True, text=True, timeout=90)
        assert (run.returncode, "Celery needs REDIS_URL" in run.stderr) == (1, True)
