"""A small map as a PNG, for Dagster's UI."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fish_assets.geo.box import Box, wrap_longitude
from fish_assets.geo.coast import land_in
from fish_assets.geo.grid import Grid

WIDTH, MOST_HEIGHT, FOOT = 640, 420, 44
_RAMP = np.array([(255, 247, 188), (254, 196, 79), (236, 112, 20), (153, 52, 4), (70, 20, 5)])
_SEA, _LAND, _SHORE, _INK = (240, 246, 251), "#d9d4c7", "#7d776a", "#222222"


def _coloured(shares: np.ndarray) -> np.ndarray:
    stops = np.linspace(0, 1, len(_RAMP))
    colours = np.stack([np.interp(np.nan_to_num(shares), stops, channel) for channel in _RAMP.T], axis=-1)
    return np.where(np.isnan(shares)[..., None], _SEA, colours).astype(np.uint8)


@lru_cache(4)
def _shores(box: Box, scale: float) -> list[list[float]]:
    rings = (np.array(piece.exterior.simplify(0.5 / scale).coords) for piece in land_in(box))
    return [((ring - (box.west, box.north)) * (scale, -scale)).ravel().tolist() for ring in rings]


def map_picture(plane: np.ndarray, grid: Grid, caption: str) -> bytes:
    """`plane` is lat by lon, and NaN where there is nothing to show."""
    box = grid.frame
    scale = min(WIDTH / box.width, MOST_HEIGHT / (box.north - box.south))
    width, height = max(round(box.width * scale), 1), max(round((box.north - box.south) * scale), 1)
    top = float(np.quantile(shown, 0.98)) or 1 if len(shown := plane[np.isfinite(plane)]) else 1
    cells = Image.fromarray(_coloured(plane[::-1] / top)).resize((width, height), Image.Resampling.NEAREST)
    for ring in _shores(box, scale):
        ImageDraw.Draw(cells).polygon(ring, _LAND, _SHORE)

    page = Image.new("RGB", (WIDTH, height + FOOT), "white")
    page.paste(cells)
    page.paste(Image.fromarray(_coloured(np.tile(np.linspace(0, 1, 120), (12, 1)))), (WIDTH - 190, height + 26))
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(13)
    west, east = (wrap_longitude(edge) for edge in (box.west, box.west + box.width))
    pen.text((0, height + 5), caption, _INK, font)
    pen.text((0, height + 24), f"longitude {west:g} to {east:g}, latitude {box.south:g} to {box.north:g}", _INK, font)
    pen.text((WIDTH - 196, height + 24), "0", _INK, font, "ra")
    pen.text((WIDTH - 64, height + 24), f"{top:.3g}+", _INK, font)
    page.quantize(64).save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()
