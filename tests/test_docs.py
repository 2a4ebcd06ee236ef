from pathlib import Path
from typing import get_args

from docs import make_tables
from fish_assets.project import Project
from fish_assets.project.base import Settings

DOCS = Path(make_tables.__file__).parent


def test_the_page_of_tables_is_current():
    assert make_tables.PAGE.read_text(encoding="utf-8") == make_tables.page()


def setting_names(table):
    for name, field in table.model_fields.items():
        inner = [
            kind
            for kind in (field.annotation, *get_args(field.annotation))
            if isinstance(kind, type) and issubclass(kind, Settings)
        ]
        yield from setting_names(inner[0]) if inner else [name]


def test_every_setting_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md"))
    assert not {name for name in setting_names(Project) if f"{name}`" not in manual}
