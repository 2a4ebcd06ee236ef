"""The names of the tunas and billfishes, as FAO's codes. Any other species keeps its name, in capitals."""

import re
import unicodedata

from fish_assets.tables.fields import header_key

_NAMES = {
    "ALB": "albacore, Thunnus alalunga, 长鳍金枪鱼, 長鰭鮪",
    "BET": "bigeye, Thunnus obesus, 大眼金枪鱼, 大目鮪",
    "YFT": "yellowfin, Thunnus albacares, 黄鳍金枪鱼, 黃鰭鮪",
    "SKJ": "skipjack, Katsuwonus pelamis, 鲣, 鲣鱼, 正鰹",
    "SWO": "swordfish, Xiphias gladius, 剑鱼, 劍旗魚",
    "BFT": "Atlantic bluefin, Thunnus thynnus",
    "PBF": "Pacific bluefin, Thunnus orientalis",
    "SBF": "southern bluefin, Thunnus maccoyii",
    "BUM": "blue marlin, Makaira nigricans",
    "MLS": "striped marlin, Kajikia audax",
}
_CODES = {
    header_key(name) + tuna: code
    for code, names in _NAMES.items()
    for name in (code, *names.split(","))
    for tuna in ("", "tuna")
}


def species_code(name: str) -> str:
    """
    >>> [species_code(name) for name in ("ALB.", "Albacore tuna", "Albacore (ALB)", " mahi  mahi.")]
    ['ALB', 'ALB', 'ALB', 'MAHI MAHI']
    """
    text = " ".join(unicodedata.normalize("NFKC", name).split()).strip(".,;:*? ").upper()
    codes = {_CODES.get(header_key(part)) for part in re.split(r"[()/]| - ", text) if part.strip()}
    return str(codes.pop()) if len(codes) == 1 and None not in codes else text


def species_in_name(name: str) -> str | None:
    """The one species that a file or sheet is named after."""
    codes = {_CODES.get(word) for word in re.findall(r"[a-z]+|[^\W\d_a-z]+", name.casefold())} - {None}
    return codes.pop() if len(codes) == 1 else None


def is_known(code: str) -> bool:
    return code in _NAMES
