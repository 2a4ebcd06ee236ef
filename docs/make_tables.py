"""Write docs/tables.md from the assets' schemas."""

from pathlib import Path

from fish_assets.engine.asset import Asset
from fish_assets.systems import REPORT, SYSTEMS

PAGE = Path(__file__).with_name("tables.md")


def _with_inputs(asset: Asset) -> list[Asset]:
    return list(dict.fromkeys([*(one for need in asset.needs for one in _with_inputs(need.asset)), asset]))


def page() -> str:
    by_schema: dict[int, list[Asset]] = {}
    ends = [*(one for system in SYSTEMS.values() for one in system.ends), REPORT]
    for asset in dict.fromkeys(one for end in ends for one in _with_inputs(end)):
        by_schema.setdefault(id(asset.schema), []).append(asset)
    lines = [
        "# Assets and tables",
        "",
        "Written by `docs/make_tables.py`. Assets with the same columns stand together.",
    ]
    for assets in by_schema.values():
        lines += ["", f"## {assets[0].name}" + (" and its like" if len(assets) > 1 else ""), ""]
        lines += [f"- `{one.name}`{f', by {one.grain}' if one.grain else ''}: {one.description}" for one in assets]
        lines += ["", "| column | meaning |", "|---|---|"]
        lines += [f"| `{column.name}` | {column.description} |" for column in assets[0].schema.columns]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
