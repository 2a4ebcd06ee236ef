"""The least that a script does for each system: read a clean file, and fit once with the usual library.

python benchmarks/floors.py SYSTEM FOLDER

None of them validates, backtests, keeps a record or draws, so each is a floor and not an equal.
"""

import os
import sys

import polars as pl


def _rates() -> pl.DataFrame:
    import xarray as xr

    sst = pl.from_pandas(xr.load_dataarray("sst.nc").to_dataframe().reset_index())
    cells = pl.read_csv("input.csv", try_parse_dates=True).join(
        sst.with_columns(month=pl.col("time").dt.date()), ["month", "lat", "lon"]
    )
    return cells.with_columns(cpue=pl.col("catch_n") / pl.col("hooks"))


def grounds() -> None:
    import xgboost

    cells = _rates().with_columns(level=((pl.col("cpue").rank() - 1) * 3 // pl.len()).over("month"))
    inputs = cells.select("lat", "lon", "sst", pl.col("level").shift().over("lat", "lon"), pl.col("month").dt.month())
    xgboost.XGBClassifier().fit(inputs.to_numpy(), cells["level"].to_numpy()).predict(inputs.to_numpy())


def habitat() -> None:
    import concepts
    import numpy as np
    from sklearn.cluster import KMeans

    bands = [KMeans(3).fit_predict(column.to_numpy()[:, None]) for column in _rates()["sst", "lat", "lon", "cpue"]]
    rows = np.unique(np.hstack([np.eye(3, dtype=bool)[band] for band in bands]), axis=0)
    len(concepts.Context([f"r{row}" for row in range(len(rows))], list("abcdefghijkl"), rows.tolist()).lattice)


def voyages() -> None:
    pl.read_csv("input.csv", try_parse_dates=True).sort("vessel_id", "time").write_parquet("floor.parquet")


def gear() -> None:
    import xgboost

    moves = pl.col("speed", "course", "lat", "lon")
    days = pl.read_csv("input.csv", try_parse_dates=True).group_by("gear", "vessel_id", pl.col("time").dt.date())
    table = days.agg(*(moves.quantile(tenth / 10).name.suffix(str(tenth)) for tenth in range(11)))
    xgboost.XGBClassifier().fit(table[:, 3:].to_numpy(), table["gear"].rank("dense").to_numpy() - 1)


def effort() -> None:
    import xgboost

    cells = pl.read_csv("input.csv").sort("date")
    lags = [pl.col("fishing_hours").shift(lag).over("lat", "lon").alias(str(lag)) for lag in range(1, 29)]
    xgboost.XGBRegressor().fit(cells.select("lat", "lon", *lags).to_numpy(), cells["fishing_hours"].to_numpy())


def weight() -> None:
    import xgboost
    from sklearn.model_selection import cross_val_score

    fish = pl.read_csv("input.csv")
    sizes, weights = (fish.drop_nulls()[names].to_numpy() for names in (["length_mm", "width_mm"], "weight_g"))
    cross_val_score(model := xgboost.XGBRegressor(), sizes, weights)
    model.fit(sizes, weights).predict(fish["length_mm", "width_mm"].to_numpy())


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    globals()[sys.argv[1]]()
