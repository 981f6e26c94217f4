"""Mask in a job's report files the secrets that CI masked in its log.

CI masks its secrets in the log and leaves the XML as it is. Where a line of the log reads
`refused account ***`, the same line of the XML tells the value, which is then masked everywhere.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise

from bot.model.names import key_of, without_case
from bot.model.redaction import MARK, MASK, redact_id
from bot.model.redaction.masks import MAX_SECRETS, mask_values
from bot.model.results import Report, Result
from bot.reports.ids import rename

MIN_CONTEXT = 6  # characters beside a mask that are needed to find its line again
MAX_MATCHES = 20  # a line that fits more lines than this is too vague

# As Actions, Jenkins, TeamCity, CircleCI, GitLab, Buildkite and Travis write it.
_CI_MASK = re.compile(r"\*{3,}+|\[MASKED\]|\[REDACTED\]|\[secure\]")
_MARGIN = re.compile(r"\A\s*+(?:E\s++)?")
_CUT = ("...", "…")


def share_masks(logs: Sequence[Report], documents: Sequence[Report]) -> None:
    """Mask in every report the values that a log has masked, or that a failure's id has."""
    secrets = _share_ids([*logs, *documents])
    if logs and documents:
        secrets |= _masked_values(_texts(logs), _texts(documents))
    secrets = set(sorted(secrets)[:MAX_SECRETS])
    for report in documents if secrets else ():
        _mask_report(report, secrets)


def _texts(reports: Sequence[Report]) -> list[str]:
    results = (result for report in reports for result in report.results if result.kind)
    texts = [text for result in results for text in (result.message, result.excerpt)]
    texts += [text for report in reports for text in (report.trouble, report.other_error)]
    return list(dict.fromkeys(texts))


def _lines(text: str) -> list[str]:
    return [_MARGIN.sub("", line).rstrip() for line in text.split("\n")]


def _masked_values(printed: list[str], written: list[str]) -> set[str]:
    """Return the values that stand in `written` where `printed` has a mask."""
    if not any(map(_CI_MASK.search, printed)):
        return set()
    logged = dict.fromkeys(pair for text in printed for pair in pairwise(["", *_lines(text)]))
    plain = dict.fromkeys(pair for text in written for pair in pairwise(["", *_lines(text)]))
    in_log, in_document = ({line for _, line in pairs} for pairs in (logged, plain))
    unexplained = [(above, line) for above, line in plain if line not in in_log]
    by_line_above = defaultdict(list)
    for above, line in unexplained:
        by_line_above[above].append(line)
    distinct = list(dict.fromkeys(line for _, line in unexplained))
    masked = (pair for pair in logged if pair[1] not in in_document and _CI_MASK.search(pair[1]))
    secrets: set[str] = set()
    matched: dict[str, list[str]] = {}
    for above, template in islice(masked, MAX_SECRETS):
        parts = _CI_MASK.split(template)
        if len(anchor := max(parts, key=len).strip(".…")) >= MIN_CONTEXT:
            lines = [line for line in distinct if anchor in line]
        else:  # such as one line of a key, which only its place tells
            lines = [line for known in matched.get(above, [above]) for line in by_line_above[known]]
        fits = {line: values for line in lines if (values := _values_between(parts, line))}
        matched[template] = list(fits)[:MAX_MATCHES]
        secrets.update(value for line in matched[template] for value in fits[line])
    return {secret for secret in secrets if secret.strip("*. ") and not _CI_MASK.fullmatch(secret)}


def _values_between(parts: Sequence[str], line: str) -> list[str]:
    """Return what stands between the parts in the line, or nothing if they do not fit it."""
    first, *middle, last = parts
    if not line.startswith(first):
        return []
    values, done = [], len(first)
    for part in middle:
        if (found := line.find(part, done + 1)) < 0:
            return []
        values.append(line[done:found])
        done = found + len(part)
    if line.endswith(last):
        end = len(line) - len(last)
    elif last.endswith(_CUT) or line.endswith(_CUT):  # one of them was cut to a width
        end = found if (found := line.find(last.rstrip(".…")[:8] or "\n", done)) > 0 else len(line)
    else:
        return []
    return [*values, line[done:end]] if end > done else []


def _share_ids(reports: Sequence[Report]) -> set[str]:
    """Give a case one id in all reports, where one has masked a parameter. Return those values."""
    masked = [
        (report, result)
        for report in reports
        for result in report.results
        if result.kind and _is_masked_case(result.test)
    ][:MAX_SECRETS]
    if not masked:
        return set()
    keys = {key_of(result.test) for _, result in masked}
    cases: defaultdict[str, defaultdict[int, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for number, report in enumerate(reports):
        for result in report.results:
            if (key := key_of(result.test)) in keys:
                cases[key][number].append(result)
    secrets: set[str] = set()
    renamed: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for source, failure in masked:
        by_report = cases[key_of(failure.test)]
        own = next(found for number, found in by_report.items() if reports[number] is source)
        for number, results in by_report.items():
            for twin, values in _twin_of(failure, own, results, renamed[number]):
                renamed[number][twin.test] = without_case(twin.test) + _case(failure.test)
                secrets.update(value for value in values if not MASK.fullmatch(value))
    for number, ids in renamed.items():
        rename(reports[number], ids)
    return secrets


def _twin_of(
    failure: Result, beside: list[Result], results: list[Result], taken: dict[str, str]
) -> Iterator[tuple[Result, list[str]]]:
    """Yield the one result of another report that is the masked failure's case, if it is clear."""
    case, named = _case(failure.test), {_case(result.test) for result in beside}
    if any(_case(result.test) == case for result in results):
        return
    parts = _CI_MASK.split(case)
    fits = {
        result.test: (result, values)
        for result in reversed(results)  # a case's first attempt counts
        if result.test not in taken and _case(result.test) not in named
        if (values := _values_between(parts, _case(result.test)))
    }
    failed = [fit for fit in fits.values() if fit[0].kind]
    yield from failed[-1:] or (fits.values() if len(fits) == 1 else ())


def _is_masked_case(test: str) -> bool:
    """Return whether the id's parameters hold a mask with no hash.

    A mask with a hash reads the same in every report already.
    """
    case = _case(test)
    return bool(_CI_MASK.search(MASK.sub(lambda mask: MARK * (mask[0] == MARK), case)))


def _case(test: str) -> str:
    return test[len(without_case(test)) :]


def _mask_report(report: Report, secrets: set[str]) -> None:
    ids = (result.test for result in report.results)
    cases = (test for test in ids if any(map(test.__contains__, secrets)))
    rename(report, {test: redact_id(test, secrets) for test in cases})
    report.results = [
        replace(
            result,
            message=mask_values(result.message, secrets),
            excerpt=mask_values(result.excerpt, secrets),
        )
        if result.message or result.excerpt
        else result
        for result in report.results
    ]
    report.trouble = mask_values(report.trouble, secrets)
    report.other_error = mask_values(report.other_error, secrets)
    report.warnings = [mask_values(warning, secrets) for warning in report.warnings]
