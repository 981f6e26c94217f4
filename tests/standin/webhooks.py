"""Signed deliveries, which wait until a test sends them."""

import hmac
import http.client
import json
import threading
import uuid
from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import urlsplit

from tests.standin import shapes

ALWAYS_SENT = ("installation", "installation_repositories")
WITH_CHECKS = ("check_run", "check_suite")  # an App that may write checks is subscribed unasked


@dataclass(eq=False)
class Delivery:
    guid: str
    event: str
    payload: dict = field(repr=False)
    secret: str = field(repr=False)

    @property
    def action(self):
        return self.payload.get("action")

    @property
    def body(self):
        return json.dumps(self.payload).encode()

    @property
    def headers(self):
        key, body = self.secret.encode(), self.body
        return {
            "Content-Type": "application/json",
            "X-GitHub-Event": self.event,
            "X-GitHub-Delivery": self.guid,
            "X-Hub-Signature": f"sha1={hmac.new(key, body, 'sha1').hexdigest()}",
            "X-Hub-Signature-256": f"sha256={hmac.new(key, body, 'sha256').hexdigest()}",
        }


@dataclass
class Sent:
    id: int
    delivery: Delivery
    at: datetime
    status: int
    """0 where nobody answered."""
    redelivery: bool


class Webhooks:
    """The part of `GitHub` that sends."""

    def __init__(self):
        self.hook_url = None
        self.outbox, self.delivery_log = [], []
        self.queued = threading.Condition(self.lock)
        self.courier = None

    def announce(self, event, by, payload):
        is_implied = event in WITH_CHECKS and self.permissions.get("checks") == "write"
        if event in self.events or event in ALWAYS_SENT or is_implied:
            payload |= {"sender": shapes.user(self, by)}
            self.queue(Delivery(str(uuid.uuid4()), event, payload, self.webhook_secret))

    def queue(self, delivery):
        with self.lock:
            self.outbox.append(delivery)
            self.queued.notify()

    def take(self, deliveries):
        with self.lock:
            taken = deliveries or list(self.outbox)
            self.outbox[:] = [delivery for delivery in self.outbox if delivery not in taken]
            return taken

    def deliver(self, *deliveries):
        """Returns the status of each answer. Like GitHub, it never tries again by itself."""
        assert self.hook_url, "set github.hook_url first"
        return [self.log_sent(delivery, self.post(delivery)) for delivery in self.take(deliveries)]

    def drop(self, *deliveries):
        for delivery in self.take(deliveries):
            self.log_sent(delivery, 0)

    def post(self, delivery):
        url = urlsplit(self.hook_url)
        connection = http.client.HTTPConnection(url.netloc, timeout=60)
        try:
            connection.request("POST", url.path, delivery.body, delivery.headers)
            return connection.getresponse().status
        except (OSError, http.client.HTTPException):
            return 0
        finally:
            connection.close()

    def log_sent(self, delivery, status):
        with self.lock:
            again = any(sent.delivery is delivery for sent in self.delivery_log)
            self.delivery_log.append(Sent(self.next_id(), delivery, self.clock(), status, again))
        return status

    def deliver_automatically(self):
        self.courier = threading.Thread(target=self.keep_delivering, daemon=True)
        with self.lock:
            self.courier.start()

    def keep_delivering(self):
        while True:
            with self.lock:
                self.queued.wait_for(lambda: (self.outbox and self.hook_url) or not self.courier)
                if not self.courier:
                    return
            self.deliver()

    def stop_delivering(self):
        with self.lock:
            courier, self.courier = self.courier, None
            self.queued.notify()
        if courier:
            courier.join()
