"""A catch band's part of the lattice as a Hasse diagram in SVG."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import jinja2
import numpy as np
import polars as pl

from fish_assets.habitat.analysis import RULES_MAPPED
from fish_assets.habitat.bands import CATCH
from fish_assets.habitat.lattice import Lattice
from fish_assets.habitat.rules import MIN_RECORDS, Premise, catch_bands, meets, premise_named
from fish_assets.report.names import name_of
from fish_assets.words import _

MAX_NODES, MAX_ROW = 22, 6
NODE_WIDTH, LINE, PADDING, COLUMN_GAP, ROW_GAP, HEADING = 186, 15, 6, 10, 64, 86
_FILLS = {1.25: "#ffd9a0", 0.8: "#f4f4f4", 0: "#cfe5f5"}
"""By the least lift."""


def _chosen(lattice: Lattice, band: int, favoured: Sequence[Premise]) -> tuple[dict[int, int], dict[int, list[int]]]:
    """The row of each concept that is drawn, and the concepts directly above each. None is drawn without those."""
    inside = lattice.intents[:, band] & (lattice.sizes > 0)
    above: dict[int, list[int]] = defaultdict(list)
    for upper, lower in lattice.edges[inside[lattice.edges].all(axis=1)].tolist():
        above[lower].append(upper)

    def with_ancestors(concept: int, rows: dict[int, int]) -> dict[int, int]:
        for upper in above[concept]:
            rows = rows if upper in rows else with_ancestors(upper, rows)
        return rows | {concept: max((rows[upper] + 1 for upper in above[concept]), default=0)}

    of_rules = [int((inside & meets(lattice.intents, premise)).argmax()) for premise in favoured]
    common = lattice.sizes >= min(MIN_RECORDS, lattice.sizes[inside].max(initial=0) // 4)
    rows: dict[int, int] = {}
    for concept in [*of_rules, *np.flatnonzero(inside & common)[: 10 * MAX_NODES].tolist()]:
        more = with_ancestors(concept, rows)
        if len(more) <= MAX_NODES and max(Counter(more.values()).values()) <= MAX_ROW:
            rows = more
    return rows, above


def _columns(rows: dict[int, int], edges: list[tuple[int, int]]) -> dict[int, float]:
    """Each concept's place from the middle, near its neighbours' so that few lines cross."""
    columns: dict[int, float] = dict.fromkeys(rows, 0)
    for row in sorted(set(rows.values())) * 4:
        near = {
            concept: np.mean([columns[one + other - concept] for one, other in edges if concept in (one, other)] or 0)
            for concept in sorted(rows)
            if rows[concept] == row
        }
        columns |= {
            concept: place - (len(near) - 1) / 2 for place, concept in enumerate(sorted(near, key=near.__getitem__))
        }
    return columns


def draw_hasse(
    lattice: Lattice, incidence: np.ndarray, bands: pl.DataFrame, band: int, favoured: dict[Premise, dict], title: str
) -> str:
    """The concepts of the `favoured` rules, outlined and labelled, and then those with the most records."""
    rows, above = _chosen(lattice, band, list(favoured))
    edges = [(upper, lower) for lower in rows for upper in above[lower]]
    columns, is_condition = _columns(rows, edges), (bands["factor"] != CATCH).to_numpy()
    premises = {concept: tuple(np.flatnonzero(lattice.intents[concept] & is_condition).tolist()) for concept in rows}
    width = max([*Counter(rows.values()).values(), 5]) * (NODE_WIDTH + COLUMN_GAP) + COLUMN_GAP
    nodes, top, labels = {}, HEADING, defaultdict(list)
    for premise, rule in favoured.items():
        concept = int((lattice.intents[:, band] & meets(lattice.intents, premise)).argmax())
        labels[concept].append(_("Rule {rank}: {hits:,} of {records:,}, lift {lift:.1f}").format(**rule))
        # A rule may need fewer conditions than all that its hits share, and then more records meet it.
        premises[concept] = premise if len(labels[concept]) == 1 else premises[concept]
    for row in sorted(set(rows.values())):
        in_row = [concept for concept in rows if rows[concept] == row]
        height = (
            max((len(premises[concept]) or 1) + (len(labels[concept]) or 1) for concept in in_row) * LINE + 2 * PADDING
        )
        for concept in in_row:
            size, records = int(lattice.sizes[concept]), int(meets(incidence, premises[concept]).sum())
            lift = size / records / incidence[:, band].mean()
            nodes[concept] = {
                "x": width / 2 + columns[concept] * (NODE_WIDTH + COLUMN_GAP),
                "y": top,
                "row": row,
                "height": height,
                "count": next(
                    iter(labels[concept]), _("{:,} of {:,} records, lift {:.1f}").format(size, records, lift)
                ),
                "lines": (bands["text"].gather(list(premises[concept])).to_list() or [_("any conditions")])
                + labels[concept][1:],
                "fill": next(fill for least, fill in _FILLS.items() if (lift if size >= MIN_RECORDS else 1) >= least),
                "favoured": bool(labels[concept]),
            }
        top += height + ROW_GAP
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fish_assets.habitat"), autoescape=True, trim_blocks=True
    )
    return templates.get_template("hasse.svg").render(
        title=_("{}, {} catch: {}").format(title, name_of(bands["band"][band]), bands["text"][band]),
        total=int((lattice.intents[:, band] & (lattice.sizes > 0)).sum()),
        nodes=list(nodes.values()),
        edges=[(nodes[upper], nodes[lower]) for upper, lower in edges],
        width=width,
        height=max(top - ROW_GAP + COLUMN_GAP, HEADING),
        node_width=NODE_WIDTH,
        line=LINE,
        _=_,
    )


def diagrams(
    lattice: Lattice, incidence: np.ndarray, bands: pl.DataFrame, checked: pl.DataFrame, title: str
) -> dict[str, str]:
    """An SVG for each catch band by its file's name, drawn around that band's first rules."""
    files = {}
    for band in catch_bands(bands):
        name = bands["band"][band]
        first = checked.filter(catch_band=name).head(RULES_MAPPED)
        favoured = {premise_named(rule["conditions"], bands): rule for rule in first.iter_rows(named=True)}
        files[f"hasse_{name}.svg"] = draw_hasse(lattice, incidence, bands, band, favoured, title)
    return files
