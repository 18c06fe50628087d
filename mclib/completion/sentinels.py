"""Sentinels: codes for a missing value, such as −999.

They can be too frequent or too correlated for the outlier model, so they are recognized
beforehand, from their columns alone.
"""

import numpy as np

from .._core.observations import Observations
from ..checks import Array
from .column_statistics import compute_maxima, compute_moments, find_levels
from .tuning import ROUNDOFF, TUNING


def find_sentinels(observations: Observations) -> Array:
    """Return each column's low and high sentinel, or NaN where it has none.

    A sentinel is a non-zero extreme that repeats far outside the rest of its column.
    The fewer levels a column has, the farther it must be. A sentinel of one column is
    also one of any other where it is the extreme.
    """
    j, n = observations.columns, observations.shape[1]
    level_counts, extremes = find_levels(j, observations.values)
    distances = TUNING.sentinel_distance * (1 + 2 * TUNING.min_count / level_counts)
    sentinels = np.full((2, n), np.nan)
    for side, sign in enumerate([-1, 1]):
        extreme = extremes[side]
        is_extreme = match_sentinels(observations, extreme[None])
        is_rest = ~is_extreme & ~match_sentinels(observations, sentinels)
        rest = j[is_rest], sign * observations.values[is_rest], n
        count, _, std = compute_moments(*rest)
        gap = sign * extreme - compute_maxima(*rest)
        repeats = np.bincount(j, is_extreme)
        is_code = (gap > distances * std) & (repeats >= TUNING.min_repeats)
        is_code &= (np.minimum(std, abs(extreme)) > ROUNDOFF * gap) & (
            repeats < 4 * count
        )
        is_code = np.isclose(extreme[:, None], extreme[is_code], ROUNDOFF, 0).any(
            axis=1
        )
        sentinels[side] = np.where(is_code & (count > 0), extreme, np.nan)
    return sentinels


def match_sentinels(observations: Observations, sentinels: Array) -> Array:
    """Return the mask of the entries that equal one of their column's `sentinels`."""
    y = observations.values
    return np.any(
        abs(sentinels[:, observations.columns] - y) <= ROUNDOFF * abs(y), axis=0
    )
