"""Render the Markdown templates for all that the bot posts on GitHub. Web pages are in pages/."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from bot.model.frameworks import framework_named
from bot.templates import briefs, markdown, weaknesses, words
from bot.templates.markdown import Markdown

FOLDER = Path(__file__).parent
BODY_LIMIT = 60_000  # GitHub's is 65,536; markers and people's own text need room too


def environment_for(folder: Path, **options: Any) -> jinja2.Environment:
    """Return a Jinja environment for a folder.

    Values are escaped, and a missing one is an error.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # With autoescape on, what a macro or a block returns is marked as finished text.
        autoescape=True,
        **options,
    )
    environment.globals.update(GET_FLAKYBOT=words.GET_FLAKYBOT, OWN_SKIPS_ONLY=words.OWN_SKIPS_ONLY)
    return environment


@cache
def _environment() -> jinja2.Environment:
    environment = environment_for(FOLDER, finalize=lambda value: Markup(markdown.text(value)))
    environment.filters.update(
        framework=framework_named,
        code=markdown.code,
        cell=markdown.cell,
        fence=markdown.fence,
        link=markdown.link,
        markdown=Markdown,
        **words.FILTERS,
        **weaknesses.FILTERS,
    )
    environment.globals.update(brief=briefs.brief, proof_claims=briefs.PARTS)
    return environment


def render(template: str, /, **values: Any) -> Markdown:
    """Fill `template`.md. Every `{{ value }}` is inert text unless it is Markdown already."""
    return _tidy(_environment().get_template(f"{template}.md").render(values))


def say(template: str, macro: str, /, **values: Any) -> Markdown:
    """Render one macro from a file of short messages, escaping values as `render` does."""
    return _tidy(getattr(_environment().get_template(f"{template}.md").module, macro)(**values))


def _tidy(text: str) -> Markdown:
    return Markdown(re.sub(r"\n{3,}", "\n\n", str(text)).strip())
