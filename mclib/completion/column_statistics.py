"""Statistics of groups of entries, usually columns, without forming a dense table."""

from typing import NamedTuple

import numpy as np

from .._core.observations import Observations
from ..checks import Array
from .tuning import ROUNDOFF, TINY


class Moments(NamedTuple):
    """Each group's size, mean and standard deviation, which is 0 if it is constant."""

    counts: Array
    mean: Array
    std: Array


def compute_means(groups: Array, values: Array, size: int) -> Array:
    """Return the mean of each of `size` groups, or 0 for an empty one."""
    counts = np.bincount(groups, minlength=size)
    return np.bincount(groups, values, size) / counts.clip(1)


def compute_medians(groups: Array, values: Array, size: int) -> Array:
    """Return the median of each of `size` groups, or 0 for an empty one."""
    counts = np.bincount(groups, minlength=size)
    middle = counts.cumsum() - (counts + 1) / 2
    y = np.append(values[_argsort_within_groups(groups, values)], 0)
    return (counts > 0) * y[np.int_([np.floor(middle), np.ceil(middle)])].mean(axis=0)


def compute_maxima(groups: Array, values: Array, size: int) -> Array:
    """Return the maximum of each of `size` groups, or −∞ for an empty one."""
    maxima = np.full(size, -np.inf)
    np.maximum.at(maxima, groups, values)
    return maxima


def compute_moments(groups: Array, values: Array, size: int) -> Moments:
    """Return the moments of each of `size` groups, without overflow."""
    mean = compute_means(groups, values, size)
    magnitude = compute_means(groups, np.abs(values), size) + TINY
    deviations = (values - mean[groups]) / magnitude[groups]
    std = np.sqrt(compute_means(groups, deviations**2, size))
    std[std < ROUNDOFF] = 0
    return Moments(np.bincount(groups, minlength=size), mean, std * magnitude)


def find_zeros(observations: Observations) -> Array:
    """Return the mask of the entries that are round-off beside their column's mean."""
    j, sizes = observations.columns, np.abs(observations.values)
    return sizes <= 10 * ROUNDOFF * compute_means(j, sizes, observations.shape[1])[j]


def find_levels(groups: Array, values: Array) -> tuple[Array, Array]:
    """Return each group's number of levels, and its extremes.

    Values within round-off are one level. No group may be empty.
    """
    order = _argsort_within_groups(groups, values)
    j, y = groups[order], values[order]
    is_first = np.diff(j, prepend=-1) > 0
    extremes = np.array([y[is_first], y[np.roll(is_first, -1)]])
    steps = np.diff(y, prepend=0)
    # Zero has no magnitude of its own, so it takes its group's, up to 1.
    magnitudes = np.abs(y) + np.abs(extremes).max(axis=0).clip(max=1)[j]
    is_step = ~is_first & (steps > ROUNDOFF * magnitudes)
    return 1 + np.bincount(j, is_step), extremes


def _argsort_within_groups(groups: Array, values: Array) -> Array:
    order = np.argsort(values)
    # NumPy's stable sort takes linear time on short integers.
    keys = groups.astype(np.min_scalar_type(groups.max(initial=0)))
    return order[np.argsort(keys[order], stable=True)]
