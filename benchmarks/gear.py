"""Harder tests of gear recognition, and the speed of drawing, on a store in which `gear` has run.

python benchmarks/gear.py PROJECT STORE [pair] [boats] [swaps] [folds] [drawing] [hourly] [paper]

The default is all but `paper`, which trains for an hour or more.
"""

import sys
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.metrics import balanced_accuracy_score, f1_score
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

from fish_assets.cubes import open_cube
from fish_assets.engine.scope import Scope
from fish_assets.engine.step import Step
from fish_assets.gear import classifier, images, mismatches
from fish_assets.gear.assets.models import gear_holdout
from fish_assets.gear.assets.samples import samples_of, training_and_test
from fish_assets.gear.samples import Samples
from fish_assets.gear.scoring import gear_shares
from fish_assets.gear.served import choose
from fish_assets.geo.distance import distances_km
from fish_assets.learning.device import activate
from fish_assets.project import load_project
from fish_assets.store import Store
from fish_assets.store.records import UNPARTITIONED
from fish_assets.tracks.fixes import in_order, thinned
from fish_assets.voyages.assets.trips import voyages_ending
from fish_assets.voyages.ports import Harbours

BERTH_KM, LINK_HOURS = 0.12, 30
IS_VESSEL = pl.col("voyage_id").is_null()


def probable_boats(store: Store) -> dict[str, int]:
    """Ids are linked where one's track starts at the berth at which another's has just ended."""
    ends = (
        store.table("port_events")
        .sort("start")
        .group_by(pl.col("vessel_id").cast(pl.String))
        .agg(
            pl.col("start", "start_lat", "start_lon").first(),
            pl.col("end", "end_lat", "end_lon").last(),
            moored=pl.col("in_port").last(),
        )
        .sort("vessel_id")
        .with_row_index("row")
        .collect()
    )
    wait = (pl.col("start") - pl.col("end")).dt.total_minutes() / 60
    earlier = ends.filter("moored").select("row", "end", "end_lat", "end_lon")
    later = ends.select("start", "start_lat", "start_lon", next="row")
    near = pl.col("start_lat").is_between(pl.col("end_lat") - 0.002, pl.col("end_lat") + 0.002)
    pairs = earlier.join_where(later, near).filter(wait.is_between(0, LINK_HOURS))
    km = distances_km(
        *(pairs[name].to_numpy(writable=True) for name in ("end_lat", "end_lon", "start_lat", "start_lon"))
    )
    links = pairs.with_columns(km=km).filter(pl.col("km") <= BERTH_KM).sort("km", "row", "next")
    links = links.filter(pl.col("row").is_first_distinct(), pl.col("next").is_first_distinct())
    graph = sparse.coo_array((np.ones(links.height), (links["row"], links["next"])), (ends.height,) * 2)
    count, boats = sparse.csgraph.connected_components(graph, directed=False)
    print(f"{ends.height:,} ids make {count:,} probable boats")
    return dict(zip(ends["vessel_id"], boats, strict=True))


def macro_f1(view: classifier.View, samples: Samples, folds: Iterable) -> float:
    vessels, gears = samples.heads.filter(IS_VESSEL), classifier.learnable_gears(samples.heads)
    shares = gear_shares(vessels, gears)
    truth, predicted = classifier.labels_of(vessels, gears), np.zeros(vessels.height, int)
    for _, rows in folds:
        left_out = samples.heads["vessel_id"].is_in(vessels["vessel_id"].gather(rows).implode())
        model = classifier.fit(view, samples[~left_out], gears)
        predicted[rows] = (
            model.probabilities(samples[left_out & samples.heads["voyage_id"].is_null()]) / shares**0.5
        ).argmax(axis=1)
    return f1_score(truth, predicted, average="macro")


def pair(step: Step, store: Store) -> None:
    """Trawl against gillnet, on holdout tracks that span over 0.1 degree, with both gears equally likely."""
    training, test, learnt = training_and_test(step)
    gears, spans = ["gillnet", "trawl"], []
    for side in (training, test):
        extent = side.places.group_by("sample").agg(
            pl.max_horizontal(pl.col("lat", "lon").max() - pl.col("lat", "lon").min())
        )
        spans.append(
            (extent.sort("sample")[:, 1] > 100) & side.heads["gear"].is_in(gears) & side.heads["voyage_id"].is_null()
        )
    test, shares = test[spans[1]], np.bincount(classifier.labels_of(training.heads.filter(spans[0]), gears))
    truth = classifier.labels_of(test.heads, gears)
    for model, _ in classifier.fit_calibrated(("no_position", "with_position"), training, learnt):
        view, odds = model.view, model.probabilities(test)[:, [learnt.index(gear) for gear in gears]]
        balanced = balanced_accuracy_score(truth, (odds / shares).argmax(axis=1))
        print(f"{view}: balanced {balanced:.1%}, plain {np.mean(odds.argmax(axis=1) == truth):.1%}, of {len(truth)}")


def boats(step: Step, store: Store) -> None:
    samples, boat_of = samples_of(step), probable_boats(store)
    groups = [boat_of[vessel] for vessel in samples.heads.filter(IS_VESSEL)["vessel_id"]]
    for view in ("no_position", "with_position"):
        folds = GroupKFold(5, shuffle=True, random_state=0).split(groups, groups=groups)
        print(f"{view}, boats left out: macro F1 {macro_f1(view, samples, folds):.3f}")


def folds(step: Step, store: Store) -> None:
    samples = samples_of(step)
    labels = samples.heads.filter(IS_VESSEL)["gear"].cast(pl.String).to_numpy()
    stratified = StratifiedKFold(5, shuffle=True, random_state=0).split(labels, labels)
    print(f"with_position, stratified five-fold: macro F1 {macro_f1('with_position', samples, stratified):.3f}")


