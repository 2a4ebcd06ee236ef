"""What readers call the things that files and settings name by a code."""

import re

from fish_assets.words import _, later

_NAMES = {
    "ALB": later("albacore"),
    "BET": later("bigeye tuna"),
    "YFT": later("yellowfin tuna"),
    "SKJ": later("skipjack"),
    "SWO": later("swordfish"),
    "BFT": later("Atlantic bluefin"),
    "PBF": later("Pacific bluefin"),
    "SBF": later("southern bluefin"),
    "BUM": later("blue marlin"),
    "MLS": later("striped marlin"),
    "auto": later("our model"),
    "auto_without_ocean": later("our model without ocean or climate"),
    "climatology": later("the usual pattern"),
    "persistence": later("repeating the newest data"),
    "historical_average": later("the long-run average"),
    "facn": later("the paper's F-ACN network"),
    "speed_band": later("a fixed speed band"),
    "always": later("calling all time at sea fishing"),
    "unlabelled": later("our rule without labels"),
    "trained": later("our trained model"),
    "no_position": later("our model without positions"),
    "majority": later("naming the commonest gear"),
    "cnn": later("the paper's image network"),
    "multitask_convlstm": later("the paper's ConvLSTM network"),
    "allometric": later("the length-weight curve"),
    "log_linear": later("a power law of all measurements"),
    "lssa_xgboost": later("the paper's LSSA-XGBoost"),
    "last_two_weighings": later("a line through the last two weighings"),
    "holdout": later("later data, one fit"),
    "backtest": later("later data, refitted as it came"),
    "cv": later("cross-validation"),
    "second_id": later("a boat's second id"),
    "conflict": later("two places at one time"),
    "jump": later("impossible jump"),
    "other_ship": later("not a fishing vessel"),
    "closure": later("fishing in a closure"),
    "unlicensed": later("fishing without a licence"),
    "frozen": later("frozen position"),
    "gear": later("gear mismatch"),
    "stow_net": later("stow net"),
    "purse_seine": later("purse seine"),
    "other_seines": later("other seines"),
    "pole_and_line": later("pole and line"),
    "unknown": later("unknown gear"),
}
# These stand in the results as they are to be read.
for _text in (
    *(later("trawl"), later("gillnet"), later("longline"), later("pots"), later("dredge"), later("trollers")),
    *(later("low"), later("medium"), later("high"), later("silence"), later("encounter"), later("duplicate")),
    *(later("weak"), later("fair"), later("strong"), later("guessing"), later("all gears")),
    *(later("confirmed"), later("unconfirmed"), later("failed"), later("unchecked")),
    *(later("drawn"), later("sparse"), later("broken"), later("featureless"), later("read from the files")),
    *(later("length"), later("width"), later("height"), later("girth"), later("species")),
    *(later("fish per 1,000 hooks"), later("fish per day"), later("fish per set"), later("fish per hour")),
    *(later("tonnes per 1,000 hooks"), later("tonnes per day"), later("tonnes per set"), later("tonnes per hour")),
    *(later("catch"), later("tracks"), later("ports"), later("effort"), later("chlorophyll-a"), later("wind speed")),
    *(later("sea surface temperature"), later("sea surface height"), later("sea surface salinity")),
    *(later("rows"), later("values"), later("hooks"), later("days"), later("sets"), later("hours"), later("fixes")),
    *(later("fish"), later("fishing hours"), later("unreadable position"), later("position off the globe")),
    later("no position: (0, 0), or AIS's latitude 91"),
):
    _NAMES[_text] = _text


def name_of(code: object) -> str:
    """
    >>> name_of("ALB"), name_of("facn_2_layers")
    ('albacore', 'facn 2 layers')
    """
    return _(_NAMES.get(str(code), str(code).replace("_", " ")))


def natural_key(name: str | None) -> list[tuple[int, str]]:
    """
    >>> sorted(["Pen 10", "pen 9"], key=natural_key)
    ['pen 9', 'Pen 10']
    """
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", (name or "").casefold())]
