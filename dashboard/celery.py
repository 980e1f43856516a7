"""The Celery application: `celery -A dashboard worker` and `celery -A dashboard beat`."""

import os
from typing import Any

import django
from celery import Celery, beat, bootsteps, signals
from django.conf import settings
from django.db import connection

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
# Django's checks would import every page, which a worker never serves.
os.environ.setdefault("CELERY_SKIP_CHECKS", "true")
django.setup()

from scheduling import liveness, tasks  # noqa: E402
from scheduling.collection import periodic  # noqa: E402
from scheduling.store.snapshots import states  # noqa: E402
from scheduling.tuning import collect_garbage_rarely  # noqa: E402

_LONGEST_TURN_SECONDS = 120
_KEEP_UNUSED_SECONDS = max(900, 3 * settings.PODFIT_INTERVAL)


class WatchedScheduler(beat.Scheduler):
    def tick(self, *args: Any, **kwargs: Any) -> Any:
        liveness.expect("beat", _LONGEST_TURN_SECONDS)
        return super().tick(*args, **kwargs)


class WatchedConsumer(bootsteps.StartStopStep):
    """The timer runs in the loop that takes tasks. While Redis is away there is no such loop, and nothing is stuck."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    _timer: Any = None

    def start(self, consumer: Any) -> None:
        self._note_turn()
        self._timer = consumer.timer.call_repeatedly(liveness.TOUCH_SECONDS, self._note_turn)

    def _note_turn(self) -> None:
        liveness.expect("consumer", _LONGEST_TURN_SECONDS)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()
        liveness.excuse("consumer")


app = Celery("podfit")
app.config_from_object(settings, namespace="CELERY")
app.conf.beat_scheduler = "dashboard.celery:WatchedScheduler"
app.steps["consumer"].add(WatchedConsumer)


def nudge_worker(cluster_id: int) -> None:
    """For a follower, which needs the application above to reach Redis."""
    tasks.nudge(cluster_id)


def _every(seconds: float, task_name: str) -> dict[str, Any]:
    return {"task": task_name, "schedule": seconds, "options": {"expires": max(seconds, 10)}}


app.conf.beat_schedule = {
    tasks.snapshot_all.name: _every(settings.PODFIT_INTERVAL, tasks.snapshot_all.name),
    tasks.process_all.name: _every(periodic.PROCESS_SECONDS, tasks.process_all.name),
    tasks.look_ahead_all.name: _every(periodic.LOOK_AHEAD_SECONDS, tasks.look_ahead_all.name),
    tasks.notify.name: _every(periodic.NOTIFY_SECONDS, tasks.notify.name),
    tasks.prune.name: _every(periodic.PRUNE_SECONDS, tasks.prune.name),
}


@signals.celeryd_init.connect
@signals.beat_init.connect
def _require_redis(**_: Any) -> None:
    """Or Celery would wait for ever for a RabbitMQ on this machine."""
    if not settings.CELERY_BROKER_URL:
        raise SystemExit("podfit: Celery needs REDIS_URL. Without Redis, podfit serve collects by itself.")


@signals.celeryd_init.connect
@signals.beat_init.connect
def _prepare_process(**_: Any) -> None:
    collect_garbage_rarely()
    liveness.start()


@signals.beat_init.connect
def _start_without_waiting(**_: Any) -> None:
    tasks.snapshot_all.delay()
    tasks.prune.delay()


@signals.setup_logging.connect
def _keep_djangos_logging(**_: Any) -> None:
    """Celery leaves logging alone once anything listens to this signal."""


@signals.task_postrun.connect
def _release_connection(**_: Any) -> None:
    """Or each of a worker's idle threads would hold one."""
    connection.close()


@signals.task_postrun.connect
def _release_clusters(**_: Any) -> None:
    states.forget_unused(_KEEP_UNUSED_SECONDS)
