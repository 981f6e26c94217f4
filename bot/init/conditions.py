"""Evaluate the `if` conditions of CI jobs and steps, as far as is possible before a rerun."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from bot.init.job_values import JobValues
from bot.init.steps import Step, action_of
from bot.workflows.expressions import EMBEDDED, UNKNOWN, as_text, evaluate, is_true
from bot.workflows.references import Reference, embedded, references, terms_of

_CHANGE_FILTER = re.compile(r"paths?-filter|changed-files|changes|skip-duplicate|get-diff")


def undecided_terms(terms: Sequence[str], values: JobValues) -> list[str] | None:
    """Return the terms that only a run can decide, or None if one of the others is false."""
    undecided = []
    for term in terms:
        own = values.of(embedded(term))
        found = EMBEDDED.fullmatch(own) if isinstance(own, str) else None
        result = evaluate(found[1], {}) if found else own
        if found and result is UNKNOWN:
            undecided.append(found[1].strip())
        elif not is_true(result):
            return None
    return undecided


def may_hold(condition: Any, values: JobValues) -> bool:
    terms = [term for term in terms_of(condition) if "inputs" not in term]
    return undecided_terms(terms, values) is not None


def is_of_event(term: str) -> bool:
    """Whether a term asks only about the event, such as its labels, branch or commit message."""
    named = list(references(embedded(term)))
    is_of_github = all(parts[0] == "github" for parts in named)
    return is_of_github and bool({parts[1:2] for parts in named} - {("event_name",)})


def references_of(step: Step) -> Iterable[Reference]:
    return references([step, [embedded(term) for term in terms_of(step.get("if"))]])


def filters_changes(step: Step) -> bool:
    script = as_text(step.get("run"))
    lists_changes = "git diff" in script and "GITHUB_OUTPUT" in script
    return "id" in step and (lists_changes or bool(_CHANGE_FILTER.search(action_of(step))))
