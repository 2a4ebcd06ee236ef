"""How the providers of tracks and of vessel registers write them."""

import polars as pl

from fish_assets.tables.fields import Layout, typed

_IN_UTC = {"timezone": "UTC"}
_ONE_VESSEL = {"constants": {"vessel_id": "{file}"}}
_HAS_AN_ID = "mmsi ssvid vessel_id"


def _mmsi_of_segment(_: pl.DataFrame) -> pl.Expr:
    return typed("segment").str.extract(r"^(\d{5,})-\d{4}-").fill_null(typed("vessel_id"))


def _named_track(_: pl.DataFrame) -> pl.Expr:
    """A plotter names a track after its day or its number, and a person after the boat."""
    is_generic = typed("track").str.contains(r"(?i)\d[-/.: ]\w+[-/.: ]\d|\d{8}T|\b(track|log|trip|route)\b")
    return pl.when(~is_generic).then(typed("track")).otherwise(typed("vessel_id"))


TRACK_LAYOUTS = (
    Layout("the Danish Maritime Authority's AIS", "type_of_mobile", settings={"date_order": "dmy"}),
    Layout(
        "ICES TACSAT",
        "ve_ref si_lati si_long",
        {
            "vessel_id": "ve_ref",
            "lat": "si_lati",
            "lon": "si_long",
            "date": "si_date",
            "time": "si_time si_datim",
            "speed": "si_sp",
            "course": "si_he",
            "gear": "le_gear",
        },
        settings=_IN_UTC | {"date_order": "dmy"},
    ),
    Layout(
        "Norway's VMS",
        "breddegrad lengdegrad",
        {
            "vessel_id": "radiokallesignal radiokallesignal_ers registreringsmerke",
            "time": "tidspunkt_utc tidspunkt",
            "lat": "breddegrad",
            "lon": "lengdegrad",
            "speed": "fart",
            "course": "kurs",
        },
        settings=_IN_UTC | {"date_order": "dmy"},
    ),
    Layout(
        "Spire",
        "staticData.mmsi lastPositionUpdate.latitude",
        {
            "vessel_id": "staticData.mmsi",
            "ship_type": "staticData.shipType",
            "time": "lastPositionUpdate.timestamp",
            "lat": "lastPositionUpdate.latitude",
            "lon": "lastPositionUpdate.longitude",
            "speed": "lastPositionUpdate.speed",
            "course": "lastPositionUpdate.course",
        },
        settings=_IN_UTC,
    ),
    Layout("exactEarth", "mmsi ts_pos_utc", {"time": "ts_pos_utc"}),
    Layout("MarineTraffic", "mmsi speed_knots_x10", {"speed": "speed_knots_x10"}, settings={"scale": {"speed": 0.1}}),
    Layout(
        "Global Fishing Watch's map",
        "seg_id timestamp",
        {"segment": "seg_id"},
        {"vessel_id": _mmsi_of_segment},
        _IN_UTC | _ONE_VESSEL,
        unless=_HAS_AN_ID,
    ),
    Layout("GPX", "track_fid track_name", {"track": "track_name"}, {"vessel_id": _named_track}, _IN_UTC | _ONE_VESSEL),
    Layout("GPX", "track_fid", settings=_IN_UTC | _ONE_VESSEL, unless="track_name"),
)


def _while_in_the_fleet(_: pl.DataFrame) -> pl.Expr:
    """After these events a boat was scrapped, exported or put to other work."""
    return pl.when(~typed("event").is_in(["DES", "EXP", "RET"])).then("gear")


REGISTER_LAYOUTS = (
    Layout(
        "the EU fleet register",
        "cfr main_fishing_gear",
        {
            "vessel_id": "mmsi cfr",
            "gear": "main_fishing_gear",
            "valid_from": "event_start_date",
            "valid_to": "event_end_date",
            "kw": "power_of_main_engine power_of_main_engine_kw",
        },
    ),
    Layout("the EU fleet register", "cfr main_fishing_gear event", {"event": "event"}, {"gear": _while_in_the_fleet}),
    Layout(
        "Global Fishing Watch's vessels",
        "mmsi vessel_class_gfw",
        {"gear": "vessel_class_gfw", "kw": "engine_power_kw_gfw", "length_m": "length_m_gfw"},
    ),
)
