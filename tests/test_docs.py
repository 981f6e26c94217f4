import re

import pytest

from bot.config.reading import read_config
from bot.store.columns import Value
from bot.store.tables import metadata
from tests.references import BLOCK, DOCS, filled

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


@pytest.mark.parametrize("name", ["architecture.md", "configuration.md", "command-line.md"])
def test_a_reference_is_current(name):
    text = (DOCS / name).read_text()

    assert BLOCK.search(text)
    assert text == filled(text), "run: python -m tests.references"


def test_the_example_config_is_valid():
    example = re.search(r"```yaml\n(.*?)```", (DOCS / "configuration.md").read_text(), re.DOTALL)

    assert read_config(example[1].encode()).model_fields_set


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()

    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_architecture_page_names_every_stored_shape():
    shapes = [
        column.type.shape
        for table in metadata().tables.values()
        for column in table.columns
        if isinstance(column.type, Value)
    ]
    names = {name for shape in shapes for name in re.findall(r"\b[A-Z]\w+", repr(shape))}

    page = (DOCS / "architecture.md").read_text()
    assert len(names) > 10
    assert [name for name in sorted(names) if f"`{name}`" not in page] == []
