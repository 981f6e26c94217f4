"""Read back from one of the bot's issues what it was about."""

from markdown_it import MarkdownIt
from markdown_it.token import Token

from bot.config.repository import Config
from bot.github.app_values import Identity
from bot.github.values import Issue
from bot.model.hidden_text import Key, Section, section_of
from bot.store.posts import STATUS
from bot.templates import say
from bot.templates.markdown import Markdown

_OUTLOOK = "\n### What happens next"  # in every issue about tests, after the evidence
_LISTS_OF_TESTS = ("flakybot is tracking ", "These fail together with it")


def key_of_issue(issue: Issue, section: Section, config: Config) -> Key:
    """Return its hidden key. An issue of schemas 0001 to 0003 has none, so read its words."""
    if section.key:
        return section.key
    if not is_about_tests(section):
        fixed_titles = {say("digest", "title"): STATUS, say("config", "title"): "config"}
        return Key(post=fixed_titles.get(Markdown(issue.title), ""))
    first, *others = (token for token in _tokens(section) if token.type == "inline")
    # "**9 tests broke at once** at COMMIT, in JOBS. One is TEST", or else "TEST failed …".
    names = _code_in(first)[-1:] if first.content.startswith("**") else _code_in(first)[:1]
    for paragraph in (first, *others):
        if paragraph.content.startswith(_LISTS_OF_TESTS):
            names += _code_in(paragraph)
    whole = dict.fromkeys(name for name in names if not name.endswith("…"))
    kind = "broken" if issue.title.startswith("Broken test") else "flaky"
    is_skipped = config.disabled_label in issue.labels and len(whole) == 1
    return Key(kind=kind, tests=tuple((name, "") for name in whole), skipped=(0,) * is_skipped)


def was_ignored(issue: Issue, identity: Identity) -> bool:
    """Return whether the bot closed its issue to ignore the tests, and not as innocent or fixed."""
    section = section_of(issue.body)
    key = section.key if section else None
    if identity.is_shared:  # a workflow that closes stale issues has the same login
        says_so = key is not None and 0 < len(key.ignored) == len(key.tests)
    else:
        says_so = key is None or bool(key.ignored)
    return issue.state_reason == "not_planned" and says_so


def is_about_tests(section: Section) -> bool:
    return _OUTLOOK in section.text


def evidence_in(section: Section) -> str:
    return section.text.rpartition(_OUTLOOK)[0].strip()


def error_in(section: Section) -> str:
    """Return the error message that the issue leads with, if any."""
    blocks = (token for token in _tokens(section) if token.type == "fence" and token.info == "text")
    return next((block.content.strip() for block in blocks), "")


def _tokens(section: Section) -> list[Token]:
    return MarkdownIt().parse(section.text)


def _code_in(paragraph: Token) -> list[str]:
    return [child.content for child in paragraph.children or () if child.type == "code_inline"]
