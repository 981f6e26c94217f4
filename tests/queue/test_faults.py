"""Workers that die, pause or stop, and a database that goes away."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy.exc import OperationalError

from bot.queue import upkeep
from bot.queue.database import live_workers
from bot.queue.migrate import migrate_queue
from bot.queue.timing import DAY, Timing
from bot.settings import Settings
from tests.queue.scripted import Stage, job

pytestmark = pytest.mark.slow

SHORT_LEASE = {"FLAKYBOT_QUEUE_LEASE": "2"}


def test_many_processes_may_migrate_at_once(database_url, tmp_path):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(migrate_queue, [Settings(database_url=database_url).database] * 4))
    with Stage(tmp_path, database_url) as stage:
        stage.put(job("any"))
        assert stage.backlog().count("waiting") == 1


def test_a_paused_workers_job_is_taken_over_and_it_works_again_after(tmp_path, postgres_url):
    with Stage(tmp_path, postgres_url, **SHORT_LEASE) as stage:
        first = stage.worker()
        stage.put(job("held", until="go"))
        stage.wait("start", "held")
        first.pause()

        second = stage.worker()
        stage.flag("go")
        assert stage.wait("end", "held")[0]["pid"] == second.pid

        second.kill()
        first.resume()
        stage.put(job("later"))
        assert stage.wait("end", "later")[0]["pid"] == first.pid


def test_a_job_that_kills_its_workers_is_taken_over_and_then_set_aside(tmp_path):
    url = f"sqlite:///{tmp_path}/a.db"
    with Stage(tmp_path, url, MAX_CRASHES="1", **SHORT_LEASE) as stage:
        stage.put(job("poison", fails="fatally"))
        for _ in range(2):
            assert stage.worker(wait=False).popen.wait() == -9

        stage.worker()
        [aside] = stage.until(lambda: stage.aside("poison"))
        assert "worker died" in aside.error
        stage.put(job("next"))
        stage.wait("end", "next")


def test_stopping_finishes_a_job_and_gives_up_one_that_overruns(tmp_path):
    url = f"sqlite:///{tmp_path}/a.db"
    with Stage(tmp_path, url, FLAKYBOT_QUEUE_LEASE="3600") as stage:
        first = stage.worker({"FLAKYBOT_QUEUE_DRAIN": "3600"})
        stage.put(job("running", until="go"))
        stage.wait("start", "running")
        first.popen.terminate()
        first.wait_for_log("draining")
        stage.flag("go")
        assert first.popen.wait() == 0
        assert stage.seen("end", "running")
        assert (stage.backlog().workers, stage.backlog().count("running")) == (0, 0)

        second = stage.worker({"FLAKYBOT_QUEUE_DRAIN": "1"})
        stage.put(job("overruns", until="later"))
        stage.wait("start", "overruns")
        assert second.stop() == 0

        stage.flag("later")
        stage.worker()
        stage.wait("end", "overruns")


def test_nothing_is_lost_when_postgres_crashes(tmp_path, own_postgres):
    with Stage(tmp_path, own_postgres.create(), **SHORT_LEASE) as stage:
        worker = stage.worker()
        stage.put(job("midway", until="go", then="follower"))
        stage.wait("start", "midway")

        own_postgres.stop("immediate")
        with pytest.raises(OperationalError):
            stage.put(job("refused"))
        stage.flag("go")
        worker.wait_for_log("Retrying in")
        own_postgres.start()

        stage.wait("end", "follower")
        assert not stage.queue.dead_letters()


def test_a_heartbeat_from_a_wrong_clock_does_not_keep_a_dead_worker_alive(tmp_path, database_url):
    with Stage(tmp_path, database_url) as stage:
        upkeep.beat(stage.queue, "a year ahead", lease=365 * DAY)
        upkeep.beat(stage.queue, "sound", lease=3600)
        upkeep.prune(stage.queue, Timing(lease=3600))
        assert live_workers(stage.queue.engine) == {"sound"}
