"""Upper and lower bounds on the rank at which an exact fit is worth seeking."""

import numpy as np

from .._core.observations import Observations, drop_empty, select_entries
from ..checks import Array
from .gauss_newton import SAFETY_FACTOR
from .tuning import ROUNDOFF, SINGLE_ROUNDOFF, TUNING

SMALL_RANK = 8  # is cheap to try, even if most rows have fewer entries


def compute_residual_dof(observations: Observations, max_rank: int) -> Array:
    """Return the number of entries less the number of parameters, from rank 0."""
    counts = np.hstack(observations.counts)
    # A row with fewer entries than the rank uses up only those that it has.
    ranks = range(min(max_rank, *observations.shape) + 1)
    return len(observations) - np.array(
        [np.minimum(counts, k).sum() - k**2 for k in ranks]
    )


def find_max_rank(observations: Observations, limit: int, is_stated: bool) -> int:
    """Return the highest rank up to `limit` at which an exact fit would be evidence.

    It must leave a degree of freedom. Unless it is small, the median row and column
    must have that many entries, and all must if it is above half the shorter side.
    If the user stated the limit, it need only be identifiable.
    """
    y, counts = observations.values, observations.counts
    # Fewer exceptions to one value than a component has parameters confirm nothing.
    is_exception = np.abs(y - estimate_median(y)) > ROUNDOFF * np.abs(y).max()
    if is_exception.sum() < sum(observations.shape):
        return 1
    dofs = compute_residual_dof(observations, limit)
    if is_stated and dofs[-1] >= 0 and all(dofs[:-1] > 0):
        return len(dofs) - 1
    median = max(min(map(np.median, counts)), SMALL_RANK)
    least = max(min(map(np.min, counts)), min(observations.shape) // 2)
    return int(min(np.argmin(np.r_[dofs, 0] > 0) - 1, median, least))


def has_submatrix_above_rank(observations: Observations, rank: int) -> bool:
    """Return whether a greedy search finds a fully observed block of higher rank.

    By the Eckart-Young theorem, that refutes an exact fit to entries of unit magnitude.
    """
    i, j, y = observations.rows, observations.columns, observations.values
    block = np.zeros((observations.shape[0], 0))
    while (counts := np.bincount(j, minlength=1)).max() > rank:
        is_chosen = j == counts.argmax()
        block = np.column_stack([block[i[is_chosen]], y[is_chosen]])
        if (
            np.linalg.matrix_rank(
                block, SAFETY_FACTOR * SINGLE_ROUNDOFF * block.size**0.5
            )
            > rank
        ):
            return True
        # Keep the other entries of the block's rows, and renumber those rows.
        is_kept = np.isin(i, i[is_chosen]) & ~is_chosen
        i, j, y = i[is_chosen].searchsorted(i[is_kept]), j[is_kept], y[is_kept]
    return False


def subsample_long_axis(observations: Observations) -> Observations:
    """Return the fullest rows of a very tall table, or columns of a very wide one."""
    m, n = observations.shape
    count = TUNING.max_size_ratio * min(m, n)
    if max(m, n) < 2 * count:
        return observations
    indices = observations.rows if m > n else observations.columns
    chosen = np.argsort(-np.bincount(indices))[:count]
    return drop_empty(select_entries(observations, np.isin(indices, chosen)))[0]


def estimate_median(values: Array) -> float:
    """Return the median of a systematic sample of `values`."""
    return np.median(values[:: 1 + len(values) // TUNING.large_entry_count])
