"""Words for scenarios with the digest and the status issue."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import cmarkgfm
import lxml.html

from bot.jobs.digest.slack import send_to_slack
from bot.jobs.digest.status_issue import update_status_issue
from bot.jobs.digest.weekly import post_digest
from bot.store.health import harm_by_test, last_days, trend
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test


def march(day, hour=9, minute=0):
    """Scenarios begin on Monday the 2nd at noon, so the first digest is due on the 16th."""
    return datetime(2026, 3, day, hour, minute, tzinfo=UTC)


def at(repo, moment):
    """Set the clock, and run the digest's timers alone."""
    repo.world.now = moment
    repo.run_steps(post_digest, send_to_slack, update_status_issue)


def row_of(repo):
    with repo.bot.db.read() as session:
        return session.get_one(Repository, repo.id)


def status_issue(repo):
    issues = repo.titled("Test health")
    assert len(issues) <= 1
    return issues[0] if issues else None


def digests(repo):
    """Their texts, without the hidden marks."""
    comments = status_issue(repo).comments if status_issue(repo) else []
    return ["\n".join(comment.body.splitlines()[1:-1]).strip() for comment in comments]


def weeks_of(repo, weeks=1):
    with repo.bot.db.read() as session:
        return trend(session, row_of(repo), repo.world.now, weeks)


def harms_of(repo, days=None):
    """By test: flaky failures, runs turned red, pull requests blocked and seconds lost."""
    days = days or last_days(row_of(repo), repo.world.now, 28)
    with repo.bot.db.read() as session:
        return {
            session.get_one(Test, id).name: (harm.failures, harm.runs, harm.pulls, harm.seconds)
            for id, harm in harm_by_test(session, repo.id, days).items()
        }


def rendered(markdown):
    html = cmarkgfm.github_flavored_markdown_to_html(markdown, cmarkgfm.Options.CMARK_OPT_UNSAFE)
    return lxml.html.fromstring(f"<div>{html}</div>")


def rows_under(page, heading):
    (table,) = page.xpath(
        "//h3[starts-with(., $h)]/following-sibling::*[1][self::table]", h=heading
    )
    return [[cell.text_content() for cell in row] for row in table.xpath("tbody/tr")]


@contextmanager
def chat(*answers):
    """A webhook that gives these statuses and then 200. None hangs up after reading."""
    answers, received = list(answers), []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if status := answers.pop(0) if answers else 200:
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/services/T0/hunter2", received
        server.shutdown()
