"""The manual matches the product."""

import re

import attrs
import pytest

from promus_core import BrainConfig, Config, Grant
from promus_core.config import Settings
from support.programs import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)\s]*))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_links_every_page():
    readme = PAGES[0].read_text()
    assert [
        p.name for p in (REPOSITORY / "docs").glob("*.md") if f"docs/{p.name}" not in readme
    ] == []


def test_the_configuration_page_names_every_key_and_its_example_loads():
    page = (REPOSITORY / "docs/configuration.md").read_text()
    keys = [field.name for kind in (Settings, BrainConfig, Grant) for field in attrs.fields(kind)]
    assert [key for key in keys if not re.search(rf"`\[?{key}\]?`", page)] == []
    [example] = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    assert Config().with_toml(example).tools == {"shell.*": False, "shell.run": True}
