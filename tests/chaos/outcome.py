"""All that a story left behind, on GitHub and in the database, in a form that can be compared.

Numbers, ids and hashes depend on which job came first, so names stand in for them.
"""

import difflib
import re

import sqlalchemy as sa

from bot.store.database import Database

QUERIES = {
    "repository": "SELECT id, active, config_error, reviewed = revision FROM repositories",
    "run": "SELECT repository_id, attempt, job, finished_at, red FROM runs",
    "failure": "SELECT repository_id, test FROM failures",
    "reading": "SELECT repository_id, attempt, CAST(problems AS TEXT) FROM readings",
    "test": "SELECT repository_id, key, state, path FROM tests",
    "issue": "SELECT repository_id, kind, signatures, stale FROM issues",
    "change": """SELECT changes.repository_id, key, event, before, after
        FROM changes JOIN tests ON tests.id = test_id WHERE changes.issue_id IS NOT NULL""",
    "post": "SELECT DISTINCT repository_id, kind, due, lost FROM posts",
    "command": "SELECT repository_id, author FROM commands",
    "proposal": "SELECT repository_id, kind, outcome, reviewers_asked FROM proposals",
    "day": "SELECT repository_id, day, runs, red, flaked, seconds FROM ci_days",
    "harm": "SELECT repository_id, day, test, failures, runs, seconds FROM harm_days",
    "excuse": "SELECT repository_id, job, CAST(tests AS TEXT) FROM excuses",
    "trial": "SELECT repository_id, purpose, state FROM trials",
    "digest": "SELECT repository_id, week FROM digests",
}


def outcome_of(deployment):
    """Lines of text."""
    lines = [line for repo in deployment.github.repos for line in _on_github(repo)]
    aside = [f"set aside: {one.task.job}: {one.error}" for one in deployment.queue.dead_letters()]
    return lines + _in_database(deployment) + aside


def difference(clean, troubled):
    return "\n".join(difflib.unified_diff(clean, troubled, "clean", "troubled", lineterm=""))


def _on_github(repo):
    def steady(text):
        text = text.replace(repo.github.url, "").replace("\\#\u2060", "#")  # as a link's label
        text = re.sub(
            r"(?<=flakybot:v1 )\w+( [\w+/=]+)?|\b[0-9a-f]{40}\b|(?<=`)[0-9a-f]{7}(?=`)", "HEX", text
        )
        text = re.sub(r"\d{10,}", "ID", text)
        text = re.sub(r"(?<=flakybot/)(\w+)-\d+-\w+", r"\1", text)
        return re.sub(r"(?:(?<!&)#|/issues/|/pull/)(\d+)", name_of, text)

    def name_of(match):
        found = repo.numbered.get(int(match[1]))
        return f"<{found.title}>" if found else match[0]

    def told(one):
        head = f"== {repo.full_name}: {one.title}: {one.state} {sorted(one.labels)}"
        events = [f"{e.actor} {e.kind}" for e in one.events if e.kind in ("closed", "reopened")]
        # News that comes close together shares a comment, so it is paragraphs that are counted.
        comments = [
            f"-- {comment.author} {comment.reactions}\n{steady(paragraph)}"
            for comment in one.comments
            for paragraph in re.sub("<!--.*-->", "", comment.body).strip().split("\n\n")
        ]
        return "\n".join([head, *events, steady(one.body), *sorted(comments)])

    parts = sorted(map(told, repo.conversations))
    parts += sorted(f"branch {steady(name).rstrip('0123456789')}" for name in repo.branches)
    parts += sorted(f"{run.event} run, {run.attempt} attempts" for run in repo.runs)
    checks = {one["head_sha"]: one["output"] for one in repo.check_runs}
    parts += sorted(steady(f"check {one['title']}: {one['summary']}") for one in checks.values())
    parts += [steady(text.decode(errors="replace")) for _, text in sorted(repo.files().items())]
    return "\n".join(parts).splitlines()


def _in_database(deployment):
    names = {repo.id: repo.full_name for repo in deployment.github.repos}
    database = Database(deployment.database)
    with database.engine.connect() as connection:
        lines = [
            " ".join([table, names[row[0]], *map(_plain, row[1:])])
            for table, query in QUERIES.items()
            for row in connection.execute(sa.text(query))
        ]
    database.close()
    return sorted(lines)


def _plain(value):
    """Alike on both databases."""
    return str(int(value) if isinstance(value, bool) else value).removesuffix(".000000")
