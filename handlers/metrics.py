"""The Prometheus metrics. All but the server's own counts are read from the database, so that
any server answers for every worker."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily, Metric

from bot.queue.backlog import STATES, Backlog
from bot.queue.tasks import Lane
from bot.store.figures import Figures

disable_created_metrics()  # type: ignore[no-untyped-call]
THIS_PROCESS = CollectorRegistry()
ProcessCollector(registry=THIS_PROCESS)
DELIVERIES = Counter(
    "flakybot_deliveries",
    "Webhook deliveries to this server: stored, ignored, or the status of the refusal.",
    ["outcome"],
    registry=THIS_PROCESS,
)
ANSWER_SECONDS = Histogram(
    "flakybot_delivery_seconds", "Time to answer a delivery.", registry=THIS_PROCESS
)
# At zero from the start, or `increase` would miss the first.
for _outcome in ("stored", "ignored", "400", "401", "408", "413", "503"):
    DELIVERIES.labels(_outcome)


@dataclass(frozen=True)
class Scrape:
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return [*THIS_PROCESS.collect(), *self.metrics]

    def text(self) -> bytes:
        return generate_latest(self)


def gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"flakybot_{name}", meaning, value)


def gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"flakybot_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def of_queue(backlog: Backlog) -> Iterator[Metric]:
    yield gauge("workers", "Workers that are alive.", backlog.workers)
    jobs = GaugeMetricFamily("flakybot_jobs", "Unfinished jobs.", labels=["lane", "state"])
    for lane in Lane:
        for state in STATES:
            jobs.add_metric([lane, state], backlog.jobs[lane, state])
    yield jobs
    yield gauge("jobs_set_aside", "Jobs that kept failing.", backlog.dead_letters)
    ages = {lane.value: backlog.age.get(lane, 0) for lane in Lane}
    yield gauges("queue_age_seconds", "Age of the oldest job that is due or running.", "lane", ages)


def of_store(figures: Figures, now: datetime, with_names: bool) -> Iterator[Metric]:
    ages = {name: (now - at).total_seconds() for name, at in figures.last_results.items() if at}
    yield gauge("repositories", "Active repositories.", len(figures.last_results))
    yield gauge("bad_configs", "Repositories whose config is refused.", figures.bad_configs)
    yield gauge("posts_due", "Issues and comments that GitHub has yet to get.", figures.posts_due)
    yield gauges("tests", "Tests that the bot has a record of.", "state", figures.tests)
    # Infinite, so that an alert also fires for a bot that has never had a result.
    latest = min(ages.values(), default=float("inf"))
    yield gauge("last_result_age_seconds", "Time since any result was recorded.", latest)
    if with_names:
        meaning = "Time since a result was recorded, by repository."
        yield gauges("repository_last_result_age_seconds", meaning, "repository", ages)
