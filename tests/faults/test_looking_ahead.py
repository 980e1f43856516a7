from tests.support import builders as b
from tests.support.deployment import Deployment
from tests.support.drain_builders import app, budget


def dump_in(folder):
    path = folder / "dump.json"
    path.write_text(b.dump_text(b.nodes("n", 2), app("web", "n-1"), budget("web", minAvailable=1)))
    return path


def has_looked_ahead(site):
    return site.query("SELECT state FROM scheduling_lookahead WHERE forecast IS NOT NULL")


def test_without_celery_the_timer_looks_ahead(tmp_path):
    with Deployment(tmp_path) as site:
        site.web("--from", dump_in(tmp_path))
        assert site.wait_until(lambda: has_looked_ahead(site), timeout=60) == [{"state": 1}]


def test_a_worker_looks_ahead_and_storing_does_not(tmp_path, redis_server):
    with Deployment(tmp_path, redis_url=redis_server.url) as site:
        site.podfit("snapshot", "--cluster", "test", "--from", dump_in(tmp_path))
        assert not has_looked_ahead(site)
        site.worker()
        site.send("look_ahead_all", times=2)
        assert site.wait_until(lambda: has_looked_ahead(site), timeout=60) == [{"state": 1}]
