import re
import tomllib
from pathlib import Path

import pytest

from docs.generate import DOCS_DIRECTORY, render_configuration_page, render_tables_page
from geoab_tasks.config import Config

PAGE_PATHS = sorted([DOCS_DIRECTORY.parent / "README.md", *DOCS_DIRECTORY.rglob("*.md")])


def test_generated_references_are_up_to_date(store):
    assert (DOCS_DIRECTORY / "configuration.md").read_text() == render_configuration_page()
    assert (DOCS_DIRECTORY / "tables.md").read_text() == render_tables_page(store)


@pytest.mark.parametrize(
    "page", PAGE_PATHS, ids=lambda page: str(page.relative_to(DOCS_DIRECTORY.parent))
)
def test_links_resolve_and_config_examples_are_valid(page):
    content = page.read_text()
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", content):
        assert Path(page.parent, target).exists()
    for example in re.findall(r"```toml\n(.*?)```", content, re.DOTALL):
        settings = tomllib.loads(example)
        for market in settings.get("markets", {}).values():
            market.setdefault("timezone", "UTC")
        config = Config.model_validate(settings)
        assert all(config.get_market(name) for name in config.markets)


def test_architecture_names_existing_modules_and_definitions():
    root, content = DOCS_DIRECTORY.parent, (DOCS_DIRECTORY / "architecture.md").read_text()
    references = re.findall(r"`(\w[\w/]*(?:/|\.py|\.html))(?:::(\w+))?`", content)
    assert len(references) > 50
    for relative_path, name in references:
        path = root / relative_path
        path = path if path.exists() else root / "geoab_tasks" / relative_path
        assert path.exists()
        if name:
            assert re.search(rf"^\s*(def |class )?{name}\b", path.read_text(), re.MULTILINE)
