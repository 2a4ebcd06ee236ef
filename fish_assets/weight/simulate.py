"""Simulated amberjack like the paper's: 314 weighed by hand in August, and three pens measured by camera after that.

Planted: weight follows length and width, four weights are mistyped, and the fish outgrow the weighed ones.
"""

from pathlib import Path

import numpy as np
import pandas as pd

PENS = {"A": 0.95, "B": 1.0, "C": 1.06}
"""Each one's size against the others."""
MISTYPED_ROWS = (30, 110, 190, 270)

TABLES = """\
[fish]
files = ["simulated/amberjack_weighed.csv", "simulated/amberjack_camera.csv"]

[counts]
files = ["simulated/counts.csv"]

[weight]
head_count = { A = 12000, B = 11500, C = 9800 }
grades_g = [400, 500, 600]
harvest_weight_g = 1000
birds = 12
rounds = 4
"""


def simulate_fish(random: np.random.Generator, count: int, months_later: int) -> pd.DataFrame:
    pen = random.choice(list(PENS), count)
    length = (219 + 22 * months_later) * pd.Series(PENS)[pen].to_numpy() * random.lognormal(0, 0.075, count)
    width = 0.283 * length * random.lognormal(0, 0.06, count)
    weight = 8.7e-5 * length**1.8 * width**1.2 * random.lognormal(0, 0.05, count)
    day = (pd.Timestamp("2023-08-25") + pd.DateOffset(months=months_later)).date()
    return pd.DataFrame({"日期": day, "网箱": pen, "体长(mm)": length, "体宽(mm)": width, "体重(g)": weight}).round()


def simulate_farm(seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The weighed fish, and the camera's with their true weights."""
    random = np.random.default_rng(seed)
    return simulate_fish(random, 314, 0), pd.concat(simulate_fish(random, 600, later) for later in range(1, 5))


def write_farm(folder: Path, seed: int) -> str:
    """Write the files, and return the project tables that read them."""
    weighed, camera = simulate_farm(seed)
    weighed.loc[[row - 2 for row in MISTYPED_ROWS], "体重(g)"] *= [1.6, 0.6, 1.4, 0.5]
    weighed.to_csv(folder / "amberjack_weighed.csv", index=False, encoding="gb18030")
    camera.drop(columns="体重(g)").to_csv(folder / "amberjack_camera.csv", index=False)
    (folder / "counts.csv").write_text("date,pen,deaths,harvested\n2023-10-12,A,140,\n2023-11-30,C,35,1500\n")
    return TABLES
