"""Amputation: a holdout set with the missingness pattern of the table itself.

Each row loses the entries that another row, its donor, lacks. So if series stop, more
are made to stop, and if a block is missing, so is another. Donors are a fixed number of
rows away, and the recipients are consecutive, so a run down a column is copied whole.
If the series are the columns, the table is transposed first.
"""

import numpy as np

from .._core.observations import Observations, search_sorted
from ..checks import Array
from .scaling import list_scalings
from .tuning import TUNING


def sample_holdout_mask(
    observations: Observations, fraction: float, rng: np.random.Generator
) -> Array:
    """Return a mask of up to `fraction` of the entries in the incomplete columns.

    With no pattern to copy, the entries are drawn uniformly.
    """
    m, n = observations.shape
    i, j, y = observations.rows, observations.columns, observations.values
    mask = np.zeros(len(y), bool)
    if len(y) < m * n:
        if _has_series_in_columns(observations):
            order = np.argsort(j, stable=True)
            transpose = Observations(j[order], i[order], y[order], (n, m))
            mask[order] = _copy_missing_patterns(transpose, fraction, rng)
        else:
            mask = _copy_missing_patterns(observations, fraction, rng)
    return mask if mask.any() else rng.permutation(len(y)) < fraction * (len(y) - 1)


def _has_series_in_columns(observations: Observations) -> bool:
    """Return whether the columns are comparable, and some have long missing runs."""
    m, n = observations.shape
    row_fractions = np.bincount(observations.rows) / n
    fractions = np.bincount(observations.columns) / m
    flat = observations.flat
    run_count = np.count_nonzero(~search_sorted(flat, (flat + n) % (m * n))[1])
    return bool(
        2 * run_count < m * fractions @ (1 - fractions)  # half the count by chance
        and fractions.var() > row_fractions.var()
        and any(scaling.is_shared for scaling in list_scalings(observations))
    )


def _copy_missing_patterns(
    observations: Observations, fraction: float, rng: np.random.Generator
) -> Array:
    m, n = observations.shape
    i, j = observations.rows, observations.columns
    row_counts, column_counts = np.bincount(i), np.bincount(j)
    importance = (m - column_counts) / (m * n - len(i))
    shift_count = int(np.ceil(fraction * m / (importance @ (m - column_counts))))
    incomplete = np.flatnonzero(row_counts < n)
    donors = np.arange(m)
    for shift in 1 + rng.permutation(m - 1)[:shift_count]:
        donors[(incomplete + shift) % m] = incomplete

    # Two sparse rows share few columns, so a recipient keeps a minimum of its entries.
    kept_fraction = min(TUNING.min_kept_fraction, 1 - fraction)
    kept = kept_fraction * np.minimum(row_counts, row_counts[donors]) + rng.random(m)
    allowances = row_counts - np.floor(kept).clip(1)
    lacking = np.flatnonzero(~search_sorted(observations.flat, donors[i] * n + j)[1])
    lacking = lacking[np.argsort(i[lacking] + rng.random(len(lacking)))]
    rows = i[lacking]
    mask = np.zeros(len(i), bool)
    mask[lacking] = np.arange(len(rows)) - rows.searchsorted(rows) < allowances[rows]

    # Rows take part in turn, from a random one, until the columns have lost enough.
    losses = np.bincount(i, mask * (importance / column_counts)[j], m)
    first = rng.integers(m)
    lost_before = np.roll(np.roll(losses, -first).cumsum(), first) - losses
    return mask & (lost_before < fraction)[i]
