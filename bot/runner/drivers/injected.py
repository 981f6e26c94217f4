"""Talk to the hooks that flakybot puts into a Node.js or Go test, for a diagnosis.

They get their orders in a variable, and append a line to a file for each thing that they see. The
other ends are inside/node_forcing.cjs and inside/pauses.go.txt.
"""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from bot.model.pauses import as_sent
from bot.runner.changes import value_of
from bot.runner.values import RunPlan

VARIABLE = "FLAKYBOT_FORCE"
MOST_SITES = 3000


def orders(trial: RunPlan, folder: Path, number: str, events: Path) -> dict[str, str]:
    """Return the variable that tells the hooks what to force, and where to report."""
    pauses = {
        site: {"seconds": seconds, "hit": hit} for site, seconds, hit in as_sent(trial.changes)
    }
    said = {
        "folder": str(folder.resolve()),
        "events": str(events),
        "observe": "sites" in trial.observe,
        "pauses": pauses,
        "seed": number if value_of("random", trial.changes) else "",
        "clock": value_of("clock", trial.changes),
        "cross": value_of("cross", trial.changes),
    }
    return {VARIABLE: json.dumps(said)}


def seen_in(events: Path, observed: bool) -> dict[str, Any]:
    """Read what the hooks saw, in the form that bot/runner/plugin/forcing.py gives."""
    lines = events.read_text("utf-8", "replace").splitlines() if events.exists() else []
    said: dict[str, list[str]] = {kind: [] for kind in ("site", "paused", "clock", "random")}
    for kind, _, value in (line.partition("\t") for line in lines):
        said.get(kind, []).append(value)
    seen: dict[str, Any] = {"pauses": said["paused"]}
    if observed:
        reads = (read.partition("\t") for read in said["clock"])
        seen["clock"] = [(place, float(seconds)) for seconds, tab, place in reads if tab]
        sites = Counter(site for site in said["site"] if site.count(",") >= 2)
        seen["sites"] = dict(list(sites.items())[:MOST_SITES])
        seen["random"] = bool(said["random"])
    return seen
