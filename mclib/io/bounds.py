"""Read the `bounds` argument of `complete`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._core.observations import Observations
from ..checks import Array
from .lookup import find_labels, get_labels


def read_bounds(observations: Observations, bounds: Any) -> Array:
    """Return every column's lower and upper limit, or NaN where none are stated.

    Raise ValueError if an entry contradicts them.
    """
    labels = get_labels(observations)[1]
    limits = np.full((2, len(labels)), np.nan)
    if bounds is None:
        return limits
    if isinstance(bounds, Mapping):
        for label, pair in bounds.items():
            limits.T[find_labels("column", labels, label)] = _read_pair(pair)
    else:
        limits.T[:] = _read_pair(bounds)

    low, high = limits[:, observations.columns]
    y = observations.values
    is_outside = (y < low) | (y > high)
    if is_outside.any():
        k = is_outside.argmax()
        raise ValueError(
            f"entry {observations.format_entry_at(k)} is {y[k]:g}, outside its bounds"
            f" ({low[k]:g}, {high[k]:g}): correct it, or replace it with NaN"
        )
    return limits


def _read_pair(pair: Any) -> tuple[float, float]:
    """Return (low, high) as floats, with an infinity for None."""
    try:
        low, high = pair
        low, high = -np.inf if low is None else low, np.inf if high is None else high
        if low + 0.0 < high + 0.0:
            return low, high
    except TypeError, ValueError:
        pass
    raise ValueError(
        "bounds must be (low, high) with low < high and None for no limit, or a mapping"
        f" from columns to such pairs; got {pair!r}"
    )
