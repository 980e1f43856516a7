import subprocess
import sys

from tests.faults.staging import first_snapshot, following, signed_in
from tests.support.deployment import merge_kubeconfigs
from tests.support.processes import clean_environment, free_port
from tests.support.proxy import hang, lists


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


def test_celery_without_redis_says_so(tmp_path):
    for role in ("worker", "beat"):
        # A broker is named all the same, so that a failure here connects to nothing.
        command = [sys.executable, "-m", "celery", "-A", "dashboard", "--broker", "memory://", role]
        run = subprocess.run(command, env=clean_environment(tmp_path), capture_output=True, text=True, timeout=90)
        assert (run.returncode, "Celery needs REDIS_URL" in run.stderr) == (1, True)