def swaps(step: Step, store: Store) -> None:
    """5% of the probable boats get one wrong gear, under all their ids."""
    samples, boat_of, random = samples_of(step), probable_boats(store), np.random.default_rng(0)
    gears, count = classifier.learnable_gears(samples.heads), max(boat_of.values()) + 1
    turn = np.where(random.random(count) < 0.05, random.integers(1, len(gears), count), 0)
    labels = (
        classifier.labels_of(samples.heads, gears) + turn[[boat_of[vessel] for vessel in samples.heads["vessel_id"]]]
    )
    heads = samples.heads.with_columns(gear=pl.Series(gears).gather(labels % len(gears)))
    ranked = mismatches.judge(Samples(heads, samples.movement, samples.context, samples.places), gears)
    swapped = turn[[boat_of[vessel] for vessel in ranked["vessel_id"]]] > 0
    print(
        f"of the top {swapped.sum()} of {len(swapped):,} moving tracks, {swapped[: swapped.sum()].mean():.1%} are swaps"
    )


def drawing(step: Step, store: Store) -> None:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from PIL import Image

    fixes = store.table("clean_tracks").collect()
    by_voyage = images.fixes_by_voyage(fixes, voyages_ending(step).sort("voyage_id").head(400)).values()
    tracks = [
        (rows["lat"].to_numpy(writable=True), rows["lon"].to_numpy(writable=True))
        for rows in by_voyage
        if not images.weeded_out(rows)
    ]
    canvas = FigureCanvasAgg(Figure((6, 4), 72))
    axes = canvas.figure.add_subplot()

    def with_matplotlib(lat: np.ndarray, lon: np.ndarray, size: int) -> np.ndarray:
        axes.clear()
        axes.set_axis_off()
        axes.scatter(lon, lat, color="black")
        canvas.draw()
        return 255 - np.asarray(Image.fromarray(np.asarray(canvas.buffer_rgba())[:, :, 0]).resize((size, size)))

    seconds, pictures = [], []
    for draw in (images.draw, with_matplotlib):
        draw(*tracks[0], 224)
        started = time.perf_counter()
        pictures.append(np.array([draw(lat, lon, 224) for lat, lon in tracks]))
        seconds.append((time.perf_counter() - started) / len(tracks))
    likeness = np.corrcoef(pictures[0].ravel(), pictures[1].ravel())[0, 1]
    print(f"{seconds[0] * 1e6:.0f} us an image, {seconds[1] / seconds[0]:.0f} times faster; correlation {likeness:.3f}")


def hourly(step: Step, store: Store) -> None:
    """The holdout's vessels as an hourly feed would show them, from the fixes on."""
    training, test, gears = training_and_test(step)
    served = choose(training, gears)[0]
    truth = dict(test.heads.filter(IS_VESSEL)["vessel_id", "gear"].rows())
    fixes = in_order(store.table("clean_tracks").filter(pl.col("vessel_id").is_in(list(truth))).collect())
    for name, some in (("as reported", fixes), ("hourly", thinned(fixes, 1))):
        for model in ("no_position", "with_position"):
            found = replace(served, auto=model).classify_fixes(some, Harbours())
            score = f1_score([truth[vessel] for vessel in found["vessel_id"]], found["predicted"], average="macro")
            print(f"{name}, {model}: macro F1 {score:.3f}; {found['unsure'].mean():.1%} unsure")


def paper(step: Step, store: Store) -> None:
    """The paper's own test: its CNN on as many trawl as gillnet voyages, for 80 epochs, with a fifth held out."""
    activate("auto", "float32")
    import keras

    from fish_assets.gear.networks import BATCH_SIZE, build_cnn

    drawn = store.table("track_images", "voyages.parquet").filter(pl.col("weeded_out").is_null()).collect()
    voyages = drawn.select("voyage_id").with_row_index("image").join(voyages_ending(step), "voyage_id").sort("image")
    count = min(voyages.filter(gear=gear).height for gear in ("trawl", "gillnet"))
    voyages = pl.concat(voyages.filter(gear=gear).sample(count, seed=0) for gear in ("trawl", "gillnet"))
    cubes = (open_cube(cube) for cube in store.cubes(store.records("track_images").values()))
    pictures = np.concatenate([cube["image"].values for cube in cubes])[voyages["image"]][..., None]
    labels, boat_of = np.repeat([0, 1], count), probable_boats(store)
    for split, groups in (
        ("at random", range(2 * count)),
        ("by boat", [boat_of[vessel] for vessel in voyages["vessel_id"]]),
    ):
        train, held = next(StratifiedGroupKFold(5, shuffle=True, random_state=0).split(labels, labels, list(groups)))
        keras.utils.set_random_seed(0)
        network = build_cnn(pictures.shape[1], 2)
        network.compile(keras.optimizers.Adam(3e-4), "sparse_categorical_crossentropy", metrics=["accuracy"])
        data = {"validation_data": (pictures[held], labels[held]), "batch_size": BATCH_SIZE, "verbose": 2}
        accuracy = network.fit(pictures[train], labels[train], epochs=80, **data).history["val_accuracy"]
        print(f"split {split}, {len(held)} of {2 * count}: last {accuracy[-1]:.1%}, best {max(accuracy):.1%}")


def main(project: str, store: str, *names: str) -> None:
    scope = Scope(load_project(Path(project)), Store(store))
    step = Step(gear_holdout, UNPARTITIONED, scope, lambda: "cpu")
    for test in (pair, boats, swaps, folds, drawing, hourly, paper):
        if test.__name__ in names or (not names and test is not paper):
            test(step, scope.store)


if __name__ == "__main__":
    main(*sys.argv[1:])
