"""Index plans that let a convolution over nearly empty cubes compute each distinct patch once.

A layer's input is a table of distinct vectors, and a map of which one stands at each place. Row 0 of the
table is the zero padding. A plan lists the distinct strips (runs of places along the level axis), and the
distinct patches (stacks of strips). The patches' outputs are the next layer's table.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view


def _distinct_windows(ids: np.ndarray, axis: int, size: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct windows along an axis under "same" padding, zeros first, and which one is at each place."""
    length = ids.shape[axis]
    padding = max((math.ceil(length / stride) - 1) * stride + size - length, 0)
    widths = [(padding // 2, padding - padding // 2) if one == axis else (0, 0) for one in range(ids.ndim)]
    windows = sliding_window_view(np.pad(ids, widths), size, axis)[(slice(None),) * axis + (slice(None, None, stride),)]
    digits = (int(ids.max()) + 1,) * size
    keys = np.ravel_multi_index(tuple(np.moveaxis(windows, -1, 0)), digits)
    places, distinct = pd.factorize(np.append(0, keys))
    return np.column_stack(np.unravel_index(distinct, digits)), places[1:].reshape(keys.shape)


def _padded(table: np.ndarray) -> np.ndarray:
    """Rounded up to one of a few lengths, since a compiling backend compiles once for each shape."""
    step = 2 ** max(len(table).bit_length() - 3, 6)
    return np.pad(table, ((0, -len(table) % step), (0, 0)))


def plan_patches(
    planes: np.ndarray, kernel: tuple[int, int], strides: Sequence[int], few_shapes: bool = False
) -> tuple[np.ndarray, ...]:
    """The last layer's map, then each layer's strips and patches. `planes` is the first layer's map."""
    ids, plan = planes, []
    for stride in strides:
        strips, strip_ids = _distinct_windows(ids, 2, kernel[1], stride)
        patches, patch_ids = _distinct_windows(strip_ids, 1, kernel[0], 1)
        plan += [_padded(table) if few_shapes else table for table in (strips, patches)]
        ids = patch_ids + 1
    return tuple(table.astype(np.int32) for table in (ids, *plan))
