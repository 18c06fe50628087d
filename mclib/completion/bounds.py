"""Bounds on each column's values, either stated or inferred from the observed ones.

A column without negative entries is bounded below by zero, and one with few levels by
their range. For counts, 0/1 columns and a table of ratings that is certain. Any other
inferred bound is a hypothesis, which yields to a prediction far enough beyond it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr

from .._core.observations import Observations
from ..checks import Array
from .column_statistics import find_levels
from .tuning import ROUNDOFF, TINY, TUNING

SIGNS = np.array([[-1], [1]])  # of the direction beyond a lower and an upper bound


class Bounds:
    """Each column's `limits` and whether they are certain, with a row for each side.

    If a bound were not real, noise would have taken some of the entries near it across.
    So it is certain if the entries' noise `stds` make the rate of crossings high.
    """

    def __init__(
        self, inliers: Observations, stds: Array, stated_limits: Array
    ) -> None:
        j, y = inliers.columns, inliers.values
        counts = np.bincount(j)
        level_counts, extremes = find_levels(j, y)
        is_long = counts >= TUNING.min_count
        is_discrete = _is_discrete(level_counts, counts) & is_long
        tol = ROUNDOFF * np.abs(extremes).max(axis=0)
        is_nonnegative = np.where(is_long, extremes[0], y.min()) >= -tol
        limits = np.where(is_discrete, extremes, SIGNS * np.inf)
        limits[0, is_nonnegative & ~is_discrete] = 0

        # A discrete column's entry would have to pass halfway to a further level.
        margins = is_discrete * np.ptp(extremes, axis=0) / level_counts / 2
        distances = SIGNS * (limits[:, j] - y) + margins[j]
        scores = np.minimum(distances, 10 * stds) / (stds + TINY)
        crossing_rates = np.array([np.bincount(j, ndtr(-x)) / counts for x in scores])
        is_integer = np.bincount(j, np.abs(y - y.round()) > tol[j]) == 0
        is_count = is_integer & (np.abs(limits[0]) <= tol)
        self.is_stated = ~np.isnan(stated_limits[0])
        self.is_certain = self.is_stated | (crossing_rates > TUNING.min_crossing_rate)
        self.is_certain |= [is_count, is_count & (limits[1].round() == 1)]
        if is_ordinal(inliers):
            limits[:] = [[y.min()], [y.max()]]
            self.is_certain[:] = True
        self.limits = np.where(self.is_stated, stated_limits, limits)

    def select(self, predictions: Array, stds: Array, j: Array) -> Iterator[Array]:
        """Yield the lower and the upper limits that hold for these predictions."""
        for sign, limit, is_certain in zip(
            (-1, 1), self.limits, self.is_certain, strict=True
        ):
            excess = sign * (predictions - limit[j])
            holds = is_certain[j] | (excess <= TUNING.bound_threshold * stds)
            yield np.where(holds, limit[j], sign * np.inf)


def is_ordinal(observations: Observations) -> bool:
    """Return whether all entries are on one scale of few levels, such as stars."""
    y = observations.values
    return all(
        _is_discrete(find_levels(np.zeros(len(x), int), x)[0], len(x))
        for x in (y[: TUNING.sample_size], y)  # the first rules out most tables quickly
    )


def clip_to_stated(x: Array, limits: Array) -> Array:
    """Clip `x` to the stated `limits`, of which a NaN is no limit."""
    return np.select([x < limits[0], x > limits[1]], list(limits), x)


def clip_softly(x: Array, low: Array, high: Array, width: Array) -> Array:
    """Clip `x` by a strictly increasing function that rounds the corners by `width`."""

    def compute_offset(distance: Array) -> Array:
        denominator = np.hypot(distance, 2 * width) + np.abs(distance) + TINY
        return 2 * width * (width / denominator)

    return x.clip(low, high) + compute_offset(x - low) - compute_offset(x - high)


def _is_discrete(level_counts: Array, counts: Any) -> Array:
    """Return whether there are few levels, with three entries each on average."""
    return level_counts <= np.minimum(TUNING.max_ordinal_levels, counts / 3)
