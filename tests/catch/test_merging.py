"""Tables that hold different fishing are added, and only a revision or an overlapping export replaces."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from fish_assets.errors import UserError
from tests.helpers import catch_of, write

NAMED, ANONYMOUS = "date,vessel,lat,lon,hooks,species,catch_n", "date,lat,lon,hooks,catch_n"


def files(folder, header, **tables):
    return [write(folder / f"{name}.csv", "\n".join([header, *rows])) for name, rows in tables.items()]


def albacore(*paths, **settings):
    return catch_of(*paths, **settings)[0].filter(species="ALB").select("catch_n", "hooks").sum().row(0)


def test_a_revision_replaces_even_if_it_is_listed_first_or_moves_a_set(tmp_path):
    old = ["2020-01-14,A,-12,161,2000,ALB,40", "2020-01-15,A,-12,116,2000,ALB,9", "2020-01-16,A,-12,161,2000,ALB,900"]
    new = [old[0], "2020-01-15,A,-12,161,2000,ALB,9", "2020-01-16,A,-12,161,1800,ALB,90"]
    assert albacore(*files(tmp_path, NAMED, log_corrected=new, log_old=old)) == (139, 5800)


def test_a_later_edition_may_correct_dates_and_a_word_that_both_names_have_says_nothing(tmp_path):
    old = ["2020-01-14,A,-12,161,2000,ALB,40", "2020-10-15,A,-12,161,1000,ALB,9"]
    assert albacore(*files(tmp_path, NAMED, log_new=[old[0], old[1].replace("-10-", "-01-")], log_old=old)) == (
        49,
        3000,
    )
    fleets = files(
        tmp_path, ANONYMOUS, fiji_final=["2020-01-14,-12,161,900,5"], tonga_final=["2020-01-14,-12,161,2000,8"]
    )
    assert albacore(*fleets) == (13, 2900)


def test_a_list_of_corrections_keeps_the_other_species(tmp_path):
    log = ["2020-01-14,A,-12,161,2000,ALB,40", "2020-01-14,A,-12,161,2000,YFT,400"]
    catch, _ = catch_of(*files(tmp_path, NAMED, log=log, later=["2020-01-14,A,-12,161,2000,YFT,4"]))
    assert catch.select("species", "catch_n", "hooks").rows() == [("ALB", 40, 2000), ("YFT", 4, 2000)]


def test_overlapping_exports_without_vessels_count_once(tmp_path):
    sets = [f"2020-01-{day},-12,161,2000,{day}" for day in range(10, 20)]
    assert albacore(*files(tmp_path, ANONYMOUS, a=sets[:7], b=sets[4:])) == (145, 20_000)


def test_files_that_cannot_tell_ask_and_both_answers_work(tmp_path):
    paths = files(tmp_path, ANONYMOUS, a=["2020-01-14,-12,161,2000,5"], b=["2020-01-14,-12,161,2000,8"])
    with pytest.raises(UserError, match=r"a\.csv and b\.csv give different figures.*overlap"):
        catch_of(*paths)
    assert albacore(*paths, overlap="add") == (13, 4000)
    assert albacore(*paths, overlap="replace") == (8, 2000)


def test_boats_that_meet_now_and_then_are_added(tmp_path):
    first = [f"2020-01-{day},-12,161,2000,5" for day in range(10, 20)]
    second = [f"2020-01-{day},{-12 if day == 10 else -13},161,2000,5" for day in range(10, 20)]
    assert albacore(*files(tmp_path, ANONYMOUS, a=first, b=second)) == (100, 40_000)


def test_a_file_for_each_species_or_fate_shares_its_hooks(tmp_path):
    row = "2020-01-14,-12,161,2000,{}".format
    paths = files(tmp_path, ANONYMOUS, albacore=[row(18)], albacore_discards=[row(2)], yellowfin=[row(7)])
    assert catch_of(*paths)[0].select("species", "catch_n", "hooks").rows() == [("ALB", 20, 2000), ("YFT", 7, 2000)]


def test_a_logbook_and_its_monthly_summary_count_once(tmp_path):
    log = files(tmp_path, NAMED, log=["2020-01-14,A,-12,161,2000,ALB,40", "2020-01-15,B,-13,162,1000,YFT,9"])
    summary = files(tmp_path, "month,lat,lon,hooks,catch_n", summary=["2020-01,-12.5,162.5,3000,40"])
    assert albacore(*log, *summary) == albacore(*summary, *log) == (40, 3000)


@pytest.mark.parametrize("order", [1, -1])
def test_wcpfc_by_flag_is_the_same_fishing_as_all_flags(tmp_path, order):
    header = "YY,MM,LAT5,LON5,HHOOKS,ALB_C,ALB_N"
    by_flag = ["JP,2015,3,15S,160E,20,1,30", "TW,2015,3,15S,160E,20,1,30", "TW,2015,3,20S,160E,5,1,4"]
    paths = files(tmp_path, header, all=["2015,3,15S,160E,50,3,70"]) + files(tmp_path, f"FLAG_ID,{header}", by=by_flag)
    assert albacore(*paths[::order]) == (74, 5500)


def test_iattc_unpacked_equals_its_zip(shared, tmp_path):
    with zipfile.ZipFile(packed := shared / "data/catch/PublicLLTunaBillfish.zip") as archive:
        paths = [tmp_path / name for name in archive.namelist() if name.endswith(".csv")]
        archive.extractall(tmp_path)
    unpacked = catch_of(*paths)[0]
    assert unpacked.equals(catch_of(packed)[0])
    recent = unpacked.filter(unpacked["month"] >= "2015", species="ALB")
    assert recent["catch_t"].sum() == pytest.approx(245_313, abs=1)


def random_fishing(random):
    """A row for each fish of 40 sets, and one for each empty set."""
    sets = pd.DataFrame(
        {
            "set_id": range(40),
            "vessel": random.choice(list("ABC"), 40),
            "date": np.datetime64("2020-01-28") + random.integers(0, 8, 40),
            "lat": random.choice([-12, -17], 40),
            "lon": 161,
            "hooks": random.choice([1000, 2000], 40),
        }
    )
    caught = random.integers(0, 40, 300)
    fish = pd.DataFrame(
        {
            "set_id": caught[caught > 3],
            "species": random.choice(["ALB", "YFT", "BET"], (caught > 3).sum(), p=[0.6, 0.35, 0.05]),
            "fate": random.choice(["retained", "discarded"], (caught > 3).sum(), p=[0.8, 0.2]),
        }
    )
    return sets, fish.assign(length=np.arange(len(fish)) / 10 + 60)


def laid_out(sets, fish, layout):
    if layout == "wide":
        counts = pd.crosstab(fish["set_id"], fish["species"]).add_suffix("_N")
        return sets.join(counts, on="set_id").fillna(0)
    kept = {"by species": ["species"], "by fate": ["species", "fate"], "by fish": ["species", "fate", "length"]}[layout]
    return sets.merge(fish.groupby(["set_id", *kept]).size().rename("catch_n").reset_index(), how="left")


def saved(tables, folder, container):
    if container == "workbook":
        with pd.ExcelWriter(path := folder / "log.xlsx") as workbook:
            for place, table in enumerate(tables):
                table.to_excel(workbook, sheet_name=f"Sheet{place}", index=False)
        return [path]
    if container == "zip":
        with zipfile.ZipFile(path := folder / "log.zip", "w") as archive:
            for place, table in enumerate(tables):
                archive.writestr(f"{place}.csv", table.to_csv(index=False))
        return [path]
    return [write(folder / f"{place}.csv", table.to_csv(index=False)) for place, table in enumerate(tables)]


@pytest.mark.parametrize("seed", range(36))
def test_the_same_fishing_split_in_any_way_gives_the_same_rates(tmp_path, seed):
    random = np.random.default_rng(seed)
    sets, fish = random_fishing(random)
    rows = laid_out(sets, fish, ["wide", "by species", "by fate", "by fish"][seed % 4]).sample(
        frac=1, random_state=seed
    )
    by = random.choice(["row", "vessel", "date", "set_id"])
    groups = random.integers(0, 4, len(rows)) if by == "row" else pd.factorize(rows[by])[0] % 4
    tables = [table for _, table in rows.groupby(groups)]
    if random.random() < 0.3:
        tables.append(tables[0])  # an export that was saved twice
    catch, _ = catch_of(*saved(tables, tmp_path, ["files", "workbook", "zip"][seed // 4 % 3]))

    cell = [sets["date"].dt.strftime("%Y-%m"), sets["lat"]]
    albacore = sets["set_id"].map(fish.query("species == 'ALB'")["set_id"].value_counts()).fillna(0)
    right = pd.DataFrame({"hooks": sets["hooks"], "catch_n": albacore}).groupby(cell).sum()
    assert catch.filter(species="ALB").select("hooks_counted", "catch_n").rows() == list(map(tuple, right.to_numpy()))


def test_the_boats_v1_and_v2_are_no_editions_and_a_corrected_name_is(tmp_path):
    def days(boat, lon):
        return [f"2020-01-{day},{boat},-12,{lon},2000,ALB,{day}" for day in (14, 15)]

    assert albacore(*files(tmp_path, NAMED, log_V1=days("V1", 161), log_V2=days("V2", 162))) == (58, 8000)
    catch, reading = catch_of(*files(tmp_path, NAMED, log=days("Fu Yaun", 161), log_v2=days("Fu Yuan", 161)))
    assert catch["hooks"].sum() == 4000 and "log_v2.csv is a later edition of log.csv" in reading.notes[-1]
