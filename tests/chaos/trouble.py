"""All that goes wrong, by the throw of seeded dice."""

import random
import threading
import time
from collections import Counter
from dataclasses import dataclass

from tests.standin.rules import Refused

CREATES = ("/issues$", "/comments$", "/pulls$")
WRITES = [("POST", path) for path in (*CREATES, "/git/refs$", "/rerun-failed-jobs$")]
WRITES += [("PATCH", r"/issues/\d+$"), ("PATCH", r"/comments/\d+$")]
WRITES += [("POST", "/check-runs$"), ("POST", "/dispatches$")]
PAUSE = 8  # seconds: long enough for another worker to take over and finish the create


@dataclass(frozen=True)
class Dose:
    random_kills: int  # for each step of the story
    aimed: list  # (method, path): all workers die between each such write and its recording
    pauses: int
    rate: float  # of requests that GitHub gets wrong


class Trouble:
    def __init__(self, deployment, seed, dose, postgres=None):
        self.deployment, self.github = deployment, deployment.github
        self.dice, self.dose, self.postgres = random.Random(seed), dose, postgres
        self.counts = Counter()
        self.lock = threading.RLock()  # GitHub's threads strike too
        self.paused = []  # processes
        self.late = {}  # delivery: until
        self.plan = []  # (the number of the request that sets it off, what)
        faults = self.github.faults
        for method, path in dose.aimed:
            faults.call(method, path, self.kill_workers, after=True)
        for path in CREATES:
            faults.fail("POST", path, after=True)
            faults.fail("POST", path)
        faults.call("POST", "/comments$", self.pause_workers, after=True, times=dose.pauses)
        faults.randomly(seed, dose.rate)

    def plan_step(self, restart_database):
        """Strike once GitHub has had so many more requests, since then the bot is at work."""
        acts = [self.kill_one] * self.dose.random_kills
        acts += [self.restart_database] * bool(restart_database and self.postgres)
        at = len(self.github.requests)
        self.plan += [(at := at + self.dice.randint(1, 15), act) for act in acts]

    def meddle(self):
        """Whether any trouble is still under way."""
        with self.lock:
            if self.plan and self.plan[0][0] <= len(self.github.requests):
                time.sleep(self.dice.random() / 20)
                self.plan.pop(0)[1]()
                if self.plan:  # the next waits for work to go on
                    soonest = len(self.github.requests) + self.dice.randint(1, 15)
                    self.plan[0] = (max(self.plan[0][0], soonest), self.plan[0][1])
            return bool(self.paused or self.late)

    def kill_one(self):
        deployment = self.deployment
        if self.dice.random() < 0.25:
            deployment.server.kill()
            deployment.server = deployment.start_server()
            self.counts["servers killed"] += 1
        else:
            self._replace([self.dice.choice(deployment.workers)], "workers killed at random")

    def kill_workers(self):
        """Called while GitHub holds back its answer. Any of them may be the one that waits."""
        with self.lock:
            self.counts["writes left unrecorded"] += 1
            self._replace(list(self.deployment.workers), "workers killed in mid-write")
        raise Refused(502, "Nobody is listening")

    def pause_workers(self):
        with self.lock:
            for worker in [one for one in self.deployment.workers if one.is_ready]:
                worker.pause()
                self.deployment.workers.remove(worker)
                self.paused.append(worker)
                # In a thread of its own, since the story's may wait for a lock that it holds.
                threading.Timer(PAUSE, self.resume, [worker]).start()
                self.counts["workers paused"] += 1
            self.deployment.workers.append(self.deployment.start("worker"))

    def resume(self, worker):
        worker.resume()
        with self.lock:
            self.deployment.workers.append(worker)
            self.paused.remove(worker)

    def restart_database(self):
        """A crash. A process that is starting would rightly refuse to go on without it."""
        while not all(one.is_ready for one in (self.deployment.server, *self.deployment.workers)):
            time.sleep(0.05)
        self.postgres.stop("immediate")
        self.deliver()
        self.postgres.start()
        self.counts["database restarts"] += 1

    def _replace(self, workers, what):
        deployment = self.deployment
        for worker in workers:
            worker.kill()
            deployment.workers.remove(worker)
            self.counts[what] += 1
        while len(deployment.workers) < 2:
            deployment.workers.append(deployment.start("worker"))

    def deliver(self):
        github, dice, now = self.github, self.dice, time.monotonic()
        sending = [one for one, until in self.late.items() if until < now]
        self.late = {one: until for one, until in self.late.items() if until >= now}
        seen = [sent.delivery for sent in github.delivery_log]
        for one in github.take(()):
            fate = dice.random() if one not in seen else 1
            if fate < 0.1:
                github.drop(one)
                self.counts["deliveries lost"] += 1
            elif fate < 0.25:
                self.late[one] = now + dice.random() * 2
                self.counts["deliveries late"] += 1
            elif fate < 0.4:
                sending += [one, dice.choice([one, *seen])]
                self.counts["deliveries repeated"] += 1
            else:
                sending.append(one)
        if sending:
            dice.shuffle(sending)
            answers = github.deliver(*sending)
            self.counts["deliveries that failed"] += sum(status != 202 for status in answers)

    def report(self):
        struck = Counter(request.status for request in self.github.faults.struck)
        return dict(self.counts) | {
            "5xx": sum(count for status, count in struck.items() if status and status >= 500),
            "403 and 429": struck[403] + struck[429],
            "401": sum(request.status == 401 for request in self.github.requests),
            "requests struck": struck.total(),
            "requests": len(self.github.requests),
        }
